"""The file of scored rows, and the checks that keep any output off the input."""

import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from io import UnsupportedOperation
from itertools import chain, compress, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from isoforest._files import check_kind, temporary_path
from isoforest.columns.buffers import from_numpy, no_rows
from isoforest.columns.column import Column
from isoforest.detection.outputs import FINDINGS, findings_table, result_arrays
from isoforest.io.files import FileSource, is_folder
from isoforest.io.folders import find_files, is_table
from isoforest.io.json_lines import JsonLinesReader
from isoforest.io.lines import json_lines
from isoforest.io.reader import format_suffix, unique_names
from isoforest.io.source import Source, is_url, open_table
from isoforest.io.writing import JSON_SUFFIXES, open_output, open_writer, output_suffix
from isoforest.model.file import SUFFIXES as MODEL_SUFFIXES
from isoforest.model.findings import Scored
from isoforest.report.page import SUFFIXES as REPORT_SUFFIXES

Write = Callable[[pa.Table, Scored], object]


class Writing(NamedTuple):
    """What to show, check and write."""

    top: int | None
    output: Path | None
    keep: str
    findings: Path | None
    report: Path | None
    save: Path | None = None
    check: bool = False
    max_outliers: float | None = None
    verdicts: Path | None = None
    truth: str | None = None


def check_paths(inputs: Sequence[str], writing: Writing) -> None:
    """Refuse, before any work is done, outputs that cannot be written or would destroy a file."""
    for table in filter(None, [writing.output, writing.findings]):
        output_suffix(table)
    if writing.report and writing.report.suffix.lower() not in REPORT_SUFFIXES:
        raise ValueError(f"cannot write {writing.report}: a report's name must end in .html")
    given = [path for path in inputs if path != "-" and not is_url(path)]
    paths = [Path(os.path.realpath(Path(path).expanduser())) for path in given]
    folders = [path for path in paths if path.is_dir()]
    files = [
        *paths,
        *(file for folder in filter(is_folder, folders) for file in find_files(folder)[0]),
    ]
    read = [file.stat() for file in files if file.exists()]
    if "-" in inputs:
        with suppress(UnsupportedOperation):
            read.append(os.fstat(sys.stdin.fileno()))
    taken = set()
    kinds = [(writing.output, "table"), (writing.findings, "table"), (writing.report, "report")]
    for output, kind in (it for it in [*kinds, (writing.save, "model")] if it[0]):
        assert output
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
        check_kind(output, kind, MODEL_SUFFIXES if kind == "model" else [output.suffix.lower()])
        taken.add(target)


@contextmanager
def scored_writer(path: Path, source: Source, keep: str) -> Iterator[Write]:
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
def findings_writer(path: Path, spelled: Sequence[Column] = ()) -> Iterator[Write]:
    """Yield a function that writes the findings of each batch in turn."""
    n_rows = 0

    def write_findings(table: pa.Table, scored: Scored) -> None:
        nonlocal n_rows
        write(findings_table(scored, n_rows + np.arange(len(scored.scores)), spelled))
        n_rows += len(scored.scores)

    with open_writer(path) as write:
        write(no_rows(FINDINGS))
        yield write_findings


@contextmanager
def stream_writer(path: Path | None) -> Iterator[Callable[[bytes], object]]:
    """Yield a function that writes lines of JSON to a file, or at once to standard output."""
    if path is None:
        yield lambda lines: (sys.stdout.buffer.write(lines), sys.stdout.buffer.flush())
    elif format_suffix(path) in JSON_SUFFIXES:
        with open_output(path) as sink:
            yield sink.write
            if not sink.tell() and path.exists():
                raise ValueError(f"no row came to be written to {path}")
    else:
        # The columns of a stream are known only at its end.
        with open_writer(path) as write, temporary_path("stdin.jsonl") as copy:
            with copy.open("wb") as lines:
                yield lines.write
                if not lines.tell():
                    raise ValueError(f"no row came to be written to {path}")
            for table, _ in open_table(copy).batches():
                write(table)


def extend_lines(lines: Iterable[str], keys: Collection[str], scored: Scored, keep: str) -> bytes:
    """Return lines of JSON as they are, but for the results added to the end of each object."""
    results = (
        json_lines(pa.Table.from_pydict(_added(scored, keys)))
        .to_pybytes()
        .splitlines(keepends=True)
    )
    extended = []
    for line, result in compress(zip(lines, results, strict=True), _kept(scored, keep)):
        start = line.strip()[:-1].rstrip().encode()
        extended.append(result if start == b"{" else start + b"," + result[1:])
    return b"".join(extended)


def _extend_batch(table: pa.Table, scored: Scored, keep: str) -> pa.Table:
    for name, column in _added(scored, table.column_names).items():
        table = table.append_column(name, column)
    return table if keep == "all" else table.filter(from_numpy(_kept(scored, keep)))


def _added(scored: Scored, columns: Collection[str]) -> dict[str, pa.Array]:
    """Return the results under names that `columns` lack: "reason_2" if they have "reason"."""
    results = result_arrays(scored)
    names = unique_names([*columns, *results])[len(columns) :]
    return dict(zip(names, results.values(), strict=True))


def _kept(scored: Scored, keep: str) -> NDArray[np.bool_]:
    return np.where(scored.is_outlier, keep != "normal", keep != "outliers")
