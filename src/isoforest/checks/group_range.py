"""A number beyond the range of its category."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from isoforest._native._rules import squash
from isoforest.checks.check import Ints
from isoforest.checks.periods import is_period
from isoforest.checks.range import Range
from isoforest.checks.rules import NONE, Rule
from isoforest.checks.tails import LARGEST, tails
from isoforest.columns.cells import Cells, Floats

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample

FEWEST_IN_GROUP = 5
POOLED_ROWS = 20  # a group's spread leans on that of all the groups as if on so many rows
MOST_TRIALS = 6000  # pairs of a number and a column of categories


class GroupRange(Range):
    """The groups are those that the user named, or else those that explain most of the number."""

    name, fault = "group_range", "{column} is too {cause} for its group in {rows}"
    is_of_cell = False

    group: int
    scaling: Floats  # (2, n_groups): centres and scales. A group too rare to judge has NaN.

    @classmethod
    def fit(cls, sample: "Sample") -> Iterator[Self]:
        numbers = sample.of("number") if sample.codes else []
        partners = list(sample.partners)[: MOST_TRIALS // max(len(numbers), 1) + 2]
        for k in (k for k in numbers if not is_period(sample, k)):
            whole = Range.learn(k, sample.sound[k])
            group = sample.by if sample.by != NONE else _best_group(sample, whole, partners)
            if group != NONE and (check := cls._learn(sample, whole, group)):
                yield check

    @classmethod
    def _learn(cls, sample: "Sample", whole: Range, group: int) -> Self | None:
        rows = np.flatnonzero(np.isfinite(sample.sound[whole.column]))
        values = sample.sound[whole.column, rows].clip(-LARGEST, LARGEST)
        codes, n_codes = sample.codes[group][0][rows], sample.codes[group][1]
        counts = np.bincount(codes, minlength=n_codes)
        known = counts >= FEWEST_IN_GROUP
        if not known.any():
            return None
        by_value = np.argsort(values)
        ordered = values[by_value[np.argsort(codes[by_value].astype(np.int16), kind="stable")]]
        starts, sizes = (np.cumsum(counts) - counts)[known], counts[known]

        def at(share: Any) -> Floats:
            return ordered[starts + np.rint(share * (sizes - 1)).astype(np.intp)]

        low, middle, high = (squash(at(share), whole.knee) for share in (0.15, 0.5, 0.85))
        pooled = np.average(high - low, weights=sizes)
        spread = (sizes * (high - low) + POOLED_ROWS * pooled) / (sizes + POOLED_ROWS)
        least = (whole.high.edge - whole.low.edge) / 100 or 1.0
        scaling, usual = np.full((2, 2, n_codes), np.nan)
        scaling[:, known] = middle, np.maximum(spread, least)
        usual[:, known] = at(np.maximum(0.05, 1 / sizes)), at(1 - np.maximum(0.05, 1 / sizes))
        offsets = (squash(values, whole.knee) - scaling[0, codes]) / scaling[1, codes]
        ends = tails(np.sort(offsets[known[codes]]), 1e-6)
        return cls(
            column=whole.column, **ends, usual=usual, knee=whole.knee, group=group, scaling=scaling
        )

    def rule(self, line: int) -> Rule:
        return super().rule(line)._replace(group=self.group, tables=self.scaling[..., np.newaxis])

    def measured(self, cells: Cells, rows: Any) -> tuple[Any, Any]:
        return cells.values[self.column, rows], cells.values[self.group, rows].astype(np.intp)

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        words, remark = super().describe(cells, row, column)
        return words, f" for {cells.fact(self.group, row)}{remark}"


def _best_group(sample: "Sample", whole: Range, partners: list[int]) -> int:
    """Return the column whose categories explain over half of a number's variance, if any."""
    rows = sample.search[np.isfinite(sample.sound[whole.column, sample.search])]
    scaled = squash(sample.sound[whole.column, rows].clip(-LARGEST, LARGEST), whole.knee)
    tamed = scaled.clip(whole.low.edge, whole.high.edge)
    if not len(rows) or not (width := np.ptp(tamed)):
        return NONE
    tamed = (tamed - tamed.min()) / width
    left = {k: unexplained(tamed, sample.codes[k][0][rows]) for k in partners}
    group = min(left, key=left.__getitem__)
    return group if left[group] <= 0.5 else NONE


def unexplained(values: Floats, codes: Ints) -> float:
    """Return the share of the variance that is left within groups, allowing for their number."""
    counts = np.bincount(codes)
    freedom = len(values) - np.count_nonzero(counts)
    if freedom < len(values) / 2:
        return 1.0
    within = values - (np.bincount(codes, values) / np.maximum(counts, 1))[codes]
    return float(np.square(within).sum() / freedom / values.var())
