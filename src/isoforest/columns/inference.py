"""Learns from a sample what each column holds: numbers, times, categories, ids or text."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from isoforest.columns.arrays import Array, distinct_cells, is_text, values_of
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
from isoforest.columns.doubts import Notation
from isoforest.columns.names import words_of
from isoforest.columns.notation import Reading, find_readings, glance, settle_words
from isoforest.columns.numbering import as_times, why_code, why_counter
from isoforest.columns.remarks import Remarks, remarks_of
from isoforest.columns.units import CURRENCY, MEANT
from isoforest.columns.wording import counted, listed, plain, quote

MOST_CATEGORIES = 10_000
MOST_LABELS, LABEL_ROWS = 50, 5  # in a column of shifts, seasons or packs, and the rows of each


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
    remarks = {field.name: remarks_of(field) for field in sample.schema}
    inference = Inference(doubts=notation.doubts)
    readings = {
        name: find_readings(name, array, kinds.get(name), remarks[name], inference.doubts)
        for name, array in arrays.items()
        if kinds.get(name) in ("number", "time")
        or not (name in kinds or pa.types.is_dictionary(array.type) or remarks[name].unused)
    }
    notation.follow(
        found[0].column
        for name, found in readings.items()
        if len(found) == 1 and is_text(arrays[name].type) and _was_chosen(found[0], remarks[name])
    )

    for name, array in arrays.items():
        if found := readings.get(name):
            reading = settle_words(notation.choose(found, array), array)
            if name in kinds:
                inferred = _as_told_to_read(reading, array)
            elif _are_labels(reading, array):
                inferred = _as_text(name, array)
            else:
                inferred = _as_read(
                    reading, array, total_rows, remarks[name].hint or words_of(name)
                )
        elif name in kinds:
            inferred = _as_told(name, array, kinds[name])
        elif remarks[name].unused:
            inferred = Inferred(None, remarks[name].unused)
        else:
            inferred = _as_text(name, array)
        inference.columns[name] = inferred
        inference.doubts += _liberties(inferred.column)
    return inference


def learn_categories(name: str, array: Array) -> tuple[CategoryColumn | None, int]:
    """Return a column's categories, commonest first, or None if too many; and its filled cells."""
    if not (found := distinct_cells(array, MOST_CATEGORIES))[0]:
        return None, len(array) - array.null_count
    distinct, places = found
    cells = sorted(zip(distinct, np.bincount(places).tolist(), strict=True), key=lambda c: -c[1])
    keys = [category_key(cell) for cell, _ in cells]
    if is_yes_or_no(keys):
        keys = [next((words[0] for words in YES_OR_NO if key in words), "") for key in keys]
    counts: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for key, (cell, count) in zip(keys, cells, strict=True):
        counts[key] += count
        spellings.setdefault(key, plain(cell) if key else "")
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


def _are_labels(reading: Reading, array: Array) -> bool:
    """Tell a few labels, of which only some pass for numbers or times, from a damaged column."""
    is_unread = np.isinf(reading.values)
    if is_unread.mean() < MEANT:
        return False
    distinct, places = distinct_cells(array, MOST_LABELS)
    if not distinct:
        return False
    # A slip is rare, an error such as #REF! has no figure, and a remark follows a sound value.
    counts = np.bincount(places[is_unread], minlength=len(distinct))
    sound = tuple(f"{cell} " for cell, n in zip(distinct, counts, strict=True) if not n)
    is_label = [any(map(str.isdigit, it)) and not it.startswith(sound) for it in map(str, distinct)]
    is_meant = is_label & (counts >= LABEL_ROWS)
    return bool(counts[is_meant].sum() >= max(MEANT * len(array), 0.8 * counts.sum()))


def _as_told_to_read(reading: Reading, array: Array) -> Inferred:
    column, values = reading
    if not np.isfinite(values).any():
        raise ValueError(
            f"{column.name!r} cannot be of the kind {column.kind}: no cell reads as one"
        )
    if isinstance(column, TimeColumn):
        numbers = values_of(NumberColumn("").reader, array)
        numbers = numbers[np.isfinite(numbers)]
        if 2 * len(numbers) > np.isfinite(values).sum():
            clock = as_times(column.name, numbers.clip(-1e100, 1e100), "date time")
            column = replace(clock, blank_words=column.blank_words) if clock else column
    return Inferred(column, "you said so")


def _as_read(reading: Reading, array: Array, total_rows: int, words: str) -> Inferred:
    """Tell numbers that measure something from those that name, count rows or stand for times."""
    column, values = reading
    if not isinstance(column, NumberColumn):
        return Inferred(column, "it holds dates or times")
    if column.lead:
        return Inferred(column, "it holds lengths of time")
    name, numbers = column.name, values[np.isfinite(values)].clip(-1e100, 1e100)
    if len(numbers) and not column.unit:
        if clock := as_times(name, numbers, words):
            clock = replace(clock, blank_words=column.blank_words)
            return Inferred(clock, f"its numbers stand for {'times' if clock.clock else 'dates'}")
        if why := why_counter(numbers, words, total_rows):
            return Inferred(IdColumn(name), why)
        texts = [str(cell).strip() for cell in glance(array)] if is_text(array.type) else []
        if why := why_code(numbers, words, texts):
            return _as_text(name, array, why)
    return Inferred(column, "it holds numbers" + (f" in {column.unit}" if column.unit else ""))


def _was_chosen(reading: Reading, remarks: Remarks) -> bool:
    """Tell whether a column's spelling was one of two, and so shows how the table is written."""
    is_duration = isinstance(reading.column, NumberColumn) and reading.column.lead
    return not (remarks.decimal or is_duration)


def _liberties(column: Column | None) -> Iterator[str]:
    """Yield notes on what a column's reading takes for granted."""
    if column and (words := getattr(column, "blank_words", None)):
        yield f"in {column.name!r}, took {listed(map(quote, words))} for a blank"
    if isinstance(column, NumberColumn):
        others = [unit for unit, _ in column.other_units if CURRENCY.fullmatch(unit)]
        if others and column.unit:
            yield f"{column.name!r} mixes {column.unit} with {listed(others)}, taken at face value"
