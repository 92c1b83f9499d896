"""The time from one column to another, where one follows the other."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import isfinite, isnan, nan
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from isoforest.checks.check import Ints
from isoforest.checks.range import Range
from isoforest.checks.rules import Rule
from isoforest.columns import wording
from isoforest.columns.cells import Cells, Floats
from isoforest.columns.column import DAY, Column

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample

MOST_TIMES = 4  # columns that are tried in pairs


class Gap(Range):
    name, fault = "gap", "{column} comes too {cause} in {rows}"
    is_of_cell = False

    since: int
    wrap: float = nan  # for two times of day, the least that the gap can be

    @classmethod
    def fit(cls, sample: "Sample") -> Iterator[Self]:
        for first, second in combinations(sample.of("time")[:MOST_TIMES], 2):
            gaps = sample.sound[second] - sample.sound[first]
            known = np.isfinite(gaps)
            if known.sum() < 10:
                continue
            ends, wrap = sample.sound[np.ix_([first, second], known)], nan
            if np.mean((ends >= 0) & (ends <= DAY)) > 0.9:  # The second may be past midnight.
                usual = (
                    float(np.angle(np.exp(2j * np.pi * gaps[known] / DAY).sum())) * DAY / 2 / np.pi
                )
                wrap = round(usual / 3600) * 3600 - DAY / 2
                gaps = (gaps - wrap) % DAY + wrap
            is_ordered = min(np.mean(gaps[known] < 0), np.mean(gaps[known] > 0)) < 0.02
            (early, late), (begin, end) = np.quantile(ends, [0.05, 0.95], axis=1).T
            # An order says something only where the two columns overlap.
            is_ordered &= max(early, begin) < min(late, end)
            if is_ordered or spread(gaps[known]) < min(map(spread, ends)) / 2:
                if np.median(gaps[known]) < 0:
                    first, second, gaps, wrap = second, first, -gaps, -wrap - DAY
                yield cls.learn(second, gaps, since=first, wrap=wrap)

    def rule(self, line: int) -> Rule:
        return super().rule(line)._replace(since=self.since, wrap=self.wrap)

    @property
    def suspects(self) -> Sequence[int]:
        return self.column, self.since

    def measured(self, cells: Cells, rows: Any) -> tuple[Any, Any]:
        with np.errstate(invalid="ignore"):
            gaps = cells.values[self.column, rows] - cells.values[self.since, rows]
            return gaps if isnan(self.wrap) else (gaps - self.wrap) % DAY + self.wrap, 0

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        gap, is_end = self.measured(cells, row)[0], column == self.column
        if not isfinite(gap):
            return cells.words(column, row), ""
        side = "before" if (gap < 0) == is_end else "after"
        other = cells.columns[self.since if is_end else self.column].name
        usual = super().expected(cells, row, column)
        return f"{wording.duration(abs(gap))} {side} {other}", f" (usual {usual})"

    def expected(self, cells: Cells, row: int, column: int) -> str:
        side, other = ("after", self.since) if column == self.column else ("before", self.column)
        return f"{super().expected(cells, row, column)} {side} {cells.columns[other].name}"

    def span(self, column: Column, low: float, high: float) -> str:
        return wording.span(wording.duration(low), wording.duration(high))

    def causes(self, cells: Cells, rows: Ints) -> dict[str, Ints]:
        return dict(zip(("soon", "late"), super().causes(cells, rows).values(), strict=True))


def spread(values: Floats) -> float:
    return float(np.ptp(np.quantile(values, [0.1, 0.9])))
