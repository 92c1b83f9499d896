"""Fits each part of an AutoModel on a sample of rows, and chooses the default threshold."""

from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoforest._native import _auto
from isoforest.detectors.auto.anchors import fit_anchors, variety
from isoforest.detectors.auto.columns import (
    EDGE,
    HIGH,
    LOW,
    NORMAL_SPREAD,
    Scale,
    find_amounts,
    fit_limits,
    fit_scale,
    has_wild_cell,
    quantiles,
    with_skew,
)
from isoforest.detectors.auto.ferns import N_FERNS, NAT, fit_ferns
from isoforest.detectors.auto.groups import find_groups, outside
from isoforest.detectors.auto.relations import fit_relations
from isoforest.model.auto import AutoModel, layout
from isoforest.model.calibration import Calibration

Floats = NDArray[np.float64]

MOST_ROWS, FEWEST_ROWS, MOST_CELLS = 8192, 256, 2**22  # in the sample
# Rows with more points for distance are left out of the anchors and ferns, and of the whole fit.
# Fewer unmasks more anomalies, and makes more of an ordinary tail look strange.
ORDINARY_POINTS, WILD_POINTS = 1.5, 10.0
# The points for the ferns at their 99th percentile, and for misfit. More flags more.
RARITY_POINTS, MISFIT_POINTS = 3.0, 3.0
# What is added to the units of distance and of rarity, lest rows that hardly differ seem strange.
PER_VARIETY, LEAST_RARITY = 0.23, 0.3 * NAT * N_FERNS
MARGIN = 0.01  # between a group and the threshold; wider than the spread of its members' scores
# A fit suits its own rows better than new ones. Below this many, that is worth further fits,
# unless so many columns make those slow.
MOST_FOLDED, FOLDS = 500, 4


class Fit(NamedTuple):
    model: AutoModel
    threshold: float  # the default
    group_columns: list[tuple[int, ...]]  # those that set each of the model's groups apart
    calibration: Calibration


def fit_model(X: Any, rng: np.random.Generator, *, groups: bool = True) -> Fit:
    """Fit a sample of the rows of a matrix.

    With `groups`, first set aside its tight groups, and rows that a gap in a column cuts off. A
    caller that knows what explains such rows judges them itself.
    """
    sample = _sample(X, rng)
    scale = fit_scale(sample)
    values = _auto.squash(sample, *scale)

    # Such rows would make each other look ordinary, so the rest is learned without them.
    found = find_groups(sample, values) if groups else []
    loose = outside(found, len(sample))
    if groups:
        loose[loose] = ~has_wild_cell(sample[loose], values[loose])
    if not found:  # A group's shape holds only on the scale that it was found on.
        scale = with_skew(scale, find_amounts(sample[loose]))
    held = ~outside([group for group in found if group.is_large], len(sample))
    arrays = _fit_arrays(sample[loose], scale, values[held], rng)
    scores = _model(arrays).score(sample)[loose]
    if FOLDS**2 <= len(scores) < (MOST_FOLDED if X.shape[1] < MOST_FOLDED else FEWEST_ROWS):
        scores = _scores_when_left_out(sample[loose], scale.skew > 0, rng)
    calibration = Calibration.fit(scores)
    threshold = calibration.default_threshold()

    # A flagged group ranks below the very strangest of the other rows, so as not to bury them.
    below, above = (threshold - MARGIN, threshold - MARGIN), (threshold + MARGIN, 1e300)
    arrays["group_centres"] = [group.centre for group in found]
    arrays["group_weights"] = [group.weights for group in found]
    arrays["group_scores"] = [below if group.is_large else above for group in found]
    return Fit(_model(arrays), threshold, [group.columns for group in found], calibration)


def _fit_arrays(
    rows: Floats, scale: Scale, held: NDArray[np.float32], rng: np.random.Generator
) -> dict[str, Any]:
    """Fit all but the groups to `rows`. Limits also admit the `held` squashed rows."""
    values = _auto.squash(rows, *scale)
    levels = _auto.levels_of(values)
    arrays = scale._asdict() | {"step": _auto.LEVEL, "scales": [0, 1, 0, 0, 0]}

    # The strangest rows would vouch for each other, so a first set of anchors picks them out. It
    # goes by lower quantiles, since nearly half of the rows may be wild.
    distances = _model(arrays | {"anchors": fit_anchors(levels, rng)}).isolation(rows)
    usual, unit = _usual(distances, LOW, _least_unit(2 * variety(levels, LOW)))
    ordinary, tame = (distances <= usual + it * unit for it in (ORDINARY_POINTS, WILD_POINTS))

    arrays["anchors"] = fit_anchors(levels[ordinary], rng)
    distances = _model(arrays).isolation(rows)[tame]
    usual, unit = _usual(distances, HIGH, _least_unit(variety(levels[tame], 0.5)))
    # A rarity is bounded, so outliers cannot stretch its unit far, and a rare state is no outlier.
    ferns, rarities = fit_ferns(levels, ordinary, rng)
    usual_rarity, rarity_unit = _usual(rarities[tame], EDGE, LEAST_RARITY)
    arrays["scales"] = [usual, 1 / unit, usual_rarity, RARITY_POINTS / rarity_unit, MISFIT_POINTS]

    limits = fit_limits(np.concatenate([values[tame], held]))
    relations = fit_relations(values[tame], ordinary[tame])
    names = "limits", "slopes", "blank_points", "terms", "weights", "tolerances"
    return arrays | ferns | dict(zip(names, (*limits, *relations), strict=True))


def _least_unit(variety: float) -> float:
    return sqrt(NORMAL_SPREAD**2 + (PER_VARIETY * variety) ** 2)


def _usual(values: Floats, share: float, least: float) -> tuple[float, float]:
    """Return the median, and a unit: the step from it to another quantile, but over `least`."""
    median, other = quantiles(values, 0.5, share)
    return median, sqrt((other - median) ** 2 + least**2)


def _scores_when_left_out(
    rows: Floats, amounts: NDArray[np.bool_], rng: np.random.Generator
) -> Floats:
    """Return the scores that rows in random order get from models fitted without them."""
    scores = []
    for fold in np.array_split(np.arange(len(rows)), FOLDS):
        others = np.delete(rows, fold, axis=0)
        scale = with_skew(fit_scale(others), amounts)
        arrays = _fit_arrays(others, scale, others[:0].astype(np.float32), rng)
        scores.append(_model(arrays).score(rows[fold]))
    return np.concatenate(scores)


def _sample(X: Any, rng: np.random.Generator) -> Floats:
    """Return a bounded number of rows in random order."""
    size = np.clip(MOST_CELLS // X.shape[1], FEWEST_ROWS, MOST_ROWS)
    rows = X[rng.choice(X.shape[0], min(size, X.shape[0]), replace=False)]
    return np.ascontiguousarray(rows.toarray() if hasattr(rows, "toarray") else rows, np.float64)


def _model(arrays: dict[str, Any]) -> AutoModel:
    """Return the model of these arrays. Those that are missing earn no points."""
    n_features, _, n_sets = arrays["anchors"].shape
    n_ferns, n_groups = (len(arrays.get(name, ())) for name in ("fern_cuts", "group_scores"))
    return AutoModel(
        {
            name: np.asarray(arrays[name], dtype).reshape(shape)
            if name in arrays
            else np.zeros(shape, dtype)
            for name, (dtype, shape) in layout(n_features, n_sets, n_ferns, n_groups).items()
        }
    )
