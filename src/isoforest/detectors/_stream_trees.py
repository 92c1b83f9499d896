"""The trees of a stream: growing them, fencing them, and retiring the oldest.

Trees know nothing beyond the rows that they were grown on: they take a wild value for the highest
that they saw, and never split on a constant column. So each begins with a fence, two splits on a
projection of all the columns, which cut off at once an event far outside its window's range.
"""

from dataclasses import replace
from math import ceil, e
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest._native._draw import draw_uniform
from isoforest._native._fence import fence_terms, fenced
from isoforest.model.forest import NODE_ARRAYS, Forest, Projections
from isoforest.model.growth import Draws, Stream, grow_forest, height_for

LIFETIME = 5  # of a tree, in windows
N_FENCES = LIFETIME + 1  # one for each generation of trees, and the last for the first window's
_MOST_SAMPLES = 256
_RANGE_ROWS = 32  # fewer say too little of a column's range
# How far out the trees' fences stand, in ranges. A cut drawn evenly up to an event x ranges out
# would miss the window with the chance 1 - 1/x, and that share of these lie below x. The last
# stops nothing, so that events beyond all the others can still be told apart.
_MARGINS = np.array([*(10 / np.arange(9, 0, -1)), 1e306])


def renewed(
    old: Forest | None, rows: NDArray[np.float64], n_trees: int, seed: int, generation: int
) -> Forest:
    """Return `old` with its first `n_trees` replaced by ones grown on `rows`, at its end.

    Generation 0 is the first window's, and replaces every tree. A forest with no fences gets none.
    """
    n_rows, width = rows.shape
    n_samples = min(n_rows, _MOST_SAMPLES)
    draws = Draws(seed, 0, n_trees, n_rows, n_samples, False, range(width), width)
    has_fences = old is None or bool(old.projections)
    # The last level tells least, and leaving it out pays for much of a fence's time.
    new = grow_forest(rows, draws, max(height_for(n_samples) - has_fences, 1))
    starts, arrays, fences = new.tree_start, _arrays(new), new.projections
    if has_fences:
        fences = _with_fence(old, rows, seed, generation)
        # A path is 2 longer, as is c(e n), so that the typical score is still 0.5. The half gives
        # the forest of one event the highest score: River's filters learn only what scores less
        # than earlier events did.
        n_samples = ceil(e * (n_samples + 0.5))
        starts, arrays = fenced(
            new, width + _slot(generation), _MARGINS, n_samples, ceil(n_samples / e**0.5)
        )
    if old is not None and generation:
        kept = old.tree_start[n_trees:]
        arrays = [
            np.concatenate([a[kept[0] :], b]) for a, b in zip(_arrays(old), arrays, strict=True)
        ]
        starts = np.concatenate([kept, kept[-1] + starts[1:]]) - kept[0]
    nodes = dict(zip(NODE_ARRAYS, arrays, strict=True))
    return Forest(width, n_samples, starts, **nodes, projections=fences)


def widened(forest: Forest, width: int) -> Forest:
    """Return a forest that scores as this one does, whatever is in some further columns."""
    n_new, (column, centre, weight) = width - forest.n_features, vars(forest.projections).values()
    terms = np.r_[: column.shape[1], np.zeros(n_new, np.intp)]
    padded = column.take(terms, 1), centre.take(terms, 1), np.pad(weight, [(0, 0), (0, n_new)])
    feature = np.where(forest.feature < forest.n_features, forest.feature, forest.feature + n_new)
    return replace(forest, n_features=width, feature=feature, projections=Projections(*padded))


def _with_fence(
    old: Forest | None, rows: NDArray[np.float64], seed: int, generation: int
) -> Projections:
    """Return the projections of `old`, with that of `rows` in a generation's slot."""
    shape = N_FENCES, rows.shape[1]
    tables: list[NDArray[Any]] = (
        [table.copy() for table in vars(old.projections).values()]
        if old
        else [np.zeros(shape, np.int32), np.zeros(shape), np.zeros(shape)]
    )
    if len(rows) >= _RANGE_ROWS:
        signs = np.copysign(1, draw_uniform(seed, Stream.PROJECTIONS, range(1), shape[1])[0] - 0.5)
        _, centre, weight = (table[_slot(generation - 1)] for table in tables)
        before = np.where((weight != 0) & (generation > 0), centre, np.nan)
        # A tree's last event comes this many windows after the middle of its own.
        terms = fence_terms(rows, before, signs, LIFETIME + 1.5)
        for table, part in zip(tables, terms, strict=True):
            table[_slot(generation)] = part
    return Projections(*tables)


def _slot(generation: int) -> int:
    return generation % LIFETIME if generation > 0 else LIFETIME


def _arrays(forest: Forest) -> list[Any]:
    return [getattr(forest, name) for name in NODE_ARRAYS]
