"""An isolation forest that follows a stream."""

from dataclasses import replace
from math import isfinite
from numbers import Integral
from statistics import median
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from isoforest._matrix import Matrix
from isoforest._native._draw import draw_distinct
from isoforest._native._recent import Recent
from isoforest.base import CONTAMINATION, Interval
from isoforest.model.forest import NODE_ARRAYS, Forest
from isoforest.model.growth import Draws, Stream, grow_forest, height_for
from isoforest.model.threshold import contamination_threshold, forest_threshold
from isoforest.saving import Savable

_LIFETIME = 5  # of a tree, in windows
_MOST_SAMPLES = 256
_SURVEY_ROWS = 128  # of a window, scored for the automatic threshold


class StreamingDetector(Savable):
    """An isolation forest that follows a drifting stream, in bounded memory.

    At the end of each window of events, the oldest fifth of the trees give way to trees grown on
    the window before it. So a change that lasts becomes normal, but no event has any effect until
    a whole window has followed it, and a burst of anomalies cannot hide itself. Only the first
    window is learned as it comes. How the stream is cut into batches makes no difference.

    Parameters
    ----------
    n_estimators : int, default=50
        The number of trees.
    window_size : int, default=512
        The events in a window. Make it at least as long as the longest burst to be caught whole.
    contamination : "auto" or float, default="auto"
        The share of events to flag, from 0 to 0.5. "auto" is the rule of `IsolationForest`.
    n_jobs : int or None
        Threads for scoring a batch; -1 is one for each core. Results do not depend on it.
    random_state : int, RandomState or None
        The seed.

    Attributes
    ----------
    threshold_ : float
        Events that score above this are outliers. It follows the stream too.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : array of str
        The columns' names, if the first event had them.
    """

    _takes_nan = True
    _supervised = False  # River's pipelines and filters ask
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_estimators": [Interval(Integral, _LIFETIME, None, closed="left")],
        "window_size": [Interval(Integral, 2, None, closed="left")],
        "contamination": CONTAMINATION,
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }

    model_: Forest
    _recent: Recent

    def __init__(
        self,
        *,
        n_estimators: int = 50,
        window_size: int = 512,
        contamination: float | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.window_size = window_size
        self.contamination = contamination
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Start a new stream with the rows of `X`. Only its last few windows leave a trace.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            Events in the order in which they came. NaN is a blank.
        y : None
            Ignored.

        Returns
        -------
        StreamingDetector
            This detector.
        """
        self._validate_params()
        X = self._checked(X, reset=True)
        self._start(self._first_window(X[0], self._keys()))
        return self._learn(X[1:])

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn the rows of `X` as the stream's next events.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            Events in the order in which they came. NaN is a blank.
        y : None
            Ignored.

        Returns
        -------
        StreamingDetector
            This detector.
        """
        if getattr(X, "shape", ())[:1] == (0,):
            return self
        return self._learn(self._checked(X)) if hasattr(self, "_recent") else self.fit(X)

    def learn_one(self, x: Any) -> None:
        """Learn the stream's next event.

        Parameters
        ----------
        x : dict, list or array
            Numbers by column name, or in the columns' order. The first event sets the columns.
            None, NaN and a missing key are blanks.

        Raises
        ------
        ValueError
            If `x` has a new column, or a value that is no number. Nothing is then learned.
        """
        if hasattr(self, "_recent"):
            if self._recent.add(x):
                self._renew()
            return
        self._validate_params()
        keys = _keys_of(x)
        recent = self._first_window(x, keys)
        self.n_features_in_ = len(keys)
        if isinstance(keys[0], str):
            self.feature_names_in_ = np.array(keys, object)
        self._start(recent)

    def score_one(self, x: Any) -> float:
        """Return how strange an event is, without learning it.

        Parameters
        ----------
        x : dict, list or array
            An event, as `learn_one` takes it.

        Returns
        -------
        float
            From 0 to 1: higher is stranger. It is 0 until an event has been learned.
        """
        return self._recent.score(x) if hasattr(self, "_recent") else 0.0

    def explain(self, X: Any) -> NDArray[np.float64]:
        """Return how much stranger each column makes each row, as `IsolationForest` does.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            Events, which are not learned.

        Returns
        -------
        ndarray of shape (n_rows, n_features)
            A row's values add up to `log2(anomaly_score / 0.5)`.
        """
        X = self._checked(X)
        return self.model_.explain(X, self.n_jobs)

    @property
    def n_samples_seen_(self) -> int:
        """How many events have been learned."""
        return self._recent.n_seen

    def _score(self, X: Any) -> NDArray[np.float64]:
        return self.model_.score(X, self.n_jobs)

    def _keys(self) -> list[Any]:
        return list(getattr(self, "feature_names_in_", range(self.n_features_in_)))

    def _first_window(self, event: Any, keys: list[Any]) -> Recent:
        recent = Recent(keys, np.zeros((2 * self.window_size, len(keys))), 0)
        recent.add(event)
        return recent

    def _start(self, recent: Recent) -> None:
        self._seed = int(check_random_state(self.random_state).randint(2**32, dtype=np.uint32))
        self._recent = recent
        self._renew()

    def _learn(self, X: NDArray[Any]) -> Self:
        while len(X):
            room = self._recent.room()
            if self._recent.extend(X[:room]):
                self._renew()
            X = X[room:]
        return self

    def _renew(self) -> None:
        """Bring the trees and the threshold up to date, at one of the stream's checkpoints."""
        n_seen, window = self._recent.n_seen, self._recent.window
        seed = (self._seed + (n_seen << 32)) % (2**63 - 25)  # a prime
        n_trees = self.model_.n_trees if n_seen > 1 else int(self.n_estimators)
        if n_seen <= window:
            rows = self._recent.rows[:n_seen]
            forest, earlier = _grow(rows, n_trees, seed), []
        else:
            rows = self._recent.rows[n_seen % (2 * window) :][:window]  # the older window
            # Whatever their number, these add up to all the trees over a lifetime.
            n_new = (n_trees + n_seen // window % _LIFETIME) // _LIFETIME
            forest = _rotated(self.model_, _grow(rows, n_new, seed))
            earlier = self._thresholds[1 - _LIFETIME :]

        # A window's own threshold need only be rough, since four others stand beside it.
        if earlier and self.contamination == "auto" and window > _SURVEY_ROWS:
            rows = rows[draw_distinct(seed, Stream.THRESHOLD, range(1), _SURVEY_ROWS, window)[0]]
        scores = np.empty(len(rows))
        self._recent.score_with(forest).fill(Matrix(rows), scores, True, 0, len(rows))
        if isinstance(self.contamination, str):
            latest = forest_threshold(scores)
        else:
            latest = contamination_threshold(scores, self.contamination)
        # A burst touches two windows at most, which cannot move the median of five.
        self._thresholds: list[float] = [*earlier, latest] if earlier else [latest] * _LIFETIME
        self.model_, self.threshold_ = forest, median(self._thresholds)

    def _to_state(self) -> dict[str, Any]:
        return {
            "seed": self._seed,
            "n_seen": self._recent.n_seen,
            "recent": self._recent.rows,
            "thresholds": self._thresholds,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        seed, n_seen, rows, cuts = (state[k] for k in ("seed", "n_seen", "recent", "thresholds"))
        if not (
            all(type(count) is int and 0 <= count < 2**62 for count in (seed, n_seen))
            and n_seen > 0
            and getattr(rows, "dtype", None) == np.float64
            and rows.size >= self.n_features_in_  # before a key is made for each
            and type(cuts) is list
            and len(cuts) == _LIFETIME <= self.model_.n_trees
            and all(type(cut) is float and isfinite(cut) for cut in cuts)
            and not self.model_.projections
        ):
            raise ValueError("its record of the stream is not valid")
        self._seed, self._thresholds = seed, cuts
        self._recent = Recent(self._keys(), rows, n_seen)
        self._recent.score_with(self.model_)


def _grow(rows: NDArray[np.float64], n_trees: int, seed: int) -> Forest:
    n_rows, n_columns = rows.shape
    n_samples = min(n_rows, _MOST_SAMPLES)
    draws = Draws(seed, 0, n_trees, n_rows, n_samples, False, range(n_columns), n_columns)
    return grow_forest(rows, draws, height_for(n_samples))


def _rotated(old: Forest, new: Forest) -> Forest:
    """Return `old` without as many of its first trees as `new` has, and then those."""
    starts = old.tree_start[new.n_trees :]
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(old, name)[starts[0] :], getattr(new, name)])
        for name in NODE_ARRAYS
    }
    tree_start = np.concatenate([starts, starts[-1] + new.tree_start[1:]]) - starts[0]
    return replace(old, tree_start=tree_start, **arrays)


def _keys_of(event: Any) -> list[Any]:
    """Return the columns that a stream's first event sets: its names, or else its positions."""
    positions = list(range(len(event)))
    if not positions:
        raise ValueError("the first event has no values")
    keys = list(event.keys()) if hasattr(event, "keys") else positions
    if all(isinstance(key, str) for key in keys):
        return [str(key) for key in keys]
    if set(keys) != set(positions):
        raise ValueError(f"an event's keys must be all names, or 0, 1, 2 and so on, not {keys}")
    return positions
