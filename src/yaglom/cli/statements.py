"""The commands `statements` and `check`."""

import json
import sys
from collections.abc import Iterable
from itertools import groupby
from typing import Any

import click
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Column, Table
lazy from rich.text import Text

from yaglom.cli.progress import progress
from yaglom.models.errors import InputError
lazy from yaglom.formats.input_files import read_text, reading, stream_text
lazy from yaglom.formats.json_text import decode_json
lazy from yaglom.models.verdicts import TABLE_HEADINGS
lazy from yaglom.oracle.checks.registry import find, statements

MAX_INPUT_BYTES = 50_000_000
_COLOURS = {"holds": "green", "violated": "red", "not_applicable": "yellow", "undecided": "yellow"}
_PROSE = ("title", "hypothesis", "conclusion")
_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")


@click.command("statements")
@click.argument("label", required=False)
@_json_option
def statements_command(label: str | None, as_json: bool) -> None:
    """List the labelled statements, or describe the one with LABEL."""
    entries = [entry.to_json() for entry in (statements() if label is None else [find(label)])]
    if as_json:
        click.echo(json.dumps(entries, indent=2))
    elif label is None:
        _print_table(("label", "kind", "title"), [(entry["label"], entry["kind"], entry["title"]) for entry in entries])
    else:
        (entry,) = entries
        click.echo(f"{entry['label']} ({entry['kind']}): {entry['title']}\n\n{entry['summary']}\n")
        arguments = ("arguments", "optional_arguments") if entry["checkable"] else ()
        for key in (*arguments, "implemented_by"):
            click.echo(f"{key.replace('_', ' ')}: {', '.join(entry[key]) or 'none'}")


@click.command("check")
@click.argument("label")
@click.argument("source", metavar="[INPUT.json]", required=False)
@_json_option
def check_command(label: str, source: str | None, as_json: bool) -> None:
    """Decide the statement LABEL on the instance in INPUT.json, or on standard input for "-".

    The file holds one object of arguments, named as `yaglom statements LABEL` shows. Numbers are read exactly, and may
    be strings such as "1/3". A remark needs no file. The exit status is 1 if the statement is violated.
    """
    entry, arguments = find(label), {} if source is None else _read_arguments(source)
    with progress("deciding the statement"):
        result = entry.decide(**arguments)
    if as_json:
        click.echo(json.dumps(result.to_json(), indent=2))
    else:
        Console().print(Text(f"{result.label}: {result.summary}", f"bold {_COLOURS[result.verdict]}"), soft_wrap=True)
        for role, rows in groupby(result.rows(), key=lambda row: row[0]):
            _print_table((role, *TABLE_HEADINGS[2:]), [row[1:] for row in rows])
        click.echo("\n".join(result.footer()))
    if result.verdict == "violated":
        raise click.exceptions.Exit(1)


def _print_table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> None:
    # Prose wraps. Labels and numbers must stay whole, to be copied.
    columns = (Column(heading, no_wrap=heading not in _PROSE, overflow="fold") for heading in headings)
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def _read_arguments(source: str) -> dict[str, Any]:
    with reading("standard input" if source == "-" else source):
        text = stream_text(sys.stdin.buffer, MAX_INPUT_BYTES) if source == "-" else read_text(source, MAX_INPUT_BYTES)
        # Decimals stay as text, which serves for a formula as well as for a number.
        arguments = decode_json(text, as_text=True)
        if not isinstance(arguments, dict):
            raise InputError('it must hold one object of arguments, such as {"r": "1/2"}')
    return arguments
