"""Before and after, and how well scores find known answers."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from isoforest.plots._style import INLIER, MUTED, OUTLIER, axes, legend, plain


def draw_change(ax: Axes, bars: Sequence[tuple[str, float, float]]) -> None:
    """Draw the share of rows under each label, at the fit and now."""
    labels, before, now = zip(*bars, strict=True)
    places = np.arange(len(bars))
    axes(ax).barh(places - 0.2, before, 0.38, color=INLIER, label="at the fit")
    ax.barh(places + 0.2, now, 0.38, color=OUTLIER, label="now")
    ax.set_yticks(places, [plain(label, 22) for label in labels])
    ax.set_ylim(max(len(bars), 3) - 0.4, -0.6)
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    ax.locator_params("x", nbins=5)
    legend(ax)


def draw_curve(
    ax: Axes, curve: NDArray[np.float64], at: tuple[float, float], chance: float
) -> None:
    """Draw precision against recall, with the threshold `at` its place."""
    axes(ax).step([0, *curve[0]], [curve[1, 0], *curve[1]], color=INLIER, label="top rows")
    ax.axhline(chance, color=MUTED, linewidth=1, linestyle=":", label="chance")
    ax.plot(*at, "o", color=OUTLIER, label="threshold", clip_on=False)
    ax.set(
        xlim=(0, 1), ylim=(0, 1.02), xlabel="real anomalies found", ylabel="real, of those shown"
    )
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    legend(ax)
