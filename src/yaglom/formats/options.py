"""What a user can say about a file that the file does not say itself."""

from dataclasses import dataclass
from typing import Literal

from yaglom.models.entries import Time
from yaglom.models.errors import InputError
from yaglom.models.rationals import brief

type RowChoice = Literal["rescale", "killed"]

# Messages serve the command and Python alike, so they spell each option both ways.
TIME_FLAGS = {"discrete": '--discrete (time="discrete")', "continuous": '--continuous (time="continuous")'}
COLUMNS_FLAG = "--columns (columns=True)"
RESCALE_FLAG = '--rows rescale (rows="rescale")'
KILLED_FLAG = '--rows killed (rows="killed")'


@dataclass(frozen=True)
class Options:
    time: Time | None = None
    columns: bool = False
    rows: RowChoice | None = None

    def __post_init__(self) -> None:
        if self.time not in (None, "discrete", "continuous"):
            raise InputError(f"time must be 'discrete', 'continuous' or None, not {brief(self.time)}")
        if self.rows not in (None, "rescale", "killed"):
            raise InputError(f"rows must be 'rescale', 'killed' or None, not {brief(self.rows)}")

    @property
    def axis(self) -> str:
        """What the file's author calls the entries out of one state."""
        return "column" if self.columns else "row"

    def require_time(self, declared: Time) -> None:
        """Refuse to overrule a file that states its own kind of time."""
        if self.time not in (None, declared):
            raise InputError(f"the file says that time is {declared}; leave out {TIME_FLAGS[self.time]}")

    def refuse_rescaling(self, what: str) -> None:
        if self.rows == "rescale":
            raise InputError(f"{what} has no print rounding to undo; leave out {RESCALE_FLAG}")
