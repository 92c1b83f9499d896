"""Reads whole Arrow columns, straight from their buffers where it can."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from isoforest._native._cells import Reader, TimeReader
from isoforest._native._text import Memo, TextReader
from isoforest.columns.buffers import Array, to_numpy, utf8_of, whole

Floats = NDArray[np.float64]

FEW_CELLS = 8  # which are sooner read one by one
_SIMPLE = (pa.float64(), pa.string(), pa.large_string(), pa.int64(), pa.bool_())


def read_array(readers: Sequence[Reader], array: Array, outs: Sequence[Floats]) -> None:
    """Fill `outs` with what each reader would give for each cell on its own, only sooner."""
    if len(array) <= FEW_CELLS and array.type in _SIMPLE:
        cells = array.to_pylist()
        for reader, out in zip(readers, outs, strict=True):
            reader.read_all(cells, out)
        return
    array = whole(array)
    distinct: tuple[list[Any], NDArray[Any]] | None = None
    for reader, out in zip(readers, outs, strict=True):
        if isinstance(reader, Memo) or not _read_buffers(reader, array, out):
            cells, places = distinct = distinct or distinct_cells(array)
            reader.read_all(cells, found := np.empty(len(cells)))
            found.take(places, out=out, mode="clip")


def values_of(reader: Reader, array: Array) -> Floats:
    """Return what one reader makes of a column."""
    read_array([reader], array, [out := np.empty(len(array))])
    return out


def cells_of(array: Array) -> list[Any]:
    """Return a column as Python values, with text for a time that Python cannot hold."""
    try:
        if getattr(array.type, "unit", "") == "ns" and not pa.types.is_time(array.type):
            # Arrow would import pandas, to have a type that holds nanoseconds.
            zone = getattr(array.type, "tz", False)
            coarser = pa.duration("us") if zone is False else pa.timestamp("us", zone)
            if not np.any(to_numpy(array) % 1000):
                array = array.cast(coarser)
        return array.to_pylist()
    except (OverflowError, ValueError):  # past the year 9999, or finer than a microsecond
        if len(array) > 1:
            half = len(array) // 2
            return cells_of(array[:half]) + cells_of(array[half:])
        text = " ".join(whole(array).to_string().split())[2:-2]  # without its brackets
        return [f"{text} {array.type.unit}" if pa.types.is_duration(array.type) else text]


def distinct_cells(array: Array, most: float = np.inf) -> tuple[list[Any], NDArray[Any]]:
    """Return a column's distinct cells (none, if over `most`) and each cell's place in them."""
    array = whole(array)
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType):
        seen: dict[str, tuple[int, Any]] = {}  # by their text, since a list has no hash
        places = [seen.setdefault(repr(it), (len(seen), it))[0] for it in cells_of(array)]
        return [cell for _, cell in seen.values() if len(seen) <= most], np.array(places, np.intp)
    coded = array.dictionary_encode(null_encoding="encode")
    return cells_of(coded.dictionary) if len(coded.dictionary) <= most else [], to_numpy(
        coded.indices
    )


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_plain_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def _read_buffers(reader: Reader, array: pa.Array, out: Floats) -> bool:
    """Read a column without making a Python value of each cell, if its type allows that."""
    kind = array.type
    if is_text(kind) or (isinstance(reader, TextReader) and pa.types.is_integer(kind)):
        text = array if kind == pa.string() else array.cast(pa.large_string())
        reader.read_utf8(*utf8_of(text), out)
    elif is_plain_number(kind) and reader.takes_numbers:
        reader.read_numbers(to_numpy(array).astype(float, copy=False), out)
    elif (pa.types.is_timestamp(kind) or pa.types.is_date(kind)) and isinstance(reader, TimeReader):
        unit = getattr(kind, "unit", "D" if kind == pa.date32() else "ms")
        times = to_numpy(array).astype(f"M8[{unit}]").astype("M8[us]")
        np.divide(times.view(np.int64), 1e6, out)
    else:
        return False
    if array.null_count:
        out[to_numpy(array.is_null())] = np.nan
    return True
