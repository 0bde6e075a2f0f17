"""The fixed cases of the operations on chains."""

from fractions import Fraction
from functools import cache
from typing import Any

from yaglom.conformance.hard_chains import hard_chains
from yaglom.conformance.messages import chain_input
from yaglom.conformance.operation import Case
from yaglom.models.chain import Chain
from yaglom.models.ready import birth_death, killed_walk, sis

_steps, _rates = Chain.from_probabilities, Chain.from_rates

_PAIR = _steps([["1/2", "1/4"], ["1/8", "3/8"]])
_FLOW = _rates([[0, 2, "1/2"], [1, 0, 0], [0, 3, 0]], kill=[0, "1/4", 1])
_CYCLE = _steps([[0, "1/2", 0], [0, 0, "1/4"], [1, 0, 0]])
_FAST_AFTER_SLOW = _steps([["3/4", "1/8"], [0, "1/4"]])
_SLOW_AFTER_FAST = _steps([["1/4", "1/8"], [0, "3/4"]])
_DOOMED = _steps([[0, "3/4", 0], [0, 0, "5/8"], [0, 0, 0]])
_CLOSED_CLASSES = _steps([["1/2", "1/4", 0, "1/4"], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
_STIFF_PAIR = _rates([[0, 10**8], [10**8, 0]], kill=[0, "1e-9"])
_LINE = killed_walk(12, up=1, down="1/2", time="continuous")

_HARD = {
    "tiny-survival": "taking the survival as 1 minus the killing, when it is 1e-21",
    "dense-tiny-leak": "losing a killing probability of 1e-28 in the rounding of its row",
    "nearly-decoupled": "mixing the eigenvectors of three blocks that exchange mass once in 1e16 steps",
    "ladder": "a survival of 1 − 4e-25 that rounds to 1",
    "sis-mild": "absolute accuracy in place of relative: the last entry is 3e-30",
    "two-wells": "mixing the two slowest modes, whose rates are close together and close to 0",
    "drift-non-normal": "trusting a small residual when the matrix is far from normal",
    "sis-subcritical": "a tail that falls to 1e-146",
    "two-towns": "a rate of 9e-13 on a chain that is not a line",
    "sis-stiff": "a rate of 1e-31 beside rates of 1000, which gives general eigensolvers negative lifetimes",
    "sis-below-float-range": "underflow: the rate is 1.6e-374, so reply with strings",
}


def _ordinary(name: str, exposes: str, chain: Chain, **others: Any) -> Case:
    return Case(name, exposes, {"chain": chain_input(chain), **others})


def _extreme(name: str, exposes: str, chain: Chain, **others: Any) -> Case:
    return Case(name, exposes, {"chain": chain_input(chain, extreme=True), **others}, extreme=True)


def _point(size: int, state: int = 0) -> list[float]:
    return [float(place == state) for place in range(size)]


@cache
def qsd() -> list[Case]:
    lazy = _steps([["1022/1024", "1/1024"], ["2/1024", "1022/1024"]])
    non_normal = killed_walk(100, up="0.8", down="0.1", kill="0.1")
    extreme = [
        _extreme("rare-killing", "a diagonal that cannot hold a rate of 1e-20", _rates([[0, 1], [1, 0]], [0, "1e-20"])),
        _extreme("walk-non-normal", "eigenvalues that rounding moves by a fifth, with a tiny residual", non_normal),
        *(_extreme(name, exposes, hard_chains()[name]) for name, exposes in _HARD.items()),
    ]
    return [
        _ordinary(
            "one-state", "giving the survival, or 1 minus it, for the decay rate −log(survival)", _steps([[0.5]])
        ),
        _ordinary("two-states", "normalising each row first, or a vector whose sum is not 1", _PAIR),
        _ordinary("rates", "the right eigenvector for the left, or a diagonal that leaves out the killing", _FLOW),
        _ordinary(
            "cycle", "choosing by modulus among three eigenvalues, or power iteration that never settles", _CYCLE
        ),
        _ordinary("transient-state", "assuming that every state has mass", _SLOW_AFTER_FAST),
        _ordinary("no-killing", "dividing by a decay rate of 0", _rates([[0, 1], [3, 0]])),
        _ordinary("lazy", "stopping an iteration because its steps have become small", lazy),
        _ordinary("periodic", "period 3 on twelve states", hard_chains()["periodic"]),
        _ordinary("sis-small", "the eigenvalue of largest modulus for that of largest real part", sis(8, "3/2")),
        # A program that is too slow for the last ones has then answered the others.
        *sorted(extreme, key=lambda case: case.states),
    ]


@cache
def qsds() -> list[Case]:
    fork = _rates([[0, 1, "1/2"], [0, 0, 0], [0, 0, 0]], kill=[0, "1/2", 4])
    rare = _rates([[0, 1, 0], [1, 0, "1e-30"], [0, 0, 0]], kill=[0, 0, "1e-10"])
    return [
        _ordinary("irreducible", "counting an eigenvector of mixed signs as a QSD", _PAIR),
        _ordinary("depends-on-start", "finding only the slowest QSD", _FAST_AFTER_SLOW),
        _ordinary("slow-class-downstream", "giving each class a QSD, even one that feeds a slower", _SLOW_AFTER_FAST),
        _ordinary("nobody-survives", "reporting a QSD when all are dead by the third step", _DOOMED),
        _ordinary("fork", "the order of the QSDs, or a class that feeds both a slower and a faster one", fork),
        _extreme("rare-leak", "treating a rate of 1e-30 as no transition", rare),
    ]


@cache
def stationary() -> list[Case]:
    moves = [(i, i + 1, "1/16" if i < 21 else "1/2") for i in range(41)]
    moves += [(i, i - 1, "1/2" if i < 21 else "1/16") for i in range(1, 42)]
    wells = Chain.from_transitions("discrete", 42, moves, kill=0)
    queue = birth_death(120, 1, [0] + [100] * 119)
    blocks = _rates([[0, 1, 0, 0], [2, 0, "1e-20", 0], [0, 0, 0, 1], ["3e-20", 0, 4, 0]])
    sticky = _steps([[0, "1e-20"], ["3e-20", 0]], kill=0)
    return [
        _ordinary("two-states", "reading columns for rows", _steps([["7/8", "1/8"], ["1/2", "1/2"]])),
        _ordinary(
            "rates", "the law of the jump chain, without holding times", _rates([[0, 2, 1], [1, 0, 0], [0, 4, 0]])
        ),
        _ordinary("periodic", "power iteration that never settles", _steps([[0, 1, 0], ["1/4", 0, "3/4"], [0, 1, 0]])),
        _ordinary(
            "transient-first", "pinning the first state, which has no mass", _rates([[0, 1, 0], [0, 0, 1], [0, 3, 0]])
        ),
        _ordinary(
            "transient-last", "pinning the last state, which has no mass", _rates([[0, 1, 0], [3, 0, 0], [0, 1, 0]])
        ),
        _extreme("two-blocks", "a diagonal that has lost the rare moves between two blocks", blocks),
        _extreme("sticky", "forming P − I from a diagonal that has rounded to 1", sticky),
        _extreme("metastable", "two wells that an eigensolver cannot weigh against each other", wells),
        _extreme("long-tail", "absolute accuracy in place of relative: the last entry is 1e-238", queue),
    ]


def _haddad_monmege(arm: int) -> Chain:
    """From the middle, each arm must be climbed in one go."""
    moves = [(arm, arm - 1, "0.7"), (arm, arm + 1, "0.3")]
    for state in (*range(1, arm), *range(arm + 1, 2 * arm)):
        moves += [(state, state + (1 if state > arm else -1), "1/2"), (state, arm, "1/2")]
    return Chain.from_transitions("discrete", 2 * arm + 1, moves, kill=0)


@cache
def absorption() -> list[Case]:
    ruin = _steps([[1, 0, 0, 0], ["1/4", "1/4", "1/2", 0], [0, "1/4", "1/4", "1/2"], [0, 0, 0, 1]])
    race = _rates([[0, 2, 1], [1, 0, 0], [0, 0, 0]], kill=[0, "1/2", 0])
    exits = _steps([[0, "1/2", 0, 0], ["1/2", 0, "1e-20", "3e-20"], [0] * 4, [0] * 4], kill=0)
    return [
        _ordinary("ruin", "not counting the last step, or the steps spent in place", ruin, absorbing=[0, 3]),
        _ordinary("race", "counting jumps for time, or forgetting that killing competes", race, absorbing=[2]),
        _ordinary("nobody-survives", "needing a QSD in order to give mean times", _DOOMED, absorbing=[]),
        _ordinary("closed-class", "a finite time where the chain may never end", _CLOSED_CLASSES, absorbing=[3]),
        _extreme("tiny-exits", "a matrix I − Q that rounding has made singular", exits, absorbing=[2, 3]),
        _extreme("haddad-monmege", "stopping an iteration early", _haddad_monmege(60), absorbing=[0, 120]),
        _extreme("sis-stiff", "a linear solve that gives negative times", hard_chains()["sis-stiff"], absorbing=[]),
    ]


@cache
def evolve() -> list[Case]:
    return [
        _ordinary("no-time", "taking one step too many", _PAIR, start=[0.25, 0.75], time=0),
        _ordinary(
            "two-steps", "normalising each row in place of conditioning at the end", _PAIR, start=_point(2), time=2
        ),
        _ordinary(
            "mixed-start", "averaging the conditional laws of the start's states", _PAIR, start=[0.25, 0.75], time=3
        ),
        _ordinary("rates", "the exponential of each entry, or columns for rows", _FLOW, start=_point(3), time=1.5),
        _ordinary("cycle", "giving the QSD, though the law cycles for ever", _CYCLE, start=_point(3), time=7),
        _ordinary(
            "depends-on-start", "giving the slowest QSD from any start", _FAST_AFTER_SLOW, start=_point(2, 1), time=6
        ),
        _ordinary("many-jumps", "a Taylor series that cancels, or is cut short", _FLOW, start=_point(3), time=24.0),
        _extreme(
            "short-time", "absolute accuracy in place of relative", _LINE, start=_point(12), time=Fraction(1, 10**6)
        ),
        _extreme("late", "0/0 once the survival, 7e-409, underflows", _PAIR, start=_point(2), time=2000),
        _extreme("stiff", "a generator's diagonal that has lost the killing", _STIFF_PAIR, start=_point(2), time=2e9),
    ]


@cache
def semigroup() -> list[Case]:
    growing = _rates([[0, 1], [2, 0]], kill=["1/2", 0], branch=["1/4", 2])
    trap = _rates([[0, 1], [0, 0]], kill=["1/2", 0])
    return [
        _ordinary("steps", "acting on a measure in place of a function", _PAIR, time=2, f=[1.0, 0.0]),
        _ordinary("signed", "conditioning on survival, or assuming f ≥ 0", _FLOW, time=0.5, f=[1.0, -2.0, 0.5]),
        _ordinary("branching", "the sign of branching, or two children added for one", growing, time=1.0, f=[1.0, 3.0]),
        _ordinary("absorbing-state", "treating an absorbing state as dead", trap, time=2.0, f=[1.0, 4.0]),
        _ordinary("no-time", "dividing by the time", growing, time=0.0, f=[1.0, 3.0]),
        _extreme("short-time", "absolute accuracy in place of relative", _LINE, time=Fraction(1, 10**6), f=_point(12)),
        _extreme("stiff", "a generator's diagonal that has lost the killing", _STIFF_PAIR, time=2e9, f=[1.0, 1.0]),
    ]
