"""Finds tight groups of rows that lie far from the rest.

A cluster is an ellipsoid of rows with empty space around it. It is a group if it is also much
tighter than the cluster that a typical row lives in, and lies outside the other rows.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isoforest.detectors.auto.columns import LARGEST_ORDINARY, NORMAL_SPREAD

MOST_ROWS, MOST_COLUMNS, MOST_CELLS = 1024, 512, 2**17  # that are searched
SEEDS, ATTEMPTS = 128, 32
FEWEST_MEMBERS, SMALLEST_SHARE, LARGEST_SHARE = 10, 0.033, 0.45
LARGE_SHARE = 0.18
GAP = 1.4  # how much further from its centre the other rows are than a cluster's own
FEWEST_LEVELS = 10  # a column with fewer distinct values is a code or a small count
REMOTENESS = 1.55  # its near edge's distance from the others' median, over their far edge's


class Cluster(NamedTuple):
    centre: NDArray[np.float64]
    weights: NDArray[np.float64]  # one over each half-axis
    members: NDArray[np.bool_]
    columns: tuple[int, ...] = ()  # those that set it apart

    @property
    def is_large(self) -> bool:
        """Whether it holds so many rows that it may be a legitimate minority."""
        return self.members.mean() > LARGE_SHARE

    @property
    def tightness(self) -> float:
        """The largest radius, over the typical one, at which it is a group."""
        return 0.9 if self.is_large else 0.75


def find_groups(rows: NDArray[np.float32]) -> tuple[list[Cluster], bool]:
    """Return the groups, and whether most rows lie in clusters. The rows are in random order."""
    chosen = np.arange(0, rows.shape[1], -(-rows.shape[1] // MOST_COLUMNS))
    searched = rows[: min(MOST_CELLS // len(chosen), MOST_ROWS), chosen].astype(np.float64)
    clusters = _clusters(searched) if _sizes(len(searched)).size else []
    loose = _outside(clusters, len(searched))
    clustered = bool(loose.mean() < 0.5)

    # Squashing shrinks the outermost of many clusters, which would pass for tight.
    points = np.sinh(np.clip(searched, -50, 50)) if clustered else searched
    radii = np.empty(len(searched))
    for members in [loose, *(cluster.members for cluster in clusters)]:
        if members.any():
            radii[members] = _radius(points[members])
    tight = [
        cluster
        for cluster in clusters
        if radii[cluster.members][0] < cluster.tightness * np.median(radii[~cluster.members])
    ]

    groups = []
    for cluster in _remote(tight, searched):
        centre, weights = np.zeros((2, rows.shape[1]))
        centre[chosen], weights[chosen] = cluster.centre, cluster.weights
        members = _reach(rows, centre, weights) <= 1
        columns = tuple(chosen[list(cluster.columns)].tolist())
        groups.append(Cluster(centre, weights, members, columns))
    return groups, clustered


def _remote(clusters: list[Cluster], rows: NDArray[np.float64]) -> list[Cluster]:
    """Return those that lie far from the rows that are in none of them, with their columns."""
    others = rows[_outside(clusters, len(rows))]
    if 2 * len(others) <= len(rows):
        return []
    # Each value of a code is apart from the others, which does not make its rows a flood.
    graded = np.count_nonzero(np.diff(np.sort(rows, axis=0), axis=0), axis=0) >= FEWEST_LEVELS
    remote = [
        cluster._replace(columns=tuple(columns))
        for cluster in clusters
        if (columns := _remote_columns(rows[cluster.members], others, graded))
    ]
    # One that drops out joins the others, and may bring them close to the next.
    return remote if len(remote) == len(clusters) else _remote(remote, rows)


def _outside(clusters: list[Cluster], n_rows: int) -> NDArray[np.bool_]:
    return ~np.any([np.zeros(n_rows, bool), *(cluster.members for cluster in clusters)], axis=0)


def _clusters(rows: NDArray[np.float64]) -> list[Cluster]:
    """Return clusters that do not overlap, grown from the rows with the clearest gap near them."""
    around = (np.sort(_reach(rows, seed)) for seed in rows[:SEEDS])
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
    reach = _reach(rows, centre, 1 / NORMAL_SPREAD)
    members = reach <= _widest_gap(np.sort(reach))[1]
    for step in range(5):
        centre = np.median(rows[members], axis=0)
        # The farther half holds no members, even while the cut has found only some of them.
        others = rows[reach >= np.median(reach)]
        weights = 1 / _spread(others)
        if step >= 2:
            # A gap in a few columns is blurred by the others, unless those few count for more.
            emphasis = np.minimum(1 + np.abs(centre - others.mean(axis=0)) * weights, 6)
            weights *= emphasis / emphasis.mean()
        reach = _reach(rows, centre, weights)
        gap, radius = _widest_gap(np.sort(reach))
        members = reach <= radius
        if step and gap >= GAP and members.sum() in _sizes(len(rows)):
            return Cluster(centre, weights / radius, members)
    return None


def _sizes(n_rows: int) -> NDArray[np.intp]:
    """Return the sizes that a cluster may have."""
    fewest = max(FEWEST_MEMBERS, int(SMALLEST_SHARE * n_rows))
    return np.arange(fewest, int(LARGEST_SHARE * n_rows) + 1)


def _widest_gap(distances: NDArray[np.float64]) -> tuple[float, float]:
    """Return the largest ratio across a gap in sorted distances, and a radius within that gap.

    A few rows on either side may stray into the gap.
    """
    n = len(distances)
    sizes = _sizes(n)
    blur = NORMAL_SPREAD / 3  # keeps the ratio finite for identical rows
    inner, outer = distances[sizes - 1 - sizes // 50] + blur, distances[sizes + n // 100] + blur
    best = np.argmax(outer / inner)
    inner, outer = inner[best], outer[best]
    return outer / inner, min((inner + outer) / 2, 2 * inner) - blur / 2


def _remote_columns(
    own: NDArray[np.float64], others: NDArray[np.float64], graded: NDArray[np.bool_]
) -> list[int]:
    """Return the columns in which `own` rows are most unlike the others; none if not far."""
    middle, spread = np.median(others, axis=0), _spread(others)
    offset = (np.median(own, axis=0) - middle) / spread
    direction = offset * graded / spread
    median, far_edge = np.quantile((others * direction).sum(axis=1), [0.5, 0.98])
    near_edge = np.quantile((own * direction).sum(axis=1), 0.05)
    if near_edge - median <= REMOTENESS * (far_edge - median):
        return []
    sizes = np.minimum(np.abs(offset), 10)
    order = np.argsort(-np.abs(offset), kind="stable")
    return order[sizes[order] >= min(sizes.max() / 2, 3)].tolist()


def _reach(
    rows: NDArray[np.floating], centre: NDArray[np.float64], weights: ArrayLike = 1.0
) -> NDArray[np.float64]:
    """Return each row's weighted Euclidean distance from `centre`."""
    return np.sqrt(np.square((rows - centre) * weights).sum(axis=1))


def _radius(rows: NDArray[np.float64]) -> float:
    return np.median(_reach(rows, np.median(rows, axis=0)))


def _spread(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    spread = np.clip(rows, -LARGEST_ORDINARY, LARGEST_ORDINARY).std(axis=0)
    return np.maximum(spread, NORMAL_SPREAD / 4)
