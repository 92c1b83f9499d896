"""Learns from a sample what each column holds: numbers, times, categories, ids or text."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from isoforest.columns.arrays import Array, distinct_cells, is_text
from isoforest.columns.column import (
    KINDS,
    YES_OR_NO,
    CategoryColumn,
    Column,
    IdColumn,
    NumberColumn,
    TextColumn,
    TimeColumn,
    category_key,
    is_yes_or_no,
)
from isoforest.columns.names import words_of
from isoforest.columns.notation import (
    TIME_NAME,
    Notation,
    Reading,
    find_readings,
    glance,
    settle_words,
)
from isoforest.columns.wording import counted, listed, quote

MOST_CATEGORIES = 10_000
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


class Inferred(NamedTuple):
    """How a column is read, or None if it holds nothing to read, and why."""

    column: Column | None
    why: str


@dataclass
class Inference:
    """What each column of a table holds, and notes on what had to be guessed."""

    columns: dict[str, Inferred] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)


def infer_columns(
    sample: pa.Table,
    total_rows: int,
    kinds: Mapping[str, str] | None = None,
    *,
    day_first: bool | None = None,
    decimal: str | None = None,
) -> Inference:
    """Work out what the columns of `sample`, drawn in order from `total_rows` rows, hold.

    `kinds` that are given are believed. `day_first` and `decimal` settle the spellings that no
    cell does. Categories come with all of their text.
    """
    kinds, notation = kinds or {}, Notation(day_first, decimal)
    if unknown := [kind for kind in kinds.values() if kind not in KINDS]:
        raise ValueError(f"there is no kind {unknown[0]!r}: choose from {', '.join(KINDS)}")
    if decimal not in (None, ".", ","):
        raise ValueError(f'decimal must be "." or ",", not {decimal!r}')
    arrays = dict(zip(sample.column_names, sample.columns, strict=True))
    readings = {
        name: find_readings(name, array, kinds.get(name))
        for name, array in arrays.items()
        if kinds.get(name) in ("number", "time")
        or not (name in kinds or pa.types.is_dictionary(array.type))
    }
    notation.follow(found[0].column for found in readings.values() if len(found) == 1)

    inference = Inference(doubts=notation.doubts)
    for name, array in arrays.items():
        if found := readings.get(name):
            reading = settle_words(notation.choose(found, array), array)
            inferred = _as_read(reading, array, total_rows, name in kinds)
        elif name in kinds:
            inferred = _as_told(name, array, kinds[name])
        else:
            inferred = _as_text(name, array)
        inference.columns[name] = inferred
        if words := getattr(inferred.column, "blank_words", None):
            inference.doubts.append(f"in {name!r}, took {listed(map(quote, words))} for a blank")
    return inference


def learn_categories(name: str, array: Array) -> tuple[CategoryColumn | None, int]:
    """Return a column's categories, commonest first, or None if too many; and its filled cells."""
    distinct, places = distinct_cells(array)
    if len(distinct) > MOST_CATEGORIES:
        return None, len(array) - array.null_count
    cells = sorted(zip(distinct, np.bincount(places).tolist(), strict=True), key=lambda c: -c[1])
    keys = [category_key(cell) for cell, _ in cells]
    if is_yes_or_no(keys):
        keys = [next((words[0] for words in YES_OR_NO if key in words), "") for key in keys]
    counts: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for key, (cell, count) in zip(keys, cells, strict=True):
        counts[key] += count
        spellings.setdefault(key, str(cell).strip() if key else "")
    texts = [spellings[key] for key in sorted(counts, key=lambda key: (-counts[key], key))]
    return CategoryColumn(name, tuple(texts)), len(array) - counts[""]


def _as_told(name: str, array: Array, kind: str) -> Inferred:
    column: Column | None = TextColumn(name) if kind == "text" else IdColumn(name)
    column = learn_categories(name, array)[0] if kind == "category" else column
    if column is None:
        raise ValueError(f"{name!r} has over {MOST_CATEGORIES:,} values, too many for categories")
    return Inferred(column, "you said so")


def _as_text(name: str, array: Array, why: str = "") -> Inferred:
    """Read a column as categories, unless being rare is usual in it."""
    cells = glance(array)
    if any(isinstance(cell, list | dict | bytes) for cell in cells):
        return Inferred(None, "it holds lists, records or bytes")
    column, n_filled = learn_categories(name, array)
    if not n_filled:
        return Inferred(None, "it is empty")
    if column is not None:
        n_values = sum(map(bool, column.categories))
        if pa.types.is_dictionary(array.type):
            return Inferred(column, "its type says so")
        if n_values <= max(n_filled / 2, 2):
            return Inferred(column, why or f"it repeats {counted(n_values, 'value')}")
    if sum(" " in str(cell).strip() for cell in cells) > len(cells) / 2:
        return Inferred(TextColumn(name), "its values seldom repeat, as in free text")
    return Inferred(IdColumn(name), "its values seldom repeat, as in an id")


def _as_read(reading: Reading, array: Array, total_rows: int, is_told: bool) -> Inferred:
    """Tell numbers that measure something from those that name, count rows or stand for times."""
    column, values = reading
    name, words = column.name, words_of(column.name)
    numbers = values[np.isfinite(values)].clip(-1e300, 1e300)
    if not len(numbers):
        raise ValueError(f"{name!r} cannot be of the kind {column.kind}: no cell reads as one")
    if is_told:
        return Inferred(column, "you said so")
    if not isinstance(column, NumberColumn):
        return Inferred(column, "it holds dates or times")
    if _are_times(numbers, words):
        clock = TimeColumn(name, unix=_is_within(float(np.median(numbers)), UNIX_TIMES))
        return Inferred(clock, "its numbers stand for dates")
    is_whole = not column.unit and np.all(numbers == np.rint(numbers))
    if is_whole:
        if ID_NAME.search(words):
            return _as_text(name, array, "it holds whole numbers, and is named like a code")
        if is_text(array.type) and sum(map(_is_padded, glance(array))) > 1:
            return _as_text(name, array, "its numbers start with zeros, as codes do")
        if max(1e11, numbers.max() / 10) <= numbers.min():
            return _as_text(name, array, "its numbers are long and of one length, as codes are")
        if len(np.unique(numbers)) >= 0.99 * len(values) and len(values) >= FEWEST_TO_TELL:
            rising = np.all(np.diff(numbers) > 0)  # a counter may have lost most of its rows
            if np.ptp(numbers) <= (4 if rising else 1.25) * total_rows:
                return Inferred(IdColumn(name), "it counts the rows")
            if NUMBERING_NAME.search(words):
                return Inferred(IdColumn(name), "it is an id")
    if (is_whole or METER_NAME.search(words)) and _grows_steadily(numbers):
        return Inferred(IdColumn(name), "it only grows, as a counter does")
    return Inferred(column, "it holds numbers" + (f" in {column.unit}" if column.unit else ""))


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
