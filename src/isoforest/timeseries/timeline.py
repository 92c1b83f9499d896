"""Where a table's series are among its columns, and what they make of its rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from math import isfinite, nan
from typing import TYPE_CHECKING, Any

import numpy as np

from isoforest._native._text import Memo, fingerprint
from isoforest.checks.periods import moments
from isoforest.checks.rules import NONE, Excuse
from isoforest.columns.align import Alignment, find_keys
from isoforest.columns.cells import Cells, Floats, read_column
from isoforest.columns.column import Column, TimeColumn, category_key
from isoforest.columns.wording import as_datetimes
from isoforest.timeseries.judging import FLAGGED, Judged, JudgedSeries, Tracker
from isoforest.timeseries.model import Series

if TYPE_CHECKING:
    from isoforest.io.source import Source

MOST_CELLS = 400_000_000  # of a table's series, which are judged in memory: about 12 GB

Inputs = tuple[Floats | None, Floats, Floats]  # entity, time and values, as `Series` takes them


@dataclass(frozen=True)
class Layout:
    """Places among a model's columns."""

    time: int
    entity: int  # or NONE
    columns: Sequence[int]  # of the readings
    # Readings that the series pass over: stand-ins, and those that another column explains.
    skipped: Sequence[tuple[int, Excuse]] = ()
    clock: int = NONE  # the time of day or the hour, where `time` holds only the date

    @property
    def keys(self) -> set[int]:
        """The columns that say when, and of what, a reading is."""
        return {self.time, self.clock, self.entity} - {NONE}

    def inputs(self, cells: Cells, lines: Mapping[int, int] | None = None) -> Inputs:
        """Return the readings of some rows. `lines` says where each column is, if elsewhere."""
        at = (lines or range(len(cells.columns))).__getitem__
        values = cells.values[[*map(at, self.columns)]]
        for column, (other, value, has_it) in self.skipped:
            values[self.columns.index(column), (cells.values[at(other)] == value) == has_it] = nan
        entity = None if self.entity == NONE else _read(self._entities, cells, at(self.entity))
        if cells.columns[at(self.time)].kind == "time":
            clock = NONE if self.clock == NONE else at(self.clock)
            return entity, moments(cells.columns, cells.values, at(self.time), clock), values
        return entity, _read(_WINDOW.reader, cells, at(self.time)), values

    def read(self, source: "Source", columns: Sequence[Column]) -> Inputs:
        """Return the readings of a whole table."""
        used = {*self.keys, *self.columns, *(it.column for _, it in self.skipped)}
        lines = {column: line for line, column in enumerate(sorted(used))}
        ours = [columns[column] for column in lines]
        alignment, keys = Alignment(ours), find_keys(ours, source.columns)
        pieces, n_cells = [], 0
        for table, part in source.batches():
            if (n_cells := n_cells + len(table) * (len(self.columns) + 1)) > MOST_CELLS:
                raise ValueError(
                    f"{source.name} has over {MOST_CELLS:,} times and readings, too many to judge "
                    "as series: split it by entity or by time"
                )
            cells = alignment.read([None if key is None else table[key] for key in keys], part)
            pieces.append(self.inputs(cells, lines))
        if not pieces:
            raise ValueError(f"{source.name} has no rows")
        entities, times, blocks = zip(*pieces, strict=True)
        values = np.concatenate(blocks, axis=1)
        if completed := getattr(source, "completed", None):  # windows that a log cuts short
            values[:, completed.rows] = nan
        entity = None if self.entity == NONE else np.concatenate(entities)
        return entity, np.concatenate(times), values

    @cached_property
    def _entities(self) -> Memo:
        # A category's code would not do, since it may be a short hash that two entities share.
        return Memo(lambda cell: fingerprint(key) if (key := category_key(cell)) else nan)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True, eq=False)
class Followed:
    """Some rows' readings, and what their series made of them."""

    entity: Floats | None
    time: Floats
    values: Floats
    judged: Judged

    def __getitem__(self, index: Any) -> "Followed":
        """Return some of the rows, as `[..., rows]` does of an array."""
        entity = None if self.entity is None else self.entity[index]
        judged = Judged._make([*(it[index] for it in self.judged[:-1]), self.judged.events])
        return Followed(entity, self.time[index], self.values[index], judged)

    def one(self, title: str, place: int, row: int) -> JudgedSeries:
        """Return the series that one reading is of."""
        it = (
            self
            if self.entity is None
            else self[..., (self.entity == self.entity[row]).nonzero()[0]]
        )
        time = as_datetimes(it.time)
        band = it.judged.low[place], it.judged.high[place]
        return JudgedSeries(
            title, time, it.values[place], *band, it.judged.surprise[place] > FLAGGED
        )


@dataclass(frozen=True, eq=False)
class Timeline:
    """A table model's series."""

    layout: Layout
    series: Series
    level: float  # the least score of a row with a flagged reading
    alone: Sequence[int]  # the columns that are held to no range where their series judge them

    def follow(self, inputs: Inputs, tracker: Tracker | None = None) -> Followed:
        """Judge the next rows of a `tracker`'s stream, or else all the rows of a table."""
        judged = (tracker or self.series.start()).judge(*inputs, whole=tracker is None)
        return Followed(*inputs, judged)

    def scores(self, surprise: Floats) -> Floats:
        """Return the least scores of rows with readings so odd, before any finding counts."""
        return self.level * np.minimum(surprise / FLAGGED, 1)

    def note(self, columns: Sequence[Column]) -> str:
        entity = self.layout.entity
        each = "" if entity == NONE else f" for each {columns[entity].name!r}"
        return f"judged as a series{each}: {self.series.description}"

    def to_state(self) -> dict[str, Any]:
        it = self.layout
        skipped = [[column, *excuse] for column, excuse in it.skipped]
        layout = {"time": it.time, "clock": it.clock, "entity": it.entity, "columns": [*it.columns]}
        facts = {"level": self.level, "alone": [*self.alone], "skipped": skipped}
        return layout | facts | {"series": self.series.to_state()}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Timeline":
        def places(name: str) -> list[int]:
            return [*map(int, state[name])]

        lines: Iterable[Any] = state["skipped"]
        skipped = [(int(k), Excuse(int(j), float(value), bool(has))) for k, j, value, has in lines]
        clock = int(state.get("clock", NONE))
        layout = Layout(int(state["time"]), int(state["entity"]), places("columns"), skipped, clock)
        series = Series.from_state(state["series"])
        level = float(state["level"])
        if len(layout.columns) != len(series.unexplained) or not isfinite(level):
            raise ValueError("its series do not match its columns")
        return cls(layout, series, level, places("alone"))


_WINDOW = TimeColumn("window")  # which a model reads as an id, since a row need not have it


def _read(reader: Any, cells: Cells, column: int) -> Floats:
    values = np.full(len(cells), nan)
    if cells.raw[column] is not None:
        read_column([reader], cells.raw[column], [values])
    return values
