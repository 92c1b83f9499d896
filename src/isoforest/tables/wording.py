"""Cells, ranges and shares, as a reason writes them."""

import re
from json.encoder import encode_basestring
from math import floor, isfinite, isnan, log10

import numpy as np

from isoforest.model.columns import category_key

LONGEST_CELL = 40  # characters quoted
FRACTION = re.compile(r"-?\d+\.\d+(e[-+]?\d+)?")
UNITS = ((86400, "days"), (3600, "h"), (60, "min"), (1, "s"))


def quote(cell: object) -> str:
    """Write a cell in quotes, on one line and cut short if it is long."""
    text = str(cell).strip()
    return encode_basestring(text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}...")


def category(cell: object) -> str:
    return quote(cell) if category_key(cell) else "blank"


def measure(cell: object, value: float) -> str:
    """Write a cell that was read as `value` as the table has it, but for a machine's digits."""
    if not isfinite(value):
        if isinstance(cell, str):
            return quote(cell) if cell.strip() else "blank"
        return "blank" if isnan(value) else str(cell)
    text = repr(cell) if type(cell) is float else " ".join(str(cell).split())
    if len(text) > 10 and FRACTION.fullmatch(text):  # more than a person would have typed
        number = float(text)
        return f"{number:.6g}" if abs(number) < 1e4 else f"{round(number, 2):.15g}"
    return text.removesuffix(".0")


def moment(cell: object, seconds: float) -> str:
    """Write a cell of times. One that is a bare number is followed by what it stands for."""
    text = measure(cell, seconds)
    if not (abs(seconds) < 1e11 and text.lstrip("-").replace(".", "", 1).isdigit()):
        return text
    meant = str(np.datetime64(int(seconds), "s")).replace("T", " ").removesuffix(" 00:00:00")
    return f"{text} = {meant}"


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


def duration(seconds: float) -> str:
    size, unit = next((pair for pair in UNITS if abs(seconds) >= 2 * pair[0]), UNITS[-1])
    return f"{_round(seconds / size, 3):g} {unit}"


def date(seconds: float) -> str:
    """Write a time's day or, if it has none, its hour and minute."""
    moment = np.datetime64(int(min(max(seconds, -1e11), 1e12)), "s")
    return str(moment)[11:16] if 0 <= seconds < 86400 else str(moment.astype("M8[D]"))


def _round(number: float, figures: int) -> float:
    return float(f"{number:.{figures}g}") + 0.0  # which turns -0 into 0
