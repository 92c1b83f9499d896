"""A date far after the others of its own table."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from isoforest.checks.check import Fault, Ints, Run
from isoforest.checks.date import YEAR, plausible
from isoforest.checks.tails import at, tails
from isoforest.columns import wording
from isoforest.columns.cells import Cells, Floats
from isoforest.columns.column import DAY

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample

FIRST_ROWS = 256  # of a table, which say what its present is
MOST_LATE = 0.1  # of them, or of the fitted rows, may be late


class LateDate(Fault):
    """The present moves on with each date that is not late, so next year's file is not."""

    name, fault = "late_date", "{column} is far too {cause} in {rows}"
    sign: ClassVar[int] = 1  # by which times are multiplied
    decades: ClassVar[int] = 2  # of their tail, that a date may be past the present

    last: float  # about the end of the fitted dates
    reach: float  # how far past the present a date may be

    @classmethod
    def fit(cls, sample: "Sample") -> Iterator[Self]:
        for k in sample.of("time"):
            times = plausible(cls.sign * sample.sound[k])
            high, middle = tails(times, 0)["high"], at(times, 0.5)
            # Many stray dates would stretch the tail, but not the middle half.
            last = min(high.edge, middle + 10 * (at(times, 0.75) - middle) + YEAR / 4)
            step = np.diff(times[(middle <= times) & (times <= last)], prepend=middle).max(
                initial=0
            )
            reach = max(YEAR / 2, cls.decades * min(high.decade, last - middle), 3 * step)
            is_late = cls.sign * sample.values[k] > last + reach
            if (cls.sign * times).max() > DAY and len(times) >= 20 and is_late.mean() < MOST_LATE:
                yield cls(column=k, last=last, reach=float(reach))

    def start(self) -> Run:
        present = -np.inf

        def run(cells: Cells) -> Floats:
            nonlocal present
            values = cells.values[self.column]
            times = np.where(np.isfinite(values), self.sign * values, -np.inf)
            if present == -np.inf and len(times):
                present = max(self.last, at(np.sort(times[:FIRST_ROWS]), 1 - MOST_LATE))
            is_timely, n_timely = times <= present + self.reach, -1
            while n_timely < (n_timely := int(is_timely.sum())):
                marks = np.maximum.accumulate(
                    np.append(present, np.where(is_timely, times, -np.inf))
                )
                is_timely = times <= marks[:-1] + self.reach
            present, cells.details[self] = marks[-1], marks[:-1]
            return np.where(is_timely, 0.0, 1.0)

        return run

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        return cells.words(column, row), f" (the others run {self.expected(cells, row, column)})"

    def expected(self, cells: Cells, row: int, column: int) -> str:
        return f"to about {wording.date(cells.details[self][row])}"

    def causes(self, cells: Cells, rows: Ints) -> dict[str, Ints]:
        return {"late": rows}
