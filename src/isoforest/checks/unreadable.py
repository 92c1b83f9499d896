"""Text among numbers, or among dates."""

from collections.abc import Iterator
from math import inf
from typing import TYPE_CHECKING, Self

from isoforest.checks.check import Fault
from isoforest.checks.rules import Rule
from isoforest.columns.cells import Cells

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample


class Unreadable(Fault):
    """A word that a column often has in place of a value is a blank, and never gets this far."""

    name, fault = "unreadable", "{column} cannot be read in {rows}"
    is_of_cell = True

    @classmethod
    def fit(cls, sample: "Sample") -> Iterator[Self]:
        return (cls(column=k) for k in sample.of("number", "time"))

    def rule(self, line: int) -> Rule:
        return Rule("equal", self.column, value=inf, score=self.score)

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        return cells.words(column, row), f" (not {self.expected(cells, row, column)})"

    def expected(self, cells: Cells, row: int, column: int) -> str:
        unit = getattr(cells.columns[column], "unit", None)
        return "a date or time" if unit is None else f"a number in {unit}" if unit else "a number"
