"""Scores one batch of a table, and explains some of its rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest._threads import run_chunks
from isoforest.detection.methods import ByClass
from isoforest.model.table import SAVABLE, TableModel
from isoforest.tables.overlap import map_two_at_once
from isoforest.tables.reasons import Reasons, mention_groups, write_class_reasons, write_reasons
from isoforest.tables.source import Frame
from isoforest.tables.values import cells_of, read_values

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

        flags, lines = pa.array(self.is_outlier), pa.array(self.reasons, pa.string())
        # The same text, with each offset repeated up to the next flagged row.
        _, offsets, text = lines.buffers()
        runs = np.diff(np.flatnonzero(self.is_outlier), prepend=-1, append=len(flags))
        offsets = np.frombuffer(offsets, np.int32, len(lines) + 1).repeat(runs)
        buffers = [flags.buffers()[1], pa.py_buffer(offsets), text]
        return {
            "anomaly_score": pa.array(self.scores),
            "is_outlier": flags,
            "reason": pa.Array.from_buffers(pa.string(), len(flags), buffers),
        }


def score_batches(
    model: TableModel, batches: Iterable[Frame], renames: dict[str, str], reasons: bool
) -> Iterator[tuple[Frame, Scored]]:
    """Yield each batch in turn with its verdict. `renames` gives columns the model's names."""

    def score(batch: Frame) -> tuple[Frame, Scored]:
        return batch, score_batch(model, batch.rename(renames), reasons=reasons)

    # Slow methods stay on the caller's thread, where Ctrl-C reaches them.
    return map_two_at_once(score, batches) if model.method in SAVABLE else map(score, batches)


def score_batch(
    model: TableModel, batch: Frame, n_jobs: int | None = -1, *, reasons: bool = True
) -> Scored:
    """Score a batch, whose columns are matched to the model's by name."""
    model.encoding.require(set(batch.columns))
    values = read_values(model.encoding.columns, batch, n_jobs)
    scores = np.empty(len(batch))
    groups = np.empty(len(batch), np.intp) if model.has_groups else None

    def score(start: int, stop: int) -> None:
        scores[start:stop] = model.score_values(values[:, start:stop])
        if groups is not None:
            groups[start:stop] = model.group_of(values[:, start:stop])

    # scikit-learn's estimators pay for every call, and run their own threads.
    chunk = max(CHUNK_CELLS // len(values), 1024) if model.method in SAVABLE else len(batch) + 1
    run_chunks(score, len(batch), chunk, n_jobs)
    is_outlier = scores > model.threshold
    flagged = np.flatnonzero(is_outlier & reasons)
    return Scored(scores, is_outlier, explain(model, batch, values, flagged, n_jobs).lines, groups)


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
        return cells_of(batch.get_column(name)[rows[at]])

    if isinstance(model.detector, ByClass):
        closest = model.detector.closest_class(encoded.features)
        return write_class_reasons(model.encoding, cells, values, encoded, closest)
    contributions = model.detector.explain(encoded.features, n_jobs)
    reasons = write_reasons(model.encoding, cells, values, encoded, contributions)
    if model.has_groups:
        mention_groups(reasons, model, values, encoded.penalties)
    return reasons


def explain_all(model: TableModel, rows: Frame, n_jobs: int | None = -1) -> Reasons:
    """Return the reasons for every one of `rows`."""
    values = read_values(model.encoding.columns, rows)
    return explain(model, rows, values, np.arange(len(rows)), n_jobs)
