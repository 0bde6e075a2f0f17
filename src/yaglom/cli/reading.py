"""The options that say how to read a matrix."""

from collections.abc import Callable
from typing import Any

import click

_OPTIONS = [
    click.option("--continuous", is_flag=True, help="The matrix holds rates."),
    click.option("--columns", is_flag=True, help="Each column, not each row, holds the moves from one state."),
    click.option(
        "--rows",
        type=click.Choice(["rescale", "killed"], case_sensitive=False),
        help="How to read rows that miss their sum by less than their print rounding.",
    ),
]


def matrix_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
