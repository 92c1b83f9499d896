"""The file of scored rows, and the checks that keep any output off the input."""

import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from io import UnsupportedOperation
from itertools import chain, compress, islice
from pathlib import Path

import narwhals as nw
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from isoforest._files import temporary_path
from isoforest.cli.options import Keep, Writing
from isoforest.detection import Scored
from isoforest.tables.reading import FileSource
from isoforest.tables.reading.files import find_files, is_table
from isoforest.tables.reading.json_lines import JsonLinesReader
from isoforest.tables.reading.reader import format_suffix, unique_names
from isoforest.tables.source import Frame, Source, open_table
from isoforest.tables.spelling import json_lines
from isoforest.tables.writing import JSON_SUFFIXES, open_output, open_writer, output_suffix


def check_paths(inputs: Sequence[Path], writing: Writing) -> None:
    """Refuse, before any work is done, outputs that cannot be written or would replace an input."""
    if writing.output:
        output_suffix(writing.output)
    if writing.report and writing.report.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"cannot write {writing.report}: a report's name must end in .html")
    paths = [Path(os.path.realpath(path.expanduser())) for path in inputs if str(path) != "-"]
    folders = [path for path in paths if path.is_dir()]
    files = [*paths, *(file for folder in folders for file in find_files(folder)[0])]
    read = [file.stat() for file in files if file.exists()]
    if len(paths) < len(inputs):
        with suppress(UnsupportedOperation):
            read.append(os.fstat(sys.stdin.fileno()))
    taken = set()
    for output in filter(None, [writing.output, writing.report, writing.save]):
        target = Path(os.path.realpath(output))
        if target.exists() and any(map(partial(os.path.samestat, target.stat()), read)):
            raise ValueError(f"will not write over {output}: it is an input")
        if target in taken:
            raise ValueError(f"will not write over {output}: it is named for two outputs")
        if is_table(target) and any(map(target.is_relative_to, folders)):
            raise ValueError(f"will not write {output} in the folder that is being read")
        if not target.parent.is_dir():
            raise ValueError(f"cannot write {output}: the folder {target.parent} does not exist")
        if target.is_dir():
            raise ValueError(f"cannot write {output}: it is a folder")
        taken.add(target)


@contextmanager
def scored_writer(
    path: Path, source: Source, keep: Keep
) -> Iterator[Callable[[Frame, Scored], object]]:
    """Yield a function that writes each batch of `source` in turn, with its scores."""
    readers = source.readers if isinstance(source, FileSource) else []
    json_readers = [reader for reader in readers if isinstance(reader, JsonLinesReader)]
    if json_readers and format_suffix(path) in JSON_SUFFIXES:
        # Columns cannot hold all that a line can: nesting, absent keys, a type for each value.
        lines = chain.from_iterable(reader.lines() for reader in json_readers)
        with open_output(path) as sink:
            yield lambda batch, scored: sink.write(
                extend_lines(islice(lines, len(batch)), source.columns, scored, keep)
            )
    else:
        with open_writer(path) as write:
            yield lambda batch, scored: write(_extend_batch(batch, scored, keep))


@contextmanager
def stream_writer(path: Path | None) -> Iterator[Callable[[bytes], object]]:
    """Yield a function that writes lines of JSON to a file, or at once to standard output."""
    if path is None:
        yield lambda lines: (sys.stdout.buffer.write(lines), sys.stdout.buffer.flush())
    elif format_suffix(path) in JSON_SUFFIXES:
        with open_output(path) as sink:
            yield sink.write
    else:
        # The columns of a stream are known only at its end.
        with open_writer(path) as write, temporary_path("stdin.jsonl") as copy:
            with copy.open("wb") as lines:
                yield lines.write
                if not lines.tell():
                    raise ValueError(f"no row came to be written to {path}")
            for batch in open_table(copy).batches():
                write(batch)


def extend_lines(lines: Iterable[str], keys: Collection[str], scored: Scored, keep: Keep) -> bytes:
    """Return lines of JSON as they are, but for the results added to the end of each object."""
    results = json_lines(pa.table(_added(scored, keys))).to_pybytes().splitlines(keepends=True)
    extended = []
    for line, result in compress(zip(lines, results, strict=True), _kept(scored, keep)):
        start = line.strip()[:-1].rstrip().encode()
        extended.append(result if start == b"{" else start + b"," + result[1:])
    return b"".join(extended)


def _extend_batch(batch: Frame, scored: Scored, keep: Keep) -> Frame:
    table = batch.to_arrow()
    for name, column in _added(scored, batch.columns).items():
        table = table.append_column(name, column)
    return nw.from_native(table if keep == "all" else table.filter(_kept(scored, keep)))


def _added(scored: Scored, columns: Collection[str]) -> dict[str, pa.Array]:
    """Return the results under names that `columns` lack: "reason_2" if they have "reason"."""
    results = scored.to_arrow()
    names = unique_names([*columns, *results])[len(columns) :]
    return dict(zip(names, results.values(), strict=True))


def _kept(scored: Scored, keep: Keep) -> NDArray[np.bool_]:
    return np.where(scored.is_outlier, keep != "normal", keep != "outliers")
