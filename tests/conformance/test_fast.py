"""The fast path as a subject of the kit, by the route that anyone else takes."""

import sys

from click.testing import CliRunner

from yaglom.cli.main import main
from yaglom.conformance import Suite, conform, fast_adapter


class TestFast(Suite):
    implementation = fast_adapter


def test_it_declines_only_what_it_does_not_mirror():
    report = conform(fast_adapter, examples=0)
    assert report.unsupported == ["harris_rate"]
    assert not any(section.declined for section in report.sections if section.operation.name != "harris_rate")


def test_through_the_command():
    command = [sys.executable, "-m", "yaglom.conformance.fast_adapter"]
    options = ["--only", "stationary,swarm_moments", "--examples", "5", "--timeout", "100"]
    result = CliRunner().invoke(main, ["conform", *options, "--", *command])
    assert result.exit_code == 0, result.output
    assert "PASSED" in result.stdout
