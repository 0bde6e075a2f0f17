"""Time each command on a tiny, a usual and a ten times larger job, as a user would run it."""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import row, spell, table

EXAMPLES = Path(__file__).parents[1] / "examples"
YAGLOM = [sys.executable, "-m", "yaglom"]


def measure(words):
    """Seconds, and the peak memory in MiB."""
    began = time.perf_counter()
    with subprocess.Popen([*YAGLOM, *map(str, words)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    # A simulation that is too short to settle has status 1.
    if os.waitstatus_to_exitcode(status) not in (0, int(words[0] == "simulate")):
        sys.exit(f"yaglom {' '.join(map(str, words))} failed")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def written(name, content):
    Path(name).write_text(json.dumps(content), encoding="utf-8")
    return name


def changed(example, **changes):
    return written(example, json.loads((EXAMPLES / example).read_text(encoding="utf-8")) | changes)


def particles(example, n):
    return ["simulate", EXAMPLES / example, "--n-min", n, "--n-max", n, "--until", 4, "--seed", 1]


def audit(steps):
    measure(["gas", EXAMPLES / "rastrigin_gas.json", "--steps", steps, "--seed", 1, "--trace", "trace.json"])
    return ["audit", "trace.json"]


def check(states):
    Q = [[f"{1 + (i + j) % 2}/{2 * states}" for j in range(states)] for i in range(states)]
    return [
        "check",
        "lem-convergence-drift-iteration",
        written("in.json", {"Q": Q, "V": [1] * states, "r": 0.5, "b": 1, "n": 5}),
    ]


def conform(examples):
    return ["conform", "--examples", examples, "--", sys.executable, "-m", "yaglom.conformance.fast_adapter"]


GROWING = [
    ("`analyze`, CUSUM: the limit", (4, 30, 300), lambda h: ["analyze", changed("cusum.json", interval=[0, h])]),
    ("`simulate`, disc: particles", (10, 300, 3000), lambda n: particles("disc.json", n)),
    ("`simulate`, reactions: particles", (10, 300, 3000), lambda n: particles("epidemic.json", n)),
    ("`gas`: walkers", (50, 4000, 40000), lambda n: ["gas", changed("rastrigin_gas.json", N=n), "--seed", 1]),
    ("`audit`: steps of 100 walkers", (3, 100, 1000), audit),
    ("`check`: states", (2, 30, 300), check),
    ("`conform`, on `fast`: examples", (1, 10, 100), conform),
]
FIXED = [["statements"], ["vectors", "vectors"], ["analyze", EXAMPLES / "disc.json"]]
FIXED += [["tune", path] for path in sorted(EXAMPLES.glob("tune_*.json"))]


def main():
    table("Command: what grows", "Sizes", "Tiny", "Usual", "Ten times", "Exponent", "Peak memory")
    for name, sizes, words in GROWING:
        measure(words(sizes[0]))
        (tiny, _), (usual, _), (large, memory) = (measure(words(size)) for size in sizes)
        exponent = math.log(large / usual) / math.log(sizes[2] / sizes[1])
        row(name, ", ".join(map(str, sizes)), *map(spell, (tiny, usual, large)), f"{exponent:.1f}", f"{memory:.0f} MiB")
    table("Command", "Time", "Peak memory")
    for words in FIXED:
        seconds, memory = min(measure(words), measure(words))
        row(f"`yaglom {' '.join(Path(word).name for word in words)}`", spell(seconds), f"{memory:.0f} MiB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
