"""Columns that say which year, month, day or batch it is. The next one is never strange."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from isoforest.checks.rules import NONE
from isoforest.columns.cells import Floats
from isoforest.columns.column import DAY, HOUR, Column
from isoforest.columns.names import words_of

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample

RUN = "(run|batch|job|load|import) (id|no|num|number)"
HOURS = 0, 24
NO_DAYS = -25569 * DAY, -25567 * DAY  # 1899-12-30 and 1900-01-01, on which programs put bare times
# What each unit's numbers lie between.
UNITS = {
    "year|yr|fy": (1900, 2100),
    "quarter|qtr": (1, 4),
    "month|mon|period": (0, 13),
    "week|wk": (0, 53),
    "weekday|dow|day of week": (0, 7),
    "day|dom": (0, 31),
    "day of year|doy": (0, 366),
    "hour|^hr": HOURS,
    "(year ?)?month|period|week": (190000, 210053),
    RUN: (0, 10**15),
}
MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
MONTH = rf"({'|'.join(MONTHS)})[a-z]*\.?"
LABEL = (
    rf"{MONTH}([-/ ]?\d{{2,4}})?|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?"
    r"|(\d{4}[-/ ]?)?(q[1-4]|h[12]|w\d\d?)([-/ ]?\d{4})?|\d{4}[-/]\d\d"
)
FISCAL = r"fy ?\d{2,4}([-/]\d\d)?"
LABELS = re.compile(
    rf"{LABEL}|{FISCAL}|({LABEL}|p\d\d?)[-/ ]{FISCAL}|{FISCAL}[-/ ]({LABEL}|p\d\d?)", re.IGNORECASE
)
# A date within a text, as in "Takings 2024-01-31" or "Rent, January 2024".
STAMP = re.compile(
    rf"20\d\d-[01]\d-[0-3]\d|\b\d\d?[/.]\d\d?[/.]20\d\d\b|\b{MONTH}[- ]20\d\d\b", re.IGNORECASE
)


def period_span(sample: "Sample", column: int) -> tuple[int, int] | None:
    """Return the numbers that a column may hold, if its name and values are those of a period."""
    return _span(sample.columns[column].name, sample.sound[column, sample.search])


def _span(name: str, values: Floats) -> tuple[int, int] | None:
    words = words_of(name)
    for unit, (low, high) in UNITS.items():
        if re.search(rf"(^| )({unit})( (no|num|number|id))?$", words):
            values = values[~np.isnan(values)]
            if (
                len(values)
                and np.mean((low <= values) & (values <= high) & (values % 1 == 0)) > 0.98
            ):
                return low, high
    return None


def is_period(sample: "Sample", column: int) -> bool:
    if column in sample.texts:
        texts, name = sample.texts[column], sample.columns[column].name
        if len(texts) == 1 and (re.search(r"\d{4}", texts[0]) or re.search(RUN, words_of(name))):
            return True  # a file's own stamp
        return all(LABELS.fullmatch(text) or STAMP.search(text) for text in texts if text)
    return period_span(sample, column) is not None


def clocks_of(sample: "Sample", column: int) -> list[int]:
    """Return the columns that may give the time of day to one that holds only dates."""
    times = sample.values[column, sample.search]
    times = times[np.isfinite(times)]
    # Midnight in a zone is one of two times in UTC.
    if not len(times) or np.ptp((times + DAY / 2) % DAY) > HOUR:
        return []
    others = (k for k in sample.of("time", "number") if k != column)
    return [k for k in others if is_clock(sample.columns[k], sample.values[k, sample.search])]


def is_clock(column: Column, values: Floats) -> bool:
    """Tell whether a column holds times of day: as such, as lengths of time, or as whole hours."""
    if not _is_in_seconds(column):
        return _span(column.name, values) == HOURS
    values = values[np.isfinite(values)]
    return len(values) > 0 and np.isfinite(_time_of_day(column, values)).mean() > 0.98


def moments(columns: Sequence[Column], values: Floats, time: int, clock: int) -> Floats:
    """Return each row's time, with that of day from the column `clock`, unless it is NONE."""
    if clock == NONE:
        return values[time].copy()
    return np.rint(values[time] / DAY) * DAY + _time_of_day(columns[clock], values[clock])


def _is_in_seconds(column: Column) -> bool:
    return column.kind == "time" or bool(getattr(column, "lead", 0))


def _time_of_day(column: Column, values: Floats) -> Floats:
    """Return the seconds since midnight, or NaN for a value that is no time of day."""
    seconds = values if _is_in_seconds(column) else values.clip(-1, 99) * HOUR
    for start in NO_DAYS:
        seconds = np.where((start <= seconds) & (seconds < start + DAY), seconds - start, seconds)
    return np.where((seconds >= 0) & (seconds <= DAY), seconds, np.nan)
