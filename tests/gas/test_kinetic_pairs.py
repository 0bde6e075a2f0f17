from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtri

from yaglom import Draws, Gas, SizeError, oracle, pair_kernels
from yaglom.analysis.kinetic.cells import Mesh
from yaglom.oracle.euclidean_gas.motion import baoab

GAS = Gas(D=(-1, 1), h=0.5, T=2, sigma_x=0.4, U="(x - 0.1)^2/2", p_max=8, alpha_rest=0.2)
CAPPED = "lem-convergence-capped-displacement"


def state_of(kernels, x, v):
    (state,) = np.flatnonzero(np.isclose(kernels.x[..., 0], x).all(1) & np.isclose(kernels.v[..., 0], v).all(1))
    return state


def frequencies(kernels, x, v):
    """Of the nearest state, for outcomes that have one within half a cell of each walker."""
    gaps = np.abs(x[:, None] - kernels.x).max(axis=(2, 3)), np.abs(v[:, None] - kernels.v).max(axis=(2, 3))
    return ((gaps[0] < 1 / 4) & (gaps[1] < 1 / 3)).mean(axis=0)


def test_a_row_of_cloning_is_the_law_of_the_literal_step():
    kernels, count = pair_kernels(GAS, (4, 3)), 400
    state = state_of(kernels, [-0.25, 0.75], [-2 / 3, 2 / 3])

    def cloning(u_gate, zeta):
        draws = Draws.sample(2, 1, seed=0)._replace(u_gate=np.full(2, u_gate), zeta=np.full((2, 1), zeta))
        return oracle.gas_step(GAS, kernels.x[state], kernels.v[state], draws).cloning

    cloned = [cloning(0, zeta) for zeta in ndtri((np.arange(count) + 0.5) / count)]
    p = cloned[0].clone_probability.sum()
    expected = p * frequencies(kernels, np.array([c.y for c in cloned]), np.array([c.w for c in cloned]))
    expected[state] += 1 - p
    assert 0.1 < p < 0.9
    assert_allclose(kernels.P_C[state], expected, atol=1 / count)
    assert kernels.P_C[state, ~kernels.inside].sum() > 1e-3


def test_a_row_of_motion_is_the_law_of_the_literal_step():
    """With 8,000 draws, Hoeffding's inequality and a union over 288 states give a false-alarm rate under 4e-4."""
    kernels, count = pair_kernels(GAS, (4, 3)), 8_000
    state = state_of(kernels, [0.75, -1.25], [0, 2 / 3])
    y, w = (np.tile(z[state], (count, 1)) for z in (kernels.x, kernels.v))
    gas = replace(GAS, stiffness=6)
    x, v = (z.reshape(count, 2, 1) for z in baoab(gas, y, w, np.random.default_rng(0).standard_normal(y.shape)))
    seen = frequencies(kernels, x, v) * kernels.inside
    assert np.abs(pair_kernels(gas, (4, 3)).P_K[state] - seen).max() < 0.03 < np.abs(kernels.P_K[state] - seen).max()


def test_jitter_that_cloning_loses_could_not_have_come_back():
    kernels = pair_kernels(GAS, (4, 3))
    assert kernels.x.max() + np.diff(Mesh.of(GAS, (4, 3)).x)[0] / 2 >= 1 + GAS.h * GAS.v_max
    assert_allclose(kernels.Q, (kernels.P_C @ kernels.P_K)[np.ix_(kernels.inside, kernels.inside)])
    unjittered = pair_kernels(replace(GAS, sigma_x=0), (4, 3))
    assert_allclose(unjittered.P_C.sum(axis=1), 1)


def test_every_move_of_the_pair_meets_the_capped_displacement_lemma():
    kernels = pair_kernels(GAS, (4, 2))
    sources, targets = np.nonzero(kernels.P_K)
    for x, moved, v in np.unique(np.stack([kernels.x[sources], kernels.x[targets], kernels.v[targets]], 1), axis=0):
        assert oracle.check(CAPPED, x=x, Delta=moved - x, v=v, h=GAS.h, v_max=1, theta="1/2").verdict == "holds"


@pytest.mark.parametrize(("cells", "failed"), [((4, 2), []), ((3, 2), ["|Delta| <= h v_max"])])
def test_the_position_drift_holds_where_the_longest_move_is_whole_cells(cells, failed):
    kernels = pair_kernels(GAS, cells)
    arguments = {"x": kernels.x, "P_C": kernels.P_C, "P_K": kernels.P_K, "h": GAS.h, "v_max": 1, "theta": 1}
    check = oracle.check("prop-position-rate-explicit", r_C=0, b_C=1 + GAS.sigma_x**2 / 2, **arguments)
    assert (check.verdict, check.failed) == ("not_applicable" if failed else "holds", failed)


def test_barrier_drifts_compose():
    kernels = pair_kernels(GAS, (4, 2))
    W_b = np.where(np.abs(kernels.x) < 1, -np.log(np.abs(1 - kernels.x**2)), 0).mean(axis=(1, 2))
    b_C, b_K = (oracle.least_drift_source(P, W_b, "1/2") for P in (kernels.P_C, kernels.P_K))
    arguments = {"P_C": kernels.P_C, "P_K": kernels.P_K, "W_b": W_b, "r_C": "1/2", "r_K": "1/2", "b_C": b_C}
    assert oracle.check("prop-boundary-rate-explicit", b_K=b_K, **arguments).verdict == "holds"
    assert oracle.check("prop-boundary-rate-explicit", b_K=b_K * 99 / 100, **arguments).verdict == "not_applicable"


def test_a_fine_mesh_is_refused():
    with pytest.raises(SizeError):
        pair_kernels(GAS, (20, 10))
