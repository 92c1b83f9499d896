"""Finds tight groups of rows that lie far from the rest.

A cluster is a group if it is much tighter than the cluster that a typical row lives in, and lies
outside the other rows. Rows that are so in one column are a group too, whatever else they hold.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from isoforest._native import _auto
from isoforest.detectors.auto.clusters import (
    LARGE_SHARE,
    Cluster,
    cluster_sizes,
    find_clusters,
    outside,
    reach,
    spread,
)
from isoforest.detectors.auto.columns import NORMAL_SPREAD, fit_scale

MOST_ROWS, MOST_COLUMNS, MOST_CELLS = 1024, 512, 2**17  # that are searched
MOST_COLUMN_GROUPS = 2
FEWEST_LEVELS = 10  # a column with fewer distinct values is a code or a small count

# Remoteness is a group's near edge over the others' far edge, both from the others' median. Width
# is its size over theirs. Pairs are for a small and a large group. One column is weak evidence, so
# it must be more remote; and it is measured before squashing, which narrows what is far out.
REMOTENESS, WIDTH = 1.55, (0.75, 0.9)
COLUMN_REMOTENESS, COLUMN_WIDTH = (1.8, 2.3), (1.3, 0.75)


def group_members(X: NDArray[np.floating], rng: np.random.Generator) -> list[NDArray[np.bool_]]:
    """Return which rows of a matrix, which may hold NaN, are in each of its tight groups."""
    order = rng.permutation(len(X))
    rows = np.ascontiguousarray(X[order], np.float64)
    groups, _ = find_groups(np.nan_to_num(_auto.squash(rows, *fit_scale(rows))))
    return [group.members[np.argsort(order)] for group in groups]


def find_groups(rows: NDArray[np.float32]) -> tuple[list[Cluster], bool]:
    """Return the groups, and whether most rows lie in clusters. The rows are in random order."""
    chosen = np.arange(0, rows.shape[1], -(-rows.shape[1] // MOST_COLUMNS))
    searched = rows[: min(MOST_CELLS // len(chosen), MOST_ROWS), chosen].astype(np.float64)
    clusters = find_clusters(searched)
    clustered = bool(outside(clusters, len(searched)).mean() < 0.5)
    # Squashing shrinks the outermost of many clusters, which would pass for tight.
    found = _remote(_tight(clusters, _unsquashed(searched) if clustered else searched), searched)
    if not clustered:
        found = _with_column_groups(found, searched)

    groups = []
    for cluster in found:
        centre, weights = np.zeros((2, rows.shape[1]))
        centre[chosen], weights[chosen] = cluster.centre, cluster.weights
        members = reach(rows, centre, weights) <= 1
        columns = tuple(chosen[list(cluster.columns)].tolist())
        groups.append(Cluster(centre, weights, members, columns))
    return groups, clustered


def _tight(clusters: list[Cluster], rows: NDArray[np.float64]) -> list[Cluster]:
    """Return those that are narrower than the cluster, or loose crowd, of a typical other row."""
    radii = np.empty(len(rows))
    for members in [outside(clusters, len(rows)), *(cluster.members for cluster in clusters)]:
        if members.any():
            radii[members] = np.median(reach(rows[members], np.median(rows[members], axis=0)))
    return [
        cluster
        for cluster in clusters
        if radii[cluster.members][0] < WIDTH[cluster.is_large] * np.median(radii[~cluster.members])
    ]


def _remote(clusters: list[Cluster], rows: NDArray[np.float64]) -> list[Cluster]:
    """Return those that lie far from the rows that are in none of them, with their columns."""
    others = rows[outside(clusters, len(rows))]
    if 2 * len(others) <= len(rows):
        return _remote(sorted(clusters, key=lambda cluster: cluster.members.sum())[1:], rows)
    # Each value of a code is apart from the others, which does not make its rows a flood.
    graded = np.count_nonzero(np.diff(np.sort(rows, axis=0), axis=0), axis=0) >= FEWEST_LEVELS
    remote = [
        cluster._replace(columns=tuple(columns))
        for cluster in clusters
        if (columns := _remote_columns(rows[cluster.members], others, graded))
    ]
    # One that drops out joins the others, and may bring them close to the next.
    return remote if len(remote) == len(clusters) else _remote(remote, rows)


def _remote_columns(
    own: NDArray[np.float64], others: NDArray[np.float64], graded: NDArray[np.bool_]
) -> list[int]:
    """Return the columns in which `own` rows are most unlike the others; none if not far."""
    middle, unit = np.median(others, axis=0), spread(others)
    offset = (np.median(own, axis=0) - middle) / unit
    direction = offset * graded / unit
    median, far_edge = np.quantile((others * direction).sum(axis=1), [0.5, 0.98])
    near_edge = np.quantile((own * direction).sum(axis=1), 0.05)
    if near_edge - median <= REMOTENESS * _doubt(own) * (far_edge - median):
        return []
    sizes = np.minimum(np.abs(offset), 10)
    order = np.argsort(-np.abs(offset), kind="stable")
    return order[sizes[order] >= min(sizes.max() / 2, 3)].tolist()


def _with_column_groups(groups: list[Cluster], rows: NDArray[np.float64]) -> list[Cluster]:
    """Add the groups that single columns show, while most rows are still in none."""
    loose = outside(groups, len(rows))
    ordered = np.sort(rows[loose], axis=0)
    ends = [(sign, *end) for sign in (1, -1) for end in _remote_ends(sign * ordered[::sign])]
    candidates = []
    for sign, _, column, middle, half_width in sorted(ends, key=lambda end: -end[1]):
        centre, weights = np.zeros((2, rows.shape[1]))
        centre[column], weights[column] = sign * middle, 1 / half_width
        members = np.abs(rows[:, column] - centre[column]) <= half_width
        candidates.append(Cluster(centre, weights, members, (column,)))

    added = []
    for group in candidates:
        if loose[group.members].mean() > 0.5 and np.mean(loose & ~group.members) > 0.5:
            alike = [each for each in candidates if each.members[group.members].mean() > 0.9]
            added.append(group._replace(columns=tuple(each.columns[0] for each in alike)))
            loose &= ~group.members
    # Where columns split the rows in many ways, that is the nature of the data.
    return groups + added if len(added) <= MOST_COLUMN_GROUPS else groups


def _remote_ends(ordered: NDArray[np.float64]) -> Iterator[tuple[float, int, float, float]]:
    """Yield each sorted column whose top values are a group: remoteness, column, centre, radius."""
    n = len(ordered)
    sizes = cluster_sizes(n)
    if not sizes.size:
        return
    # A few rows on either side may stray into the gap.
    below, above = ordered[n - sizes - 1 - n // 200], ordered[n - sizes + sizes // 50]
    for column, widest in enumerate(np.argmax(above - below, axis=0)):
        low, high = below[widest, column], above[widest, column]
        values, cut = ordered[:, column], (low + high) / 2
        own, others = values[values > cut], values[values <= cut]
        if high - low < NORMAL_SPREAD / 4 or len(np.unique(others)) < FEWEST_LEVELS:
            continue
        q1, median, q3, far_edge = _unsquashed(np.quantile(others, [0.25, 0.5, 0.75, 0.98]))
        near_edge, own_q1, own_q3 = _unsquashed(np.quantile(own, [0.05, 0.25, 0.75]))
        is_large = len(own) > LARGE_SHARE * n
        gap = _unsquashed(high) - _unsquashed(low)
        if gap > 0.6 * (q3 - q1) and own_q3 - own_q1 < COLUMN_WIDTH[is_large] * (q3 - q1):
            remoteness = (near_edge - median) / max(far_edge - median, q3 - q1)
            if remoteness > COLUMN_REMOTENESS[is_large] * _doubt(own):
                yield remoteness, column, np.median(own), np.median(own) - cut


def _doubt(members: NDArray[np.float64]) -> float:
    """Return how much more remote so few rows must be, since chance can set a handful apart."""
    return 1 + 3 / len(members)


def _unsquashed(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.sinh(np.clip(values, -50, 50))
