"""Markov processes that can die: quasi-stationary distributions and extinction times."""

from importlib import import_module
from typing import Any

# Names load on first use, so that `yaglom --help` pays for neither numba nor SciPy.
_SUBPACKAGES = ("fast", "oracle", "models")
_HOMES = {
    "analyze": "yaglom.analysis.chains",
    "load": "yaglom.formats",
    "save": "yaglom.formats",
    "Chain": "yaglom.models.chain",
    **dict.fromkeys(("birth_death", "killed_walk", "sis"), "yaglom.models.ready"),
    **dict.fromkeys(
        (
            "AccuracyError",
            "InputError",
            "NoLimitError",
            "NoQSDError",
            "RangeWarning",
            "SeveralQSDsError",
            "SizeError",
            "YaglomError",
        ),
        "yaglom.models.errors",
    ),
}
__all__ = [*_HOMES, *_SUBPACKAGES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"yaglom.{name}")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name == "__version__":
        return import_module("importlib.metadata").version("yaglom")
    raise AttributeError(f"module 'yaglom' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
