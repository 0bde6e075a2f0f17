"""A chain's numbers from a large matrix of decimals. A row becomes rationals only when it is asked for."""

from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
from scipy import sparse

from yaglom.models.decimals import Decimals, Rounding
from yaglom.models.entries import Entries, Floats, Indices, Jumps, Mask, Row, repeated_places, row_order
from yaglom.models.rationals import ZERO, Rational
from yaglom.models.scaled import Scaled
lazy from yaglom.models.decimal_kernels import divide_rows


@dataclass(frozen=True, eq=False)
class DecimalRows:
    """Entries in row order, the diagonal among them. Those at one place add up."""

    starts: Indices
    sources: Indices
    targets: Indices
    values: Decimals
    _defects: dict[int, Rounding] = field(default_factory=dict)

    @classmethod
    def of_entries(cls, size: int, sources: Indices, targets: Indices, values: Decimals) -> Self:
        order = row_order(sources, targets, size)
        return cls(_starts(sources, size), sources[order], targets[order], values[order])

    def defects(self, full_sum: int) -> Rounding:
        if full_sum not in self._defects:
            self._defects[full_sum] = self.values.defects(self.starts, full_sum)
        return self._defects[full_sum]


@dataclass(eq=False)
class DecimalEntries(Entries):
    """A row that is not `full` is killed by its defect. A full row of probabilities is divided by its sum."""

    starts: Indices
    targets: Indices
    values: Decimals
    full: Mask
    is_discrete: bool
    errors: dict[str, Floats]

    @classmethod
    def build(cls, rows: DecimalRows, full: Mask, is_discrete: bool) -> Self:
        """From nonzero entries that are already checked: no jump is negative, and no row has too much mass."""
        size, sources, targets = len(full), rows.sources, rows.targets
        if len(repeats := repeated_places(sources, targets)):
            firsts = np.delete(np.arange(len(sources)), repeats)
            rounded = rows.values.sums(np.append(firsts, len(sources)))
            sources, targets = sources[firsts], targets[firsts]
        else:
            rounded = rows.values.rounded()
        stay, kill = Rounding.zeros(size), Rounding.zeros(size)
        on_diagonal = np.flatnonzero(sources == targets)
        if is_discrete:
            if (uneven := full & (rows.defects(1).mantissa != 0)).any():
                sums = rows.values.sums(rows.starts)
                divide_rows(rounded.mantissa, rounded.errors, sources, uneven, sums.mantissa, sums.errors)
            for part, given in zip(stay, rounded, strict=True):
                part[sources[on_diagonal]] = given[on_diagonal]
        if not full.all():
            kill = Rounding(*(np.where(full, 0, part) for part in rows.defects(int(is_discrete))))

        starts = _starts(sources, size) if len(repeats) else rows.starts
        if len(on_diagonal):
            moving = sources != targets
            starts, targets, rounded = (
                starts - _starts(sources[on_diagonal], size),
                targets[moving],
                rounded.select(moving),
            )
        values = rounded.scaled()
        return cls(
            jumps=sparse.csr_array((values.mantissa, targets, starts), shape=(size, size)),
            jump_exponents=values.exponent if values.exponent.any() else None,
            stay=stay.scaled(),
            kill=kill.scaled(),
            branch=Scaled.from_floats(np.zeros(size)),
            moves=np.diff(starts) > 0,
            jump_sums=None,
            starts=rows.starts,
            targets=rows.targets,
            values=rows.values,
            full=full,
            is_discrete=is_discrete,
            errors={"jumps": rounded.errors, "stay": stay.errors, "kill": kill.errors},
        )

    def row(self, state: int) -> Row:
        span = slice(self.starts[state], self.starts[state + 1])
        jumps: dict[int, Rational] = {}
        for target, value in zip(self.targets[span].tolist(), self.values[span].rationals(), strict=True):
            jumps[target] = jumps[target] + value if target in jumps else value
        mass = sum(jumps.values(), ZERO)
        if self.full[state] and self.is_discrete and mass != 1:
            jumps = {target: value / mass for target, value in jumps.items()}
        diagonal = jumps.pop(state, ZERO)
        kill = ZERO if self.full[state] else int(self.is_discrete) - mass
        return Row(jumps, diagonal if self.is_discrete else ZERO, kill, ZERO)

    def jump_errors(self, jumps: Jumps) -> Floats:
        return self.errors["jumps"][jumps.slots]

    def vector_errors(self, name: Literal["stay", "kill"]) -> Floats:
        return self.errors[name]


def _starts(sources: Indices, size: int) -> Indices:
    return np.append(0, np.cumsum(np.bincount(sources, minlength=size)))
