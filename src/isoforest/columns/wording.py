"""Cells, ranges and shares, as a reason writes them."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from json.encoder import encode_basestring
from math import floor, isfinite, isnan, log10

import numpy as np
from numpy.typing import NDArray

from isoforest.columns.column import category_key

EARLIEST, LATEST = -6e10, 2.5e11  # seconds from 1970, within the years that Python can write
LONGEST_CELL = 40  # characters quoted
PLAIN_NUMBER = re.compile(r"\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*")
ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+)?")
# Control characters, line separators, and the marks that reverse the direction of text.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
UNITS = ((86400, "days"), (3600, "h"), (60, "min"), (1, "s"))


def quote(cell: object) -> str:
    """Write a cell in quotes, on one line and cut short if it is long."""
    text = str(cell).strip()
    return encode_basestring(text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}...")


def contrasted(one: str, other: str) -> tuple[str, str]:
    """Quote two texts from near where they first differ, lest both be cut short before it."""
    same = next((k for k, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), None)
    skip = (min(len(one), len(other)) if same is None else same) - LONGEST_CELL // 2
    if skip < LONGEST_CELL // 4 or max(len(one), len(other)) <= LONGEST_CELL:
        return quote(one), quote(other)
    return quote(f"...{one[skip:]}"), quote(f"...{other[skip:]}")


def printable(text: str) -> str:
    """Spell out control characters as Python would, so that a terminal shows and obeys none."""
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def counted(n: int, noun: str) -> str:
    """Write "1 row" or "1,200 rows"."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listed(items: Iterable[str], most: int = 12) -> str:
    found = list(items)
    more = f" and {len(found) - most} more" if len(found) > most else ""
    return ", ".join(found[:most]) + more


def plain(cell: object) -> str:
    """Write a cell as text that does not depend on the type that held it. A blank gives ""."""
    key = category_key(cell)
    is_typed = key in ("", "true", "false") or key.lstrip("-").isdigit()
    return key if is_typed else str(cell).strip()


def category(cell: object) -> str:
    return quote(text) if (text := plain(cell)) else "blank"


def number(value: float) -> str:
    """Write a number in full, but for a machine's digits."""
    text = f"{value:.15g}"
    if len(text) > 10 and not value.is_integer():  # more than a person would have typed
        return f"{value:.6g}" if abs(value) < 1e4 else f"{round(value, 2):.15g}"
    return text


def measure(cell: object, value: float) -> str:
    """Write a cell that was read as `value`, with any unit or currency that the table gives it."""
    if not isfinite(value):
        if isinstance(cell, str):
            return quote(cell) if cell.strip() else "blank"
        return "blank" if isnan(value) else str(cell)
    if isinstance(cell, timedelta) or (isinstance(cell, str) and not PLAIN_NUMBER.fullmatch(cell)):
        return " ".join(str(cell).split())
    return number(value)


def moment(cell: object, seconds: float) -> str:
    """Write a cell of times. One that is a bare number is followed by what it stands for."""
    if not EARLIEST < seconds < LATEST:
        return measure(cell, seconds) if not isfinite(seconds) else str(cell)
    text = " ".join(str(cell).split())
    if PLAIN_NUMBER.fullmatch(text) and text.count(".") < 2:
        return f"{text.removesuffix('.0')} = {instant(seconds)}"
    return instant(seconds) if ISO_TIME.fullmatch(text) else text


def as_datetime(seconds: float) -> datetime:
    return datetime(1970, 1, 1) + timedelta(seconds=floor(min(max(seconds, EARLIEST), LATEST)))


def as_datetimes(seconds: NDArray[np.float64]) -> NDArray[np.datetime64]:
    return (np.where(np.abs(seconds) < LATEST, seconds, np.nan) * 1000).astype("M8[ms]")


def instant(seconds: float) -> str:
    """Write a time to the second, leaving off what is zero."""
    text = str(as_datetime(seconds))
    return (
        text.removesuffix(" 00:00:00") if text.endswith(" 00:00:00") else text.removesuffix(":00")
    )


def span(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def number_range(low: float, high: float) -> str:
    """Write two numbers to three figures, or as many more as it takes to tell them apart."""
    size, width = max(abs(low), abs(high)), high - low
    figures = 10
    if 1e-10 * size < width < np.inf:
        figures = max(3, floor(log10(size)) - floor(log10(width)) + 2)
    return span(*(f"{_round(end, figures):.15g}" for end in (low, high)))


def share(part: float) -> str:
    return f"{_round(100 * part, 2 if part >= 0.01 else 1):g}%"


def share_of_rows(part: float, n_rows: int) -> str:
    return f"{share(part)} of rows" if part else f"none of the {n_rows:,} rows fitted"


def duration(seconds: float) -> str:
    size, unit = next((pair for pair in UNITS if abs(seconds) >= 2 * pair[0]), UNITS[-1])
    return f"{_round(seconds / size, 3):g} {unit}"


def date(seconds: float) -> str:
    """Write a time's day or, if it has none, its hour and minute."""
    moment = np.datetime64(int(min(max(seconds, -1e11), 1e12)), "s")
    return str(moment)[11:16] if 0 <= seconds < 86400 else str(moment.astype("M8[D]"))


def _round(number: float, figures: int) -> float:
    return float(f"{number:.{figures}g}") + 0.0  # which turns -0 into 0
