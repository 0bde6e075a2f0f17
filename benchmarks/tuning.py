"""How long the example tunings take, with compiled code warm."""

from pathlib import Path

from timing import row, spell, table, timed

from yaglom import tune
from yaglom.formats.tuning_json import read_tuning

if __name__ == "__main__":
    table("Job", "Time", "Points re-checked", "Runs of the gas")
    for path in sorted((Path(__file__).parents[1] / "examples").glob("tune_*.json")):
        seconds, found = timed(lambda path=path: tune(**read_tuning(path)), repeats=1)
        row(path.name, spell(seconds), found.checked, f"{found.measured.runs:,}" if found.measured else 0)
