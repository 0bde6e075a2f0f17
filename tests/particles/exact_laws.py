"""Holding simulated replicas against the exact law of the particle system."""

import numpy as np
from hypothesis import strategies as st
from scipy import sparse, stats

from yaglom import Chain, JumpProcess, fast, oracle
from yaglom.conformance.replicas.laws import TOTALS, replica_laws
from yaglom.conformance.replicas.statistics import departures

# The chance of a false alarm: at most this at each time in `mismatches`, and about this for each mean in `has_mean`, by
# the normal approximation. The tests make under 10^3 of either, so about 10^-6 in all.
FALSE_ALARM = 1e-9
Z = stats.norm.isf(FALSE_ALARM / 2)
REPLICAS = 40_000
TIMES = [0.25, 1.0]

_RATES = st.sampled_from([0, 0.25, 0.5, 1, 2])


@st.composite
def systems(draw):
    """(jumps, kill, branch, start, n_min, n_max), some with absorbing states or with states of very unequal speed."""
    size, n_min = draw(st.integers(1, 3)), draw(st.integers(2, 3))
    n_max = n_min + draw(st.sampled_from([0, 0, 1, 2]))
    speeds = np.array([draw(st.sampled_from([1, 1, 1, 0, 0.125, 16])) for _ in range(size)])
    jumps = np.array([[draw(_RATES) * (i != j) for j in range(size)] for i in range(size)]) * speeds[:, None]
    kill, branch = (np.array([draw(_RATES) for _ in range(size)]) * np.minimum(speeds, 1) for _ in range(2))
    start = np.bincount(draw(st.lists(st.integers(0, size - 1), min_size=n_min, max_size=n_max)), minlength=size)
    return jumps, kill, branch, start, n_min, n_max


def exact_law(system, times=TIMES):
    jumps, kill, branch, start, n_min, n_max = system
    return oracle.particle_law(Chain.from_rates(jumps, kill, branch), start, n_min, n_max, times, digits=15)


def joint_laws(system):
    return replica_laws(exact_law(system))


def on_chain(system, padding=0, **options):
    """`padding` adds copies of the first state that nothing reaches, which makes the chain outgrow the cache."""
    jumps, kill, branch, start, n_min, n_max = system
    size = len(start)
    copied = np.append(np.arange(size), np.zeros(padding, dtype=int))
    rates = sparse.hstack([sparse.csr_array(np.asarray(jumps)[copied]), sparse.csr_array((len(copied), padding))])
    chain = Chain.from_rates(rates, np.asarray(kill)[copied], np.asarray(branch)[copied])
    observables = {str(state): {state: 1} for state in range(size)}
    return _simulate(chain, dict(enumerate(start)), n_min, n_max, observables, **options)


def on_process(system, **options):
    """The same chain on the integers. Half of its killing is a jump to where no particle is alive."""
    jumps, kill, branch, start, n_min, n_max = system
    size = len(start)

    def by_state(values):
        return " + ".join(f"{value} * (abs(x - {state}) < 0.5)" for state, value in enumerate(values))

    steps = [step for step in range(1 - size, size) if step]
    rates = [by_state([jumps[x][x + step] if 0 <= x + step < size else 0 for x in range(size)]) for step in steps]
    half = by_state(np.divide(kill, 2))
    process = JumpProcess([*steps, -size], [*rates, half], kill=half, branch=by_state(branch), alive="x >= 0")
    observables = {str(state): by_state(np.eye(size)[state]) for state in range(size)}
    return _simulate(process, np.repeat(np.arange(size), start), n_min, n_max, observables, **options)


def _simulate(model, start, n_min, n_max, observables, **options):
    options = {"replicas": REPLICAS, "seed": 5, "keep": (), "threads": 1} | options
    return fast.particles(model, start, n_min, n_max, TIMES, observables=observables, **options)


def mismatches(run, laws):
    """What the conformance kit's judge finds in a run, given `replica_laws` at its times."""
    weights = (1 - 1 / run.n_min) ** run.resamplings * (1 + 1 / run.n_max) ** run.selections
    assert np.allclose(np.exp(run.log_weight), weights, rtol=1e-12, atol=0)
    counts = np.rint(np.stack(list(run.observables.values()), axis=-1) * run.sizes[..., None]).astype(int)
    totals = [{name: getattr(run, name)[:, time] for name in TOTALS} for time in range(len(laws))]
    return [one for time, law in enumerate(laws) for one in departures(law, counts[:, time], totals[time], FALSE_ALARM)]


def has_mean(values, mean, variance):
    """The second term is Bernstein's, for values of about 1. It covers the skew of rare events."""
    allowed = Z * np.sqrt(np.maximum(variance, 0) / len(values)) + Z**2 / 3 / len(values)
    return bool((np.abs(values.mean(axis=0) - mean) <= allowed).all())


def floats(values):
    return np.array(values, dtype=float)
