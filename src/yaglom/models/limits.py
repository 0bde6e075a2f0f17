"""Limits on size. Past one of them, a job is refused before it starts."""

from yaglom.models.errors import SizeError

MAX_STATES = 10_000_000
MAX_DENSE_STATES = 20_000
MAX_TRANSITIONS = 100_000_000
MAX_DECIMAL_EXPONENT = 5_000
MAX_NUMBER_LENGTH = 10_000
MAX_RATIONAL_BITS = 100_000_000
MAX_RESULT_ENTRIES = 50_000_000
MAX_DIGITS = 100_000
MAX_MIXING_STATES = 1_000
MAX_CERTIFIED_MIXING_STATES = 300
MAX_PARTICLES = 100_000_000
MAX_PARTICLE_COORDINATES = 500_000_000
MAX_PARTICLE_RATE = 1e290
MAX_PARTICLE_EVENTS = 10**15
MAX_RECORDED_ENTRIES = 500_000_000
MAX_THREADS = 4_096
MAX_JUMP_KINDS = 5_000
MAX_REACTION_ORDER = 100


def refuse_above(limit: float, count: float, what: str) -> None:
    """Raise `SizeError` if there are more than `limit` of `what`."""
    if count > limit:
        raise SizeError(f"{_spell(count)} {what} is past the limit of {_spell(limit)}")


def _spell(count: float) -> str:
    return f"{int(count):,}" if count < 10**18 else "more than 10^18"
