"""Finds tight groups of rows that lie far from the rest.

A cluster is an ellipsoid of rows with empty space around it. It is a group if it is also much
tighter than the cluster that a typical row lives in, and lies outside the other rows.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from isoforest.detectors.auto.columns import LARGEST_ORDINARY, NORMAL_SPREAD

SEARCHED_ROWS, SEEDS, ATTEMPTS = 1024, 128, 48
FEWEST_MEMBERS, SMALLEST_SHARE, LARGEST_SHARE = 10, 0.03, 0.45
GAP = 1.4  # how much further from its centre the other rows are than a cluster's own
TIGHTNESS = 0.8  # a group's radius over the typical one, at most
REMOTENESS = 1.7  # its distance from the others' median over their 98th percentile's, at least


class Cluster(NamedTuple):
    centre: NDArray[np.float64]
    weights: NDArray[np.float64]  # one over each half-axis
    members: NDArray[np.bool_]
    columns: tuple[int, ...] = ()  # those that set it apart


def find_groups(rows: NDArray[np.float32]) -> list[Cluster]:
    """Return the groups among squashed rows that are in random order."""
    searched = rows[:SEARCHED_ROWS].astype(np.float64)
    if len(searched) * LARGEST_SHARE < FEWEST_MEMBERS:
        return []
    # Each value of a flag or of a one-hot code is apart from the others, which makes it no flood.
    graded = ((searched > searched.min(axis=0)) & (searched < searched.max(axis=0))).any(axis=0)
    clusters = _clusters(searched)

    radii = np.empty(len(searched))
    loose = np.ones(len(searched), bool)
    for cluster in clusters:
        radii[cluster.members] = _radius(searched[cluster.members])
        loose &= ~cluster.members
    if loose.any():
        radii[loose] = _radius(searched[loose])
    tight = [c for c in clusters if radii[c.members][0] < TIGHTNESS * np.median(radii[~c.members])]

    others = searched[~np.any([c.members for c in tight], axis=0)] if tight else searched
    if 2 * len(others) <= len(searched):
        return []
    groups = []
    for centre, weights, _, _ in tight:
        if columns := _remote_columns(centre, others, graded):
            groups.append(Cluster(centre, weights, _reach(rows, centre, weights) <= 1, columns))
    return groups


def _clusters(rows: NDArray[np.float64]) -> list[Cluster]:
    """Return clusters that do not overlap, grown from the rows with the clearest gap near them."""
    around = np.sort(cdist(rows[:SEEDS], rows), axis=1)
    gaps = np.array([_widest_gap(distances)[0] for distances in around])
    clusters, taken, attempts = [], np.zeros(len(rows), bool), 0
    for seed in np.argsort(-gaps, kind="stable"):
        if gaps[seed] < 1.1 or attempts == ATTEMPTS:
            break
        if taken[seed]:
            continue
        attempts += 1
        cluster = _grow(rows, rows[seed])
        if cluster and not (taken & cluster.members).any():
            clusters.append(cluster)
            taken |= cluster.members
    return clusters


def _grow(rows: NDArray[np.float64], centre: NDArray[np.float64]) -> Cluster | None:
    """Cut at the widest gap around `centre`, then recentre and measure in the others' spread."""
    weights = np.full(len(centre), 1 / NORMAL_SPREAD)
    for _ in range(3):
        reach = _reach(rows, centre, weights)
        members = reach <= _widest_gap(np.sort(reach))[1]
        centre = np.median(rows[members], axis=0)
        # The farther half holds no members, even while the cut has found only some of them.
        weights = 1 / _spread(rows[reach >= np.median(reach)])
    reach = _reach(rows, centre, weights)
    gap, radius = _widest_gap(np.sort(reach))
    members = reach <= radius
    if gap < GAP or members.sum() < FEWEST_MEMBERS or members.mean() > LARGEST_SHARE:
        return None
    return Cluster(centre, weights / radius, members)


def _widest_gap(distances: NDArray[np.float64]) -> tuple[float, float]:
    """Return the largest ratio across a gap in sorted distances, and a radius within that gap.

    A few rows on either side may stray into the gap.
    """
    n = len(distances)
    sizes = np.arange(max(FEWEST_MEMBERS, int(SMALLEST_SHARE * n)), int(LARGEST_SHARE * n) + 1)
    blur = NORMAL_SPREAD / 3  # keeps the ratio finite for identical rows
    inner, outer = distances[sizes - 1 - sizes // 50] + blur, distances[sizes + n // 100] + blur
    best = np.argmax(outer / inner)
    inner, outer = inner[best], outer[best]
    return outer / inner, min((inner + outer) / 2, 2 * inner) - blur / 2


def _remote_columns(
    centre: NDArray[np.float64], others: NDArray[np.float64], graded: NDArray[np.bool_]
) -> tuple[int, ...]:
    """Return the columns in which `centre` is most unlike the others, or none if it is not far."""
    middle, spread = np.median(others, axis=0), _spread(others)
    offset = (centre - middle) / spread
    direction = offset * graded
    along = ((others - middle) / spread * direction).sum(axis=1)
    median, high = np.quantile(along, [0.5, 0.98])
    if np.square(direction).sum() - median <= REMOTENESS * (high - median):
        return ()
    sizes = np.minimum(np.abs(offset), 10)
    order = np.argsort(-np.abs(offset), kind="stable")
    return tuple(order[sizes[order] >= min(sizes.max() / 2, 3)].tolist())


def _reach(
    rows: NDArray[np.floating], centre: NDArray[np.float64], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    return cdist(centre[None], rows, w=weights**2)[0]


def _radius(rows: NDArray[np.float64]) -> float:
    return np.median(cdist(np.median(rows, axis=0)[None], rows))


def _spread(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    spread = np.clip(rows, -LARGEST_ORDINARY, LARGEST_ORDINARY).std(axis=0)
    return np.maximum(spread, NORMAL_SPREAD / 4)
