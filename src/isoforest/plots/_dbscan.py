"""DBSCAN's outcome over a grid of its two parameters."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from isoforest.detectors.dbscan import DBSCANOutliers
from isoforest.plots._data import as_matrix, choose, read_columns, thin
from isoforest.plots._scatter import dress, points, rulers_for
from isoforest.plots._style import INK, INLIER, MUTED, OUTLIER, axes, dots, new_figure

KEY = ("core", INLIER), ("border", INK), ("noise", OUTLIER)


def dbscan_grid(
    X: Any,
    eps: Sequence[float],
    min_samples: Sequence[int],
    *,
    standardize: bool = True,
    features: Sequence[str | int] | None = None,
    figure: Figure | None = None,
) -> Figure:
    """Draw what `DBSCANOutliers` flags for every pair of `eps` and `min_samples`.

    Each panel shows the core rows of the clusters, their border rows and the noise. Rows with NaN
    or infinity have no distance to others, so they are drawn as noise.

    Parameters
    ----------
    X : array or data frame of shape (n_rows, n_features)
        Distances are measured over all the features.
    eps : sequence of float
        The neighbourhood's radius in each column of panels.
    min_samples : sequence of int
        The rows that a core row needs within that radius, in each row of panels.
    standardize : bool, default=True
        Measure each feature in its standard deviations, as `DBSCANOutliers` does by default.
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
    if not np.size(eps) or not np.size(min_samples):
        raise ValueError("eps and min_samples each need at least one value")
    radii, counts = np.ravel(eps), np.ravel(min_samples)
    finite = np.isfinite(matrix).all(axis=1)
    rulers = [scale.jittered() for scale in rulers_for(columns, names)]

    if figure is None:
        figure = new_figure((2.5 * len(radii) + 0.5, 2.2 * len(counts) + 0.7))
    panels = figure.subplots(len(counts), len(radii), sharex=True, sharey=True, squeeze=False)
    for ax, (count, radius) in zip(panels.flat, product(counts, radii), strict=True):
        core, noise = np.zeros_like(finite), np.ones_like(finite)
        if finite.any():
            detector = DBSCANOutliers(radius, count, standardize=standardize).fit(matrix[finite])
            core[finite] = detector.k_distances_ <= radius
            noise[finite] = detector.outlier_scores_ > detector.threshold_
        border = thin(np.flatnonzero(~core & ~noise), 3_000)
        axes(ax)
        dots(ax, points(rulers, thin(np.flatnonzero(core), 3_000)), s=7, label="core")
        dots(ax, points(rulers, border), s=7, color=INK, label="border")
        dots(
            ax,
            points(rulers, np.flatnonzero(noise)),
            flagged=True,
            s=9,
            linewidths=0,
            label="noise",
        )
        dress(ax, rulers)
        ax.set_title(
            f"eps {radius:g}, min_samples {count}",
            loc="left",
            color=INK,
            size=9,
            pad=15,
            weight="bold",
        )
        ax.text(0, 1.03, f"{noise.sum():,} flagged", transform=ax.transAxes, color=MUTED, size=8.5)
        ax.label_outer()
    figure.legend(
        handles=[Line2D([], [], color=color, marker="o", ls="", label=name) for name, color in KEY],
        loc="outside lower center",
        ncols=3,
        frameon=False,
        fontsize=9,
        labelcolor=INK,
        handletextpad=0.2,
    )
    return figure
