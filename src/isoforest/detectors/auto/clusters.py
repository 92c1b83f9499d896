"""Finds clusters: ellipsoids of rows with empty space around them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isoforest.detectors.auto.columns import LARGEST_ORDINARY, NORMAL_SPREAD

SEEDS, ATTEMPTS = 128, 32
FEWEST_MEMBERS, SMALLEST_SHARE, LARGEST_SHARE = 10, 0.033, 0.45
LARGE_SHARE = 0.18
GAP = 1.4  # how much further from its centre the other rows are than a cluster's own


class Cluster(NamedTuple):
    centre: NDArray[np.float64]
    weights: NDArray[np.float64]  # one over each half-axis
    members: NDArray[np.bool_]
    columns: tuple[int, ...] = ()  # those that set it apart

    @property
    def is_large(self) -> bool:
        """Whether it holds so many rows that it may be a legitimate minority."""
        return bool(self.members.mean() > LARGE_SHARE)


def outside(clusters: list[Cluster], n_rows: int) -> NDArray[np.bool_]:
    """Return which rows are in none of the clusters."""
    return ~np.any([np.zeros(n_rows, bool), *(cluster.members for cluster in clusters)], axis=0)


def find_clusters(rows: NDArray[np.float64]) -> list[Cluster]:
    """Return clusters that do not overlap, grown from the rows with the clearest gap near them."""
    if not cluster_sizes(len(rows)).size:
        return []
    around = (np.sort(reach(rows, seed)) for seed in rows[:SEEDS])
    gaps = np.array([_widest_gap(distances)[0] for distances in around])
    clusters, taken, attempts = [], np.zeros(len(rows), bool), 0
    for seed in np.argsort(-gaps, kind="stable"):
        if attempts == ATTEMPTS:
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
    """Cut at the widest gap around `centre`, recentre and reweigh, until the gap is clear."""
    distances = reach(rows, centre, 1 / NORMAL_SPREAD)
    members = distances <= _widest_gap(np.sort(distances))[1]
    for step in range(5):
        centre = np.median(rows[members], axis=0)
        # The farther half holds no members, even while the cut has found only some of them.
        others = rows[distances >= np.median(distances)]
        weights = 1 / spread(others)
        if step >= 2:
            # A gap in a few columns is blurred by the others, unless those few count for more.
            emphasis = np.minimum(1 + np.abs(centre - others.mean(axis=0)) * weights, 6)
            weights *= emphasis / emphasis.mean()
        distances = reach(rows, centre, weights)
        gap, radius = _widest_gap(np.sort(distances))
        members = distances <= radius
        if step and gap >= GAP and members.sum() in cluster_sizes(len(rows)):
            return Cluster(centre, weights / radius, members)
    return None


def cluster_sizes(n_rows: int) -> NDArray[np.intp]:
    """Return the sizes that a cluster may have."""
    fewest = max(FEWEST_MEMBERS, int(SMALLEST_SHARE * n_rows))
    return np.arange(fewest, int(LARGEST_SHARE * n_rows) + 1)


def _widest_gap(distances: NDArray[np.float64]) -> tuple[float, float]:
    """Return the largest ratio across a gap in sorted distances, and a radius within that gap.

    A few rows on either side may stray into the gap.
    """
    n = len(distances)
    sizes = cluster_sizes(n)
    blur = NORMAL_SPREAD / 3  # keeps the ratio finite for identical rows
    inner, outer = distances[sizes - 1 - sizes // 50] + blur, distances[sizes + n // 100] + blur
    best = np.argmax(outer / inner)
    inner, outer = inner[best], outer[best]
    return outer / inner, min((inner + outer) / 2, 2 * inner) - blur / 2


def reach(
    rows: NDArray[np.floating], centre: NDArray[np.float64], weights: ArrayLike = 1.0
) -> NDArray[np.float64]:
    """Return each row's weighted Euclidean distance from `centre`."""
    return np.sqrt(np.square((rows - centre) * weights).sum(axis=1))


def spread(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each column's standard deviation, neither swayed by a wild value nor near 0."""
    deviations = np.clip(rows, -LARGEST_ORDINARY, LARGEST_ORDINARY).std(axis=0)
    return np.maximum(deviations, NORMAL_SPREAD / 4)
