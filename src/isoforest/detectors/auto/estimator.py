"""The scikit-learn face of AutoDetector."""

import warnings
from math import isfinite
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from isoforest._matrix import as_csr
from isoforest.base import CONTAMINATION
from isoforest.detectors.auto.fitting import fit_model
from isoforest.model.auto import MOST_FEATURES, Group
from isoforest.saving import Savable

MOST_SPARSE_FEATURES = 2**16  # since the sample and the model are dense


class AutoDetector(Savable):
    """The recommended detector: it needs no labels, no scaling and no tuning.

    A row's score grows with how isolated it is from ordinary rows, with each value that lies far
    beyond its column's range or is blank where blanks are rare, and with each relation between
    columns that it breaks. The median row scores about 0. It takes NaN, infinity and
    sparse matrices.

    Parameters
    ----------
    contamination : "auto" or float, default="auto"
        The share of training rows to flag, up to 0.5. "auto" flags those beyond the tail of the
        ordinary scores, however few or many they are.
    n_jobs : int, optional
        Threads to score with: None is one, -1 is every core. Scores do not depend on it.
    random_state : int or RandomState, optional
        Fixes which rows are sampled.

    Attributes
    ----------
    threshold_ : float
        Rows that score above this are outliers.
    groups_ : list of Group
        Tight groups of training rows that lie far from the rest, the largest first. Each has
        `size`, `share`, `rows`, `columns`, `flagged` and `contains(X)`. One that holds over 18%
        of the rows may be a legitimate minority, so by default it ranks above ordinary rows but
        is not flagged, and `fit` warns of it.
    calibration_ : Calibration
        How the training scores were spread, from which `p_values` follow.
    model_ : AutoModel
        All that scoring needs, as plain arrays.

    Examples
    --------
    >>> import numpy as np
    >>> from isoforest import AutoDetector
    >>> X = np.random.default_rng(0).normal(size=(1000, 5))
    >>> X[7, 3] = 50
    >>> detector = AutoDetector(random_state=0).fit(X)
    >>> int(detector.top(X)[0]), int(detector.explain(X)[7].argmax())
    (7, 3)
    """

    _fitted_threshold: float  # from before the verdicts, if `model_` has any
    _takes_nan = True
    _takes_sparse = True
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "contamination": CONTAMINATION,
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        contamination: float | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.contamination = contamination
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what is ordinary from a sample of the rows of `X`. `y` is ignored."""
        self._validate_params()
        X = self._checked(X, reset=True)
        most = MOST_SPARSE_FEATURES if issparse(X) else MOST_FEATURES
        if X.shape[1] > most:
            raise ValueError(
                f"AutoDetector reads every cell, and takes up to {most:,} columns of such a "
                f"matrix, not {X.shape[1]:,}: use IsolationForest"
            )
        X = as_csr(X) if issparse(X) else X
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        fit = fit_model(X, np.random.default_rng(seed))
        self.model_, threshold, group_columns, self.calibration_ = fit
        self._set_threshold(threshold, lambda: self._score(X))
        self.groups_ = self._describe_groups(X, group_columns) if group_columns else []
        for group in self.groups_:
            if not group.flagged:
                warnings.warn(
                    f"{group.size:,} rows ({group.share:.0%}) form a tight group far from the "
                    "rest, yet are not flagged. See groups_: are they a flood, or a real minority?",
                    stacklevel=2,
                )
        return self

    def learn(self, X: Any, real: ArrayLike) -> Self:
        """Heed verdicts: score rows like the real ones higher, and rows like the fine ones lower.

        Give all the verdicts so far. Each call starts from what `fit` left, and keeps no row.
        `threshold_` moves too.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            The rows that were judged, from the training data or not.
        real : array of bool, of shape (n_rows,)
            True for a real anomaly, and false for a row that is fine. One kind is enough.

        Returns
        -------
        self
        """
        check_is_fitted(self, "threshold_")
        X = self._checked(X) if np.size(real) or np.shape(X)[0] else np.empty((0, 0))
        before = self._fitted_threshold if self.model_.verdicts else float(self.threshold_)
        X = as_csr(X) if issparse(X) else X
        self.model_, self.threshold_ = self.model_.learned(X, real, before)
        self._fitted_threshold = before
        return self

    def explain(self, X: Any) -> NDArray[np.float64]:
        """Return how much stranger each feature makes each row.

        Returns
        -------
        ndarray of shape (n_rows, n_features)
            Never negative. A row adds up to its `anomaly_score`, or to 0 if that is negative.
        """
        X = self._checked(X)
        return self.model_.explain(X, self.n_jobs)

    def _score(self, X: Any) -> NDArray[np.float64]:
        return self.model_.score(X, self.n_jobs)

    def _to_state(self) -> dict[str, Any]:
        learned = {"fitted_threshold": self._fitted_threshold} if self.model_.verdicts else {}
        return {"groups": [group.to_state() for group in self.groups_], **learned}

    def _restore(self, state: dict[str, Any]) -> None:
        self.groups_ = [Group.from_state(group, self.model_) for group in state["groups"]]
        if self.model_.verdicts:
            self._fitted_threshold = before = state["fitted_threshold"]
            if type(before) is not float or not isfinite(before):
                raise ValueError("its threshold from before the verdicts is not a finite number")

    def _describe_groups(self, X: Any, group_columns: list[tuple[int, ...]]) -> list[Group]:
        numbers = self.model_.group_of(X, self.n_jobs)
        groups = []
        for number, columns in enumerate(group_columns):
            rows = np.flatnonzero(numbers == number)
            flagged = bool(np.median(self._score(X[rows[:1000]])) > self.threshold_)
            groups.append(
                Group(rows, len(rows) / len(numbers), columns, flagged, self.model_, number)
            )
        return sorted(groups, key=lambda group: -group.size)
