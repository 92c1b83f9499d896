"""Whether a table has about one row for each time, or for each entity and time.

A source that has just reported does not report again until its next step. Orders and events do:
their shortest gaps are the commonest. That shows even in a small sample of a large table.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoforest.columns.column import DAY, HOUR, WEEK, YEAR

Floats = NDArray[np.float64]

# Of the gaps of up to a step, the share that may be under half a step. Random arrivals have 0.4 or
# more. Higher allows more repeated times, and takes more small logs for series.
CROWDED = 0.15
FEWEST_GAPS = 7


class Shape(NamedTuple):
    entity: int | None  # which of the candidates, or None for a single series
    step: float  # the usual seconds between two readings


class Spacing(NamedTuple):
    step: float
    crowded: float  # of the gaps up to about a step, the share under half a step
    regular: float  # the share of readings that come about a step after the one before
    near: int  # how many gaps are of about a step


def find_shape(
    time: Floats,
    candidates: Sequence[Floats],
    head_time: Floats,
    head_candidates: Sequence[Floats],
    n_rows: int,
) -> Shape | None:
    """Return the shape of a table of series, or None for any other table.

    `time` and the `candidates` for the entity come from a uniform sample of the table's `n_rows`,
    and the same with `head_` from its first, consecutive rows.
    """

    def screen(entity: Floats | None, head_entity: Floats | None) -> Spacing | None:
        gaps, n_known = _gaps(entity, time)
        found = spacing(gaps, n_known, share)
        if share == 1 or _refutes(found):
            return found if _is_rhythmic(found) else None
        # The head has every neighbour if the table is in some order, and is a sample if not.
        head = _gaps(*_thin(head_entity, head_time))
        for seen in (spacing(*head), found, spacing(*head, min(len(head_time) / n_rows, 1))):
            if _is_rhythmic(seen) and (gaps < seen.step / 2).sum() <= CROWDED * share * n_known:
                return seen
        return None

    if not len(time):
        return None
    share = min(len(time) / n_rows, 1)
    best, alone = None, screen(None, None)
    for index, entities in enumerate(zip(candidates, head_candidates, strict=True)):
        found = screen(*entities)
        if found is None or (alone and not _interleaved(found, alone)):
            continue
        if best is None or found.regular > best[1].regular + 0.05:
            best = index, found
    if best:
        return Shape(best[0], best[1].step)
    return Shape(None, alone.step) if alone else None


def spacing(gaps: Floats, n_rows: int, share: float = 1.0) -> Spacing:
    """Describe gaps within entities among `n_rows`, a uniform sample of `share` of all rows."""
    apart = gaps[gaps > 0]
    if not len(apart):
        return Spacing(0.0, float(len(gaps) > 0), 0.0, 0)
    # About `share` of the gaps are between true neighbours, and they are the shortest.
    rank = int(share * (len(apart) - 1) / 4)
    short = np.partition(apart, rank)[rank]
    near = gaps[(gaps >= short / 2) & (gaps <= 1.25 * short)]
    n_crowded = int(np.count_nonzero(gaps < short / 2))
    step = float(np.median(gaps[(gaps >= short / 2) & (gaps < 1.75 * short)]))
    n_regular = np.count_nonzero(np.abs(gaps - step) < step / 2)
    regular = min(n_regular / (share * n_rows), 1)
    return Spacing(step, n_crowded / (n_crowded + len(near)), regular, len(near))


def _is_rhythmic(found: Spacing) -> bool:
    """Say whether gaps are a series'. The fewer there are, the more regular they must be."""
    needed = 0.25 + FEWEST_GAPS / (found.near + FEWEST_GAPS)
    return found.near >= FEWEST_GAPS and found.crowded <= CROWDED and found.regular >= needed


def _refutes(found: Spacing) -> bool:
    return found.crowded == 1 or (found.near >= 100 and found.crowded > 2 * CROWDED)


def _gaps(entity: Floats | None, time: Floats) -> tuple[Floats, int]:
    """Return the gaps between each entity's successive times, and how many rows have a time."""
    known = np.isfinite(time) if entity is None else np.isfinite(time) & ~np.isnan(entity)
    time = time[known].clip(-1e300, 1e300)
    if entity is None:
        return np.diff(np.sort(time)), len(time)
    order = np.lexsort((time, entity := entity[known]))
    return np.diff(time[order])[entity[order[1:]] == entity[order[:-1]]], len(time)


def _thin(entity: Floats | None, time: Floats) -> tuple[Floats | None, Floats]:
    """Keep a quarter of the entities if there are many. Any tell as much as the others."""
    if entity is None or len(np.unique(entity[some := entity < 0.25][:2000])) < 500:
        return entity, time
    return entity[some], time[some]


def _interleaved(each: Spacing, together: Spacing) -> bool:
    """Say whether entities take turns in what looks like one series."""
    # The hour or the weekday takes turns too, in a column of its own.
    periods = (DAY, WEEK, YEAR / 12, YEAR)
    is_calendar = together.regular > 0.6 and together.step >= HOUR / 2
    if is_calendar and any(abs(each.step / period - 1) < 0.04 for period in periods):
        return False
    return each.step > 1.5 * together.step and each.regular > 0.7 * together.regular
