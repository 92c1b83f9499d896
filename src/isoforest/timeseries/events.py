"""Learns how to read a log's events, and takes them in batch by batch."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from isoforest._native._codes import Codes
from isoforest._native._windows import NO_TIME, summarise
from isoforest.checks.periods import is_clock, moments
from isoforest.checks.rules import NONE
from isoforest.columns.align import Alignment
from isoforest.columns.arrays import Array, values_of
from isoforest.columns.column import DAY, Column, NumberColumn, TimeColumn
from isoforest.columns.inference import infer_columns
from isoforest.columns.names import find_column
from isoforest.columns.wording import LATEST
from isoforest.io.source import Batch
from isoforest.timeseries.entities import Entities, category_hashes
from isoforest.timeseries.grouping import Grouping
from isoforest.timeseries.periods import window_starts
from isoforest.timeseries.plan import Plan

Ints = NDArray[np.int64]


def learn_plan(
    sample: pa.Table,
    total_rows: int,
    length: int,
    time: str,
    entity: str | None,
    ignore: Collection[str],
    **spelling: Any,
) -> tuple[Plan, list[str]]:
    """Return the plan for the log that `sample` is drawn from, and any doubts about spelling."""
    flat = [field.name for field in sample.schema if not pa.types.is_nested(field.type)]
    if entity is not None and entity not in flat:
        raise ValueError(f"column {entity!r} holds lists or records, so it cannot be the entity")
    names = [name for name in flat if name == time or not (name in ignore or name == entity)]
    inference = infer_columns(sample.select(names), total_rows, **spelling)
    learned = {name: column for name, (column, _) in inference.columns.items()}
    clock = _choose_clock(time, sample[time], learned.pop(time, None))
    hours = _choose_hours(clock, learned, sample) if length < DAY * 10**6 else None
    learned = {name: column for name, column in learned.items() if not hours or name != hours.name}
    numbers = [column for column in learned.values() if isinstance(column, NumberColumn)]
    others = [name for name, column in learned.items() if not isinstance(column, NumberColumn)]
    plan = Plan(
        length, entity, clock, numbers, others, counts_empty=True, ties_by_value=True, hours=hours
    )
    for name in plan.keys[0], "gap_mean":
        if (plan.keys + plan.measures).count(name) > 1:
            raise ValueError(f"two columns of the result would be named {name!r}: rename the log's")
    return plan, inference.doubts


class Events:
    """The events of one log, each under its entity and window. Close it when done."""

    def __init__(self, plan: Plan, columns: Collection[str]) -> None:
        self.plan = plan
        self.entities = None if plan.entity is None else Entities(plan.entity)
        self.zone: str | None = None
        self._names = {name: find_column(name, columns) for name in plan.columns}
        self._alignment = Alignment([*plan.times, *plan.numbers])
        self._windows = Codes()  # of the bytes of an entity's number and a start
        self._grouping = Grouping(1 + len(plan.numbers) + len(plan.others))

    def __len__(self) -> int:
        """Return how many windows have events."""
        return len(self._windows)

    @property
    def notes(self) -> list[str]:
        return [*self._alignment.notes, *(self.entities.doubts() if self.entities else ())]

    def add(self, batch: Batch) -> None:
        """Take in the next batch of the log."""
        plan, cells = self.plan, {ours: batch.table[its] for ours, its in self._names.items()}
        self.zone = getattr(cells[plan.clock.name].type, "tz", None)
        raw = [cells[column.name] for column in (*plan.times, *plan.numbers)]
        values = self._alignment.read(raw, batch.part).values
        seconds = moments(plan.times, values, 0, 1 if plan.hours else NONE)
        numbers = values[len(plan.times) :]
        is_timeless = ~(np.abs(seconds) < LATEST)
        seconds[is_timeless] = 0
        times = np.rint(seconds * 1e6).astype(np.int64)
        starts = window_starts(times, plan.length, self.zone)
        times[is_timeless] = starts[is_timeless] = NO_TIME

        keys = np.empty((len(times), 2), np.int64)
        keys[:, 0] = self.entities.codes(cells[self.entities.name]) if self.entities else 0
        keys[:, 1] = starts
        ends = np.arange(0, keys.nbytes + 1, keys[0].nbytes)
        windows, _ = self._windows.encode(ends[:-1], ends[1:], keys.view(np.uint8).ravel())
        plan.check_size(len(self))
        hashes = [category_hashes(cells[name]) for name in plan.others]
        self._grouping.add(windows, [times, *(it.view(np.int64) for it in numbers), *hashes])

    def keys(self) -> tuple[Ints, Ints]:
        """Return the entity's number and the start of each window that has events."""
        who, starts = self._windows.joined().view(np.int64).reshape(-1, 2).T
        return who, starts

    def measures(self) -> list[NDArray[np.float64]]:
        """Return, in blocks, a row of the plan's measures for each of the `keys`. Call it once."""
        how = len(self.plan.numbers), self.plan.ties_by_value
        return [summarise(*part, *how) for part in self._grouping.parts()]

    def close(self) -> None:
        self._grouping.close()


def _choose_hours(
    clock: Column, learned: Mapping[str, Column | None], sample: pa.Table
) -> Column | None:
    """Return the first column of times of day, if `clock` reads nothing but midnights."""
    times = values_of(clock.reader, sample[clock.name])
    if np.any(times[np.isfinite(times)] % DAY):
        return None
    columns = [it for it in learned.values() if isinstance(it, TimeColumn | NumberColumn)]
    columns = [it for it in columns if not getattr(it, "lead", 0)]  # no event's duration
    return next((it for it in columns if is_clock(it, values_of(it.reader, sample[it.name]))), None)


def _choose_clock(name: str, series: Array, learned: Column | None) -> Column:
    """Return the reading that gives a sample of the time column as seconds."""
    clock = learned if isinstance(learned, TimeColumn) else TimeColumn(name)
    seconds = values_of(clock.reader, series)
    unread = np.flatnonzero(np.isinf(seconds))
    if len(unread) >= np.count_nonzero(np.isfinite(seconds)):
        found = f"values such as {series[int(unread[0])]!s:.60}" if len(unread) else "none"
        raise ValueError(f"column {name!r} should hold times, but has {found}")
    # Seconds since some start pass through the numbers that would otherwise be spreadsheet days.
    plain = NumberColumn(name)
    numbers = values_of(plain.reader, series)
    is_number = np.isfinite(numbers)
    if is_number.sum() > np.isfinite(seconds).sum() / 2:
        numbers, seconds = numbers[is_number], seconds[is_number]
        if numbers.max() < 1e11 and np.mean(numbers == seconds) > 0.01:
            return plain
    return clock
