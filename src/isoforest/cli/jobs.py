"""What the two commands do. Both go through a table in batches, whatever its size."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from io import BufferedReader
from itertools import compress
from pathlib import Path
from typing import cast

import numpy as np

from isoforest.cli.columns import find_column, match_columns, renames
from isoforest.cli.display import show_result, showing_progress
from isoforest.cli.options import Fitting, Reading, Writing
from isoforest.cli.output import check_paths, scored_writer, stream_writer
from isoforest.cli.rows import Rows, opened, options_for, rows_as_asked, rows_as_planned
from isoforest.cli.stream import score_stream
from isoforest.cli.terminal import complain
from isoforest.detection import Scan, Scored, fit_table, sample_size, score_batch, wrap_detector
from isoforest.detection.fitting import FEWEST_ROWS
from isoforest.detection.scoring import score_batches
from isoforest.model.file import read_file, refusing, write_file
from isoforest.model.kinds import TABLE, fitted_from_state
from isoforest.model.table import TableModel
from isoforest.report import write_page
from isoforest.tables.edges import Completed
from isoforest.tables.events import Plan
from isoforest.tables.notation import respell
from isoforest.tables.reading.reader import counted
from isoforest.tables.sampling import sample_rows
from isoforest.tables.source import Frame, first_and_all


def detect(reading: Reading, fitting: Fitting, writing: Writing) -> int:
    """Learn from a sample, then score every row. Return the number of outliers."""
    check_paths([reading.file], writing)
    with opened(reading) as table:
        ignore = match_columns(fitting.ignore, table.columns)
        rows = rows_as_asked(
            table, reading, [*ignore.values()], day_first=fitting.day_first, decimal=fitting.decimal
        )
        columns = rows.source.columns
        # Other names may be those of the windows' columns.
        others = [
            find_column(name, dict.fromkeys([*table.columns, *columns]))
            for name in fitting.ignore
            if name not in ignore
        ]
        label = fitting.label and find_column(fitting.label, columns)
        fitting = replace(fitting, ignore=[*(rows.keys or ignore.values()), *others], label=label)
        with showing_progress("Learning", rows.whole):
            sample, n_rows = sample_rows(rows.whole, sample_size(len(columns)), fitting.seed)
            if rows.plan and n_rows < FEWEST_ROWS:
                raise ValueError(f"the log fills just {counted(n_rows, 'window')}: shorten --every")
            model = fit_table(sample, n_rows, **asdict(fitting))
        left_out = {name: why for name, why in model.left_out.items() if name not in fitting.ignore}
        notes = replace(model, left_out=left_out).notes
        return _scan(model, rows, rows.source.batches(), writing, notes)


def score(model_path: Path, reading: Reading, writing: Writing) -> int:
    """Score every row with a saved model. Return the number of outliers."""
    check_paths([model_path, reading.file], writing)
    kind, state = read_file(model_path)
    with refusing(model_path):
        fitted, windows = fitted_from_state(kind, state), state.get("windows")
        plan = Plan.from_state(windows) if windows else None
    if reading.is_stream:
        if plan:
            complain("note", f"each line must be a window; for events, add {options_for(plan)}")
        return _score_stdin(wrap_detector(fitted), reading, writing)
    with opened(reading) as table:
        are_windows = {"events", "gap_mean"} <= {*table.columns} and not reading.time
        if plan and not are_windows:
            rows = rows_as_planned(table, reading, plan)
        else:
            rows = rows_as_asked(table, reading)
        model = wrap_detector(fitted, rows.source.columns)
        first, batches = first_and_all(rows.source)
        first = first.rename(renames(model.columns, first.columns))
        columns, notes = respell(model.encoding.columns, first)
        if notes:
            model = replace(model, encoding=model.encoding.reading(columns))
        return _scan(model, rows, batches, writing, notes)


def _scan(
    model: TableModel, rows: Rows, batches: Iterator[Frame], writing: Writing, notes: Sequence[str]
) -> int:
    """Score the `batches` of `rows.source`. Nothing is written unless all of them could be."""
    source, name = rows.source, rows.table.name
    state = model.to_state() if writing.save else {}  # which some methods refuse
    to_model = renames(model.columns, source.columns)
    scan = Scan(model, top=writing.top)
    with ExitStack() as stack:
        output = writing.output
        write = output and stack.enter_context(scored_writer(output, source, writing.keep))
        with showing_progress("Scoring", source):
            for batch, scored in score_batches(model, batches, to_model, bool(write)):
                if cut := rows.completed:
                    scored = _excuse(model, scored, scan.n_rows, cut, to_model)
                scan.tally(batch.rename(to_model), scored)
                if write:
                    write(batch, scored)
        if writing.report:
            write_page(scan.report(name, rows.notes), writing.report)
    if writing.save:
        windows = {"windows": rows.plan.to_state()} if rows.plan else {}
        write_file(writing.save, TABLE, state | windows)
    for note in [*rows.notes, *notes]:
        complain("note", note)
    show_result(scan, name, "window" if rows.keys else "row", rows.keys)
    return scan.n_outliers


def _excuse(
    model: TableModel, scored: Scored, start: int, cut: Completed, to_model: dict[str, str]
) -> Scored:
    """Let no window that the log cuts short score higher than it would if it were complete."""
    here = np.flatnonzero((start <= cut.rows) & (cut.rows < start + len(scored.scores)))
    if not len(here):
        return scored
    completed = score_batch(model, cut.table[here].rename(to_model), reasons=False)
    scores, at = scored.scores.copy(), cut.rows[here] - start
    scores[at] = np.minimum(scores[at], completed.scores)
    is_outlier = scores > model.threshold
    reasons = list(compress(scored.reasons, is_outlier[scored.is_outlier]))
    return Scored(scores, is_outlier, reasons, scored.groups)


def _score_stdin(model: TableModel, reading: Reading, writing: Writing) -> int:
    if writing.report:
        raise ValueError("--report needs a file to read: a stream has no end to sum up")
    if (reading.sheet, reading.header_row, reading.encoding) != (None, None, "utf-8"):
        raise ValueError("--sheet, --header-row and --encoding need a file: a stream is UTF-8 JSON")
    with stream_writer(writing.output) as write:
        n_outliers, n_bad = score_stream(
            model, cast(BufferedReader, sys.stdin.buffer), write, writing.keep
        )
    if n_bad:
        raise ValueError(f"{counted(n_bad, 'line')} could not be scored as JSON Lines")
    return n_outliers
