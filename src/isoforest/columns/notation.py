"""Learns how a column writes numbers or times: its decimal mark, its unit, day or month first."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from isoforest._native._cells import is_missing, unit_of
from isoforest.columns.arrays import Array, cells_of, is_plain_number, is_text, values_of
from isoforest.columns.buffers import take
from isoforest.columns.column import Column, NumberColumn, TimeColumn
from isoforest.columns.names import words_of

DAY = 86400  # seconds
GLANCE = 200  # cells that decide which readings are worth trying on the whole sample
# The share of its filled cells that makes a column one of numbers, or of times. Many ids look like
# numbers, but nothing looks like a date by chance.
READABLE = {"number": 0.8, "time": 0.5}
MEANT = 0.05  # a word in this share of a column is its way to write a blank, and no slip
# "%", "°c", "kg", "km/h", "m2" or "us$", but not the rest of "10-20" or "12 High St, Leeds".
UNIT = re.compile(r"[^\d.,:/+\-#]{1,8}([/.][^\W\d]{0,4})?[23]?")
CURRENCY = re.compile(r"[a-z]{0,2}[$£¥€₹₩₽₺₪]|usd|eur|gbp|jpy|cny|chf|cad|aud|inr|sek|kr\.?|rs\.?")
VERSION = re.compile(r"\s*(\d\d?)\.(\d\d?)\.\d\d?\s*")
TIME_NAME = re.compile(
    r"(^| )(time|date|datum|day|datetime|timestamp|epoch|created|updated|ts)( |$)| at$"
)


class Reading(NamedTuple):
    """A way to read a column, and what it makes of the sample."""

    column: Column
    values: NDArray[np.float64]


def glance(array: Array) -> list[object]:
    """Return some filled cells from all over a column."""
    if len(array) > 2 * GLANCE:
        filled = array.drop_null()
        array = take(filled, np.arange(0, len(filled), max(len(filled) // GLANCE, 1)))
    return [cell for cell in cells_of(array) if not is_missing(cell) and cell != ""]


def find_readings(name: str, array: Array, kind: str | None = None) -> list[Reading]:
    """Return the ways to read a column as numbers or as times that leave fewest cells unread.

    Of two, the first has a decimal point or the month first. A `kind` that is given is believed.
    """
    stored = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    is_duration = pa.types.is_duration(stored)
    cells = glance(array) if is_text(stored) else []
    texts = [str(cell) for cell in cells[:: len(cells) // 50 + 1]]
    numbers = [NumberColumn(name, it, "s" * is_duration or _common_unit(texts, it)) for it in ".,"]
    pairs: dict[str, Sequence[Column]] = {
        "number": numbers,
        "time": [TimeColumn(name, False), TimeColumn(name, True)],
    }
    if kind is not None:
        candidates = pairs[kind]
    elif is_plain_number(stored) or pa.types.is_decimal(stored) or is_duration:
        candidates = pairs["number"]
    elif pa.types.is_temporal(stored):
        candidates = pairs["time"]
    elif _are_versions(texts) and not TIME_NAME.search(words_of(name)):
        return []
    else:
        candidates = next((pair for pair in pairs.values() if _is_promising(pair, cells)), [])
    readings = [Reading(column, values_of(column.reader, array)) for column in candidates]
    n_read = [np.count_nonzero(np.isfinite(values)) for _, values in readings]
    if not (readings and (kind or _mostly_readable(array, readings))):
        return []
    return [reading for reading, n in zip(readings, n_read, strict=True) if n == max(n_read)]


def settle_words(reading: Reading, array: Array) -> Reading:
    """Learn a column's own words for a blank, and drop a unit that most of its cells lack."""
    column, values = reading
    if isinstance(column, NumberColumn) and column.unit and not CURRENCY.fullmatch(column.unit):
        bare = values_of(replace(column, unit="").reader, array)
        if is_text(array.type) and 2 * np.isfinite(bare).sum() > np.isfinite(values).sum():
            column, values = replace(column, unit=""), bare
    unread = Counter(cells_of(take(array, np.flatnonzero(np.isinf(values)))))
    least = max(MEANT * len(values), 3)
    words = [
        cell
        for cell, n in unread.most_common(8)
        if n >= least and isinstance(cell, str) and _is_word(cell)
    ]
    if words and isinstance(column, NumberColumn | TimeColumn):
        column = replace(column, blank_words=tuple(words))
        values = values_of(column.reader, array)
    return Reading(column, values)


def _is_word(text: str) -> bool:
    """Tell "not known" and "<18" from a misspelt number, and from an error such as #REF!."""
    return bool(re.fullmatch(r"[^\d#@]{1,30}|\s*[<>≤≥]=?\s*[\d.,]+\s*|\s*\d+\+\s*", text))


@dataclass
class Notation:
    """What is known of how a table is written, and the notes on what had to be inferred."""

    day_first: bool | None
    decimal: str | None
    doubts: list[str] = field(default_factory=list)

    def follow(self, columns: Iterable[Column]) -> None:
        """Take what is unknown from columns that leave no doubt: one table is written one way."""
        settled = list(columns)
        if self.decimal is None:
            self.decimal = _agreed({c.decimal for c in settled if isinstance(c, NumberColumn)})
        if self.day_first is None:
            self.day_first = _agreed({c.day_first for c in settled if isinstance(c, TimeColumn)})

    def choose(self, found: list[Reading], array: Array) -> Reading:
        """Pick one of a column's readings, or raise ValueError if nothing speaks for either."""
        if len(found) == 1:
            return found[0]
        (column, ours), (_, theirs) = found
        differ = np.isfinite(ours) & (ours != theirs)
        is_time = column.kind == "time"
        if is_time and not differ.any():
            return Reading(TimeColumn(column.name, self.day_first), ours)
        if is_time and self.day_first is not None:
            return found[self.day_first]
        if not is_time and (self.decimal is not None or not differ.any()):
            return found[self.decimal == ","]
        example = str(array[int(differ.argmax())]).strip()
        infer = self._infer_order if is_time else self._infer_mark
        return found[infer(column.name, example, ours, theirs)]

    def _infer_order(
        self, name: str, example: str, by_month: NDArray[np.float64], by_day: NDArray[np.float64]
    ) -> bool:
        """Return whether the day comes first."""
        if re.match(r"\d+\.", example):  # as it does wherever dates are written with dots
            return True
        doubt = f"no date in {name!r} shows whether {example} has the day or the month first"
        sense = _sense(by_month), _sense(by_day)
        if not any(sense):
            raise ValueError(f"{doubt}: say which with day_first= (--day-first or --month-first)")
        day_first = sense[1] > sense[0]
        self.doubts.append(f"{doubt}: read as {'day' if day_first else 'month'} first")
        return day_first

    def _infer_mark(
        self, name: str, example: str, by_point: NDArray[np.float64], by_comma: NDArray[np.float64]
    ) -> bool:
        """Return whether the decimal mark is a comma. Every mark has three digits after it."""
        has_comma = "," in example
        marked = np.isfinite(by_point) & (by_point != by_comma)
        unmarked = np.abs(
            by_point[(by_point == by_comma) & np.isfinite(by_point) & (by_point != 0)]
        )
        doubt = f"no number in {name!r} shows whether {example} has a decimal or a thousands mark"
        if len(unmarked):  # the reading that puts the two kinds of cell closer together
            thousands = np.median(np.maximum(np.abs(by_point), np.abs(by_comma))[marked])
            groups_digits = bool(thousands < 1000**0.5 * np.median(unmarked))
            if has_comma and not groups_digits:
                raise ValueError(f'{doubt}: say which with decimal= (--decimal "." or ",")')
        elif has_comma:  # the other reading would only change the column's unit
            groups_digits = True
        else:
            return False
        self.doubts.append(f"{doubt}: read as a {'thousands' if groups_digits else 'decimal'} mark")
        return groups_digits != has_comma


def _sense(times: NDArray[np.float64]) -> int:
    """Return 2 for dates that are clearly monthly, 1 for a run of days, and 0 for any others."""
    times = times[np.isfinite(times)]
    days = np.unique(times // DAY).astype(np.int64).astype("M8[D]")
    if _are_monthly(days):
        return 2
    # Stray dates aside. The first days of January may be the first of each month.
    middle = days[len(days) // 2]
    run = days[np.abs(days - middle).astype(int) < 12]
    may_be_months = middle.item().month == 1 and len(days) > 1 and not np.any(times % DAY)
    return int(len(run) > 0.6 * len(days) and not may_be_months)


def _are_monthly(days: NDArray[np.datetime64]) -> bool:
    """Tell months and quarters from the few days of one month that they could be mistaken for."""
    months = days.astype("M8[M]")
    steps, n_years = np.diff(months).astype(int), len(np.unique(days.astype("M8[Y]")))
    is_regular = len(steps) > 1 and steps.min() == steps.max()
    if np.all(days == months):
        return n_years > 1 or (is_regular and (steps[0] > 1 or len(days) == 12))
    return n_years > 1 and is_regular and steps[0] < 12 and len(np.unique(days - months)) == 1


def _agreed(choices: set[Any]) -> Any:
    return choices.pop() if len(choices) == 1 else None


def _is_promising(pair: Sequence[Column], cells: list[object]) -> bool:
    """Tell whether one of two readings, or both between them, read enough of `cells`."""
    values = np.array([[column.reader.read(cell) for cell in cells] for column in pair])
    n_read = np.count_nonzero(np.isfinite(values).any(0))
    unread = {str(cells[i]) for i in np.flatnonzero(np.isinf(values).all(0))}
    return bool(n_read and n_read >= len(unread))


def _are_versions(texts: list[str]) -> bool:
    """Tell 1.2.10 from a date with dots, which has 01.02.10 or many different days."""
    found = list(filter(None, map(VERSION.fullmatch, texts)))
    is_padded = all(len(match[1] + match[2]) == 4 for match in found)
    return len(found) > len(texts) / 4 and not is_padded and len({m[1] for m in found}) < 8


def _common_unit(texts: list[str], decimal: str) -> str:
    """Return the unit or currency that many cells carry. The letters of "A12" are neither."""
    units: Counter[str] = Counter()
    for text, count in Counter(texts).items():
        unit = unit_of(text, decimal)
        if not unit or not UNIT.fullmatch(unit):
            continue
        if not text.lstrip()[:1].isalpha() or CURRENCY.fullmatch(unit):
            units[unit] += count
    return next((unit for unit, n in units.most_common(1) if n >= len(texts) / 5), "")


def _mostly_readable(array: Array, readings: list[Reading]) -> bool:
    """Files of one table may differ in spelling, so a cell counts if either reading takes it."""
    (column, ours), (_, theirs) = readings
    values = np.where(np.isinf(ours), theirs, ours)
    read, unread = np.isfinite(values), np.flatnonzero(np.isinf(values))
    if read.any() and read.sum() >= READABLE[column.kind] * (read.sum() + len(unread)):
        return True
    # A word or two of the owner's for "no value", among many different numbers.
    words = set(map(str, cells_of(take(array, unread[:GLANCE]))))
    return bool(read.any()) and 3 * len(words) <= min(len(np.unique(values[read])), 9)
