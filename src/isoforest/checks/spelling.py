"""A category that is a slip of the finger away from a far commoner one."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from isoforest._native._cells import Reader
from isoforest._native._text import Memo, edits
from isoforest.checks.check import Fault, Ints
from isoforest.checks.rules import NONE
from isoforest.columns.cells import Cells, Floats
from isoforest.columns.column import CategoryColumn, Column, category_key
from isoforest.columns.wording import quote

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample

TIMES = 4  # a right spelling is at least so many times as common as a slip of it
DOUBTFUL_TIMES = 20  # or so many, if it is short or the slip repeats, as two real names would
MOST_COMMON = 500  # spellings that others are compared with, so that time grows linearly
DIGITS = re.compile(r"\d+")


class Spelling(Fault):
    name, fault, is_first, by_value = "spelling", "{column} is misspelt in {rows}", True, True
    is_of_cell = True

    meant: Floats  # for each category, the one that it is a slip of, or -1
    common: tuple[int, ...]  # the categories that an unseen one is compared with

    @classmethod
    def fit(cls, sample: "Sample") -> Iterator[Self]:
        for k, texts in sample.texts.items():
            counts = np.bincount(sample.codes[k][0], minlength=len(texts))
            keys = [*map(category_key, texts)]
            common = [
                code
                for code in np.flatnonzero(counts >= TIMES)[:MOST_COMMON].tolist()
                if len(keys[code]) > 1 and re.search(r"[^\W\d]", keys[code])
            ]
            if not common or 2 * counts[counts >= TIMES].sum() < len(sample):
                continue
            if (meant := _find_slips(keys, counts, common)) is not None:
                meant[_vouched(sample, k, meant != NONE)] = NONE
                named = getattr(sample.columns[k], "text")  # noqa: B009
                sure = [
                    code
                    for code in common
                    if meant[code] == NONE and counts[code] >= DOUBTFUL_TIMES and named(code)
                ]
                yield cls(column=k, meant=meant.astype(np.float64), common=tuple(sure))

    def reader(self, columns: Sequence[Column]) -> Reader:
        return Memo(lambda cell: float(self._meant(columns[self.column], cell) != NONE))

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        meant = self.expected(cells, row, column)
        remark = f": probably {quote(meant)}" if meant else " (probably misspelt)"
        return cells.words(column, row), remark

    def expected(self, cells: Cells, row: int, column: int) -> str | None:
        categories = cells.columns[column]
        assert isinstance(categories, CategoryColumn)
        return categories.text(self._meant(categories, cells.cell(column, row)))

    def _meant(self, column: Column, cell: object) -> int:
        assert isinstance(column, CategoryColumn)
        if (code := column.reader.read(cell)) < len(self.meant):
            return int(self.meant[int(code)])
        key, keys = category_key(cell), column.keys
        return next((it for it in self.common if is_slip(key, str(keys[it]))), NONE)


def is_slip(a: str, b: str) -> bool:
    """Tell whether a could be b mistyped, and not another number, size or grade."""
    if not a or abs(len(a) - len(b)) > 2:
        return False
    most = 1 if len(b) < 10 else 2
    if edits(a, b, most) <= most:
        return DIGITS.sub("", a) != DIGITS.sub("", b)
    if len(a) == len(b):  # one character misread throughout
        misread = [pair for pair in zip(a, b, strict=True) if pair[0] != pair[1]]
        return len({*misread}) == 1 and len(b) >= 3 * len(misread) and not misread[0][0].isdigit()
    return False


def _find_slips(keys: list[str], counts: Ints, common: list[int]) -> Ints | None:
    """Return what each category is a slip of, or None if even common ones are near each other."""
    letters = np.zeros((len(keys), 32), np.int8)
    points = np.frombuffer("".join(keys).encode("utf-32-le", "replace"), np.uint32)
    np.add.at(letters, (np.arange(len(keys)).repeat([*map(len, keys)]), points % 32), 1)
    meant, n_crowded = np.full(len(keys), NONE), 0
    for code in common:
        if meant[code] != NONE:
            continue
        key, count = keys[code], counts[code]
        apart = np.abs(letters[code + 1 :] - letters[code]).sum(1, dtype=np.int16)
        close = code + 1 + np.flatnonzero(apart <= max(2, min(2 * len(key) // 3, 20)))
        close = close[np.argsort(apart[close - code - 1], kind="stable")[:200]]
        near = [other for other in close.tolist() if is_slip(keys[other], key)]
        n_crowded += any(counts[other] >= TIMES and count < TIMES * counts[other] for other in near)
        if n_crowded > len(common) / 10:
            return None
        for other in near:
            is_doubtful = len(key) <= 4 or (counts[other] > 2 and len(near) < 3)
            if count >= counts[other] * (DOUBTFUL_TIMES if is_doubtful else TIMES):
                meant[other] = code if meant[other] == NONE else meant[other]
    return meant


def _vouched(sample: "Sample", column: int, is_suspect: np.ndarray) -> Ints:
    """Return the suspects that all rows of some key share: one town's "AK" is no slip of "AL"."""
    codes, n_codes = sample.codes[column]
    rows = np.flatnonzero(is_suspect[codes])
    is_vouched = np.zeros(len(rows), bool)
    for k, (keys, _) in sample.partners.items() if len(rows) else ():
        if k != column:
            pairs = keys[rows] * n_codes + codes[rows]
            _, which, together = np.unique(pairs, return_inverse=True, return_counts=True)
            sizes = np.bincount(keys)[keys[rows]]
            is_vouched |= (sizes > 1) & (together[which] >= 0.9 * sizes)
    votes = np.bincount(codes[rows], np.where(is_vouched, 1, -1), n_codes)
    return np.flatnonzero(votes > 0)
