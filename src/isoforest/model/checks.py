"""The questions that a table model asks of each row, with what it learned as usual answers.

A check gives a row a feature, for the detector, and a surprise. A surprise of 3 stands for one row
in a thousand, 4 for one in ten thousand, and so on. include/isoforest/checks.h runs the checks.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

NONE = -1  # in place of a column's index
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
    is a `group`. The result is the feature, and `low`, `high` and `usual` are on its scale.
    """

    kind: ClassVar[str] = "range"
    column: int
    since: int  # the column to subtract
    group: int  # the column of categories that have a range each
    centres: NDArray[np.float64]  # by category; NaN for one too rare to have a range
    scales: NDArray[np.float64]
    low: Tail
    high: Tail
    usual: tuple[float, float]  # the 5th and 95th percentiles, for reasons
    knee: float  # beyond this size values count by their logarithm; 0 for never
    negative: float  # the least surprise of a value below zero
    blank: float  # the surprise of a blank
    unreadable: float  # the surprise of an unreadable cell
    blank_share: float
    stand_in: float  # the feature of a blank or unreadable cell

    def pack(self) -> NDArray[np.float64]:
        """Return every float field in one array."""
        rest = self.knee, self.negative, self.blank, self.unreadable, self.blank_share
        parts = self.low, self.high, self.usual, rest, [self.stand_in], self.centres, self.scales
        return np.concatenate(parts)

    @classmethod
    def unpack(cls, column: int, since: int, group: int, floats: NDArray[np.float64]) -> "Range":
        head, (centres, scales) = floats[:14].tolist(), floats[14:].reshape(2, -1)
        low, high, usual = Tail(*head[:3]), Tail(*head[3:6]), (head[6], head[7])
        if not (np.isfinite(head[:13]).all() and min(low.decade, high.decade) > 0):
            raise ValueError("a range has no finite limits")
        return cls(column, since, group, centres, scales, low, high, usual, *head[8:])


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
