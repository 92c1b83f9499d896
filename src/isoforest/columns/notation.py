"""Learns how a column writes numbers or times: its decimal mark, its unit, day or month first."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from isoforest._extras import MissingExtraError
from isoforest._native._cells import is_missing, unit_of
from isoforest.columns.arrays import Array, cells_of, is_plain_number, is_text, values_of
from isoforest.columns.buffers import take
from isoforest.columns.column import DAY, YEAR, Column, NumberColumn, TimeColumn
from isoforest.columns.languages import learn_words
from isoforest.columns.names import words_of
from isoforest.columns.numbering import DATE_NAME, TIME_NAME, are_whole
from isoforest.columns.remarks import SHARE, Remarks
from isoforest.columns.units import CURRENCY, MEANT, learn_units
from isoforest.columns.wording import listed

GLANCE = 200  # cells that decide which readings are worth trying on the whole sample
SURELY_NUMBERS = 0.8  # the share of readable cells past which it does not matter what the rest are
VERSION = re.compile(r"\s*(\d\d?)\.(\d\d?)\.\d\d?\s*")
DURATION_NAME = re.compile(
    r"(^| )(duration|elapsed|length|worked|hours|lap|pace|wait(ing)?|spent|taken|runtime|dauer"
    r"|dur[ée]e|duraci[óo]n)( |$)"
)
BIRTH_NAME = re.compile(r"(^| )(dob|born|birth\w*|geb\w*|naissance|nacimiento)( |$)")
# How other programs and languages write "no value": SAS, SPSS, MySQL, Excel, offices of statistics.
OTHER_BLANKS = re.compile(
    r"\.[a-z_]|\.\.+|…|:|#(null!|nv|n/d|n/b|i/t|н/д|saknas!)|k\. ?a\.|\(null\)|0000-00-00[ 0:]*",
    re.IGNORECASE,
)
# "not known", "<18", "65+" or "18-21", but not a misspelt number, nor an error such as #REF!.
WORD_FOR_NO_VALUE = re.compile(r"[^\d#@]{1,30}|[<>≤≥]=?\s*[\d.,]+|\d+\+|\d{1,3} ?- ?\d{1,3}")
BOUND = re.compile(r"^[<>≤≥]|\d\+$")
_TYPED = NumberColumn("")


class Reading(NamedTuple):
    """A way to read a column, and what it makes of the sample."""

    column: Column
    values: NDArray[np.float64]


def glance(array: Array) -> list[object]:
    """Return some filled cells from all over a column."""
    if len(array) > 2 * GLANCE:
        filled = array.drop_null()
        # At a fixed stride, they could all be the same cell of a cycle.
        places = (np.arange(min(GLANCE, len(filled))) * 0.6180339887 % 1 * len(filled)).astype(int)
        array = take(filled, np.unique(places)) if len(filled) > 2 * GLANCE else filled
    return [cell for cell in cells_of(array) if not is_missing(cell) and cell != ""]


def find_readings(
    name: str, array: Array, kind: str | None, remarks: Remarks, doubts: list[str]
) -> list[Reading]:
    """Return the ways to read a column as numbers or as times that leave fewest cells unread.

    Of two, the first has a decimal point or the month first. A `kind` that is given is believed.
    """
    stored = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    is_number = is_plain_number(stored) or pa.types.is_decimal(stored)
    if kind != "time" and (is_number or pa.types.is_duration(stored)):
        values = values_of(_TYPED.reader, array)
        column = _typed(name, values, remarks.unit) if is_number else _durations(name, [])
        return [Reading(column, values)] if kind or np.isfinite(values).any() else []
    if not (kind or is_text(stored) or pa.types.is_temporal(stored)):
        return []
    is_dated = pa.types.is_timestamp(stored) or pa.types.is_date(stored)
    texts = [] if is_dated else [str(cell) for cell in glance(array)]
    numbers = [] if kind == "time" else _numbers(name, texts, remarks)
    if kind == "number" or _is_promising(numbers, texts):
        found = _best(numbers, array, bool(kind))
    elif kind or not _are_versions(name, texts):
        times = _times(name, texts, doubts)
        is_worth_it = kind or not is_text(stored) or _is_promising(times, texts)
        found = _best(times, array, bool(kind)) if is_worth_it else []
    else:
        return []
    if kind != "time" and _is_promising([durations := _durations(name, texts)], texts):
        other = _best([durations], array, bool(kind))
        return other if other and _are_durations(other[0], found, texts) else found
    return found


def settle_words(reading: Reading, array: Array) -> Reading:
    """Learn a column's own words for a blank, and drop a unit that most of its cells lack."""
    column, values = reading
    if not is_text(array.type) or not isinstance(column, NumberColumn | TimeColumn):
        return reading
    if isinstance(column, NumberColumn) and column.unit and not CURRENCY.fullmatch(column.unit):
        plain = replace(column, unit="", other_units=(), lead=0)
        bare = values_of(plain.reader, array)
        if 2 * np.isfinite(bare).sum() > np.isfinite(values).sum():
            column, values = plain, bare
    unread = Counter(map(str.strip, cells_of(take(array, np.flatnonzero(np.isinf(values))))))
    least = max(MEANT * len(values), 3)
    words = [
        cell
        for cell, n in unread.most_common(100)
        if OTHER_BLANKS.fullmatch(cell)
        or (WORD_FOR_NO_VALUE.fullmatch(cell) and (n >= least or (n >= 10 and BOUND.search(cell))))
    ]
    if words:
        column = replace(column, blank_words=tuple(words[:8]))
        values = values_of(column.reader, array)
    if isinstance(column, NumberColumn) and column.unit == "%":
        is_large = np.abs(values[np.isfinite(values)]) > 1
        column = replace(column, shares=bool(2 * is_large.sum() > len(is_large)))
    if isinstance(column, TimeColumn):
        return _settle_century(column, values, array)
    return Reading(column, values)


def _settle_century(column: TimeColumn, values: NDArray[np.float64], array: Array) -> Reading:
    """Read years of two digits so that the column has no gap of decades, and no birth to come."""
    times = values[np.isfinite(values) & (np.abs(values) > DAY)]
    years = np.unique(1970 + times // YEAR)
    if not len(years) or years[0] < 1968 or not 2030 <= years[-1] <= 2069:
        return Reading(column, values)
    gaps = np.diff(years, append=years[0] + 100)
    first = years[gaps.argmax()] + gaps.max() // 2 - 100
    if BIRTH_NAME.search(words_of(column.name)):
        first = datetime.now().year - 99
    elif gaps.argmax() == len(years) - 1:
        return Reading(column, values)
    moved = replace(column, first_year=int(np.clip(first, 1900, 2000)))
    return Reading(moved, values_of(moved.reader, array))


def _typed(name: str, values: NDArray[np.float64], shown: str) -> Column:
    """Return the column for typed numbers, ready for the text that a spreadsheet saves them as."""
    sizes = np.abs(values[:GLANCE])
    are_shares = np.count_nonzero((sizes > 0) & (sizes < 1)) > 4 * np.count_nonzero(sizes > 1)
    return NumberColumn(name, other_units=_shown(shown or SHARE * bool(are_shares)), dashes=True)


def _shown(unit: str) -> tuple[tuple[str, float], ...]:
    if unit in ("", SHARE):
        return (("%", 0.01),) if unit else ()
    return ((folded, 1.0),) if (folded := unit_of(f"1 {unit}", ".")) else ()


def _numbers(name: str, texts: list[str], remarks: Remarks) -> list[Column]:
    columns: list[Column] = []
    for mark in remarks.decimal or ".,":
        unit, others = ("", _shown(remarks.unit)) if remarks.unit else learn_units(texts, mark)
        columns.append(NumberColumn(name, mark, unit, other_units=others, dashes=True))
    return columns


def _times(name: str, texts: list[str], doubts: list[str]) -> list[Column]:
    try:
        words = learn_words(texts)
    except MissingExtraError as error:
        words = ()
        doubts.append(f"{name!r} may hold dates in another language, but {error}")
    if words and not any(month for _, month in words):
        unknown = listed(sorted({word.upper() for word, _ in words}))
        doubts.append(f"in {name!r}, passed over {unknown}: it is no time zone that is known")
    return [TimeColumn(name, day_first, strict=True, words=words) for day_first in (False, True)]


def _durations(name: str, texts: list[str]) -> Column:
    """Among the likes of 1:02:03, 59:30 is minutes and seconds."""
    is_mixed = {1, 2} <= {text.count(":") for text in texts}
    return NumberColumn(name, ".", "s", lead=60 if is_mixed else 3600)


def _are_durations(durations: Reading, others: list[Reading], texts: list[str]) -> bool:
    """Choose between lengths of time and the `others`, which are numbers or times of day."""
    seconds = durations.values[np.isfinite(durations.values)]
    if not others:
        return 2 * sum(bool(re.search(r"\d:\d|\d ?[dhm]", it, re.I)) for it in texts) > len(texts)
    column, values = others[0]
    gained = len(seconds) - np.count_nonzero(np.isfinite(values))
    if isinstance(column, NumberColumn):
        return bool(gained > (MEANT if column.unit else 0.5) * len(seconds))
    return bool(gained >= 0) and bool(
        DURATION_NAME.search(words_of(column.name))
        or np.mean((seconds > DAY) | (seconds < 0)) > 0.02
        or (np.mean(seconds < DAY / 4) > 0.9 and np.mean(np.diff(seconds) < 0) > 0.1)
    )


def _best(columns: Sequence[Column], array: Array, is_told: bool) -> list[Reading]:
    """Return the readings that leave fewest cells unread, or none if that is too many."""
    is_typed = is_plain_number(array.type) or pa.types.is_temporal(array.type)
    first = Reading(columns[0], values_of(columns[0].reader, array))
    readings = [
        Reading(it, first.values if is_typed else values_of(it.reader, array)) for it in columns[1:]
    ]
    readings.insert(0, first)
    if not (is_told or _mostly_readable(array, readings)):
        return []
    n_read = [np.count_nonzero(np.isfinite(values)) for _, values in readings]
    return [reading for reading, n in zip(readings, n_read, strict=True) if n == max(n_read)]


def _is_promising(columns: Sequence[Column], texts: list[str]) -> bool:
    """Tell whether one of some readings, or all between them, read enough of `texts`."""
    values = np.empty((len(columns), len(texts)))
    for column, out in zip(columns, values, strict=True):
        column.reader.read_all(texts, out)
    n_read = np.count_nonzero(np.isfinite(values).any(0))
    unread = {texts[i] for i in np.flatnonzero(np.isinf(values).all(0))}
    return bool(n_read and n_read >= len(unread))


def _are_versions(name: str, texts: list[str]) -> bool:
    """Tell 1.2.10 from a date with dots, which has 01.02.10 or many different days."""
    found = list(filter(None, map(VERSION.fullmatch, texts)))
    is_padded = all(len(match[1] + match[2]) == 4 for match in found)
    if len(found) <= len(texts) / 4 or is_padded or len({match[1] for match in found}) >= 8:
        return False
    return not any(it.search(words_of(name)) for it in (DATE_NAME, TIME_NAME))


def _mostly_readable(array: Array, readings: list[Reading]) -> bool:
    """Files of one table may differ in spelling, so a cell counts if either reading takes it."""
    (column, ours), (_, theirs) = readings[0], readings[-1]
    values = np.where(np.isinf(ours), theirs, ours)
    read, unread = np.isfinite(values), np.flatnonzero(np.isinf(values))
    share = float(read.sum() / (read.sum() + len(unread) or 1))
    # Many ids look like numbers, but nothing looks like a date by chance.
    if not share or share >= (0.5 if column.kind == "time" else SURELY_NUMBERS):
        return share > 0
    odd = [
        str(cell).strip() for cell in cells_of(take(array, unread[:: len(unread) // GLANCE + 1]))
    ]
    # A word or two of the owner's for "no value", among many different numbers.
    if 3 * len(set(odd)) <= min(len(np.unique(values[read])), 9):
        return True
    return share >= 0.5 and _are_slips(odd, getattr(column, "unit", ""), are_whole(values[read]))


def _are_slips(cells: list[str], unit: str, are_plain: bool) -> bool:
    """Tell numbers that were damaged, in many ways, from values of another form: "PC 17599"."""
    forms = Counter(
        re.sub(r"[\d.,]+", "9", cell.lower().replace(unit, "").strip()) for cell in cells
    )
    if unit or not are_plain:  # which no code is
        commonest = forms.most_common(1)[0]
        return len(re.sub("[9 ]", "", commonest[0])) < 3 or 2 * commonest[1] < len(cells)
    near = [it for it in forms.elements() if "9" not in it or len(it.replace("9", "")) <= 2]
    with_digits = [form for form in near if "9" in form]
    places = Counter((form[0] == "9", form[-1] == "9", form.count("9")) for form in with_digits)
    is_one_form = max(places.values(), default=0) > 0.9 * len(with_digits) > len(cells) / 2
    return len(near) > SURELY_NUMBERS * len(cells) and not is_one_form
