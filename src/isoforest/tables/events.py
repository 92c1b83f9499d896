"""Reads an event log as records of numbers: who, when, and the other columns."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from isoforest._native._cells import is_missing
from isoforest.model.columns import COLUMN_TYPES, Column, NumberColumn, TimeColumn, category_key
from isoforest.tables.meaning import learn_columns
from isoforest.tables.overlap import map_two_at_once
from isoforest.tables.partitions import Records
from isoforest.tables.periods import window_starts
from isoforest.tables.source import Frame
from isoforest.tables.values import Series, distinct_cells, read_column, read_values

NO_TIME = np.iinfo(np.int64).max  # sorts last
BLANK = hash("")
_FARTHEST = 2.5e11  # seconds from 1970 to about the year 9900


@dataclass(frozen=True)
class Plan:
    """How a log is cut into windows and summarised. A saved model of windows keeps it."""

    length: int  # of a window, in microseconds
    entity: str | None
    clock: Column  # reads the time as seconds
    numbers: list[Column]  # summarised by their mean, least and greatest
    others: list[str]  # summarised by how many values they have

    @property
    def columns(self) -> list[str]:
        """The names of the columns that the log needs."""
        who = [] if self.entity is None else [self.entity]
        return [*who, self.clock.name, *(column.name for column in self.numbers), *self.others]

    def to_state(self) -> dict[str, Any]:
        """Return the plan as JSON values."""
        clock, *numbers = ({"kind": c.kind, **asdict(c)} for c in (self.clock, *self.numbers))
        return asdict(self) | {"clock": clock, "numbers": numbers}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Plan":
        """Rebuild a plan from `to_state`."""
        stored = map(dict, [state["clock"], *state["numbers"]])
        clock, *numbers = (COLUMN_TYPES[fields.pop("kind")](**fields) for fields in stored)
        plan = cls(state["length"], state["entity"], clock, numbers, state["others"])
        if {*map(type, plan.columns)} != {str} or type(plan.length) is not int or plan.length < 1:
            raise ValueError("its windows are not valid")
        return plan


def learn_plan(
    sample: Frame,
    total_rows: int,
    length: int,
    time: str,
    entity: str | None,
    ignore: Collection[str],
    **spelling: Any,
) -> tuple[Plan, list[str]]:
    """Return the plan for the log that `sample` is drawn from, and any doubts about spelling."""
    if entity is not None and not _is_flat(sample.get_column(entity)):
        raise ValueError(f"column {entity!r} holds lists or records, so it cannot be the entity")
    skip = {name for name in sample.columns if name in ignore or name == entity} - {time}
    meaning = learn_columns(sample, total_rows, skip, **spelling)
    learned = {column.name: column for column in meaning.columns}
    clock = _choose_clock(sample.get_column(time), learned.pop(time, None))
    numbers: list[Column] = [c for c in learned.values() if isinstance(c, NumberColumn)]
    skip |= {time, *(column.name for column in numbers)}
    others = [n for n in sample.columns if n not in skip and _is_flat(sample.get_column(n))]
    return Plan(length, entity, clock, numbers, others), meaning.doubts


class EventReader:
    """Turns batches of events into records.

    A record holds the entity's code, the time and its window's start in microseconds, the bits of
    each of the plan's `numbers` as a float, and a 64-bit hash of each of its `others`.
    """

    def __init__(self, plan: Plan, zone: str | None) -> None:
        self._plan, self._zone = plan, zone
        self._hash = lru_cache(1 << 16, typed=True)(lambda cell: hash(category_key(cell)))
        self._codes: dict[Any, int] = {}
        self._first_cells: list[Frame] = []  # the first cell of each entity, in its own type

    def read(self, batches: Iterable[Frame]) -> Iterator[Records]:
        """Yield for each batch a record for each of its rows."""
        for batch, records in map_two_at_once(self._without_entities, batches):
            if self._plan.entity is not None:
                records[:, 0] = self._entity_codes(batch.get_column(self._plan.entity))
            yield records

    def _without_entities(self, batch: Frame) -> tuple[Frame, Records]:
        plan, who = self._plan, np.zeros(len(batch), np.int64)
        seconds, *numbers = read_values([plan.clock, *plan.numbers], batch)
        timed = np.abs(seconds) < _FARTHEST
        times = np.rint(np.where(timed, seconds, 0) * 1e6).astype(np.int64)
        starts = window_starts(times, plan.length, self._zone)
        times[~timed] = starts[~timed] = NO_TIME
        hashes = [self._hashes(batch.get_column(name)) for name in plan.others]
        bits = [values.view(np.int64) for values in numbers]
        return batch, np.column_stack([who, times, starts, *bits, *hashes])

    def entity_ranks(self) -> NDArray[np.intp]:
        """Return each code's place among the sorted entities, a blank being last."""
        keys = list(self._codes)  # in the order of their codes
        filled = [code for code, key in enumerate(keys) if key is not None]
        if len({*map(type, keys)} - {type(None)}) > 1:
            keys = list(map(str, keys))
        ranks = np.full(len(keys), len(filled))
        ranks[sorted(filled, key=keys.__getitem__)] = np.arange(len(filled))
        return ranks

    def entities(self, codes: NDArray[np.int64]) -> Frame:
        """Return the entities that have these codes, as a table of one column."""
        return nw.maybe_reset_index(nw.concat(self._first_cells)[codes])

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

    def _entity_codes(self, series: Series) -> NDArray[np.int64]:
        cells, places = distinct_cells(series)
        n_known, known = len(self._codes), self._codes
        codes = np.array([known.setdefault(_entity_key(cell), len(known)) for cell in cells])
        codes = codes.take(places)
        if len(known) > n_known:
            new, first = np.flatnonzero(codes >= n_known), np.full(len(known) - n_known, len(codes))
            np.minimum.at(first, codes[new] - n_known, new)
            self._first_cells.append(series[first].to_frame())
        return codes

    def _hashes(self, series: Series) -> NDArray[np.int64]:
        cells, places = distinct_cells(series)
        return np.fromiter(map(self._hash, cells), np.int64, len(cells)).take(places)


def _choose_clock(series: Series, learned: Column | None) -> Column:
    """Return the reading that gives a sample of the time column as seconds."""
    clock = learned if isinstance(learned, TimeColumn) else TimeColumn(series.name)
    seconds = read_column(clock, series)
    unread = np.flatnonzero(np.isinf(seconds))
    if len(unread) >= np.count_nonzero(np.isfinite(seconds)):
        found = f"values such as {series.item(int(unread[0]))!s:.60}" if len(unread) else "none"
        raise ValueError(f"column {series.name!r} should hold times, but has {found}")
    # Seconds since some start pass through the numbers that would otherwise be spreadsheet days.
    plain = NumberColumn(series.name)
    numbers = read_column(plain, series)
    is_number = np.isfinite(numbers)
    if is_number.sum() > np.isfinite(seconds).sum() / 2:
        numbers, seconds = numbers[is_number], seconds[is_number]
        if numbers.max() < 1e11 and np.mean(numbers == seconds) > 0.01:
            return plain
    return clock


def _is_flat(series: Series) -> bool:
    if series.dtype == nw.Object:
        return all(isinstance(cell, Hashable) for cell in series.to_list())
    return not series.dtype.is_nested()


def _entity_key(cell: object) -> object:
    """Ids may differ by case alone, so only surrounding spaces are set aside."""
    if isinstance(cell, str):
        return cell.strip() or None
    return None if is_missing(cell) else cell
