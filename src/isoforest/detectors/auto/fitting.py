"""Fits each part of an AutoModel on a sample of rows, and chooses the default threshold."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoforest._native import _auto
from isoforest.detectors.auto.anchors import fit_anchors
from isoforest.detectors.auto.columns import fit_limits, fit_scale
from isoforest.detectors.auto.groups import find_groups
from isoforest.detectors.auto.relations import fit_relations
from isoforest.model.auto import AutoModel, layout
from isoforest.model.calibration import Calibration

MOST_ROWS, FEWEST_ROWS, MOST_CELLS = 16_384, 256, 2**22
MISFIT_POINTS = 2.5

# Skewed data has a long tail of scores without having outliers. So between these two scores, only
# the strangest few rows are flagged.
NEVER_FLAGGED, ALWAYS_FLAGGED, FLAGGED_SHARE = 2.7, 4.5, 0.045
MARGIN = 0.01  # between a group and the threshold; wider than the spread of its members' scores

# A fit to few rows for its columns suits them far better than new ones. Between these numbers of
# rows, the threshold is also measured on rows left out.
FEWEST_FOLDED, MOST_FOLDED, FOLDS = 20, 200, 5


class Fit(NamedTuple):
    model: AutoModel
    threshold: float  # the default
    group_columns: list[tuple[int, ...]]  # those that set each of the model's groups apart
    calibration: Calibration


def fit_model(X: Any, rng: np.random.Generator, *, groups: bool = True) -> Fit:
    """Fit a sample of the rows of a matrix. With `groups`, first search it for tight groups."""
    sample = _sample(X, rng)
    centre, spread = fit_scale(sample)
    values = _auto.squash(sample, centre, spread)

    # Tight groups would make each other look ordinary, so the rest is learned without them.
    found, clustered = find_groups(np.nan_to_num(values)) if groups else ([], False)
    flagged, held = np.zeros((2, len(sample)), bool)
    for group in found:
        (held if group.is_large else flagged)[group.members] = True
    loose = ~(flagged | held)
    arrays = _fit_arrays(centre, spread, values[loose], values[~flagged], clustered, rng)
    scores = _model(arrays).score(sample)[loose]
    median, cut, top = np.quantile(scores, [0.5, 1 - FLAGGED_SHARE, 0.985], method="higher")
    baseline = max(median, 0)  # in a wide table, every row earns a few points by chance
    ceiling = ALWAYS_FLAGGED + min(50 / len(scores), 1)  # few rows show little of a long tail
    if FEWEST_FOLDED <= len(scores) < min(MOST_FOLDED, 10 * sample.shape[1]):
        unseen = _scores_when_left_out(sample[loose], clustered, rng)
        cut = max(cut, np.quantile(unseen, 1 - FLAGGED_SHARE))
    threshold = float(np.clip(cut, baseline + NEVER_FLAGGED, baseline + ceiling))

    # A flagged group ranks below the very strangest of the other rows, so as not to bury them.
    below, above = (threshold - MARGIN, threshold - MARGIN), (max(threshold, top) + MARGIN, 1e300)
    arrays["group_centres"] = [group.centre for group in found]
    arrays["group_weights"] = [group.weights for group in found]
    arrays["group_scores"] = [below if group.is_large else above for group in found]
    model = _model(arrays)
    calibration = Calibration.fit(model.score(sample))
    return Fit(model, threshold, [group.columns for group in found], calibration)


def _fit_arrays(
    centre: NDArray[np.float64],
    spread: NDArray[np.float64],
    rest: NDArray[np.float32],
    unflagged: NDArray[np.float32],
    clustered: bool,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """Fit all but the groups, to the squashed rows in no group and those in no flagged one."""
    anchors, distances, usual, unit = fit_anchors(rest, clustered, rng)
    limits, slopes, blank_points = fit_limits(unflagged)
    terms, weights, tolerances = fit_relations(rest, distances)
    return {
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


def _scores_when_left_out(
    rows: NDArray[np.float64], clustered: bool, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Return the scores that rows in random order get from models fitted without them."""
    scores = []
    for fold in np.array_split(np.arange(len(rows)), FOLDS):
        others = np.delete(rows, fold, axis=0)
        centre, spread = fit_scale(others)
        values = _auto.squash(others, centre, spread)
        model = _model(_fit_arrays(centre, spread, values, values, clustered, rng))
        scores.append(model.score(rows[fold]))
    return np.concatenate(scores)


def _sample(X: Any, rng: np.random.Generator) -> NDArray[np.float64]:
    """Return a bounded number of rows in random order."""
    size = np.clip(MOST_CELLS // X.shape[1], FEWEST_ROWS, MOST_ROWS)
    rows = X[rng.choice(X.shape[0], min(size, X.shape[0]), replace=False)]
    return np.ascontiguousarray(rows.toarray() if hasattr(rows, "toarray") else rows, np.float64)


def _model(arrays: dict[str, Any]) -> AutoModel:
    fields = layout(len(arrays["centre"]), len(arrays["group_scores"]))
    return AutoModel(
        {
            name: np.asarray(arrays[name], dtype).reshape(shape)
            for name, (dtype, shape) in fields.items()
        }
    )
