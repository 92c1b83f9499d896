"""A date that is years from the rest."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

import numpy as np

from isoforest.checks.check import Ints
from isoforest.checks.range import Range
from isoforest.checks.rules import Tail
from isoforest.checks.tails import in_order, tails, usual_span
from isoforest.columns import wording
from isoforest.columns.cells import Cells, Floats
from isoforest.columns.column import DAY, Column

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample

YEAR = 365.25 * DAY


class Date(Range):
    """A model stays in use for years, so the five after the last date are no surprise to it."""

    name, fault = "date", "{column} is far too {cause} in {rows}"

    @classmethod
    def fit(cls, sample: "Sample") -> Iterator[Self]:
        for k in sample.of("time"):
            times = plausible(sample.sound[k])
            low, high = tails(times, 0).values()
            # Where nearly all have one date, a stray one would pass for the tail.
            early, late = (min(it.decade, 3 * (high.edge - low.edge)) for it in (low, high))
            yield cls(
                column=k,
                low=Tail(low.edge, max(early, YEAR), 2.0),
                high=Tail(high.edge + 5 * YEAR, max(late, 5 * YEAR), 2.0),
                usual=np.c_[list(usual_span(times))],
            )

    def span(self, column: Column, low: float, high: float) -> str:
        return wording.span(wording.date(low), wording.date(high))

    def causes(self, cells: Cells, rows: Ints) -> dict[str, Ints]:
        return dict(zip(("early", "late"), super().causes(cells, rows).values(), strict=True))


def plausible(values: Floats) -> Floats:
    """Return sorted times without the likes of 1970-01-01, which are often too many for a tail."""
    times = in_order(values)
    first, last = np.quantile(times, [0.25, 0.75], method="nearest")
    reach = max(10 * (last - first), 10 * YEAR)
    return times[(first - reach <= times) & (times <= last + reach)]
