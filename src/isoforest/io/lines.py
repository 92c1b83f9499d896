"""Rows as the lines of a CSV or JSON Lines file, a whole column at a time."""

import json
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from isoforest.columns.buffers import from_texts, scalar
from isoforest.io.schemas import as_text

# A spreadsheet would run a cell that starts like this, unless it is merely a signed number.
# The reader takes one apostrophe off such a cell, so one that has its own gains another.
FORMULA = r"'*(?:\s*[=+@-]|[\t\r])"
_HARMLESS = r"^ *(-+|[+-]\p{Sc}?[\d.,'\p{Zs}]*([eE][+-]?\d+)?[%\p{Sc}]? *|-inf|-Infinity)$"
_CELLS_AT_ONCE = 1 << 16
_dump = json.JSONEncoder(ensure_ascii=False).encode


def csv_header(names: Sequence[str], separator: str) -> pa.Buffer:
    """Return the line of column names."""
    return csv_lines(pa.table([from_texts([name]) for name in names], names=names), separator)


def csv_cells(texts: Sequence[str]) -> list[str]:
    """Return texts as `csv_lines` writes them."""
    return _escape(from_texts(texts)).to_pylist()


def csv_lines(table: pa.Table, separator: str) -> pa.Buffer:
    """Return a line for each row. An apostrophe goes before a cell that looks like a formula."""
    table = _name_periods(table)
    texts = [as_text(column).cast(pa.string()) for column in table.columns]
    doubtful = [i for i, kind in enumerate(table.schema.types) if not _is_number(kind)]
    # Arrow compiles a pattern for each call, so the short columns of a wide table go together.
    step = max(_CELLS_AT_ONCE // max(len(table), 1), 1)
    for some in (doubtful[start : start + step] for start in range(0, len(doubtful), step)):
        escaped = _escape(pa.concat_arrays([texts[i] for i in some]).fill_null(scalar("")))
        for place, i in enumerate(some):
            texts[i] = escaped.slice(place * len(table), len(table))
    lines = pc.binary_join_element_wise(*texts, scalar(separator), null_handling="replace")
    return _bytes(_join(lines, "\n"))


def _escape(text: pa.Array) -> pa.Array:
    formula = pc.match_substring_regex(text, "^" + FORMULA)
    if pc.any(formula).as_py():
        formula = pc.and_not(formula, pc.match_substring_regex(text, _HARMLESS))
        text = pc.if_else(formula, _join("'", text), text)
    if _holds(text, b'",;\t\r\n'):
        quoted = _join('"', pc.replace_substring(text, '"', '""'), '"')
        text = pc.if_else(pc.match_substring_regex(text, r'[",;\t\r\n]'), quoted, text)
    return text


def json_lines(table: pa.Table) -> pa.Buffer:
    """Return a JSON object for each row. NaN and infinity, which JSON lacks, become text."""
    parts: list[str | pa.Array] = []
    for name, column in zip(table.column_names, _name_periods(table).columns, strict=True):
        key = json.dumps(name, ensure_ascii=False)
        parts += [f"{',' if parts else '{'}{key}:", _json(column).fill_null(scalar("null"))]
    return _bytes(_join(*parts, "}\n"))


def _name_periods(table: pa.Table) -> pa.Table:
    """Turn pandas' periods, which Arrow holds as counts, into the likes of "2024-03"."""
    for i, field in enumerate(table.schema):
        if (about := _period_settings(field)) is not None:
            import pandas as pd  # which takes longer than a small table does

            counts = table[i].cast(pa.int64()).fill_null(pd.NaT.value).to_numpy()
            periods = pd.PeriodIndex.from_ordinals(counts, freq=json.loads(about)["freq"])
            names = pa.array(periods.astype(str).to_numpy(), pa.string(), periods.isna())
            table = table.set_column(i, field.name, names)
    return table


def _period_settings(field: pa.Field) -> bytes | None:
    if getattr(field.type, "extension_name", "") == "pandas.period":
        return field.type.__arrow_ext_serialize__()
    about = field.metadata or {}  # which is where the type is until pandas has registered it
    is_period = about.get(b"ARROW:extension:name") == b"pandas.period"
    return about[b"ARROW:extension:metadata"] if is_period else None


def _json(column: pa.ChunkedArray) -> pa.Array:
    text = as_text(column).cast(pa.string())
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.match_substring(text, "n"), _join('"', text, '"'), text)  # nan, inf
    if (
        _is_number(column.type)
        or pa.types.is_boolean(column.type)
        or pa.types.is_nested(column.type)
    ):
        return text
    if _holds(text, b'"\\' + bytes(range(32))):
        return from_texts([None if it is None else _dump(it) for it in text.to_pylist()])
    return _join('"', text, '"')


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _holds(text: pa.Array, characters: bytes) -> bool:
    """Tell whether any cell has one of `characters`, far quicker than a search of each cell."""
    joined = _bytes(text).to_pybytes()
    return any(character in joined for character in characters)


def _join(*parts: str | pa.Array) -> pa.Array:
    texts = [scalar(it) if isinstance(it, str) else it for it in (*parts, "")]
    return pc.binary_join_element_wise(*texts)


def _bytes(text: pa.Array) -> pa.Buffer:
    """Return the cells of a text array end to end, without copying them."""
    if not len(text):
        return pa.py_buffer(b"")
    offsets = memoryview(text.buffers()[1]).cast("i")
    return text.buffers()[2][offsets[text.offset] : offsets[text.offset + len(text)]]
