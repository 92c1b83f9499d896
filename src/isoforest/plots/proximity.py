"""Pictures of forest proximity: outlier scores by class, and the map of the rows."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike, NDArray

from isoforest.plots._data import MAX_DOTS, thin, thin_middle
from isoforest.plots._ruler import spell_number
from isoforest.plots._style import INK, MUTED, OUTLIER, axes, dots, legend, plain
from isoforest.proximity._inputs import encode_labels

# Okabe and Ito's colours for colour-blind readers, less the vermilion that marks outliers. There
# is one shape fewer than colours, so that the pairs repeat only after thirty classes.
_COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#4d4d4d")
_SHAPES = "os^Dv"
_MAX_CLASSES = 30
_MAX_NUMBERED = 5


def class_scores(
    scores: ArrayLike, labels: Any = None, *, threshold: float | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each row's outlier score in a strip for its class, and number the strangest rows.

    Parameters
    ----------
    scores : array of shape (n_rows,)
        Such as `ProximityOutliers.outlier_scores_`.
    labels : array of shape (n_rows,), optional
        Each row's class. Of more than 30, those with the highest scores are drawn.
    threshold : float, optional
        Rows that score above this are marked.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    values = _as_scores(scores, np.size(scores))
    names, codes = _classes(labels, len(values))
    peaks = np.full(len(names), -np.inf)
    np.maximum.at(peaks, codes, values)
    shown = np.sort(np.argsort(-peaks, kind="stable")[:_MAX_CLASSES])
    visible = np.isin(codes, shown)
    heights = np.searchsorted(shown, codes) + np.random.default_rng(0).uniform(
        -0.3, 0.3, len(codes)
    )
    flagged = visible & (values > (np.inf if threshold is None else threshold))

    ax = axes(ax, (6.4, max(1.2 + 0.35 * len(shown), 3)))
    usual = np.concatenate(
        [thin_middle(np.flatnonzero((codes == code) & ~flagged), values, 2_000) for code in shown]
    )
    dots(ax, (values[usual], heights[usual]))
    dots(ax, (values[flagged], heights[flagged]), flagged=True)
    if threshold is not None:
        name = f"threshold {spell_number(threshold)}"
        ax.axvline(threshold, color=MUTED, linestyle="--", linewidth=1, label=name)
        legend(ax)
    # A row far from its class can score a thousand times more than the rest.
    ax.set_xscale("symlog", linthresh=10, linscale=1.5)
    ax.xaxis.set_major_formatter("{x:,.10g}")
    ax.set_yticks(range(len(shown)), [names[code] for code in shown])
    ax.set(xlabel="outlier score within the class", ylim=(len(shown) - 0.5, -0.5))
    if len(shown) < len(names):
        ax.set_ylabel(f"{len(shown)} of {len(names):,} classes")
    _number(ax, np.column_stack([values, heights]), values, flagged)
    return ax


def proximity_map(
    points: ArrayLike,
    labels: Any = None,
    scores: ArrayLike | None = None,
    *,
    threshold: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the rows where `proximity.embed` puts them, coloured by class, with outliers ringed.

    Parameters
    ----------
    points : array of shape (n_rows, 2 or more)
        The result of `proximity.embed`. The first two columns are drawn.
    labels : array of shape (n_rows,), optional
        Each row's class. Of more than 30, the smallest are drawn as one.
    scores : array of shape (n_rows,), optional
        Such as `ProximityOutliers.outlier_scores_`.
    threshold : float, optional
        Rows that score above this are ringed. By default, the five strangest are.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    places = np.asarray(points, float)
    if places.ndim != 2 or places.shape[1] < 2:
        raise ValueError(f"points must have the shape (n_rows, 2), not {places.shape}")
    places = places[:, :2]
    names, codes = _classes(labels, len(places))
    values = None if scores is None else _as_scores(scores, len(places))
    shown = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:_MAX_CLASSES])

    looks: list[tuple[NDArray[np.bool_], dict[str, Any], str]] = [
        (codes == code, {"color": color, "marker": shape}, names[code])
        for code, color, shape in zip(shown, cycle(_COLORS), cycle(_SHAPES))
    ]
    if len(shown) < len(names):
        looks.insert(0, (~np.isin(codes, shown), {"color": "#cccccc"}, "other classes"))
    flagged = np.zeros(len(places), bool)
    if values is not None:
        cut = np.sort(values)[-_MAX_NUMBERED - 1 :][0] if threshold is None else threshold
        flagged = values > cut

    ax = axes(ax, (6.4, 5.2))
    size = np.interp(np.log10(len(places)), [2, 4], [24, 5])
    for members, look, name in looks:
        rows = np.flatnonzero(members)
        rows = thin(rows, max(MAX_DOTS * len(rows) // len(places), 200))
        dots(ax, tuple(places[rows].T), s=size, label=name, **look)
    if values is not None:
        # Again, on top: a wrong label lies amid another class, which would cover its colour.
        large = np.interp(np.log10(flagged.sum() + 1), [1.5, 3.5], [24, 4])
        for members, look, _ in looks:
            dots(ax, tuple(places[members & flagged].T), s=large, alpha=1, zorder=4, **look)
        ring = {"color": "white", "edgecolors": OUTLIER, "linewidths": 1, "zorder": 3}
        dots(ax, tuple(places[flagged].T), flagged=True, s=3 * large + 10, label="outlier", **ring)
        _number(ax, places, values, flagged)
    ax.set(xlabel="first coordinate", ylabel="second coordinate")
    ax.set_aspect("equal", adjustable="datalim")
    if labels is not None or values is not None:
        legend(ax)
    return ax


def _as_scores(scores: ArrayLike, n_rows: int) -> NDArray[np.float64]:
    values = np.asarray(scores, float)
    if values.shape != (n_rows,) or not n_rows:
        raise ValueError(f"scores must be one number for each row, not of shape {values.shape}")
    return values


def _classes(labels: Any, n_rows: int) -> tuple[list[str], NDArray[np.intp]]:
    classes, codes = encode_labels(labels, n_rows)
    missing = "all rows" if labels is None else "no label"
    # The space keeps in the legend a name that begins with an underscore.
    return [f" {plain(missing if name is None else name, 24)}" for name in classes], codes


def _number(
    ax: Axes, places: NDArray[np.float64], scores: NDArray[np.float64], flagged: NDArray[np.bool_]
) -> None:
    """Write their positions beside the strangest flagged rows, where that hides no other."""
    ax.autoscale_view()
    taken = np.empty((0, 2))
    rows = np.flatnonzero(flagged)
    for row in rows[np.argsort(-scores[rows], kind="stable")[:_MAX_NUMBERED]]:
        spot = ax.transAxes.inverted().transform(ax.transData.transform(places[row]))
        if not (abs(taken - spot) < (0.08, 0.04)).all(axis=1).any():
            taken = np.vstack([taken, spot])
            label = ax.annotate(str(row), tuple(places[row]), (5, 4), textcoords="offset points")
            halo = withStroke(linewidth=2, foreground="white")
            label.set(color=INK, fontsize=8, path_effects=[halo], zorder=5)
