"""Mutation testing of the oracle's statements: `make mutants`, or `python -m tests.mutation --help`.

mutmut passes over decorated functions, which every statement is. So this collects the tests once, notes the lines that
each one runs, and forks for each mutant.
"""

import importlib
import json
import pkgutil
import sys
import tomllib
from collections import Counter
from pathlib import Path

import click
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from tests.mutation.mutants import mutants_of
from tests.mutation.trials import fate, survey

PACKAGES = ("yaglom.oracle.chapter", "yaglom.oracle.note")
TESTS = ("tests/chapter", "tests/note", "tests/tuning/test_rechecks.py")
# These two are about the fast path and the particle systems.
IGNORED = ("tests/note/test_simulation.py", "tests/note/test_semigroup.py")
SURVEY = Path(".pytest_cache/mutation.jsonl")


def modules():
    for package in map(importlib.import_module, PACKAGES):
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            yield importlib.import_module(module.name)


def equivalents():
    """The reason why each of these mutants changes no verdict and no value."""
    groups = tomllib.loads(Path(__file__).with_name("equivalent.toml").read_text(encoding="utf-8"))["group"]
    return {name: group["reason"] for group in groups for name in group["mutants"]}


def surveyed(tests, mutated):
    """The tests that pass, quickest first, with their lines. Only those that are not in `SURVEY` are run."""
    SURVEY.parent.mkdir(exist_ok=True)
    with SURVEY.open("a+", buffering=1) as kept:
        kept.seek(0)
        records = dict(map(json.loads, kept))
        new = [test for test in tests if test.nodeid not in records]
        for test, record in survey(new, {module.__name__ for module in mutated}):
            records[test.nodeid] = record
            print(json.dumps([test.nodeid, record]), file=kept)
            if not record:
                print(f"left out, as it fails or is slow: {test.nodeid}")
    usable = sorted((test for test in tests if records[test.nodeid]), key=lambda test: records[test.nodeid]["seconds"])
    return {test: records[test.nodeid]["lines"] for test in usable}


def covering(mutant, lines):
    """The tests that run the mutant's lines, or else those of its statement: a folded constant has no line."""
    if mutant.at_import:
        # An annotation can refuse an argument before any line is run.
        return [test for test in lines if mutant.module in lines[test] or not lines[test]]
    for node in (mutant.old, mutant.statement):
        span = set(range(node.lineno, node.end_lineno + 1))
        if tests := [test for test in lines if not span.isdisjoint(lines[test].get(mutant.module, ()))]:
            break
    return tests


def score(killed, total):
    low, high = binomtest(killed, total).proportion_ci()
    return f"{killed} of {total}, {killed / total:.1%} (as a sample, {low:.1%} to {high:.1%} at 95% confidence)"


class Campaign:
    """A pytest plugin that takes the place of the loop over the tests."""

    def __init__(self, mutated, mutants):
        self.mutated, self.mutants, self.fates = mutated, mutants, Counter()

    def pytest_sessionstart(self):
        settings.register_profile("unshrunk", settings.default, phases=[Phase.explicit, Phase.generate])
        settings.load_profile("unshrunk")

    def pytest_runtestloop(self, session):
        if session.testsfailed:
            raise session.Interrupted("the tests could not be collected")
        # Hypothesis is slow to start, so it starts before the forks.
        given(st.integers())(lambda _: None)()
        lines, excused = surveyed(session.items, self.mutated), equivalents()
        for mutant in self.mutants:
            outcome = fate(mutant, covering(mutant, lines))
            if outcome == "survived" and mutant.name in excused:
                outcome = "equivalent"
            self.fates[outcome] += 1
            if outcome != "failed":
                print(f"{outcome}, line {mutant.old.lineno}: {mutant.name}")
        return True


@click.command()
@click.option("--skip", default=0, help="Pass over this many mutants of the fixed random order.")
@click.option("--sample", type=int, help="Try only this many.")
@click.option(
    "--match", multiple=True, help="Of those, try the ones with this text in their name, such as chapter.harris."
)
@click.option("--resume", is_flag=True, help="Keep the last survey of the tests' lines. An edit makes it stale.")
def main(skip, sample, match, resume):
    """Print the mutants that no test kills, and the score."""
    sys.stdout.reconfigure(line_buffering=True)
    if not resume:
        SURVEY.unlink(missing_ok=True)
    mutated = list(modules())
    every = sorted((mutant for module in mutated for mutant in mutants_of(module)), key=lambda mutant: mutant.lot)
    chosen = [mutant for mutant in every[skip:][:sample] if not match or any(text in mutant.name for text in match)]
    if not chosen:
        raise click.UsageError("no mutant is chosen")
    print(f"Trying {len(chosen)} of {len(every)} mutants.")
    campaign = Campaign(mutated, chosen)
    options = ["-qq", "--tb=no", "--capture=no", "--assert=plain", "-pno:cacheprovider", "-pno:faulthandler"]
    if status := pytest.main([*TESTS, *(f"--ignore={path}" for path in IGNORED), *options], plugins=[campaign]):
        sys.exit(status)
    fates = campaign.fates
    killed, killable = fates["failed"] + fates["overran"], len(chosen) - fates["equivalent"]
    print(f"Killed: {score(killed, len(chosen))}")
    if 0 < killable < len(chosen):
        print(f"Without the equivalent: {score(killed, killable)}")


if __name__ == "__main__":
    main()
