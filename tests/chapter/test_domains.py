"""Where the plain functions begin to refuse their arguments, and what they give at the last ones that they take."""

from dataclasses import astuple

import numpy as np
import pytest
from gmpy2 import mpq

from tests.chapter.cases.entropy import FLIPS, HALF, LAZY
from tests.chapter.cases.mixing import HALVING
from tests.chapter.cases.quasi_stationarity import PAIRS, PAIRS_QSD
from tests.chapter.cases.tuning import KINK, SWARM
from tests.chapter.harness import HAIR
from tests.chapter.test_sensitivity_statements import VECTOR
from tests.chapter.test_tuning_algorithms import SCALAR
from tests.chapter.witnesses import Q_STAR, Q_STAR_BLOCK
from yaglom.models.errors import InputError, SizeError
from yaglom.oracle import check
from yaglom.oracle.chapter import (
    ascent,
    coefficients,
    couplings,
    displacement,
    empirical_tuning,
    harris,
    minima,
    objectives,
    parameters,
    selection,
    step_counts,
    swarms,
    weights,
)
from yaglom.oracle.note import counterexamples, definitions

# The last value that is taken, and the first that is refused.
POSITIVE, NONNEGATIVE, UP_TO_ONE, UNDER_ONE = (HAIR, 0), (0, -HAIR), (1, 1 + HAIR), (1 - HAIR, 1)
WHOLE_LAW, WHOLE_KERNEL = (HALF, ["1/2", mpq(1, 2) - HAIR]), ([HALF, HALF], [HALF, ["1/2", mpq(1, 2) - HAIR]])
HARRIS = dict(r="1/2", b=3, R=13, epsilon="1/2")
HARRIS_EDGES = dict(b=[NONNEGATIVE], R=[(12 + HAIR, 12)], epsilon=[POSITIVE, UP_TO_ONE], beta=[POSITIVE])
LINE = dict(P={"p": 1}, box={"p": [1, 2]})
EDGES = [
    (coefficients.total_variation, dict(zeta=HALF), dict(mu=[WHOLE_LAW])),
    (coefficients.weighted_distance, dict(mu=HALF, zeta=HALF, V=[0, 1]), dict(beta=[NONNEGATIVE])),
    (coefficients.weighted_coefficient, dict(P=[HALF, HALF], V=[0, 1], beta=1), dict(P=[WHOLE_KERNEL])),
    (
        couplings.least_cloning_frequency,
        dict(c=2, B_0=3, B_1=5, sigma_x=3, V_star=7),
        dict(c=[POSITIVE], V_star=[POSITIVE], B_0=[NONNEGATIVE]),
    ),
    (
        displacement.capped_displacement_bound,
        dict(V_x=1, theta=1, h=1, v_max=1),
        dict(theta=[POSITIVE], h=[NONNEGATIVE]),
    ),
    (harris.harris_rate, HARRIS, HARRIS_EDGES | dict(beta=[POSITIVE, (mpq(1, 25), mpq(1, 25) + HAIR)])),
    (harris.hairer_mattingly_rate, dict(HARRIS, beta=1), HARRIS_EDGES),
    (harris.hairer_mattingly_rate, dict(HARRIS, b=0), dict(r=[(mpq(1, 2) - HAIR, "1/2")])),
    (minima.balanced_allocation, dict(a=1, b=1, B=1), dict(a=[POSITIVE], b=[POSITIVE], B=[POSITIVE])),
    (objectives.declare_bound, SCALAR, dict(w_min=[NONNEGATIVE], B_max=[POSITIVE])),
    (objectives.assess_parameters, dict(bound=SCALAR, P={"p": 1}), dict(w=[([HAIR], [0])])),
    (objectives.mixing_objective, dict(rho_N="1/2", m=1), dict(cost=[POSITIVE], rho_N=[UNDER_ONE])),
    (
        parameters.analysis_parameters,
        VECTOR,
        dict(alpha_rest=[NONNEGATIVE, UP_TO_ONE], h=[POSITIVE], N=[(2, 1), (2**63, 2**63 + 1)]),
    ),
    (selection.select_parameters, dict(bound=SCALAR, ranges={"p": [1]}), dict(observable=[([0], [-HAIR])])),
    (
        step_counts.geometric_steps,
        dict(rho="1/2", epsilon=1),
        dict(epsilon=[POSITIVE], B=[NONNEGATIVE], rho=[UNDER_ONE]),
    ),
    (step_counts.block_mixing_steps, dict(Q=Q_STAR, m=1), dict(epsilon=[POSITIVE])),
    (step_counts.block_mixing_steps, dict(Q=np.eye(2), m=1), dict(epsilon=[POSITIVE])),
    (
        step_counts.true_mixing_steps,
        dict(Q=[HALF, HALF], epsilon=1),
        dict(epsilon=[(1e-9, 0)], max_steps=[(1, 0), (2**60, 2**60 + 1)]),
    ),
    (ascent.projected_ascent, dict(LINE, f=["-p"]), dict(integers=[({"N": [1, 2]}, {"N": [1, "5/2"]})])),
    (
        selection.select_parameters,
        dict(bound=SCALAR, ranges={"p": [1]}),
        dict(verified=[(["metric"], ["metric", "all"])]),
    ),
    (swarms.killed_kernel, dict(alive=[[1, 1], [1, 0]]), dict(P=[WHOLE_KERNEL])),
    (swarms.swarm_moments, dict(x=[0, 1], v=[0, 1]), dict(phi=[([0, 0], [0, -HAIR])])),
    (weights.weighted_rate, dict(M=[[1]]), dict(w=[([HAIR], [0])])),
    (weights.spectral_radius, {}, dict(M=[([[0]], [[-HAIR]])])),
    (
        ascent.projected_ascent,
        dict(LINE, f=["-p"]),
        dict(tolerance=[POSITIVE], box=[({"p": [1, 1 + HAIR]}, {"p": [1, 1]})]),
    ),
    (
        empirical_tuning.adaptive_tuning,
        dict(LINE, run=lambda P, seed: {"y": 1}, objective="y", direction="max", rounds=0),
        dict(
            step=[POSITIVE],
            errors=[NONNEGATIVE],
            box=[({"p": [HAIR, 1]}, {"p": [0, 1]})],
            seed=[(0, -1), (2**62, 2**62 + 1)],
            objective=[("y", 1)],
            run=[(lambda P, seed: {"y": 1}, "y")],
        ),
    ),
    (counterexamples.boundary_survival_ceiling, dict(rho=1, t=1), dict(rho=[POSITIVE], t=[POSITIVE])),
    (definitions.conditional_spread, dict(L=1 - np.eye(2), f=[0, 1], t=1), dict(t=[NONNEGATIVE], nu=[WHOLE_LAW])),
]


@pytest.mark.parametrize(
    ("function", "base", "name", "edge"),
    [
        pytest.param(function, base, name, edge, id=f"{function.__name__}: {name}")
        for function, base, edges in EDGES
        for name in edges
        for edge in edges[name]
    ],
)
def test_the_edge_of_a_domain(function, base, name, edge):
    taken, refused = edge
    function(**base | {name: taken})
    with pytest.raises((InputError, SizeError), match=name):
        function(**base | {name: refused})


@pytest.mark.parametrize(
    ("label", "arguments", "message"),
    [
        ("prop-phase-space-pairing", dict(SWARM, j=4), "j must be a position from 0 to 3"),
        ("thm-subgradient-min", dict(KINK, y=None), "theta needs y"),
        ("thm-subgradient-min", dict(KINK, theta=HALF), "theta needs y"),
        ("prop-mixing-time-explicit", dict(HALVING, nu=HALF), "give either"),
        ("prop-mixing-time-explicit", dict(Q_STAR_BLOCK, epsilon="1/2", V=HALF, beta=1), "give either"),
        ("thm-convergence-entropy-to-tv", dict(FLIPS, E=[1]), "give either"),
        ("thm-convergence-entropy-to-tv", dict(LAZY, E=[1]), "each of the steps 0 to 2"),
        ("ex-wasserstein", dict(L=1 - np.eye(3), coupling=np.zeros((6, 6))), "each of the 9 pairs of states, not 6"),
        ("prop-convergence-survival-bound", dict(PAIRS, a=0), "need both Q and a"),
        ("prop-convergence-survival-bound", dict(PAIRS, nu=[1]), "need both Q and a"),
        ("prop-convergence-survival-bound", dict(PAIRS_QSD, a=None), "need both Q and a"),
    ],
)
def test_arguments_that_do_not_go_together(label, arguments, message):
    with pytest.raises(InputError, match=message):
        check(label, **arguments)


@pytest.mark.parametrize(
    ("limit", "call"),
    [
        (300, lambda n: check("rem-convergence-block-verification", sites=int(n**0.5) + 1)),
        (12, lambda n: minima.is_local_maximum([f"{k + 1}*p" for k in range(n)], {"p": 0})),
        (40, lambda n: check("thm-svd-rate-matrix", M_kappa=[[1] * n])),
        (8, lambda n: check("ex-wasserstein", L=1 - np.eye(n))),
        (200, lambda n: check("thm-l2-bound", L=[[0]], m_0=[2], N_min=2, N_max=2, T=n, f=[1])),
        (1000, lambda n: check("ex-vanishing-h", N=n)),
        (5000, lambda n: check("lem-inverse-moment", p=["1/3"] * 3, N_min=n // 3)),
        (10_000, lambda n: counterexamples.printed_constant_floor(n, 2)),
    ],
)
def test_a_documented_limit_on_size(limit, call):
    with pytest.raises(SizeError, match=f"{limit:,}"):
        call(limit + 1)


def test_the_last_arguments_that_are_taken():
    assert coefficients.weighted_coefficient([[1]], [1], 1) == coefficients.birkhoff_coefficient([["1/2"]]) == 0
    assert coefficients.least_drift_source([["1/2"]], [1], 1) == 0
    assert [step_counts.geometric_steps(0, 1, B) for B in (0, 1, 1 + HAIR)] == [0, 0, 1]
    assert swarms.swarm_moments([0, 1], [0, 1]).W_b == 0
    assert astuple(swarms.swarm_moments([0, 1], [1, 1], [1, 0], [1, -1])) == (0, 0, 0, 0)
    assert weights.drift_weights([[1 - HAIR]]).r == 1 - HAIR
    assert [weights.drift_weights([[r]]) for r in (1, 1 + HAIR)] == [None, None]
