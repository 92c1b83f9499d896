"""`detect`'s model as a scikit-learn estimator."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from isoforest.base import Detector
from isoforest.detection.fitting import fit_source
from isoforest.detection.options import Options
from isoforest.io.source import open_table
from isoforest.model.file import PathName
from isoforest.model.rows import is_source
from isoforest.model.table import TableModel


class TableDetector(Detector):
    """Finds the strange rows of a data frame as it stands: categories, dates, blanks and all.

    It gives the scores of `isoforest.detect`, inside Pipelines, searches and MLflow. Columns are
    matched by name, or by position in an array. Rows are judged as a table, so one that repeats
    another in the same call can be an outlier.

    Parameters
    ----------
    kinds : dict, optional
        For some columns, what they hold: "number", "category", "time", "id" or "text".
    method, contamination, ignore, label, by, time, entity, day_first, decimal
        As in `isoforest.detect`.
    random_state : int, RandomState or None, default=0
        A number is `detect`'s `seed`.
    n_jobs : int, optional
        How many threads to use; -1 for every core.

    Attributes
    ----------
    model_ : TableModel
        What was learned.
    threshold_ : float
        Rows whose `anomaly_score` is above this are outliers.

    Examples
    --------
    >>> import pandas as pd
    >>> from isoforest import TableDetector
    >>> usual = pd.DataFrame({"city": ["Oslo", "Lima"] * 200, "price": [*range(10, 50)] * 10})
    >>> detector = TableDetector().fit(usual)
    >>> detector.predict(pd.DataFrame({"city": ["Oslo", "Lima"], "price": [30, 9000]}))
    array([ 1, -1])
    """

    _takes_nan = True

    model_: TableModel

    def __init__(
        self,
        kinds: Mapping[str, str] | None = None,
        *,
        method: str = "auto",
        contamination: float | str = "auto",
        ignore: str | Iterable[str] = (),
        label: str | None = None,
        by: str | None = None,
        time: str | Literal[False] | None = None,
        entity: str | None = None,
        day_first: bool | None = None,
        decimal: str | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.kinds, self.method, self.contamination = kinds, method, contamination
        self.ignore, self.label, self.by, self.time, self.entity = ignore, label, by, time, entity
        self.day_first, self.decimal = day_first, decimal
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what is usual in a data frame, an array or a file. `y` is not used."""
        options = self.get_params(deep=False)
        if not isinstance(seed := options.pop("random_state"), Integral):
            seed = check_random_state(seed).randint(2**31)
        source = open_table(self._checked(X, reset=True))
        self.model_ = fit_source(source, Options(seed=int(seed), **options))[1].model
        if _has_names(X):
            self.n_features_in_ = len(source.columns)
            self.feature_names_in_ = np.array(source.columns, object)
        for doubt in self.model_.doubts:
            warnings.warn(doubt, stacklevel=2)
        return self

    def p_values(self, X: Any) -> NDArray[np.float64]:
        """Return the chance that an ordinary row scores at least as high as each row."""
        table = self._checked(X)
        return self.model_.p_values(table, self.n_jobs)

    def reasons(self, X: Any) -> list[str | None]:
        """Return why each row is an outlier, or None for one that is not."""
        table = self._checked(X)
        return self.model_.reasons(table, self.n_jobs)

    def learn(self, X: Any, real: ArrayLike) -> Self:
        """Heed all the verdicts so far: `real` is true for each row of `X` that is an anomaly."""
        table = self._checked(X)
        self.model_ = self.model_.learn(table, real)
        return self

    def save(self, path: PathName) -> None:
        """Write `model_` to a file, for `isoforest.load`, `Scorer`, Spark or the command line."""
        check_is_fitted(self)
        self.model_.save(path)

    @property
    def threshold_(self) -> float:
        return self.model_.threshold

    @threshold_.setter
    def threshold_(self, threshold: float) -> None:
        self.model_ = replace(self.model_, threshold=float(threshold))

    def _score(self, X: Any) -> NDArray[np.float64]:
        return self.model_.score(X, self.n_jobs)

    def _checked(self, X: Any, *, reset: bool = False) -> Any:
        """Return a table as it is, and an array's columns under the fitted names."""
        if not reset:
            check_is_fitted(self)
        if _has_names(X):
            return X
        if isinstance(X, np.ma.MaskedArray):
            X = np.ma.filled(X.astype(object), np.nan)
        X = validate_data(
            self,
            X,
            reset=reset,
            dtype=None,
            ensure_all_finite=False,
            ensure_min_samples=1 + 2 * reset,
        )
        if reset:
            return X
        return dict(zip((it.column for it in self.model_.readings), X.T, strict=True))

    # As plain data, which skops takes without being told to trust each of the model's classes.
    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "model_" in state and self.model_.is_savable:
            return state | {"model_": self.model_.to_state()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if isinstance(state.get("model_"), dict):
            state = state | {"model_": TableModel.from_state(state["model_"])}
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags


def _has_names(X: Any) -> bool:
    first = X[0] if isinstance(X, list) and X else X
    return is_source(X) or (isinstance(first, Mapping) and not hasattr(X, "shape"))
