"""The first seeds of `make campaign`."""

import dataclasses

import pytest

from tests.campaign import matrices
from tests.campaign.trials import PARSERS, run_trials
from yaglom import Chain, fast, load


def test_chains():
    tally, failures = run_trials("chains", range(150))
    assert not failures, failures[0]
    assert tally["answered"] > 120


@pytest.mark.parametrize("parser", PARSERS)
def test_parsers(parser):
    tally, failures = run_trials(parser, range(40))
    assert not failures, failures[0]
    assert 0 < tally["refused"] < tally.total()


def test_a_wrong_solver_is_caught(monkeypatch):
    right = fast.qsd

    def wrong(*arguments):
        found = right(*arguments)
        return dataclasses.replace(found, numbers=found.numbers | {"decay_rate": found.numbers["survival"]})

    monkeypatch.setattr(fast, "qsd", wrong)
    assert "chains --first" in run_trials("chains", range(15))[1][0]


def test_a_wrong_reader_is_caught(monkeypatch):
    def wrong(path):
        return Chain.from_rates([[1] * len(load(path))] * len(load(path)), kill=0)

    monkeypatch.setattr(matrices, "load", wrong)
    assert "prism --first" in run_trials("prism", range(15))[1][0]
