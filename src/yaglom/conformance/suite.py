"""A pytest suite to inherit from."""

from functools import cache
from typing import Any, ClassVar

import pytest

from yaglom.conformance.operations import select
from yaglom.conformance.reports import DEFAULT_TIMEOUT, Conformance
from yaglom.conformance.runner import DEFAULT_EXAMPLES, conform


class Suite:
    """Inherit from this in a class named Test…, and set `implementation`. The rest are the options of `conform`.

    Each operation gives a test of its ordinary cases and one of its extreme cases. An unsupported one is skipped.
    """

    implementation: ClassVar[Any]
    only: ClassVar[Any] = ()
    extreme: ClassVar[bool] = True
    examples: ClassVar[int] = DEFAULT_EXAMPLES
    seed: ClassVar[int] = 0
    timeout: ClassVar[float] = DEFAULT_TIMEOUT

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if metafunc.function is Suite.test_operation:
            pairs = [
                (operation.name, "extreme" if extreme else "ordinary")
                for operation in select(self.only)
                for extreme in sorted({case.extreme for case in operation.cases(self.seed)})
                if self.extreme or not extreme
            ]
            metafunc.parametrize(("op", "kind"), pairs)

    def test_operation(self, op: str, kind: str) -> None:
        report = self._report(op)
        (section,) = (section for section in report.sections if section.kind == kind)
        if section.failures:
            pytest.fail(report.explain(section), pytrace=False)
        if not section.tested:
            pytest.skip(section.status)

    def test_something_is_tested(self) -> None:
        if not any(self._report(operation.name).tested for operation in select(self.only)):
            pytest.fail("nothing was tested, because every case was declined as unsupported", pytrace=False)

    @classmethod
    @cache
    def _report(cls, op: str) -> Conformance:
        options = {name: getattr(cls, name) for name in ("extreme", "examples", "seed", "timeout")}
        return conform(cls.implementation, only=op, **options)
