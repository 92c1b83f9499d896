"""Chooses the ordinary rows that every other row is measured against.

The mean distance to the nearest of a few random rows acts as the distance to a far neighbour: a
small cluster of anomalies is absent from most sets, and so cannot vouch for itself.
"""

import numpy as np
from numpy.typing import NDArray

from isoforest._native import _auto
from isoforest.detectors.auto.columns import LARGEST_ORDINARY, NORMAL_SPREAD

ORDINARY_SHARE = 0.85


def fit_anchors(
    values: NDArray[np.float32], clustered: bool, rng: np.random.Generator
) -> tuple[NDArray[np.int16], NDArray[np.float64], float, float]:
    """Return the anchors, each row's distance to them, and the usual distance and its unit."""
    grid = _auto.on_grid(values)
    anchors, distances = _draw(grid, np.arange(len(grid)), rng)
    # Draw again without the strangest rows, unless that would drop one cluster of many by chance.
    if not clustered:
        ordinary = np.flatnonzero(distances <= np.quantile(distances, ORDINARY_SHARE))
        anchors, distances = _draw(grid, ordinary, rng)

    # Where rows lie along a line or on a few points, their distances hardly vary. The unit then
    # follows the data's extent, so that the ends of the line are not outliers.
    rows = grid / _auto.GRID
    sizes = np.abs(rows).sum(axis=1)
    extent = np.clip(rows, -LARGEST_ORDINARY, LARGEST_ORDINARY).std(axis=0)
    parts = [_lower_spread(distances), 0.2 * _lower_spread(sizes), 0.7 * extent.mean()]
    unit = max(np.sqrt(np.square(parts).sum()), NORMAL_SPREAD / 10)
    return anchors, distances, float(np.median(distances)), unit


def _draw(
    rows: NDArray[np.int16], ordinary: NDArray[np.intp], rng: np.random.Generator
) -> tuple[NDArray[np.int16], NDArray[np.float64]]:
    """Return anchors drawn from `ordinary`, and the distances that `rows` would have if new."""
    size = np.clip(len(ordinary) // 4, 1, _auto.SET_SIZE)
    sets = np.array([rng.choice(ordinary, size, replace=False) for _ in range(_auto.SETS)])
    sets = sets[:, np.arange(_auto.SET_SIZE) % size]
    anchors = np.ascontiguousarray(rows[sets].T)

    absent = np.ones((len(rows), _auto.SETS), bool)
    absent[sets, np.arange(_auto.SETS)[:, None]] = False
    # A set that holds the row itself adds 0, and is not counted.
    total = _auto.sum_of_nearest(rows, anchors) / _auto.GRID
    return anchors, total / np.maximum(absent.sum(axis=1), 1)


def _lower_spread(values: NDArray[np.float64]) -> float:
    """Estimate a standard deviation from the lower half, where there are no outliers."""
    quartile, median = np.quantile(values, [0.25, 0.5])
    return (median - quartile) / 0.674
