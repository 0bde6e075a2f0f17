"""Wells that no particle visits. Seeds are fixed, and each verdict rests on a margin far beyond the noise."""

import math

import pytest

from tests.particles.small_models import surely
from yaglom import AccuracyError, Box, Chain, Diffusion, JumpProcess

LINE, PLANE = Box((-math.inf, math.inf)), Box([(-math.inf, math.inf)] * 2)
TWINS = Diffusion(Box((-2, 2)), "4*x*(1 - x^2)", sigma=0.3)
TILTED = Diffusion(LINE, "4*x*(1 - x^2) + 0.5", sigma=0.3)
REFUGE = Diffusion(PLANE, ["4*x*(1 - x^2)", "-4*y"], sigma=0.35, kill="x > 0")
SWITCH = JumpProcess([1, -1], ["2 + 90*x^4 / (x^4 + 30^4)", "x"], kill="0.2 * (x < 20)")


def two_wells(kill):
    moves = [(i, i + d, 2 if (d < 0) == (i < 21) else 1 / 4) for i in range(42) for d in (-1, 1) if 0 <= i + d < 42]
    return Chain.from_transitions("continuous", 42, moves, kill=kill)


def run(model, start):
    return surely(model, n_min=100, until=5 if isinstance(model, Diffusion) else 20, start=start, replicas=8)


@pytest.mark.parametrize(
    ("model", "start", "reason"),
    [
        (TWINS, 1, r"around -(0\.9|1)\S* holds about (49|50)\.\d% of the QSD but 0\.0%"),
        (TWINS, [1] * 80 + [-1] * 20, r"but 19\.\d% of the particles|but 20\.0%"),
        (TILTED, -1, r"around 1\.0[4-7]"),
        (REFUGE, [1, 0], r"around \(-(0\.9|1)"),
        (SWITCH, 2, "around (89|90|91) "),
        (two_wells({0: 0.1, 41: 0.1}), 0, "nearly tied"),
        (two_wells({0: 0.1, 41: 0.0999}), 0, "around 41 "),
    ],
)
def test_a_starved_well_is_noticed(model, start, reason):
    with pytest.raises(AccuracyError, match=reason):
        _ = run(model, start).decay_rate


@pytest.mark.parametrize(
    ("model", "start"),
    [(TWINS, [1, -1] * 50), (TILTED, 1), (SWITCH, 90), (two_wells({0: 0.1, 41: 0.1001}), 0)],
)
def test_a_well_that_has_its_share_is_no_obstacle(model, start):
    found = run(model, start)
    assert found.is_settled
    assert not any("could not be searched" in note for note in found.notes)


def test_a_model_that_cannot_be_searched_says_so():
    found = surely(Diffusion(Box([(-1, 1)] * 4)), n_min=10, until=4, replicas=8)
    assert math.pi**2 / 2 in found.decay_rate
    assert "could not be searched for wells" in found.notes[0]
