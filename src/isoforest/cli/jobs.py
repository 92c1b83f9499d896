"""What the two commands do. Both go through a table in batches, whatever its size."""

import shutil
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from io import BufferedReader
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import isoforest
from isoforest.cli.columns import find_column, match_columns
from isoforest.cli.display import show_result, showing_progress
from isoforest.cli.options import Fitting, Reading, Writing
from isoforest.cli.output import check_paths, scored_writer, stream_writer
from isoforest.cli.stream import score_stream
from isoforest.cli.terminal import complain
from isoforest.detection import Scan, fit_table, sample_size, wrap_detector
from isoforest.model.table import TableModel
from isoforest.report import write_page
from isoforest.tables.reading.reader import counted
from isoforest.tables.sampling import sample_rows
from isoforest.tables.source import Source, open_table


def detect(reading: Reading, fitting: Fitting, writing: Writing) -> int:
    """Learn from a sample, then score every row. Return the number of outliers."""
    check_paths([reading.file], writing)
    with _opened(reading) as table:
        ignore = [find_column(name, table.columns) for name in fitting.ignore]
        rows = _rows(
            table, reading, ignore=ignore, day_first=fitting.day_first, decimal=fitting.decimal
        )
        columns = rows.source.columns
        label = fitting.label and find_column(fitting.label, columns)
        fitting = replace(fitting, ignore=rows.keys or ignore, label=label)
        with showing_progress("Learning", rows.source):
            sample, n_rows = sample_rows(rows.source, sample_size(len(columns)), fitting.seed)
            model = fit_table(sample, n_rows, **asdict(fitting))
        if writing.save:
            model.save(writing.save)
        left_out = {name: why for name, why in model.left_out.items() if name not in fitting.ignore}
        return _scan(model, rows, writing, replace(model, left_out=left_out).notes)


def score(model_path: Path, reading: Reading, writing: Writing) -> int:
    """Score every row with a saved model. Return the number of outliers."""
    check_paths([model_path, reading.file], writing)
    saved = isoforest.load(model_path)
    if reading.from_stdin and not reading.time:
        return _score_stdin(_table_model(saved, None), writing)
    with _opened(reading) as table:
        rows = _rows(table, reading)
        return _scan(_table_model(saved, rows.source.columns), rows, writing, ())


@dataclass(frozen=True)
class _Rows:
    """What gets scored: the rows of `table`, or windows of them, which `keys` tell apart."""

    table: Source
    source: Source
    keys: list[str]


@contextmanager
def _opened(reading: Reading) -> Iterator[Source]:
    """Open the input. A pipe is copied to a file first, since it can be read only once."""
    with ExitStack() as stack:
        path = reading.file
        if reading.from_stdin or path.is_fifo():
            pipe = sys.stdin.buffer if reading.from_stdin else stack.enter_context(path.open("rb"))
            path = Path(stack.enter_context(TemporaryDirectory()), "stdin")
            with path.open("wb") as copy:
                shutil.copyfileobj(pipe, copy)
                if not copy.tell():
                    raise ValueError("nothing came on standard input")
        yield open_table(
            path, sheet=reading.sheet, header_row=reading.header_row, encoding=reading.encoding
        )


def _rows(table: Source, reading: Reading, **settings: Any) -> _Rows:
    if not reading.time:
        return _Rows(table, table, [])
    time = find_column(reading.time, table.columns)
    entity = reading.entity and find_column(reading.entity, table.columns)
    with warnings.catch_warnings(record=True) as doubts, showing_progress("Grouping", table):
        windows = isoforest.windows(
            table, time=time, every=reading.every, entity=entity, **settings
        )
    for doubt in doubts:
        complain("note", str(doubt.message))
    source = open_table(windows)
    return _Rows(table, source, source.columns[: 2 if entity else 1])


def _table_model(saved: Any, columns: Sequence[str] | None) -> TableModel:
    """Return what was saved as a model of a table. Columns without names match by position."""
    if isinstance(saved, TableModel):
        return saved
    if not isinstance(saved, isoforest.IsolationForest | isoforest.AutoDetector):
        raise ValueError(f"a saved {type(saved).__name__} can be used only from Python")
    names = [*map(str, getattr(saved, "feature_names_in_", ()))]
    names = names or list(columns or (f"x{i}" for i in range(saved.n_features_in_)))
    if len(names) != saved.n_features_in_:
        raise ValueError(
            f"the model was fitted on {counted(saved.n_features_in_, 'column')} without names, "
            f"so the table must have just those, but it has {len(names)}"
        )
    return wrap_detector(saved, names)


def _scan(model: TableModel, rows: _Rows, writing: Writing, notes: Sequence[str]) -> int:
    source, name = rows.source, rows.table.name
    renames = {
        column: name for name, column in match_columns(model.columns, source.columns).items()
    }
    scan = Scan(model, top=writing.top)
    with ExitStack() as stack:
        output = writing.output
        write = output and stack.enter_context(scored_writer(output, source, writing.keep))
        with showing_progress("Scoring", source):
            for batch in source.batches():
                scored = scan.add(batch.rename(renames), reasons=bool(write))
                if write:
                    write(batch, scored)
        if not scan.n_rows:
            raise ValueError(f"{name} has no rows")
        if writing.report:
            write_page(scan.report(name, rows.table.notes), writing.report)
    for note in [*rows.table.notes, *notes]:
        complain("note", note)
    show_result(scan, name, "window" if rows.keys else "row", rows.keys)
    return scan.n_outliers


def _score_stdin(model: TableModel, writing: Writing) -> int:
    if writing.report:
        raise ValueError("--report needs a file to read: a stream has no end to sum up")
    with stream_writer(writing.output) as write:
        n_outliers, n_bad = score_stream(
            model, cast(BufferedReader, sys.stdin.buffer), write, writing.keep
        )
    if n_bad:
        raise ValueError(f"{counted(n_bad, 'line')} could not be scored as JSON Lines")
    return n_outliers
