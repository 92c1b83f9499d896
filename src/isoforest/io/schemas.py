"""Types that the pipeline can work with, and one type for a column in all of a table's parts."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from isoforest._native._cells import is_missing
from isoforest.columns.arrays import cells_of
from isoforest.columns.buffers import Array, from_texts, whole
from isoforest.columns.remarks import Remarks

CANNOT_CAST = (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError)
_OF_PYTHON = {float: pa.float64(), int: pa.int64(), str: pa.string(), bool: pa.bool_()}
_COMMA_NUMBER = re.compile(r"\D{0,4}[\d. ]*\d,(\d\d?|\d{4,})\D{0,4}")


def tame(kind: pa.DataType) -> pa.DataType:
    """Return the type to hold a column in: one that Arrow can pick rows of, join and count."""
    types = pa.types
    if kind in _PLAIN:
        return kind
    if kind in _TAMED:
        return _TAMED[kind]
    if types.is_dictionary(kind):  # Joined, the categories may be too many for a narrow index.
        values = tame(kind.value_type)
        return (
            values if types.is_nested(values) else pa.dictionary(pa.int32(), values, kind.ordered)
        )
    if types.is_run_end_encoded(kind):
        return tame(kind.value_type)
    if types.is_decimal(kind) and kind.bit_width < 128:
        return pa.decimal128(kind.precision, kind.scale)
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name in ("arrow.json", "arrow.opaque"):
            return tame(kind.storage_type)
        return pa.bool_() if kind.extension_name == "arrow.bool8" else kind
    if types.is_union(kind) or types.is_list_view(kind) or types.is_large_list_view(kind):
        return pa.large_string() if types.is_union(kind) else pa.large_list(tame(kind.value_type))
    if types.is_struct(kind):
        return pa.struct([field.with_type(tame(field.type)) for field in kind])
    if types.is_map(kind):
        return pa.map_(tame(kind.key_type), tame(kind.item_type)) if "view" in str(kind) else kind
    if types.is_nested(kind) and (values := tame(kind.value_type)) != kind.value_type:
        return pa.large_list(values)
    return kind


_PLAIN = {pa.float64(), pa.int64(), pa.string(), pa.large_string(), pa.bool_()}
_TAMED = {
    pa.string_view(): pa.large_string(),
    pa.binary_view(): pa.large_binary(),
    pa.float16(): pa.float32(),
    pa.month_day_nano_interval(): pa.duration("us"),
}


def tamed(table: pa.Table) -> pa.Table:
    """Return a table in tame types."""
    kinds = table.schema.types
    if (wanted := [*map(tame, kinds)]) == kinds:
        return table
    fields = [field.with_type(kind) for field, kind in zip(table.schema, wanted, strict=True)]
    return pa.Table.from_arrays([*map(convert, table.columns, wanted)], schema=pa.schema(fields))


def convert(array: Array, kind: pa.DataType) -> Array:
    """Return a column in another type, or raise one of CANNOT_CAST if a value would change."""
    if array.type == kind:
        return array
    if array.type == pa.month_day_nano_interval():
        spans = (it and timedelta(30 * it[0] + it[1], 0, it[2] // 1000) for it in array.to_pylist())
        return pa.array(spans, kind)
    if kind in (pa.string(), pa.large_string()):
        return as_text(array).cast(kind)
    if pa.types.is_dictionary(kind) and array.type == pa.null():
        return pa.nulls(len(array), kind)
    if pa.types.is_nested(kind) or pa.types.is_run_end_encoded(array.type):
        with suppress(*CANNOT_CAST):
            if "list_view" not in str(array.type):  # which Arrow casts wrongly
                return array.cast(kind)
        return pa.array(array.to_pylist(), kind)
    return array.cast(kind)


def common_type(types: Iterable[pa.DataType], parts: Callable[[], Iterable[Array]]) -> pa.DataType:
    """Return the type that holds all of a column's `parts` exactly, which may be text."""
    kinds = set(types) - {pa.null()}
    if len(kinds) < 2:
        return kinds.pop() if kinds else pa.null()
    plain = {kind.value_type if pa.types.is_dictionary(kind) else kind for kind in kinds}
    if any(map(pa.types.is_timestamp, plain)):
        plain = {pa.timestamp("s") if pa.types.is_date(kind) else kind for kind in plain}
    with suppress(*CANNOT_CAST):
        schemas = [pa.schema({"column": kind}) for kind in sorted(plain, key=str)]
        wide = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        if wide in (pa.string(), pa.large_string()):
            return (
                pa.dictionary(pa.int32(), wide) if all(map(pa.types.is_dictionary, kinds)) else wide
            )
        for part in parts():
            convert(part, wide)
        return wide
    return pa.string()


def from_cells(name: str, cells: Sequence[Any]) -> tuple[pa.Field, pa.Array]:
    """Return Python values as a column: typed if they are of one kind, and otherwise as text."""
    kinds = set(map(type, cells)) - {type(None)}
    if float in kinds or not kinds <= {str, int, bool}:
        cells = [None if is_missing(cell) else cell for cell in cells]
        kinds = set(map(type, cells)) - {type(None)}
    if kinds == {date, datetime}:
        cells = [datetime.combine(it, time()) if type(it) is date else it for it in cells]
    if len(kinds) < 2 or kinds in ({int, float}, {date, datetime}, {list, np.ndarray}):
        with suppress(pa.ArrowException, UnicodeError, OverflowError, ValueError, TypeError):
            array = pa.array(cells, _OF_PYTHON.get(next(iter(kinds))) if len(kinds) == 1 else None)
            is_time = pa.types.is_timestamp(array.type)
            if not is_time or len({not getattr(it, "tzinfo", None) for it in cells if it}) < 2:
                return pa.field(name, array.type), array
    mark = decimal_mark(cells) if kinds & {float, np.float64} else ""
    texts = [None if cell is None else spell(cell, mark) for cell in cells]
    return Remarks(decimal=mark).on(pa.field(name, pa.string())), from_texts(texts)


def table_of(columns: Iterable[tuple[pa.Field, Array]]) -> pa.Table:
    pairs = list(columns)
    return pa.Table.from_arrays([it for _, it in pairs], schema=pa.schema(it for it, _ in pairs))


def decimal_mark(cells: Iterable[object]) -> str:
    """Return the mark to spell typed numbers with, so that they match the text among them."""
    texts = [cell for cell in cells if isinstance(cell, str) and re.search(r"\d[.,]\d", cell)]
    return "," if 2 * sum(bool(_COMMA_NUMBER.fullmatch(it)) for it in texts) > len(texts) else "."


def spell(cell: object, mark: str = ".") -> str:
    """Return a value as the text that reads back as it."""
    if isinstance(cell, float):
        text = repr(float(cell)).removesuffix(".0")
        return text.replace(".", ",") if mark == "," else text
    return cell.hex() if isinstance(cell, bytes) else str(cell)


def as_text(column: Array) -> pa.Array:
    """Return each value as text: lists and records as JSON, and raw bytes as hexadecimal."""
    values = whole(column)
    kind = values.type
    if pa.types.is_nested(kind) and not pa.types.is_union(kind):
        return from_texts([None if it is None else _dump(it) for it in cells_of(values)])
    # Arrow would write a duration without its unit, and a UUID as raw bytes.
    if not (pa.types.is_duration(kind) or isinstance(kind, pa.BaseExtensionType)):
        with suppress(*CANNOT_CAST):
            return values.cast(kind if kind == pa.large_string() else pa.string())
    return from_texts([None if it is None else spell(it) for it in cells_of(values)])


def _dump(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, default=spell)
    if "NaN" in text or "Infinity" in text:
        return json.dumps(json.loads(text, parse_constant=str), ensure_ascii=False)
    return text
