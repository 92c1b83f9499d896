"""A file, or a folder of files with the same columns, as one table."""

import codecs
import csv
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from isoforest._extras import needs
from isoforest.columns.buffers import scalar
from isoforest.columns.wording import counted
from isoforest.io.delimited import DelimitedReader
from isoforest.io.json_lines import JsonLinesReader
from isoforest.io.overlap import ahead
from isoforest.io.parquet import ParquetReader
from isoforest.io.reader import Reader, ReadOptions, format_suffix, open_bytes
from isoforest.io.source import Batch, Source, batch_rows

_FORMATS = {
    **dict.fromkeys([".csv", ".tsv"], "CSV"),
    **dict.fromkeys([".parquet", ".pq"], "Parquet"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "JSON Lines"),
    **dict.fromkeys([".xlsx", ".xlsm"], "Excel"),
}
_MARKS = {"Parquet": rb"PAR1\x15", "Excel": rb"PK\x03\x04", "JSON Lines": rb'\s*\[?\s*\{\s*"'}
_UNREAD = {".xls", ".xlsb", ".ods", ".numbers", ".zip", ".xz", ".pdf", ".feather", ".pkl", ".npy"}

# Some rows, how many bytes of the input have been read, and how many it has.
Progressed = tuple[Batch, int, int]

_BATCH_BYTES = 32 << 20
# Parsed text up to this size is kept for the next pass. Parquet is as quick to read again.
_KEPT_BYTES = 256 << 20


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
        paths, self._folder_notes = find_files(self.path)
        self.readers = [_open_reader(file, options) for file in paths]
        self._schema = self._common_schema()
        self.columns = self._schema.names
        self._kept: list[Progressed] | None = None

    @property
    def notes(self) -> list[str]:
        if not self.path.is_dir():
            return self.readers[0].notes
        notes = [f"{self._label(it)}: {note}" for it in self.readers for note in it.notes]
        return self._folder_notes + notes

    def batches(self) -> Iterator[Batch]:
        for batch, done, total in self._kept or self._read_and_keep():
            yield batch
            if self.progress:
                self.progress(done, total)

    def _read_and_keep(self) -> Iterator[Progressed]:
        room = 0 if isinstance(self.readers[0], ParquetReader) else _KEPT_BYTES
        kept: list[Progressed] = []
        for batch in ahead(self._read()):
            room -= batch[0].table.nbytes
            kept = [*kept, batch] if room > 0 else []
            yield batch
        self._kept = kept

    def _read(self) -> Iterator[Progressed]:
        """Yield the readers' pieces joined into batches."""
        sizes = [reader.path.stat().st_size for reader in self.readers]
        total, before = sum(sizes), 0
        for part, (reader, size) in enumerate(zip(self.readers, sizes, strict=True)):
            waiting: list[pa.Table] = []
            n_rows = n_bytes = 0
            with _naming(reader.path, reader.options):
                for piece, share in reader.pieces():
                    waiting.append(self._conform(piece, reader))
                    n_rows, n_bytes = n_rows + len(piece), n_bytes + piece.nbytes
                    if 2 * n_rows > batch_rows(len(self.columns)) or n_bytes > _BATCH_BYTES:
                        batch = Batch(pa.concat_tables(waiting).combine_chunks(), part)
                        waiting, n_rows, n_bytes = [], 0, 0
                        yield batch, before + round(share * size), total
            before += size
            if n_rows:
                yield Batch(pa.concat_tables(waiting).combine_chunks(), part), before, total

    def _common_schema(self) -> pa.Schema:
        first = self.readers[0]
        if not self.path.is_dir():
            return first.schema
        for reader in self.readers[1:]:
            odd = set(reader.schema.names) ^ set(first.schema.names)
            if odd and not isinstance(reader, JsonLinesReader):  # where any key may be left out
                raise ValueError(
                    f"{self._label(first)} and {self._label(reader)} are not parts of one table: "
                    f'only one has a column "{min(odd)}"'
                )
        stored: dict[str, set[pa.DataType]] = {}
        for reader in self.readers:
            for field in reader.schema:
                stored.setdefault(field.name, set()).add(field.type)
        types = {name: _common_type(found) for name, found in stored.items()}
        for reader in self.readers:
            types |= {key: pa.string() for key in self._partition(reader) if key not in types}
        return pa.schema(types)

    def _conform(self, piece: pa.Table, reader: Reader) -> pa.Table:
        """Give a file's rows the columns, order and types of the whole table."""
        if piece.schema == self._schema:
            return piece
        partition, present = self._partition(reader), set(piece.column_names)
        columns = [
            piece[name] if name in present else pa.repeat(scalar(partition.get(name)), len(piece))
            for name in self.columns
        ]
        return pa.table(columns, names=self.columns).cast(self._schema)

    def _partition(self, reader: Reader) -> dict[str, str | None]:
        """Return the values that folders named like "year=2024" give to a file's rows."""
        folders = reader.path.relative_to(self.path).parts[:-1]
        pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
        return {key: None if it == "__HIVE_DEFAULT_PARTITION__" else it for key, it in pairs}

    def _label(self, reader: Reader) -> str:
        return str(reader.path.relative_to(self.path))


def is_table(path: Path) -> bool:
    """Tell whether a file of this name would be read as a part of its folder."""
    return format_suffix(path) in _FORMATS


def find_files(path: Path) -> tuple[list[Path], list[str]]:
    """Return the files to read, and notes on a folder's other files."""
    if not path.exists():
        raise FileNotFoundError(f"there is no file or folder {path}")
    if path.is_file():
        return [path], []
    if not path.is_dir():
        raise ValueError(f"{path} can be read only once, and twice is needed: save it to a file")
    # Spark, Excel and we ourselves start the names of markers and unfinished files like this.
    files = [
        file
        for file in sorted(path.rglob("*"), key=_counting_order)
        if file.is_file()
        and not any(part.startswith((".", "_", "~$")) for part in file.relative_to(path).parts)
    ]
    formats = {_FORMATS.get(format_suffix(file), "") for file in files} - {""}
    if len(formats) != 1:
        found = (
            f"both {' and '.join(sorted(formats))}"
            if formats
            else "no CSV, Parquet, JSON Lines or Excel"
        )
        raise ValueError(
            f"the folder {path} holds {found} files: name a file, or a folder of one kind"
        )
    tables = [file for file in files if is_table(file) and file.stat().st_size]
    if not tables:
        raise ValueError(f"the files in the folder {path} are empty")
    others = sorted(set(files) - set(tables))
    notes = [f"read {counted(len(tables), 'file')}"]
    if others:
        notes.append(
            f"skipped {counted(len(others), 'file')} with no table, such as {others[0].name}"
        )
    return tables, notes


def _counting_order(path: Path) -> tuple[list[str], Path]:
    """Sort "part2" before "part10"."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts], path


def _open_reader(path: Path, options: ReadOptions) -> Reader:
    with _naming(path, options):
        if not path.stat().st_size:
            raise ValueError("it is empty")
        if (suffix := format_suffix(path)) in _UNREAD:
            raise ValueError(f"{suffix} files are not read: save it as CSV, Parquet or xlsx")
        with open_bytes(path)[0] as stream:
            start = stream.read(64)
        # The content outranks the name: logs, downloads and pipes are called anything.
        kind = next(
            (it for it, mark in _MARKS.items() if re.match(mark, start)), _FORMATS.get(suffix)
        )
        if options.sheet is not None and kind != "Excel":
            raise ValueError("it is not a workbook, so it has no sheets")
        if options.header_row is not None and kind in ("Parquet", "JSON Lines"):
            raise ValueError(f"{kind} has no header row")
        if kind == "Excel":
            with needs("cli"):
                from isoforest.io.workbook import WorkbookReader  # slow to import

            return WorkbookReader(path, options)
        if kind == "Parquet":
            return ParquetReader(path, options)
        return (JsonLinesReader if kind == "JSON Lines" else DelimitedReader)(path, options)


def _common_type(types: set[pa.DataType]) -> pa.DataType:
    """Return the type that holds a column's values from every file, which may be text."""
    schemas = [pa.schema({"column": kind}) for kind in sorted(types, key=str)]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        return pa.string()


@contextmanager
def _naming(path: Path, options: ReadOptions) -> Iterator[None]:
    """Name the file in any error from reading it."""
    try:
        yield
    except (ValueError, OSError, csv.Error, SyntaxError, pa.ArrowNotImplementedError) as error:
        cause = str(error)
        if isinstance(error, UnicodeError) or "invalid UTF8" in cause or "\ufffd" in cause:
            cause = (
                f"it is not {options.encoding.upper()} text: name its encoding, "
                "as in --encoding cp1252 or --encoding utf-16"
            )
        elif "field limit" in cause:
            cause = 'a cell is over 64 MB long, or opens a quote (") and never closes it'
        raise ValueError(f"cannot read {path}: {cause}") from error
