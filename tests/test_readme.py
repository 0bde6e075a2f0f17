import re
import runpy
import shutil
from pathlib import Path

from click.testing import CliRunner

import yaglom.models.errors
from yaglom.cli.main import main

ROOT = Path(__file__).parents[1]


def test_the_example_prints_what_it_says(tmp_path, capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "example.py").write_text(code, encoding="utf-8")
    runpy.run_path(str(tmp_path / "example.py"))
    assert f"# {float(capsys.readouterr().out):.12e};" in code


def test_the_commands_run(tmp_path, monkeypatch):
    commands = re.findall(r"^yaglom (.*)", (ROOT / "README.md").read_text(encoding="utf-8"), re.MULTILINE)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    assert {CliRunner().invoke(main, command, catch_exceptions=False).exit_code for command in commands} == {0}


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    errors = vars(yaglom.models.errors)
    assert [name for name in yaglom.__all__ if name not in errors and not re.search(rf"yaglom\.{name}\b", page)] == []
