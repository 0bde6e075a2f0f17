"""The commands `conform` and `vectors`."""

import json
from typing import Any

import click

from yaglom.cli.outputs import check_outputs
from yaglom.cli.progress import progress
lazy from yaglom.conformance.junit import junit_xml
lazy from yaglom.conformance.runner import conform
lazy from yaglom.conformance.vectors import FORMAT, write_vectors
lazy from yaglom.formats.output import atomic_write
lazy from yaglom.models.display import printable


@click.command("conform", context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- COMMAND...")
@click.option("--only", metavar="OP", multiple=True, help="Test just this operation. Repeat it, or use commas.")
@click.option("--extreme/--no-extreme", default=True, help="Whether to run the extreme cases. By default they count.")
@click.option(
    "--examples", metavar="N", type=int, help="Inputs to generate for each operation and kind.  [default: 25]"
)
@click.option("--seed", metavar="S", type=int, help="For generated inputs and random operations.  [default: 0]")
@click.option("--case", metavar="NAME", help="Run just the fixed case of this name.")
@click.option("--input", metavar="JSON", help="Run just this input, of the operation that --only names.")
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=float,
    help="For each answer. The first to each operation gets three times as long.  [default: 15]",
)
@click.option("--junit", metavar="FILE", help="Also write the result as JUnit XML.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
def conform_command(
    command: tuple[str, ...], only: tuple[str, ...], junit: str | None, as_json: bool, **options: Any
) -> None:
    """Test another implementation, in any language, against the oracle.

    COMMAND is run without a shell. It reads one request {"id", "op", "input"} a line, and for each it prints and
    flushes one line: {"id", "output"} or {"id", "unsupported": true}. `yaglom vectors DIR` writes examples of every
    operation. The exit status is 1 if a case failed or if nothing was tested.
    """
    for word in command:
        check_outputs(word, junit=junit)
    with progress("preparing the cases") as stage:
        names = [name.strip() for names in only for name in names.split(",")]
        given = {name: value for name, value in options.items() if value is not None}
        report = conform(command, only=names, progress=stage, **given)
    click.echo(json.dumps(report.to_json(), indent=2) if as_json else str(report))
    if junit is not None:
        with atomic_write(junit) as stream:
            stream.write(junit_xml(report))
    if not report.passed:
        raise click.exceptions.Exit(1)


@click.command("vectors")
@click.argument("folder", metavar="DIR")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
def vectors_command(folder: str, as_json: bool) -> None:
    """Write test vectors: the fixed cases of `conform` with the oracle's answers, and their JSON Schema."""
    with progress("asking the oracle"):
        paths = write_vectors(folder)
    if as_json:
        click.echo(json.dumps({"format": FORMAT, "files": list(map(str, paths))}, indent=2))
    else:
        click.echo(f"Wrote {len(paths) - 1} files of {FORMAT} and their schema to {printable(folder)}")
