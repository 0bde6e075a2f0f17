"""Small particle systems for the tests."""

from hypothesis import strategies as st

from tests.chapter.strategies import arrays, rationals
from yaglom import Chain, oracle
from yaglom.models.verdicts import approximate

MOVES, KILL, BRANCH = [[0, 1], [2, 0]], ["1/2", 2], ["3/2", "1/4"]
MORAN = dict(chain=Chain.from_rates(MOVES, kill=KILL), start=[2, 1], n_min=3, n_max=3)
BAND = dict(chain=Chain.from_rates(MOVES, kill=KILL, branch=BRANCH), start=[1, 2], n_min=2, n_max=5)

sparse_rates = rationals(0, 0) | rationals(0, 2, 4)


@st.composite
def models(draw, most_states=3, links=sparse_rates):
    """The arguments L, b and kappa of a check. L may kill."""
    size = draw(st.integers(1, most_states))
    L, hard = draw(arrays(size, size, entries=links)), draw(arrays(size, entries=sparse_rates))
    for state in range(size):
        L[state, state] -= L[state].sum() + hard[state]
    return dict(L=L, b=draw(arrays(size, entries=sparse_rates)), kappa=draw(arrays(size, entries=sparse_rates)))


@st.composite
def populations(draw, models):
    """A model with m_0, N_min and N_max."""
    model, N_min = draw(models), draw(st.integers(2, 3))
    N_max = N_min + draw(st.integers(0, 2))
    states = draw(st.lists(st.integers(0, len(model["L"]) - 1), min_size=N_min, max_size=N_max))
    return dict(model, m_0=[states.count(state) for state in range(len(model["L"]))], N_min=N_min, N_max=N_max)


def as_system(instance):
    """The same population as the arguments of `particle_law`."""
    chain = Chain.from_rates(instance["L"], kill=instance["kappa"] - instance["L"].sum(axis=1), branch=instance["b"])
    return dict(chain=chain, start=instance["m_0"], n_min=instance["N_min"], n_max=instance["N_max"])


systems = populations(models()).map(as_system)


def number(value):
    return float(approximate(value))


def value(label, name, **arguments):
    return number(oracle.check(label, **arguments).values[name])
