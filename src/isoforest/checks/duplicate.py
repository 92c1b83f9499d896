"""A row that repeats an earlier one, where chance would not."""

from collections.abc import Iterator
from math import isnan, log
from typing import TYPE_CHECKING, Self

import numpy as np

from isoforest._native._seen import Seen, hash_rows
from isoforest.checks.check import Fault, Run
from isoforest.columns.cells import Cells, Floats
from isoforest.columns.column import ABSENT

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample

CHANCE = 0.01  # the most pairs of rows in the table that may be expected to match by chance
MOST_REPEATS = 0.02  # of rows, past which a table that has no id is taken to repeat by nature
MOST_COLUMNS = 200


class Duplicate(Fault):
    """Two rows match by chance more often if they hold their columns' commonest values."""

    name, fault, needs_all_rows = "duplicate", "an earlier row is repeated in {rows}", True

    modes: Floats  # each column's commonest value, or -inf if none is common
    log_chances: Floats  # (2, n_columns): that another row agrees with the mode, or another value
    limit: float  # for the sum of those

    @classmethod
    def fit(cls, sample: "Sample") -> Iterator[Self]:
        values, n = sample.values, len(sample)
        modes, chances = np.full(len(values), -np.inf), np.ones((2, len(values)))
        for k, line in enumerate(values[:MOST_COLUMNS]):
            distinct, counts = np.unique(line, return_counts=True)
            if counts.max() >= max(n / 20, 20):
                modes[k], chances[0, k] = distinct[counts.argmax()], counts.max() / n
                counts = np.delete(counts, counts.argmax())
            chances[1, k] = (counts @ (counts - 1) + 1) / (n * max(counts.sum(), 1))
        check = cls(
            column=[*sample.of("id"), 0][0], modes=modes, log_chances=np.log(chances), limit=0.0
        )

        # Columns go together, so more rows agree than their chances multiplied would say. How many
        # more shows in the pairs that agree in all columns but one.
        expected = np.exp(check._log_chance(values)).sum() * n / 2
        hashes = [hash_rows(values, [k]) * np.uint64(2 * k + 1) for k in range(len(values))]
        whole, estimates = np.sum(hashes, axis=0), [expected]
        n_equal = _count_pairs(whole)
        for k in np.argsort(-chances[1])[:20] if expected > 1e-12 else ():
            agree = chances[0, k] ** 2 * (modes[k] != -np.inf) + chances[1, k]
            if agree < 0.9:
                estimates.append((_count_pairs(whole - hashes[k]) - n_equal) * agree / (1 - agree))
        excess = max(estimates) / expected if expected else 1.0
        check.limit = log(2 * CHANCE / excess) - 2 * log(sample.total_rows)

        is_unlikely = check._log_chance(values) <= check.limit
        n_repeats = is_unlikely.sum() - len(np.unique(whole[is_unlikely]))
        has_id = bool(sample.of("id", "text", "time")) or n_repeats <= MOST_REPEATS * n
        if is_unlikely.any() and has_id and n_repeats <= 0.51 * n:
            yield check

    def start(self) -> Run:
        seen = Seen()

        def run(cells: Cells) -> Floats:
            values = cells.values[: len(self.modes)]
            marks = seen.add(hash_rows(values, range(len(values)))).astype(np.float64)
            rows = np.flatnonzero(marks)
            lacking = [k for k, column in enumerate(cells.columns) if not column.is_needed]
            is_whole = (values[:, rows][lacking] != ABSENT).all(0)
            marks[rows] = is_whole & (self._log_chance(values[:, rows]) <= self.limit)
            return marks

        return run

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        return cells.words(column, row), " (the whole row repeats an earlier one)"

    def _log_chance(self, values: Floats) -> Floats:
        total = np.zeros(values.shape[1])
        for line, mode, chances in zip(values, self.modes, self.log_chances.T, strict=True):
            total += np.where(np.isnan(line) if isnan(mode) else line == mode, *chances)
        return total


def _count_pairs(hashes: np.ndarray) -> int:
    counts = np.unique(hashes, return_counts=True)[1]
    return int(counts @ (counts - 1)) // 2
