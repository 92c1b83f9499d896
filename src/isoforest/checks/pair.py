"""Two categories that are common apart, and almost never meet."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from isoforest.checks.check import Ints, Mask
from isoforest.checks.lookup import Lookup
from isoforest.checks.odds import UNSEEN, score_of_few
from isoforest.checks.rules import NONE, Rule
from isoforest.columns import wording
from isoforest.columns.cells import Cells, Floats

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample

MOST_PAIRS = 50_000  # cells in the table of one pair of columns
LEAST_COVERED = 0.2  # of rows would be findings if the columns had nothing to do with each other


class Pair(Lookup):
    """Each column is paired with the one that rules out most of its categories."""

    name, fault, by_value = "pair", "{column} does not go with its row in {rows}", True

    group: int

    @classmethod
    def fit(cls, sample: "Sample") -> Iterator[Self]:
        searched = {k: (codes[sample.search], n) for k, (codes, n) in sample.partners.items()}
        for k, (codes, n_codes) in searched.items():
            best, most = NONE, LEAST_COVERED
            for group, (others, n_others) in searched.items():
                if group != k and n_others * n_codes <= MOST_PAIRS:
                    counts = _pair_counts(others, n_others, codes, n_codes)
                    covered = (_exceptions(counts) * _expected(counts)).sum() / counts.sum()
                    if covered > most:
                        best, most = group, covered
            if best != NONE:
                tables = _tables(_pair_counts(*sample.codes[best], *sample.codes[k]))
                yield cls(column=k, group=best, tables=tables, n_rows=len(sample))

    def rule(self, line: int) -> Rule:
        return super().rule(line)._replace(group=self.group)

    @property
    def suspects(self) -> Sequence[int]:
        return self.column, self.group

    def place(self, cells: Cells, row: int) -> tuple[int, int]:
        return int(cells.values[self.group, row]), int(cells.values[self.column, row])

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        share = self.tables.item(2, *self.place(cells, row))
        other = cells.fact(self.group if column == self.column else self.column, row)
        if not share:
            return cells.words(column, row), f" for {other} (no such row was fitted)"
        how_many = (
            f"{wording.share(share)} of such rows" if column == self.column else "a rare pair"
        )
        return cells.words(column, row), f" for {other} ({how_many})"


def _tables(counts: Ints) -> Floats:
    exceptions = _exceptions(counts)
    score = score_of_few(counts[exceptions].sum(), counts.sum())
    # No pair is more surprising than the number of rows that should have had it can bear out.
    scores = np.minimum(score, 2 + 1.5 * np.log10(1 + _expected(counts))) * exceptions
    return np.array([exceptions, scores, counts / np.maximum(counts.sum(1, keepdims=True), 1)])


def _pair_counts(groups: Ints, n_groups: int, codes: Ints, n_codes: int) -> Ints:
    counts = np.bincount(groups * n_codes + codes, minlength=n_groups * n_codes)
    return counts.reshape(n_groups, n_codes)


def _expected(counts: Ints) -> Floats:
    return np.outer(counts.sum(1), counts.sum(0)) / counts.sum()


def _exceptions(counts: Ints) -> Mask:
    """Mark the pairs that are far rarer than their two categories would suggest."""
    return 10 * np.maximum(counts, UNSEEN) <= _expected(counts)
