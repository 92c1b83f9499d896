"""A table of numbers and categories as one matrix, and the way back."""

from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from isoforest._native._cells import is_missing
from isoforest.proximity._inputs import encode_labels

Floats = NDArray[np.float64]


class Table:
    """An array or a data frame, whose columns that are not numbers are categories.

    Attributes
    ----------
    values : array of shape (n_rows, n_columns)
        A copy, with a category's place in their sorted order for it, and NaN for a blank.
    is_category : array of shape (n_columns,)
    """

    def __init__(self, X: Any) -> None:
        if hasattr(X, "tocsr"):
            raise ValueError("X is a sparse matrix: give an array or a data frame")
        if hasattr(X, "replace_schema_metadata"):  # where Arrow notes types that may now change
            X = X.replace_schema_metadata(None)
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        self._frame = frame if isinstance(frame, nw.DataFrame) else None
        if self._frame is None:
            X = np.asanyarray(X)
            if X.ndim != 2:
                raise ValueError(f"X must have rows and columns, but has the shape {X.shape}")
            try:
                self.values = np.ma.filled(X.astype(np.float64), np.nan)
            except (TypeError, ValueError):
                raise ValueError("an array must hold numbers: put text in a data frame") from None
            self.names, self.is_category = [*range(X.shape[1])], np.zeros(X.shape[1], bool)
        else:
            self.names, self.values = frame.columns, np.empty(frame.shape, order="F")
            self.is_category = np.array([not kind.is_numeric() for kind in frame.schema.dtypes()])
            for j, column in enumerate(frame.iter_columns() if len(frame) else ()):
                self.values[:, j] = _codes(column) if self.is_category[j] else _numbers(column)
        if not self.values.size:
            raise ValueError(f"X has the shape {self.values.shape}, so it holds nothing")

    def typical(self, rows: Any = slice(None)) -> Floats:
        """Return each column's median or commonest category in some rows, or NaN if it has none."""
        out = np.full(len(self.names), np.nan)
        for j, column in enumerate(self.values[rows].T):
            if len(known := column[~np.isnan(column)]) and self.is_category[j]:
                codes, counts = np.unique(known, return_counts=True)
                out[j] = codes[counts.argmax()]
            elif len(known):
                out[j] = np.median(known)
        return out

    def filled(self, values: Floats) -> Any:
        """Return the table with its blanks taken from `values`. Whole columns stay as they are."""
        if self._frame is None:
            return values
        blanks = np.isnan(self.values)
        return self._with_columns(self._frame, values, np.flatnonzero(blanks.any(axis=0)))

    def of_rows(self, values: Floats) -> Any:
        """Return a table of this type with the rows `values`."""
        if self._frame is None:
            return values
        rows = nw.maybe_reset_index(self._frame[: len(values)])
        return self._with_columns(rows, values, np.arange(len(self.names)))

    def _with_columns(self, frame: Any, values: Floats, positions: NDArray[np.intp]) -> Any:
        columns = []
        for j in positions:
            name, backend = self.names[j], frame.implementation
            if self.is_category[j]:  # Taking each from a row that has it keeps the column's type.
                codes, donors = np.unique(self.values[:, j], return_index=True)
                source: Any = self._frame
                column = source.get_column(name)[donors[np.searchsorted(codes, values[:, j])]]
            else:
                column = nw.new_series(name, values[:, j], backend=backend)
            columns.append(column)
        return frame.with_columns(columns).to_native()


def _numbers(column: Any) -> Floats:
    return np.where(column.is_null().to_numpy(), np.nan, column.to_numpy()).astype(np.float64)


def _codes(column: Any) -> Floats:
    cells = np.fromiter(column.to_list(), object)
    classes, codes = encode_labels(cells, len(cells))
    return np.where((codes == len(classes) - 1) & is_missing(classes[-1]), np.nan, codes)
