"""JSON Lines: an object on each line. A file that is one JSON array of objects is read too."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from isoforest.io.reader import (
    Piece,
    Reader,
    ReadOptions,
    as_text,
    format_suffix,
    open_bytes,
)

Record = dict[str, Any]

_MOST_KEYS = 10_000
_CHUNK_CHARACTERS = 1 << 20
_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64()}


class _Chunk(NamedTuple):
    lines: list[str]
    first: int  # the number of its first line
    done: float  # the share of the file that has been read


class JsonLinesReader(Reader):
    """Gives a column for every key on any line. A nested key is named like "user.age".

    A column of only booleans, integers or numbers has that type. Any other is text.
    """

    is_text = True

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        self.schema = pa.schema([])
        seen: dict[str, set[pa.DataType]] = defaultdict(set)
        for chunk in self._chunks():
            if table := _parse_with_arrow(chunk, self.schema):
                for field in self.schema:
                    if field.type == pa.int64():
                        extremes = pc.min_max(table[field.name]).as_py().values()
                        seen[field.name].add(_narrowest_type(list(extremes)))
                continue
            records = _parse(chunk)
            for name in dict.fromkeys(chain.from_iterable(records)):
                seen[name].add(_narrowest_type([record.get(name) for record in records]))
                if len(seen) > _MOST_KEYS:
                    raise ValueError(f"it has over {_MOST_KEYS:,} keys, too many to be columns")
            self.schema = pa.schema((name, _common_type(types)) for name, types in seen.items())
        if not seen:
            raise ValueError("it is empty")

    def pieces(self) -> Iterator[Piece]:
        for chunk in self._chunks():
            table = _parse_with_arrow(chunk, self.schema) or to_table(_parse(chunk), self.schema)
            yield table, chunk.done

    def lines(self) -> Iterator[str]:
        """Yield the JSON text of each row, as it is in the file."""
        return (line for chunk in self._chunks() for line in chunk.lines if not line.isspace())

    def _chunks(self) -> Iterator[_Chunk]:
        stream, raw = open_bytes(self.path)
        size, number = raw.size(), 1
        with as_text(stream, self.options.encoding) as text:
            while lines := text.readlines(_CHUNK_CHARACTERS):
                if number == 1 and self._is_document(lines, text):
                    rows = self._rows_of(json.loads("".join(lines) + text.read()))
                    lines = [json.dumps(row, ensure_ascii=False) + "\n" for row in rows]
                yield _Chunk(lines, number, raw.tell() / size)
                number += len(lines)

    def _is_document(self, lines: list[str], text: TextIO) -> bool:
        """Tell from its first `lines`, which may gain one, whether the file is one JSON value."""
        lines += filter(None, [text.readline()])
        first, *others = [line.strip() for line in lines if line.strip()] or [""]
        alone = not others and format_suffix(self.path) == ".json"
        return first.startswith("[") or first == "{" or alone

    def _rows_of(self, document: Any) -> list[Any]:
        """Return the rows of an array, of an object around one, or of an object that is one row."""
        if not isinstance(document, dict):
            return document if isinstance(document, list) else [document]
        for key, value in document.items():
            if isinstance(value, list) and len(value) > len(document) and type(value[0]) is dict:
                self.notes = [f'read the rows under "{key}"']
                return value
        if all(isinstance(value, dict | list) for value in document.values()):
            raise ValueError('it holds no objects that are rows: in pandas, use orient="records"')
        return [document]


def _parse_with_arrow(chunk: _Chunk, schema: pa.Schema) -> pa.Table | None:
    """Return the lines as columns if they fit `schema` exactly, as most do after the first few."""
    if not schema.names or not all(line[0] == "{" for line in chunk.lines):
        return None
    text = "".join(chunk.lines).encode(errors="surrogatepass")
    try:
        table = pa.json.read_json(
            pa.py_buffer(text),
            pa.json.ReadOptions(use_threads=False, block_size=len(text)),
            pa.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except pa.ArrowInvalid:
        return None
    floats = (column for column in table.columns if column.type == pa.float64())
    rounded = any((pc.max(pc.abs(column)).as_py() or 0) >= 2**53 for column in floats)
    return None if rounded or len(table) != len(chunk.lines) else table


def _parse(chunk: _Chunk) -> list[Record]:
    records = []
    for number, line in enumerate(chunk.lines, chunk.first):
        try:
            if not line.isspace():
                records.append(parse_record(line))
        except ValueError as error:
            raise ValueError(f"line {number:,}: {error}") from None
    return records


def parse_record(line: str) -> Record:
    """Return the object on a line, with the keys of nested objects brought to the top."""
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON at character {error.pos + 1} ({error.msg})") from None
    except RecursionError:
        raise ValueError("nested too deeply") from None
    if not isinstance(record, dict):
        raise ValueError('not a JSON object, such as {"amount": 12.5}')
    return dict(_flatten(record, "")) if line.count("{") > 1 else record


def to_table(records: Sequence[Record], schema: pa.Schema) -> pa.Table:
    """Turn records into columns. Whatever a text column holds is written as text."""
    columns = []
    for field in schema:
        name = field.name
        values = [record.get(name) for record in records]
        if field.type == pa.string():
            values = [v if v is None or type(v) is str else json.dumps(v) for v in values]
        try:
            columns.append(pa.array(values, field.type))
        except UnicodeEncodeError:  # JSON can spell half an emoji, as "\ud83d"; UTF-8 cannot.
            spelled = [value and value.encode(errors="backslashreplace") for value in values]
            columns.append(pa.array(spelled, field.type))
    return pa.table(columns, schema=schema)


def _flatten(record: Record, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _narrowest_type(values: list[Any]) -> pa.DataType:
    """Return a type that holds `values` exactly. int32 stands for integers that a float holds."""
    kinds = set(map(type, values)) - {type(None)}
    if int in kinds and kinds <= {int, float}:
        largest = max(abs(value) for value in values if type(value) is int)
        if largest <= 2**53:
            return pa.float64() if float in kinds else pa.int32()
        return pa.int64() if largest < 2**63 and float not in kinds else pa.string()
    return _common_type({_TYPES.get(kind, pa.string()) for kind in kinds}) if kinds else pa.null()


def _common_type(types: set[pa.DataType]) -> pa.DataType:
    types = types - {pa.null()}
    for holder in (pa.int64(), pa.float64()):
        if types and types <= {pa.int32(), holder}:
            return holder
    return pa.bool_() if types == {pa.bool_()} else pa.string()
