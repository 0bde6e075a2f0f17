"""Twelve chains on which general eigensolvers go wrong, with their rates and the ends of their QSDs."""

import random
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from yaglom import Chain, birth_death, killed_walk, sis


class Expected(NamedTuple):
    decay_rate: str
    first: str
    last: str


EXPECTED = {
    "dense-tiny-leak": Expected(
        "2.776041883705147963477183649609252160829e-30", "3.8642503021175659652e-2", "4.1115977332936133264e-2"
    ),
    "drift-non-normal": Expected(
        "1.787738336104690680382129547118285450848e-1", "1.7877383361046906804e-1", "6.0081270606718612579e-49"
    ),
    "ladder": Expected(
        "4.135903062765138374357181161187678217749e-25", "5.0000000000000000000e-1", "8.2718061255302767487e-25"
    ),
    "nearly-decoupled": Expected(
        "8.081192923127697026613973156702228777360e-19", "3.5476436932530596939e-2", "4.3540495772786485417e-2"
    ),
    "periodic": Expected(
        "2.004804083425955667036541492116056136239e-1", "9.6275831791469872002e-2", "1.4713338363845976529e-1"
    ),
    "sis-below-float-range": Expected(
        "1.558903376021899693868339776779972254939e-374", "1.5589033760218996939e-374", "1.9682986868118640004e-290"
    ),
    "sis-mild": Expected(
        "4.216846937508429894557686124027086172695e-4", "4.2168469375084298946e-4", "3.4522876275607788542e-30"
    ),
    "sis-stiff": Expected(
        "9.794497364544652809463136720274224782789e-32", "9.7944973645446528095e-32", "9.7852017689221785621e-291"
    ),
    "sis-subcritical": Expected(
        "5.072674157471790318874053774095181618040e-1", "5.0726741574717903189e-1", "1.5790405401239272927e-146"
    ),
    "tiny-survival": Expected(
        "4.880963461159173612523018949297535145061e1", "6.9180206822939071017e-2", "6.7984853743521376309e-2"
    ),
    "two-towns": Expected(
        "8.844670812945862359262226365394759019209e-13", "4.8650148510772015055e-13", "7.0249979119037098090e-5"
    ),
    "two-wells": Expected(
        "9.559906658936995293488913425187533320549e-11", "9.5599004838245063965e-11", "6.1689435453516246071e-17"
    ),
}


def _from_weights(rows):
    """The last weight of each row is for killing."""
    return Chain.from_probabilities([[Fraction(weight, sum(row)) for weight in row[:-1]] for row in rows])


def _drawn():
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


def _ladder():
    steps = [(i, 0, "1/2") for i in range(80)] + [(i, i + 1, "1/2") for i in range(79)]
    return Chain.from_transitions("discrete", 80, steps, kill={79: "1/2"})


def _two_wells():
    ups = [(i, i + 1, 3 if i < 20 or 60 <= i < 100 else 1) for i in range(120)]
    downs = [(i, i - 1, 3 if 20 < i <= 60 or i > 100 else 1) for i in range(1, 121)]
    return Chain.from_transitions("continuous", 121, ups + downs, kill={0: 1, 120: "1.001"})


def _two_towns():
    """SIS in two towns of 20. The state is the number of infectives in each."""
    states = [(a, b) for a in range(21) for b in range(21)][1:]
    moves = []
    for a, b in states:
        moves.append(((a, b), (a + 1, b), (6 * a + Fraction(3, 5) * b) * (20 - a) / 20))
        moves.append(((a, b), (a, b + 1), (3 * b + Fraction(3, 10) * a) * (20 - b) / 20))
        moves += [((a, b), (a - 1, b), a), ((a, b), (a, b - 1), b)]
    possible = [move for move in moves if move[2] and move[1] != (0, 0)]
    return Chain.from_transitions("continuous", states, possible, kill={(0, 1): 1, (1, 0): 1})


@cache
def hard_chains():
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
