"""Pictures of why a row scores as it does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing

from isoforest.plots._data import as_numbers, read_columns, thin
from isoforest.plots._ruler import spell_number
from isoforest.plots._style import INK, INLIER, MUTED, OUTLIER, RULE, axes, heading, legend, plain

MIN_BARS, MAX_BARS = 5, 10


def contributions(detector: Any, X: Any, row: int | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw how much stranger each feature makes one row.

    Up to ten of the largest contributions get a bar each, and the rest share one.

    Parameters
    ----------
    detector : fitted estimator with `explain`
        An `IsolationForest` or an `AutoDetector`.
    X : array or data frame of shape (n_rows, n_features)
    row : int, optional
        The row's position in `X`. By default the strangest row.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    _require(detector, "explain")
    if row is None:
        row = int(np.argmax(detector.anomaly_score(X)))
    chosen = _take(X, [row])
    parts = detector.explain(chosen)[0]
    labels = [
        f"{plain(name, 28)} = {_spell_value(as_numbers(column)[0])}"
        for name, column in read_columns(chosen).items()
    ]
    order = np.argsort(-np.abs(parts), kind="stable")
    count = np.clip(np.count_nonzero(abs(parts) > abs(parts).max() / 100), MIN_BARS, MAX_BARS)
    shown, rest = np.split(order, [count if len(order) > count + 1 else len(order)])
    shown = shown[np.argsort(-parts[shown], kind="stable")]
    lengths, labels = list(parts[shown]), [labels[j] for j in shown]
    colors = [OUTLIER if length > 0 else INLIER for length in lengths]
    if len(rest):
        lengths.append(parts[rest].sum())
        labels.append(f"{len(rest):,} other features")
        colors.append(RULE)

    ax = axes(ax, (6.4, 1.2 + 0.28 * len(labels)))
    ax.barh(range(len(labels)), lengths, height=0.7, color=colors, tick_label=labels)
    ax.axvline(0, color=MUTED, linewidth=0.8)
    ax.set(xlabel="how much stranger it makes the row", ylim=(len(labels) - 0.4, -0.6))
    ax.spines["left"].set_visible(False)
    ax.tick_params("y", length=0, labelcolor=INK)
    score, threshold = detector.anomaly_score(chosen)[0], detector.threshold_
    heading(ax, f"Row {row} scores {spell_number(score)} (threshold {spell_number(threshold)})")
    return ax


def _spell_value(value: float) -> str:
    """Write a value briefly, but a timestamp or an id in full."""
    return f"{value:,.0f}" if 1e6 <= abs(value) < 1e15 else spell_number(value)


def height_limits(
    forest: Any, X: Any, rows: Sequence[int] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw how scores change as the trees are followed to greater heights.

    A lone outlier keeps gaining until it is isolated. A member of a small dense group gains only
    in the first levels, which cut off the whole group: deeper ones struggle to split it.

    Parameters
    ----------
    forest : fitted IsolationForest
    X : array or data frame of shape (n_rows, n_features)
        The middle 90% of these rows' scores is drawn as a band.
    rows : sequence of int, optional
        The positions of the rows to follow. By default the three strangest.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    _require(forest, "path_length")
    followed = list(forest.top(X, 3) if rows is None else rows)
    crowd = thin(np.arange(np.shape(X)[0]), 1_000)
    curves = _scores_by_height(forest, _take(X, [*followed, *crowd]))
    heights = np.arange(1, len(curves) + 1)

    ax = axes(ax)
    low, median, high = np.quantile(curves[:, len(followed) :], [0.05, 0.5, 0.95], axis=1)
    ax.fill_between(heights, low, high, color=INLIER, alpha=0.2, linewidth=0, label="middle 90%")
    ax.plot(heights, median, color=INLIER, label="median")
    for place, row in enumerate(followed):
        color = (OUTLIER, "#e39a1c", "#8d4a9e", "#7a3b1e")[place % 4]
        marker = "os^Dv"[place % 5]
        ax.plot(heights, curves[:, place], color=color, marker=marker, ms=4, label=f"row {row}")
    ax.axhline(forest.threshold_, color=INK, linestyle="--", linewidth=1, label="threshold")
    ax.set(xlabel="height limit", ylabel="anomaly score")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(ax)
    return ax


def _scores_by_height(forest: Any, X: Any) -> NDArray[np.float64]:
    """Return the rows' scores at each limit from 1 up to the one that no longer cuts a path."""
    full = forest.path_length(X)
    lengths = [forest.path_length(X, height_limit=1)]
    while not np.allclose(lengths[-1], full, rtol=1e-6):
        lengths.append(forest.path_length(X, height_limit=len(lengths) + 1))
    # A score is 2 ** (-length / c), so the full length and score stand in for c.
    ratios = np.divide(lengths, full, out=np.ones_like(lengths), where=full > 0)
    return np.asarray(forest.anomaly_score(X) ** ratios)


def _take(X: Any, rows: Sequence[int]) -> Any:
    n_rows = np.shape(X)[0]
    for row in rows:
        if not -n_rows <= row < n_rows:
            raise ValueError(f"there is no row {row}: X has {n_rows} rows")
    return _safe_indexing(X, np.array(rows) % n_rows)


def _require(detector: Any, method: str) -> None:
    if not hasattr(detector, method):
        raise TypeError(
            f"this picture needs a detector with {method}(), such as isoforest.IsolationForest; "
            f"{type(detector).__name__} has none"
        )
