"""The command `audit`."""

import json

import click

from yaglom.cli.progress import progress
lazy from yaglom.analysis.auditing.audit import audit


@click.command("audit")
@click.argument("trace", metavar="TRACE")
@click.option("--potential", metavar="U", help="A built-in name or a formula, in place of the trace's potential.")
@click.option(
    "--rounding", metavar="R", help="The relative error to allow for. By default it is judged from the digits."
)
@click.option(
    "--false-alarm",
    metavar="P",
    default="1e-6",
    show_default=True,
    help="The most chance that the tests in expectation fault a right run.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def audit_command(trace: str, potential: str | None, rounding: str | None, false_alarm: str, as_json: bool) -> None:
    """Check a run of the Euclidean Gas that any program recorded as yaglom-trace/1.

    Each statement that the trace's fields allow gets a verdict, with the first step and walker that break it. The exit
    status is 1 if there is a fault.
    """
    with progress("checking the trace"):
        report = audit(trace, rounding=rounding, false_alarm=false_alarm, U=potential)
    click.echo(json.dumps(report.to_json(), indent=2) if as_json else str(report))
    if not report.passed:
        raise click.exceptions.Exit(1)
