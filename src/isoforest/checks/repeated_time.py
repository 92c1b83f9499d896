"""A second reading for one time in a series, where nearly every time has one."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

import numpy as np

from isoforest._native._seen import Seen, hash_rows
from isoforest.checks.check import Fault, Run
from isoforest.checks.periods import moments
from isoforest.checks.rules import NONE
from isoforest.columns.cells import Cells, Floats
from isoforest.columns.column import DAY, HOUR, WEEK

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample

# A source repeats times by nature if more than this share do so in most parts of the table. A file
# that was loaded twice fills only one or two. Higher finds more, and bothers more such sources.
MOST_REPEATS, N_PARTS = 0.01, 8
SUNDAY = 3 * DAY  # 1970 began on a Thursday


class RepeatedTime(Fault):
    name, fault, needs_all_rows = "repeated_time", "{column} has a second reading in {rows}", True

    clock: int  # the column of the time of day, or NONE
    entity: int  # or NONE
    step: float  # the usual seconds between two readings

    @classmethod
    def of_series(
        cls, sample: "Sample", time: int, clock: int, entity: int, step: float
    ) -> Iterator[Self]:
        check = cls(column=time, clock=clock, entity=entity, step=step)

        def usual_share(values: Floats) -> float:
            marks = check.start()(Cells(sample.columns, values, ()))
            order = np.argsort(moments(sample.columns, values, time, clock))
            parts = np.array_split(marks[order], N_PARTS)
            return sorted(it.sum() / max(len(it), 1) for it in parts)[N_PARTS // 4]

        # A pair of rows is in a sample far less often than one row is.
        thinning = sample.total_rows / len(sample)
        if max(usual_share(sample.values) * thinning, usual_share(sample.head)) <= MOST_REPEATS:
            yield check

    def start(self) -> Run:
        seen = Seen()

        def run(cells: Cells) -> Floats:
            keys = np.zeros((2, len(cells)))
            keys[0] = moments(cells.columns, cells.values, self.column, self.clock)
            if self.entity != NONE:
                keys[1] = cells.values[self.entity]
            marks = seen.add(hash_rows(keys, [0, 1])) & np.isfinite(keys[0])
            if self.entity != NONE:
                marks &= ~cells.columns[self.entity].is_blank(keys[1])
            if self.step < DAY:  # Summer time ends on a Saturday night, and an hour comes twice.
                marks[marks] = (keys[0, marks] - SUNDAY + HOUR) % WEEK >= 6 * HOUR
            return 1.0 * marks

        return run

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        words = " ".join(cells.words(k, row) for k in (column, self.clock) if k != NONE)
        whose = "" if self.entity == NONE else f" of {cells.fact(self.entity, row)}"
        return words, f" (an earlier row{whose} has this time too)"

    def expected(self, cells: Cells, row: int, column: int) -> str:
        return "a time of its own"
