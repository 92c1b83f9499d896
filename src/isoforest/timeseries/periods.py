"""Where windows of time start. Times and lengths are in microseconds."""

import re
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest.timeseries.plan import HOUR, MONTH, WEEK

Ints = NDArray[np.int64]

_MONDAY = 96 * HOUR  # 1970 began on a Thursday
_FIXED = None, "UTC"  # zones that need no rules
_UNITS = {
    "milliseconds": "ms|milliseconds?",
    "seconds": "s|secs?|seconds?",
    "minutes": "(?-i:m)|mins?|minutes?",  # "M" is a month to many
    "hours": "h|hrs?|hours?",
    "days": "d|days?",
    "weeks": "w|weeks?",
}
_MONTHS = r"\s*(\d{1,6})\s*(?:mo|months?|(y|years?))\s*"
_LONGEST = timedelta(days=36_525)


def microseconds(every: str | timedelta) -> int:
    """Return the length of a window. That of months is their mean."""
    if isinstance(every, str) and (found := re.fullmatch(_MONTHS, every, re.I)):
        every = timedelta(microseconds=MONTH * int(found[1]) * (12 if found[2] else 1))
    if isinstance(every, str):
        for unit, spellings in _UNITS.items():
            if found := re.fullmatch(rf"\s*(\d{{1,8}}(\.\d+)?)\s*({spellings})\s*", every, re.I):
                every = timedelta(**{unit: float(found[1])})
                break
    if not isinstance(every, timedelta):
        raise ValueError(
            f"every must be a length of time such as 30s, 5m, 1h, 1d, 1w or 1mo, not {every!r}"
        )
    if not timedelta(microseconds=1) <= every <= _LONGEST:
        raise ValueError(f"every must be between a microsecond and 100 years, not {every}")
    return every // timedelta(microseconds=1)


def window_starts(times: Ints, length: int, zone: str | None) -> Ints:
    """Return the start of each time's window, by the clocks of `zone` if there is one."""
    clocks = _clocks(times, zone)
    if length % MONTH == 0:
        months, step = clocks.view("M8[us]").astype("M8[M]").view(np.int64), length // MONTH
        starts = (months // step * step).view("M8[M]").astype("M8[us]").view(np.int64)
    else:
        origin = _MONDAY if length % WEEK == 0 else 0
        starts = (clocks - origin) // length * length + origin
    if zone in _FIXED:
        return starts
    if length <= HOUR:  # An hour that the clocks repeat is two windows.
        return times - (clocks - starts)
    first = np.ones(len(times), bool)  # of two moments at which the clocks show the same
    return _index(starts).tz_localize(zone, first, "shift_forward").asi8


def count_skipped(starts: Ints, length: int, zone: str | None) -> Ints:
    """Return how many windows lie between each two of sorted `starts`."""
    # A change of the clocks is no outage, whichever way it goes.
    steps = np.minimum(np.diff(starts), np.diff(_clocks(starts, zone)))
    return np.maximum((steps + length // 2) // length - 1, 0)


def _clocks(times: Ints, zone: str | None) -> Ints:
    """Return what the clocks of `zone` show at some times."""
    if zone in _FIXED:
        return times
    return _index(times).tz_localize("UTC").tz_convert(zone).tz_localize(None).asi8


def _index(times: Ints) -> Any:
    import pandas as pd  # which takes longer than a small table does

    return pd.DatetimeIndex(times.view("M8[us]"))
