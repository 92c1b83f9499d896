"""A category that is rare, where few rows have one as rare."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

import numpy as np

from isoforest.checks.lookup import Lookup
from isoforest.checks.odds import doublings, scores_of_counts
from isoforest.checks.periods import is_period

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample

FEW_CATEGORIES = 10


class Rare(Lookup):
    """The last code is for an unseen category, which is the rarest."""

    name, fault, by_value = "rare", "{column} has a rare value in {rows}", True
    is_of_cell = True

    @classmethod
    def fit(cls, sample: "Sample") -> Iterator[Self]:
        for k, (codes, n_codes) in sample.codes.items():
            counts = np.bincount(codes, minlength=n_codes)
            # The more categories there are, the less of a surprise is one more.
            scores = scores_of_counts(counts, counts) - np.log10(max(n_codes / FEW_CATEGORIES, 1))
            if is_sparse(n_codes, len(codes)):  # as with order numbers, later rows bring new ones
                scores[-1] = scores[counts > 0].max()
            is_judged = not is_period(sample, k)
            tables = np.array(
                [doublings(counts) * is_judged, scores * is_judged, counts / len(codes)]
            )
            yield cls(column=k, tables=tables[:, np.newaxis], n_rows=len(codes))


def is_sparse(n_codes: int, n_rows: int) -> bool:
    """Return whether categories have so few rows each that their counts are mostly chance."""
    return n_codes > max(n_rows / 10, 20)
