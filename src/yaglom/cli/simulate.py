"""The command `simulate`."""

import json
import re
from typing import Any

import click

from yaglom.cli.analyze import point_named, state_named
from yaglom.cli.outputs import check_outputs, write_plot
from yaglom.cli.progress import progress
from yaglom.cli.reading import matrix_options
from yaglom.cli.replicas import executor_at, replica_progress
from yaglom.models.errors import InputError, Interrupted
lazy from yaglom.analysis.particles.simulation import simulate
lazy from yaglom.formats import load
lazy from yaglom.formats.output import write_csv

_ASSIGNMENT = re.compile(r"\s*([^=]+?)\s*=\s*([^=,\s]+)\s*,?")
_NAMED_FORMULA = re.compile(r"\s*([^\W\d][\w -]*?)\s*=(?!=)(.*)", re.DOTALL)


@click.command("simulate")
@click.argument("file")
@click.option("--n-min", type=int, required=True, metavar="A", help="With A particles, one that dies is replaced.")
@click.option("--n-max", type=int, metavar="B", help="With B particles, a birth removes one.  [default: A]")
@click.option("--until", required=True, metavar="T", help="The length of each run.")
@click.option("--start", metavar="START", help="A state or a point, or amounts as in S=95,I=5.")
@click.option(
    "--observable", "formulas", multiple=True, metavar="[NAME=]FORMULA", help="Estimate its mean. May be repeated."
)
@click.option("--replicas", type=int, default=20, show_default=True, metavar="R", help="Independent repetitions.")
@click.option("--seed", type=int, metavar="S", help="Repeats a result bit for bit, on any number of threads.")
@click.option("--dt", metavar="H", help="A diffusion's time step. By default, about a hundredth of its time scale.")
@click.option("--burn-in", metavar="TIME", help="The time to leave out. By default, chosen from the data.")
@click.option("--confidence", default="0.95", show_default=True, metavar="P", help="The level of the intervals.")
@click.option("--threads", type=int, metavar="K", help="By default, one for each core.")
@click.option("--scheduler", metavar="ADDRESS", help="Run the replicas on the Dask cluster with this scheduler.")
@click.option("--json", "as_json", is_flag=True, help="Print everything as JSON, with numbers as decimal strings.")
@click.option("--csv", "csv_path", metavar="CSV", help="Write a row for each estimate.")
@click.option("--plot", "plot_path", metavar="PNG", help="Draw the law, rate, mass and size, as .png, .svg or .pdf.")
@matrix_options
def simulate_command(
    file: str,
    start: str | None,
    formulas: tuple[str, ...],
    scheduler: str | None,
    as_json: bool,
    csv_path: str | None,
    plot_path: str | None,
    continuous: bool,
    columns: bool,
    rows: Any,
    **options: Any,
) -> None:
    """Estimate the decay rate, QSD and semigroup of the model in FILE by particles, with confidence intervals.

    FILE is a chain in continuous time, in any format that `analyze` reads, or a model file of a diffusion or of
    reactions. After Ctrl-C, the report is made from the replicas that were finished. The exit status is 1 if the
    run has not settled, and so gives no rate or QSD.
    """
    check_outputs(file, csv=csv_path, plot=plot_path)
    is_interrupted = False
    with progress("reading the file") as stage:
        model = load(file, time="continuous" if continuous else None, columns=columns, rows=rows)
        options |= {
            "start": _start(model, start),
            "observables": _observables(formulas),
            "progress": replica_progress(stage),
        }
        with executor_at(scheduler, stage) as executor:
            stage("preparing the runs")
            try:
                found = simulate(model, executor=executor, **options)
            except Interrupted as stop:
                if stop.finished is None:
                    raise
                found, is_interrupted = stop.finished, True
    click.echo(json.dumps(found.to_json()) if as_json else str(found))
    if as_json and not found.is_settled:
        click.echo(f"yaglom: the rate and the QSD are null, because {found.limits}", err=True)
    with progress("writing the files"):
        if csv_path is not None:
            write_csv(csv_path, *found.table())
        if plot_path is not None:
            write_plot(found.plot(), plot_path)
    if is_interrupted:
        raise KeyboardInterrupt
    if not found.is_settled:
        raise click.exceptions.Exit(1)


def _start(model: Any, text: str | None) -> Any:
    is_chain = hasattr(model, "states")
    if text is None or "=" not in text or (is_chain and model.states.find(text) is not None):
        return state_named(model, text) if is_chain else point_named(text)
    pairs = [(state_named(model, name) if is_chain else name, amount) for name, amount in _ASSIGNMENT.findall(text)]
    if _ASSIGNMENT.sub("", text) or len(dict(pairs)) < len(pairs):
        raise InputError(f"--start {text}: give each name once, with its amount, as in S=95,I=5")
    if not is_chain and not hasattr(model, "names"):
        raise InputError(f"--start {text}: give the coordinates alone, as in 0.5,0")
    return dict(pairs)


def _observables(formulas: tuple[str, ...]) -> dict[str, str] | None:
    named: dict[str, str] = {}
    for text in formulas:
        name, formula = found.groups() if (found := _NAMED_FORMULA.fullmatch(text)) else (text.strip(), text)
        if named.setdefault(name, formula) != formula:
            raise InputError(f"--observable: the name {name} is given to two formulas")
    return named or None
