"""Chooses the checks for a table's columns, and which of them give the detector a feature."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from isoforest._native._checks import lookup_codes
from isoforest.model.checks import DAY, NOTABLE, SLOTS, Check, Lookup, Range
from isoforest.model.columns import CategoryColumn, Column
from isoforest.model.encoding import Encoding, count_codes
from isoforest.tables.ranges import (
    learn_range,
    learn_range_by_group,
    learn_timeline,
    make_room,
    orders_rows,
    soften,
)
from isoforest.tables.rarity import (
    SEARCH_ROWS,
    is_sparse,
    learn_cycle,
    learn_identity,
    learn_pairs,
    learn_rarity,
)

Floats = NDArray[np.float64]
MOST_PARTNERS = 30  # columns of categories that are tried in pairs
MOST_TIME_PARTNERS = 4  # and of times
MOST_TRIALS = 6000  # pairs of a number and a column of categories


class Style(Enum):
    """What a detector needs of its features."""

    CHECKED = auto()  # every check, also those that give no feature; blanks are NaN
    GAPS = auto()  # numbers as they are, and NaN for every blank
    FILLED = auto()  # numbers as they are, and no NaN
    CODES = auto()  # numbers as they are, and categories by their code
    COUNTS = auto()  # only the numbers, and no NaN


def learn_encoding(
    columns: Sequence[Column], values: Floats, style: Style, *, label_last: bool = False
) -> Encoding:
    """Learn the checks. With `label_last`, the last column's code is the last feature."""
    n_rows = values.shape[1]
    kinds: dict[str, list[int]] = {kind: [] for kind in ("number", "time", "category")}
    for index, column in enumerate(columns[: len(columns) - label_last]):
        kinds[column.kind].append(index)
    codes = {
        index: (values[index].astype(np.intp), count_codes(columns, "category", index))
        for index, column in enumerate(columns)
        if column.kind == "category"
    }

    plain = style is not Style.CHECKED
    numbers = [learn_range(index, values[index], plain=plain) for index in kinds["number"]]
    timelines = [learn_timeline(index, values[index]) for index in kinds["time"]]
    others: list[Check] = []
    if style is not Style.COUNTS:
        others += _gaps(kinds["time"], values, plain)
        others += [check for line in timelines for check in _cycles(line, values[line.column])]
        others += [
            learn_identity(index, *codes[index])
            if style is Style.CODES
            else learn_rarity(index, *codes[index], _blank_code(columns[index]))
            for index in kinds["category"]
        ]

    if plain:
        checks = [*numbers, *others] or ([] if style is Style.COUNTS else [*timelines])
        if not checks:
            raise ValueError("this method needs columns of numbers, and the table has none")
        checks = [_with_stand_in(check, columns[check.column], style) for check in checks]
        if label_last:
            checks.append(learn_identity(len(columns) - 1, *codes[len(columns) - 1]))
        return Encoding(columns, checks, len(checks), n_rows)

    if len(numbers) == len(columns):  # with no rarities to outweigh, the detector ranks them best
        numbers = list(map(soften, numbers))
    n_partners = min(MOST_PARTNERS, MOST_TRIALS // max(len(numbers), 1) + 2)
    partners = {index: codes[index] for index in kinds["category"][:n_partners]}
    features: list[Check] = []
    joint: list[Check] = []
    for whole in numbers:
        within = learn_range_by_group(whole, values[whole.column], partners)
        if within and orders_rows(values[within.group], values[whole.column]):
            # What a product costs is no sign of anything, so the detector sees what is left.
            features.append(within)
            joint.append(make_room(whole, within))
        else:
            features.append(whole)
            joint += [within] if within else []
    joint += filter(None, (learn_pairs(index, partners) for index in partners))
    features += [check for check in others if _is_telling(check, n_rows)]
    features = features or [*others, *timelines][:1]
    checks = list(dict.fromkeys([*features, *others, *timelines, *joint]))
    notable = _notable(Encoding(columns, checks, len(features), n_rows), values)
    return Encoding(columns, checks, len(features), n_rows, notable)


def _is_telling(check: Check, n_rows: int) -> bool:
    """Return whether a check's feature varies, and by more than the chance in small counts."""
    if isinstance(check, Range):
        return True
    seen = check.shares > 0
    by_chance = check.kind == "category" and is_sparse(seen.sum(), n_rows)
    return bool(check.features[seen].any()) and not by_chance


def _notable(encoding: Encoding, values: Floats) -> float:
    """Return the surprise that few rows pass by chance, however many checks there are.

    Errors gather in a few columns, and chance spreads over all. So the bar rises only if many
    checks each find a few rows, as in a table of word counts.
    """
    least = max(NOTABLE, 1.7 + np.log10(len(encoding.checks)))
    step = max(values.shape[1] // SEARCH_ROWS, 1)
    surprises = encoding.encode(values[:, ::step], surprises=True).surprises
    worst, causes = surprises.max(1), surprises.argmax(1)
    allowed = max(0.02 * len(worst), 30)
    for bar in (least + np.arange(0, 6, 0.25)).round(2):
        if np.minimum(np.bincount(causes[worst > bar]), allowed / 12).sum() <= allowed:
            break
    return float(bar)


def _blank_code(column: Column) -> int | None:
    return column.blank if isinstance(column, CategoryColumn) else None


def _gaps(times: list[int], values: Floats, plain: bool) -> Iterator[Range]:
    """Yield a check on the time from one column to another, where one follows the other."""
    for first, second in combinations(times[:MOST_TIME_PARTNERS], 2):
        both = np.isfinite(values[first]) & np.isfinite(values[second])
        starts, ends = values[first][both], values[second][both]
        if both.sum() >= 10 and _spread(ends - starts) < min(_spread(starts), _spread(ends)) / 2:
            if np.median(ends - starts) < 0:
                first, second = second, first
            with np.errstate(invalid="ignore"):
                gaps = values[second] - values[first]
            yield learn_range(second, gaps, since=first, plain=plain)


def _spread(values: Floats) -> float:
    return float(np.ptp(np.quantile(values, [0.1, 0.9])))


def _cycles(timeline: Range, values: Floats) -> Iterator[Lookup]:
    """Yield checks on the time of day and the day of the week, if the sample goes round them."""
    # The midnight of a stand-in date says nothing about the hours that are kept.
    low, high = timeline.low, timeline.high
    times = values[(low.edge - low.decade <= values) & (values <= high.edge)]
    is_clock = times.min() >= 0 and times.max() <= DAY
    has_time_of_day = _spread(times % DAY) > 0
    days = np.unique(times // DAY)  # on which weekday a month starts is chance
    for kind, is_covered in (
        ("time of day", has_time_of_day and (is_clock or _spread(times) >= 2 * DAY)),
        ("day of week", _spread(times) >= 14 * DAY and np.median(np.diff(days)) <= 7),
    ):
        slots = lookup_codes(kind, times, SLOTS[kind] + 1).astype(np.intp)
        if is_covered and (slots < SLOTS[kind]).any():
            yield learn_cycle(kind, timeline.column, slots[slots < SLOTS[kind]])


def _with_stand_in(check: Check, column: Column, style: Style) -> Check:
    """Give blanks the feature that the detector needs."""
    if isinstance(check, Lookup):
        if style is Style.GAPS and (blank := _blank_code(column)) is not None:
            check.features[0, blank] = np.nan
        return check
    if style in (Style.GAPS, Style.CODES):
        return check
    # In the middle where blanks are common, and as far out as they are surprising where not.
    low, high = check.usual
    return replace(check, stand_in=(low + high) / 2 + (high - low) * max(check.blank - 2, 0))
