"""The operations on a chain."""

from fractions import Fraction
from typing import Any

import numpy as np
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from yaglom import oracle
from yaglom.conformance.messages import chain_arrays, chain_input
from yaglom.conformance.operation import Input, Operation
from yaglom.conformance.operations import chain_cases
from yaglom.conformance.strategies import arrays, eighths, laws, simple_chains
from yaglom.formats.chain_json import chain_from_object
from yaglom.models.chain import Chain
from yaglom.models.errors import InputError
from yaglom.models.results import Absorption

_TOLERANCE = "1e-8"
_WITHOUT_ABSORBING = "a chain with no absorbing state and no branching"


def _chains(extreme: bool, **structure: bool) -> st.SearchStrategy[Input]:
    chains = simple_chains(stiff=extreme, **structure)  # type: ignore[arg-type]
    return chains.map(lambda chain: {"chain": chain_input(chain, extreme=extreme)})


def _all_live(described: Input) -> Chain:
    """The oracle leaves absorbing states out of a law, and the protocol's vectors run over every state."""
    chain = chain_from_object(described)
    if chain.absorbing.any():
        raise InputError("the chain has an absorbing state; give the moves into it as killing")
    return chain


def _qsd(chain: Input) -> dict[str, Any]:
    found = oracle.qsd(_all_live(chain))
    return {"decay_rate": found.decay_rate, "distribution": found.distribution}


def _qsds(chain: Input) -> dict[str, Any]:
    found = oracle.qsds(_all_live(chain))
    return {"decay_rates": [qsd.decay_rate for qsd in found], "distributions": [qsd.distribution for qsd in found]}


def _has_distinct_classes(given: Input) -> bool:
    """Which QSDs exist turns on which of two classes is slower, and rounding must not decide that."""
    matrix, kill, _ = chain_arrays(given["chain"])
    count, labels = connected_components(matrix, connection="strong")
    generator = matrix - np.diag(matrix.sum(axis=1) + kill)
    blocks = (generator[np.ix_(labels == label, labels == label)] for label in range(count))
    return bool((np.diff(sorted(np.linalg.eigvals(block).real.max() for block in blocks)) > 0.01).all())


def over_all_states(found: Absorption, size: int, values: Any) -> dict[str, Any]:
    """The output of `absorption`. `values` turns one of the result's quantities into a list."""

    def padded(name: Any, at_absorbing: Any = None) -> list[Any]:
        live = dict(zip(found.states, values(found.quantity(name)), strict=True))
        return [live.get(state, float(state == at_absorbing)) for state in range(size)]

    ends = [padded(("absorbed", index), state) for index, state in enumerate(found.absorbing_states)]
    return {"mean_time": padded("mean_time"), "killed": padded("killed"), "probability": ends}


def _absorption(chain: Input, absorbing: list[int]) -> dict[str, Any]:
    found = oracle.absorption(chain_from_object(chain))
    if absorbing != list(found.absorbing_states):
        raise InputError(f"absorbing must be {list(found.absorbing_states)}")
    return over_all_states(found, chain["states"], lambda numbers: numbers.values("absorption"))


def _absorption_inputs(extreme: bool) -> st.SearchStrategy[Input]:
    chains = st.booleans().flatmap(lambda killing: simple_chains(killing=killing, absorbing=True, stiff=extreme))
    return chains.filter(lambda chain: len(chain.live)).map(
        lambda chain: {"chain": chain_input(chain, extreme=extreme), "absorbing": np.flatnonzero(chain.absorbing)}
    )


def _times(chain: Input, extreme: bool) -> st.SearchStrategy[Any]:
    if chain["time"] == "discrete":
        return st.sampled_from([3, 1000, 10**6]) if extreme else st.integers(1, 8)
    return st.sampled_from([Fraction(1, 10**30), 1.0, 1e6, 1e12]) if extreme else eighths(1, 32)


def _evolve(chain: Input, start: list[Any], time: Any) -> dict[str, Any]:
    found = oracle.evolve(_all_live(chain), start, time)
    return {"survival": found.survival, "distribution": found.distribution}


@st.composite
def _evolve_inputs(draw: st.DrawFn, extreme: bool) -> Input:
    chain = draw(_chains(extreme, irreducible=extreme or draw(st.booleans())))["chain"]
    return {"chain": chain, "start": draw(laws(chain["states"])), "time": draw(_times(chain, extreme))}


@st.composite
def _semigroup_inputs(draw: st.DrawFn, extreme: bool) -> Input:
    structure = {"irreducible": True} if extreme else {"branching": draw(st.booleans()), "absorbing": True}
    chain = draw(_chains(extreme, **structure))["chain"]
    f = draw(arrays(eighths(1, 16) | st.just(0.0), chain["states"]))
    return {"chain": chain, "time": draw(_times(chain, extreme)), "f": f}


_TIME = "a whole number of steps, or in continuous time a real number"

OPERATIONS = [
    Operation(
        name="qsd",
        summary="The quasi-stationary distribution.",
        statement="def-qsd",
        inputs={"chain": f"{_WITHOUT_ABSORBING} that has exactly one QSD"},
        outputs={
            "decay_rate": "per unit time, or in discrete time −log of the probability of surviving one step",
            "distribution": "[n]: the QSD, with sum 1",
        },
        tolerance=_TOLERANCE,
        cases=lambda seed: chain_cases.qsd(),
        strategy=lambda extreme: _chains(extreme, irreducible=True),
        expected=_qsd,
    ),
    Operation(
        name="qsds",
        summary="Every extreme QSD of a chain that may be reducible, slowest first. There may be none.",
        statement="def-qsd",
        inputs={"chain": f"{_WITHOUT_ABSORBING}, in which no two QSDs have one rate"},
        outputs={"decay_rates": "[k]: ascending", "distributions": "[k][n]: in the same order"},
        tolerance=_TOLERANCE,
        cases=lambda seed: chain_cases.qsds(),
        strategy=lambda extreme: None if extreme else _chains(False).filter(_has_distinct_classes),
        expected=_qsds,
    ),
    Operation(
        name="stationary",
        summary="The stationary law.",
        statement="def-qsd",
        inputs={"chain": f"{_WITHOUT_ABSORBING}, no killing, and one closed class"},
        outputs={"distribution": "[n]: with sum 1, and 0 on transient states"},
        tolerance=_TOLERANCE,
        cases=lambda seed: chain_cases.stationary(),
        strategy=lambda extreme: _chains(extreme, killing=False, irreducible=True) | _chains(extreme, killing=False),
        expected=lambda chain: {"distribution": oracle.stationary(chain_from_object(chain)).distribution},
    ),
    Operation(
        name="absorption",
        summary="When and how the chain ends, from each state.",
        statement="rem-extinction-inevitable",
        inputs={
            "chain": "a chain with no branching",
            "absorbing": "[k]: its states with no way out and no killing, ascending; there may be none",
        },
        outputs={
            "mean_time": '[n]: until it is absorbed or killed; 0 from an absorbing state, "inf" if it may never end',
            "killed": "[n]: the probability of ending by killing",
            "probability": "[k][n]: for each absorbing state, the probability of ending there",
        },
        tolerance=_TOLERANCE,
        cases=lambda seed: chain_cases.absorption(),
        strategy=_absorption_inputs,
        expected=_absorption,
    ),
    Operation(
        name="evolve",
        summary="The law at a time, given survival.",
        statement="def-qsd",
        inputs={"chain": _WITHOUT_ABSORBING, "start": "[n]: the law at time 0", "time": _TIME},
        outputs={"survival": "the probability of being alive, which is positive", "distribution": "[n]: with sum 1"},
        tolerance=_TOLERANCE,
        cases=lambda seed: chain_cases.evolve(),
        strategy=_evolve_inputs,
        expected=_evolve,
    ),
    Operation(
        name="semigroup",
        summary="The expected sum of f over the living descendants of one particle.",
        statement="def-feynman-kac-semigroup",
        inputs={"chain": "any chain; an absorbing state is alive", "time": _TIME, "f": "[n]: of either sign"},
        outputs={"values": "[n]: Qᵗf, or exp(tA)f, where A has branch − kill − the other rates on its diagonal"},
        tolerance=_TOLERANCE,
        cases=lambda seed: chain_cases.semigroup(),
        strategy=_semigroup_inputs,
        expected=lambda chain, time, f: {"values": oracle.semigroup(chain_from_object(chain), time, f).values},
    ),
]
