"""Every label of the convergence chapter and of the note on particles has code, tests and an entry in the docs."""

import pkgutil
from pathlib import Path

import pytest

from tests.chapter.harness import all_cases
from yaglom.oracle.checks.registry import find, statements

HERE = Path(__file__)
PAGES = sorted((HERE.parents[2] / "docs" / "statements").glob("*.md"))
CHAPTER = {
    "def-cemetery-state": "definition",
    "def-qsd": "definition",
    "def-tv-lyapunov": "definition",
    "rem-prerequisite-drifts": "remark",
    "prop-complete-drift-summary": "proposition",
    "lem-convergence-capped-displacement": "lemma",
    "cor-convergence-displacement-moment": "corollary",
    "prop-position-rate-explicit": "proposition",
    "prop-velocity-rate-explicit": "proposition",
    "prop-boundary-rate-explicit": "proposition",
    "prop-wasserstein-rate-explicit": "proposition",
    "thm-foster-lyapunov-main": "theorem",
    "thm-synergistic-rate-derivation": "theorem",
    "thm-total-rate-explicit": "theorem",
    "lem-convergence-drift-iteration": "lemma",
    "thm-convergence-conservative-harris": "theorem",
    "rem-convergence-harris-inputs": "remark",
    "thm-phi-irreducibility": "theorem",
    "thm-aperiodicity": "theorem",
    "thm-main-convergence": "theorem",
    "rem-convergence-block-verification": "remark",
    "prop-qsd-properties": "proposition",
    "thm-equilibrium-variance-bounds": "theorem",
    "lem-convergence-interior-count": "lemma",
    "prop-convergence-survival-bound": "proposition",
    "rem-extinction-inevitable": "proposition",
    "thm-convergence-entropy-to-tv": "theorem",
    "thm-convergence-lsi-concentration": "theorem",
    "rem-convergence-concentration-inputs": "remark",
    "prop-mixing-time-explicit": "proposition",
    "def-complete-parameter-space": "definition",
    "prop-parameter-classification": "proposition",
    "def-rate-sensitivity-matrix": "definition",
    "thm-explicit-rate-sensitivity": "theorem",
    "def-equilibrium-sensitivity-matrix": "definition",
    "thm-svd-rate-matrix": "theorem",
    "prop-condition-number-rate": "proposition",
    "thm-error-propagation": "theorem",
    "def-parameter-optimization": "definition",
    "thm-subgradient-min": "theorem",
    "thm-balanced-optimality": "theorem",
    "thm-closed-form-optimum": "theorem",
    "prop-restitution-friction-coupling": "proposition",
    "prop-jitter-cloning-coupling": "proposition",
    "prop-phase-space-pairing": "proposition",
    "alg-param-selection": "algorithm",
    "alg-projected-gradient-ascent": "algorithm",
    "def-pareto-optimality": "definition",
    "alg-adaptive-tuning": "algorithm",
}
NOTE = {
    "def-feynman-kac-semigroup": "definition",
    "def-nmin-nmax-model": "definition",
    "def-particle-assumptions": "definition",
    "thm-many-to-one": "theorem",
    "thm-exponential-l2-bound": "theorem",
    "def-h-alpha": "definition",
    "thm-l2-bound": "theorem",
    "cor-linear-uniform-bounds": "corollary",
    "ex-uniform-convergence": "example",
    "ex-wasserstein": "example",
    "ex-vanishing-h": "example",
    "ex-no-uniform-bound": "example",
    "thm-brownian-uniform-bound": "theorem",
    "lem-boundary-coupling": "lemma",
    "lem-inverse-moment": "lemma",
}
each_label = pytest.mark.parametrize("label", [*CHAPTER, *NOTE])


def test_these_labels_are_registered_and_no_others():
    assert {entry.label: entry.kind for entry in statements()} == CHAPTER | NOTE


@each_label
def test_has_code(label):
    entry = find(label)
    assert all(callable(pkgutil.resolve_name(name)) for name in entry.implemented_by)
    assert entry.build is not None or entry.kind in ("definition", "algorithm")


@each_label
def test_has_tests(label):
    """A check declares its cases. Anything else is called by a test, though its result types may go unnamed."""
    entry = find(label)
    if entry.build is not None:
        assert [cases.label for cases in all_cases()].count(label) == 1
    else:
        folder = HERE.parents[1] / ("note" if label in NOTE else "chapter")
        text = "".join(path.read_text(encoding="utf-8") for path in folder.glob("test_*.py") if path != HERE)
        assert any(f"{name.rpartition('.')[2]}(" in text for name in entry.implemented_by)


@each_label
def test_has_one_docs_entry_with_an_example(label):
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    _, *entries = text.split(f"\n({label})=\n")
    assert len(entries) == 1
    assert "```{code-cell}" in entries[0].partition(")=\n")[0]
