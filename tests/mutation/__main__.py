"""Mutation testing of the oracle's statements: `make mutants`, or `python -m tests.mutation --help`.

mutmut passes over decorated functions, which every statement is. So this collects the tests once, notes the lines that
each one runs, and forks for each mutant.
"""

import gc
import importlib
import json
import pkgutil
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import click
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.mutation.mutants import living_functions, mutants_of
from tests.mutation.trials import fate, survey

PACKAGES = ("yaglom.oracle.chapter", "yaglom.oracle.note")
TESTS = ("tests/chapter", "tests/note", "tests/tuning/test_rechecks.py")
# These two are about the fast path and the particle systems.
IGNORED = ("tests/note/test_simulation.py", "tests/note/test_semigroup.py")
KILLERS = Path(".pytest_cache/killers-of-mutants.jsonl")
LEAST_SCORE = 0.95


def modules():
    for package in map(importlib.import_module, PACKAGES):
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            yield importlib.import_module(module.name)


def surveyed(tests, mutated, seconds):
    """The records of the tests that pass in time. What they import lazily is loaded here, and not in every fork."""
    # Hypothesis is slow to start, too.
    given(st.integers())(lambda _: None)()
    for module in mutated:
        living_functions(module.__name__)
    gc.freeze()
    found = survey(tests, {module.__file__: module.__name__ for module in mutated}, seconds)
    records = {test: record for test, record in found if record}
    print(f"Using {len(records)} of {len(tests)} tests. The others fail, or take more than {seconds:g} s.")
    for name in sorted({*record.imports for record in records.values()}):
        # A compiled extension may list a name that cannot be imported by itself.
        with suppress(ImportError):
            importlib.import_module(name)
    gc.freeze()
    return records


def covering(mutant, records):
    """The tests that run the mutant's lines, or else those of its statement: a folded constant has no line."""
    if mutant.at_import:
        # An annotation can refuse an argument before any line is run.
        return [test for test, record in records.items() if mutant.module in record.lines or not record.lines]
    for node in (mutant.old, mutant.statement):
        span = set(range(node.lineno, node.end_lineno + 1))
        if tests := [test for test, record in records.items() if span & record.lines.get(mutant.module, set())]:
            break
    return tests


class Campaign:
    """A pytest plugin that takes the place of the loop over the tests."""

    def __init__(self, mutated, mutants, killers, seconds):
        self.mutated, self.mutants, self.killers, self.seconds = mutated, mutants, killers, seconds
        self.fates, self.tries, self.kills = Counter(), Counter(), Counter()

    def pytest_sessionstart(self):
        settings.register_profile("unshrunk", settings.default, phases=[Phase.explicit, Phase.generate])
        settings.load_profile("unshrunk")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item, call):
        """Nobody reads the traceback, and it takes longer than most tests."""
        return call.excinfo and pytest.TestReport(item.nodeid, item.location, {}, "failed", "", call.when)

    def pytest_runtestloop(self, session):
        if session.testsfailed:
            raise session.Interrupted("the tests could not be collected")
        self.records = surveyed(session.items, self.mutated, self.seconds)
        with KILLERS.open("a", encoding="utf-8", buffering=1) as log:
            for mutant in self.mutants:
                print(json.dumps([mutant.name, self.killer(mutant)]), file=log)
        return True

    def promising(self, mutant):
        """The test that killed it last time, then those that kill fastest in its function, while time lasts."""

        def cost_of_a_kill(test):
            if test.nodeid == self.killers.get(mutant.name):
                return 0
            here = mutant.place, test
            return self.records[test].seconds * (1 + self.tries[here]) / (0.1 + self.kills[here])

        left = self.seconds
        for test in sorted(covering(mutant, self.records), key=cost_of_a_kill):
            if (seconds := self.records[test].seconds) <= left:
                left -= seconds
                yield test, seconds

    def killer(self, mutant):
        """The name of the test that kills it, or None."""
        tests = list(self.promising(mutant))
        outcome, count = fate(mutant, tests)
        self.fates[outcome] += 1
        tried = [test for test, _ in tests[:count]]
        self.tries.update((mutant.place, test) for test in tried)
        if outcome != "failed":
            print(f"{outcome}, line {mutant.old.lineno}: {mutant.name}")
        if outcome == "survived":
            return None
        self.kills.update((mutant.place, test) for test in tried[-1:])
        return tried[-1].nodeid if tried else "its import"


@click.command()
@click.argument("tests", nargs=-1)
@click.option("--match", multiple=True, help="Try only the mutants with this text in their name, such as harris.")
@click.option("--survivors", is_flag=True, help="Pass over those that were killed when last tried.")
@click.option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    default=1.0,
    show_default=True,
    help="The processor time of the tests that one mutant faces. Less can only lower the score.",
)
def main(tests, match, survivors, seconds):
    """Print the mutants that TESTS do not kill, and the score. A run of every mutant fails below 95%."""
    sys.stdout.reconfigure(line_buffering=True)
    KILLERS.parent.mkdir(exist_ok=True)
    KILLERS.touch()
    killers = dict(map(json.loads, KILLERS.read_text(encoding="utf-8").splitlines()))
    mutated = list(modules())
    every = [*mutants_of(module) for module in mutated]
    chosen = [it for it in every if any(text in it.name for text in match or [""])]
    chosen = [it for it in chosen if not (survivors and killers.get(it.name))]
    if not chosen:
        raise click.UsageError("no mutant is chosen")
    print(f"Trying {len(chosen)} of {len(every)} mutants.")
    campaign = Campaign(mutated, chosen, killers, seconds)
    options = ["-qq", "--tb=no", "--capture=no", "--assert=plain", "-pno:cacheprovider", "-pno:faulthandler"]
    if status := pytest.main([*(tests or TESTS), *(f"--ignore={it}" for it in IGNORED), *options], plugins=[campaign]):
        sys.exit(status)
    killed = len(chosen) - campaign.fates["survived"]
    print(f"Killed {killed} of {len(chosen)}, {killed / len(chosen):.1%}; {campaign.fates['overran']} by overrunning.")
    if len(chosen) == len(every) and killed < LEAST_SCORE * len(every):
        sys.exit(f"That is below {LEAST_SCORE:.0%}.")


if __name__ == "__main__":
    main()
