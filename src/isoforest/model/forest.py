"""A fitted forest, as flat arrays of nodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from isoforest._matrix import Features, Matrix
from isoforest._native import _paths
from isoforest._native._blame import add_blame
from isoforest._native._nodes import Nodes
from isoforest._score import Kernel
from isoforest._threads import Progress, run_chunks

NODE_ARRAYS = ("feature", "cut", "left", "nan_right", "count")
TERM_LIMIT = 1e300  # of a term of a projection, as isf_term has it
_VISITS_PER_CHUNK = 100_000  # of a row to a tree


@dataclass(frozen=True, eq=False)
class Projections:
    """The directions that oblique splits cut across, shared by all the trees.

    Each array is (n_projections, n_terms). A projection is the sum over its terms of
    `(x[column] - centre) * weight`.
    """

    column: NDArray[np.int32] = field(default_factory=lambda: np.empty((0, 1), np.int32))
    centre: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 1)))
    weight: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 1)))

    def __len__(self) -> int:
        return len(self.column)

    def features(self, n_columns: int) -> Features:
        """Return these, after `n_columns` plain columns, checked for the kernels."""
        return Features(n_columns, self.column, self.centre, self.weight)


@dataclass(frozen=True, eq=False)
class Forest:
    """Isolation trees, checked when made. The node arrays hold one tree after another.

    Attributes
    ----------
    n_features : int
        The columns of the data.
    n_samples : int
        The rows that each tree was grown on.
    tree_start : int64 array (n_trees + 1,)
        Where each tree's nodes start. The first is its root.
    feature : int32 array
        The column that a node splits on, or `n_features` plus a projection, or -1 in a leaf.
    cut : float64 array
        A value below the cut goes left, and a tie goes right.
    left : int32 array
        The left child, counted from the root. It comes after its parent, and before its sibling.
    nan_right : uint8 array
        1 where NaN goes right.
    count : int32 array
        How many of the tree's rows reached the node.
    value : int64 array or None
        Set by verdicts: what stands in for each node's path length, in units of 2**-40.
    """

    n_features: int
    n_samples: int
    tree_start: NDArray[np.int64]
    feature: NDArray[np.int32]
    cut: NDArray[np.float64]
    left: NDArray[np.int32]
    nan_right: NDArray[np.uint8]
    count: NDArray[np.int32]
    projections: Projections = field(default_factory=Projections)
    value: NDArray[np.int64] | None = None
    nodes: Nodes = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "nodes", Nodes(self, self.projections.features(self.n_features)))
        # The kernels trust what was just checked, so it must not change.
        for name in ("tree_start", *NODE_ARRAYS):
            getattr(self, name).flags.writeable = False

    @property
    def n_trees(self) -> int:
        return len(self.tree_start) - 1

    @cached_property
    def kernel(self) -> Kernel:
        """The trees laid out for scoring."""
        return Kernel(self.nodes)

    def score(
        self, X: Any, n_jobs: int | None = None, progress: Progress | None = None
    ) -> NDArray[np.float64]:
        """Return each row's anomaly score."""
        matrix = Matrix(X)
        scores = self.kernel.score_small(matrix)
        return self._fill(matrix, True, n_jobs, progress) if scores is None else scores

    def score_one(self, row: Any) -> float:
        """Return the anomaly score of one row."""
        return self.kernel.score_one(row)

    def path_length(
        self, X: Any, height_limit: int | None = None, n_jobs: int | None = None
    ) -> NDArray[np.float64]:
        """Return each row's mean path length, in trees cut off at `height_limit`."""
        if height_limit is not None:
            feature = np.where(self.nodes.depths < height_limit, self.feature, np.int32(-1))
            return replace(self, feature=feature).path_length(X, None, n_jobs)
        sums = self.sums(X, n_jobs)
        return np.divide(sums, self.nodes.unit, sums)

    def sums(self, X: Any, n_jobs: int | None = None) -> NDArray[np.float64]:
        """Return the sum of the values of each row's leaves, which is a whole number."""
        return self._fill(Matrix(X), False, n_jobs)

    def apply(self, X: Any, n_jobs: int | None = None) -> NDArray[np.int64]:
        """Return each row's leaf in each tree, counted from that tree's root."""
        matrix = Matrix(X)
        leaves = np.empty((matrix.shape[0], self.n_trees), np.int64)
        self._follow(partial(_paths.find_leaves, self.nodes, matrix, leaves), len(leaves), n_jobs)
        return leaves

    def paths(self, X: Any, n_jobs: int | None = None) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the nodes that each row passes through, as CSR's `indices` and `indptr`."""
        leaves = self.apply(X, n_jobs)
        leaves += self.tree_start[:-1]
        indptr = np.zeros(len(leaves) + 1, np.int64)
        np.cumsum(self.nodes.depths[leaves].sum(axis=1) + self.n_trees, out=indptr[1:])
        indices = np.empty(indptr[-1], np.int32)
        work = partial(_paths.list_paths, self.nodes, Matrix(X), indptr, indices)
        self._follow(work, len(leaves), n_jobs)
        return indices, indptr

    def explain(self, X: Any, n_jobs: int | None = None) -> NDArray[np.float64]:
        """Return each feature's part in each row's log2(score / 0.5)."""
        matrix = Matrix(X)
        blame = np.zeros(matrix.shape)
        self._follow(partial(add_blame, self.kernel.walk, matrix, blame), len(blame), n_jobs)
        return blame

    def _fill(
        self, matrix: Matrix, as_scores: bool, n_jobs: int | None, progress: Progress | None = None
    ) -> NDArray[np.float64]:
        out = np.empty(matrix.shape[0])
        work = partial(self.kernel.fill, matrix, out, as_scores)
        run_chunks(work, len(out), self.kernel.chunk_rows(matrix), n_jobs, progress)
        return out

    def _follow(self, work: Callable[[int, int], None], n_rows: int, n_jobs: int | None) -> None:
        run_chunks(work, n_rows, max(_VISITS_PER_CHUNK // self.n_trees, 1), n_jobs)

    def trees(self, start: int, stop: int) -> Self:
        """Return the forest of trees `start` to `stop`."""
        bounds = self.tree_start[start : stop + 1]
        arrays = {name: getattr(self, name)[bounds[0] : bounds[-1]] for name in NODE_ARRAYS}
        value = None if self.value is None else self.value[bounds[0] : bounds[-1]]
        return replace(self, tree_start=bounds - bounds[0], value=value, **arrays)

    @classmethod
    def concatenate(cls, forests: Sequence[Self]) -> Self:
        """Join forests with the same columns, sample size and projections. Verdicts are dropped."""
        first = forests[0]
        if any(
            (f.n_features, f.n_samples) != (first.n_features, first.n_samples)
            or not all(map(np.array_equal, *(vars(g.projections).values() for g in (f, first))))
            for f in forests
        ):
            raise ValueError("forests must share their columns, sample size and projections")
        sizes = np.concatenate([[0], *(np.diff(f.tree_start) for f in forests)])
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(f, name) for f in forests]) for name in NODE_ARRAYS
        }
        return replace(first, tree_start=np.cumsum(sizes), value=None, **arrays)

    def to_state(self) -> dict[str, Any]:
        """Return the forest as arrays and numbers."""
        state = {f.name: getattr(self, f.name) for f in fields(self) if f.init}
        if self.value is None:
            del state["value"]
        return state | {"projections": dict(vars(self.projections))}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Rebuild a forest from `to_state`'s result. Raise ValueError if that is not one."""
        try:
            state = state | {"projections": Projections(**state["projections"])}
            return cls(**state)
        except (KeyError, TypeError) as error:
            raise ValueError(f"these are not the parts of a forest: {error}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        # As a call of the class, which skops takes too, and which checks the arrays again.
        return type(self), tuple(getattr(self, f.name) for f in fields(self) if f.init)
