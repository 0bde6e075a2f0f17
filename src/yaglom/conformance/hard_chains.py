"""Twelve chains on which general eigensolvers go wrong."""

import random
from fractions import Fraction
from functools import cache
from typing import Any

from yaglom.models.chain import Chain
from yaglom.models.ready import birth_death, killed_walk, sis


def _from_weights(rows: list[list[int]]) -> Chain:
    """The last weight of each row is for killing."""
    return Chain.from_probabilities([[Fraction(weight, sum(row)) for weight in row[:-1]] for row in rows])


def _drawn() -> dict[str, Chain]:
    """Four chains with small whole weights, from one seeded stream."""
    draw = random.Random(1).randint
    periodic = [[draw(1, 9) if j // 4 == (i // 4 + 1) % 3 or j == 12 else 0 for j in range(13)] for i in range(12)]
    leaking = [[draw(1, 99) * 10**25 for _ in range(24)] + [int(i == 0)] for i in range(24)]
    blocks = [[draw(1, 99) * 10 ** (16 * (i // 8 == j // 8)) for j in range(24)] + [100 * (i == 0)] for i in range(24)]
    tiny = [[Fraction(draw(1, 99), 10**24) for _ in range(12)] for _ in range(12)]
    return {
        "periodic": _from_weights(periodic),
        "dense-tiny-leak": _from_weights(leaking),
        "nearly-decoupled": _from_weights(blocks),
        "tiny-survival": Chain.from_probabilities(tiny),
    }


def _ladder() -> Chain:
    steps = [(i, 0, "1/2") for i in range(80)] + [(i, i + 1, "1/2") for i in range(79)]
    return Chain.from_transitions("discrete", 80, steps, kill={79: "1/2"})


def _two_wells() -> Chain:
    ups = [(i, i + 1, 3 if i < 20 or 60 <= i < 100 else 1) for i in range(120)]
    downs = [(i, i - 1, 3 if 20 < i <= 60 or i > 100 else 1) for i in range(1, 121)]
    return Chain.from_transitions("continuous", 121, ups + downs, kill={0: 1, 120: "1.001"})


def _two_towns() -> Chain:
    """SIS in two towns of 20. The state is the number of infectives in each."""
    states = [(a, b) for a in range(21) for b in range(21)][1:]
    moves: list[tuple[Any, Any, Any]] = []
    for a, b in states:
        moves.append(((a, b), (a + 1, b), (6 * a + Fraction(3, 5) * b) * (20 - a) / 20))
        moves.append(((a, b), (a, b + 1), (3 * b + Fraction(3, 10) * a) * (20 - b) / 20))
        moves += [((a, b), (a - 1, b), a), ((a, b), (a, b - 1), b)]
    possible = [move for move in moves if move[2] and move[1] != (0, 0)]
    return Chain.from_transitions("continuous", states, possible, kill={(0, 1): 1, (1, 0): 1})


@cache
def hard_chains() -> dict[str, Chain]:
    return {
        **_drawn(),
        "drift-non-normal": killed_walk(200, up="1/3", down=1, time="continuous"),
        "ladder": _ladder(),
        "sis-below-float-range": sis(2000, 3),
        "sis-mild": sis(100, "3/2"),
        "sis-stiff": sis(1000, "3/2"),
        "sis-subcritical": birth_death(200, lambda i: Fraction(i * (200 - i), 400), lambda i: i),
        "two-towns": _two_towns(),
        "two-wells": _two_wells(),
    }
