"""Which empty windows get a row. A host's silence is news, but a visitor's is not."""

import numpy as np
from numpy.typing import NDArray

from isoforest.timeseries.periods import count_skipped, window_starts
from isoforest.timeseries.plan import Plan

Ints = NDArray[np.int64]

# Saved models cut their logs by these, so they change only with a new field of the plan.
_USUALLY = 0.5  # the share of windows in which a usually active entity has events
_FEWEST = 3  # windows with events, below which there is no habit to break
_IDLE = 4  # windows with no event at all for each with some; office hours have 3.2


def empty_windows(who: Ints, starts: Ints, plan: Plan, zone: str | None) -> tuple[Ints, Ints]:
    """Return the entity and start of the empty windows to count, given those that have events."""
    moments, places = np.unique(starts, return_inverse=True)
    pauses = count_skipped(moments, plan.length, zone)
    if len(moments) < _FEWEST or np.mean(pauses == 0) < _USUALLY:
        return who[:0], starts[:0]
    counts = np.bincount(who)
    firsts = np.full(len(counts), len(moments))
    np.minimum.at(firsts, who, places)
    is_fleet = len(who) >= _USUALLY * (len(moments) - firsts).sum()
    is_counted = (counts >= _FEWEST) & (is_fleet | (counts >= _USUALLY * len(moments)))

    # Each counted entity has a run of cells, for the windows from its first to the log's last.
    grid = _grid(moments, pauses, plan.length, zone)
    sizes = is_counted * (len(grid) - np.searchsorted(grid, moments.take(firsts, mode="clip")))
    ends = sizes.cumsum()
    plan.check_size(max(ends[-1], len(who)))
    is_empty = np.ones(ends[-1], bool)
    at = np.searchsorted(grid, moments).clip(max=len(grid) - 1)[places]
    is_empty[(ends[who] - len(grid) + at)[is_counted[who] & (grid[at] == starts)]] = False
    # The log may stop partway through its last window, so no silence is taken to start there.
    lasts = ends[sizes > 1] - 1
    is_empty[lasts] &= is_empty[lasts - 1]
    cells = np.flatnonzero(is_empty)
    owners = np.searchsorted(ends, cells, "right")
    return owners, grid[cells - ends[owners]]


def _grid(moments: Ints, pauses: Ints, length: int, zone: str | None) -> Ints:
    """Return the starts of a log's windows: those with events, and those in its shorter pauses.

    A window with only long pauses beside it is left out, since its events have wrong times.
    """
    rising = np.sort(pauses)
    too_long = rising[rising.cumsum() > _IDLE * len(moments)]
    is_short = pauses < too_long[0] if len(too_long) else pauses >= 0
    # Half steps meet every window, though months and the days of a change of the clocks vary.
    n_steps = np.where(is_short & (pauses > 0), 2 * np.diff(moments) // length, 0)
    steps = 1 + np.arange(n_steps.sum()) - (n_steps.cumsum() - n_steps).repeat(n_steps)
    between = window_starts(moments[:-1].repeat(n_steps) + steps * length // 2, length, zone)
    return np.union1d(moments[np.r_[is_short, False] | np.r_[False, is_short]], between)
