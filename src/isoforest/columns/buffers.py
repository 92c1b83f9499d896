"""Between Arrow and NumPy by way of their buffers.

Arrow's own conversions, its scalars among them, import pandas, which takes as long as all the rest
of a small run. So what every command runs through uses these.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Array: TypeAlias = pa.Array | pa.ChunkedArray


def whole(array: Array) -> pa.Array:
    """Return a column in one piece."""
    if not isinstance(array, pa.ChunkedArray):
        return array
    if array.num_chunks < 2:
        return array.chunk(0) if array.num_chunks else pa.nulls(0, array.type)
    return pa.concat_arrays(array.chunks)


def to_numpy(array: Array) -> NDArray[Any]:
    """Return a column of numbers, counts of time or truths. What stands for a null is arbitrary."""
    array = whole(array)
    if array.type == pa.bool_():
        return to_numpy(array.cast(pa.uint8())).view(np.bool_)
    kind = "u" if pa.types.is_unsigned_integer(array.type) else "i"
    dtype = np.dtype(f"{'f' if pa.types.is_floating(array.type) else kind}{array.type.byte_width}")
    return np.frombuffer(
        array.buffers()[1] or b"", dtype, len(array), dtype.itemsize * array.offset
    )


def utf8_of(text: pa.Array) -> tuple[NDArray[Any], NDArray[np.uint8]]:
    """Return where each cell of a column of text starts and the last one ends, and their bytes."""
    _, offsets, data = text.buffers()
    dtype = np.dtype(np.int32 if text.type == pa.string() else np.int64)
    if not len(text):
        return np.zeros(1, dtype), np.empty(0, np.uint8)
    starts = np.frombuffer(offsets, dtype, len(text) + 1, dtype.itemsize * text.offset)
    return starts, np.frombuffer(data or b"", np.uint8)


def from_numpy(values: NDArray[Any]) -> pa.Array:
    """Return numbers or truths as a column."""
    data = np.packbits(values, bitorder="little") if values.dtype == np.bool_ else values
    buffers = [None, pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def from_texts(texts: Sequence[str | None]) -> pa.Array:
    """Return text as a column."""
    data = [(text or "").encode(errors="backslashreplace") for text in texts]
    filled = np.packbits(np.array([text is not None for text in texts], bool), bitorder="little")
    parts = filled, np.cumsum([0, *map(len, data)], dtype=np.int32), b"".join(data)
    return pa.Array.from_buffers(pa.string(), len(data), [*map(pa.py_buffer, parts)])


def scalar(text: str | None) -> pa.Scalar:
    """Return text as an argument for Arrow's functions."""
    return from_texts([text])[0]


def no_rows(schema: pa.Schema) -> pa.Table:
    """Return an empty table."""
    return pa.Table.from_batches([], schema)


def take(table: Any, rows: NDArray[np.intp]) -> Any:
    """Return some rows of a table or a column."""
    return table.take(from_numpy(rows))
