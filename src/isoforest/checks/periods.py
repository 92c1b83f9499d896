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
LABEL = re.compile(
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?([-/ ]?\d{2,4})?"
    r"|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?"
    r"|(\d{4}[-/ ]?)?(q[1-4]|h[12]|w\d\d?)([-/ ]?\d{4})?|fy ?\d{2,4}|\d{4}[-/]\d\d",
    re.IGNORECASE,
)


def period_span(sample: "Sample", column: int) -> tuple[int, int] | None:
    """Return the numbers that a column may hold, if its name and values are those of a period."""
    words = words_of(sample.columns[column].name)
    for unit, (low, high) in UNITS.items():
        if re.search(rf"(^| )({unit})( (no|num|number|id))?$", words):
            values = sample.sound[column, sample.search]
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
        return all(LABEL.fullmatch(text) for text in texts if text)
    return period_span(sample, column) is not None


def clocks_of(sample: "Sample", column: int) -> list[int]:
    """Return the columns that may give the time of day to one that holds only dates."""

    def times(k: int) -> Floats:
        values = sample.values[k, sample.search]
        return values[np.isfinite(values)]

    if np.any(times(column) % DAY):
        return []
    clocks = [k for k in sample.of("time") if np.all((times(k) >= 0) & (times(k) <= DAY))]
    hours = [k for k in sample.of("number") if period_span(sample, k) == HOURS]
    return [k for k in clocks + hours if k != column]


def moments(columns: Sequence[Column], values: Floats, time: int, clock: int) -> Floats:
    """Return each row's time, with that of day from the column `clock`, unless it is NONE."""
    if clock == NONE:
        return values[time].copy()
    with np.errstate(over="ignore", invalid="ignore"):
        return values[time] + values[clock] * (1 if columns[clock].kind == "time" else HOUR)
