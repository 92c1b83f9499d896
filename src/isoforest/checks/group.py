"""Many rows that agree in columns where other rows differ, as a program's output would."""

from collections.abc import Mapping, Sequence
from functools import reduce
from math import isfinite
from operator import and_
from typing import Any, NamedTuple

from isoforest.checks.check import Check
from isoforest.columns.cells import Cells

IN_GROUP = "one of a group of nearly alike rows"


class Trait(NamedTuple):
    """What a column's value lies between, ends included. A category's code is both ends."""

    column: int
    low: float
    high: float

    def holds(self, values: Any) -> Any:
        """Test one row's values, or many rows' in the shape (n_columns, n_rows)."""
        return (self.low <= values[self.column]) & (values[self.column] <= self.high)


class Group(Check):
    """The rows that have every one of `traits`. Its column is that of the most telling."""

    name, fault = "group", "{rows} are nearly alike, and far from the rest"

    traits: Sequence[Trait]
    description: str
    # In place of the detector's score for members: just above the threshold, or just below.
    # None for rows that are alike without being strange.
    level: float | None
    covers: Sequence[int] = ()  # the detector's own groups that are parts of this one

    def holds(self, values: Any) -> Any:
        return reduce(and_, (trait.holds(values) for trait in self.traits))

    def settle(self, scores: Any) -> Any:
        """Return what becomes of members' scores from the detector. They keep their order."""
        assert self.level is not None
        return self.level + 1e-4 * scores

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        return cells.words(column, row), f" ({IN_GROUP}: {self.description})"

    def to_state(self) -> dict[str, Any]:
        lists = {"traits": [*map(list, self.traits)], "covers": [*self.covers]}
        return lists | {"description": self.description, "level": self.level}

    @classmethod
    def from_state(cls, state: Mapping[str, Any], n_columns: int) -> "Group":
        traits = [Trait(int(k), float(low), float(high)) for k, low, high in state["traits"]]
        level = None if state["level"] is None else float(state["level"])
        if not (traits and isfinite(level or 0) and all(0 <= t.column < n_columns for t in traits)):
            raise ValueError("a group does not match the table's columns")
        facts = {"description": str(state["description"]), "covers": [*map(int, state["covers"])]}
        return cls(column=traits[0].column, traits=traits, level=level, **facts)  # type: ignore[arg-type]
