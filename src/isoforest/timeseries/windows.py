"""An event log as one row for each entity and window of time."""

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from isoforest._native._windows import NO_TIME
from isoforest.columns.buffers import from_numpy, take, to_numpy
from isoforest.columns.names import find_column
from isoforest.columns.wording import counted
from isoforest.io.sampling import sample_rows
from isoforest.io.source import Batch, Source, open_table
from isoforest.timeseries.edges import Completed, complete_edges
from isoforest.timeseries.entities import with_blanks
from isoforest.timeseries.events import Events, learn_plan
from isoforest.timeseries.periods import count_skipped, microseconds
from isoforest.timeseries.plan import Plan
from isoforest.timeseries.silences import empty_windows

_SAMPLE_ROWS = 10_000


def windows(
    events: Any,
    *,
    time: str,
    every: str | timedelta,
    entity: str | None = None,
    ignore: Collection[str] = (),
    day_first: bool | None = None,
    decimal: str | None = None,
) -> Any:
    """Summarise an event log as one row for each entity and window of time.

    Parameters
    ----------
    events : data frame or path
        One row for each event, in any order. A file need not fit in memory.
    time : str
        The column that says when: timestamps, their text, or Unix times.
    every : str or timedelta
        The length of a window, such as "30s", "5m", "1h", "1d", "1w" or "3mo". Days start at
        midnight, weeks on Monday and months on the 1st, in the time column's zone if its type has
        one. A window includes its start but not its end.
    entity : str, optional
        The column that says who. Without it, each window has one row.
    ignore : collection of str
        Columns not to summarise.
    day_first : bool, optional
        How to read 03/04/2024, where no other date shows it.
    decimal : {".", ","}, optional
        How to read 1.234, where no other number shows it.

    Returns
    -------
    data frame
        Of the same library as `events` (Arrow for a path), sorted by window and then entity. It
        has the entity; `window`, the start; `events`, their count; `gap_mean` and `gap_std`, of
        the seconds between them; `NAME_mean`, `NAME_min` and `NAME_max` for each column of
        numbers; and `NAME_distinct` for each other column. A window with no events has a row only
        for an entity that is usually active. Without an entity, `empty_before` counts the empty
        windows just before this one. Events with no readable time are under a blank window.
    """
    source = open_table(events)
    made = learn_windows(source, time, every, entity, ignore, day_first=day_first, decimal=decimal)
    for note in source.notes + made.doubts:
        warnings.warn(note, stacklevel=2)
    return source.native(made.table)


class Windows(Source):
    """The windows of a log, as a table to score."""

    usual: Mapping[str, float] = {}  # each measure's median, where a model was fitted

    def __init__(self, log: Source, events: Events, doubts: list[str]) -> None:
        if not len(events):
            raise ValueError(f"{log.name} has no rows")
        self.log, self.plan, self.table = log, events.plan, _tabulate(events)
        self.name, self.columns = log.name, self.table.column_names
        self.doubts = doubts + events.notes

    @cached_property
    def completed(self) -> Completed | None:
        """The windows that the log cuts short, if any."""
        return complete_edges(self.table, self.plan, self.usual)

    @property
    def notes(self) -> list[str]:
        notes = self.log.notes + self.doubts
        if self.completed:
            cut = counted(len(self.completed.rows), "window")
            notes.append(
                f"the log covers only part of {cut} at its ends, so few events are no fault there"
            )
        return notes

    def batches(self) -> Iterator[Batch]:
        return open_table(self.table).batches()

    def native(self, table: pa.Table) -> Any:
        return self.log.native(table)


def learn_windows(
    source: Source,
    time: str,
    every: str | timedelta,
    entity: str | None,
    ignore: Collection[str] = (),
    **spelling: Any,
) -> Windows:
    """Return a log's windows, with the plan that makes the like of them from another."""
    length = microseconds(every)
    time = find_column(time, source.columns)
    entity = None if entity is None else find_column(entity, source.columns)
    ignore = [
        find_column(it, source.columns) for it in ([ignore] if isinstance(ignore, str) else ignore)
    ]
    if entity == time:
        raise ValueError(f"column {time!r} cannot be both the entity and the time")

    def learn(sample: pa.Table, n_rows: int) -> tuple[Plan, list[str]]:
        return learn_plan(sample, n_rows, length, time, entity, ignore, **spelling)

    with ExitStack() as stack:
        log = _Hopeful(source, lambda first: learn(first, len(first))[0], stack)
        drawn = sample_rows(log, _SAMPLE_ROWS, seed=0)
        plan, doubts = learn(drawn.rows, drawn.n_rows)
        if log.events is not None and log.events.plan == plan:
            return Windows(source, log.events, doubts)
    del log
    return cut_windows(source, plan, doubts)


def cut_windows(source: Source, plan: Plan, doubts: Collection[str] = ()) -> Windows:
    """Return the windows of another log, made as a saved plan says."""
    with closing(Events(plan, source.columns)) as events:
        for batch in source.batches():
            events.add(batch)
        return Windows(source, events, list(doubts))


class _Hopeful(Source):
    """A log that takes in its events while it is sampled, by the plan that its start suggests.

    A sample of the whole log nearly always bears that plan out, and then it is read only once.
    """

    def __init__(self, log: Source, guess: Callable[[pa.Table], Plan], stack: ExitStack) -> None:
        self.name, self.columns = log.name, log.columns
        self._log, self._guess, self._stack = log, guess, stack
        self.events: Events | None = None

    def batches(self) -> Iterator[Batch]:
        for number, batch in enumerate(self._log.batches()):
            if not number:
                first = batch.table.slice(0, _SAMPLE_ROWS)
                with suppress(ValueError):  # which the whole log may not deserve
                    self.events = Events(self._guess(first), self.columns)
                    self._stack.callback(self.events.close)
            if self.events is not None:
                self.events.add(batch)
            yield batch


def _tabulate(events: Events) -> pa.Table:
    """Return the table of windows."""
    with ThreadPoolExecutor(1) as thread:
        arranged = thread.submit(_arrange, events)
        blocks = events.measures()
        keys, order = arranged.result()
    plan, columns = events.plan, []
    for k in range(len(plan.measures)):
        is_count = k == 0 or k >= len(plan.measures) - len(plan.others)
        of_empty = np.array([0 if is_count else np.nan])
        values = np.concatenate([*(it[:, k] for it in blocks), of_empty]).take(order, mode="clip")
        columns.append(
            with_blanks(values.astype(np.int64) if is_count else values, np.isnan(values))
        )
    table = pa.table(keys + columns, plan.keys + plan.measures)
    if plan.entity is not None:
        return table
    starts, skipped = to_numpy(keys[0].drop_null()), np.zeros(len(table), np.int64)
    skipped[1 : len(starts)] = count_skipped(starts, plan.length, events.zone)
    return table.append_column("empty_before", from_numpy(skipped))


def _arrange(events: Events) -> tuple[list[pa.Array], NDArray[np.intp]]:
    """Return the sorted key columns, and each row's place in `events.keys`: past them if empty."""
    who, starts = events.keys()
    if events.entities is None:
        keys, order = [], np.argsort(starts)
    else:
        entities, places = events.entities.in_order()
        who = places[who]
        if events.plan.counts_empty:
            known = (starts != NO_TIME) & (who < len(entities) - entities.null_count)
            empty = empty_windows(who[known], starts[known], events.plan, events.zone)
            who, starts = np.append(who, empty[0]), np.append(starts, empty[1])
        order = np.argsort(np.unique(starts, return_inverse=True)[1] * len(entities) + who)
        keys = [take(entities, who[order])]
    starts = starts[order]
    return [
        *keys,
        with_blanks(starts, starts == NO_TIME).view(pa.timestamp("us", events.zone)),
    ], order
