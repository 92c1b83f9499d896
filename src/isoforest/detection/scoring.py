"""Scores one batch of a table, and explains some of its rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest._threads import run_chunks
from isoforest.detection.methods import ByClass
from isoforest.model.table import SAVABLE, TableModel
from isoforest.tables.reasons import Reasons, write_class_reasons, write_reasons
from isoforest.tables.source import Frame
from isoforest.tables.values import read_values

CHUNK_CELLS = 1 << 16  # a chunk's values and features stay in the processor's cache


@dataclass(frozen=True)
class Scored:
    """The verdict on a batch. `reasons` has a line for each flagged row, if they were asked for."""

    scores: NDArray[np.float64]
    is_outlier: NDArray[np.bool_]
    reasons: list[str]
    groups: NDArray[np.intp] | None  # each row's tight group or -1, if the model has groups

    def to_arrow(self) -> dict[str, Any]:
        """Return the three columns to add to the batch. An ordinary row's reason is null."""
        import pyarrow as pa

        places = pa.array(np.cumsum(self.is_outlier) - 1, mask=~self.is_outlier)
        return {
            "anomaly_score": pa.array(self.scores),
            "is_outlier": pa.array(self.is_outlier),
            "reason": pa.array(self.reasons, pa.string()).take(places),
        }


def score_batch(
    model: TableModel, batch: Frame, n_jobs: int | None = -1, *, reasons: bool = True
) -> Scored:
    """Score a batch, whose columns are matched to the model's by name."""
    model.encoding.require(set(batch.columns))
    values = read_values(model.encoding.columns, batch, n_jobs)
    scores = np.empty(len(batch))

    def score(start: int, stop: int) -> None:
        scores[start:stop] = model.score_values(values[:, start:stop])

    # scikit-learn's estimators pay for every call, and run their own threads.
    chunk = max(CHUNK_CELLS // len(values), 1024) if model.method in SAVABLE else len(batch) + 1
    run_chunks(score, len(batch), chunk, n_jobs)
    is_outlier = scores > model.threshold
    flagged = np.flatnonzero(is_outlier & reasons)
    lines = explain(model, batch, values, flagged, n_jobs).lines
    return Scored(scores, is_outlier, lines, groups_of(model, values, n_jobs))


def groups_of(
    model: TableModel, values: NDArray[np.float64], n_jobs: int | None = -1
) -> NDArray[np.intp] | None:
    """Return the number of each row's tight group, or -1; None if the model knows of none."""
    if not getattr(model.detector, "n_groups", 0):
        return None
    return model.detector.group_of(model.encoding.encode(values).features, n_jobs)


def explain(
    model: TableModel,
    batch: Frame,
    values: NDArray[np.float64],
    rows: NDArray[np.intp],
    n_jobs: int | None = -1,
) -> Reasons:
    """Return the reasons for some `rows` of a batch, which was read as `values`."""
    if not len(rows):
        return Reasons([], np.empty((0, 0), np.intp))
    values = values[:, rows]
    encoded = model.encoding.encode(values, surprises=True)

    def cells(name: str, at: NDArray[np.intp]) -> list[Any]:
        return batch.get_column(name)[rows[at]].to_list()

    if isinstance(model.detector, ByClass):
        closest = model.detector.closest_class(encoded.features)
        return write_class_reasons(model.encoding, cells, values, encoded, closest)
    contributions = model.detector.explain(encoded.features, n_jobs)
    reasons = write_reasons(model.encoding, cells, values, encoded, contributions)
    groups = groups_of(model, values, n_jobs)
    for row in () if groups is None else np.flatnonzero(groups >= 0):
        reasons.lines[row] += "; one of a group of nearly alike rows"
    return reasons


def explain_all(model: TableModel, rows: Frame, n_jobs: int | None = -1) -> Reasons:
    """Return the reasons for every one of `rows`."""
    values = read_values(model.encoding.columns, rows)
    return explain(model, rows, values, np.arange(len(rows)), n_jobs)
