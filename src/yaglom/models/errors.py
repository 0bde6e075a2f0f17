"""Everything that yaglom raises or warns of on purpose."""

from typing import Any


class YaglomError(Exception):
    """The base of all yaglom errors."""


class InputError(YaglomError, ValueError):
    """The input is malformed or ambiguous. The message names the place and the cause."""


class SizeError(InputError):
    """The job is past a stated limit on size."""


class NoQSDError(YaglomError, ValueError):
    """The law that was asked for does not exist."""


class SeveralQSDsError(YaglomError, ValueError):
    """The answer depends on the start, and none was given."""


class NoLimitError(YaglomError, ValueError):
    """The conditional law from this start cycles for ever."""


class AccuracyError(YaglomError, ArithmeticError):
    """The promised accuracy is out of reach, so no answer is given."""


class RangeWarning(UserWarning):
    """A float array cannot hold some of its values. The matching `log_` field can."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a simulation. `finished` is the result for the replicas that were complete."""

    def __init__(self, finished: Any, count: int, total: int) -> None:
        super().__init__(finished, count, total)
        self.finished = finished

    def __str__(self) -> str:
        return f"{self.args[1]:,} of {self.args[2]:,} replicas were finished; they are in this exception's `finished`"
