import subprocess
import sys

from tests.hardship import past_limits


def test_each_job_past_a_limit_is_refused_within_the_caps():
    run = subprocess.run([sys.executable, past_limits.__file__], capture_output=True, text=True, check=False)
    outcomes = {line.split("\t")[0]: line.split("\t")[-1] for line in run.stdout.splitlines()}
    assert list(outcomes) == list(past_limits.JOBS), run.stderr
    assert outcomes.pop("classes in a tie").startswith("AccuracyError: two rates agree")
    assert {name: said for name, said in outcomes.items() if not said.startswith(("SizeError", "InputError"))} == {}
    assert {name: said for name, said in outcomes.items() if not any(map(str.isdigit, said))} == {}
