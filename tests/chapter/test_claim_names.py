"""A claim means what its name says, up to the very edge. The names are read here as a specification."""

import contextlib
import re
import typing
from itertools import pairwise

import numpy as np
import pytest

from tests.chapter.harness import HAIR, all_cases
from tests.chapter.strategies import exactly
from yaglom.models.errors import InputError
from yaglom.oracle.balls import precision
from yaglom.oracle.checks.registry import check, find

CASES = all_cases()
RELATION = re.compile(r" (<=|>=|<|>|=) ")
ORDERS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
# Hypotheses whose names are in words or in other letters, as ranges of arguments.
RANGES = {
    "0 < t <= 1, where F is clipped": "0 < t <= 1",
    "c, V_* > 0": "c, V_star > 0",
    "lambda > 0": "lambda_ > 0",
    "0 <= lambda <= B": "0 <= lambda_ <= B",
    "E, r_E >= 0": "r_E >= 0",
    "the interior set is unoccupied": "H <= phi",
    "T is a whole number from 1 up": "T >= 1",
}
# The arguments that each hypothesis calls probabilities.
LAWS = {
    **{f"{law} is a probability": [law] for law in ("eta", "mu", "nu", "p", "theta")},
    **{f"{kernel} is a probability kernel": [kernel] for kernel in ("P", "P_hat")},
    "mu and nu are probabilities": ["mu", "nu"],
    "P and mu are probabilities": ["P", "mu"],
    "the starts are probabilities": ["mu"],
    "the chances are a probability": ["chances"],
    "the chances are probabilities": ["chances"],
    "Q is conservative": ["Q"],
}
# Words that state a relation. Any other claim has the last relation in its name, or else "<=".
WORDS = {
    "<=": "is enough",
    "<": "can survive|nonzero measure|reaches C|is below|is outside|is above|lowers V_x|raises|depends on|differ,"
    "|is no QSD|varies|more than|is interior|falls|start inside|decays exponentially|too high",
    "=": "probabilit|exactly|derivative|product rule|sensitivity|conserv|invariant|symmetr|the same|alike|<<|is a QSD"
    "|there (is|are)|two QSDs|unique|invertible|is the (largest|least|smaller)|only 1/N|1/2 away|couples|marginal"
    "|copies none|commutes|ortho|still|active set|f'|has zero gradient|feasible|attains|ties|collision|shrinks|log P_i"
    "|counts|drifts as|whole number|is even|at the rate",
}


def instances(cases):
    broken = ({**cases.example, **changes} for changes in cases.breaks.values())
    return [cases.example, *(tight.arguments for tight in cases.tight), *broken]


def hypothesis(label, arguments, name):
    """One hypothesis, whatever becomes of the others. None if it is not asked."""
    entry = find(label)
    with precision(128):
        claim = entry.build(**entry.door.read((), arguments)[0]).hypotheses.get(name)
        return claim() if callable(claim) else claim


def instance_with(cases, name):
    """Exact arguments under which the hypothesis is asked."""
    found = next(each for each in instances(cases) if hypothesis(cases.label, each, name) is not None)
    return find(cases.label).door.read((), found)[0]


def spelled_out(hint):
    hint = getattr(hint, "__value__", hint) if isinstance(hint, typing.TypeAliasType) else hint
    return " ".join([repr(hint), *map(spelled_out, typing.get_args(hint))])


def read_range(cases, name):
    """The sides and relations of a name such as "0 <= r < 1" or "a, b > 0". None if a side is more than numbers."""
    parts = RELATION.split(RANGES.get(name, name))
    sides, hints = [side.split(", ") for side in parts[::2]], find(cases.label).door.hints
    known = [argument for argument, hint in hints.items() if not re.search("Formula|Coordinates", spelled_out(hint))]
    is_plain = len(sides) > 1 and all(term.isdigit() or term in known for side in sides for term in side)
    return (sides, parts[1::2]) if is_plain else None


def named_relation(name):
    in_words = (relation for relation, words in WORDS.items() if re.search(words, name))
    return next(in_words, ["<=", *RELATION.findall(name)][-1].replace(">", "<"))


def terms(side, arguments):
    values = (int(term) if term.isdigit() else arguments[term] for term in side)
    return np.array(
        [entry for value in values if value is not None for entry in np.ravel(value).tolist()], dtype=object
    )


def with_last_entry(value, entry):
    changed = np.array(1 if value is None else value, dtype=object)
    changed.flat[-1] = entry
    return changed[()]


def each_hypothesis(wanted):
    pairs = ((cases, name) for cases in CASES for name in cases.breaks if wanted(cases, name))
    return pytest.mark.parametrize(("cases", "name"), [pytest.param(*p, id=f"{p[0].label}: {p[1]}") for p in pairs])


@each_hypothesis(read_range)
def test_a_range_ends_where_its_name_says(cases, name):
    (sides, relations), base, answers = read_range(cases, name), instance_with(cases, name), set()
    ends = {end for side in sides for end in terms(side, base)[-1:]}
    for argument in (term for side in sides for term in side if not term.isdigit()):
        step = 1 if isinstance(base[argument], int) else HAIR
        for entry in (end + sign * step for end in ends for sign in (-1, 0, 1)):
            arguments = base | {argument: with_last_entry(base[argument], entry)}
            steps = zip(relations, pairwise(terms(side, arguments) for side in sides), strict=True)
            expected = all(ORDERS[relation].outer(*pair).all() for relation, pair in steps)
            if "whole" in name:
                expected &= entry % 1 == 0
            with contextlib.suppress(InputError):
                assert hypothesis(cases.label, arguments, name).holds == expected, (argument, entry)
                answers.add(expected)
    assert answers == {True, False}


@each_hypothesis(lambda _, name: name in LAWS)
def test_a_probability_has_all_its_mass(cases, name):
    base = instance_with(cases, name)
    for argument in LAWS[name]:
        law = exactly(base[argument] if base[argument] is not None else ["1/2", "1/2"])
        law = law / law.sum(axis=-1, keepdims=True)
        others = {
            other: base[other] / base[other].sum(axis=-1, keepdims=True) for other in LAWS[name] if other != argument
        }
        found = [hypothesis(cases.label, base | others | {argument: law * mass}, name).holds for mass in (1, 1 - HAIR)]
        assert found == [True, False]


@pytest.mark.parametrize("cases", CASES, ids=lambda cases: cases.label)
def test_a_claim_is_as_strict_as_its_name(cases):
    for arguments in instances(cases):
        result = check(cases.label, **arguments)
        for name, claim in (result.hypotheses | result.conclusions).items():
            if claim.holds and claim.relation:
                assert claim.relation == named_relation(name), name


@pytest.mark.parametrize(
    ("label", "name", "inside", "outside"),
    [
        ("prop-jitter-cloning-coupling", "0 < c lambda <= 1", dict(lambda_=HAIR), dict(lambda_=0)),
        ("prop-jitter-cloning-coupling", "0 < c lambda <= 1", dict(lambda_="1/2"), dict(c=4 + HAIR)),
        ("prop-velocity-rate-explicit", "0 < epsilon < 2 gamma", dict(epsilon=HAIR), dict(epsilon=0)),
        ("prop-velocity-rate-explicit", "|Sigma| <= sigma_max", dict(sigma_max=0), dict(sigma_max=-HAIR)),
        ("rem-convergence-block-verification", "0 < leak <= 1 - outer", dict(leak=HAIR), dict(leak=0)),
        ("rem-convergence-block-verification", "0 < leak <= 1 - outer", dict(leak="1/2"), dict(leak="0.501")),
        ("prop-parameter-classification", "r < 1", dict(r=1 - HAIR), dict(r=1)),
        ("prop-parameter-classification", "b > 0", dict(b=HAIR), dict(b=0)),
        ("thm-error-propagation", "P > 0", dict(P=dict(p=HAIR, q=1)), dict(P=dict(p=0, q=1))),
        ("thm-svd-rate-matrix", "P > 0", dict(kappa=[1], P=dict(p=HAIR)), dict(kappa=[1], P=dict(p=0))),
        ("thm-phi-irreducibility", "eta is a nonzero measure", dict(eta=[0, HAIR]), dict(eta=[-HAIR, 1])),
        ("thm-convergence-entropy-to-tv", "E_(k+1) <= r_E E_k", dict(E=[16, 4, 1]), dict(E=[16, 4, 1 + HAIR])),
        (
            "thm-convergence-entropy-to-tv",
            "mu can survive n steps",
            dict(Q=np.eye(2, k=1), n=1),
            dict(Q=np.eye(2, k=1)),
        ),
        ("thm-l2-bound", "2 <= N_min <= N_0 <= N_max", dict(N_min=3), dict(N_min=4)),
        ("thm-l2-bound", "2 <= N_min <= N_0 <= N_max", dict(N_max=3), dict(N_max=2)),
        ("thm-l2-bound", "m_0 counts particles", dict(m_0=[0, 3]), dict(m_0=[-1, 4])),
        ("ex-no-uniform-bound", "N is even and at least 2", dict(N=2), dict(N=5)),
    ],
)
def test_the_edge_of_a_hypothesis_that_is_no_plain_range(label, name, inside, outside):
    (example,) = (cases.example for cases in CASES if cases.label == label)
    assert [hypothesis(label, example | changes, name).holds for changes in (inside, outside)] == [True, False]
