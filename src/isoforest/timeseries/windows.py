"""An event log as one row for each entity and window of time."""

import warnings
from collections.abc import Collection, Iterator
from datetime import timedelta
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from isoforest.columns.names import find_column
from isoforest.columns.wording import counted
from isoforest.io.frames import FrameSource
from isoforest.io.overlap import map_two_at_once
from isoforest.io.sampling import sample_rows
from isoforest.io.source import Batch, Source, open_table
from isoforest.timeseries.edges import complete_edges
from isoforest.timeseries.events import BLANK, NO_TIME, EventReader, learn_plan
from isoforest.timeseries.partitions import Records, partitions
from isoforest.timeseries.periods import count_skipped, microseconds
from isoforest.timeseries.plan import Plan

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_SAMPLE_ROWS = 10_000
_PART_CELLS = 1 << 19  # of the log, summarised at a time
_MOST_PARTS = 4096  # since each batch is read back in this many pieces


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
    """Summarise an event log as one row for each entity and window that has events.

    Parameters
    ----------
    events : data frame or path
        One row for each event, in any order. A file need not fit in memory.
    time : str
        The column that says when: timestamps, their text, or Unix times.
    every : str or timedelta
        The length of a window, such as "30s", "5m", "1h" or "1d". Days start at midnight and
        weeks on Monday, in the time column's zone if its type has one. A window includes its
        start but not its end.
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
        numbers; and `NAME_distinct` for each other column. Without an entity, `empty_before`
        counts the empty windows just before this one. Events with no readable time are counted
        under a blank window.
    """
    source = open_table(events)
    made = learn_windows(source, time, every, entity, ignore, day_first=day_first, decimal=decimal)
    for note in source.notes + made.doubts:
        warnings.warn(note, stacklevel=2)
    return source.native(made.table)


class Windows(FrameSource):
    """The windows of a log, as a table to score."""

    def __init__(self, log: Source, table: pa.Table, plan: Plan, doubts: list[str]) -> None:
        super().__init__(table)
        self.log, self.table, self.plan, self.doubts = log, table, plan, doubts
        self.name, self.completed = log.name, complete_edges(table, plan)

    @property
    def notes(self) -> list[str]:
        notes = self.log.notes + self.doubts
        if self.completed:
            cut = counted(len(self.completed.rows), "window")
            notes.append(
                f"the log covers only part of {cut} at its ends, so few events are no fault there"
            )
        return notes

    def rows(self, positions: NDArray[np.intp], n_rows: int) -> Any:
        return self.log.native(self.table.take(positions))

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
    drawn = sample_rows(source, _SAMPLE_ROWS, seed=0)
    plan, doubts = learn_plan(drawn.rows, drawn.n_rows, length, time, entity, ignore, **spelling)
    table, notes = _make_windows(source.batches(), drawn.n_rows, plan)
    return Windows(source, table, plan, doubts + notes)


def cut_windows(source: Source, plan: Plan) -> Windows:
    """Return the windows of another log, made as a saved plan says."""
    names = [find_column(name, source.columns) for name in plan.columns]
    if not (n_events := sum(len(table) for table, _ in source.batches())):
        raise ValueError(f"{source.name} has no rows")
    batches = (
        Batch(table.select(names).rename_columns(plan.columns), part)
        for table, part in source.batches()
    )
    table, notes = _make_windows(batches, n_events, plan)
    return Windows(source, table, plan, notes)


def _make_windows(
    batches: Iterator[Batch], n_events: int, plan: Plan
) -> tuple[pa.Table, list[str]]:
    names, first = _column_names(plan), next(batches)
    zone = getattr(first.table[plan.clock.name].type, "tz", None)
    reader = EventReader(plan, zone)
    keyed = (
        (records, records[:, 0] * 1_000_003 + records[:, 2] // plan.length)
        for records in reader.read(chain([first], batches))
    )
    n_parts = min(-(-n_events * len(plan.columns) // _PART_CELLS), _MOST_PARTS)
    parts = list(
        map_two_at_once(lambda part: [*_summarise(part, plan)], partitions(keyed, n_parts))
    )
    who, start, *measures = map(np.concatenate, zip(*parts, strict=True))
    parts.clear()

    alone = plan.entity is None
    order = np.argsort(start) if alone else np.lexsort((reader.entity_ranks()[who], start))
    start = start[order]
    timed = start != NO_TIME
    columns = [np.where(timed, start.view("M8[us]"), np.datetime64("NaT", "us"))]
    columns += [values[order] for values in measures]
    if alone:
        columns.append(np.zeros(len(start), np.int64))
        columns[-1][1 : timed.sum()] = count_skipped(start[timed], plan.length, zone)
    arrays = [pa.array(values, from_pandas=True) for values in columns]
    arrays[0] = arrays[0].cast(pa.timestamp("us", zone))
    if not alone:
        arrays, names = [reader.entities(who[order]), *arrays], [*plan.keys[:1], *names]
    return pa.table(arrays, names), [*reader.alignment.notes, *reader.entity_doubts()]


def _column_names(plan: Plan) -> list[str]:
    """Return the names of the result's columns after the entity."""
    entity, names = plan.entity, ["window", "events", "gap_mean", "gap_std"]
    names += [f"{c.name}_{measure}" for c in plan.numbers for measure in ("mean", "min", "max")]
    names += [f"{name}_distinct" for name in plan.others]
    for name in (entity, "gap_mean"):
        if [entity, *names].count(name) > 1:
            raise ValueError(f"two columns of the result would be named {name!r}: rename the log's")
    return [*names, "empty_before"] if entity is None else names


def _summarise(records: Records, plan: Plan) -> Iterator[NDArray[Any]]:
    """Yield each group's entity and start, and then its measures."""
    # By entity and then time. Sorting the two in one integer is far quicker than `lexsort`.
    by_time = np.argsort(records[:, 1], kind="stable")
    order = by_time[np.sort(records[:, 0][by_time] << 32 | np.arange(len(records))) & 0xFFFFFFFF]
    who, times, start, *columns = records.take(order, axis=0).T.copy()
    is_head = np.append(True, (who[1:] != who[:-1]) | (start[1:] != start[:-1]))
    heads = np.flatnonzero(is_head)
    counts = np.diff(heads, append=len(order))
    yield from (who[heads], start[heads], counts)

    gaps = np.where(is_head | (times == NO_TIME), np.nan, np.diff(times, prepend=times[0]))
    mean_gaps = _means(gaps, heads)
    yield mean_gaps / 1e6
    yield np.sqrt(_means((gaps - mean_gaps.repeat(counts)) ** 2, heads)) / 1e6

    for column in columns[: len(plan.numbers)]:
        values = column.view(np.float64)
        values[np.isinf(values)] = np.nan
        yield _means(values, heads)
        yield np.fmin.reduceat(values, heads)
        yield np.fmax.reduceat(values, heads)
    for column in columns[len(plan.numbers) :]:
        yield _count_distinct(column, heads, counts)


def _means(values: Floats, heads: NDArray[np.intp]) -> Floats:
    """Return the mean of what is not NaN in each run of `values`; the runs start at `heads`."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore", over="ignore"):
        return np.add.reduceat(np.where(known, values, 0), heads) / np.add.reduceat(known, heads)


def _count_distinct(hashes: Ints, heads: Ints, counts: Ints) -> Ints:
    """Return how many different values, other than the blank, each run of `hashes` has."""
    # Each run gets a range of the integers in proportion to its length, so one sort orders them
    # all, and two values are as unlikely to meet as their hashes are.
    room = np.uint64((2**64 - 1) // len(hashes))
    low, size = ((it.astype(np.uint64) * room).repeat(counts) for it in (heads, counts))
    keys = np.sort(low + hashes.view(np.uint64) % size)
    is_new = np.append(True, keys[1:] != keys[:-1])
    return np.add.reduceat(is_new, heads) - np.logical_or.reduceat(hashes == BLANK, heads)
