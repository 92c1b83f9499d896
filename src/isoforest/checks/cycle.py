"""A rare time of day or day of the week."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

import numpy as np

from isoforest._native._rules import lookup_codes
from isoforest.checks.check import Ints
from isoforest.checks.date import plausible
from isoforest.checks.lookup import Lookup
from isoforest.checks.odds import UNSEEN, doublings, scores_of_counts
from isoforest.checks.rules import Rule
from isoforest.checks.tails import at
from isoforest.columns.cells import Cells, Floats
from isoforest.columns.column import DAY

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample

SLOTS = {"time of day": 48, "day of week": 7}  # the code after the last is for a missing time
NEARBY = np.arange(-4, 5)  # half hours


class Cycle(Lookup):
    name, fault = "cycle", "{column} has a rare {cause} in {rows}"

    period: str  # a key of SLOTS

    @classmethod
    def fit(cls, sample: "Sample") -> Iterator[Self]:
        for k in sample.of("time"):
            # The midnight of a stand-in date says nothing about the hours that are kept.
            times = plausible(sample.sound[k])
            span, clocks = at(times, 0.9) - at(times, 0.1), np.sort(times % DAY)
            is_clock = times[0] >= 0 and times[-1] <= DAY
            days = np.unique(times // DAY)  # on which weekday a month starts is chance
            for period, goes_round in (
                (
                    "time of day",
                    at(clocks, 0.9) > at(clocks, 0.1) and (is_clock or span >= 2 * DAY),
                ),
                ("day of week", span >= 14 * DAY and np.median(np.diff(days)) <= 7),
            ):
                slots = lookup_codes(period, times, SLOTS[period] + 1)
                if goes_round and len(slots := slots[slots < SLOTS[period]]):
                    tables = _tables(period, slots)
                    yield cls(column=k, period=period, tables=tables, n_rows=len(sample))

    def rule(self, line: int) -> Rule:
        return super().rule(line)._replace(kind=self.period)

    def place(self, cells: Cells, row: int) -> tuple[int, int]:
        return 0, lookup_codes(self.period, cells.values[self.column, row : row + 1], 0).item()

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        words, remark = super().describe(cells, row, column)
        when = "at this time of day" if self.period == "time of day" else "on this weekday"
        return words, f"{remark[:-1]} {when})"

    def causes(self, cells: Cells, rows: Ints) -> dict[str, Ints]:
        return {self.period: rows}


def _tables(period: str, slots: Ints) -> Floats:
    counts = np.bincount(slots, minlength=SLOTS[period])
    density = counts.astype(np.float64)
    if period == "time of day":  # a little earlier or later than usual is no surprise
        around = (np.arange(len(counts)) + NEARBY[:, np.newaxis]) % len(counts)
        # A few rows with none for hours around are slips, and do not vouch for each other.
        kept = counts * (counts[around].sum(0) > min(0.04 * len(slots), 12))
        weights = 0.5 ** np.abs(NEARBY)
        density = np.maximum(weights @ kept[around] / weights.sum(), UNSEEN + 0.1 * (counts > 0))
    tables = np.zeros((3, 1, len(counts) + 1))
    tables[:, 0, :-1] = doublings(density), scores_of_counts(counts, density), counts / len(slots)
    # Just outside sharp opening hours is no step at all to the detector, which may never see one.
    tables[0, 0, :-1] *= (density < density.max() / 20) | (counts > len(slots) / 2000)
    return tables
