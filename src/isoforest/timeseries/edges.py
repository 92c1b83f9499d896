"""A log's first and last windows, which it may cover only in part."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from isoforest.columns.arrays import distinct_cells
from isoforest.timeseries.plan import Plan

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

_NEIGHBOURS = 9  # windows that show what is usual beside an edge
_FEWEST_OWN = 3  # of them, for an entity to be compared with itself
_LONGEST_PAUSE = 7 * 86_400e6  # microseconds; an event beyond it has a wrong time


class Completed(NamedTuple):
    """The windows that a log cuts short, as they would be had they gone on in the usual way."""

    rows: Ints  # their positions among all the windows
    table: pa.Table


def complete_edges(table: pa.Table, plan: Plan) -> Completed | None:
    """Complete those of a log's windows that are short of events for lying at its ends, if any.

    A count or an extreme that is already past the usual stays, since more events cannot undo it.
    """
    starts = table["window"].cast(pa.int64()).to_numpy().astype(np.float64)
    moments, heads = np.unique(starts[~np.isnan(starts)], return_index=True)
    rows_of = np.append(heads, np.count_nonzero(~np.isnan(starts)))
    close = np.flatnonzero(np.diff(moments) <= plan.length + _LONGEST_PAUSE)
    if not len(close):
        return None
    first, last = close[0], close[-1] + 1
    inner = np.arange(first + 1, last)
    names = [
        name for name in table.column_names if name not in (plan.entity, "window", "empty_before")
    ]
    measures = {name: table[name].to_numpy().astype(np.float64) for name in names}
    who = np.zeros(len(table), np.intp)
    if plan.entity is not None:
        who = distinct_cells(table[plan.entity])[1].astype(np.intp)

    changed = [np.empty(0, np.intp)]
    for edge, near in (first, inner[:_NEIGHBOURS]), (last, inner[-_NEIGHBOURS:]):
        others = near if len(near) else [first + last - edge]
        own, *beside = (np.arange(rows_of[k], rows_of[k + 1]) for k in (edge, *others))
        if _is_cut_short(measures, own, beside):
            changed.append(_complete(measures, who, own, beside))
    rows = np.concatenate(changed)
    kept = {name: table[name].take(rows) for name in table.column_names}
    whole = pa.table(kept | {name: measures[name][rows] for name in names})
    return Completed(rows, whole) if len(rows) else None


def _is_cut_short(measures: dict[str, Floats], own: Ints, beside: list[Ints]) -> bool:
    """Tell whether a window's events span less time than their gaps can explain."""
    spans = np.nan_to_num(measures["gap_mean"]) * (measures["events"] - 1)
    longest = own[spans[own].argmax()]
    chance = 5 * np.nan_to_num(measures["gap_std"][longest]) / np.sqrt(len(own))
    return bool(spans[longest] + chance < np.median([spans[rows].max() for rows in beside]))


def _complete(measures: dict[str, Floats], who: Ints, own: Ints, beside: list[Ints]) -> Ints:
    """Change the measures of those rows of `own` that are short of events, and return the rows."""
    row_of = np.full((len(beside), who.max() + 1), -1)  # each entity's row in each window
    for places, rows in zip(row_of, beside, strict=True):
        places[who[rows]] = rows
    row_of = row_of[:, who[own]]
    is_known = (row_of >= 0).sum(0) >= min(_FEWEST_OWN, len(beside))
    everyone = np.concatenate(beside)

    def usual(values: Floats) -> Floats:
        theirs = _medians(np.where(row_of >= 0, values[row_of], np.nan))
        return np.where(is_known, theirs, _medians(values[everyone, np.newaxis]))

    is_short = measures["events"][own] < usual(measures["events"])
    rows = own[is_short]
    for name, values in measures.items():
        expected = usual(values)[is_short]
        if name.endswith(("_min", "_max", "_distinct")):
            expected = (np.fmin if name.endswith("_min") else np.fmax)(values[rows], expected)
        values[rows] = expected
    return rows


def _medians(values: Floats) -> Floats:
    """Return each column's lower median, apart from NaN."""
    middles = np.maximum((~np.isnan(values)).sum(0) - 1, 0) // 2
    return np.take_along_axis(np.sort(values, 0), middles[np.newaxis], 0)[0]
