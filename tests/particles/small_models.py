"""The models that the tests of `simulate` share."""

from yaglom import Box, Chain, Diffusion, oracle, simulate

RATES = [[0, 1, 0], [2, 0, 1], [0, 1, 0]]
KILLED = Chain.from_rates(RATES, kill=[1, 0, 3])
BRANCHING = Chain.from_rates(RATES, kill=[1, 0, 1], branch=[0, 1, 3])
LINE = Diffusion(Box((-1, 1)))


def surely(model, **options):
    return simulate(model, **{"seed": 1, "confidence": 0.9999, **options})


def exact_rate(chain):
    return float(oracle.qsd(chain).decay_rate)
