"""A reading that its series did not expect."""

from typing import Any

import numpy as np

from isoforest.checks.check import Check, Ints
from isoforest.checks.rules import NONE
from isoforest.columns.cells import Cells
from isoforest.timeseries import words
from isoforest.timeseries.judging import Kind
from isoforest.timeseries.timeline import Followed, Timeline


class Course(Check):
    """Speaks for one column's series. What they made of a batch is among its cells' details."""

    name, fault = "series", "{column} leaves its expected course in {rows}"
    is_dated = True

    timeline: Timeline
    place: int  # of its column among the series'

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        it, at = _followed(cells), (self.place, row)
        if (event := self._event(it, row)) is None:
            expected = self.expected(cells, row, column)
            return cells.words(column, row), f" (expected {expected})" if expected else ""
        facts = it.time[row], it.values[at], it.judged.low[at], it.judged.high[at]
        why = words.describe_reading(self.timeline.series, event, *map(float, facts))
        return cells.words(column, row), f" ({why})"

    def expected(self, cells: Cells, row: int, column: int) -> str | None:
        it, at = _followed(cells), (self.place, row)
        if np.isnan(it.judged.low[at]):
            return None
        entity = None if it.entity is None else it.entity.item(row)
        facts = it.time.item(row), it.judged.low.item(at), it.judged.high.item(at)
        said = words.describe_expected(self.timeline.series, self.place, entity, *facts)
        return said.removeprefix("expected ")

    def causes(self, cells: Cells, rows: Ints) -> dict[str, Ints]:
        """What befalls many entities at one time is one problem."""
        judged = _followed(cells).judged
        numbers = judged.event[self.place, rows]
        causes = {"": rows[numbers < 0]}
        rows, events = rows[numbers >= 0], judged.events[numbers[numbers >= 0]]
        order = np.lexsort((events["kind"], events["start"]))
        is_new = np.diff(events["start"][order]).astype(bool) | (np.diff(events["kind"][order]) > 0)
        for same in np.split(order, np.flatnonzero(is_new) + 1) if len(rows) else ():
            causes[words.name_event(events[same[0]])] = rows[same]
        return causes

    def entities(self, cells: Cells, rows: Ints) -> set[float]:
        entity = _followed(cells).entity
        return set() if entity is None else set(entity[rows].tolist())

    def headline(self, cells: Cells, row: int) -> str | None:
        """Say what happened in the event that a row is part of, if it is."""
        if (event := self._event(_followed(cells), row)) is None:
            return None
        if event["kind"] == Kind.SILENCE:
            entity = self.timeline.layout.entity
            source = "the source" if entity == NONE else cells.fact(entity, row)
            return f"{source} is {words.describe_event(event)}"
        return f"{self.title(cells, row)}: {words.describe_event(event)}"

    def title(self, cells: Cells, row: int) -> str:
        """Name the series that a row's reading is of."""
        name, entity = cells.columns[self.column].name, self.timeline.layout.entity
        return name if entity == NONE else f"{name} of {cells.fact(entity, row)}"

    def _event(self, followed: Followed, row: int) -> Any:
        number = followed.judged.event.item(self.place, row)
        return None if number < 0 else followed.judged.events[number]


def _followed(cells: Cells) -> Followed:
    return cells.details[Course.name]
