"""A flat map of rows with any number of features.

A projection onto two axes hides most outliers of wide data, since they are odd in directions
that it drops. So only the ordinary rows are projected, into a disc. The outliers go around it,
in a wedge for the feature that is most to blame, and farther out the higher they score.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import wrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle
from matplotlib.patches import Wedge as WedgePatch
from numpy.typing import ArrayLike, NDArray

from isoforest.plots._data import Columns, count_rows, read_columns, read_scores, thin
from isoforest.plots._deviations import ORDINARY, blame, deviations, principal_axes, row_budget
from isoforest.plots._style import INK, MUTED, WASH, axes, dots, plain

# Radii. The threshold is the circle of radius 1.
DISC, NEAREST, FARTHEST, RIM = 0.9, 1.16, 1.84, 1.96
MAX_WEDGES = 10
LABEL_WIDTH = 11  # characters
MAP_SIZE = (5.4, 4.5)
UNKNOWN = -1  # in place of a feature's index


@dataclass(frozen=True)
class Wedge:
    label: str
    start: float  # radians, clockwise from the top
    stop: float


@dataclass(frozen=True)
class Layout:
    points: NDArray[np.float64]  # (n_rows, 2)
    flags: NDArray[np.bool_]
    wedges: list[Wedge]


def outlier_map(
    X: Any,
    scores: ArrayLike,
    threshold: float,
    *,
    contributions: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw rows with any number of features on a flat map, with the outliers set apart.

    Ordinary rows lie inside a ring, placed by their first two principal components, so that
    their clusters show. Outliers lie outside it, farther out the higher they score, in a wedge
    named after the feature that is most to blame. The strangest few carry their row's position.

    Parameters
    ----------
    X : array or data frame of shape (n_rows, n_features)
        A data frame may hold numbers, times and categories.
    scores : array of shape (n_rows,)
        Higher is stranger, as `anomaly_score` returns them.
    threshold : float
        Rows that score above it are outliers: a detector's `threshold_`.
    contributions : array of shape (n_rows, n_features), optional
        The detector's `explain(X)`. Without it, the blame goes to the feature with the largest
        part in the row's Mahalanobis distance from the ordinary rows.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    columns = read_columns(X)
    shape = (count_rows(columns), len(columns))
    values = read_scores(scores, threshold)
    if len(values) != shape[0]:
        raise ValueError(f"there are {len(values)} scores, but X has {shape[0]} rows")
    rows = _rows_to_draw(values, threshold, row_budget(columns, 5_000))
    causes = None
    if contributions is not None:
        if np.shape(contributions) != shape:
            raise ValueError(
                f"contributions has shape {np.shape(contributions)}, but X has {shape}"
            )
        causes = np.asarray(contributions)[rows].argmax(axis=1)

    drawn = {name: column[rows] for name, column in columns.items()}
    layout = lay_out(drawn, values[rows], threshold, causes)
    ax = axes(ax, MAP_SIZE)
    draw_map(ax, layout, values[rows], rows)
    flagged = np.count_nonzero(values > threshold)
    note = f"{flagged:,} of {shape[0]:,} rows flagged" + "; a sample is drawn" * (
        len(rows) < shape[0]
    )
    ax.set_xlabel(note, color=MUTED, size=9)
    return ax


def _rows_to_draw(scores: NDArray[np.float64], threshold: float, limit: int) -> NDArray[np.intp]:
    """Return a sample of the ordinary rows, the strangest outliers and a sample of the others."""
    outliers = np.flatnonzero(scores > threshold)
    strangest, others = np.split(outliers[np.argsort(-scores[outliers], kind="stable")], [100])
    ordinary = np.flatnonzero(scores <= threshold)
    return np.concatenate([thin(ordinary, limit), strangest, thin(others, limit // 3)])


def lay_out(
    columns: Columns,
    scores: NDArray[np.float64],
    threshold: float,
    causes: NDArray[np.intp] | None = None,
) -> Layout:
    """Place every row. `causes` holds the index of the column to blame for each, or UNKNOWN."""
    flags = scores > threshold
    z = deviations(columns, ~flags)
    points = np.zeros((len(scores), 2))
    if not flags.all():
        points[~flags] = _disc(z[~flags])
    if not flags.any():
        return Layout(points, flags, [])
    blamed = blame(z, ~flags).argmax(axis=1) if causes is None else causes[flags]
    radii = _radii(scores[flags], threshold)
    angles, wedges = _wedges(blamed, z[flags][np.arange(len(blamed)), blamed], radii, list(columns))
    points[flags] = _polar(radii, angles)
    return Layout(points, flags, wedges)


def _polar(radii: ArrayLike, angles: ArrayLike) -> NDArray[np.float64]:
    return np.stack([np.sin(angles) * radii, np.cos(angles) * radii], axis=-1)


def _disc(z: NDArray[np.float64]) -> NDArray[np.float64]:
    directions, _ = principal_axes(z, 2)
    points = np.zeros((len(z), 2))
    points[:, : len(directions)] = np.clip(z, -ORDINARY, ORDINARY) @ directions.T
    points -= points.mean(axis=0)
    points /= np.quantile(np.hypot(*points.T), 0.95) + 1e-9
    # Without a little noise, rows with the same values would hide each other.
    points += np.random.default_rng(0).normal(0, 0.015, points.shape)
    lengths = np.hypot(*points.T)[:, None]
    return np.asarray(points * DISC / (1 + lengths**4) ** 0.25)


def _radii(scores: NDArray[np.float64], threshold: float) -> NDArray[np.float64]:
    """Spread scores over the band outside the ring, on a log scale for the highest tenth."""
    excess = np.clip(scores, -1e100, 1e100) - np.clip(threshold, -1e100, 1e100)
    stretched = np.log1p(np.minimum(excess / max(float(np.quantile(excess, 0.9)), 1e-100), 1e3))
    return np.interp(stretched, [0, stretched.max()], [NEAREST, FARTHEST])


def _wedges(
    causes: NDArray[np.intp],
    values: NDArray[np.float64],
    radii: NDArray[np.float64],
    names: Sequence[str],
) -> tuple[NDArray[np.float64], list[Wedge]]:
    """Give each main cause a wedge, and order the rows within it by that column's value."""
    known = causes != UNKNOWN
    # A few very strange rows count for more than many that are barely flagged.
    weights = np.bincount(causes[known], (radii[known] - 1) ** 2)
    common = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist()
    if len(common) + (UNKNOWN in causes) > MAX_WEDGES:
        common = common[: MAX_WEDGES - 1]
    members = [(_wrapped(names[cause]), np.flatnonzero(causes == cause)) for cause in common]
    rest = np.flatnonzero(~np.isin(causes, common))
    if len(rest):
        members.append(("others" if common else "", rest))

    # Half of the circle is shared equally, so that the smallest wedge has room for its label.
    shares = np.array([len(rows) for _, rows in members]) / len(causes) + 1 / len(members)
    edges = np.pi * np.concatenate([[0], np.cumsum(shares)])
    angles = np.empty(len(causes))
    wedges = []
    for (label, rows), start, stop in zip(members, edges[:-1], edges[1:], strict=True):
        ordered = rows[np.lexsort((values[rows], causes[rows]))]
        angles[ordered] = np.linspace(start + 0.05, stop - 0.05, 2 * len(rows) + 1)[1::2]
        wedges.append(Wedge(label, start, stop))
    return angles, wedges


def _wrapped(name: str) -> str:
    """Break a name into at most three short lines, after spaces and underscores if it has any."""
    lines = wrap(name.replace("_", "_ "), LABEL_WIDTH + 1)
    lines = [line.replace("_ ", "_") for line in lines]
    if len(lines) > 3:
        lines[2:] = [f"…{lines[-1]}"]
    return "\n".join(map(plain, lines))


def draw_map(
    ax: Axes, layout: Layout, scores: NDArray[np.float64], numbers: NDArray[np.integer]
) -> None:
    """Draw a layout, and label the strangest rows with their `numbers`."""
    for wedge in layout.wedges:
        degrees = 90 - np.degrees([wedge.stop, wedge.start])
        ax.add_patch(WedgePatch((0, 0), RIM, *degrees, width=RIM - 1, fc=WASH, ec="white", lw=2))
        x, y = _polar(RIM + 0.08, (wedge.start + wedge.stop) / 2)
        across = "center" if abs(x) < 0.2 else "left" if x > 0 else "right"
        down = "center" if abs(y) < 1.5 else "bottom" if y > 0 else "top"
        ax.text(x, y, wedge.label, ha=across, va=down, color=INK, size=9)
    ax.add_patch(Circle((0, 0), 1, fill=False, color=MUTED, linestyle=(0, (4, 3)), linewidth=0.9))
    dots(ax, list(layout.points[~layout.flags].T))
    dots(ax, list(layout.points[layout.flags].T), flagged=True)

    strangest = np.argsort(-scores, kind="stable")[: min(5, np.count_nonzero(layout.flags))]
    _label_rows(ax, layout, {str(numbers[row]): layout.points[row] for row in strangest})
    ax.set(xlim=(-2.95, 2.95), ylim=(-2.45, 2.45), xticks=[], yticks=[], aspect="equal")
    ax.spines[:].set_visible(False)


def _label_rows(ax: Axes, layout: Layout, labels: dict[str, NDArray[np.float64]]) -> None:
    """Write each label beside its point, on a side where it covers nothing, if there is one."""
    taken = layout.points[layout.flags]
    points = np.array(list(labels.values()))
    for rank, (text, point) in enumerate(labels.items()):
        if (np.hypot(*(points[:rank] - point).T) < 0.3).any():
            continue  # two labels so close could be taken for each other's
        room = np.array([0.04 * len(text) + 0.04, 0.1])  # half the label's size, and a dot's radius
        for side in [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)]:
            centre = point + 1.15 * room * side
            inside = np.hypot(*(abs(centre) + room)) < RIM + 0.1
            if inside and (abs(taken - centre) > room).any(axis=1).all():
                ax.text(centre[0], centre[1], text, ha="center", va="center", color=INK, size=7.5)
                taken = np.vstack([taken, centre + room * [[-1, 0], [0, 0], [1, 0]]])
                break
