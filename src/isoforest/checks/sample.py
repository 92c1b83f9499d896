"""The rows that checks learn from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from isoforest.checks.check import Ints, Mask
from isoforest.checks.rules import NONE, Excuse
from isoforest.columns.arrays import cells_of
from isoforest.columns.buffers import take
from isoforest.columns.cells import Floats
from isoforest.columns.column import Column

SEARCH_ROWS = 4000  # on which to try every pair of columns
MOST_PARTNERS = 30  # columns that each other column is tried with, so that time grows linearly


@dataclass
class Sample:
    """A uniform sample of a table, in the table's order."""

    columns: Sequence[Column]
    values: Floats  # (n_columns, n_rows)
    sound: (
        Floats  # the same, with NaN in cells that are unreadable or that a first check objects to
    )
    head: Floats  # the values of the table's first rows
    total_rows: int
    texts: Mapping[int, Sequence[str]]  # each category's spelling, whether or not a model keeps it
    raw: Sequence[Any]  # each column's cells, as Arrow
    by: int = NONE  # the column of the groups that the user named

    def __len__(self) -> int:
        return self.values.shape[1]

    def of(self, *kinds: str) -> list[int]:
        """Return the columns of some kinds."""
        return [k for k, column in enumerate(self.columns) if column.kind in kinds]

    @cached_property
    def codes(self) -> dict[int, tuple[Ints, int]]:
        """For each column of categories its codes, and how many there are with that for unseen."""
        return {k: (self.values[k].astype(np.intp), len(it) + 1) for k, it in self.texts.items()}

    @cached_property
    def partners(self) -> dict[int, tuple[Ints, int]]:
        """The `codes` of the columns that others are tried with."""
        return dict(list(self.codes.items())[:MOST_PARTNERS])

    @cached_property
    def search(self) -> Ints:
        """Some of the rows, in random order."""
        return np.random.default_rng(0).permutation(len(self))[:SEARCH_ROWS]

    def is_blank(self, column: int) -> Mask:
        return self.columns[column].is_blank(self.values[column])

    def spellings(self, column: int) -> list[str]:
        """Return the text of the filled cells of a column, in the rows that are searched."""
        if column not in self._spellings:
            cells = cells_of(take(self.raw[column], self.search).drop_null())
            self._spellings[column] = [*filter(None, map(str.strip, map(str, cells)))]
        return self._spellings[column]

    @cached_property
    def _spellings(self) -> dict[int, list[str]]:
        return {}

    def excuse(self, odd: Mask, besides: Collection[int]) -> Excuse | None:
        """Find what another column says of nearly all the `odd` rows, and of few others."""
        best, most = None, 0.5
        others = [k for k in self.of("category", "number") if k not in besides]
        for k in others[: 2 * MOST_PARTNERS] if np.count_nonzero(odd) >= 10 else ():
            values = self.values[k]
            for rows, has_it in (odd, True), (~odd, False):
                value = commonest(values[rows][:SEARCH_ROWS])[0]
                said = (values == value) == has_it
                # What is blank along with them is another sign of the fault, and no reason for it.
                telling = said & odd & ~self.is_blank(k) & np.isfinite(values)
                if telling.sum() >= 0.8 * odd.sum() and telling.sum() / said.sum() > most:
                    best, most = Excuse(k, value, has_it), telling.sum() / said.sum()
        return best


def commonest(values: Floats) -> tuple[float, int]:
    """Return the commonest value, which may be NaN, and how often it occurs."""
    distinct, counts = np.unique(values, return_counts=True)
    return (float(distinct[counts.argmax()]), int(counts.max())) if len(values) else (np.nan, 0)
