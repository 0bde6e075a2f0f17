"""The command `analyze`."""

import json
from typing import Any, Literal

import click

from yaglom.cli.outputs import check_outputs, write_plot
from yaglom.cli.progress import progress
from yaglom.cli.reading import matrix_options
lazy from yaglom.analysis.chains import analyze
lazy from yaglom.formats import load
lazy from yaglom.formats.output import write_csv
lazy from yaglom.models.chain import Chain
lazy from yaglom.models.expressions import read_float


@click.command("analyze")
@click.argument("file")
@click.option(
    "--start", metavar="STATE", help="Also give the limit, the mean time and the endings from this state or point."
)
@click.option(
    "--digits",
    type=int,
    metavar="D",
    help="Certify D significant digits, however long that takes. For a continuous model, refine its mesh too.",
)
@click.option(
    "--certify/--no-certify", default=None, help="Always or never certify. By default, if it takes a few seconds."
)
@click.option("--mixing/--no-mixing", default=None, help="Find mixing bounds or not. By default, up to 100 states.")
@click.option("--tolerance", metavar="TV", help="The total variation that mixing bounds aim at.  [default: 1e-6]")
@click.option("--lyapunov", metavar="V,V,...", help="A Lyapunov function for Harris' theorem, by live state.")
@click.option("--json", "as_json", is_flag=True, help="Print everything as JSON, with numbers as decimal strings.")
@click.option("--csv", "csv_path", metavar="CSV", help="Write a row for each live state: laws, mean time, endings.")
@click.option("--plot", "plot_path", metavar="PNG", help="Draw the law, survival and mixing, as .png, .svg or .pdf.")
@click.option("--discrete", is_flag=True, help="The matrix holds one-step probabilities.")
@matrix_options
def analyze_command(
    file: str,
    start: str | None,
    digits: int | None,
    certify: bool | None,
    mixing: bool | None,
    tolerance: str | None,
    lyapunov: str | None,
    as_json: bool,
    csv_path: str | None,
    plot_path: str | None,
    continuous: bool,
    discrete: bool,
    columns: bool,
    rows: Literal["rescale", "killed"] | None,
) -> None:
    """Find the QSDs, lifetimes, absorption and mixing bounds of the chain or model in FILE.

    FILE is a yaglom chain or model (.json), a table (.csv, .tsv), Matrix Market (.mtx), PRISM (.tra) or
    NumPy (.npy, .npz).
    """
    if continuous and discrete:
        raise click.UsageError("give --continuous or --discrete, not both")
    check_outputs(file, csv=csv_path, plot=plot_path)
    with progress("reading the file") as stage:
        time: Any = "continuous" if continuous else "discrete" if discrete else None
        chain = load(file, time=time, columns=columns, rows=rows)
        report = analyze(
            chain,
            state_named(chain, start) if hasattr(chain, "states") else point_named(start),
            digits=digits,
            certify=certify,
            mixing=mixing,
            tolerance=tolerance,
            V=None if lyapunov is None else lyapunov.split(","),
            progress=stage,
        )
        stage("writing the results")
        text = json.dumps(report.to_json()) if as_json else str(report)
    # The report comes first, so that a full disk does not cost the answer.
    click.echo(text)
    with progress("writing the files"):
        if csv_path is not None:
            table = report.by_state()
            write_csv(csv_path, table, zip(*table.values(), strict=True))
        if plot_path is not None:
            write_plot(report.plot(), plot_path)


def point_named(text: str | None) -> list[float] | None:
    """Coordinates between commas or spaces, with or without brackets."""
    if text is None:
        return None
    bare = text.strip()[1:-1] if text.strip()[:1] + text.strip()[-1:] in ("()", "[]") else text
    return [read_float(part, "--start") for part in bare.split("," if "," in bare else None)]


def state_named(chain: Chain, name: str | None) -> Any:
    """The label that is spelled `name`. Spaces and brackets are free in a tuple."""
    if name is None or chain.states.find(name) is not None:
        return name

    def bare(label: object) -> str:
        return "".join(letter for letter in str(label) if letter not in " ()[]'\"")

    wanted = bare(name)
    for label in chain.states:
        if not isinstance(label, str) and (str(label) if isinstance(label, int) else bare(label)) == wanted:
            return label
    return chain.states.position(name, "--start")
