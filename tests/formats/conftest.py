"""Small files, written and loaded in one call."""

import pytest

from yaglom.formats import load
from yaglom.models.errors import InputError


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@pytest.fixture(scope="module")
def read(folder):
    def read(contents, name="chain.csv", **options):
        path = folder / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return load(path, **options)

    return read


@pytest.fixture(scope="module")
def refusal(read):
    """The message with which a file is refused. It always opens with the file's name."""

    def refusal(contents, name="chain.csv", **options):
        with pytest.raises(InputError) as caught:
            read(contents, name, **options)
        path, _, message = str(caught.value).partition(": ")
        assert path.endswith(name)
        return message

    return refusal
