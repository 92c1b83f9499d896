"""Histograms of features and of scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter
from numpy.typing import ArrayLike, NDArray

from isoforest.plots._data import (
    Column,
    choose,
    count_rows,
    read_columns,
    read_flags,
    read_scores,
    thin_middle,
)
from isoforest.plots._deviations import most_telling
from isoforest.plots._ruler import Ruler, ruler, spell_number
from isoforest.plots._style import (
    INK,
    INLIER,
    MUTED,
    OUTLIER,
    axes,
    characters_along,
    dots,
    heading,
    legend,
    new_figure,
)

BINS = 40
MAX_PANELS = 24
PANEL_SIZE = (3.4, 2.0)


def distributions(
    X: Any,
    is_outlier: ArrayLike,
    *,
    features: Sequence[str | int] | None = None,
    figure: Figure | None = None,
) -> Figure:
    """Draw each feature's distribution, with the outliers marked.

    Parameters
    ----------
    X : array or data frame of shape (n_rows, n_features)
        A data frame may hold numbers, times and categories.
    is_outlier : array of shape (n_rows,)
        Booleans, or what `predict` returns.
    features : sequence of names or positions, optional
        By default all of them, or the 24 in which the outliers stand out most.
    figure : Figure, optional
        An empty figure to draw on.

    Returns
    -------
    Figure
    """
    columns = read_columns(X)
    flags = read_flags(is_outlier, count_rows(columns))
    names = (
        most_telling(columns, flags, MAX_PANELS) if features is None else choose(columns, features)
    )
    if not names:
        raise ValueError("features is empty, so there is nothing to draw")
    across = 2 if len(names) == 4 else min(len(names), 3)
    down = -(-len(names) // across)
    if figure is None:
        figure = new_figure((PANEL_SIZE[0] * across, PANEL_SIZE[1] * down))
        figure.set_layout_engine("constrained", wspace=0.08, hspace=0.1)
    if len(names) < len(columns) and features is None:
        note = f"The {len(names)} of {len(columns):,} features in which outliers stand out most"
        figure.suptitle(note, color=MUTED, fontsize=10)
    for place, name in enumerate(names, 1):
        draw_distribution(figure.add_subplot(down, across, place), name, columns[name], flags)
    return figure


def draw_distribution(
    ax: Axes, name: str, column: Column, marked: NDArray[np.bool_], n_counted: int | None = None
) -> None:
    """Draw the distribution of the first `n_counted` values (or all), and mark some values."""
    scale = ruler(name, column, include=column[marked] if column.dtype.kind == "O" else ())
    counted = scale.positions[:n_counted]
    axes(ax).spines["left"].set_visible(False)
    if column.dtype.kind == "O":
        _draw_categories(ax, scale, counted, scale.positions[marked])
    else:
        _draw_numbers(ax, scale, counted, scale.positions[marked])
    ax.set(xlabel="", ylabel="")
    ax.tick_params(labelsize=8)
    heading(ax, scale.label(int(0.85 * characters_along(ax, "x"))))


def _draw_numbers(
    ax: Axes, scale: Ruler, counted: NDArray[np.float64], marked: NDArray[np.float64]
) -> None:
    step = (scale.high - scale.low) / np.clip(1.5 * np.sqrt(len(counted)), 10, BINS)
    start = scale.low
    if scale.is_whole:
        # Bins that hold unequal numbers of integers would draw a comb.
        step, start = np.ceil(step), scale.low - 0.5
    tallest = _draw_bars(ax, scale, counted, start, step, INLIER)
    shown = marked[thin_middle(np.arange(len(marked)), marked, 2_000)]
    depths = np.random.default_rng(0).uniform(-0.22, -0.08, len(shown)) * tallest
    dots(ax, [shown, depths], flagged=True, s=20 if len(shown) < 100 else 9)
    ax.set(ylim=(-0.3 * tallest, 1.04 * tallest), yticks=[])
    scale.dress(ax, "x")


def _draw_categories(
    ax: Axes, scale: Ruler, counted: NDArray[np.float64], marked: NDArray[np.float64]
) -> None:
    places = np.arange(scale.high)
    shares = np.bincount(counted.astype(int), minlength=len(places)) / len(counted)
    bars = ax.barh(places, shares, height=0.7, color=INLIER)
    labels = [f"{share:.1%}" if share >= 0.001 else "<0.1%" for share in shares]
    ax.bar_label(bars, labels, padding=3, fontsize=8, color=MUTED)
    for place, count in zip(*np.unique(marked, return_counts=True), strict=True):
        where = ax.get_yaxis_transform()
        ax.text(
            1,
            place,
            f"● {count:,}",
            transform=where,
            ha="right",
            va="center",
            color=OUTLIER,
            size=8,
        )
    scale.dress(ax, "y")
    ax.set(xlim=(0, 1.8 * shares.max()), xticks=[], ylim=(max(scale.high, 3.5), scale.low))
    ax.spines["bottom"].set_visible(False)
    ax.tick_params(length=0, labelcolor=INK)


def _draw_bars(
    ax: Axes,
    scale: Ruler,
    positions: NDArray[np.float64],
    edge: float,
    step: float,
    color: str,
    label: str | None = None,
) -> int:
    """Count positions in bins that have one edge at `edge`; return the largest count."""
    centres = edge + step * (np.floor((positions - edge) / step) + 0.5)
    in_bay = np.isin(positions, list(scale.bays))
    centres, counts = np.unique(np.where(in_bay, positions, centres), return_counts=True)
    width = min(0.9 * step, (scale.high - scale.low) / 11)
    # The outline keeps a bin of one row visible beside a bin of a million.
    ax.bar(centres, counts, width, color=color, edgecolor=color, linewidth=0.4, label=label)
    return int(counts.max(initial=1))


def score_histogram(scores: ArrayLike, threshold: float, *, ax: Axes | None = None) -> Axes:
    """Draw a histogram of anomaly scores with the threshold. Counts are on a log scale.

    Parameters
    ----------
    scores : array of shape (n_rows,)
        Higher is stranger, as `anomaly_score` returns them.
    threshold : float
        Rows that score above it are outliers: a detector's `threshold_`.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    values = read_scores(scores, threshold)
    flags = values > threshold
    scale = ruler("anomaly score", values, include=[threshold])
    cut = float(np.clip(threshold / scale.unit, scale.low, scale.high))
    step = (scale.high - scale.low) / BINS
    # A row that ties with the threshold belongs in the bin below it.
    ordinary = np.where(scale.positions == cut, cut - step / 2, scale.positions)[~flags]

    ax = axes(ax, (6.4, 3.4))
    tallest = max(
        _draw_bars(ax, scale, positions, cut, step, color, f"{len(positions):,} {label}")
        for positions, color, label in [
            (ordinary, INLIER, "ordinary"),
            (scale.positions[flags], OUTLIER, "flagged"),
        ]
        if len(positions)
    )
    ax.axvline(
        cut, color=INK, linestyle="--", linewidth=1, label=f"threshold {spell_number(threshold)}"
    )
    ax.set(yscale="log", ylim=(0.6, 1.5 * tallest), ylabel="rows")
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.yaxis.set_minor_locator(NullLocator())
    scale.dress(ax, "x")
    legend(ax)
    return ax
