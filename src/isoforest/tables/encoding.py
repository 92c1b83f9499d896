"""Chooses the checks for a table's columns, and which of them give the detector a feature."""

from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from isoforest._checks import lookup_codes
from isoforest.model.checks import NONE, Check, Lookup, Range
from isoforest.model.encoding import Encoding, count_codes
from isoforest.tables.meaning import Meaning
from isoforest.tables.ranges import learn_range, learn_range_by_group, learn_timeline
from isoforest.tables.rarity import learn_identity, learn_pairs, learn_rarity

DAY = 86400
MOST_PARTNERS = 30  # columns of categories that are tried in pairs
MOST_TIME_PARTNERS = 4  # and of times


class Style(Enum):
    """What a detector needs of its features."""

    CHECKED = auto()  # every check, also those that give no feature; blanks are NaN
    GAPS = auto()  # numbers as they are, and NaN for every blank
    FILLED = auto()  # numbers as they are, and no NaN
    CODES = auto()  # numbers as they are, and categories by their code
    COUNTS = auto()  # only the numbers, and no NaN


def learn_encoding(meaning: Meaning, style: Style, *, label_last: bool = False) -> Encoding:
    """Learn the checks. With `label_last`, the last column's code is the last feature."""
    columns, values, n_rows = meaning.columns, meaning.values, len(meaning.values[0])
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
    checks: list[Check] = [*numbers]
    if style is not Style.COUNTS:
        checks += _gaps(kinds["time"], values, plain)
        checks += [check for index in kinds["time"] for check in _cycles(meaning, index)]
        for index in kinds["category"]:
            by_code = style is Style.CODES
            checks.append(
                learn_identity(index, *codes[index])
                if by_code
                else learn_rarity("category", index, *codes[index])
            )
    timelines = [learn_timeline(index, values[index]) for index in kinds["time"]]

    if plain:
        checks = [_with_stand_in(check, meaning, style) for check in checks]
        if not checks and style is not Style.COUNTS:
            checks = [_with_stand_in(check, meaning, style) for check in timelines]
        if not checks:
            raise ValueError("this method needs columns of numbers, and the table has none")
        if label_last:
            checks.append(learn_identity(len(columns) - 1, *codes[len(columns) - 1]))
        return Encoding(columns, checks, len(checks), n_rows)

    partners = {index: codes[index] for index in kinds["category"][:MOST_PARTNERS]}
    joint: list[Check | None] = []
    joint += [learn_range_by_group(check, values[check.column], partners) for check in numbers]
    joint += [learn_pairs(index, partners) for index in partners]
    features = [check for check in checks if _is_telling(check, n_rows)]
    features = features or (checks + timelines)[:1]
    rest = [check for check in (*checks, *timelines, *joint) if check and check not in features]
    return Encoding(columns, features + rest, len(features), n_rows)


def _is_telling(check: Check, n_rows: int) -> bool:
    """Return whether a check's feature varies, and by more than the chance in small counts."""
    if isinstance(check, Range):
        return True
    seen = check.shares > 0
    is_sparse = check.kind == "category" and seen.sum() > max(n_rows / 10, 20)
    return bool(check.features[seen].any()) and not is_sparse


def _gaps(times: list[int], values: list[NDArray[np.float64]], plain: bool) -> Iterator[Range]:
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


def _spread(values: NDArray[np.float64]) -> float:
    return float(np.ptp(np.quantile(values, [0.1, 0.9])))


def _cycles(meaning: Meaning, index: int) -> Iterator[Lookup]:
    """Yield checks on the time of day and the day of the week, if the sample goes round them."""
    values = meaning.values[index]
    times = values[np.isfinite(values)]
    is_clock = times.min() >= 0 and times.max() <= DAY
    has_time_of_day = _spread(times % DAY) > 0
    for kind, is_covered in (
        ("time of day", has_time_of_day and (is_clock or _spread(times) >= 2 * DAY)),
        ("day of week", _spread(times) >= 14 * DAY),
    ):
        if is_covered:
            n_codes = count_codes(meaning.columns, kind, NONE)
            codes = lookup_codes(kind, values, n_codes).astype(np.intp)
            if codes.min() < n_codes - 1:
                yield learn_rarity(kind, index, codes, n_codes)


def _with_stand_in(check: Check, meaning: Meaning, style: Style) -> Check:
    """Give blanks the feature that the detector needs."""
    if isinstance(check, Lookup):
        categories = getattr(meaning.columns[check.column], "categories", [])
        if style is Style.GAPS and "" in categories:
            check.features[0, categories.index("")] = np.nan
        return check
    if style in (Style.GAPS, Style.CODES):
        return check
    # In the middle where blanks are common, and as far out as they are surprising where not.
    low, high = check.usual
    return replace(check, stand_in=(low + high) / 2 + (high - low) * max(check.blank - 2, 0))
