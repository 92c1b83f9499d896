"""A value that contradicts the column that determines it."""

from collections.abc import Iterator, Sequence
from math import isnan
from typing import TYPE_CHECKING, Self

import numpy as np

from isoforest._native._rules import tags
from isoforest.checks.check import Fault, Ints
from isoforest.checks.rules import NONE, Rule
from isoforest.columns import wording
from isoforest.columns.cells import Cells, Floats
from isoforest.columns.column import CategoryColumn

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample

LEAST_STRENGTH = 0.9  # how far from chance to certainty two rows with one key must agree
TIMES = 4  # a key's value is at least so many times as common as any rival
MEANT = 20  # rows, in which a rival is no slip
MOST_KEYS = 2  # for each column


class Dependency(Fault):
    """A key is a column of categories, as a postcode is. What it determines may be of any kind."""

    name, fault = "dependency", "{column} contradicts the rest of its row in {rows}"
    by_value = True

    key: int
    tables: Floats  # (2, n_keys): the tag of each key's value or -1, and 1 if the value has rivals
    values: Floats  # each key's value, or NaN where that might tell of one person
    takes_blanks: bool

    @classmethod
    def fit(cls, sample: "Sample") -> Iterator[Self]:
        columns = sample.of("category", "number", "time")
        filled = {k: _filled(sample, k) for k in columns} if sample.partners else {}
        searched = np.array([values[sample.search] for values in filled.values()])
        strengths = [_strengths(searched[columns.index(k)], searched) for k in sample.partners]
        for k, theirs in zip(filled, np.transpose(strengths), strict=False):
            ranked = sorted(zip(-theirs, sample.partners, strict=True))
            keys = [key for it, key in ranked if key != k and -it >= LEAST_STRENGTH]
            for key in keys[:MOST_KEYS]:
                yield cls._learn(sample, k, key, filled)

    @classmethod
    def _learn(cls, sample: "Sample", column: int, key: int, filled: dict[int, Floats]) -> Self:
        rows = np.flatnonzero(~np.isnan(filled[key] + filled[column]))
        keys, n_keys = sample.codes[key]
        distinct, places = np.unique(filled[column][rows], return_inverse=True)
        pairs, counts = np.unique(keys[rows] * len(distinct) + places, return_counts=True)
        pairs, counts = pairs[order := np.argsort(counts, kind="stable")], counts[order]
        owners, best = pairs // len(distinct), np.full(n_keys, NONE)
        best[owners] = np.arange(len(pairs))  # the last, which is the commonest, stays
        most, rival = np.zeros((2, n_keys), np.intp)
        most[owners] = counts
        others = best[owners] != np.arange(len(pairs))
        rival[owners[others]] = counts[others]
        values = np.where(most >= TIMES - 1, distinct[pairs[best] % len(distinct)], np.nan)
        has_rivals = (most < TIMES * rival) | (rival >= MEANT)
        tables = np.array([np.where(np.isnan(values), NONE, tags(values)), has_rivals])

        is_blank = _is_blank(sample, column) & ~np.isnan(values[keys])
        takes_blanks = bool(is_blank.mean() > 0.5 or sample.excuse(is_blank, [column]))
        if column not in sample.codes:  # A category's code says nothing that its column does not.
            named = getattr(sample.columns[key], "text")  # noqa: B009
            values[[named(code) is None for code in range(n_keys)]] = np.nan
        return cls(column=column, key=key, tables=tables, values=values, takes_blanks=takes_blanks)

    def rule(self, line: int) -> Rule:
        tables, value = self.tables[..., np.newaxis], float(self.takes_blanks)
        return Rule(
            "match", self.column, NONE, self.key, tables=tables, value=value, score=self.score
        )

    @property
    def suspects(self) -> Sequence[int]:
        return self.column, self.key

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        if column == self.key:
            return cells.words(column, row), f" does not go with {cells.fact(self.column, row)}"
        usual = self.expected(cells, row, column)
        if usual is not None and cells.columns[column].kind == "category":
            usual = wording.quote(usual)
        remark = f"expected {usual}" if usual else "its other rows agree on another"
        return cells.words(column, row), f" for {cells.fact(self.key, row)} ({remark})"

    def expected(self, cells: Cells, row: int, column: int) -> str | None:
        value, ours = self.values.item(int(cells.values[self.key, row])), cells.columns[column]
        if column == self.key or isnan(value):
            return None
        if isinstance(ours, CategoryColumn):
            return ours.text(value)
        if ours.kind == "number":
            return wording.number(value)
        return wording.date(value) if 0 <= value < 86400 else wording.instant(value)


def _is_blank(sample: "Sample", column: int) -> np.ndarray:
    values = sample.values[column]
    return np.isnan(values) | (values == sample.columns[column].reader.read(None))


def _filled(sample: "Sample", column: int) -> Floats:
    return np.where(_is_blank(sample, column), np.nan, sample.sound[column])


def _strengths(keys: Floats, values: Floats) -> Floats:
    """Return, for each line of `values`, how far above chance two rows with one key agree in it."""
    order = np.argsort(keys, kind="stable")
    same = np.flatnonzero(keys[order[1:]] == keys[order[:-1]])
    same = same[:: len(same) // 1000 + 1]
    agree, n_pairs = _agreement(values, order[same], order[same + 1])
    rows = np.sort(order[same])  # which pairs the same rows by chance, as they are in random order
    chance = _agreement(values, rows[1:], rows[:-1])[0]
    is_telling = (n_pairs >= MEANT) & (chance < LEAST_STRENGTH)
    return np.where(is_telling, (agree - chance) / np.maximum(1 - chance, 1e-9), 0)


def _agreement(values: Floats, first: Ints, second: Ints) -> tuple[Floats, Ints]:
    a, b = values[:, first], values[:, second]
    n_pairs = np.count_nonzero(~np.isnan(a) & ~np.isnan(b), axis=1)
    return np.count_nonzero(a == b, axis=1) / np.maximum(n_pairs, 1), n_pairs
