"""Forest proximity: the share of a forest's trees in which two rows land in one leaf.

The functions here work on `leaves`, the (n_rows, n_trees) array of leaf ids that any forest's
`apply(X)` gives. `isoforest.ProximityOutliers` starts from the data and the labels instead.
"""

from isoforest.proximity.bootstrap import gap, inbag_counts
from isoforest.proximity.embedding import embed
from isoforest.proximity.forests import leaves_of
from isoforest.proximity.outliers import closest_class, outlier_scores
from isoforest.proximity.pairwise import matrix, neighbors

__all__ = [
    "closest_class",
    "embed",
    "gap",
    "inbag_counts",
    "leaves_of",
    "matrix",
    "neighbors",
    "outlier_scores",
]
