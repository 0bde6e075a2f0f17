"""The catalogue. Each implementation takes the name of one bug to switch on, or None."""

from typing import Any, NamedTuple


class Planted(NamedTuple):
    function: Any
    bugs: dict[str, str]


CATALOGUE = {}


def planted(**bugs):
    """Enter a function as the implementation of the operation whose name it bears."""

    def enter(function):
        CATALOGUE[function.__name__] = Planted(function, bugs)
        return function

    return enter
