"""Tells numbers that measure something from those that stand for times, count rows or name things.

The cells decide. A column's name only says how much they must show, and in doubt it is a measure.
"""

import re

import numpy as np
from numpy.typing import NDArray

from isoforest.columns.column import DAY, HOUR, TimeColumn

Floats = NDArray[np.float64]

PACKED_DATES = [(1.9e7 * k, 2.1e7 * k) for k in (1, 1e4, 1e6)]  # YYYYMMDD, then HHMM, then SS
PER_SECOND = 1, 1e3, 1e6, 1e9
UNIX_TIMES = 5e8, 3e9  # seconds, from 1985 to 2065
SPREADSHEET_DAYS = 2e4, 6e4
MOST = 0.8  # of a column's numbers must fit a pattern, since the rest may be mistyped
FEWEST_TO_TELL = 10  # values, below which a pattern may be chance


def _anywhere(words: str) -> re.Pattern[str]:
    return re.compile(rf"(^| )({words})( |$)")


ID_NAME = re.compile(
    r"^id |(^| )(id|uuid|key|(?<!of )code|sku|zip|(zip|post|postal|bar)code|plz|(tele)?phone"
    r"|fax|ssn|isbn|ean|upc|gtin|mcc|npi|category|type|status)( ?\d)?$"
)
THING_NAME = re.compile(
    r"^(product|item|store|shop|region|customer|user|account|vendor|supplier|provider)$"
)
# These are as often the names of counts, ranks and sums.
NUMBERING_NAME = re.compile(
    r"(^| )(no|nr|num|nbr|ref|reference|serial|index|idx)$|(number|nummer|#)$|^unnamed 0$"
    r"|^(acct|card|invoice|order|ticket|transaction|receipt|policy|tel|mobile)$"
)
MEASURE_NAME = _anywhere(
    "amount|amt|price|cost|fare|fee|total|sum|count|qty|quantity|sales|revenue|salary|income|value"
    "|balance|profit|budget|spend|volume|population|size|bytes|weight|length|distance|score|mean"
    "|avg|per|ms|us|ns|secs?|seconds|millis|duration|elapsed|latency|lap|diff|delta|to date|cents"
    "|num(ber)? of|betrag|preis|umsatz|montant|prix|importe|precio"
)
METER_NAME = _anywhere("meter|odometer|counter|cumulative|running|uptime")
DATE_NAME = re.compile(
    r"(^| )(date|fecha|dob|datetime|timestamp|epoch|created|updated|modified)( |$)|datum| (at|on)$"
)
TIME_NAME = _anywhere("time|day|ts|dt|t|data|when|start|end|login|seen|hhmm|(uhr)?zeit|heure|hora")


def as_times(name: str, numbers: Floats, words: str) -> TimeColumn | None:
    """Return a reading of a column's finite `numbers` as times, if they stand for some."""
    low, middle, high = _span(numbers)
    if max(-low, high) < 100 or ID_NAME.search(words):
        return None
    is_dated, is_timed = bool(DATE_NAME.search(words)), bool(TIME_NAME.search(words))
    if _is_within(middle, PACKED_DATES) and _are_packed_dates(numbers, is_dated or is_timed):
        return TimeColumn(name, strict=True)
    if MEASURE_NAME.search(words) and not re.search("epoch|timestamp", words):
        return None
    for unit in PER_SECOND:
        is_recent = _is_within(middle / unit, [UNIX_TIMES]) and (
            is_dated or (high < 1.25 * low and (is_timed or _is_steady(numbers)))
        )
        if is_recent or _are_unix_days(numbers, unit, max(-low, high), is_dated):
            # Around 1970, milliseconds are as small as today's seconds. Elsewhere units may mix.
            sizes = np.abs(numbers) / unit
            is_early = np.any((UNIX_TIMES[1] / 1e3 < sizes) & (sizes < UNIX_TIMES[0]))
            return TimeColumn(name, unix=True, strict=True, per_second=unit if is_early else 0)
    if middle < 100:
        return None
    if _is_within(middle, [SPREADSHEET_DAYS]) and (
        is_dated or _has_clock_fractions(numbers) or (is_timed and _are_days(numbers, words))
    ):
        return TimeColumn(name, strict=True)
    for digits in 4, 6:
        if high <= 24 * 10 ** (digits - 2) and _are_clocks(numbers, digits, is_timed):
            return TimeColumn(name, strict=True, clock=digits)
    return None


def why_counter(numbers: Floats, words: str, total_rows: int) -> str | None:
    """Say why `numbers`, in the table's order, tell rows apart or only grow, if they do."""
    if METER_NAME.search(words) and _is_steady(numbers):
        return "it only grows, as a counter does"
    if not are_whole(numbers) or (MEASURE_NAME.search(words) and not ID_NAME.search(words)):
        return None
    distinct, counts = np.unique(numbers, return_counts=True)
    if len(distinct) < FEWEST_TO_TELL:
        return None
    n_repeats, n_neighbours = np.count_nonzero(counts > 1), np.count_nonzero(np.diff(distinct) == 1)
    if not n_repeats and 0.9 * total_rows <= np.ptp(distinct) + 1 <= 1.25 * total_rows:
        return "it counts the rows"
    is_named = any(it.search(words) for it in (ID_NAME, THING_NAME, NUMBERING_NAME))
    # Two values of a measure are equal half as often as they are 1 apart, or more.
    n = n_repeats + n_neighbours
    avoids_repeats = n_repeats < 0.3 * n_neighbours and n / 3 - n_repeats > 3.5 * (2 * n / 9) ** 0.5
    is_dense = 2 * n_neighbours > len(distinct)
    if avoids_repeats and (is_named or is_dense or _width(distinct) >= 5 or _is_steady(numbers)):
        return "its numbers never repeat, as in an id"
    if is_named and not n_repeats and not _is_humped(distinct):
        return "it is an id"
    if not is_named and _is_steady(numbers):
        # Sorted amounts also grow, but by steps of every size, and far from where they start.
        steps = np.abs(np.diff(numbers))
        if steps.std() < 0.7 * steps.mean() or 1e4 < distinct[-1] < 1.25 * distinct[0]:
            return "it only grows, as a counter does"
    return None


def why_code(numbers: Floats, words: str, texts: list[str]) -> str | None:
    """Say why `numbers` name things, if they do. `texts` are some of their cells, if text."""
    if not are_whole(numbers):
        return None
    if ID_NAME.search(words) or (
        THING_NAME.search(words)
        and not (_is_humped(numbers) and 2 * len(np.unique(numbers)) > len(numbers))
    ):
        return "it holds whole numbers, and is named like a code"
    if MEASURE_NAME.search(words):
        return None
    if _are_padded(texts):
        return "its numbers start with zeros, as codes do"
    low, middle, high = _span(numbers)
    is_named = bool(NUMBERING_NAME.search(words))
    if middle < (100 if is_named else 1000):
        return None
    distinct, counts = np.unique(numbers, return_counts=True)
    is_round = np.mean((distinct % 5 == 0) | (distinct % 10 == 9)) > MOST and len(distinct) > 2
    is_long = _width(distinct) >= 8 and len(distinct) >= FEWEST_TO_TELL and not is_round
    if (low >= 1e11 and high < 20 * low) or ((is_long or low >= 1e11) and not _is_humped(numbers)):
        return "its numbers are long and of one length, as codes are"
    if is_named and not _is_humped(numbers):
        return "it holds whole numbers, and is named like a code"
    if _width(numbers) >= 4 and not is_round and _stand_alone(distinct, counts):
        return "it repeats numbers of one length and not those between, as codes do"
    return None


def are_whole(numbers: Floats) -> bool:
    """Tell whether numbers are whole, but for a few slips."""
    some = numbers[:: len(numbers) // 500 + 1]
    return bool(30 * np.count_nonzero(some != np.rint(some)) <= len(some))


def _span(numbers: Floats) -> list[float]:
    """Return about where a tenth, a half and nine tenths of the numbers are passed."""
    some = np.sort(numbers[:: len(numbers) // 2000 + 1])
    return [some.item(round(share * (len(some) - 1))) for share in (0.1, 0.5, 0.9)]


def _is_within(number: float, spans: list[tuple[float, float]]) -> bool:
    return any(low < number < high for low, high in spans)


def _are_packed_dates(numbers: Floats, is_named: bool) -> bool:
    distinct = np.unique(numbers)
    TimeColumn("").reader.read_numbers(distinct, times := np.empty(len(distinct)))
    share = np.mean(np.isfinite(times) & (np.abs(distinct / np.median(numbers) - 1) < 0.1))
    # By chance, one number in 27 is a date, and of a run of 30 most may be.
    return bool(share > 0.5 if is_named else share > 0.6 and len(distinct) >= 40 * (1.7 - share))


def _are_unix_days(numbers: Floats, unit: float, reach: float, is_named: bool) -> bool:
    """Tell whether numbers are some zone's midnights, years from 1970 either way, as births are."""
    if not UNIX_TIMES[0] / 5 < reach / unit < UNIX_TIMES[1]:
        return False
    hours = np.unique(numbers) / unit / HOUR
    is_whole = np.abs(2 * hours - np.rint(2 * hours)) < 1e-6
    # Lengths of time are whole days too, but people choose them from a few round ones.
    return bool(len(hours) >= FEWEST_TO_TELL * (1 if is_named else 5) and is_whole.mean() > MOST)


def _has_clock_fractions(days: Floats) -> bool:
    """Tell whether fractions of a day are whole seconds, or nearly whole minutes, but not round."""
    seconds = days[np.abs(days * 1000 - np.rint(days * 1000)) > 1e-4] % 1 * DAY
    fits = (np.abs(seconds - np.rint(seconds)) < 0.01) | (np.abs((seconds + 30) % 60 - 30) < 0.5)
    return len(seconds) > max(len(days) / 2, FEWEST_TO_TELL) and fits.mean() > MOST


def _are_days(numbers: Floats, words: str) -> bool:
    """Tell whether numbers run on as the days of a log do."""
    steps = np.diff(numbers) * np.sign(numbers[-1] - numbers[0])
    is_run = np.count_nonzero((steps >= 0) & (steps <= 31)) > MOST * len(steps)
    return bool(words == "day" or (is_run and not _is_humped(numbers)))


def _are_clocks(numbers: Floats, digits: int, is_named: bool) -> bool:
    """Tell 830 for half past eight from a measure, which does not skip from 859 to 900."""
    hour, some = 10 ** (digits - 2), numbers[:: len(numbers) // 100 + 1]
    if 5 * np.count_nonzero(some % 100 >= 60) > len(some) or some.max() < some.min() + 2 * hour:
        return False
    later = np.unique(numbers[(numbers >= hour) & (numbers < 24 * hour)])
    if 2 * np.count_nonzero(numbers >= hour) < len(numbers) or not are_whole(numbers):
        return False
    fits = (numbers % 100 < 60) & (numbers // 100 % 100 < 60)
    minutes, hours = np.unique(later // (hour // 100) % 100), np.unique(later // hour)
    if is_named and fits.mean() > 0.9 and len(hours) > 2:
        return len(later) >= 30 or len(hours) == 23 or (30 in minutes and 50 not in minutes)
    is_varied = len(minutes) >= 10 and len(later) >= 30 and np.count_nonzero(minutes >= 45) > 2
    return bool(fits.mean() > 0.98 and is_varied and len(hours) >= 8 and hours[-1] > 12)


def _is_steady(numbers: Floats) -> bool:
    """Tell whether numbers keep to a line from first to last, with no step that stands out."""
    steps = np.diff(numbers if numbers[-1] > numbers[0] else numbers[::-1])
    if len(steps) < 100 or steps.min() < 0 or np.count_nonzero(steps) < 100:
        return False
    line, width = np.linspace(numbers[0], numbers[-1], len(numbers)), np.ptp(numbers)
    return bool(np.abs(numbers - line).max() < 0.15 * width and steps.max() < 0.1 * width)


def _is_humped(numbers: Floats) -> bool:
    """Tell whether numbers thin out smoothly from a peak. Codes lie evenly, or in clumps."""
    ordered = np.sort(numbers)
    if (width := _width(ordered)) >= 8:  # A code that has lost a digit is no tail.
        ordered = ordered[ordered >= 10.0 ** (width - 1)]
    gaps = np.diff(ordered[np.rint(np.linspace(0.02, 0.98, 9) * (len(ordered) - 1)).astype(int)])
    if len(ordered) < 30 or not gaps.min():
        return False
    jumps = np.maximum(gaps[1:] / gaps[:-1], gaps[:-1] / gaps[1:])
    is_smooth = jumps[1:-1].max() < 4 and jumps.max() < 20  # A tail may be long.
    return bool(is_smooth and max(gaps[0], gaps[-1]) > 2 * np.median(gaps))


def _width(numbers: Floats) -> int:
    """Return how many digits most of the numbers have, or 0 if they differ."""
    counts = np.bincount(np.log10(numbers[numbers >= 1]).astype(int), minlength=1)
    return int(counts.argmax()) + 1 if counts.max() >= MOST * len(numbers) else 0


def _are_padded(texts: list[str]) -> bool:
    lengths = [len(text) for text in texts if re.fullmatch(r"0\d{2,}", text)]
    if len(lengths) < 2:
        return False
    # Slips of the hand put a zero in front of a measure too, but not to make up a common length.
    usual = np.bincount(lengths).argmax()
    return 5 * len(lengths) > len(texts) or sum(len(it) == usual for it in texts) > 0.9 * len(texts)


def _stand_alone(distinct: Floats, counts: NDArray[np.intp]) -> bool:
    """Tell whether most rows have a value that is far commoner than the numbers next to it."""
    is_next = np.diff(distinct) == 1
    beside = np.minimum(np.r_[0, counts[:-1] * is_next], np.r_[counts[1:] * is_next, 0])
    alone = counts[counts >= 4 * beside + 4]
    return len(alone) >= FEWEST_TO_TELL and 2 * alone.sum() > counts.sum()
