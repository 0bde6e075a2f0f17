import csv
import os
import stat

import pytest

from yaglom.formats.output import atomic_write, write_csv
from yaglom.models.errors import InputError


def test_text_and_bytes_get_ordinary_permissions(tmp_path):
    (tmp_path / "plain").touch()
    for mode, contents in (("w", "é\n"), ("wb", "é\n".encode())):
        with atomic_write(tmp_path / mode, mode) as stream:
            stream.write(contents)
        assert (tmp_path / mode).read_bytes() == "é\n".encode()
        assert (tmp_path / mode).stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_links_and_permissions_are_kept(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    with atomic_write(link) as stream:
        stream.write("new")
    assert (link.is_symlink(), target.read_text(), stat.S_IMODE(target.stat().st_mode)) == (True, "new", 0o600)


def test_a_pipe_is_written_in_place(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_csv(pipe, ["a"], [])
        assert reader.read() == "a\n"


@pytest.mark.parametrize(("fault", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError("full"), InputError)])
def test_the_old_file_survives_a_failure(tmp_path, fault, raised):
    def rows():
        yield [1]
        raise fault

    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(raised):
        write_csv(path, ["a"], rows())
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.parametrize("name", ["missing/out.csv", ""])
def test_an_unwritable_path_is_named(tmp_path, name):
    with pytest.raises(InputError, match=f"{tmp_path / name}: cannot be written"):
        write_csv(tmp_path / name, [], [])


def test_labels_stay_text_and_numbers_stay_numbers(tmp_path):
    rows = [["=1+1", -1.5], ["-a", "-1.56e-374"], ["+1", -2], [" @b", None], [(1, 2), "a,b"]]
    write_csv(tmp_path / "out.csv", ["@state", "value"], rows)
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines())) == [
        ["'@state", "value"],
        ["'=1+1", "-1.5"],
        ["'-a", "-1.56e-374"],
        ["'+1", "-2"],
        ["' @b", ""],
        ["(1, 2)", "a,b"],
    ]
