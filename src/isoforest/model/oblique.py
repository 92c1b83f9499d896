"""The pool of random directions behind oblique splits."""

from typing import Any

import numpy as np

from isoforest._native._draw import draw_distinct, draw_uniform
from isoforest.model.forest import Projections
from isoforest.model.growth import Stream

_MIN_PROJECTIONS = 64
_N_TERMS = 3


def draw_projections(sample: Any, seed: int) -> Projections:
    """Draw sparse directions that cover every column, each scaled by its spread in `sample`."""
    n_columns = sample.shape[1]
    pool, n_terms = range(max(n_columns, _MIN_PROJECTIONS)), min(n_columns, _N_TERMS)
    lead = np.array(pool)[:, None]
    others = draw_distinct(seed, Stream.PROJECTIONS, pool, n_terms - 1, n_columns - 1)
    column = (np.hstack([lead, lead + 1 + others]) % n_columns).astype(np.int32)
    # A sum of four uniform numbers is near enough to normal to favour no direction.
    shares = draw_uniform(seed + 1, Stream.PROJECTIONS, pool, 4 * n_terms).reshape(-1, n_terms, 4)
    slope = shares[..., 0] + shares[..., 1] - shares[..., 2] - shares[..., 3]
    centre, spread = _centres_and_spreads(sample)
    return Projections(column, centre[column], slope / spread[column])


def _centres_and_spreads(sample: Any) -> tuple[Any, Any]:
    """Each column's median, and half its middle 80% or, where that is empty, half its range."""
    if hasattr(sample, "tocsc"):
        sample, width = sample.tocsc(), 4096
        starts = range(0, sample.shape[1], width)
        parts = [_centres_and_spreads(sample[:, at : at + width].toarray()) for at in starts]
        return tuple(np.hstack(parts))
    ordered = np.sort(np.where(np.isfinite(sample), sample, np.nan).astype(np.float64), axis=0)
    last = np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0)
    places = (np.array([[0], [0.1], [0.5], [0.9], [1]]) * last).astype(np.intp)
    least, low, centre, high, most = np.nan_to_num(np.take_along_axis(ordered, places, axis=0))
    spread = np.where(high > low, high / 2 - low / 2, most / 2 - least / 2)
    return centre, np.where(spread > 0, np.maximum(spread, 1e-300), 1.0)
