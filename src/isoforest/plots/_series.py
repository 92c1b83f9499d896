"""Series over time, with the band in which they were expected and their events."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from isoforest.plots._style import (
    INK,
    INLIER,
    MUTED,
    OUTLIER,
    axes,
    characters_along,
    dots,
    heading,
    new_figure,
    plain,
)

Floats = NDArray[np.float64]

SERIES_SIZE = (9.0, 2.2)
COLUMNS = 1200  # more readings than this are drawn as the extremes of so many spans of time
FAR = 3.0  # flagged values further out than so many ordinary ranges are pinned to the edge


def series(result: Any, *, limit: int = 6, figure: Figure | None = None) -> Figure:
    """Draw the oddest series of a table, each with its expected band and its events.

    Parameters
    ----------
    result : Result
        What `detect` returned for a table of series.
    limit : int
        The most series to draw.
    figure : Figure, optional
        An empty figure to draw on.

    Returns
    -------
    Figure
    """
    if limit < 1:
        raise ValueError(f"limit must be at least 1, not {limit}")
    if not (shown := result.series(limit)):
        raise ValueError("this result has no series to draw")
    if figure is None:
        figure = new_figure((SERIES_SIZE[0], SERIES_SIZE[1] * len(shown)))
    for place, each in enumerate(shown, 1):
        ax = figure.add_subplot(len(shown), 1, place)
        draw_series(ax, each.time, each.values, each.low, each.high, each.flagged, each.title)
    return figure


def draw_series(
    ax: Axes,
    time: ArrayLike,
    values: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    flagged: ArrayLike,
    title: str,
) -> None:
    """Draw one series, whose rows come in any order. `time` is datetime64."""
    heading(axes(ax), plain(title, characters_along(ax, "x") * 2 // 3))
    days = (np.asarray(time, "M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    values, low, high = (np.asarray(each, np.float64) for each in (values, low, high))
    rows = _rows_to_draw(days, low)
    days, low, high, flagged = days[rows], low[rows], high[rows], np.asarray(flagged, bool)[rows]
    values = np.where(np.isfinite(values[rows]), values[rows].clip(-1e30, 1e30), np.nan)
    if np.isnan(values).all():
        return
    bottom, top = _view(values, low, high, flagged)
    inside = values.clip(bottom, top)

    x, least, most, lowest, highest = _outline(days, inside, low, high)
    band: dict[str, Any] = {"color": INLIER, "alpha": 0.22, "linewidth": 0, "label": "expected"}
    ax.fill_between(x, lowest.clip(bottom, top), highest.clip(bottom, top), **band)
    width = np.interp(np.log10(len(days)), [2, 3.3], [1.3, 0.5])
    line = np.repeat(x, 2), np.column_stack([least, most]).ravel()
    ax.plot(*line, color=INLIER, linewidth=width, label="readings")
    _mark_events(ax, days, values, inside, flagged)

    margin = 0.05 * (top - bottom)
    ax.set_ylim(bottom - margin, top + margin)
    ax.margins(x=0.01)
    ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=9))
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    ax.ticklabel_format(axis="y", useOffset=False, scilimits=(-5, 9))
    for axis in (ax.xaxis, ax.yaxis):
        axis.get_offset_text().set(color=MUTED, fontsize=8)


def _rows_to_draw(days: Floats, low: Floats) -> NDArray[np.intp]:
    """Return the rows in time order, without those whose times are strays, such as 1970."""
    known = (days > -7e5) & (days < 2.9e6)  # the years that Matplotlib can write
    judged = days[known & ~np.isnan(low)]
    if len(judged):
        reach = 20 * np.ptp(judged) / len(judged) + np.ptp(judged) + 1
        known &= (days >= judged.min() - reach) & (days <= judged.max() + reach)
    rows = np.flatnonzero(known)
    return rows[np.argsort(days[rows], kind="stable")]


def _view(
    values: Floats, low: Floats, high: Floats, flagged: NDArray[np.bool_]
) -> tuple[float, float]:
    """Return the range to show. Neither an absurd value nor a gap's wide band flattens the rest."""
    ordinary = values[~flagged & ~np.isnan(values)]
    if not len(ordinary):
        ordinary = values[~np.isnan(values)]
    bottom, top = ordinary.min(), ordinary.max()
    if (judged := ~np.isnan(low)).any():
        bottom = min(bottom, np.quantile(low[judged], 0.02))
        top = max(top, np.quantile(high[judged], 0.98))
    is_flat = top - bottom <= 1e-6 * abs(top) + 1e-20
    reach = np.inf if is_flat else FAR * (top - bottom)
    near = values[(values >= bottom - reach) & (values <= top + reach)]
    bottom, top = near.min(initial=bottom), near.max(initial=top)
    if top - bottom <= 1e-6 * abs(top) + 1e-20:
        return bottom - 0.1 * (abs(top) or 1), top + 0.1 * (abs(top) or 1)
    room = 0.25 * (top - bottom)
    return bottom - room * (values < bottom).any(), top + room * (values > top).any()


def _outline(days: Floats, values: Floats, low: Floats, high: Floats) -> Floats:
    """Return times, the least and most value, and the band at each, with NaN in long gaps."""
    starts = np.arange(len(days))
    if len(days) > COLUMNS:
        starts = np.unique(np.searchsorted(days, np.linspace(days[0], days[-1], COLUMNS + 1)[:-1]))
    ends = [np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)]
    ends += [np.fmin.reduceat(low, starts), np.fmax.reduceat(high, starts)]
    outline = np.vstack([days[starts], *ends])
    outline = outline[:, ~np.isnan(ends[0])]
    gaps = np.diff(outline[0])
    return np.insert(outline, np.flatnonzero(_is_long(gaps)) + 1, np.nan, axis=1)


def _is_long(gaps: Floats) -> NDArray[np.bool_]:
    """Say which gaps are longer than a weekend with its holidays is among trading days."""
    return gaps > 5.5 * (np.median(gaps) if len(gaps) else 0)


def _mark_events(
    ax: Axes, days: Floats, values: Floats, inside: Floats, flagged: NDArray[np.bool_]
) -> None:
    """Put a dot on each flagged reading, and shade their runs and the silences that they end."""
    rows = np.flatnonzero(flagged)
    if not len(rows):
        return
    edges = np.flatnonzero(np.diff(flagged, prepend=False, append=False))
    first, last = edges[::2], edges[1::2] - 1
    gaps = np.diff(days, prepend=days[0])
    starts = np.where(_is_long(gaps)[first], days[first - 1], days[first])
    lengths = days[last] - starts
    longest = np.argsort(-lengths)[:100]
    spans = [(starts[i], lengths[i]) for i in longest if lengths[i] > 0]
    shade: dict[str, Any] = {"color": OUTLIER, "alpha": 0.12, "linewidth": 0, "zorder": 0}
    ax.broken_barh(spans, (0, 1), transform=ax.get_xaxis_transform(), **shade)

    rows = rows[~np.isnan(values[rows])]
    if len(rows) > COLUMNS:  # one dot for each spot of the picture
        across = np.interp(days[rows], days[[0, -1]], (0, 400)).astype(int)
        up = np.interp(inside[rows], (np.nanmin(inside), np.nanmax(inside)), (0, 49)).astype(int)
        rows = rows[np.unique(50 * across + up, return_index=True)[1]]
    beyond = np.sign(values[rows] - inside[rows])
    for side, marker in ((0, "o"), (-1, "v"), (1, "^")):
        if not len(some := rows[beyond == side]):
            continue
        # White edges would wash out a run of dots that overlap.
        edged = {"linewidths": 0, "s": 14} if len(rows) > 12 and not side else {}
        dots(ax, (days[some], inside[some]), flagged=True, marker=marker, label="flagged", **edged)
        if side:
            row = some[(side * values[some]).argmax()]
            left = days[row] > (days[0] + days[-1]) / 2
            ax.annotate(
                f"{values[row]:,.6g}",
                (days[row], inside[row]),
                (-6 if left else 6, 0),
                textcoords="offset points",
                ha="right" if left else "left",
                va="center",
                color=INK,
                fontsize=8,
            )
