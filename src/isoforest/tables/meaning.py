"""Learns from a sample what each column holds: numbers, times, categories or nothing of use."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from isoforest.model.columns import (
    YES_OR_NO,
    CategoryColumn,
    Column,
    NumberColumn,
    TimeColumn,
    category_key,
    is_yes_or_no,
)
from isoforest.tables.notation import (
    GLANCE,
    TIME_NAME,
    Notation,
    Reading,
    find_readings,
    glance,
    words_of,
)
from isoforest.tables.source import Frame
from isoforest.tables.values import Series, distinct_cells, read_column

MANY_CATEGORIES, MOST_CATEGORIES = 20, 10_000
FEWEST_TO_TELL = 10  # rows, below which a run of whole numbers may be chance
PACKED_DATES = [(1.9e7 * k, 2.1e7 * k) for k in (1, 1e4, 1e6)]  # YYYYMMDD, then HHMM, then SS
UNIX_TIMES = [(5e8 * k, 3e9 * k) for k in (1, 1e3, 1e6, 1e9)]  # seconds down to nanoseconds
SPREADSHEET_DAYS = 3e4, 6e4

ID_NAME = re.compile(
    r"(^| )(id|uuid|key|code|sku|zip|zipcode|postcode|phone|category|type|status)$"
    r"|^(product|item|store|shop|region|customer|user|account)$"
)
METER_NAME = re.compile(r"meter|count|cumulative|running|total|uptime|elapsed|reading|kwh|mileage")
NUMBERING_NAME = re.compile(r"(^| )(no|nr|num|number|index|idx)$|#$")  # ids if they never repeat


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
    notation = Notation(day_first, decimal)
    meaning = Meaning(doubts=notation.doubts)
    kept = [sample.get_column(name) for name in sample.columns if name not in skip]
    readings = [find_readings(series) for series in kept]
    notation.follow(found[0].column for found in readings if len(found) == 1)

    for series, found in zip(kept, readings, strict=True):
        try:
            column, values = (
                notation.choose(found, series) if found else _repeating_categories(series)
            )
            if isinstance(column, NumberColumn):
                column, values = _reconsider(column, values, series, total_rows)
        except UnusableColumnError as why:
            meaning.left_out[series.name] = str(why)
        else:
            meaning.columns.append(column)
            meaning.values.append(values)
    return meaning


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
    if not as_classes and (readings := find_readings(series)):
        column, values = readings[0]
        return Reading(column, np.where(np.isinf(values), np.nan, values))
    try:
        classes, codes = _repeating_categories(series)
    except UnusableColumnError as why:
        raise ValueError(f"{series.name!r} cannot be the label: {why}") from None
    if len(classes.categories) < 2:
        raise ValueError(f"{series.name!r} cannot be the label: it has only one value")
    return Reading(classes, codes)


def _reconsider(
    column: NumberColumn, values: NDArray[np.float64], series: Series, total_rows: int
) -> Reading:
    """Tell numbers that measure something from those that name, count rows or stand for times."""
    numbers, words = values[np.isfinite(values)].clip(-1e300, 1e300), words_of(column.name)
    is_whole = not column.unit and np.all(numbers == np.rint(numbers))
    if _are_times(numbers, words):
        clock = TimeColumn(column.name, unix=_is_within(float(np.median(numbers)), UNIX_TIMES))
        return Reading(clock, read_column(clock, series))
    if is_whole:
        is_text = not series.dtype.is_numeric()
        if ID_NAME.search(words) or (is_text and sum(map(_is_padded, glance(series))) > 1):
            return Reading(*_repeating_categories(series))
        if len(np.unique(numbers)) >= 0.99 * len(values) and len(values) >= FEWEST_TO_TELL:
            _refuse_numbering(numbers, words, total_rows)
    if (is_whole or METER_NAME.search(words)) and _grows_steadily(numbers):
        raise UnusableColumnError("it only grows, as a counter does")
    return Reading(column, values)


def _refuse_numbering(numbers: NDArray[np.float64], words: str, total_rows: int) -> None:
    """Raise UnusableColumnError if whole numbers that never repeat count or name the rows."""
    rising = np.all(np.diff(numbers) > 0)  # a counter may have lost most of its rows
    if np.ptp(numbers) <= (4 if rising else 1.25) * total_rows:
        raise UnusableColumnError("it counts the rows")
    if NUMBERING_NAME.search(words) or max(1e11, numbers.max() / 10) <= numbers.min():
        raise UnusableColumnError("it is an id")


def _is_within(number: float, spans: list[tuple[float, float]]) -> bool:
    return any(low < number < high for low, high in spans)


def _are_times(numbers: NDArray[np.float64], words: str) -> bool:
    """Return whether numbers are times: by their size and name, or as all being dates in digits."""
    middle = float(np.median(numbers))
    if TIME_NAME.search(words):
        return _is_within(middle, [SPREADSHEET_DAYS, *PACKED_DATES, *UNIX_TIMES])
    if not _is_within(middle, PACKED_DATES) or ID_NAME.search(words):
        return False
    distinct = np.unique(numbers)
    times = np.empty(len(distinct))
    TimeColumn("").reader.read_numbers(distinct, times)
    is_date = np.isfinite(times) & (np.abs(distinct / middle - 1) < 0.1)
    return len(distinct) >= 30 and is_date.mean() > 0.95


def _is_padded(cell: object) -> bool:
    return bool(re.fullmatch(r"0\d{2,}", str(cell)))


def _grows_steadily(numbers: NDArray[np.float64]) -> bool:
    """Return whether numbers keep to a line from first to last, with no step that stands out."""
    steps, width = np.diff(numbers), np.ptp(numbers)
    if np.count_nonzero(steps) < 100 or steps.min() < 0:
        return False
    line = np.linspace(numbers[0], numbers[-1], len(numbers))
    return bool(np.abs(numbers - line).max() < 0.15 * width and steps.max() < 0.1 * width)


def _repeating_categories(series: Series) -> tuple[CategoryColumn, NDArray[np.float64]]:
    """Read a column as categories, unless being rare is usual in it."""
    column, codes = learn_categories(series)
    filled = np.array([bool(text) for text in column.categories])
    if not filled.any():
        raise UnusableColumnError("it is empty")
    if filled.sum() > max(filled[codes.astype(np.intp)].sum() / 2, 2):
        raise UnusableColumnError(_why_too_varied(column.categories[:GLANCE]))
    if len(filled) > MANY_CATEGORIES and filled.all():  # a new one is usual here, but not a blank
        column = CategoryColumn(column.name, [*column.categories, ""])
    return column, codes


def _why_too_varied(texts: list[str]) -> str:
    wordy = sum(" " in text for text in texts) > len(texts) / 2
    return f"its values seldom repeat, as in {'free text' if wordy else 'an id'}"
