"""Which entities were due to report in a table, and did not."""

from typing import NamedTuple

import numpy as np

from isoforest.timeseries.model import Series
from isoforest.timeseries.shape import Floats
from isoforest.timeseries.timeline import Followed

# An entity with this share of its readings is due at every step. Lower would take in those that
# rest on one day of the week. Any other is due once it would have fallen silent.
STEADY = 0.95


class Absence(NamedTuple):
    keys: Floats  # of the absent entities
    n_due: int  # entities
    usual: float  # the share of those due that chance would leave out
    n_fitted: int  # the readings that say so
    n_readings: int  # that were due


class Attendance:
    """Takes in a table's batches, and keeps only its span and the fitted entities that it has."""

    def __init__(self, series: Series) -> None:
        self._series = series
        self._is_present = np.zeros(len(series.keys), bool)
        self._start, self._end = np.inf, -np.inf

    def add(self, followed: Followed) -> None:
        series, time = self._series, followed.time
        assert followed.entity is not None
        self._is_present |= np.isin(series.keys, followed.entity)
        time = time[(series.earliest <= time) & (time <= series.latest)]
        self._start, self._end = time.min(initial=self._start), time.max(initial=self._end)

    def absence(self) -> Absence | None:
        """Return who is absent, if anyone is."""
        rhythms, counts = self._series.rhythms[:-1], self._series.courses["count"][:-1].max(1)
        first, last, step = rhythms["first"], rhythms["last"], rhythms["step"]
        if self._start > self._end:
            return None
        slots = np.rint((last - first) / step) + 1
        lost = np.maximum(1 - counts / slots, 0)
        has_ended = last < last.max() - step * np.where(lost < 1 - STEADY, 1.5, rhythms["silence"])
        # Entities that take turns need not all be in a table that spans less than a step.
        are_in_step = (last == last.max()) & (np.mean(last[~has_ended] == last.max()) > 0.5)
        n_steps = np.floor((self._end - self._start) / step + 0.1) + are_in_step
        is_due = n_steps > np.where(lost < 1 - STEADY, 0, rhythms["silence"])
        is_due &= (first <= self._start) & (~has_ended | (self._end <= last))
        if not (is_absent := is_due & ~self._is_present).any():
            return None
        # One may have ended, as others did, or have lost each of its readings.
        steps_on = np.maximum((self._end - last) / step, 0)
        chances = has_ended.sum() / slots.sum() * steps_on + lost**n_steps
        return Absence(
            self._series.keys[is_absent],
            int(is_due.sum()),
            min(float(chances[is_due].mean()), 1.0),
            int(slots.sum()),
            int(n_steps[is_due].sum()),
        )
