"""An id, a code or an address that breaks its column's format."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

from isoforest._native._cells import Reader
from isoforest._native._text import Memo, ShapeReader, shape_of
from isoforest.checks.check import Fault
from isoforest.checks.periods import MONTHS
from isoforest.columns.cells import Cells
from isoforest.columns.column import Column

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample

WORDS, DIGITS, LENGTHS, MARKS, EMAIL = range(5)  # the levels of a shape; see cell_shape.h
MOST_SHAPES = {WORDS: 12, DIGITS: 1, LENGTHS: 1, MARKS: 6, EMAIL: 1}  # that can be usual
# How many times commoner the last usual shape is than the next. Natural variety has no such gap:
# the lengths of numbers, for one, thin out tenfold at each step.
GAP = {WORDS: 12, DIGITS: 25, LENGTHS: 25, MARKS: 12, EMAIL: 5}
FEWEST_VALUES = 10  # that must differ within the usual shapes, for them to be a format
MEANT = 20  # rows, in which one value or one wording is no slip
NEAR_A_POWER = re.compile(r"(?<!\d)(?:1[0-2]\d*|([89])\d*)")  # just over one, or just under
A_MONTH = re.compile(rf"(?<![a-z])({'|'.join(MONTHS)})(?![a-z])")
COUNTER = re.compile(r"(?<!\d)([1-9]\d{0,17})$")


class Format(Fault):
    """A format is a few shapes that most cells have, where every other shape is far rarer."""

    name, fault, is_first = "format", "{column} breaks its format in {rows}", True
    is_of_cell = True

    levels: tuple[int, ...]
    shapes: tuple[str, ...]  # the usual ones, each at its level
    meant: tuple[int, ...]  # categories that are too common to be slips

    @classmethod
    def fit(cls, sample: "Sample") -> Iterator[Self]:
        for k in sample.of("category", "id", "text"):
            counts = Counter(sample.spellings(k))
            usual = [
                (level, shape)
                for level in MOST_SHAPES
                for shape in _grown(_usual_shapes(counts, level), counts, level, sample.total_rows)
            ]
            if usual:
                levels, shapes = zip(*usual, strict=True)
                codes = Counter(sample.codes[k][0].tolist() if k in sample.codes else ())
                check = cls(column=k, levels=levels, shapes=shapes, meant=())
                breaks = check._shapes.read
                meant = (
                    c for c, n in codes.items() if n >= MEANT and breaks(sample.texts[k][c]) > 0
                )
                check.meant = tuple(sorted(meant))
                yield check

    def reader(self, columns: Sequence[Column]) -> Reader:
        if columns[self.column].kind != "category":
            return self._shapes
        code = columns[self.column].reader.read
        return Memo(lambda cell: 0.0 if code(cell) in self.meant else self._shapes.read(cell))

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        return cells.words(column, row), f" (not {self.expected(cells, row, column)})"

    def expected(self, cells: Cells, row: int, column: int) -> str:
        text, found = str(cells.cell(column, row)), dict[int, list[str]]()
        for level, shape in zip(self.levels, self.shapes, strict=True):
            found.setdefault(level, []).append(shape)
        if EMAIL in found:
            return "an e-mail address"
        broken = [level for level, usual in found.items() if shape_of(text, level) not in usual]
        level = DIGITS if DIGITS in broken else min(broken, default=min(found))
        shape = found[level][0]
        if level == DIGITS and len(found.get(WORDS, ())) == 1:  # with its words, as in inv-999
            numbers = iter(shape_part for shape_part in _runs_of_nines(shape))
            shape = "".join(next(numbers, "9") if c == "9" else c for c in found[WORDS][0])
        return f"of the form {shape.encode('latin-1').decode(errors='ignore').upper()}"

    @cached_property
    def _shapes(self) -> ShapeReader:
        return ShapeReader(self.levels, self.shapes)


def _runs_of_nines(shape: str) -> list[str]:
    return "".join(c if c == "9" else " " for c in shape).split()


def _usual_shapes(counts: Counter[str], level: int) -> list[str]:
    """Return the shapes above the gap, or none if the column has no format at this level."""
    rows, values = Counter[str](), Counter[str]()
    for text, count in counts.items():
        shape = shape_of(text, level)
        rows[shape] += count
        values[shape] += 1
    ranked = [*rows.most_common(MOST_SHAPES[level] + 1), ("", 0)]
    for n in range(1, min(MOST_SHAPES[level], len(rows)) + 1):
        usual = [shape for shape, _ in ranked[:n]]
        last, first_other = ranked[n - 1][1], max(ranked[n][1], 1)
        # Words may be put in many ways, so any way that many rows share is usual.
        is_wordy = level == WORDS or (level == MARKS and " " in usual[0])
        if is_wordy and first_other >= MEANT:
            continue
        if last >= GAP[level] * first_other or (
            is_wordy and n > 1 and last >= 3 * first_other and last >= MEANT
        ):
            break
    else:
        return []
    is_format = (
        # A cell that lists several values has each in the format.
        not any(" " in shape and set(shape.split()) <= set(usual) for shape in rows)
        and 2 * sum(rows[shape] for shape in usual) > rows.total()
        and sum(values[shape] for shape in usual) >= FEWEST_VALUES
        and _is_telling(usual, level)
        # One value's shape could give it away, and words that few values share are no pattern.
        and (level != WORDS or min(values[shape] for shape in usual) >= FEWEST_VALUES)
    )
    return usual if is_format else []


def _grown(usual: list[str], counts: Counter[str], level: int, n_rows: int) -> list[str]:
    """Add the shapes that time will bring: other months' names, and numbers with another digit."""
    if level == WORDS:
        return [
            *dict.fromkeys(A_MONTH.sub(month, it) for it in usual for month in (r"\g<0>", *MONTHS))
        ]
    if not usual or level not in (DIGITS, LENGTHS):
        return usual
    votes: dict[str, list[bool]] = {}
    for text in counts:
        if (shape := shape_of(text, level)) not in usual:
            before = (
                f"{text[: it.start()]}{'9' * (len(it[0]) + (1 if it[1] else -1))}{text[it.end() :]}"
                for it in NEAR_A_POWER.finditer(text)
            )
            votes.setdefault(shape, []).append(any(shape_of(it, level) in usual for it in before))
    grown = [shape for shape, it in votes.items() if sum(it) >= max(2, 0.8 * len(it))][:3]
    # A counter that is near the next power will pass it.
    ends = sorted((int(it[1]), text) for text in counts if (it := COUNTER.search(text)))
    if len(ends) >= 0.9 * len(counts):
        (low, _), (high, text) = (ends[int(q * len(ends))] for q in (0.01, 0.99))
        if high - low <= 2 * n_rows and str(high)[0] == "9":
            grown.append(shape_of(text + "0", level))
    return [*dict.fromkeys([*usual, *grown])]


def _is_telling(usual: list[str], level: int) -> bool:
    """Tell the shapes of codes from those of plain words, which may hold any mark."""
    if level == EMAIL:
        return usual == ["x@x.x"]
    if level == WORDS and any("@" in shape for shape in usual):
        return False
    return level == LENGTHS or all("9" in shape for shape in usual)
