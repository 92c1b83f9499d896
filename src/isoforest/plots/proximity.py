"""Pictures of forest proximity: outlier scores by class, and the map of the rows."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from isoforest.plots._style import INK, INLIER, MUTED, OUTLIER, axes, dots, legend, plain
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
    dots(ax, (values[visible & ~flagged], heights[visible & ~flagged]), color=INLIER)
    dots(ax, (values[flagged], heights[flagged]), flagged=True)
    if threshold is not None:
        ax.axvline(threshold, color=MUTED, linestyle="--", linewidth=1)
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

    ax = axes(ax, (6.4, 5.2))
    size = np.interp(np.log10(len(places)), [2, 5], [24, 2])
    if len(shown) < len(names):
        dots(
            ax,
            tuple(places[~np.isin(codes, shown)].T),
            s=size,
            color="#cccccc",
            label="other classes",
        )
    for code, color, shape in zip(shown, cycle(_COLORS), cycle(_SHAPES)):
        dots(
            ax, tuple(places[codes == code].T), s=size, color=color, marker=shape, label=names[code]
        )
    if values is not None:
        flagged = values > (
            np.sort(values)[-_MAX_NUMBERED - 1 :][0] if threshold is None else threshold
        )
        ring = {"color": None, "facecolors": "none", "edgecolors": OUTLIER, "linewidths": 1}
        dots(ax, tuple(places[flagged].T), flagged=True, s=3 * size + 10, label="outlier", **ring)
        _number(ax, places, values, flagged)
    ax.set(xlabel="first coordinate", ylabel="second coordinate")
    ax.set_aspect("equal", adjustable="datalim")
    if labels is not None or values is not None:
        legend(ax)
        for handle in ax.get_legend().legend_handles:  # type: ignore[union-attr]
            handle.set(sizes=[30], alpha=1)  # type: ignore[union-attr]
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
            offset: dict[str, Any] = {"xytext": (5, 4), "textcoords": "offset points"}
            ax.annotate(str(row), tuple(places[row]), color=INK, fontsize=8, **offset)
