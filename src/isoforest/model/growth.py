"""Growing a forest: which rows and features each tree gets, and the trees themselves."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from isoforest._matrix import Matrix
from isoforest._native._draw import draw_distinct, draw_uniform
from isoforest._threads import Progress, run_chunks, thread_count
from isoforest._tree import Grower
from isoforest.model.forest import NODE_ARRAYS, Forest, Projections

GAP_CUTS = 10  # random cuts that compete for each gap split
_ROWS_PER_CHUNK = 1 << 16  # summed over a chunk's trees
_SLOW_CELLS = 1 << 22  # in a tree's sample; past this, one tree may outlast a user's patience


class Stream(IntEnum):
    """What a stream of random numbers is for. Each tree has its own of each."""

    ROWS = 0
    FEATURES = 1
    SPLITS = 2
    PROJECTIONS = 3
    THRESHOLD = 4


@dataclass(frozen=True, eq=False)
class Draws:
    """The rows and features of trees `first` to `stop`, drawn again from the seed when needed.

    Attributes
    ----------
    n_rows, n_samples : int
        Each tree draws `n_samples` of `n_rows` rows, with replacement if `bootstrap`.
    pool : range
        The features to draw from.
    n_features : int
        How many of them each tree may use.
    fixed_rows, fixed_features : arrays (n_trees, k) or None
        Draws that the seed alone does not give.
    """

    seed: int
    first: int
    stop: int
    n_rows: int
    n_samples: int
    bootstrap: bool
    pool: range
    n_features: int
    fixed_rows: NDArray[np.int64] | None = None
    fixed_features: NDArray[np.int32] | None = None

    @property
    def trees(self) -> range:
        return range(self.first, self.stop)

    def rows(self, trees: range) -> NDArray[np.int64]:
        """Return the rows of each of `trees`."""
        if self.fixed_rows is not None:
            return self.fixed_rows[trees.start - self.first : trees.stop - self.first]
        if self.bootstrap:
            shares = draw_uniform(self.seed, Stream.ROWS, trees, self.n_samples)
            return (shares * self.n_rows).astype(np.int64)
        return draw_distinct(self.seed, Stream.ROWS, trees, self.n_samples, self.n_rows)

    def features(self, trees: range) -> NDArray[np.int32]:
        """Return the features of each of `trees`, or a single row if all have them all."""
        if self.fixed_features is not None:
            return self.fixed_features[trees.start - self.first : trees.stop - self.first]
        if self.n_features == len(self.pool):
            return np.arange(self.pool.start, self.pool.stop, dtype=np.int32)[None]
        drawn = draw_distinct(self.seed, Stream.FEATURES, trees, self.n_features, len(self.pool))
        return (np.sort(drawn) + self.pool.start).astype(np.int32)

    def weighted(self, kept: NDArray[np.int64], weights: NDArray[np.float64]) -> Self:
        """Return these draws made among the rows `kept`, in proportion to their `weights`."""
        if weights.min() == weights.max():
            return replace(self, fixed_rows=kept[self.rows(self.trees)])
        # With replacement: a row drawn at most once could not get the share its weight asks for.
        bounds = np.cumsum(weights / weights.max())
        shares = draw_uniform(self.seed, Stream.ROWS, self.trees, self.n_samples)
        picks = np.searchsorted(bounds[:-1], shares * bounds[-1], side="right")
        return replace(self, fixed_rows=kept[picks])

    def to_state(self) -> dict[str, Any]:
        """Return the draws as arrays and JSON values."""
        return vars(self) | {"pool": [self.pool.start, self.pool.stop]}

    @classmethod
    def from_state(cls, state: dict[str, Any], forest: Forest) -> Self:
        """Rebuild draws of some of `forest`'s trees, or raise ValueError if they are not that."""
        state = state | {"pool": range(*state["pool"])}
        draws = cls(**state)
        counts = draws.seed, draws.first, draws.stop, draws.n_rows, draws.n_features
        rows, features, n_trees = draws.fixed_rows, draws.fixed_features, len(draws.trees)
        width = forest.n_features + len(forest.projections)
        if not (
            all(type(n) is int and 0 <= n < 2**63 for n in (*counts, draws.n_samples))
            and n_trees > 0
            and draws.n_samples == forest.n_samples
            and 0 <= draws.pool.start < draws.pool.start + draws.n_features <= draws.pool.stop
            and draws.pool.stop <= width
            # A forest that has been through scikit-learn may not know its rows.
            and (
                draws.n_samples <= draws.n_rows
                if rows is None
                else rows.dtype == np.int64
                and rows.shape in [(n_trees, draws.n_samples), (0, draws.n_samples)]
            )
            and (
                features is None
                or (features.dtype == np.int32 and features.shape == (n_trees, draws.n_features))
            )
        ):
            raise ValueError("the rows and features drawn do not match the trees")
        return draws


def height_for(n_samples: int) -> int:
    """Return ceil(log2(n_samples)), about the mean depth of a leaf, and at least 1."""
    return max((n_samples - 1).bit_length(), 1)


def grow_forest(
    X: Any,
    draws: Draws,
    max_depth: int,
    *,
    gaps: bool = False,
    projections: Projections | None = None,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> Forest:
    """Grow the trees of `draws` on a dense or sparse matrix, reading only the rows drawn."""
    matrix, projections = Matrix(X), projections or Projections()
    n_columns, n_trees = matrix.shape[1], len(draws.trees)
    features, n_cuts = projections.features(n_columns), GAP_CUTS if gaps else 1
    grower = Grower(matrix, features, draws.seed, Stream.SPLITS, max_depth, n_cuts)

    def grow(start: int, stop: int) -> tuple[NDArray[np.int64], list[NDArray[Any]]]:
        trees = draws.trees[start:stop]
        return grower.grow(trees.start, draws.rows(trees), draws.features(trees))

    n_cells = draws.n_samples * n_cuts * n_columns
    chunk = min(
        _ROWS_PER_CHUNK // (draws.n_samples * n_cuts),
        _SLOW_CELLS // n_cells,
        -(-n_trees // thread_count(n_jobs)),
    )
    cancel = grower.cancel if chunk == 0 else None
    parts = run_chunks(grow, n_trees, max(chunk, 1), n_jobs, progress, cancel)
    tree_start = np.cumsum(np.concatenate([[0], *(sizes for sizes, _ in parts)]))
    joined = map(np.concatenate, zip(*(nodes for _, nodes in parts), strict=True))
    arrays = parts[0][1] if len(parts) == 1 else joined
    nodes: dict[str, Any] = dict(zip(NODE_ARRAYS, arrays, strict=True))
    return Forest(n_columns, draws.n_samples, tree_start, **nodes, projections=projections)
