"""A value that contradicts the column that determines it."""

from collections.abc import Iterator, Sequence
from math import isnan
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from isoforest._native._rules import tags
from isoforest.checks.check import Fault, Ints
from isoforest.checks.periods import is_period
from isoforest.checks.rules import NONE, Rule
from isoforest.columns import wording
from isoforest.columns.cells import Cells, Floats
from isoforest.columns.column import DAY, CategoryColumn

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample

# How far from chance to certainty two rows with one key must agree. Errors lower that, and so do
# real exceptions. So a weaker key counts only for a column of many values, and where its rivals are
# lone slips. A weaker one still shows that a blank should have been filled.
SURE, LIKELY, TELLING = 0.9, 0.7, 0.3
MANY_VALUES = 0.1  # the chance that any two rows agree in such a column
TIMES = 4  # a key's value is at least so many times as common as any rival
MEANT = 20  # rows, in which a rival is no slip
MOST_KEYS = 2  # for each column


class Dependency(Fault):
    """A key is a column of categories, as a postcode is. What it determines may be of any kind."""

    name, fault = "dependency", "{column} contradicts the rest of its row in {rows}"
    by_value = True

    key: int
    tags: Floats  # of each key's value, or -1 where it has none
    values: Floats  # each key's value, or NaN where that might tell of one person
    blank: float  # what the column reads a blank as
    of_blanks: bool  # whether it objects to blanks, which are no fault of the key, or to values

    @classmethod
    def fit(cls, sample: "Sample") -> Iterator[Self]:
        columns = sample.of("category", "number", "time")
        filled = {k: _filled(sample, k) for k in columns} if sample.partners else {}
        searched = np.array([values[sample.search] for values in filled.values()])
        strengths = [_strengths(searched[columns.index(k)], searched) for k in sample.partners]
        for k, theirs in zip(filled, np.transpose(strengths), strict=False):
            ranked = sorted(zip(-theirs, sample.partners, strict=True))
            keys = [(key, -it) for it, key in ranked if key != k and -it >= TELLING]
            if sample.columns[k].kind == "time" and np.median(np.nan_to_num(filled[k])) > DAY:
                n_times = len(np.unique(filled[k]))  # A few days that many keys share will move on.
                keys = [it for it in keys if 2 * n_times > sample.codes[it[0]][1]]
            if k in sample.texts and is_period(sample, k):  # and so will "Rent, May 2024"
                keys = [it for it in keys if is_period(sample, it[0])]
            for place, (key, strength) in enumerate(keys[:MOST_KEYS]):
                values, most, rival = _commonest(*sample.codes[key], filled[key], filled[k])
                about: Any = {"column": k, "key": key, "values": values.copy()}
                about["blank"] = sample.columns[k].reader.read(None)
                if k not in sample.codes:  # A category's code says no more than its column does.
                    about["values"][_is_unnamed(sample.columns[key])] = np.nan
                is_sure = (most >= TIMES * np.maximum(rival, 0.75)) & (rival < MEANT)
                is_sure &= (strength >= SURE) | ((rival <= 2) & (most > TIMES))
                if strength >= LIKELY:
                    yield cls(**about, tags=np.where(is_sure, tags(values), NONE), of_blanks=False)
                is_known = most >= TIMES - 1
                is_blank = sample.is_blank(k) & is_known[sample.codes[key][0]]
                if not place and is_blank.mean() < 0.5 and not sample.excuse(is_blank, [k]):
                    yield cls(**about, tags=np.where(is_known, 0.0, NONE), of_blanks=True)

    def rule(self, line: int) -> Rule:
        rule = Rule("match", self.column, group=self.key, tables=self.tags.reshape(1, -1, 1))
        return rule._replace(value=self.of_blanks, stand_in=self.blank, score=self.score)

    @property
    def is_exact(self) -> bool:
        """Whether nearly every key has one value."""
        return not self.of_blanks and bool(np.mean(self.tags[:-1] != NONE) >= SURE)

    @property
    def suspects(self) -> Sequence[int]:
        return (self.column,) if self.of_blanks else (self.column, self.key)

    def causes(self, cells: Cells, rows: Ints) -> dict[str, Ints]:
        return {"blank" if self.of_blanks else "": rows}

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
        return wording.date(value) if 0 <= value < DAY else wording.instant(value)


def _commonest(codes: Ints, n_keys: int, keys: Floats, values: Floats) -> tuple[Floats, Ints, Ints]:
    """Return each key's commonest value, its count, and the count of the next commonest."""
    rows = np.flatnonzero(~np.isnan(keys + values))
    distinct, places = np.unique(values[rows], return_inverse=True)
    pairs, counts = np.unique(codes[rows] * len(distinct) + places, return_counts=True)
    pairs, counts = pairs[order := np.argsort(counts, kind="stable")], counts[order]
    owners, best = pairs // len(distinct), np.full(n_keys, NONE)
    best[owners] = np.arange(len(pairs))  # Of those given to one place, the last stays.
    most, rival = np.zeros((2, n_keys), np.intp)
    most[owners] = counts
    others = best[owners] != np.arange(len(pairs))
    rival[owners[others]] = counts[others]
    return np.where(most, distinct[pairs[best] % len(distinct)], np.nan), most, rival


def _is_unnamed(column: Any) -> list[bool]:
    return [column.text(code) is None for code in range(len(column.categories) + 1)]


def _filled(sample: "Sample", column: int) -> Floats:
    return np.where(sample.is_blank(column), np.nan, sample.sound[column])


def _strengths(keys: Floats, values: Floats) -> Floats:
    """Return, for each line of `values`, how far above chance two rows with one key agree in it."""
    order = np.argsort(keys, kind="stable")
    same = np.flatnonzero(keys[order[1:]] == keys[order[:-1]])
    same = same[:: len(same) // 1000 + 1]
    agree, n_pairs = _agreement(values, order[same], order[same + 1])
    rows = np.sort(order[same])  # which pairs the same rows by chance, as they are in random order
    chance = _agreement(values, rows[1:], rows[:-1])[0]
    strengths = (agree - chance) / np.maximum(1 - chance, 1e-9)
    is_telling = (chance < MANY_VALUES) | ((chance < SURE) & (strengths >= SURE))
    return np.where(is_telling & (n_pairs >= MEANT), strengths, 0)


def _agreement(values: Floats, first: Ints, second: Ints) -> tuple[Floats, Ints]:
    a, b = values[:, first], values[:, second]
    n_pairs = np.count_nonzero(~np.isnan(a) & ~np.isnan(b), axis=1)
    return np.count_nonzero(a == b, axis=1) / np.maximum(n_pairs, 1), n_pairs
