"""A file, or a folder of files with the same columns, as one table."""

import codecs
import csv
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pyarrow as pa

from isoforest._extras import needs
from isoforest.columns.buffers import scalar
from isoforest.columns.names import match_columns
from isoforest.columns.remarks import remarks_of
from isoforest.io import databases
from isoforest.io.delimited import DelimitedReader
from isoforest.io.folders import DELTA_LOG, FORMATS, find_files, partition_of
from isoforest.io.json_lines import JsonLinesReader
from isoforest.io.overlap import ahead
from isoforest.io.parquet import ParquetReader
from isoforest.io.reader import Reader, format_suffix, joined, open_bytes
from isoforest.io.schemas import common_type, convert
from isoforest.io.source import Batch, ReadOptions, Source, batch_rows
from isoforest.io.spool import Shelf, SpoolReader

# The content outranks the name: logs, downloads and pipes are called anything.
_MARKS = {
    "Parquet": rb"PAR1\x15",
    "Excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "JSON Lines": rb'(\xef\xbb\xbf)?\s*\[?\s*\{\s*"',
    "SQLite": rb"SQLite format 3\0",
    "DuckDB": rb"(?s).{8}DUCK..\0\0",
}
_UNREAD_MARKS = {
    "a web page or XML": rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table|head|meta)",
    "a PDF": rb"%PDF-",
    "an Arrow, Avro or ORC file": rb"ARROW1\0|Obj\x01|ORC[\0-\x1f]",
    "a file of SAS, SPSS, Stata or R": rb"\0{12}\xc2\xea|HEADER RECORD\*|\$FL[23]@|<stata_dta>"
    rb"|(RDX\d\n)?X\n\0\0\0",
}
_UNREAD = {
    ".numbers",
    ".zip",
    ".7z",
    ".tar",
    ".xz",
    ".pkl",
    ".npy",
    ".npz",
    ".dta",
    ".mdb",
    ".accdb",
}

# Some rows, how many bytes of the input have been read, and how many it has.
Progressed = tuple[Batch, int, int]

_KEPT_BYTES = 1 << 30  # of parsed text, which waits in a temporary file for the next pass


class FileSource(Source):
    """The rows of a file, or of all the files under a folder in the order of their names."""

    def __init__(self, path: str | os.PathLike[str], options: ReadOptions) -> None:
        self.path = Path(path).expanduser()
        self.name = self.path.name or str(self.path)
        try:
            "".encode(options.encoding)
        except LookupError:
            raise ValueError(f'there is no encoding called "{options.encoding}"') from None
        options = options._replace(encoding=codecs.lookup(options.encoding).name)
        self._is_folder = is_folder(self.path)
        if not self.path.exists():
            shown = re.sub(r"(?is)(password *=|:(?=[^/\\]*@)).*", r"\1***", str(self.path))
            raise FileNotFoundError(f"there is no file or folder {shown}")
        if not (self.path.is_file() or self.path.is_dir()):
            raise ValueError(
                f"{path} can be read only once, and twice is needed: save it to a file"
            )
        paths, self._folder_notes = find_files(self.path) if self._is_folder else ([self.path], [])
        self.readers = [_open_reader(file, options) for file in paths]
        self._names = [reader.schema.names for reader in self.readers]
        self._schema = self._common_schema() if self._is_folder else self.readers[0].schema
        self.columns = self._schema.names
        self._kept: tuple[Shelf, list[tuple[int, int, int]]] | None = None

    @property
    def notes(self) -> list[str]:
        if not self._is_folder:
            return self.readers[0].notes
        # A folder of a thousand like files has each note once.
        files: dict[str, list[str]] = {}
        for reader in self.readers:
            for note in reader.notes:
                files.setdefault(note, []).append(self._label(reader))
        return self._folder_notes + [
            f"{first}{f' and {len(more):,} more' if more else ''}: {note}"
            for note, (first, *more) in files.items()
        ]

    def batches(self) -> Iterator[Batch]:
        is_worth_keeping = self.is_read_again and self.readers[0].is_text
        coming = self._again() if self._kept else self._keep() if is_worth_keeping else self._read()
        for batch, done, total in ahead(coming):
            yield batch
            if self.progress:
                self.progress(done, total)

    def _keep(self) -> Iterator[Progressed]:
        """Yield parsed text and put it away for the next pass, if there is room."""
        shelf: Shelf | None = Shelf()
        places = []
        for (table, part), done, total in self._read():
            places.append((part, done, total))
            if shelf and max(shelf.n_bytes, total) > _KEPT_BYTES:
                shelf = None
            try:
                if shelf:
                    shelf.add(table)
            except OSError:
                shelf = None
            yield Batch(table, part), done, total
        self._kept = (shelf, places) if shelf else None

    def _again(self) -> Iterator[Progressed]:
        assert self._kept
        for (table, _), (part, done, total) in zip(*self._kept, strict=True):
            yield Batch(table, part), done, total

    def _read(self) -> Iterator[Progressed]:
        sizes = [reader.path.stat().st_size for reader in self.readers]
        total, before = sum(sizes), 0
        for part, (reader, size) in enumerate(zip(self.readers, sizes, strict=True)):
            with _naming(reader.path, reader.options):
                for table, share in joined(reader.pieces(), batch_rows(len(self.columns))):
                    yield (
                        Batch(self._conform(table, part), part),
                        before + round(share * size),
                        total,
                    )
            before += size

    def _common_schema(self) -> pa.Schema:
        """Match the files' columns by name, and find a type for each that holds all its values."""
        first = self.readers[0]
        wanted = [it.name for it in first.schema if not remarks_of(it).unused]
        for part, reader in enumerate(self.readers[1:], 1):
            names = self._names[part]
            if not reader.has_names and len(names) == len(first.schema):  # as `split` leaves them
                self._names[part] = first.schema.names
            elif not isinstance(reader, JsonLinesReader):  # where any key may be left out
                ours = {theirs: name for name, theirs in match_columns(wanted, names).items()}
                self._names[part] = names = [ours.get(name, name) for name in names]
                used = {
                    n
                    for n, it in zip(names, reader.schema, strict=True)
                    if not remarks_of(it).unused
                }
                if odd := (used - set(first.schema.names)) | (set(wanted) - set(names)):
                    raise ValueError(
                        f"{self._label(first)} and {self._label(reader)} are not parts of one "
                        f'table: only one has a column "{min(odd)}"'
                    )
        stored: dict[str, list[pa.Field]] = {}
        for reader, names in zip(self.readers, self._names, strict=True):
            for name, field in zip(names, reader.schema, strict=True):
                stored.setdefault(name, []).append(field)
        fields = {}
        for name, found in stored.items():
            if len(found) == len(self.readers) or not remarks_of(found[0]).unused:
                kind = common_type((it.type for it in found), partial(self._column, name))
                fields[name] = pa.field(name, kind, metadata=found[0].metadata)
        for reader in self.readers:
            for key in partition_of(reader.path, self.path):
                fields.setdefault(key, pa.field(key, pa.string()))
        return pa.schema(fields.values())

    def _column(self, name: str) -> Iterator[pa.ChunkedArray]:
        for reader, names in zip(self.readers, self._names, strict=True):
            with _naming(reader.path, reader.options):
                yield from (it[names.index(name)] for it, _ in reader.pieces() if name in names)

    def _conform(self, piece: pa.Table, part: int) -> pa.Table:
        """Give a file's rows the columns, order and types of the whole table."""
        if not self._is_folder:
            return piece
        partition = partition_of(self.readers[part].path, self.path)
        columns = dict(zip(self._names[part], piece.columns, strict=True))
        for name in set(self.columns) - set(columns):
            value = partition.get(name)
            columns[name] = pa.repeat(scalar(value), len(piece)) if value else pa.nulls(len(piece))
        arrays = [convert(columns[field.name], field.type) for field in self._schema]
        return pa.Table.from_arrays(arrays, schema=self._schema)

    def _label(self, reader: Reader) -> str:
        return str(reader.path.relative_to(self.path))


def is_folder(path: Path) -> bool:
    """Tell whether a path is a folder of files to read, and not one that an engine reads."""
    return path.is_dir() and not (path / DELTA_LOG).is_dir()


def _open_reader(path: Path, options: ReadOptions) -> Reader:
    with _naming(path, options):
        kind = "Delta Lake" if path.is_dir() else _format_of(path)
        if options.sheet is not None and kind != "Excel":
            raise ValueError("it is not a workbook, so it has no sheets")
        if options.header_row is not None and kind not in ("CSV", "Excel"):
            raise ValueError(f"{kind} has no header row")
        if kind in ("SQLite", "DuckDB"):
            read = databases.read_sqlite if kind == "SQLite" else databases.read_duckdb
            return SpoolReader(path, options, read(path, options.query))
        if options.query is not None:
            raise ValueError("it is not a SQLite or DuckDB file, so it takes no query")
        if kind == "Delta Lake":
            return SpoolReader(path, options, databases.read_delta(path))
        if kind == "Excel":
            with needs("cli"):
                from isoforest.io.workbook import read_workbook

            return read_workbook(path, options)
        if kind == "Parquet":
            return ParquetReader(path, options)
        return (JsonLinesReader if kind == "JSON Lines" else DelimitedReader)(path, options)


def _format_of(path: Path) -> str:
    if not path.stat().st_size:
        raise ValueError("it is empty")
    if (suffix := format_suffix(path)) in _UNREAD:
        raise ValueError(f"{suffix} files are not read: save it as CSV, Parquet or xlsx")
    with open_bytes(path)[0] as stream:
        start = stream.read(64)
    for name, mark in _UNREAD_MARKS.items():
        if re.match(mark, start):
            raise ValueError(f"it is {name}, which is not read: save it as CSV, Parquet or xlsx")
    named = FORMATS.get(suffix, "CSV")
    # Many programs call text ".xls", so that a spreadsheet opens it.
    marked = (name for name, mark in _MARKS.items() if re.match(mark, start))
    return next(marked, "CSV" if named == "Excel" else named)


@contextmanager
def _naming(path: Path, options: ReadOptions) -> Iterator[None]:
    """Name the file in any error from reading it."""
    try:
        yield
    except UnicodeError as error:
        raise ValueError(
            f"cannot read {path}: it is not {options.encoding.upper()} text: name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16"
        ) from error
    except (ValueError, OSError, csv.Error, RecursionError, pa.ArrowException) as error:
        raise ValueError(f"cannot read {path}: {' '.join(str(error).split())}") from error
