"""The look that all pictures share. Matplotlib's global settings are left alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

# Blue and vermilion stay distinct under the common kinds of colour blindness.
INLIER = "#5b8db8"
OUTLIER = "#d9480f"
NEW = "#0b7a63"
INK = "#26303b"
MUTED = "#667281"
RULE = "#c9d0d8"
WASH = "#f1f3f6"


def plain(text: object, width: int = 40) -> str:
    """Return users' text as one short line, which Matplotlib will not take for a formula."""
    line = str(text)
    if len(line) > width:
        line = f"{line[: width // 2]}…{line[width // 2 - width + 1 :]}"
    return "".join(c if c.isprintable() else " " for c in line).replace("$", r"\$")


def new_figure(size: tuple[float, float]) -> Figure:
    """Return a figure that `pyplot.show` and notebooks will display."""
    # Imported late because the report draws without pyplot's windows and global state.
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained")


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.4)) -> Axes:
    """Return `ax`, or else the axes of a new figure, in the shared style."""
    if ax is None:
        ax = new_figure(size).add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(RULE)
    ax.tick_params(color=RULE, labelcolor=MUTED, labelsize=9)
    for label in (ax.xaxis.label, ax.yaxis.label):
        label.set_color(INK)
    return ax


def characters_along(ax: Axes, which: str) -> int:
    """Return about how many digits of a tick's label fit end to end along an axis."""
    inches = (ax.bbox.height if which == "y" else ax.bbox.width) / ax.figure.dpi
    return max(int(inches * (6.5 if ax.name == "3d" else 15)), 20)


def heading(ax: Axes, text: str) -> None:
    ax.set_title(text, loc="left", color=INK, fontsize=10, fontweight="bold")


def legend(ax: Axes) -> None:
    """Put the legend in a line above the axes, where it hides nothing."""
    box = ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=4 if len(ax.get_legend_handles_labels()[0]) <= 4 else 3,
        frameon=False,
        fontsize=9,
        labelcolor=INK,
        borderaxespad=0.2,
        handlelength=1.4,
        handletextpad=0.4,
        columnspacing=1.0,
    )
    for handle in box.legend_handles:
        if isinstance(handle, PathCollection):  # however fine the dots themselves are
            handle.set(sizes=[30], alpha=1)


def dots(ax: Axes, points: Sequence[NDArray[Any]], *, flagged: bool = False, **style: Any) -> None:
    """Draw rows, given one array for each coordinate. The more there are, the finer."""
    count = len(points[0])
    crowding = np.log10(max(count, 1))
    look: dict[str, Any] = {"rasterized": count > 500}
    if flagged:
        # Very many would bury the ordinary rows, and look like most of the table.
        look |= {"color": OUTLIER, "edgecolors": "white", "zorder": 3 if count <= 1000 else 1.5}
        look |= {"s": np.interp(crowding, [1.3, 3.5], [38, 9])}
        look |= {"linewidths": np.interp(crowding, [2, 3], [0.5, 0])}
    else:
        look |= {"color": INLIER, "linewidths": 0, "zorder": 2}
        look |= {"s": np.interp(crowding, [2, 4], [18, 4])}
        look |= {"alpha": np.interp(crowding, [2, 4], [0.8, 0.4])}
    ax.scatter(*points, **look | style)
