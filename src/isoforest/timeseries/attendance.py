"""Which entities were due to report in a table, and did not."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoforest.columns.column import DAY, HOUR, WEEK
from isoforest.timeseries.model import Series
from isoforest.timeseries.shape import Floats

# An entity with this share of its readings is due at every step. Lower would take in those that
# rest on one day of the week. Any other is due once it would have fallen silent.
STEADY = 0.95


class Absence(NamedTuple):
    keys: Floats  # of the absent entities
    n_due: int  # entities
    usual: float  # the share of those due that chance would leave out
    n_fitted: int  # the readings that say so
    n_readings: int  # that were due


def find_absence(series: Series, is_present: NDArray[np.bool_], time: Floats) -> Absence | None:
    """Return which fitted entities a table lacks, if any. `time` is of a sample of its rows."""
    if not len(time := np.sort(time[np.isfinite(time)])):
        return None
    start, end = time[len(time) // 20], time[-1 - len(time) // 20]  # without mistyped dates
    rhythms, counts = series.rhythms[:-1], series.courses["count"][:-1].max(1)
    first, last, step = rhythms["first"], rhythms["last"], rhythms["step"]

    def steps(since: Floats, until: Floats) -> Floats:
        is_timed = step <= DAY  # A slower entity keeps its step through closed hours.
        seconds = _open_time(series, until) - _open_time(series, since)
        return np.where(is_timed, seconds, until - since) / step

    slots = np.rint(steps(first, last)) + 1
    lost = np.maximum(1 - counts / slots, 0)
    is_steady = lost < 1 - STEADY
    has_ended = steps(last, last.max()) > np.where(is_steady, 1.5, rhythms["silence"])
    # Those that all report at once, and as often as any, are due at a table's first time too.
    is_together = (last == last.max()) & (np.mean(last[~has_ended] == last.max()) > 0.5)
    is_open = _open_time(series, start + 1) > _open_time(series, start)
    n_steps = np.floor(steps(start, end) + 0.1) + (
        is_together & is_open & (step < 1.5 * step.min())
    )
    is_due = n_steps > np.where(is_steady, 0, rhythms["silence"])
    is_due &= (first <= start) & (~has_ended | (end <= last))
    if not (is_absent := is_due & ~is_present).any():
        return None
    # One may have ended, as others did, or have lost each of its readings.
    chances = has_ended.sum() / slots.sum() * np.maximum(steps(last, end), 0) + lost**n_steps
    return Absence(
        series.keys[is_absent],
        int(is_due.sum()),
        min(float(chances[is_due].mean()), 1.0),
        int(slots.sum()),
        int(n_steps[is_due].sum()),
    )


def _open_time(series: Series, time: Floats) -> Floats:
    """Return the seconds up to a time in which readings were due."""
    weeks, rest = np.divmod(np.clip(time, series.earliest, series.latest) - 4 * DAY, WEEK)
    hours = np.append(0.0, np.cumsum(series.open_hours))
    return HOUR * (weeks * hours[-1] + np.interp(rest / HOUR, np.arange(len(hours)), hours))
