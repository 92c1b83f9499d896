"""Answering lines of JSON as they arrive."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from isoforest.cli.output import Writing, extend_lines, findings_writer, stream_writer
from isoforest.cli.process import read_arrived, stopping_gently
from isoforest.cli.terminal import complain
from isoforest.columns.names import match_columns
from isoforest.columns.wording import counted
from isoforest.io.json_lines import Record, parse_record
from isoforest.model.comparing import Watch
from isoforest.model.rows import of_records
from isoforest.model.scoring import Scoring
from isoforest.model.table import TableModel


def score_stream(model: TableModel, writing: Writing) -> Watch | None:
    """Write each line of standard input with its results added. Return what --check needs.

    Whatever has arrived is scored together, so a lone line never waits and a flood goes quickly.
    A stream has no end but a signal, so that keeps what was scored.
    """
    if writing.report or writing.truth:
        raise ValueError("--report and --truth need a file to read: a stream has no end to sum up")
    if model.windows:
        complain("note", f"each line must be a window; for events, add {model.windows.options}")
    scoring, needed, optional = Scoring(model), model.columns, set(model.optional)
    number = n_bad = 0
    watch = Watch(model) if writing.check else None
    with stopping_gently() as wait, ExitStack() as stack:
        write = stack.enter_context(stream_writer(writing.output))
        note = writing.findings and stack.enter_context(findings_writer(writing.findings))
        for arrived in _arrivals(wait):
            lines, rows, keys = [], [], set[str]()
            for raw in arrived:
                number += 1
                try:
                    if line := raw.decode().removeprefix("\ufeff").strip():
                        record = parse_record(line)
                        rows.append(_filled_in(record, needed, optional))
                        lines.append(line)
                        keys.update(record)
                except ValueError as error:
                    complain("error", f"line {number}: {error}")
                    n_bad += 1
            if rows:
                scored = scoring.score(of_records(model, rows)).explained()
                write(extend_lines(lines, keys, scored, writing.keep))
                if note:
                    note(None, scored)
                if watch:
                    watch.add(scored)
    if n_bad:
        raise ValueError(f"{counted(n_bad, 'line')} could not be scored as JSON Lines")
    return watch


def _arrivals(wait: Callable[[Callable[[], bytes]], bytes | None]) -> Iterator[list[bytes]]:
    """Yield the whole lines that are there to be read, waiting only when there are none."""
    unfinished: list[bytes] = []
    while block := wait(lambda: read_arrived(sys.stdin.buffer)):
        *lines, rest = block.split(b"\n")
        if lines:
            yield [b"".join([*unfinished, lines[0]]), *lines[1:]]
            unfinished = []
        unfinished.append(rest)
    if block is not None:
        yield [b"".join(unfinished)]


def _filled_in(record: Record, needed: list[str], optional: set[str]) -> Record:
    """Return a record with a blank for each absent key that the fitted rows had blanks in."""
    matches = match_columns(needed, record)
    absent = [name for name in needed if name not in matches]
    if lacking := [name for name in absent if name not in optional]:
        raise ValueError(f'"{lacking[0]}" is missing; write null for a blank')
    return record | dict.fromkeys(absent)
