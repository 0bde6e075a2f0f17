"""The files that commands write beside their report."""

import os
from typing import Any

from yaglom.models.errors import InputError
lazy from yaglom.formats.output import atomic_write

_PLOT_FORMATS = ("png", "svg", "pdf")


def check_outputs(file: str, **paths: str | None) -> None:
    """Refuse before the work what would fail, or destroy the input, after it. `paths` go by the option's name."""
    if (plot := paths.get("plot")) is not None and _suffix(plot) not in _PLOT_FORMATS:
        raise InputError(f"--plot {plot}: the name must end in .png, .svg or .pdf")
    taken = {os.path.realpath(file): "the input file"}
    for name, path in paths.items():
        if path is None:
            continue
        option, target = f"--{name}", os.path.realpath(path)
        if target in taken:
            raise InputError(f"{option} {path} would overwrite {taken[target]}")
        if os.path.isdir(target) or not (os.path.exists(path) or os.path.isdir(os.path.dirname(target))):
            raise InputError(f"{option} {path}: {'this is a folder' if os.path.isdir(target) else 'no such folder'}")
        taken[target] = f"the file of {option}"


def write_plot(figure: Any, path: str) -> None:
    with atomic_write(path, "wb") as stream:
        figure.savefig(stream, format=_suffix(path), dpi=130)


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()
