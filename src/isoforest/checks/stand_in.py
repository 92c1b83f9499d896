"""A value such as -999 that stands for a missing one."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

import numpy as np

from isoforest.checks.check import Fault, Ints
from isoforest.checks.rules import Rule
from isoforest.checks.tails import at, in_order
from isoforest.columns.cells import Cells, Floats
from isoforest.columns.column import category_key

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample

NINES = [float(f"{'9' * n}.{'9' * m}") for n in range(2, 11) for m in range(3)]
LIMITS = [2.0**bits - less for bits in (15, 16, 31, 32) for less in (0, 1)]
NUMBERS = np.array([*NINES, *LIMITS, 88, 888, 8888, 97, 98, 997, 998, 9998])
NUMBERS = np.unique([*NUMBERS, *-NUMBERS, -9, -1])
WORDS = {"n/a", "#n/a", "null", "nan", "?", "??", "???", "-", "--", "#ref!", "#value!", "undefined"}
# In more rows than this, it is simply how the column writes a blank.
MOST_NUMBERS, MOST_WORDS = 0.45, 0.01


class StandIn(Fault):
    name, fault, is_first = "stand_in", "{column} is {cause} in {rows}", True
    is_of_cell = True

    value: float
    text: str

    @classmethod
    def fit(cls, sample: "Sample") -> Iterator[Self]:
        for k in sample.of("number"):
            for value in _far_codes(in_order(sample.values[k])):
                # One product may well cost 999.
                excuse = value > 0 and sample.excuse(sample.values[k] == value, sample.of("number"))
                if not excuse:
                    yield cls(column=k, value=value, text=f"{value:.15g}")
        for k, texts in sample.texts.items():
            for code, text in enumerate(texts):
                is_word = len(text) < 12 and category_key(text) in WORDS
                if is_word and np.mean(sample.values[k] == code) <= MOST_WORDS:
                    yield cls(column=k, value=float(code), text=text)

    def rule(self, line: int) -> Rule:
        return Rule("equal", self.column, value=self.value, score=self.score)

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        return cells.words(column, row), " (probably a stand-in for a missing value)"

    def expected(self, cells: Cells, row: int, column: int) -> str:
        return "a real value, or a blank"

    def causes(self, cells: Cells, rows: Ints) -> dict[str, Ints]:
        return {self.text: rows}


def _far_codes(numbers: Floats) -> Iterator[float]:
    """Yield the customary stand-ins among sorted numbers that have nothing else near them."""
    counts = np.searchsorted(numbers, NUMBERS, "right") - np.searchsorted(numbers, NUMBERS)
    if not counts.any():
        return
    rest = numbers[~np.isin(numbers, NUMBERS)]
    n_levels = np.count_nonzero(np.diff(rest)) + 1
    if n_levels < 3:
        return
    low, high = at(rest, 0.005), at(rest, 0.995)
    for value, count in zip(NUMBERS[counts > 0].tolist(), counts[counts > 0].tolist(), strict=True):
        is_far = value > 2 * high - low or value < 2 * low - high
        is_negative = value < 0 <= low and (value < -1 or n_levels >= 10)
        n_near = np.ptp(np.searchsorted(rest, [value / 2, value * 2]))
        if (is_far or is_negative) and n_near <= count / 5 and count <= MOST_NUMBERS * len(numbers):
            yield value
