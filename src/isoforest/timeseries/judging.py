"""Judging readings by a fitted `Series`.

Rows after an entity's fitted span are judged from the saved state and the tracker's earlier such
rows, and from nothing else. So they get the same bits in one call, one at a time in time order, and
entity by entity. (Rows of one entity and time are taken in the order of their values within a
call.) Within the fitted span, hindsight also flags the whole of an event that a call holds.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoforest._native._series import Readings
from isoforest.timeseries.shape import Floats

if TYPE_CHECKING:
    from isoforest.timeseries.model import Series

FLAGGED = 3.0  # a surprise above this is a finding


class Kind(IntEnum):
    SPIKE = 0
    DIP = 1
    STEP = 2
    STUCK = 3
    SILENCE = 4
    MISSED_PEAK = 5


class Judged(NamedTuple):
    """The first five arrays have the shape of the values.

    A cell that is not judged has surprise 0 and expects NaN: a blank or unreadable one, one with no
    entity or no plausible time, and an unseen entity's first few. A silence is put on the first
    column of the row that ends it, whatever that holds.

    `events` is a structured array, in the order of the entities, with these fields:

    kind, column, entity
        A `Kind`, and which series.
    start, end
        The times of its first and last readings; of a silence, those on either side. An event that
        goes on in a later call keeps its `start`.
    lasting
        1 for a step or silence that was not seen to end.
    readings, step
        How many readings it holds or a silence lacks, and the seconds between two.
    row, surprise
        Its oddest row in this call.
    value, expected, low, high
        Those of that row, but of a step their means.
    """

    surprise: NDArray[np.float32]  # from 0 to 30; about minus log10 of a chance
    expected: NDArray[np.float32]
    low: NDArray[np.float32]  # about 98% of ordinary readings lie from low to high
    high: NDArray[np.float32]
    event: NDArray[np.int32]  # a flagged cell's index in `events`, and -1 for every other
    events: NDArray[np.void]


class Tracker:
    """Judges one table, or the successive lines of one stream. It is for one thread at a time."""

    __slots__ = ("_series", "_states")

    def __init__(self, series: "Series") -> None:
        self._series = series
        self._states: dict[float, bytearray] = {}

    def judge(
        self, entity: Floats | None, time: Floats, values: Floats, *, whole: bool = False
    ) -> Judged:
        """Judge some rows.

        `whole` says that they are all there is. Then an entity that stops while most others go on
        has fallen silent, and the tracker neither uses nor keeps anything of other calls.
        """
        series, until = self._series, np.nan
        readings = Readings(entity, time, values, series.earliest, series.latest)
        if whole and len(readings.keys) > 1:
            ends = readings.starts[1:][np.diff(readings.starts) > 0]
            if len(ends):
                until = np.sort(time[readings.order[ends - 1]])[len(ends) // 2]
        verdicts, event, events = series.kernel.judge(
            readings, None if whole else self._states, until
        )
        return Judged(verdicts[0], verdicts[1], verdicts[2], verdicts[3], event, events)


@dataclass(frozen=True, eq=False)
class JudgedSeries:
    """One column of one entity, as `isoforest.plots.series` draws it. Rows come in any order."""

    title: str
    time: NDArray[np.datetime64]
    values: NDArray[np.floating]
    low: NDArray[np.floating]
    high: NDArray[np.floating]
    flagged: NDArray[np.bool_]
