"""The default method: AutoDetector and the checks, with a table's own threshold and floods."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from isoforest.detectors.auto.fitting import fit_model
from isoforest.model.auto import AutoModel
from isoforest.model.checks import NONE, Lookup
from isoforest.model.columns import Column
from isoforest.model.encoding import Encoding
from isoforest.model.floods import Flood, have_all
from isoforest.model.table import TableModel
from isoforest.tables.encoding import Style, learn_encoding
from isoforest.tables.floods import Found, find_floods, thin_out
from isoforest.tables.groups import describe_group

PENALTY_WEIGHT = 8.0  # in units of AutoDetector's score
CHANCE_SHARE, BEYOND_CHANCE = 0.004, 7.5  # of ordinary rows that may be flagged, until this score
MARGIN = 0.01  # between a flood and the threshold


def fit_default(columns: Sequence[Column], values: NDArray[np.float64], seed: int) -> TableModel:
    """Fit the method "auto" to a sample's values, in the shape (n_columns, n_rows)."""
    rng = np.random.default_rng(seed)
    is_mixed = any(column.kind != "number" for column in columns)
    floods = find_floods(columns, values, rng) if is_mixed else []
    learned = values[:, thin_out(floods, values, rng)] if floods else values
    encoding = learn_encoding(columns, learned, Style.CHECKED)
    encoding, detector, threshold = _fit_auto(encoding, learned, bool(floods), seed)
    model = TableModel("auto", encoding, detector, PENALTY_WEIGHT, threshold)
    return replace(model, floods=tuple(_flood(found, model, values) for found in floods))


def _fit_auto(
    encoding: Encoding, values: NDArray[np.float64], has_floods: bool, seed: int
) -> tuple[Encoding, AutoModel, float]:
    """Fit AutoDetector without its estimator, since importing scikit-learn outlasts most runs."""
    features, _, penalties = encoding.encode(values)
    detector, threshold, *_ = fit_model(features, np.random.default_rng(seed))
    given = encoding.checks[: encoding.n_features]
    plain = [check for check in given if check.group == NONE]
    if detector.n_groups and not has_floods and 0 < len(plain) < len(given):
        # Totals less their product's price bunch at two units and three, which is no flood.
        checks = list(dict.fromkeys([*plain, *encoding.checks]))
        encoding = Encoding(encoding.columns, checks, len(plain), encoding.n_rows, encoding.notable)
        return _fit_auto(encoding, values, has_floods, seed)
    if any(isinstance(check, Lookup) for check in given):
        ordinary = features[penalties <= np.median(penalties)]
        detector, threshold = _stricter(detector, threshold, ordinary)
    return encoding, detector, threshold


def _stricter(
    detector: AutoModel, threshold: float, features: NDArray[np.float64]
) -> tuple[AutoModel, float]:
    """Raise the threshold above the rows that merely hold several uncommon categories."""
    scores = detector.score(features[:: max(len(features) // 8000, 1)])
    median, cut = np.quantile(scores, [0.5, 1 - CHANCE_SHARE])
    rise = max(float(min(cut, max(median, 0) + BEYOND_CHANCE)) - threshold, 0.0)
    # A tight group's scores are set just above or below the threshold, and so move with it.
    state = detector.to_state()
    state["group_scores"] = state["group_scores"] + rise
    return AutoModel.from_state(state), threshold + rise


def _flood(found: Found, model: TableModel, values: NDArray[np.float64]) -> Flood:
    """Set a flood's scores at about the threshold, so that it does not bury lone outliers."""
    level = model.threshold + (-MARGIN if found.is_large else MARGIN)
    members, own = have_all(found.traits, values), model.group_of(values)
    covers = [k for k in np.unique(own[own >= 0]).tolist() if members[own == k].mean() > 0.5]
    description = describe_group(model.encoding, values, members)
    return Flood(found.traits, description, level if found.is_strange else None, covers)
