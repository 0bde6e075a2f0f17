"""How often the 95% intervals of `simulate` cover exact answers.

    python benchmarks/interval_coverage.py [FACTOR] [WORD]

runs the cases whose name holds the word, with that many times the seeds of the table in the docs.
"""

import math
import sys
from collections import defaultdict

import numpy as np
from scipy import special, stats
from timing import row, table

from yaglom import Ball, Box, Chain, Diffusion, JumpProcess, fast, killed_walk, simulate, sis


def chain_truth(chain, start, until):
    qsd = fast.qsd(chain)
    mass = fast.evolve(chain, start, until).log_survival
    return {"rate": qsd.decay_rate, "law": qsd.distribution, "mean": qsd.distribution @ list(qsd.states), "mass": mass}


def chain_case(chain, start, **options):
    return chain, {"start": start, "observables": "x", **options}, chain_truth(chain, start, options["until"])


def line_case(**options):
    """Brownian motion on (−1, 1), from 0."""
    rate = math.pi**2 / 8
    truth = {"rate": rate, "mean": 1 - 8 / math.pi**2, "mass": math.log(4 / math.pi) - 10 * rate}
    truth["law"] = lambda edges: np.diff(np.sin(math.pi * edges / 2)) / 2
    return Diffusion(Box((-1, 1))), {"until": 10, "observables": "x^2", **options}, truth


def disc_case(**options):
    j = special.jn_zeros(0, 1)[0]
    truth = {"rate": j**2 / 2, "mean": 1 - 4 / j**2, "mass": math.log(2 / (j * special.j1(j))) - 5 * j**2 / 2}
    return Diffusion(Ball()), {"until": 5, "observables": "x^2 + y^2", **options}, truth


def spring_case(**options):
    """dX = −X dt + dW, killed at rate 3x²/2. Its QSD is normal with variance 1/3."""
    truth = {"rate": 0.5, "mean": 1 / 3, "law": lambda edges: np.diff(stats.norm.cdf(edges * math.sqrt(3)))}
    truth["mass"] = 5 - math.log(math.cosh(20) + math.sinh(20) / 2) / 2
    model = Diffusion(Box((-math.inf, math.inf)), "-x", kill="1.5*x^2")
    return model, {"until": 10, "observables": "x^2", **options}, truth


def logistic_case(**options):
    """The SIS epidemic again, as reactions, which have an absorbing state."""
    truth = chain_truth(sis(10, "1.5"), 3, options["until"])
    del truth["law"]
    process = JumpProcess.from_reactions({"S + I -> 2 I": 0.15, "I -> S": 1})
    return process, {"start": [7, 3], "observables": "I", **options}, truth


RATES = [[0, 1, 0], [2, 0, 1], [0, 1, 0]]
KILLED = Chain.from_rates(RATES, kill=[1, 0, 3])
BRANCHING = Chain.from_rates(RATES, kill=[1, 0, 1], branch=[0, 1, 3])
RARE = Chain.from_rates(RATES, kill=[2e-4, 0, 0])
SLOW = Chain.from_rates([[0, 0.1], [0.1, 0]], kill=[0.1, 0])
DRIFTING = killed_walk(8, up=2, down=1, time="continuous")
CASES = {
    "3 states, N = 2": (200, lambda: chain_case(KILLED, 0, n_min=2, until=10)),
    "3 states, N = 10": (200, lambda: chain_case(KILLED, 0, n_min=10, until=10)),
    "3 states, N = 10, 4 replicas": (200, lambda: chain_case(KILLED, 0, n_min=10, until=10, replicas=4)),
    "3 states, N = 10, 1000 replicas": (40, lambda: chain_case(KILLED, 0, n_min=10, until=10, replicas=1000)),
    "3 states, N = 1000": (200, lambda: chain_case(KILLED, 0, n_min=1000, until=10)),
    "Branching, N = 10": (200, lambda: chain_case(BRANCHING, 0, n_min=10, until=10)),
    "Branching, N = 10 to 30": (200, lambda: chain_case(BRANCHING, 0, n_min=10, n_max=30, until=10)),
    "Branching, N = 1000 to 1500": (80, lambda: chain_case(BRANCHING, 0, n_min=1000, n_max=1500, until=10)),
    "Branching, N = 10, T = 1000": (40, lambda: chain_case(BRANCHING, 0, n_min=10, until=1000)),
    "Walk with drift, N = 10": (200, lambda: chain_case(DRIFTING, 3, n_min=10, until=40)),
    "Rare deaths, N = 10": (200, lambda: chain_case(RARE, 0, n_min=10, until=10)),
    **{
        f"Slow chain, N = 100, T = {until}": (200, lambda until=until: chain_case(SLOW, 0, n_min=100, until=until))
        for until in (10, 20, 30, 50)
    },
    "Reactions, N = 10": (80, lambda: logistic_case(n_min=10, until=20)),
    "Interval, N = 1000, dt = 0.01": (40, lambda: line_case(n_min=1000, dt=0.01)),
    "Interval, N = 10, dt = 0.01": (80, lambda: line_case(n_min=10, dt=0.01)),
    "Disc, N = 1000": (40, lambda: disc_case(n_min=1000)),
    "Disc, N = 1000, dt = 1/12": (80, lambda: disc_case(n_min=1000, dt=1 / 12)),
    "Spring, N = 1000, dt = 0.02": (40, lambda: spring_case(n_min=1000, dt=0.02)),
}


def measure(model, options, truth, seeds):
    """Long-time quantities count among the runs that settled. `bare` is the statistical part, with no correction."""
    seen = defaultdict(list)
    for seed in range(seeds):
        found = simulate(model, seed=seed, **options)
        seen["settled"].append(found.is_settled)
        seen["mass"].append(truth["mass"] in found.log_mass[-1])
        if not found.is_settled:
            continue
        rate, (mean,) = found.decay_rate, found.observables.values()
        seen["rate"].append(truth["rate"] in rate)
        seen["mean"].append(truth["mean"] in mean)
        seen["bare"].append(abs(rate.uncorrected - truth["rate"]) <= rate.statistical)
        seen["width"].append((rate.high - rate.low) / 2 / abs(truth["rate"]))
        if callable(truth.get("law")):
            edges, law = found.marginals["x"]
            seen["law"].append(law.covers(truth["law"](edges)).mean())
        elif "law" in truth:
            seen["law"].append(found.distribution.covers(truth["law"]).mean())
    keys = "settled", "rate", "law", "mean", "mass", "bare", "width"
    return [f"{100 * np.mean(seen[key]):.1f}%" if seen[key] else "" for key in keys]


factor, word = float(sys.argv[1]) if sys.argv[1:] else 1, "".join(sys.argv[2:])
table("Case", "Seeds", "Settled", "Rate", "QSD", "Observable", "Mass", "Rate, uncorrected", "Half-width of rate")
for name, (seeds, build) in CASES.items():
    if word in name:
        row(name, count := math.ceil(factor * seeds), *measure(*build(), count))
