"""Learns how a column writes numbers or times: its decimal mark, its unit, day or month first."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from isoforest._native._cells import is_missing, unit_of
from isoforest.model.checks import DAY
from isoforest.model.columns import Column, NumberColumn, TimeColumn, cell_reader
from isoforest.tables.source import Frame
from isoforest.tables.values import Series, read_column

GLANCE = 200  # cells that decide which readings are worth trying on the whole sample
READABLE = 0.8  # the share of its filled cells that makes a column one of numbers, or of times
# "%", "°c", "kg", "km/h", "m2" or "us$", but not the rest of "10-20" or "12 High St, Leeds".
UNIT = re.compile(r"[^\d.,:/+\-#]{1,8}([/.][^\W\d]{0,4})?[23]?")
CURRENCY = re.compile(r"[a-z]{0,2}[$£¥€₹₩₽₺₪]|usd|eur|gbp|jpy|cny|chf|cad|aud|inr|sek|kr\.?|rs\.?")
VERSION = re.compile(r"\s*(\d\d?)\.(\d\d?)\.\d\d?\s*")
TIME_NAME = re.compile(
    r"(^| )(time|date|datum|day|datetime|timestamp|epoch|created|updated|ts)( |$)| at$"
)
# For a kind of column, the field that says how it is written, and words for each of its values.
SPELLINGS: dict[str, tuple[str, dict[Any, str]]] = {
    "number": ("decimal", {".": "a decimal point", ",": "a decimal comma"}),
    "time": ("day_first", {False: "the month first", True: "the day first"}),
}


class Reading(NamedTuple):
    """A way to read a column, and what it makes of the sample."""

    column: Column
    values: NDArray[np.float64]


def words_of(name: str) -> str:
    """Return a column's name as words in lower case."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_\W]+(?<!#)", " ", name).lower().strip()


def glance(series: Series) -> list[object]:
    """Return some filled cells from all over a column."""
    if len(series) > 2 * GLANCE:
        filled = series.drop_nulls()
        series = filled.gather_every(max(len(filled) // GLANCE, 1))
    return [cell for cell in series.to_list() if not is_missing(cell) and cell != ""]


def find_readings(series: Series) -> list[Reading]:
    """Return the ways to read a column as numbers or as times that leave fewest cells unread.

    Of two, the first has a decimal point or the month first.
    """
    name, dtype = series.name, series.dtype
    candidates: list[Column] = []
    if dtype.is_numeric() or dtype == nw.Duration:
        candidates = [NumberColumn(name, mark, "s" * (dtype == nw.Duration)) for mark in ".,"]
    elif dtype.is_temporal():
        candidates = [TimeColumn(name, False), TimeColumn(name, True)]
    elif dtype in (nw.String, nw.Object, nw.Categorical, nw.Enum, nw.Unknown):
        candidates = _promising(glance(series), name)
    if not candidates:
        return []
    readings = [Reading(column, read_column(column, series)) for column in candidates]
    n_read = [np.count_nonzero(np.isfinite(values)) for _, values in readings]
    best = [reading for reading, n in zip(readings, n_read, strict=True) if n == max(n_read)]
    return best if _mostly_readable(series, best[0].values) else []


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

    def choose(self, found: list[Reading], series: Series) -> Reading:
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
        example = str(series.item(int(differ.argmax()))).strip()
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


def respell(columns: Sequence[Column], rows: Frame) -> tuple[list[Column], list[str]]:
    """Return a model's columns as they must be to read `rows`, and notes on those that changed.

    A table may have another decimal mark or order of dates than the one that was fitted.
    """
    found, notes = list(columns), []
    rows = rows.gather_every(len(rows) // (10 * GLANCE) + 1)
    for kind, (setting, choices) in SPELLINGS.items():
        ours = {k: c for k, c in enumerate(columns) if c.kind == kind and c.name in rows.columns}
        unread = {k: _unread_share(column, rows) for k, column in ours.items()}
        failing = [k for k in ours if unread[k] > 1 - READABLE]
        for choice, words in choices.items() if failing else ():
            others = {k: replace(column, **{setting: choice}) for k, column in ours.items()}
            left = {k: _unread_share(column, rows) for k, column in others.items()}
            if mended := [k for k in failing if left[k] < unread[k] / 10]:
                for k in ours:  # One table is written one way.
                    found[k] = others[k] if left[k] <= unread[k] else ours[k]
                notes.append(f"unlike the fitted table, {ours[mended[0]].name!r} has {words}")
                break
    return found, notes


def _unread_share(column: Column, rows: Frame) -> float:
    values = read_column(column, rows.get_column(column.name))
    return int(np.isinf(values).sum()) / max(int((~np.isnan(values)).sum()), 1)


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


def _promising(cells: list[object], name: str) -> list[Column]:
    """Return the readings as numbers, or else as times, if one reads enough of `cells`."""
    if not cells or isinstance(cells[0], bool | np.bool_):  # which float() would take
        return []
    texts = [cell for cell in cells[:: len(cells) // 50 + 1] if isinstance(cell, str)]
    numbers: list[Column] = [NumberColumn(name, mark, _common_unit(texts, mark)) for mark in ".,"]
    times: list[Column] = [TimeColumn(name, False), TimeColumn(name, True)]
    if _are_versions(texts) and not TIME_NAME.search(words_of(name)):
        return []
    for candidates in numbers, times:
        for column in candidates:
            values = np.array(list(map(cell_reader(column), cells)))
            n_read = np.count_nonzero(np.isfinite(values))
            if n_read and n_read >= len({str(cells[i]) for i in np.flatnonzero(np.isinf(values))}):
                return candidates
    return []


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


def _mostly_readable(series: Series, values: NDArray[np.float64]) -> bool:
    read, unread = np.isfinite(values), np.flatnonzero(np.isinf(values))
    if read.any() and read.sum() >= READABLE * (read.sum() + len(unread)):
        return True
    # A word or two of the owner's for "no value", among many different numbers.
    words = set(map(str, series[unread[:GLANCE]].to_list())) if len(unread) else set()
    return bool(read.any()) and 3 * len(words) <= min(len(np.unique(values[read])), 9)
