"""Scoring with a saved model, in a process that has neither scikit-learn nor SciPy loaded."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest._native._cells import is_missing
from isoforest.model.kinds import Fitted, fitted_of
from isoforest.model.rows import by_name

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
        """Return the anomaly score of one row.

        Parameters
        ----------
        row : array, list, dict or named tuple
            Values in the order of the fitted columns, or by column name. None is a blank.
            A float64 array is the quickest. A table model with named columns takes only names.

        Returns
        -------
        float
            Higher is stranger.

        Raises
        ------
        ValueError
            If the row lacks a column, or an estimator's row has a value that is no number.
        """
        if (type(row) is not np.ndarray or row.dtype is not _FLOAT64) and not self._is_table:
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

        Returns
        -------
        ndarray of shape (n_rows,)
            Higher is stranger.
        """
        return self._model.score(X if self._is_table else self._as_matrix(X), n_jobs)

    def is_outlier(self, X: Any, n_jobs: int | None = None) -> NDArray[np.bool_]:
        """Return whether each row scores above `threshold`.

        Parameters
        ----------
        X : array, list of rows, dict of columns or data frame
            Rows, as `score` takes them.
        n_jobs : int, optional
            Threads to use: None is one, -1 is every core.

        Returns
        -------
        ndarray of bool, of shape (n_rows,)
        """
        return self.score(X, n_jobs) > self.threshold

    def p_values(self, X: Any, n_jobs: int | None = None) -> NDArray[np.float64]:
        """Return, for each row, the chance that an ordinary one scores at least as high.

        `X` and `n_jobs` are as for `score`.
        """
        if self._calibration is None:
            raise ValueError(
                "this model's file, of format version 1, lacks its scores: fit it again"
            )
        return self._calibration.p_values(self.score(X, n_jobs))

    def reasons(self, X: Any, n_jobs: int | None = None) -> list[str | None]:
        """Return why each row is an outlier, or None for one that is not.

        `X` and `n_jobs` are as for `score`.
        """
        if not self._is_table:
            X = self._as_matrix(X)
            X = X.toarray() if hasattr(X, "toarray") else X
            X = dict(zip(self._table_model.columns, X.T, strict=True))
        return self._table_model.reasons(X, n_jobs)

    def reason_one(self, row: Any) -> str | None:
        """Return why one row, as `score_one` takes it, is an outlier, or None if it is not."""
        if self._is_table:
            return self._model.reason_one(row)
        return self.reasons([row])[0] if self.score_one(row) > self.threshold else None

    @cached_property
    def _table_model(self) -> Any:
        from isoforest.model.wrapping import as_table_model

        return as_table_model(self.__getstate__())

    def _as_matrix(self, X: Any) -> Any:
        width = self._model.n_features
        if type(X) is not np.ndarray or X.dtype is not _FLOAT64:
            if hasattr(X, "tocsr"):
                return X
            if isinstance(X, Sequence):
                X = [self._in_order(row) for row in X] or np.empty((0, width))
            elif (columns := self._in_order(X)) is not X:
                X = _as_floats([*map(_as_floats, columns)]).T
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
        if (named := by_name(source)) is None:
            return source
        try:
            return [named[name] for name in self.columns]
        except KeyError:
            from isoforest.columns.align import find_keys

            return [named[key] for key in find_keys(self._table_model.encoding.columns, named)]

    def __getstate__(self) -> Fitted:
        return Fitted(self._model, self.threshold, self.columns, self._calibration)

    def __setstate__(self, fitted: Fitted) -> None:
        self._model, self.threshold, self.columns, self._calibration = fitted
        self._is_table = fitted.is_table
        # Models build some tables on first use, under a lock. Using them now means that no request
        # waits for that, and no fork inherits the lock held.
        kernel = getattr(self._model, "kernel", None)
        self._score_one: Callable[[Any], float] = (kernel or self._model).score_one
        if self._is_table:
            self._score_one(dict.fromkeys(self._model.columns, "?"))


def _as_floats(values: Any) -> NDArray[Any]:
    try:
        array = np.asanyarray(values)
    except ValueError:
        raise ValueError("the rows or columns differ in length, or a cell holds a list") from None
    if type(array) is np.ndarray and (array.dtype is _FLOAT64 or array.dtype is _FLOAT32):
        return array
    if array.dtype.kind == "U":  # NumPy has turned any numbers beside the text into text too
        array = np.asanyarray(values, object)
    if array.dtype.kind not in "biufO":
        raise ValueError(f"the model takes numbers, not {array.dtype}")
    try:
        if array.dtype == object:
            array = np.where(np.frompyfunc(is_missing, 1, 1)(array), np.nan, array)
        floats = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"the model takes numbers: {error}") from None
    return np.asarray(floats.filled(np.nan) if hasattr(floats, "filled") else floats)
