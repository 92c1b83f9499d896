"""Rows as programs hand them over: dicts, named tuples, lists and arrays."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from isoforest._native._text import Absent

if TYPE_CHECKING:
    from isoforest.model.table import TableModel


def by_name(source: Any) -> Mapping[Any, Any] | None:
    """Return a row's values or a table's columns under their names, or None if it has no names."""
    if isinstance(source, Mapping):
        return source
    # A named tuple, or a row from a database or from Spark.
    if fields := getattr(source, "_fields", None) or getattr(source, "__fields__", None):
        return dict(zip(fields, source, strict=True))
    if hasattr(source, "keys"):
        names = source.keys()
    elif isinstance(source, np.ndarray | np.void):
        names = source.dtype.names
    else:
        names = getattr(source, "column_names", None) or getattr(source, "columns", None)
    return None if names is None else {name: source[name] for name in names}


def as_record(model: "TableModel", row: Any) -> Mapping[Any, Any]:
    """Return one row of a table model as values by name."""
    if len(getattr(row, "shape", ())) > 1:
        raise ValueError("`score_one` takes one row: give a table to `score`")
    if (named := by_name(row)) is not None:
        return named
    if not isinstance(row, list | tuple | np.ndarray):
        raise ValueError(f"a row must map column names to values, but is a {type(row).__name__}")
    return _by_position(model, row)


def as_columns(model: "TableModel", table: Any) -> list[Any] | None:
    """Return the cells of each of a model's columns, or None for a file or a data frame."""
    if is_source(table):
        return None
    if isinstance(table, Sequence):
        return of_records(model, [it if type(it) is dict else as_record(model, it) for it in table])
    if isinstance(table, np.ndarray) and not table.dtype.names:
        table = _by_position(model, np.atleast_2d(table.T))
    if (named := by_name(table)) is None:
        raise ValueError(f"expected a list of rows or a table, not a {type(table).__name__}")
    keys = model.encoding.keys_of(named)[: len(model.encoding.columns)]
    found = [None if key is None else named[key] for key in keys]
    if any(
        isinstance(it, str) or not hasattr(it, "__len__") for it in found if it is not None
    ) or any(key is not None and named[key] is None for key in keys):
        raise ValueError("`score` takes many rows: give one row to `score_one`")
    return [it if it is None or isinstance(it, Sequence) else _as_array(it) for it in found]


def of_records(model: "TableModel", rows: Sequence[Mapping[Any, Any]]) -> list[Any]:
    """Return the cells of each of a model's columns. A row that lacks one has `Absent`."""
    n_columns = len(model.encoding.columns)
    lines = [
        [Absent if key is None else row[key] for key in model.encoding.keys_of(row)[:n_columns]]
        for row in rows
    ]
    return [*zip(*lines, strict=True)] if lines else [()] * n_columns


def is_source(table: Any) -> bool:
    is_frame = any(hasattr(table, it) for it in ("collect", "columns", "__arrow_c_stream__"))
    return is_frame or isinstance(table, str | os.PathLike)


def _as_array(cells: Any) -> Any:
    if isinstance(cells, np.ma.MaskedArray):
        return cells.tolist()
    return np.asarray(cells)


def _by_position(model: "TableModel", values: Any) -> dict[str, Any]:
    """Name a row's values or a table's columns as `detect` names those of an array."""
    names = [f"x{i}" for i in range(len(model.readings))]
    if {reading.column for reading in model.readings} != set(names):
        raise ValueError("the model matches columns by name: give a dict or a data frame")
    if len(values) != len(names):
        raise ValueError(f"expected rows of {len(names)} values, not {len(values)}")
    return dict(zip(names, values, strict=True))
