"""A fitted AutoDetector as plain data. auto.h says what each array holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isoforest._matrix import Matrix
from isoforest._native import _auto
from isoforest._threads import run_chunks
from isoforest.model.calibration import GROSS, Calibration

if TYPE_CHECKING:
    from isoforest.model.correction import Correction

CHUNK_CELLS = 400_000  # a few milliseconds of work
CACHE_LINE = 64
MOST_FEATURES, MOST_FERNS = 2**20, 256
STAND_INS, STAND_IN_CELLS = 1024, 2**22  # made-up rows, on which verdicts' trees are grown
ODD_CELLS = 0.003  # the share of their cells that are blank, and that lie toward each limit
SET_COUNTS = _auto.MOST_SETS, _auto.MOST_SETS // 2, _auto.MOST_SETS // 4


def layout(
    n_features: int, n_sets: int, n_ferns: int, n_groups: int
) -> dict[str, tuple[type, tuple[int, ...]]]:
    """Return the type and shape of each array, in the order of the C struct `isf_auto`."""
    return {
        "centre": (np.float64, (n_features,)),
        "spread": (np.float64, (n_features,)),
        "skew": (np.float64, (n_features,)),
        "anchors": (np.int16, (n_features, _auto.SET_SIZE, n_sets)),
        "step": (np.int32, (1,)),
        "fern_columns": (np.int32, (n_ferns, _auto.CUTS)),
        "fern_cuts": (np.uint8, (n_ferns, _auto.CUTS)),
        "fern_rarities": (np.uint8, (n_ferns, _auto.CELLS)),
        "scales": (np.float64, (5,)),
        "limits": (np.float32, (2, n_features)),
        "slopes": (np.float32, (2, n_features)),
        "blank_points": (np.float32, (n_features,)),
        "terms": (np.int32, (n_features, _auto.TERMS)),
        "weights": (np.float32, (n_features, _auto.TERMS)),
        "tolerances": (np.float32, (2, n_features)),
        "group_centres": (np.float32, (n_groups, n_features)),
        "group_weights": (np.float32, (n_groups, n_features)),
        "group_scores": (np.float64, (n_groups, 2)),
    }


class AutoModel:
    """Scores and explains rows of float32 or float64 values, in any layout.

    Attributes
    ----------
    arrays : dict of read-only arrays
        What was fitted without labels.
    verdicts : Correction or None
        What verdicts add to the score.
    """

    def __init__(self, arrays: Mapping[str, Any], verdicts: "Correction | None" = None) -> None:
        self.n_features = np.size(arrays.get("centre", ()))
        if not 1 <= self.n_features <= MOST_FEATURES:
            raise ValueError(f"the model must have 1 to {MOST_FEATURES:,} features")
        n_sets = np.size(arrays.get("anchors", ())) // (self.n_features * _auto.SET_SIZE)
        n_ferns = np.size(arrays.get("fern_cuts", ())) // _auto.CUTS
        if n_sets not in SET_COUNTS or n_ferns not in range(0, MOST_FERNS + 1, 8):
            raise ValueError("the model has a number of anchors or of ferns that it may not")
        self.n_groups = np.size(arrays.get("group_scores", ())) // 2
        self.sizes = self.n_features, n_sets, n_ferns, self.n_groups
        self.arrays = arrays = {
            name: _checked_copy(name, arrays.get(name), dtype, shape)
            for name, (dtype, shape) in layout(*self.sizes).items()
        }
        for name in ("terms", "fern_columns"):
            if ((arrays[name] < 0) | (arrays[name] >= self.n_features)).any():
                raise ValueError(f"the model's {name} name features that it lacks")
        if arrays["spread"].min() <= 0:
            raise ValueError("the model's spread must be positive")
        self._kernel = _auto.Kernel(arrays, _anchor_levels(arrays["anchors"], arrays["step"][0]))
        self.verdicts = verdicts or None
        if verdicts:
            if verdicts.forest.n_features != self.n_features:
                raise ValueError("the model's verdicts are about other features")
            verdicts.score_one(arrays["centre"])  # lays its trees out, so that no request waits

    def score(self, X: Any, n_jobs: int | None = None) -> NDArray[np.float64]:
        """Return each row's anomaly score."""
        scores = self._run(X, _auto.SCORE, n_jobs)
        if self.verdicts is not None:
            scores += self.verdicts.score(X, n_jobs)
        return scores

    def score_one(self, row: ArrayLike) -> float:
        """Return the anomaly score of one row."""
        if self.verdicts is None:
            return self._kernel.score_one(row)
        return self._kernel.score_one(row) + self.verdicts.score_one(row)

    def explain(self, X: Any, n_jobs: int | None = None) -> NDArray[np.float64]:
        """Return each feature's share of each row's score, or zeros where that is negative."""
        shares = self._run(X, _auto.EXPLAIN, n_jobs)
        if self.verdicts is None:
            return shares
        # Never quite 0: verdicts can lift a row through no feature in particular.
        shares = np.maximum(shares + self.verdicts.explain(X, n_jobs), 1e-9)
        shares *= (self.score(X, n_jobs).clip(0) / shares.sum(axis=1))[:, None]
        return shares

    def explain_one(self, row: ArrayLike) -> NDArray[np.float64]:
        """Return `explain` of one row."""
        if self.verdicts is None:
            return self._kernel.explain_one(row)
        return self.explain(np.asarray(row, np.float64)[None])[0]

    def learned(
        self, X: Any, real: ArrayLike, threshold: float, scores: ArrayLike | None = None
    ) -> tuple[Self, float]:
        """Return a model that heeds these verdicts and no earlier ones, and its threshold.

        `threshold` is the one from before any verdicts. So are `scores`, which a caller gives if it
        adds something of its own to the rows' scores.
        """
        from isoforest.model.correction import Correction, checked_verdicts

        if not len(checked_verdicts(real, X.shape[0])):
            return type(self)(self.arrays), threshold
        prior = self._run(X, _auto.SCORE, None)
        if scores is not None:
            prior[:] = scores
        scale = Calibration.fit([0, 0, GROSS])  # which every model's scores share
        blank = Correction.grow(self._stand_ins(), 0)
        verdicts, threshold = blank.learn(X, real, prior, scale, threshold)
        return type(self)(self.arrays, verdicts), threshold

    def group_of(self, X: Any, n_jobs: int | None = None) -> NDArray[np.intp]:
        """Return the number of the tight group that holds each row, or -1."""
        return self._run(X, _auto.GROUP, n_jobs).astype(np.intp)

    def isolation(self, X: Any) -> NDArray[np.float64]:
        """Return each row's points for its distance from the anchors and its cells in the ferns."""
        return self._run(X, _auto.ISOLATION, None)

    def to_state(self) -> dict[str, Any]:
        """Return the model's arrays, which are read-only, and any verdicts."""
        return self.arrays | ({"verdicts": self.verdicts.to_state()} if self.verdicts else {})

    @classmethod
    def from_state(cls, state: Any) -> Self:
        """Rebuild a model from `to_state`, raising ValueError if the state is damaged."""
        if not isinstance(state, Mapping):
            raise ValueError("the model must be a mapping of names to arrays")
        if "verdicts" not in state:
            return cls(state)
        from isoforest.model.correction import Correction

        return cls(state, Correction.from_state(state["verdicts"]))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.arrays, self.verdicts)  # a call of the class, which skops takes

    def _stand_ins(self) -> NDArray[np.float64]:
        """Make up rows like the fitted ones, of which none is kept: anchors, pulled outward."""
        rng, (low, high) = np.random.default_rng(0), self.arrays["limits"]
        anchors = self.arrays["anchors"].reshape(self.n_features, -1)
        n_rows = min(STAND_INS, STAND_IN_CELLS // self.n_features)
        values = anchors[:, rng.integers(anchors.shape[1], size=n_rows)].T / _auto.GRID
        pull, chance = rng.random((2, *values.shape))
        odd = [chance < k * ODD_CELLS for k in (1, 2, 3)]
        pulled = np.clip(values * (1 + pull * pull * pull), low, high)
        values = np.select(odd, [np.nan, pull * low, pull * high], pulled)
        with np.errstate(over="ignore"):  # rounded, so as not to depend on the platform
            z = np.sinh(values).round(6)
            half = z * self.arrays["skew"] / 2
            root = half + np.sqrt(half * half + 1)
            return self.arrays["centre"] + 8 * z * root * self.arrays["spread"]

    def _run(self, X: Any, task: int, n_jobs: int | None) -> NDArray[np.float64]:
        matrix = Matrix(X)
        n_rows = matrix.shape[0]
        out = np.empty((n_rows, self.n_features) if task == _auto.EXPLAIN else n_rows)

        def work(start: int, stop: int) -> None:
            self._kernel.run(matrix, start, stop, task, out)

        blocks = max(CHUNK_CELLS // self.n_features // _auto.BLOCK, 1)
        run_chunks(work, n_rows, blocks * _auto.BLOCK, n_jobs)
        return out


@dataclass(frozen=True, eq=False)
class Group:
    """Many rows that are nearly alike, and far from the rest: a flood, or a real minority.

    Attributes
    ----------
    rows : ndarray of int
        The members' positions in the table that was fitted.
    share : float
        Their share of that table.
    columns : tuple of int
        The columns that set the group apart, the most telling first.
    flagged : bool
        Whether most members are outliers.
    """

    rows: NDArray[np.intp] = field(repr=False)
    share: float
    columns: tuple[int, ...]
    flagged: bool
    _model: AutoModel = field(repr=False)
    _number: int = field(repr=False)

    @property
    def size(self) -> int:
        """The number of members in the table that was fitted."""
        return len(self.rows)

    def contains(self, X: Any) -> NDArray[np.bool_]:
        """Return which rows of another matrix with the same columns belong to the group."""
        return self._model.group_of(X) == self._number

    def to_state(self) -> dict[str, Any]:
        """Return the group, without its model, as an array and JSON values."""
        facts = {"share": self.share, "columns": list(self.columns), "flagged": self.flagged}
        return {"number": self._number, "rows": self.rows.astype(np.int64), **facts}

    @classmethod
    def from_state(cls, state: Mapping[str, Any], model: AutoModel) -> Self:
        """Rebuild one of `model`'s groups, or raise ValueError if the state is not that."""
        rows, columns, number = state["rows"], tuple(state["columns"]), state["number"]
        known = number in range(model.n_groups) and set(columns) <= set(range(model.n_features))
        if not known or rows.dtype != np.int64 or rows.ndim != 1:
            raise ValueError("a group does not match the model")
        share, flagged = float(state["share"]), bool(state["flagged"])
        return cls(rows.astype(np.intp), share, columns, flagged, model, number)


def _anchor_levels(anchors: NDArray[np.int16], step: int) -> NDArray[np.uint8] | None:
    """Check the anchors, and return them in words of levels if they lie on those."""
    edge = {1: _auto.GRID_EDGE, _auto.LEVEL: _auto.LEVEL * _auto.MIDDLE}.get(step, -1)
    if max(-int(anchors.min()), anchors.max()) > edge or (anchors & np.int16(step - 1)).any():
        raise ValueError("the model's anchors lie off its grid")
    if step == 1:
        return None
    levels = np.zeros((-(-len(anchors) // _auto.WORD) * _auto.WORD, *anchors.shape[1:]), np.uint8)
    levels[: len(anchors)] = anchors // _auto.LEVEL + _auto.MIDDLE
    words = levels.reshape(-1, _auto.WORD, anchors[0].size).transpose(0, 2, 1)
    return _checked_copy("anchors", words, np.uint8, words.shape)


def _checked_copy(name: str, array: Any, dtype: type, shape: tuple[int, ...]) -> NDArray[Any]:
    """Return a read-only copy that starts on a cache line, so that no vector load spans two."""
    if not isinstance(array, np.ndarray) or array.dtype != dtype or array.shape != shape:
        raise ValueError(f"the model's {name} must be a {dtype.__name__} array of shape {shape}")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"the model's {name} must be finite")
    memory = np.empty(array.nbytes + CACHE_LINE, np.uint8)
    copy: NDArray[Any] = np.ndarray(shape, dtype, memory, -memory.ctypes.data % CACHE_LINE)
    copy[...] = array
    copy.flags.writeable = False
    return copy
