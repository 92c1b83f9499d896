"""Rows as points in two or three features."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from isoforest.plots._data import Columns, choose, count_rows, read_columns, read_flags, thin
from isoforest.plots._deviations import most_telling
from isoforest.plots._ruler import Ruler, ruler
from isoforest.plots._style import INK, MUTED, RULE, WASH, axes, dots, legend, new_figure

AXIS_NAMES: tuple[Literal["x", "y", "z"], ...] = ("x", "y", "z")


def scatter(
    X: Any,
    is_outlier: ArrayLike,
    *,
    features: Sequence[str | int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the rows in two or three features, with the outliers marked.

    Categories and a few whole numbers are jittered, so that equal rows do not hide each other.

    Parameters
    ----------
    X : array or data frame of shape (n_rows, n_features)
        A data frame may hold numbers, times and categories.
    is_outlier : array of shape (n_rows,)
        Booleans, or what `predict` returns.
    features : sequence of one to three names or positions, optional
        Three give a 3-D plot, and one is drawn against the row's position. By default all of up
        to three features, or else those in which the outliers stand out most.
    ax : Axes, optional
        For three features, axes made with ``projection="3d"``.

    Returns
    -------
    Axes
    """
    columns = read_columns(X)
    flags = read_flags(is_outlier, count_rows(columns))
    if features is None:
        solid = len(columns) == 3 if ax is None else ax.name == "3d"
        names = most_telling(columns, flags, 3 if solid else 2)
    else:
        names = choose(columns, features)
    if not 1 <= len(names) <= 3:
        raise ValueError(f"a scatter plot shows one to three features, not {len(names)}")
    if ax is not None and (ax.name == "3d") != (len(names) == 3):
        raise ValueError('three features need axes with projection="3d", and fewer need flat axes')

    ax = _solid_axes(ax) if len(names) == 3 else axes(ax)
    rulers = [scale.jittered() for scale in rulers_for(columns, names)]
    dots(ax, points(rulers, thin(np.flatnonzero(~flags))), label=f"{np.sum(~flags):,} ordinary")
    dots(
        ax,
        points(rulers, np.flatnonzero(flags)),
        flagged=True,
        label=f"{np.sum(flags):,} flagged",
        **({"depthshade": False} if len(names) == 3 else {}),
    )
    dress(ax, rulers)
    legend(ax)
    if len(names) < len(columns):  # a flagged row may look ordinary in these
        ax.set_title(f"{len(names)} of {len(columns):,} features", loc="right", color=MUTED, size=9)
    return ax


def rulers_for(columns: Columns, names: Sequence[str]) -> list[Ruler]:
    """Return a ruler for each axis. A single feature is set against the row's position."""
    rulers = [ruler(name, columns[name]) for name in names]
    if len(rulers) == 1:
        rulers.insert(0, ruler("row", np.arange(count_rows(columns), dtype=np.float64)))
    return rulers


def points(rulers: Sequence[Ruler], rows: NDArray[np.intp]) -> list[NDArray[np.float64]]:
    return [scale.positions[rows] for scale in rulers]


def dress(ax: Axes, rulers: Sequence[Ruler]) -> None:
    for scale, which in zip(rulers, AXIS_NAMES, strict=False):
        scale.dress(ax, which)


def _solid_axes(ax: Any) -> Axes:
    if ax is None:
        ax = new_figure((6.0, 5.4)).add_subplot(projection="3d")
        ax.figure.set_layout_engine("none")  # which Matplotlib 3.10 cannot do with dates in 3-D
    ax.computed_zorder = False  # outliers stay in front of the crowd
    ax.set_box_aspect(None, zoom=0.92)  # leaves room for the z label
    ax.grid(False)
    ax.tick_params(labelcolor=MUTED, labelsize=8)
    for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
        axis.set_pane_color(WASH)
        axis.pane.set(edgecolor="white", linewidth=2)
        axis.label.set_color(INK)
        axis.line.set_color(RULE)
    return ax
