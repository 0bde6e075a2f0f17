"""Everything that yaglom raises or warns of on purpose."""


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
