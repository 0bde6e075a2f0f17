"""One generated chain for each seed, and one question about it for both paths."""

import numpy as np

from tests.comparing import ask_both
from yaglom import Chain
from yaglom.conformance.strategies import SHAPES, TIMES, random_chain

QUESTIONS = ("qsd", "qsd from", "qsds", "eigenfunction", "stationary", "stationary from")
QUESTIONS += ("absorption", "absorption from", "evolve from", "semigroup")
_MOMENTS = (0, 1, 2, 7, 300, 10**4, 10**9, 10**30)
_SHORT_TIMES = (1e-40, 1e-3, 0.7, "1/3", 123.456)


def trial(rng, show):
    question = rng.choice(QUESTIONS)
    name = question.split()[0]
    is_timed = name in ("evolve", "semigroup")
    most_states = 6 if is_timed else rng.choices([8, 14, 70], [80, 19, 1])[0]
    deaths = rng.choice({"stationary": (0, 0, 0.1), "absorption": (0, 0.1, 0.5)}.get(name, (0.2, 0.5, 1)))
    recipe = (
        *(rng.getrandbits(32), rng.choice(SHAPES), rng.randint(1, most_states), rng.choice(TIMES)),
        *(rng.choice([0, 3, 20, 60]), rng.choice(["exact", "dense", "sparse"]), deaths),
    )
    if name not in ("stationary", "absorption") and rng.random() < 0.05:
        chain, described = branching_chain(recipe[0]), f"branching_chain({recipe[0]})"
    else:
        chain, described = random_chain(*recipe), f"random_chain{recipe}"
    arguments = []
    if question.endswith("from"):
        states = rng.sample(range(len(chain)), rng.randint(1, len(chain)))
        arguments.append(rng.choice([states[0], {state: rng.choice([1, 0.3, 1e-30]) for state in states}]))
    if is_timed:
        moments = _MOMENTS[: 5 if name == "semigroup" else None] + _SHORT_TIMES * (not chain.is_discrete)
        arguments.append(rng.sample(moments, 2) if rng.random() < 0.2 else rng.choice(moments))
    if name == "semigroup":
        arguments.append([rng.choice([0, 1, 0.3, 1e-30]) for _ in range(len(chain))])
    show(f"{name}({', '.join([described, *map(repr, arguments)])})")
    return ask_both(name, chain, *arguments)


def branching_chain(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(1, 7)
    rates, kill, branch = (rng.random(shape) * (rng.random(shape) < 0.7) for shape in ((size, size), size, size))
    return Chain.from_rates(rates, kill=kill, branch=branch)
