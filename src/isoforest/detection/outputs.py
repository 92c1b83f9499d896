"""Scores, reasons and findings as Arrow columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from isoforest.columns.buffers import from_numpy, from_texts
from isoforest.columns.column import Column
from isoforest.model.findings import Scored

FINDINGS = pa.schema(
    {
        "row": pa.int64(),
        "column": pa.string(),
        "check": pa.string(),
        "score": pa.float64(),
        "value": pa.string(),
        "expected": pa.string(),
        "problem": pa.string(),
    }
)


def result_arrays(scored: Scored) -> dict[str, pa.Array]:
    """Return the three columns to add to a batch. An ordinary row's reason is null."""
    rows = np.flatnonzero(scored.is_outlier)
    # The reasons' text as it is, with each offset repeated up to the next outlier.
    _, offsets, text = from_texts(scored.reasons(rows)).buffers()
    flags, n_rows = from_numpy(scored.is_outlier), len(scored.scores)
    offsets = np.frombuffer(offsets, np.int32).repeat(np.diff(rows, prepend=-1, append=n_rows))
    reasons = pa.Array.from_buffers(
        pa.string(), n_rows, [flags.buffers()[1], pa.py_buffer(offsets), text]
    )
    return {"anomaly_score": from_numpy(scored.scores), "is_outlier": flags, "reason": reasons}


def findings_table(
    scored: Scored, positions: np.ndarray, spelled: Sequence[Column] = ()
) -> pa.Table:
    """Return a line for each finding of some rows, which are at `positions` in their table."""
    found, speakers = scored.findings, scored.model.speakers
    cells = replace(scored.cells, columns=spelled or scored.cells.columns)
    keys = np.empty(len(found.rows), object)
    for part in scored.parts():
        keys[part.findings] = part.key
    each = [*zip(found.rows.tolist(), found.columns.tolist(), found.checks.tolist(), strict=True)]
    columns = [
        positions[found.rows],
        [cells.columns[column].name for _, column, _ in each],
        [speakers[check].name for *_, check in each],
        found.scores,
        [cells.text(column, row) for row, column, _ in each],
        [speakers[check].expected(cells, row, column) for row, column, check in each],
        keys,
    ]
    return pa.table(columns, schema=FINDINGS)
