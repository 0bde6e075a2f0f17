import json
import os
import subprocess
import sys

import jsonschema
import pytest
from click.testing import CliRunner

from tests.conformance import textbook
from yaglom.cli.main import main
from yaglom.conformance import write_vectors
from yaglom.conformance.comparing import compare
from yaglom.conformance.implementations import as_reply
from yaglom.conformance.operations import OPERATIONS


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_vectors(path := tmp_path_factory.mktemp("vectors") / "new" / "folder")
    return path


def read(folder, name):
    return json.loads((folder / f"{name}.json").read_text())


def test_each_file_meets_the_schema(folder):
    jsonschema.Draft202012Validator.check_schema(schema := read(folder, "schema"))
    validator = jsonschema.Draft202012Validator(schema)
    for name in OPERATIONS:
        validator.validate(read(folder, name))
    with_a_float = read(folder, "evolve")
    with_a_float["cases"][0]["expected"]["survival"] = 0.5
    assert not validator.is_valid(with_a_float)


def test_the_files_alone_can_test_an_implementation(folder):
    vectors = read(folder, "qsd")
    assert vectors["cases"][0]["expected"]["decay_rate"] == "0.6931471805599453094172321"
    for case in (case for case in vectors["cases"] if not case["extreme"]):
        assert compare(case["expected"], as_reply(textbook.qsd(**case["input"])), vectors["tolerance"]) is None


def test_another_process_writes_the_same_bytes_over_old_vectors(folder, tmp_path):
    (tmp_path / "qsd.json").write_text('{"format": "yaglom-vectors/1"}')
    command = [sys.executable, "-m", "yaglom", "vectors", "--json", tmp_path]
    listed = json.loads(subprocess.check_output(command, env={**os.environ, "PYTHONHASHSEED": "7"}))["files"]
    assert sorted(listed) == sorted(map(str, tmp_path.iterdir()))
    assert all(path.read_bytes() == (tmp_path / path.name).read_bytes() for path in folder.iterdir())


def test_other_files_are_left_alone(tmp_path):
    (mine := tmp_path / "schema.json").write_text("{}")
    for target, message in ((tmp_path, "in the way"), (mine, "not a folder")):
        result = CliRunner().invoke(main, ["vectors", str(target)])
        assert result.exit_code == 2
        assert message in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}"]
