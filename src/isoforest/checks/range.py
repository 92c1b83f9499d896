"""A number beyond its column's range."""

from collections.abc import Iterator
from functools import cached_property
from math import inf, isfinite, nan
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from isoforest._native._rules import squash
from isoforest.checks.check import Feature, Ints
from isoforest.checks.periods import period_span
from isoforest.checks.rules import NOTABLE, Rule, Tail
from isoforest.checks.tails import at, find_knee, in_order, negative_score, tails, usual_span
from isoforest.columns import wording
from isoforest.columns.cells import Cells, Floats
from isoforest.columns.column import Column

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample

UNGROUPED = np.array([[[0.0]], [[1.0]]])


class Range(Feature):
    """Judges a value by how fast its end of the range thins out, and by logarithms if skewed."""

    name, fault = "range", "{column} is too {cause} in {rows}"
    is_of_cell = True

    low: Tail
    high: Tail
    usual: Floats  # (2, n_groups): the 5th and 95th percentiles
    knee: float = 0.0  # beyond this size values count by their logarithm; 0 for never
    negative: float = 0.0  # the least score of a value below zero
    stand_in: float = nan  # the feature of a blank or unreadable cell

    @classmethod
    def fit(cls, sample: "Sample") -> Iterator[Self]:
        for k in sample.of("number"):
            check = cls.learn(k, sample.sound[k])
            if span := period_span(sample, k):
                low, high = (Tail(float(edge), 1.0, 2 * NOTABLE) for edge in span)
                check = cls(column=k, low=low, high=high, usual=check.usual)
            yield check

    @classmethod
    def learn(cls, column: int, values: Floats, *, by_logs: bool = True, **more: Any) -> Self:
        numbers = in_order(values)
        knee = find_knee(numbers) if by_logs else 0.0
        ordered = squash(numbers, knee)
        ends = tails(ordered, 1e-12 * abs(at(ordered, 0.5)))
        usual, negative = np.c_[list(usual_span(numbers))], negative_score(numbers)
        return cls(column=column, **ends, usual=usual, knee=knee, negative=negative, **more)

    def rule(self, line: int) -> Rule:
        rule = Rule("range", self.column, tables=UNGROUPED, low=self.low, high=self.high)
        return rule._replace(knee=self.knee, negative=self.negative, stand_in=self.stand_in)

    def measured(self, cells: Cells, rows: Any) -> tuple[Any, Any]:
        """Return what is held against the range in one row or many, and its place in `usual`."""
        return cells.values[self.column, rows], 0

    def is_unusual(self, cells: Cells, row: int) -> bool:
        value, group = self.measured(cells, row)
        return not self.usual[0, group] <= value <= self.usual[1, group]

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        usual = isfinite(cells.values.item(column, row)) and self.expected(cells, row, column)
        return cells.words(column, row), f" (usual {usual})" if usual else ""

    def expected(self, cells: Cells, row: int, column: int) -> str | None:
        group = self.measured(cells, row)[1]
        if group not in self._worded:
            low, high = self.usual[:, group].tolist()
            self._worded[group] = low <= high and self.span(cells.columns[column], low, high)
        return self._worded[group] or None

    def span(self, column: Column, low: float, high: float) -> str:
        if getattr(column, "unit", "") == "s":
            return wording.span(wording.duration(low), wording.duration(high))
        return wording.number_range(low, high)

    def causes(self, cells: Cells, rows: Ints) -> dict[str, Ints]:
        values, groups = self.measured(cells, rows)
        is_low = values < self.usual[1, groups]
        return {"low": rows[is_low], "high": rows[~is_low]}

    @cached_property
    def _worded(self) -> dict[int, Any]:
        return {}


class AsIs(Range):
    """Hands a column to a detector that was fitted on a matrix, infinity included."""

    low: Tail = Tail(-inf, 1.0, 0.0)
    high: Tail = Tail(inf, 1.0, 0.0)

    def rule(self, line: int) -> Rule:
        return super().rule(line)._replace(value=1.0)
