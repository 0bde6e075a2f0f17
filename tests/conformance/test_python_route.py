"""The helpers for Python users."""

import subprocess
import sys

import pytest
from hypothesis import given, settings

from tests.conformance import textbook
from yaglom import Chain, InputError
from yaglom.conformance import Unsupported, assert_conforms, assert_correct, conform, inputs


def test_a_bug_that_no_fixed_case_meets_is_found_and_shrunk():
    def stationary(chain):
        law = textbook.stationary(chain)["distribution"]
        return {"distribution": law[::-1] if chain["states"] > 3 else law}

    (failure,) = conform({"stationary": stationary}, only="stationary", extreme=False, examples=100).failures
    assert failure.case is None
    assert '"states":4' in failure.text


def test_unsteady_answers_are_a_finding():
    calls = []

    def harris_rate(**given):
        calls.append(given)
        return {} if len(calls) == 9 else textbook.harris_rate(**given)

    assert len(conform({"harris_rate": harris_rate}, only="harris_rate").failures) == 1


def test_an_exception_is_a_finding_with_its_traceback():
    with pytest.raises(AssertionError, match=r"(?s)ZeroDivisionError.*repeat .*case='one-state'.*Traceback"):
        assert_conforms({"qsd": lambda chain: 1 / 0}, only="qsd", case="one-state")


def test_declined_inputs_are_counted():
    def qsd(chain):
        if chain["time"] == "discrete":
            raise Unsupported
        return textbook.qsd(chain)

    report = assert_conforms({"qsd": qsd}, only="qsd", extreme=False, examples=0)
    assert "3 passed, 6 declined" in str(report)


@settings(max_examples=10)
@given(inputs("evolve"))
def test_the_strategies_and_assertions_fit_together(given):
    output = textbook.evolve(**given)
    assert_correct("evolve", given, output)
    with pytest.raises(AssertionError, match=r"survival is .*relative error 0\.000001"):
        assert_correct("evolve", given, output | {"survival": output["survival"] * (1 + 1e-6)})


def test_an_input_of_ones_own():
    chain = Chain.from_probabilities([["1/3", "2/3"], [1, 0]])
    assert_correct("stationary", {"chain": chain}, {"distribution": [0.6, 0.4]})
    with pytest.raises(InputError, match="absorbing state"):
        assert_correct("qsd", {"chain": Chain.from_rates([[0, 1], [0, 0]])}, {})
    with pytest.raises(InputError, match="list of its words"):
        conform("./solver")


def test_a_served_function_may_print_and_raise():
    code = """
import os
from yaglom.conformance import serve
def compose_drifts(A_C, b_C, A_K, b_K):
    print("thinking"), os.write(1, b"hard")
    ((C,),), ((K,),) = A_C, A_K
    return {"M": [[K * C]], "b": [K * b_C[0] + b_K[0]]}
serve(globals())
"""
    report = conform([sys.executable, "-c", code], only="compose_drifts", examples=0)
    assert [failure.case for failure in report.failures] == ["order", "coupled"]
    assert all("thinking" in failure.log and "ValueError" in failure.reason for failure in report.failures)


def test_the_suite_fails_a_wrong_or_an_empty_implementation(tmp_path):
    (tmp_path / "test_mine.py").write_text("""
from yaglom.conformance import Suite

class TestWrong(Suite):
    implementation = {"harris_rate": lambda **given: {"beta": 1, "rho": 1}}
    only, extreme, examples = "harris_rate", False, 0

class TestEmpty(Suite):
    implementation = {}
    only = "harris_rate"
""")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "2 failed, 1 passed, 2 skipped" in output
    assert "beta is 1, not" in output
    assert "nothing was tested" in output
