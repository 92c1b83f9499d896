"""Many rows of a table that agree in columns where other rows differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from math import isfinite
from operator import and_
from typing import Any, NamedTuple


class Trait(NamedTuple):
    """What a column's value lies between, ends included. A category's code is both ends."""

    column: int
    low: float
    high: float

    def holds(self, values: Any) -> Any:
        """Test one row's values, or many rows' in the shape (n_columns, n_rows)."""
        return (self.low <= values[self.column]) & (values[self.column] <= self.high)


def have_all(traits: Sequence[Trait], values: Any) -> Any:
    return reduce(and_, (trait.holds(values) for trait in traits))


@dataclass(frozen=True)
class Flood:
    """The rows that have every one of `traits`, the most telling of which comes first."""

    traits: Sequence[Trait]
    description: str
    # In place of the detector's score for members: just above the threshold, or just below.
    # None for rows that are alike without being strange.
    level: float | None
    covers: Sequence[int]  # the detector's own groups that are parts of this one

    def holds(self, values: Any) -> Any:
        return have_all(self.traits, values)

    def settle(self, scores: Any) -> Any:
        """Return what becomes of members' scores from the detector. They keep their order."""
        assert self.level is not None
        return self.level + 1e-4 * scores

    def to_state(self) -> dict[str, Any]:
        return {**vars(self), "traits": [*map(list, self.traits)], "covers": [*self.covers]}

    @classmethod
    def from_state(cls, state: Mapping[str, Any], n_columns: int) -> "Flood":
        traits = [Trait(int(k), float(low), float(high)) for k, low, high in state["traits"]]
        level = None if state["level"] is None else float(state["level"])
        if not (traits and isfinite(level or 0) and all(0 <= t.column < n_columns for t in traits)):
            raise ValueError("a group does not match the table's columns")
        return cls(traits, str(state["description"]), level, [*map(int, state["covers"])])
