"""An id that an earlier row has too, where nearly every row has its own."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Self

import numpy as np

from isoforest._native._seen import Seen, hash_rows
from isoforest.checks.check import Fault, Run
from isoforest.columns.cells import Cells, Floats

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample

MOST_REPEATS = 0.02  # of a key's rows
MOST_KEYS = 3  # each takes memory


class RepeatedKey(Fault):
    name, fault, needs_all_rows = "repeated_key", "{column} is used again in {rows}", True

    @classmethod
    def fit(cls, sample: "Sample") -> Iterator[Self]:
        # A pair of rows is in a sample far less often than one row is.
        thinning = sample.total_rows / len(sample)
        keys = (
            k
            for k in sample.of("id")
            if max(_repeats(sample.values[k]) * thinning, _repeats(sample.head[k])) <= MOST_REPEATS
        )
        return (cls(column=k) for k in islice(keys, MOST_KEYS))

    def start(self) -> Run:
        seen = Seen()

        def run(cells: Cells) -> Floats:
            is_known = seen.add(hash_rows(cells.values, [self.column]))
            return 1.0 * (is_known & (cells.values[self.column] >= 0))

        return run

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        return cells.words(column, row), " (an earlier row has it too)"

    def expected(self, cells: Cells, row: int, column: int) -> str:
        return "a value of its own"


def _repeats(values: Floats) -> float:
    """Return the share of filled cells that repeat another, allowing two in a small table."""
    filled = values[~np.isnan(values)]
    return max(len(filled) - len(np.unique(filled)) - 2, 0) / max(len(filled), 1)
