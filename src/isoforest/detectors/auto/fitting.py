"""Fits each part of an AutoModel on a sample of rows, and chooses the default threshold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest import _auto
from isoforest.detectors.auto.anchors import fit_anchors
from isoforest.detectors.auto.columns import fit_limits, fit_scale
from isoforest.detectors.auto.groups import find_groups
from isoforest.detectors.auto.relations import fit_relations
from isoforest.model.auto import AutoModel, layout

MOST_ROWS, FEWEST_ROWS, MOST_CELLS = 16_384, 256, 2**22
MISFIT_POINTS = 2.5

# Skewed data has a long tail of scores without having outliers. So between these two scores, only
# the strangest few rows are flagged.
NEVER_FLAGGED, ALWAYS_FLAGGED, FLAGGED_SHARE = 2.7, 4.5, 0.045
MARGIN = 0.01  # between a group and the threshold; wider than the spread of its members' scores


def fit_model(
    X: NDArray[np.floating], rng: np.random.Generator
) -> tuple[AutoModel, float, list[tuple[int, ...]]]:
    """Return a model, its default threshold, and the columns that set each of its groups apart."""
    sample = _sample(X, rng)
    centre, spread = fit_scale(sample)
    values = _auto.squash(sample, centre, spread)

    # Tight groups would make each other look ordinary, so the rest is learned without them.
    groups, clustered = find_groups(np.nan_to_num(values))
    flagged, held = np.zeros((2, len(sample)), bool)
    for group in groups:
        (held if group.is_large else flagged)[group.members] = True
    rest = values[~(flagged | held)]
    anchors, distances, usual, unit = fit_anchors(rest, clustered, rng)
    limits, slopes, blank_points = fit_limits(values[~flagged])
    terms, weights, tolerances = fit_relations(rest, distances)

    arrays = {
        "centre": centre,
        "spread": spread,
        "anchors": anchors,
        "calibration": [usual, 1 / unit, MISFIT_POINTS],
        "limits": limits,
        "slopes": slopes,
        "blank_points": blank_points,
        "terms": terms,
        "weights": weights,
        "tolerances": tolerances,
        "group_centres": [],
        "group_weights": [],
        "group_scores": [],
    }
    scores = _model(arrays).score(sample)[~(flagged | held)]
    median, cut, top = np.quantile(scores, [0.5, 1 - FLAGGED_SHARE, 0.985], method="higher")
    baseline = max(median, 0)  # in a wide table, every row earns a few points by chance
    ceiling = ALWAYS_FLAGGED + min(50 / len(scores), 1)  # few rows show little of a long tail
    threshold = float(np.clip(cut, baseline + NEVER_FLAGGED, baseline + ceiling))

    # A flagged group ranks below the very strangest of the other rows, so as not to bury them.
    below, above = (threshold - MARGIN, threshold - MARGIN), (max(threshold, top) + MARGIN, 1e300)
    arrays["group_centres"] = [group.centre for group in groups]
    arrays["group_weights"] = [group.weights for group in groups]
    arrays["group_scores"] = [below if group.is_large else above for group in groups]
    return _model(arrays), threshold, [group.columns for group in groups]


def _sample(X: NDArray[np.floating], rng: np.random.Generator) -> NDArray[np.float64]:
    """Return a bounded number of rows in random order."""
    size = np.clip(MOST_CELLS // X.shape[1], FEWEST_ROWS, MOST_ROWS)
    rows = rng.choice(len(X), min(size, len(X)), replace=False)
    return np.ascontiguousarray(X[rows], np.float64)


def _model(arrays: dict[str, Any]) -> AutoModel:
    fields = layout(len(arrays["centre"]), len(arrays["group_scores"]))
    return AutoModel(
        {
            name: np.asarray(arrays[name], dtype).reshape(shape)
            for name, (dtype, shape) in fields.items()
        }
    )
