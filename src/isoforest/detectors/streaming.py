"""An isolation forest that follows a stream."""

from copy import deepcopy
from math import isfinite
from numbers import Integral
from statistics import median
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import check_random_state

from isoforest._matrix import Matrix
from isoforest._native._draw import draw_distinct
from isoforest._native._recent import Recent
from isoforest.base import CONTAMINATION, Interval
from isoforest.detectors._stream_trees import LIFETIME, N_FENCES, renewed, widened
from isoforest.model.forest import Forest
from isoforest.model.growth import Stream
from isoforest.model.threshold import contamination_threshold, forest_threshold
from isoforest.saving import Savable

_SURVEY_ROWS = 128  # of a window, scored for the automatic threshold and for p-values
_MOST_COLUMNS = 10_000  # that new keys may bring a stream to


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
    calibration_ : Calibration
        How the recent windows' scores were spread, from which `p_values` follow.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : array of str
        The columns' names, if the events have them.
    """

    _takes_nan = True
    _supervised = False  # River's pipelines and filters ask
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_estimators": [Interval(Integral, LIFETIME, None, closed="left")],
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
            Numbers by column name, or in the columns' order. A new key is a new column, blank
            in earlier events. None, NaN and a missing key are blanks.

        Raises
        ------
        ValueError
            If `x` has a value that is no number. Nothing is then learned.
        """
        if hasattr(self, "_recent"):
            if self._recent.add(x):
                if self._recent.unknown:
                    self._add_columns(self._recent.unknown)
                    self.learn_one(x)
                else:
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
            An event, as `learn_one` takes it. Keys that were never learned do not count.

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

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """Return a detector with these parameters that has learned nothing, as River asks.

        Parameters
        ----------
        new_params : dict, optional
            Parameters to change.
        include_attributes : bool, default=False
            Copy what has been learned too.

        Returns
        -------
        StreamingDetector
        """
        copy = deepcopy(self) if include_attributes else clone(self)
        return copy.set_params(**new_params or {})

    def _get_params(self) -> dict[str, Any]:  # River's name
        return self.get_params()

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

    def _add_columns(self, names: list[str]) -> None:
        recent = self._recent
        keys = list(dict.fromkeys([*map(str, recent.keys), *names]))
        if len(keys) > _MOST_COLUMNS:
            raise ValueError(
                f"the new key {names[-1]!r} would give the stream over {_MOST_COLUMNS:,} columns: "
                "leave out ids, and other columns whose every value becomes a key"
            )
        blanks = np.full((len(recent.rows), len(keys) - len(recent.keys)), np.nan)
        self.model_ = widened(self.model_, len(keys))
        self._recent = Recent(keys, np.hstack([recent.rows, blanks]), recent.n_seen, self.model_)
        self.n_features_in_, self.feature_names_in_ = len(keys), np.array(keys, object)

    def _learn(self, X: NDArray[Any]) -> Self:
        while len(X):
            room = self._recent.room()
            if self._recent.extend(X[:room]):
                self._renew()
            X = X[room:]
        return self

    def _renew(self) -> None:
        """Bring the trees, the threshold and the calibration up to date, at a checkpoint."""
        n_seen, window = self._recent.n_seen, self._recent.window
        seed = (self._seed + (n_seen << 32)) % (2**63 - 25)  # a prime
        old = self.model_ if n_seen > 1 else None
        n_trees = old.n_trees if old else int(self.n_estimators)
        if n_seen <= window:
            rows = self._recent.rows[:n_seen]
            forest, earlier = renewed(old, rows, n_trees, seed, 0), []
        else:
            rows = self._recent.rows[n_seen % (2 * window) :][:window]  # the older window
            # Whatever their number, these add up to all the trees over a lifetime.
            n_new = (n_trees + n_seen // window % LIFETIME) // LIFETIME
            forest = renewed(old, rows, n_new, seed, n_seen // window - 1)
            earlier = self._thresholds[1 - LIFETIME :]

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
        self._thresholds: list[float] = [*earlier, latest] if earlier else [latest] * LIFETIME
        self.model_, self.threshold_ = forest, median(self._thresholds)
        self._calibrate(scores, self._surveys if earlier else None)

    def _calibrate(self, scores: NDArray[np.float64], earlier: NDArray[np.float64] | None) -> None:
        """Take the median of five windows' scores at each rank, which no burst can move."""
        n = min(len(scores), _SURVEY_ROWS)
        latest = np.sort(scores)[(2 * np.arange(n) + 1) * len(scores) // (2 * n)][None]
        if earlier is None or earlier.shape[1] != n:
            earlier = latest.repeat(LIFETIME, 0)
        self._surveys: NDArray[np.float64] | None = np.concatenate([earlier[1:], latest])
        self.calibration_ = np.sort(self._surveys, axis=0)[LIFETIME // 2]

    def _to_state(self) -> dict[str, Any]:
        return {
            "seed": self._seed,
            "n_seen": self._recent.n_seen,
            "recent": self._recent.rows,
            "thresholds": self._thresholds,
            "surveys": self._surveys,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        seed, n_seen, rows, cuts = (state[k] for k in ("seed", "n_seen", "recent", "thresholds"))
        surveys, fences = state.get("surveys"), self.model_.projections.column
        if not (
            all(type(count) is int and 0 <= count < 2**62 for count in (seed, n_seen))
            and n_seen > 0
            and getattr(rows, "dtype", None) == np.float64
            and rows.size >= self.n_features_in_  # before a key is made for each
            and type(cuts) is list
            and len(cuts) == LIFETIME <= self.model_.n_trees
            and all(type(cut) is float and isfinite(cut) for cut in cuts)
            and (not len(fences) or fences.shape == (N_FENCES, self.n_features_in_))
            and (
                surveys is None
                or (
                    getattr(surveys, "dtype", None) == np.float64
                    and surveys.shape[:-1] == (LIFETIME,)
                    and np.isfinite(surveys).all()
                )
            )
        ):
            raise ValueError("its record of the stream is not valid")
        self._seed, self._thresholds, self._surveys = seed, cuts, surveys
        self._recent = Recent(self._keys(), rows, n_seen, self.model_)


def _keys_of(event: Any) -> list[Any]:
    """Return the columns that a stream's first event sets: its names, or else its positions."""
    positions = list(range(len(event)))
    if not positions:
        raise ValueError("the first event has no values")
    keys = list(event.keys()) if hasattr(event, "keys") else positions
    return positions if set(keys) == set(positions) else [str(key) for key in keys]
