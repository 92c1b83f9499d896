"""Forest proximity: the share of a forest's trees in which two rows land in one leaf.

Most functions here work on `leaves`, the (n_rows, n_trees) array of leaf ids that any forest's
`apply(X)` gives. `isoforest.ProximityOutliers` starts from the data and the labels instead.
"""

from typing import TYPE_CHECKING, Any

from isoforest.proximity.bootstrap import gap, inbag_counts
from isoforest.proximity.centers import prototypes
from isoforest.proximity.embedding import embed
from isoforest.proximity.forests import leaves_of
from isoforest.proximity.imputing import impute
from isoforest.proximity.outliers import closest_class, outlier_scores
from isoforest.proximity.pairwise import matrix, neighbors

if TYPE_CHECKING:
    from isoforest.proximity.unsupervised import UnsupervisedForest

__all__ = [
    "UnsupervisedForest",
    "closest_class",
    "embed",
    "gap",
    "impute",
    "inbag_counts",
    "leaves_of",
    "matrix",
    "neighbors",
    "outlier_scores",
    "prototypes",
]


def __getattr__(name: str) -> Any:
    if name != "UnsupervisedForest":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from isoforest.proximity.unsupervised import UnsupervisedForest  # and so scikit-learn

    return UnsupervisedForest
