"""Reads an event log as records of numbers: who, when, and the other columns."""

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from isoforest._native._cells import is_missing
from isoforest.columns.align import Alignment
from isoforest.columns.arrays import Array, distinct_cells, values_of
from isoforest.columns.column import Column, NumberColumn, TimeColumn, category_key
from isoforest.columns.inference import infer_columns
from isoforest.io.source import Batch
from isoforest.timeseries.partitions import Records
from isoforest.timeseries.periods import window_starts
from isoforest.timeseries.plan import Plan

NO_TIME = np.iinfo(np.int64).max  # sorts last
BLANK = hash("")
_FARTHEST = 2.5e11  # seconds from 1970 to about the year 9900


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
    numbers = [column for column in learned.values() if isinstance(column, NumberColumn)]
    others = [name for name, column in learned.items() if not isinstance(column, NumberColumn)]
    return Plan(length, entity, clock, numbers, others), inference.doubts


class EventReader:
    """Turns batches of events into records.

    A record holds the entity's code, the time and its window's start in microseconds, the bits of
    each of the plan's `numbers` as a float, and a 64-bit hash of each of its `others`.
    """

    def __init__(self, plan: Plan, zone: str | None) -> None:
        self._plan, self._zone = plan, zone
        self._hash = lru_cache(1 << 16, typed=True)(lambda cell: hash(category_key(cell)))
        self.alignment = Alignment([plan.clock, *plan.numbers])
        self._codes: dict[Any, int] = {}
        self._first_cells: list[
            pa.ChunkedArray
        ] = []  # the first cell of each entity, in its own type

    def read(self, batches: Iterable[Batch]) -> Iterator[Records]:
        """Yield for each batch a record for each of its rows."""
        for batch in batches:
            records = self._without_entities(*batch)
            if self._plan.entity is not None:
                records[:, 0] = self._entity_codes(batch.table[self._plan.entity])
            yield records

    def _without_entities(self, batch: pa.Table, part: int) -> Records:
        plan, who = self._plan, np.zeros(len(batch), np.int64)
        raw = [batch[column.name] for column in (plan.clock, *plan.numbers)]
        seconds, *numbers = self.alignment.read(raw, part).values
        timed = np.abs(seconds) < _FARTHEST
        times = np.rint(np.where(timed, seconds, 0) * 1e6).astype(np.int64)
        starts = window_starts(times, plan.length, self._zone)
        times[~timed] = starts[~timed] = NO_TIME
        hashes = [self._hashes(batch[name]) for name in plan.others]
        bits = [values.view(np.int64) for values in numbers]
        return np.column_stack([who, times, starts, *bits, *hashes])

    def entity_ranks(self) -> NDArray[np.intp]:
        """Return each code's place among the sorted entities, a blank being last."""
        keys = list(self._codes)  # in the order of their codes
        filled = [code for code, key in enumerate(keys) if key is not None]
        if len({*map(type, keys)} - {type(None)}) > 1:
            keys = list(map(str, keys))
        ranks = np.full(len(keys), len(filled))
        ranks[sorted(filled, key=keys.__getitem__)] = np.arange(len(filled))
        return ranks

    def entities(self, codes: NDArray[np.int64]) -> pa.ChunkedArray:
        """Return the entities that have these codes."""
        return pa.chunked_array([it for cells in self._first_cells for it in cells.chunks]).take(
            codes
        )

    def entity_doubts(self) -> list[str]:
        """Return a note if two of the entities read so far may be spellings of one."""
        texts = [key for key in self._codes if isinstance(key, str)]
        seen: dict[str, str] = {}
        for key in [] if "".join(texts).casefold() == "".join(texts) else texts:
            if (other := seen.setdefault(key.casefold(), key)) != key:
                return [
                    f"{self._plan.entity!r} has values that differ only by case, such as "
                    f"{other!r} and {key!r}: each is taken as an entity of its own"
                ]
        return []

    def _entity_codes(self, series: Array) -> NDArray[np.int64]:
        cells, places = distinct_cells(series)
        n_known, known = len(self._codes), self._codes
        codes = np.array([known.setdefault(_entity_key(cell), len(known)) for cell in cells])
        codes = codes.take(places)
        if len(known) > n_known:
            new, first = np.flatnonzero(codes >= n_known), np.full(len(known) - n_known, len(codes))
            np.minimum.at(first, codes[new] - n_known, new)
            self._first_cells.append(series.take(first))
        return codes

    def _hashes(self, series: Array) -> NDArray[np.int64]:
        cells, places = distinct_cells(series)
        return np.fromiter(map(self._hash, cells), np.int64, len(cells)).take(places)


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


def _entity_key(cell: object) -> object:
    """Ids may differ by case alone, so only surrounding spaces are set aside."""
    if isinstance(cell, str):
        return cell.strip() or None
    return None if is_missing(cell) else cell
