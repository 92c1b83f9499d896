"""JSON Lines: an object on each line. A file that is one JSON array of objects is read too."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from isoforest.tables.reading.reader import Piece, Reader, ReadOptions, as_text, open_bytes

Record = dict[str, Any]

_MOST_KEYS = 10_000
_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64()}


class JsonLinesReader(Reader):
    """Gives a column for every key on any line. A nested key is named like "user.age".

    A column of only booleans, integers or numbers has that type. Any other is text.
    """

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        seen: dict[str, set[pa.DataType]] = defaultdict(set)
        for records, _ in self._records():
            for name in _keys(records):
                seen[name].add(_narrowest_type([record.get(name) for record in records]))
        if not seen:
            raise ValueError("it is empty")
        self.schema = pa.schema((name, _common_type(types)) for name, types in seen.items())

    def pieces(self) -> Iterator[Piece]:
        for records, done in self._records():
            yield to_table(records, self.schema), done

    def lines(self) -> Iterator[str]:
        """Yield the JSON text of each row, as it is in the file."""
        return (line for _, line, _ in self._numbered_lines())

    def _numbered_lines(self) -> Iterator[tuple[int, str, float]]:
        stream, raw = open_bytes(self.path)
        with as_text(stream, self.options.encoding) as text:
            size, done, started = raw.size(), 0.0, False
            for number, line in enumerate(text, 1):
                if line.isspace():
                    continue
                if not started and line.lstrip().startswith("["):
                    for item in json.loads("\n" * (number - 1) + line + text.read()):
                        yield number, json.dumps(item, ensure_ascii=False), 1.0
                    return
                started = True
                if number % 1024 == 0:
                    done = raw.tell() / size
                yield number, line, done

    def _records(self) -> Iterator[tuple[list[Record], float]]:
        lines = self._numbered_lines()
        while some := list(islice(lines, 4096)):
            records = []
            for number, line, _ in some:
                try:
                    records.append(parse_record(line))
                except ValueError as error:
                    raise ValueError(f"line {number:,}: {error}") from None
            yield records, some[-1][2]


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


def _keys(records: Sequence[Record]) -> list[str]:
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    if len(keys) > _MOST_KEYS:
        raise ValueError(f"it has over {_MOST_KEYS:,} different keys, too many to be columns")
    return keys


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
