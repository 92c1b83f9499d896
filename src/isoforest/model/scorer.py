"""Scoring with a saved model, in a process that has neither scikit-learn nor SciPy loaded."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest._native._cells import is_missing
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
        if self._is_table:
            return self._score_one(row if type(row) is dict else self._as_record(row))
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

        Returns
        -------
        ndarray of shape (n_rows,)
            Higher is stranger.
        """
        X = self._as_table(X) if self._is_table else self._as_matrix(X)
        return self._model.score(X, n_jobs)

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
        named = self._by_name(source)
        return source if named is None else [named[name] for name in self.columns]

    def _by_name(self, source: Any) -> dict[str, Any] | None:
        """Return the model's columns of a row or a table, or None if that has no names."""
        names, columns = source, self.columns or ()
        if type(source) is not dict:
            # A named tuple, or a row from a database or from Spark.
            if fields := getattr(source, "_fields", None) or getattr(source, "__fields__", None):
                source = dict(zip(fields, source, strict=True))
            if (names := _names_in(source)) is None:
                return None
        if missing := [repr(name) for name in columns if name not in names]:
            many = "s" if len(missing) > 1 else ""
            raise ValueError(f"the model needs the missing column{many} {', '.join(missing)}")
        return source if type(source) is dict else {name: source[name] for name in columns}

    def _as_table(self, X: Any) -> Any:
        """Return a table model's batch as a list of records, or as columns by name."""
        if isinstance(X, Sequence):
            return [row if type(row) is dict else self._as_record(row) for row in X]
        if isinstance(X, np.ndarray) and not X.dtype.names:
            return self._name_by_position(np.atleast_2d(X.T))
        if hasattr(X, "columns"):
            return X
        if (named := self._by_name(X)) is None:
            raise ValueError(f"expected a list of rows or a table, not a {type(X).__name__}")
        if any(_is_cell(named[name]) for name in self._model.columns):
            raise ValueError("`score` takes many rows: give one row to `score_one`")
        return named

    def _as_record(self, row: Any) -> Any:
        """Return a table model's row as values by name."""
        if len(getattr(row, "shape", ())) > 1:
            raise ValueError("`score_one` takes one row: give a table to `score`")
        if (named := self._by_name(row)) is not None:
            return named
        return self._name_by_position(row) if isinstance(row, list | tuple | np.ndarray) else row

    def _name_by_position(self, values: Any) -> dict[str, Any]:
        """Name a row's values or a table's columns as `detect` names those of an array."""
        fitted = {*self._model.columns, *self._model.left_out}
        names = [f"x{i}" for i in range(len(fitted))]
        if fitted != set(names):
            raise ValueError("the model matches columns by name: give a dict or a data frame")
        if len(values) != len(names):
            raise ValueError(f"expected rows of {len(names)} values, not {len(values)}")
        return dict(zip(names, values, strict=True))

    def __getstate__(self) -> Fitted:
        return Fitted(self._model, self.threshold, self.columns)

    def __setstate__(self, fitted: Fitted) -> None:
        self._model, self.threshold, self.columns = fitted
        self._is_table = fitted.is_table
        # Models build some tables on first use, under a lock. Using them now means that no request
        # waits for that, and no fork inherits the lock held.
        kernel = getattr(self._model, "kernel", None)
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


def _is_cell(value: Any) -> bool:
    return isinstance(value, str) or not hasattr(value, "__len__")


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
