"""Chooses the ordinary places that every row is measured against.

The mean distance to the nearest of a few random rows acts as the distance to a far neighbour: a
small cluster of anomalies is absent from most sets, and so cannot vouch for itself. This is LeSiNN
(Pang, Ting and Albrecht, 2015), also known as aNNE.
"""

import numpy as np
from numpy.typing import NDArray

from isoforest._native import _auto
from isoforest.detectors.auto.columns import quantiles
from isoforest.model.auto import SET_COUNTS

PARTY = 3  # distinct rows behind all that is saved: more would hide each better, and blur the shape
CROWD = 20  # a row that so many rows repeat tells of no one
SET_CELLS = 1024  # sets times columns; more is slower, and in wide tables ranks no better
N_PROBES = 32


def distinct(levels: NDArray[np.uint8]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return where each distinct row first stands, in order, and how many rows equal each row."""
    keys = np.ascontiguousarray(levels).view(f"V{levels.shape[1]}").ravel()
    _, first, kind, counts = np.unique(keys, True, True, True)
    return np.sort(first), counts[kind]


def variety(levels: NDArray[np.uint8], share: float) -> float:
    """Return a quantile of the distance between two random rows, less that of two near ones.

    It is large where rows lie in clusters or along a line, which a set of anchors covers by chance.
    """
    probes = levels[:N_PROBES].astype(np.int16)
    if 2 * len(probes) < N_PROBES:  # so few that one outlier would decide it
        return 0.0
    pairs = [np.abs(probes[k + 1 :] - probe).sum(axis=1) for k, probe in enumerate(probes)]
    near, usual = quantiles(np.concatenate(pairs) * 1.0, 0.03, share)
    return float(usual - near) * _auto.LEVEL / _auto.GRID


def fit_anchors(levels: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.int16]:
    """Return sets of anchors for rows in random order.

    Each anchor is the mean of a party of neighbours, and no row is in two parties, so that no row
    can be worked out from the anchors.
    """
    n_sets = next((n for n in SET_COUNTS if n * levels.shape[1] <= SET_CELLS), min(SET_COUNTS))
    n_anchors = n_sets * _auto.SET_SIZE
    levels = levels[: (PARTY + 1) * n_anchors]
    first, copies = distinct(levels)
    size = min(PARTY, len(first))
    parties = first[_auto.neighbours(levels[first], min(len(first) // size, n_anchors), size)]
    means = np.rint(levels[parties].mean(axis=1)).astype(np.int16)

    # A party is drawn as often as the rows that it stands for ask, as nearly as can be.
    ends = np.cumsum(copies[parties].sum(axis=1))
    set_size = np.clip(len(means) // PARTY, 1, _auto.SET_SIZE)
    n = n_sets * set_size
    drawn = np.searchsorted(ends, (np.arange(n) + rng.random()) * ends[-1] / n, "right")
    sets = rng.permutation(np.minimum(drawn, len(means) - 1)).reshape(set_size, n_sets)
    sets = sets[np.arange(_auto.SET_SIZE) % set_size]
    return (means[sets].transpose(2, 0, 1) - _auto.MIDDLE) * _auto.LEVEL
