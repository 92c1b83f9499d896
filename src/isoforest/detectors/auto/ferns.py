"""Grows ferns: isolation trees that make the same cut at every node of a level.

A fern's cuts part the space into cells, and a row is strange if its cells are rare, as in RS-Hash
(Sathe and Aggarwal, 2016). They rank rows as an isolation forest does, in a fraction of its time.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest._native import _auto
from isoforest.detectors.auto.anchors import CROWD, PARTY, distinct
from isoforest.detectors.auto.columns import UNSQUASHED

N_FERNS = 64  # more would steady the scores, and slow them
RANGE_ROWS = 256  # a cut falls evenly within the range of so many rows, as an isolation tree's does
NAT = 45  # the rarity of a cell that is e times emptier, so that every rarity fits a byte


def fit_ferns(
    levels: NDArray[np.uint8], ordinary: NDArray[np.bool_], rng: np.random.Generator
) -> tuple[dict[str, Any], NDArray[np.float64]]:
    """Return the ferns' arrays, which count the `ordinary` rows, and each row's sum of rarities."""
    by_column = np.ascontiguousarray(levels.T)
    n_rows, shape = len(levels), (N_FERNS, _auto.CUTS)
    varying = np.flatnonzero(by_column.min(axis=1) < by_column.max(axis=1))
    # Each column has its turn before any has a second.
    columns = rng.permutation(np.resize(rng.permutation(varying), shape).ravel()).reshape(shape)
    seen = by_column[columns[..., None], rng.integers(n_rows, size=(N_FERNS, 1, RANGE_ROWS))]
    low, high = UNSQUASHED[seen.min(axis=2)], UNSQUASHED[seen.max(axis=2)]
    cuts = np.searchsorted(UNSQUASHED, low + rng.random(shape) * (high - low), "right") - 1
    cuts = cuts.astype(np.uint8)

    cells = np.zeros((N_FERNS, n_rows), np.uint8)
    for k in range(_auto.CUTS):
        cells += cells + (by_column[columns[:, k]] > cuts[:, k, None])
    # A cell of one or two rows would show where they are, and so passes for empty.
    first, copies = distinct(levels[ordinary])
    counted = cells[:, np.flatnonzero(ordinary)[first]]
    counts, shown = (
        np.array([np.bincount(fern, weights, _auto.CELLS) for fern in counted])
        for weights in (copies[first], np.where(copies[first] < CROWD, 1.0, PARTY))
    )
    counts[shown < PARTY] = 0

    prior = n_rows / _auto.CELLS + 2
    logs = _auto.log((n_rows + prior) / (counts + prior))
    rarities = np.rint(logs * NAT).astype(np.uint8)
    arrays = {"fern_columns": columns, "fern_cuts": cuts, "fern_rarities": rarities}
    return arrays, np.sum([*map(np.take, rarities, cells)], axis=0, dtype=np.float64)
