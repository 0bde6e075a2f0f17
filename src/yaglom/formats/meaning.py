"""What a matrix holds, judged by its diagonal and its sums: rates, probabilities or percentages."""

from typing import NamedTuple

from yaglom.formats.options import COLUMNS_FLAG, TIME_FLAGS, Options
from yaglom.formats.row_rules import FULL_SUM, RowSums
from yaglom.models.entries import Mask, Time
from yaglom.models.errors import InputError

_CONTENTS = {"discrete": "one-step probabilities", "continuous": "rates in continuous time"}


class Meaning(NamedTuple):
    time: Time
    reason: str
    in_percent: bool = False

    def __str__(self) -> str:
        return f"read as {_CONTENTS[self.time]}, {self.reason}"

    def notes(self, options: Options) -> list[str]:
        notes = [f"The entries are {self}."]
        if options.columns:
            notes.append("Each column holds the moves out of one state, as asked.")
        if self.in_percent:
            notes.append(f"They are percentages, because the {options.axis}s sum to 100.")
        return notes


def find_meaning(rows: RowSums, options: Options) -> Meaning | None:
    """None if the entries could be rates or probabilities alike."""
    if options.time:
        return Meaning(options.time, "as asked", options.time == "discrete" and _in_percent(rows))
    if (rows.diagonal < 0).any():
        return Meaning("continuous", "because the diagonal has a negative entry")
    if rows.diagonal.any():
        return Meaning("discrete", "because the diagonal has a positive entry and no negative one", _in_percent(rows))
    if rows.fit(1).full.all():
        return Meaning("discrete", f"because every {options.axis} sums to 1")
    return None


def undecided_time(evidence: str, advice: str = "") -> InputError:
    return InputError(
        f"{evidence}, so the entries could be rates or probabilities. Choose {TIME_FLAGS['continuous']} for rates, "
        f"or {TIME_FLAGS['discrete']} for probabilities{advice}"
    )


def empty_diagonal(crosswise: RowSums, options: Options) -> InputError:
    advice = _transposing_advice(crosswise, "discrete", options)
    return undecided_time(f"the diagonal is empty and the {options.axis}s do not all sum to 1", advice)


def excess_advice(rows: RowSums, crosswise: RowSums, meaning: Meaning, options: Options) -> str:
    """Sentences to follow a complaint of too much mass. `crosswise` holds the sums along the other axis."""
    if advice := _transposing_advice(crosswise, meaning.time, options):
        return advice
    if meaning.time == "continuous":
        return f". The entries are {meaning}"
    if not meaning.in_percent and _are_large(rows).any():
        return ". Percentages that do not sum to 100 need a % sign, and counts must be divided by their totals"
    return ""


def _transposing_advice(crosswise: RowSums, time: Time, options: Options) -> str:
    full_sum = 100 if time == "discrete" and _in_percent(crosswise) else FULL_SUM[time]
    fit = crosswise.fit(full_sum)
    if fit.excess.any() or not fit.full.any():
        return ""
    other, change = ("row", "leave out") if options.columns else ("column", "use")
    amount = full_sum if fit.full.all() else f"at most {full_sum}"
    return f". The {other}s sum to {amount}: if each {other} holds the moves out of one state, {change} {COLUMNS_FLAG}"


def _are_large(rows: RowSums) -> Mask:
    """The rows that sum to more than 2. A defect has the right sign, where a rounded sum could tie."""
    return rows.defects(2) < 0


def _in_percent(rows: RowSums) -> bool:
    """Whether most rows sum to 100, none to more, and none could be a row of plain probabilities."""
    large = _are_large(rows)
    if not large.any() or rows.sums[~large].any():
        return False
    fit = rows.fit(100)
    return bool(not fit.excess.any() and 2 * fit.full.sum() > large.sum())
