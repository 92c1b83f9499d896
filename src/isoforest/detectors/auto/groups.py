"""Finds groups: many rows that are tight and far from the rest, or all but identical.

A group is an ellipsoid of rows with a clear gap around it, where a typical row has no such gap.
The search starts from the points with the clearest gaps, and fits an ellipsoid to each.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoforest._native import _auto
from isoforest.detectors.auto.columns import (
    FEWEST_LEVELS,
    HIGH,
    LARGE_SHARE,
    LARGEST_ORDINARY,
    LOW,
    NORMAL_SPREAD,
    SHOULDER,
    fit_scale,
    for_exact_products,
    quantiles,
)

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

MOST_ROWS, MOST_CELLS = 1024, 2**17  # that are searched
N_PROBES, ATTEMPTS = 128, 8  # rows that are looked around, and starts that are followed up
FEWEST_MEMBERS, SMALLEST_SHARE, LARGEST_SHARE = 10, 0.03, 0.45
STRAYS = 0.02  # the share of a group, or of the other rows, that may lie on the wrong side
GAP = 1.4  # how much further from a group's centre the other rows are than its own
TIGHT = 0.75  # a large group's greatest width over the other rows'; a small one's is the inverse
REMOTE = 1.7  # how much further from the others' median its near edge is than their far edge
CHANCE = 0.05  # of an alike group's size; fewer rows than that agree as closely with any other row
# The least width of an ellipsoid, and the step of its centre. That of a far group is saved, and so
# must be too coarse to give back a row that its members repeat.
COARSE, FINE = NORMAL_SPREAD / 4, NORMAL_SPREAD / 1000


class Ellipsoid(NamedTuple):
    centre: Floats
    weights: Floats  # one over each half-axis
    members: Mask
    columns: tuple[int, ...] = ()  # those that set it apart, the most telling first

    @property
    def is_large(self) -> bool:
        return bool(self.members.mean() > LARGE_SHARE)


def group_members(X: NDArray[np.floating], rng: np.random.Generator) -> list[Mask]:
    """Return which rows of a matrix are in each of its groups, whether alike or far."""
    order = rng.permutation(len(X))
    rows = np.ascontiguousarray(X[order], np.float64)
    if not rows.size:
        return []
    # An amount has little room below its median, so there far is measured by ratio.
    [median] = quantiles(rows, 0.5)
    small = (rows > 0) & (rows < median) & ~(rows < 0).any(axis=0)
    with np.errstate(all="ignore"):
        scaled = np.where(small, median * (1 + _auto.log(np.where(small, rows / median, 1))), rows)
    groups = find_groups(rows, _auto.squash(scaled, *fit_scale(scaled[:MOST_ROWS])), alike=True)
    return [group.members[np.argsort(order)] for group in groups]


def find_groups(rows: Floats, values: NDArray[np.float32], alike: bool = False) -> list[Ellipsoid]:
    """Return groups that do not overlap, given rows in random order and their squashed values."""
    n = min(len(rows), MOST_ROWS)
    n_levels = 1 + np.count_nonzero(np.diff(np.sort(values[:n], axis=0), axis=0) > 0, axis=0)
    graded = np.flatnonzero(n_levels >= FEWEST_LEVELS)
    if not len(graded) or not len(_sizes(n, LARGEST_SHARE)):
        return []
    n = min(n, max(MOST_CELLS // len(graded), MOST_ROWS // 4))
    graded = graded[:: -(-len(graded) * n // MOST_CELLS)]
    filled = np.nan_to_num(values[:n, graded]).astype(np.float64)
    idle = ~(np.abs(rows[:n, graded]) > 0)  # where nothing happened, rows are alike by nature

    found: list[Ellipsoid] = []
    for least in (FINE, COARSE) if alike else (COARSE,):
        free = outside(found, n)
        tried, attempts = ~free, 0
        for members in _starts(filled, least):
            if tried[members].mean() > 0.5:
                continue
            if (attempts := attempts + 1) > ATTEMPTS:
                break
            tried |= members
            group = _settle(filled, members, least)
            if group is None or free[group.members].mean() < 0.5:
                continue
            tried |= group.members
            others = filled[free & ~group.members]
            busy = idle[group.members].mean(axis=0) < 0.5
            tell = _far_columns if least == COARSE else _alike_columns
            if 2 * len(others) > n and (
                columns := tell(group, filled[group.members], others, busy)
            ):
                found.append(group._replace(columns=tuple(graded[columns].tolist())))
                free &= ~group.members

    # Where columns split the rows in many ways that cross each other, that is the data's nature.
    if sum(not outside(found[:k], n)[group.members].all() for k, group in enumerate(found)) > 1:
        return []

    groups: list[Ellipsoid] = []
    for group in found:
        centre, weights = np.zeros((2, rows.shape[1]))
        centre[graded], weights[graded] = group.centre, group.weights
        inside = _distances(np.nan_to_num(values), centre, weights) <= 1
        groups.append(
            Ellipsoid(centre, weights, inside & outside(groups, len(rows)), group.columns)
        )
    return groups


def outside(groups: list[Ellipsoid], n_rows: int) -> Mask:
    """Return which rows are in none of the groups."""
    return ~np.any([np.zeros(n_rows, bool), *(group.members for group in groups)], axis=0)


def _starts(rows: Floats, least: float) -> list[Mask]:
    """Return the rows within the clearest gaps: around some rows, and in single columns."""
    ordered, size = np.sort(rows, axis=0), _sizes(len(rows), LARGEST_SHARE)[0]
    if least == COARSE:
        places = np.array([[size // 2], [len(rows) - 1 - size // 2]])  # each end
    else:
        places = size // 2 + (ordered[size:] - ordered[:-size]).argmin(axis=0)[None]  # the densest
    centres = np.take_along_axis(ordered, places, axis=0)
    in_columns = np.abs(rows.T - centres[..., None]).reshape(-1, len(rows))
    distances = np.vstack([_between(rows[:N_PROBES], rows), in_columns])
    gaps, radii = _widest_gaps(distances, least, LARGEST_SHARE)
    best = [k for k in np.argsort(-gaps, kind="stable") if gaps[k] > np.sqrt(GAP)]
    return [distances[k] <= radii[k] for k in best]


def _settle(rows: Floats, members: Mask, least: float) -> Ellipsoid | None:
    """Fit an ellipsoid to some rows and take the rows within its widest gap, a few times over."""
    for _ in range(3):
        centre = np.round(np.median(rows[members], axis=0) / least) * least
        gaps = np.minimum(np.abs(rows - centre), LARGEST_ORDINARY)
        own = np.maximum(quantiles(gaps[members], SHOULDER)[0] / 1.64, least)
        other = np.maximum(np.square(gaps[~members]).mean(axis=0), least**2)
        # A column counts as far as it tells the two apart.
        weights = np.sqrt(np.maximum(1 / own**2 - 1 / (TIGHT**2 * other), 0))
        if not weights.any():
            return None
        distances = _distances(rows, centre, weights)
        [gap], [radius] = _widest_gaps(distances[None], 1, LARGEST_SHARE)
        members = distances <= radius
        if gap < np.sqrt(GAP) or members.sum() not in _sizes(len(rows), LARGEST_SHARE):
            return None
    return Ellipsoid(centre, weights / radius, members) if gap > GAP else None


def _far_columns(group: Ellipsoid, own: Floats, others: Floats, busy: Mask) -> list[int]:
    """Return the columns in which a group is most unlike the others; none unless tight and far."""
    # Squashing narrows what is far out, and so is undone.
    ours, theirs = (np.sinh(np.clip(part, -50, 50)) for part in (own, others))
    low, middle, high = quantiles(theirs, LOW, 0.5, HIGH)
    unit = np.maximum(high - low, COARSE)
    offset = (np.median(ours, axis=0) - middle) / unit * busy * (group.weights > 0)
    # From here on, each row is its place along the line from the others to the group.
    ours, theirs = ((part * (offset / unit)).sum(axis=1) for part in (ours, theirs))
    width, their_width = (np.ptp(np.quantile(part, [LOW, HIGH])) for part in (ours, theirs))
    median, far_edge = np.quantile(theirs, [0.5, 1 - STRAYS])
    doubt = 1 + 3 / len(own)  # chance can set a handful apart
    if np.quantile(ours, STRAYS) - median <= REMOTE * doubt * max(far_edge - median, their_width):
        return []
    if width >= (TIGHT if group.is_large else 1 / TIGHT) * their_width:
        return []
    # Where the other rows lie in clusters too, this is but one of them.
    around = _between(others[:N_PROBES] * group.weights, others * group.weights)
    if np.median(_widest_gaps(around, COARSE * group.weights.max(), 1 - LARGE_SHARE)[0]) > GAP:
        return []
    sizes = np.abs(offset)
    order = np.argsort(-sizes, kind="stable")
    return order[sizes[order] >= min(sizes.max() / 2, 2)].tolist()


def _alike_columns(group: Ellipsoid, own: Floats, others: Floats, busy: Mask) -> list[int]:
    """Return two or more columns in which a group agrees as other rows hardly ever do, or none."""
    narrow = busy & (group.weights * others.std(axis=0) > 2)
    if narrow.sum() < 2:
        return []
    scaled = others[:, narrow] * group.weights[narrow]
    probes = scaled[:N_PROBES]
    twins = np.count_nonzero(_between(probes, scaled) <= 1) / len(probes) - 1
    return np.flatnonzero(narrow).tolist() if twins < CHANCE * len(own) else []


def _sizes(n_rows: int, largest_share: float) -> NDArray[np.intp]:
    """Return the sizes that a group may have."""
    fewest = max(FEWEST_MEMBERS, int(SMALLEST_SHARE * n_rows))
    return np.arange(fewest, int(largest_share * n_rows) + 1)


def _widest_gaps(distances: Floats, blur: float, largest_share: float) -> tuple[Floats, Floats]:
    """Return the largest ratio across a gap in each row of distances, and a radius within it.

    `blur` keeps the ratio finite for identical rows.
    """
    ordered, n = np.sort(distances), distances.shape[1]
    sizes = _sizes(n, largest_share)
    if not len(sizes):
        return np.ones(len(distances)), np.zeros(len(distances))
    inner = ordered[:, sizes - 1 - (STRAYS * sizes).astype(int)] + blur
    outer = ordered[:, sizes + int(STRAYS * n / 2)] + blur
    best = np.arange(len(ordered)), np.argmax(outer / inner, axis=1)
    inner, outer = inner[best], outer[best]
    return outer / inner, np.minimum((inner + outer) / 2, 2 * inner) - blur


def _distances(rows: NDArray[np.floating], centre: Floats, weights: Floats) -> Floats:
    used = weights > 0
    return np.sqrt(np.square((rows[:, used] - centre[used]) * weights[used]).sum(axis=1))


def _between(probes: Floats, rows: Floats) -> Floats:
    """Return the Euclidean distance from each probe to each row."""
    largest = min(np.abs(rows).max(), LARGEST_ORDINARY / FINE)
    a, b = (for_exact_products(part, largest) for part in (probes, rows))
    return np.sqrt(np.maximum((a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T, 0))
