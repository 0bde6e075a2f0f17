"""A rough forecast of the oracle's running time. It counts work, so the same file is treated alike on any machine."""

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.errors import SizeError
from yaglom.models.results import QSD, Absorption
lazy from yaglom.fast.blocks import Block
lazy from yaglom.fast.plans import multiplications

MOST_SECONDS = 7_200
_SECONDS_UNASKED = 5


def transition_count(chain: Chain) -> int:
    jumps = chain.entries.jumps
    return int(np.count_nonzero(jumps) if chain.entries.is_dense else jumps.nnz)


def is_small(chain: Chain) -> bool:
    """Whether the oracle alone is likely to finish before compiled code could load."""
    return len(chain) <= 1_100 and transition_count(chain) <= 4_000 and len(chain.classes) <= 30


def oracle_seconds(chain: Chain, digits: int, qsds: list[QSD], absorption: Absorption | None) -> float:
    size, entries = len(chain.live), transition_count(chain)
    vectors = len(qsds) + (len(absorption.numbers) if absorption else 0)
    microseconds = 6.0 * entries + (30 + 12 * vectors) * size + 200 * len(chain.classes) * len(qsds) ** 0.5
    if size and microseconds < 1e10:
        try:
            sparse_work = 0.17 * multiplications(Block(chain, chain.live).full_plan)
        except SizeError:
            # Products may have solved a chain that fills in too much to eliminate.
            sparse_work = np.inf
        microseconds += min(sparse_work, 0.015 * size**3)
    # The oracle subtracts, so a long mean time costs it as many digits as that time has.
    logs = absorption.quantity("mean_time").rough_logs() if absorption else np.zeros(1)
    lost_digits = np.max(logs, initial=0.0, where=np.isfinite(logs)) / np.log(10)
    rounds = 1 + np.log2(1 + lost_digits / (digits + 10))
    return float(microseconds * 1e-6 * (rounds + ((digits + 2 * lost_digits) / 500) ** 1.4))


def reason_not_to_certify(seconds: float, is_asked: bool, what: str) -> str | None:
    """None if the oracle should run, and otherwise a note on why it does not."""
    if seconds > MOST_SECONDS and is_asked:
        raise SizeError(
            f"certifying would take very roughly {_duration(seconds)}, past the limit of {_duration(MOST_SECONDS)}"
        )
    if is_asked or seconds <= _SECONDS_UNASKED:
        return None
    if seconds > MOST_SECONDS:
        return f"{what} is past the oracle's limit, so it cannot be certified."
    return f"To certify, which would take very roughly {_duration(seconds)}, give --certify (certify=True)."


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{float(f'{seconds:.1g}'):.0f} seconds"
    return (
        f"{float(f'{seconds / 60:.1g}'):.0f} minutes"
        if seconds < 6000
        else f"{float(f'{seconds / 3600:.1g}'):,.0f} hours"
    )
