"""DBSCAN's outcome over a grid of its two parameters."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.cluster import DBSCAN

from isoforest.plots._data import as_matrix, choose, read_columns, thin
from isoforest.plots._scatter import dress, points, rulers_for
from isoforest.plots._style import INK, INLIER, MUTED, axes, dots, new_figure

CLUSTER_COLORS = np.array(
    [INLIER, "#4fa68b", "#8d7cc2", "#7d8794", "#2f5d8a", "#9dba5a", "#62bcd1"]
)


def dbscan_grid(
    X: Any,
    eps: Sequence[float],
    min_samples: Sequence[int],
    *,
    features: Sequence[str | int] | None = None,
    figure: Figure | None = None,
) -> Figure:
    """Draw DBSCAN's clusters and outliers for every pair of `eps` and `min_samples`.

    Rows with NaN or infinity have no distance to others: they are drawn as outliers.

    Parameters
    ----------
    X : array or data frame of shape (n_rows, n_features)
        Distances are Euclidean, over all features as they are given.
    eps : sequence of float
        The neighbourhood's radius in each column of panels.
    min_samples : sequence of int
        The rows that a core point needs within that radius, in each row of panels.
    features : sequence of two names or positions, optional
        The features to draw: by default the first two.
    figure : Figure, optional
        An empty figure to draw on.

    Returns
    -------
    Figure
    """
    columns = read_columns(X)
    matrix = as_matrix(columns)
    names = list(columns)[:2] if features is None else choose(columns, features)
    if len(names) not in (1, 2):
        raise ValueError(f"the grid shows one or two features, not {len(names)}")
    if not len(eps) or not len(min_samples):
        raise ValueError("eps and min_samples each need at least one value")
    finite = np.isfinite(matrix).all(axis=1)
    rulers = rulers_for(columns, names)

    if figure is None:
        figure = new_figure((2.6 * len(eps) + 0.5, 2.3 * len(min_samples) + 0.4))
    panels = figure.subplots(len(min_samples), len(eps), sharex=True, sharey=True, squeeze=False)
    for ax, (count, radius) in zip(panels.flat, product(min_samples, eps), strict=True):
        clusters = np.full(len(matrix), -1)
        if finite.any():
            clusters[finite] = DBSCAN(radius, min_samples=count).fit_predict(matrix[finite])
        members, noise = thin(np.flatnonzero(clusters >= 0), 3_000), np.flatnonzero(clusters < 0)
        colors = CLUSTER_COLORS[clusters[members] % len(CLUSTER_COLORS)]
        dots(axes(ax), points(rulers, members), color=colors, s=7)
        dots(ax, points(rulers, noise), flagged=True, s=12, linewidths=0)
        dress(ax, rulers)
        ax.set_title(
            f"eps {radius:g}, min_samples {count}",
            loc="left",
            color=INK,
            size=9,
            weight="bold",
            pad=16,
        )
        found = f"clusters: {clusters.max() + 1:,}   outliers: {len(noise):,}"
        ax.text(0, 1.03, found, transform=ax.transAxes, color=MUTED, size=8)
        ax.label_outer()
    return figure
