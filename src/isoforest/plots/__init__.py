"""Pictures of scores and rows, drawn with Matplotlib.

A function that draws one panel takes an optional `ax` and returns the axes. One that draws
several takes an optional `figure` and returns the figure.
"""

from isoforest._extras import needs

with needs("plot"):
    from isoforest.plots._contours import score_contours
    from isoforest.plots._dbscan import dbscan_grid
    from isoforest.plots._distributions import distributions, score_histogram
    from isoforest.plots._explanations import contributions, height_limits
    from isoforest.plots._map import outlier_map
    from isoforest.plots._scatter import scatter
    from isoforest.plots._series import series
    from isoforest.plots.proximity import class_scores, proximity_map

__all__ = [
    "class_scores",
    "contributions",
    "dbscan_grid",
    "distributions",
    "height_limits",
    "outlier_map",
    "proximity_map",
    "scatter",
    "score_contours",
    "score_histogram",
    "series",
]
