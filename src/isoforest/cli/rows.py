"""From the input to what gets scored: its own rows, or windows of them."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from isoforest._files import temporary_path
from isoforest.cli.columns import find_column, renames
from isoforest.cli.display import showing_progress
from isoforest.cli.options import Reading
from isoforest.detection.fitting import FEWEST_ROWS
from isoforest.tables.edges import Completed, complete_edges
from isoforest.tables.events import Plan
from isoforest.tables.notation import respell
from isoforest.tables.periods import microseconds
from isoforest.tables.reading.reader import counted
from isoforest.tables.source import Frame, Source, first_and_all, open_table
from isoforest.tables.windows import learn_windows, make_windows


@dataclass(frozen=True)
class Rows:
    """`source` is the input `table` itself, or the windows that `plan` makes of it."""

    table: Source
    source: Source
    whole: Source  # the rows of `source` to learn from
    plan: Plan | None = None
    doubts: list[str] = field(default_factory=list)
    completed: Completed | None = None

    @property
    def keys(self) -> list[str]:
        """The columns that tell windows apart."""
        return self.source.columns[: 1 if self.plan.entity is None else 2] if self.plan else []

    @property
    def notes(self) -> list[str]:
        return [*self.table.notes, *self.doubts]


@contextmanager
def opened(reading: Reading) -> Iterator[Source]:
    """Open the input. A pipe is copied to a file first, since it can be read only once."""
    with ExitStack() as stack:
        path = reading.file
        if reading.from_stdin or path.is_fifo():
            pipe = sys.stdin.buffer if reading.from_stdin else stack.enter_context(path.open("rb"))
            path = stack.enter_context(temporary_path("stdin"))
            with path.open("wb") as copy:
                shutil.copyfileobj(pipe, copy)
                if not copy.tell():
                    raise ValueError("nothing came on standard input")
        yield open_table(
            path, sheet=reading.sheet, header_row=reading.header_row, encoding=reading.encoding
        )


def rows_as_asked(
    table: Source, reading: Reading, ignore: Sequence[str] = (), **spelling: Any
) -> Rows:
    """Return the table's rows, or windows of them if the options say so."""
    if not (reading.time and reading.every):
        return Rows(table, table, table)
    time = find_column(reading.time, table.columns)
    entity = find_column(reading.entity, table.columns) if reading.entity else None
    with showing_progress("Grouping", table):
        windows, plan, doubts = learn_windows(
            table, time, reading.every, entity, ignore, **spelling
        )
    return _window_rows(table, windows, plan, doubts)


def rows_as_planned(table: Source, reading: Reading, plan: Plan) -> Rows:
    """Return the windows that a saved model expects. Any options must agree with it."""
    names = {name: find_column(name, table.columns) for name in plan.columns}
    if reading.time and reading.every:
        asked = [
            name and find_column(name, table.columns) for name in (reading.entity, reading.time)
        ]
        planned = [plan.entity and names[plan.entity], names[plan.clock.name]]
        if asked != planned or microseconds(reading.every) != plan.length:
            raise ValueError(f"the model knows only the windows of {options_for(plan)}")
    to_plan = renames(plan.columns, table.columns)
    with showing_progress("Grouping", table):
        first, counting = first_and_all(table)
        n_events = sum(map(len, counting))
        (clock, *numbers), notes = respell([plan.clock, *plan.numbers], first.rename(to_plan))
        plan = replace(plan, clock=clock, numbers=numbers)
        batches = (batch.rename(to_plan) for batch in table.batches())
        windows, doubts = make_windows(batches, n_events, plan)
    return _window_rows(table, windows, plan, notes + doubts)


def _window_rows(table: Source, windows: Frame, plan: Plan, doubts: list[str]) -> Rows:
    whole = windows
    if completed := complete_edges(windows, plan):
        if len(windows) - len(completed.rows) >= FEWEST_ROWS:
            whole = windows[np.delete(np.arange(len(windows)), completed.rows)]
        note = f"the log covers only part of {counted(len(completed.rows), 'window')} at its ends"
        doubts = [*doubts, f"{note}, so few events are no fault there"]
    return Rows(table, open_table(windows), open_table(whole), plan, doubts, completed)


def options_for(plan: Plan) -> str:
    """Write the options that ask for a plan's windows."""
    units = {"d": 86_400e6, "h": 3600e6, "m": 60e6, "s": 1e6}
    unit, size = next((it for it in units.items() if plan.length % it[1] == 0), ("ms", 1e3))
    entity = f"--entity {plan.entity} " if plan.entity else ""
    return f"{entity}--time {plan.clock.name} --every {plan.length / size:.15g}{unit}"
