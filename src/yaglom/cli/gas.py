"""The command `gas`."""

import json
from typing import Any

import click

from yaglom.cli.outputs import check_outputs, write_plot
from yaglom.cli.progress import progress
from yaglom.cli.replicas import executor_at, replica_progress
from yaglom.models.errors import AccuracyError, Interrupted
lazy from yaglom import fast
lazy from yaglom.analysis.swarms import reports
lazy from yaglom.analysis.swarms.quasi_stationary import swarm_qsd
lazy from yaglom.formats.gas_json import load_gas
lazy from yaglom.formats.output import write_csv


@click.command("gas")
@click.argument("file")
@click.option("--steps", type=int, default=100, show_default=True, metavar="K", help="The length of each run.")
@click.option("--replicas", type=int, default=1, show_default=True, metavar="R", help="Independent swarms.")
@click.option("--seed", type=int, metavar="S", help="The same seed gives the same bits. By default, a fresh one.")
@click.option("--threads", type=int, metavar="K", help="How many replicas to run at once.  [default: the cores]")
@click.option("--scheduler", metavar="ADDRESS", help="The scheduler of a Dask cluster to run the replicas on.")
@click.option("--qsd", is_flag=True, help="Also estimate the swarm's QSD and lifetime, beside the chapter's bounds.")
@click.option("--qsd-steps", type=int, metavar="K", help="The steps for that.  [default: until nothing drifts]")
@click.option("--qsd-swarms", type=int, metavar="M", help="The swarms in a population.  [default: as needed]")
@click.option("--drift", "drifts", nargs=3, multiple=True, metavar="V R B", help="Assume QV <= RV + B for a moment.")
@click.option("--failures", nargs=3, metavar="M P A", help="Assume the survival proposition's m, p and a.")
@click.option("--json", "as_json", is_flag=True, help="Print every record as JSON, with numbers as decimal strings.")
@click.option("--csv", "csv_path", metavar="CSV", help="Write a row for each replica and step.")
@click.option("--plot", "plot_path", metavar="PNG", help="Draw the run, as .png, .svg or .pdf.")
@click.option("--trace", "trace_path", metavar="JSON", help="Record replica 0 as yaglom-trace/1, for `yaglom audit`.")
def gas_command(
    file: str,
    steps: int,
    replicas: int,
    seed: int | None,
    threads: int | None,
    scheduler: str | None,
    qsd: bool,
    qsd_steps: int | None,
    qsd_swarms: int | None,
    drifts: tuple[tuple[str, str, str], ...],
    failures: tuple[str, str, str] | None,
    as_json: bool,
    csv_path: str | None,
    plot_path: str | None,
    trace_path: str | None,
) -> None:
    """Run the Euclidean Gas in FILE, and report its moments, its best point and its lifetime.

    FILE is JSON in the format yaglom-gas/1. Each of the options for the QSD implies --qsd. After Ctrl-C, the replicas
    that were finished are reported. The exit status is 1 if the steps or swarms given for the QSD were too few.
    """
    check_outputs(file, csv=csv_path, plot=plot_path, trace=trace_path)
    assumed = {name: (r, b) for name, r, b in drifts}
    if len(assumed) < len(drifts):
        raise click.UsageError("give --drift once for each moment")
    for_qsd: dict[str, Any] = {
        "steps": qsd_steps,
        "swarms": qsd_swarms,
        "drifts": assumed or None,
        "failures": failures,
    }
    run, law = None, None
    stop: BaseException | None = None
    with progress("reading the file") as stage:
        gas, x, v, barrier = load_gas(file)
        if trace_path is not None:
            reports.refuse_long_trace(steps, gas.N, gas.d)
        with executor_at(scheduler, stage) as executor:
            shared: dict[str, Any] = {
                "barrier": barrier,
                "threads": threads,
                "executor": executor,
                "progress": replica_progress(stage),
            }
            try:
                run = fast.gas(gas, x, v, steps, seed=seed, replicas=replicas, **shared)
                if qsd or any(option is not None for option in for_qsd.values()):
                    law = swarm_qsd(gas, x, v, seed=run.seed, **for_qsd, **shared)
            except (KeyboardInterrupt, AccuracyError) as error:
                # What was finished is still reported.
                run, stop = error.finished if isinstance(error, Interrupted) else run, error
                if run is None or not run.replicas:
                    raise
    if as_json:
        click.echo(json.dumps(reports.run_to_json(run) | {"qsd": law and law.to_json()}))
    else:
        click.echo(f"{run}\n\n{law}" if law else run)
    with progress("writing the files"):
        if csv_path is not None:
            write_csv(csv_path, reports.CSV_HEADER, reports.csv_rows(run))
        if plot_path is not None:
            write_plot(reports.plot_gas(run), plot_path)
        if trace_path is not None and not isinstance(stop, KeyboardInterrupt):
            reports.record_gas(gas, x, v, steps, seed=run.seed).save(trace_path)
    if stop is not None:
        raise stop
    if law and law.doubts:
        raise click.exceptions.Exit(1)
