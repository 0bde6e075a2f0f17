"""The command `tune`."""

import json

import click

from yaglom.cli.outputs import check_outputs, write_plot
from yaglom.cli.progress import progress
from yaglom.models.errors import InputError
lazy from yaglom.analysis.tuning.jobs import tune
lazy from yaglom.formats.tuning_json import read_tuning


@click.command("tune")
@click.argument("file")
@click.option("--json", "as_json", is_flag=True, help="Print everything as JSON, with numbers as decimal strings.")
@click.option(
    "--plot", "plot_path", metavar="PNG", help="Draw the sensitivities and the Pareto front, as .png, .svg or .pdf."
)
def tune_command(file: str, as_json: bool, plot_path: str | None) -> None:
    """Choose the parameters of the drift bound or the gas in FILE, and say what they satisfy.

    FILE is JSON in the format yaglom-tuning/1. The status is 1 if no feasible parameters are found.
    """
    check_outputs(file, plot=plot_path)
    with progress("reading the file") as stage:
        arguments = read_tuning(file)
        try:
            report = tune(**arguments, progress=stage)
        except InputError as error:
            raise type(error)(f"{file}: {error}") from None
        text = json.dumps(report.to_json()) if as_json else str(report)
    click.echo(text)
    if plot_path is not None:
        with progress("writing the plot"):
            write_plot(report.plot(), plot_path)
    if report.parameters is None:
        raise click.exceptions.Exit(1)
