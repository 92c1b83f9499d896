"""A category that is a slip of the finger away from a far commoner one."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from isoforest._native._cells import Reader
from isoforest._native._text import Memo, edits
from isoforest.checks.check import Fault, Ints
from isoforest.checks.rules import NONE
from isoforest.columns.cells import Cells, Floats
from isoforest.columns.column import CategoryColumn, Column, category_key
from isoforest.columns.wording import contrasted, plain

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample

TIMES = 4  # a right spelling is at least so many times as common as a slip of it
DOUBTFUL_TIMES = 20  # or so many, if it is short or the slip repeats, as two real names would
MOST_COMMON, MOST_CLOSE = 500, 200  # spellings that are compared, so that time grows linearly
SOME_SLIPS, MANY_SLIPS = 3, 8  # in a column
DIGITS, MARKS = re.compile(r"\d+"), re.compile(r"\W+")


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
                for code in np.flatnonzero(counts > 1)[:MOST_COMMON].tolist()
                if len(keys[code]) > 2 and re.search(r"[^\W\d]", keys[code])
            ]
            if not common or 2 * counts[counts > 1].sum() < len(sample):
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
        codes = np.append(self.meant, self.common)
        if self.meant.ndim != 1 or not ((codes >= NONE) & (codes < len(self.meant))).all():
            raise ValueError("a check of spelling does not match its column")
        return Memo(lambda cell: float(self._meant(columns[self.column], cell) != NONE))

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        if not (meant := self.expected(cells, row, column)):
            return cells.words(column, row), " (probably misspelt)"
        written, meant = contrasted(plain(cells.cell(column, row)), meant)
        return written, f": probably {meant}"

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
    if len(b) >= 8 and sorted(a) == sorted(b):
        return DIGITS.findall(a) == DIGITS.findall(b) and sorted(a.split()) != sorted(b.split())
    most = 1 if len(b) < 10 or a[0] != b[0] else 2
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
    pairs: dict[int, int] = {}  # each near category, with the commonest that it is near
    n_crowded = 0
    for code in (code for code in common if code not in pairs):
        key, count = keys[code], counts[code]
        apart = np.abs(letters[code + 1 :] - letters[code]).sum(1, dtype=np.int16)
        close = np.flatnonzero(apart <= max(2, min(2 * len(key) // 3, 20)))
        close = code + 1 + close[np.argsort(apart[close], kind="stable")[:MOST_CLOSE]]
        near = [other for other in close.tolist() if is_slip(keys[other], key)]
        n_crowded += any(counts[other] >= TIMES and count < TIMES * counts[other] for other in near)
        if n_crowded > np.count_nonzero(counts[common] >= TIMES) / 10:
            return None
        pairs = {other: code for other in near if count >= 2 * counts[other]} | pairs

    # The more slips a column has, the less it takes to believe in one more.
    n_slips = sum(counts[code] >= TIMES * counts[other] for other, code in pairs.items())
    meant = np.full(len(keys), NONE)
    for other, code in pairs.items():
        key, times = keys[code], TIMES
        is_other_word = MARKS.sub("", keys[other]) != MARKS.sub("", key)
        if len(key) <= 4 or (counts[other] > 2 and n_slips < SOME_SLIPS and is_other_word):
            times = DOUBTFUL_TIMES
        elif len(key) >= 8 and counts[other] == 1 and n_slips >= MANY_SLIPS:
            times = 2
        meant[other] = code if counts[code] >= times * counts[other] else NONE
    # A name is no slip if the words that set it apart are in other names too: Chen beside Cohen.
    sound = (key for code, key in enumerate(keys) if code not in pairs or counts[code] > 1)
    words = Counter(word for key in sound for word in key.split())
    for other, code in pairs.items():
        ours, theirs = keys[other].split(), keys[code].split()
        known = [words[word] for word in ours if word not in theirs]
        if len(ours) == len(theirs) > 1 and min(known, default=0) >= 3:
            meant[other] = NONE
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
