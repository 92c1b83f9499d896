"""The questions that a table model asks of each row, with what it learned as usual answers.

A check gives a row a feature, for the detector, and a surprise. A surprise of 3 stands for one row
in a thousand, 4 for one in ten thousand, and so on. include/isoforest/checks.h runs the checks.
"""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

NONE = -1  # in place of a column's index
DAY = 86400  # seconds
NOTABLE = 3.0  # the least surprise that adds to a score
SLOTS = {"time of day": 48, "day of week": 7}  # the code after the last is for a missing time


class Tail(NamedTuple):
    """One end of a range. A value beyond `edge` has the surprise `jump + distance / decade`."""

    edge: float
    decade: float  # the distance over which values become ten times rarer
    jump: float


@dataclass(frozen=True, eq=False)
class Range:
    """Is a number, a time, or the gap between two times in its usual range?

    The value is squashed if there is a `knee`, then centred and scaled for its category if there
    is a `group`. `low`, `high` and `usual` are on that scale. So is the feature if there is a
    `group`; otherwise it is the value itself.
    """

    kind: ClassVar[str] = "range"
    column: int
    low: Tail
    high: Tail
    usual: tuple[float, float]  # the 5th and 95th percentiles, for reasons
    knee: float = 0.0  # beyond this size values count by their logarithm; 0 for never
    negative: float = 0.0  # the least surprise of a value below zero
    blank: float = 0.0  # the surprise of a blank
    unreadable: float = 0.0  # the surprise of an unreadable cell
    blank_share: float = 0.0
    stand_in: float = np.nan  # the feature of a blank or unreadable cell
    since: int = NONE  # the column to subtract
    group: int = NONE  # the column of categories that have a range each
    # By category. The centre is NaN for one too rare to have a range.
    centres: NDArray[np.float64] = field(default_factory=lambda: np.zeros(1))
    scales: NDArray[np.float64] = field(default_factory=lambda: np.ones(1))

    def pack(self) -> NDArray[np.float64]:
        """Return every field but the columns, in their order, as one array."""
        rest = (
            self.knee,
            self.negative,
            self.blank,
            self.unreadable,
            self.blank_share,
            self.stand_in,
        )
        return np.concatenate([self.low, self.high, self.usual, rest, self.centres, self.scales])

    @classmethod
    def unpack(cls, column: int, since: int, group: int, floats: NDArray[np.float64]) -> "Range":
        head, (centres, scales) = floats[:14].tolist(), floats[14:].reshape(2, -1)
        low, high, usual = Tail(*head[:3]), Tail(*head[3:6]), (head[6], head[7])
        if not (np.isfinite(head[:13]).all() and min(low.decade, high.decade) > 0):
            raise ValueError("a range has no finite limits")
        knee, negative, blank, unreadable, blank_share, stand_in = head[8:]
        surprises = negative, blank, unreadable
        groups = group, centres, scales
        return cls(
            column, low, high, usual, knee, *surprises, blank_share, stand_in, since, *groups
        )


@dataclass(frozen=True, eq=False)
class Lookup:
    """How rare is a category, a time of day or a day of the week?

    Each table has a column for each code, and one row, or one for each category of `group`.
    """

    since: ClassVar[int] = NONE
    kind: str  # "category", or a key of SLOTS
    column: int
    group: int
    features: NDArray[np.float64]
    surprises: NDArray[np.float64]
    shares: NDArray[np.float64]  # of the fitted rows, for reasons

    def pack(self) -> NDArray[np.float64]:
        """Return every table in one array."""
        return np.concatenate([self.features, self.surprises, self.shares], axis=None)


Check = Range | Lookup
