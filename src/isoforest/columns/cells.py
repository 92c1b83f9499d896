"""Some rows as a model has read them: each cell's value, and the cell itself for quoting."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isnan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest._native._cells import Reader
from isoforest.columns import wording
from isoforest.columns.column import Column

Floats = NDArray[np.float64]


@dataclass(slots=True)
class Cells:
    """`values` has a line for each column, and after them any that checks fill for themselves."""

    columns: Sequence[Column]
    values: Floats  # (n_lines, n_rows)
    raw: Sequence[Any]  # for each column a list, a NumPy or Arrow array, or None if it is absent
    details: dict[object, Any] = field(default_factory=dict)  # a check's own, with rows last

    def __len__(self) -> int:
        return self.values.shape[1]

    def cell(self, column: int, row: int) -> object:
        """Return a cell as the table has it."""
        cells = self.raw[column]
        if not is_arrow(cells):
            return None if cells is None else cells[row]
        from isoforest.columns.arrays import cells_of

        return cells_of(cells.slice(row, 1))[0]

    def words(self, column: int, row: int) -> str:
        """Return a cell as a reason quotes it."""
        kind, cell = self.columns[column].kind, self.cell(column, row)
        if kind == "number":
            return wording.measure(cell, self.values.item(column, row))
        if kind == "time":
            return wording.moment(cell, self.values.item(column, row))
        return wording.category(cell)

    def text(self, column: int, row: int) -> str | None:
        """Return a cell in full and without quotes, or None for a blank."""
        cell, value = self.cell(column, row), self.values.item(column, row)
        if self.columns[column].kind in ("number", "time") and abs(value) < np.inf:
            return self.words(column, row)
        return wording.plain(cell) or None if isinstance(cell, str) or not isnan(value) else None

    def fact(self, column: int, row: int) -> str:
        """Return a column's name and its cell."""
        return f"{self.columns[column].name} {self.words(column, row)}"

    def take(self, rows: NDArray[np.intp]) -> "Cells":
        """Return some of the rows, in memory of their own."""
        raw = [None if cells is None else _take(cells, rows) for cells in self.raw]
        details = {key: array[..., rows] for key, array in self.details.items()}
        return Cells(self.columns, self.values.take(rows, axis=1), raw, details)


def _take(cells: Any, rows: NDArray[np.intp]) -> Any:
    if not is_arrow(cells):
        return [cells[row] for row in rows]
    from isoforest.columns.buffers import take

    return take(cells, rows)


def is_arrow(cells: object) -> bool:
    return hasattr(cells, "null_count")


def read_column(readers: Sequence[Reader], cells: Any, outs: Sequence[Floats]) -> None:
    """Read a sequence or an array of cells into each of `outs`, with the reader for each."""
    if is_arrow(cells):
        from isoforest.columns.arrays import read_array

        return read_array(readers, cells, outs)
    for reader, out in zip(readers, outs, strict=True):
        if not isinstance(cells, np.ndarray) or cells.dtype.kind not in "biuf":
            reader.read_all(cells, out)
        elif reader.takes_numbers:
            reader.read_numbers(cells.astype(np.float64, copy=False), out)
        else:
            distinct, places = np.unique(cells, return_inverse=True)
            reader.read_all(distinct.tolist(), found := np.empty(len(distinct)))
            out[:] = found[places]
