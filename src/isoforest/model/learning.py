"""How a table model learns from verdicts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from isoforest.columns.cells import Floats
from isoforest.model.correction import checked_verdicts, learned_forest
from isoforest.model.findings import Scored, key_name
from isoforest.model.table import TableModel, calibrated
from isoforest.model.verdicts import Verdicts, row_hashes


def learned(
    model: TableModel,
    judged: Iterable[Scored],
    real: ArrayLike,
    accepted: Mapping[str, Sequence[str]],
) -> TableModel:
    """Return a model without verdicts as it is with those on some rows, which it has scored."""
    calibrated(model.ordinary)
    pieces = list(judged)
    values = np.concatenate(
        [np.empty((model.encoding.n_lines, 0)), *(it.cells.values for it in pieces)], axis=1
    )
    scores = np.concatenate([np.empty(0), *(it.scores for it in pieces)])
    known_by = [row_hashes(it.cells, model.has_twins) for it in pieces]
    hashes = np.concatenate([np.empty(0, np.uint64), *known_by])
    is_real = checked_verdicts(real, len(scores))
    if not len(scores) and not accepted:
        return model
    readers = {key_name(column.name): column.reader for column in model.encoding.columns}
    known = {
        key: np.array([reader.read(text) for text in texts] if all(texts) else [])
        for key, texts in accepted.items()
        if (reader := readers.get(key.partition(":")[2].partition(":")[0]))
    }
    verdicts = Verdicts(
        np.unique(hashes[is_real]), np.unique(hashes[~is_real]), known, model.threshold
    )
    features = np.ascontiguousarray(model.encoding.features_of(values))
    detector, threshold = _taught(model, model.threshold, features, is_real, scores)
    return replace(model, detector=detector, threshold=threshold, verdicts=verdicts)


def forgotten(model: TableModel) -> TableModel:
    """Return a model as it was before its verdicts."""
    assert model.verdicts
    nothing = np.empty((0, model.encoding.n_features)), np.empty(0, bool), np.empty(0)
    detector, threshold = _taught(model, model.verdicts.threshold, *nothing)
    return replace(model, detector=detector, threshold=threshold, verdicts=None)


def _taught(
    model: TableModel, threshold: float, features: Floats, real: Any, scores: Floats
) -> tuple[Any, float]:
    if model.method == "forest":
        return learned_forest(model.detector, features, real, threshold)
    if model.method == "auto" and model.detector:
        return model.detector.learned(features, real, threshold, scores)
    return model.detector, threshold  # The others heed only the very rows that were judged.
