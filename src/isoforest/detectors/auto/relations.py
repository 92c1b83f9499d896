"""Learns what each column should hold, given the few others that predict it best.

A relation is a weighted sum of columns that stays near a constant. A column that nothing predicts
has a relation of its own, which notices a stray value that many other columns would drown.
"""

import numpy as np
from numpy.typing import NDArray

from isoforest._native._auto import TERMS
from isoforest.detectors.auto.columns import (
    LARGEST_ORDINARY,
    LEAST_SPREAD,
    NORMAL_SPREAD,
    for_exact_products,
    quantiles,
)

MOST_ROWS = 2048  # are enough to choose and weigh three predictors
BLOCK = 1024  # relations are sought among this many neighbouring columns
LEAST_GAIN = 0.2  # the share of the remaining variance that a predictor must explain
TOLERANCE = 2.7  # in standard deviations of a relation's sum


def fit_relations(
    values: NDArray[np.float32], ordinary: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], NDArray[np.float64], NDArray[np.float64]]:
    """Return the columns and weights of each relation, and the (2, n_columns) sums it allows."""
    learned = values[ordinary][:MOST_ROWS]
    starts = range(0, values.shape[1], BLOCK)
    blocks = [_regress(learned[:, start : start + BLOCK]) for start in starts]
    terms = np.concatenate([start + block[0] for start, block in zip(starts, blocks, strict=True)])
    weights = np.concatenate([block[1] for block in blocks])

    columns = np.ascontiguousarray(values.T)
    sums = np.zeros_like(columns)
    for term in range(TERMS):
        sums += weights[:, term, None].astype(np.float32) * columns[terms[:, term]]
    low, middle, high = quantiles(sums.T, 0.025, 0.5, 0.975)
    alone = ~weights[:, 1:].any(axis=1)
    least = np.where(alone, NORMAL_SPREAD, LEAST_SPREAD)
    # A fit to few rows suits them better than it will new ones.
    sides = np.maximum(
        np.array([middle - low, high - middle]) / 1.96 * (1 + 15 / len(values)), least
    )
    spread = sides.max(axis=0)
    return terms, weights / spread[:, None], (middle + sides * [[-TOLERANCE], [TOLERANCE]]) / spread


def _regress(values: NDArray[np.float32]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Choose predictors for all columns at once, one at a time, by Gram-Schmidt.

    Row j of each matrix is about the relation of column j. Unused terms have weight 0.
    """
    covariance, counts = _covariance(values)
    own = np.arange(len(covariance))
    terms = np.repeat(own[:, None], TERMS, axis=1)
    weights = np.zeros(terms.shape)
    # Where a column mostly holds one value, its other values would all break the relation.
    active = np.mean(values == 0, axis=0) < 0.5
    weights[:, 0] = active

    # The gain must also exceed what the best of so many columns would reach by chance.
    least_gain = np.maximum(LEAST_GAIN, (8 + 3 * len(own).bit_length()) / counts)
    shared = covariance.copy()  # each column's covariance with what is still unexplained of j
    fresh = np.tile(covariance.diagonal(), (len(own), 1))  # its variance beyond j's predictors
    ridge = 1e-3 * covariance.diagonal() + 1e-6
    earlier: list[tuple[NDArray[np.float64], NDArray[np.float64]]] = []
    for term in range(1, TERMS):
        gains = shared**2 / (np.maximum(fresh, 0) + ridge)
        gains[own[:, None], terms] = 0
        gains[gains <= least_gain * np.maximum(shared.diagonal(), ridge)[:, None]] = 0
        best = gains.argmax(axis=1)
        active &= gains[own, best] > 0
        terms[active, term] = best[active]

        # The part of the new predictor that earlier ones lack: its covariance with each column,
        # and its recipe from the terms.
        direction, recipe = covariance[best], np.zeros(terms.shape)
        recipe[:, term] = 1
        for old_direction, old_recipe in earlier:
            overlap = old_direction[own, best][:, None]
            direction -= overlap * old_direction
            recipe -= overlap * old_recipe
        scale = (active / np.sqrt(np.maximum(fresh[own, best], ridge[best])))[:, None]
        direction, recipe = direction * scale, recipe * scale
        earlier.append((direction, recipe))

        explained = direction.diagonal()[:, None]
        weights -= explained * recipe
        shared -= explained * direction
        fresh -= direction**2
    return terms, weights


def _covariance(values: NDArray[np.float32]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each pair's covariance over the rows that have both, and the number of those rows."""
    grid = for_exact_products(np.nan_to_num(values).astype(np.float64), LARGEST_ORDINARY)
    present = (~np.isnan(values)).astype(np.float64)
    counts = np.maximum(present.T @ present, 1)
    means = grid.T @ present / counts
    return grid.T @ grid / counts - means * means.T, counts
