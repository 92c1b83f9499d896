"""Learns from a sample what each column holds: numbers, times, categories or nothing of use."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from isoforest._cells import is_missing, unit_of
from isoforest.model.columns import (
    YES_OR_NO,
    CategoryColumn,
    Column,
    NumberColumn,
    TimeColumn,
    category_key,
    cell_reader,
    is_yes_or_no,
)
from isoforest.tables.source import Frame
from isoforest.tables.values import Series, distinct_cells, read_column

GLANCE = 200  # cells that decide which readings are worth trying on the whole sample
READABLE = 0.8  # the share of its filled cells that makes a column one of numbers, or of times
MOST_CATEGORIES = 10_000
FEWEST_TO_TELL = 10  # rows, below which a run of whole numbers may be chance
# Spreadsheet days, YYYYMMDD, YYYYMMDDHHMMSS, and Unix time from seconds down to nanoseconds.
TIME_NUMBERS = [(3e4, 6e4), (1.9e7, 2.1e7), (1.9e13, 2.1e13)]
TIME_NUMBERS += [(5e8 * k, 3e9 * k) for k in (1, 1e3, 1e6, 1e9)]

ID_NAME = re.compile(
    r"(^| )(id|uuid|key|code|sku|zip|zipcode|postcode|phone|category|type|status)$"
    r"|^(product|item|store|shop|region|customer|user|account)$"
)
NUMBERING_NAME = re.compile(r"(^| )(no|nr|num|number|index|idx)$|#$")  # ids if they never repeat
TIME_NAME = re.compile(r"(^| )(time|date|datetime|timestamp|epoch|created|updated|ts)( |$)| at$")
# "%", "°c", "kg", "km/h", "m2" or "us$", but not the rest of "10-20" or "12 High St, Leeds".
UNIT = re.compile(r"[^\d.,:/+\-#]{1,8}([/.][^\W\d]{0,4})?[23]?")
CURRENCY = re.compile(r"[a-z]{0,2}[$£¥€₹₩₽₺₪]|usd|eur|gbp|jpy|cny|chf|cad|aud|inr|sek|kr\.?|rs\.?")


class UnusableColumnError(Exception):
    """Says why a column is left out."""


@dataclass
class Meaning:
    """The columns that are of use, with the sample's values in each."""

    columns: list[Column] = field(default_factory=list)
    values: list[NDArray[np.float64]] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)


def learn_columns(
    sample: Frame,
    total_rows: int,
    skip: Collection[object] = (),
    *,
    day_first: bool | None = None,
    decimal: str | None = None,
) -> Meaning:
    """Work out what the columns of `sample`, drawn in order from `total_rows` rows, hold.

    `day_first` and `decimal` settle the spellings that no cell does.
    """
    meaning = Meaning()
    readings = {
        name: _readings(sample.get_column(name)) for name in sample.columns if name not in skip
    }
    # One table is usually written one way, so a column in doubt follows those that are not.
    settled = [found[0][0] for found in readings.values() if len(found) == 1]
    if decimal is None:
        decimal = _agreed({c.decimal for c in settled if isinstance(c, NumberColumn)})
    if day_first is None:
        day_first = _agreed({c.day_first for c in settled if isinstance(c, TimeColumn)})

    for name, found in readings.items():
        series = sample.get_column(name)
        try:
            if found:
                column, values = _choose(found, series, day_first, decimal, meaning.doubts)
            else:
                column, values = _repeating_categories(series)
            if isinstance(column, NumberColumn):
                column, values = _reconsider(column, values, series, total_rows)
        except UnusableColumnError as why:
            meaning.left_out[name] = str(why)
        else:
            meaning.columns.append(column)
            meaning.values.append(values)
    return meaning


Reading = tuple[Column, NDArray[np.float64]]


def learn_categories(series: Series) -> tuple[CategoryColumn, NDArray[np.float64]]:
    """Read a column as categories, the commonest first."""
    distinct, places = distinct_cells(series)
    if any(isinstance(cell, list | dict | bytes | np.ndarray) for cell in distinct[:GLANCE]):
        raise UnusableColumnError("it holds lists, records or bytes")
    if len(distinct) > MOST_CATEGORIES:
        raise UnusableColumnError(_why_too_varied(list(map(str, distinct[:GLANCE]))))
    cells = sorted(zip(distinct, np.bincount(places).tolist(), strict=True), key=lambda c: -c[1])
    keys = [category_key(cell) for cell, _ in cells]
    if is_yes_or_no(keys):
        keys = [next((words[0] for words in YES_OR_NO if key in words), "") for key in keys]
    counts: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for key, (cell, count) in zip(keys, cells, strict=True):
        counts[key] += count
        spellings.setdefault(key, str(cell).strip() if key else "")
    order = sorted(counts, key=lambda key: (-counts[key], key))
    column = CategoryColumn(series.name, [spellings[key] for key in order])
    return column, np.array([column.read(cell) for cell in distinct])[places]


def learn_label(series: Series, *, as_classes: bool) -> Reading:
    """Read the column that a detector predicts: as classes, or as numbers if it holds them."""
    if not as_classes and (readings := _readings(series)):
        column, values = readings[0]
        return column, np.where(np.isinf(values), np.nan, values)
    try:
        classes, codes = _repeating_categories(series)
    except UnusableColumnError as why:
        raise ValueError(f"{series.name!r} cannot be the label: {why}") from None
    if len(classes.categories) < 2:
        raise ValueError(f"{series.name!r} cannot be the label: it has only one value")
    return classes, codes


def _agreed(choices: set[Any]) -> Any:
    return choices.pop() if len(choices) == 1 else None


def _glance(series: Series) -> list[object]:
    """Return some filled cells from all over a column."""
    filled = series.drop_nulls()
    cells = filled.gather_every(max(len(filled) // GLANCE, 1)).to_list()
    return [cell for cell in cells if not is_missing(cell) and cell != ""]


def _readings(series: Series) -> list[Reading]:
    """Return the ways to read a column as numbers or as times that leave fewest cells unread."""
    name, dtype = series.name, series.dtype
    candidates: list[Column]
    times: list[Column] = [TimeColumn(name, False), TimeColumn(name, True)]
    if dtype.is_numeric() or dtype == nw.Duration:
        unit = "s" if dtype == nw.Duration else ""
        candidates = [NumberColumn(name, mark, unit) for mark in ".,"]
    elif dtype.is_temporal():
        candidates = times
    elif dtype in (nw.String, nw.Object):
        candidates = _promising(_glance(series), name, times)
    else:
        candidates = []
    readings = [(column, read_column(column, series)) for column in candidates]
    n_read = [np.count_nonzero(np.isfinite(values)) for _, values in readings]
    best = [reading for reading, n in zip(readings, n_read, strict=True) if n == max(n_read)]
    return best if best and _mostly_readable(series, best[0][1]) else []


def _promising(cells: list[object], name: str, times: list[Column]) -> list[Column]:
    """Return the readings as numbers, or else as times, if one reads enough of `cells`."""
    texts = [cell for cell in cells[:: len(cells) // 50 + 1] if isinstance(cell, str)]
    numbers: list[Column] = [NumberColumn(name, mark, _common_unit(texts, mark)) for mark in ".,"]
    for candidates in numbers, times:
        for column in candidates:
            values = np.array(list(map(cell_reader(column), cells)))
            unread = {str(cells[i]) for i in np.flatnonzero(np.isinf(values))}
            if np.count_nonzero(np.isfinite(values)) >= len(unread):
                return candidates
    return []


def _common_unit(texts: list[str], decimal: str) -> str:
    """Return the unit or currency that many cells carry. The letters of "A12" are neither."""
    units: Counter[str] = Counter()
    for text in texts:
        unit = unit_of(text, decimal)
        if not unit or not UNIT.fullmatch(unit):
            continue
        if not text.lstrip()[:1].isalpha() or CURRENCY.fullmatch(unit):
            units[unit] += 1
    return next((unit for unit, n in units.most_common(1) if n >= len(texts) / 5), "")


def _mostly_readable(series: Series, values: NDArray[np.float64]) -> bool:
    read, unread = np.isfinite(values), np.flatnonzero(np.isinf(values))
    if read.any() and read.sum() >= READABLE * (read.sum() + len(unread)):
        return True
    # A word or two of the owner's for "no value", among many different numbers.
    words = set(map(str, series[unread[:GLANCE]].to_list())) if len(unread) else set()
    return bool(read.any()) and 3 * len(words) <= min(len(np.unique(values[read])), 9)


def _choose(
    found: list[Reading],
    series: Series,
    day_first: bool | None,
    decimal: str | None,
    doubts: list[str],
) -> Reading:
    """Pick among readings that read equally many cells, and say so if nothing settles it."""
    (first, ours), (_, theirs) = found[0], found[-1]
    differ = np.flatnonzero(np.isfinite(ours) & (ours != theirs))
    if not len(differ):
        if len(found) == 1:
            return found[0]
        if first.kind == "time":
            return TimeColumn(first.name, day_first), ours
        return found[decimal == ","]
    example = str(series.item(int(differ[0]))).strip()
    if first.kind == "time":
        if day_first is None:
            # Dotted dates are day first everywhere; otherwise take the dates that lie closer.
            dotted = bool(re.match(r"\d+\.", example))
            day_first = dotted or _span(theirs) < _span(ours)
            if not dotted:
                doubts.append(
                    f"no date in {first.name!r} shows whether {example} has the day or the month "
                    f"first: read as {'day' if day_first else 'month'} first (see day_first)"
                )
        return found[day_first]
    if decimal is None:
        decimal = "."
        # If every number has a point, the other reading only changes the column's unit.
        if "," in example or len(differ) < np.count_nonzero(np.isfinite(ours)):
            doubts.append(
                f"no number in {first.name!r} shows whether {example} has a decimal or a thousands "
                f"mark: read as {ours[differ[0]]:.15g} (see decimal)"
            )
    return found[decimal == ","]


def _span(values: NDArray[np.float64]) -> float:
    return float(np.ptp(values[np.isfinite(values)]))


def _reconsider(
    column: NumberColumn, values: NDArray[np.float64], series: Series, total_rows: int
) -> Reading:
    """Tell numbers that measure something from those that name, count rows or stand for times."""
    numbers = values[np.isfinite(values)].clip(-1e300, 1e300)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_\W]+(?<!#)", " ", column.name).lower().strip()
    middle = np.median(numbers)
    if TIME_NAME.search(words) and any(low < middle < high for low, high in TIME_NUMBERS):
        return TimeColumn(column.name), read_column(TimeColumn(column.name), series)
    if column.unit or np.any(numbers != np.rint(numbers)):
        return column, values

    n_distinct = len(np.unique(numbers))
    padded = sum(bool(re.fullmatch(r"0\d{2,}", str(cell))) for cell in _glance(series))
    if ID_NAME.search(words) or padded > 1:
        return _repeating_categories(series)
    if n_distinct >= 0.99 * len(values) and len(values) >= FEWEST_TO_TELL:
        rising = np.all(np.diff(numbers) > 0)  # a counter may have lost most of its rows
        if np.ptp(numbers) <= (4 if rising else 1.25) * total_rows:
            raise UnusableColumnError("it counts the rows")
        if NUMBERING_NAME.search(words) or max(1e11, numbers.max() / 10) <= numbers.min():
            raise UnusableColumnError("it is an id")
    return column, values


def _repeating_categories(series: Series) -> tuple[CategoryColumn, NDArray[np.float64]]:
    """Read a column as categories, unless being rare is usual in it."""
    column, codes = learn_categories(series)
    filled = np.array([bool(text) for text in column.categories])
    if not filled.any():
        raise UnusableColumnError("it is empty")
    if filled.sum() > max(filled[codes.astype(np.intp)].sum() / 2, 2):
        raise UnusableColumnError(_why_too_varied(column.categories[:GLANCE]))
    return column, codes


def _why_too_varied(texts: list[str]) -> str:
    wordy = sum(" " in text for text in texts) > len(texts) / 2
    return f"its values seldom repeat, as in {'free text' if wordy else 'an id'}"
