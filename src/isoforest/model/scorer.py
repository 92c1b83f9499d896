"""Scoring with a saved model, in a process that has neither scikit-learn nor SciPy loaded."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest._cells import is_missing
from isoforest.model.kinds import Fitted, fitted_of

_FLOAT64, _FLOAT32 = np.dtype(np.float64), np.dtype(np.float32)


class Scorer:
    """Gives the anomaly scores of a saved model, to the bit, with the least delay.

    It never changes once made, so threads and forked processes can share one.

    Parameters
    ----------
    model : path, fitted estimator or table model
        A file written by `save`, or anything that has a `save` method.

    Attributes
    ----------
    threshold : float
        Rows that score above this are outliers.
    columns : tuple of str or None
        The columns that a row needs, if the model was fitted on named ones.

    Raises
    ------
    ValueError
        If the file is damaged, too large, or from a newer release.
    """

    def __init__(self, model: Any) -> None:
        self.__setstate__(fitted_of(model))

    def score_one(self, row: Any) -> float:
        """Return the anomaly score of one row: higher is stranger.

        Parameters
        ----------
        row : array, list or dict
            Numbers in the order of the fitted columns, or values by column name. None is a blank.
            A float64 array is the quickest.
        """
        if self._is_table:
            return self._score_one(row if type(row) is dict else _as_record(row))
        if type(row) is not np.ndarray or row.dtype is not _FLOAT64:
            row = _as_floats(self._in_order(row))
        return self._score_one(row)

    def score(self, X: Any, n_jobs: int | None = None) -> NDArray[np.float64]:
        """Return the anomaly score of each row.

        Parameters
        ----------
        X : array, list of rows, dict of columns or data frame
            Columns with names are matched by name, in any order, and others are ignored.
        n_jobs : int, optional
            Threads to use: None is one, -1 is every core.
        """
        if self._is_table:
            X = [_as_record(row) for row in X] if isinstance(X, Sequence) else X
        elif not (self._takes_sparse and hasattr(X, "tocsr")):
            X = self._as_matrix(X)
        return self._model.score(X, n_jobs)

    def is_outlier(self, X: Any, n_jobs: int | None = None) -> NDArray[np.bool_]:
        """Return whether each row scores above `threshold`. Takes what `score` takes."""
        return self.score(X, n_jobs) > self.threshold

    def _as_matrix(self, X: Any) -> NDArray[Any]:
        width = self._model.n_features
        if type(X) is not np.ndarray or X.dtype is not _FLOAT64:
            if isinstance(X, Sequence):
                X = [self._in_order(row) for row in X] or np.empty((0, width))
            elif (columns := self._in_order(X)) is not X:
                X = np.stack([_as_floats(cells) for cells in columns]).T
            X = _as_floats(X)
        if X.ndim != 2 or X.shape[1] != width:
            raise ValueError(f"expected rows of {width} values, not an array of shape {X.shape}")
        return X

    def _in_order(self, source: Any) -> Any:
        """Return a row's values or a table's columns in the model's order, if both have names."""
        if self.columns is None:
            if isinstance(source, dict):
                raise ValueError("the model was fitted on columns without names: give a list")
            return source
        if (names := _names_in(source)) is None:
            return source
        if missing := [repr(name) for name in self.columns if name not in names]:
            many = "s" if len(missing) > 1 else ""
            raise ValueError(f"the model needs the missing column{many} {', '.join(missing)}")
        return [source[name] for name in self.columns]

    def __getstate__(self) -> Fitted:
        return Fitted(self._model, self.threshold, self.columns)

    def __setstate__(self, fitted: Fitted) -> None:
        self._model, self.threshold, self.columns = fitted
        self._is_table = fitted.is_table
        # Models build some tables on first use, under a lock. Using them now means that no request
        # waits for that, and no fork inherits the lock held.
        kernel = getattr(self._model, "kernel", None)
        self._takes_sparse = kernel is not None
        self._score_one: Callable[[Any], float] = (kernel or self._model).score_one
        if self._is_table:
            self._score_one(dict.fromkeys(self._model.columns, "?"))


def _names_in(source: Any) -> Any:
    """Return the names in a mapping, a data frame or a record array, or else None."""
    if hasattr(source, "keys"):
        return source.keys()
    if isinstance(source, np.ndarray | np.void):
        return source.dtype.names
    return getattr(source, "column_names", None) or getattr(source, "columns", None)


def _as_record(row: Any) -> Any:
    """Name a plain row's values as `detect` names the columns of an array."""
    if isinstance(row, list | tuple | np.ndarray):
        return {f"x{i}": cell for i, cell in enumerate(row)}
    return row


def _as_floats(values: Any) -> NDArray[Any]:
    array = np.asanyarray(values)
    if type(array) is np.ndarray and (array.dtype is _FLOAT64 or array.dtype is _FLOAT32):
        return array
    if array.dtype.kind not in "biufOU":
        raise ValueError(f"the model takes numbers, not {array.dtype}")
    try:
        if array.dtype == object:
            array = np.where(np.frompyfunc(is_missing, 1, 1)(array), np.nan, array)
        floats = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"the model takes numbers: {error}") from None
    return np.asarray(floats.filled(np.nan) if hasattr(floats, "filled") else floats)
