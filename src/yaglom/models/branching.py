"""Branching as a rebate on killing: the same jumps, with each state killed at kill − branch + growth."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from yaglom.models.entries import Entries, FloatEntries, Floats, Indices, Jumps, Mask, Row
from yaglom.models.rationals import ZERO, Rational, exact
from yaglom.models.scaled import Scaled, two_sum

# A sum of pairs of floats has 30 digits, so one that keeps this share of its terms is right to a float's last.
_LEAST_SHARE = 1e-12


@dataclass(eq=False)
class _Rebated(Entries):
    base: Entries
    growth: Rational
    absorbing: Mask
    kill_errors: Floats
    is_plain: Mask

    def row(self, state: int) -> Row:
        row = self.base.row(state)
        return row._replace(kill=ZERO if self.absorbing[state] else row.kill - row.branch + self.growth, branch=ZERO)

    def jump_errors(self, jumps: Jumps) -> Floats:
        return self.base.jump_errors(jumps)

    def vector_errors(self, name: Literal["stay", "kill"]) -> Floats:
        return self.kill_errors if name == "kill" else self.base.vector_errors(name)

    def has_plain_kill(self, states: Indices) -> bool:
        return bool(self.is_plain[states].all())


def rebated(entries: Entries, absorbing: Mask) -> tuple[Entries, Rational]:
    """The entries, and the least growth rate ≥ 0 that leaves no killing negative."""
    size = len(absorbing)
    kill, errors = Scaled(np.zeros(size), np.zeros(size, dtype=np.int64)), np.zeros(size)
    growth, doubtful = ZERO, ~absorbing
    if isinstance(entries, FloatEntries):
        with np.errstate(all="ignore"):
            growth, head, errors, is_clear = _in_floats(entries)
        kill.mantissa[:], errors[absorbing | ~is_clear] = np.where(absorbing, 0, head), 0
        doubtful = doubtful & ~is_clear
    rates = np.array([entries.net_kill(state) for state in np.flatnonzero(doubtful).tolist()], dtype=object)
    growth = max(growth, -rates.min(initial=ZERO))
    rates += growth
    rounded = Scaled.from_rationals(rates)
    kill.mantissa[doubtful], kill.exponent[doubtful] = rounded.mantissa, rounded.exponent
    errors[doubtful] = rounded.errors_from(rates)
    is_plain = absorbing.copy()
    is_plain[doubtful] = rates == ZERO
    shared = (entries.jumps, entries.jump_exponents, entries.stay, kill, Scaled.from_floats(np.zeros(size)))
    return _Rebated(*shared, entries.moves, entries.jump_sums, entries, growth, absorbing, errors, is_plain), growth


def _in_floats(entries: FloatEntries) -> tuple[Rational, Floats, Floats, Mask]:
    """The growth, each state's new killing, the relative error of that, and where floats suffice to give them."""
    kill, branch = entries.kill.mantissa, entries.branch.mantissa
    sizes = kill + branch + entries.total * entries.derived
    gains = branch - kill
    contenders = gains + _LEAST_SHARE * sizes >= max(0, (gains - _LEAST_SHARE * sizes).max())
    growth = max([ZERO, *(-entries.net_kill(state) for state in np.flatnonzero(contenders & (branch > 0)).tolist())])
    head, tail = two_sum(kill, -branch)
    head, lost = two_sum(head, float(growth))
    head, tail = two_sum(head, tail + lost + kill * entries.remainder_errors + float(growth - exact(float(growth))))
    return growth, head, tail / head, (head > _LEAST_SHARE * (sizes + float(growth))) & (head > 1e-280) & (head < 1e300)
