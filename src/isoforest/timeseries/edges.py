"""A log's first and last windows, which it may cover only in part."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from isoforest.columns.arrays import distinct_cells
from isoforest.columns.buffers import from_numpy, take, to_numpy
from isoforest.timeseries.plan import HOUR, MONTH, WEEK, Plan

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

_NEIGHBOURS = 9  # windows that show what is usual beside an edge
_FEWEST_OWN = 3  # of them, for an entity to be compared with itself
_LONGEST_PAUSE = WEEK  # an event beyond it has a wrong time


class Completed(NamedTuple):
    """The windows that a log cuts short, as they would be had they gone on in the usual way."""

    rows: Ints  # their positions among all the windows
    table: pa.Table


def complete_edges(table: pa.Table, plan: Plan, usual: Mapping[str, float]) -> Completed | None:
    """Complete those of a log's windows that are short of events for lying at its ends, if any.

    A count or an extreme that is already past the usual stays, since more events cannot undo it.
    A lone window has no neighbours, and goes by the `usual` measures of a fitted one.
    """
    starts = to_numpy(table["window"])[: len(table) - table["window"].null_count]
    moments, heads = np.unique(starts, return_index=True)
    if len(moments) == 1 and usual:
        own = np.arange(len(starts))
        table = take(table, np.append(own, 0))
        for name in plan.measures:
            values = np.append(_floats(table[name])[:-1], usual.get(name, np.nan))
            table = table.set_column(table.column_names.index(name), name, from_numpy(values))
        return _complete(table, [own, np.array([len(own)])], plan)
    close = np.flatnonzero(np.diff(moments) <= plan.length + _LONGEST_PAUSE)
    if not len(close):
        return None
    first, last = close[0], close[-1] + 1
    inner, heads = range(first + 1, last), np.append(heads, len(starts))
    found = []
    for edge, near in (first, inner[:_NEIGHBOURS]), (last, inner[-_NEIGHBOURS:]):
        rows = [np.arange(heads[k], heads[k + 1]) for k in (edge, *(near or [first + last - edge]))]
        if completed := _complete(table, rows, plan):
            found.append(completed)
    if not found:
        return None
    return Completed(
        np.concatenate([it.rows for it in found]), pa.concat_tables(it.table for it in found)
    )


def _complete(table: pa.Table, rows: list[Ints], plan: Plan) -> Completed | None:
    """Complete the first of some windows, whose `rows` are given, to be like the others."""
    table = take(table, np.concatenate(rows))
    who = distinct_cells(table[plan.entity])[1] if plan.entity else np.zeros(len(table), np.intp)
    places = np.full((len(rows), who.max() + 1), -1)  # of each entity's row in each window
    places[np.arange(len(rows)).repeat([*map(len, rows)]), who] = np.arange(len(who))
    measures = {name: _floats(table[name]) for name in plan.measures}
    n_own = len(rows[0])
    beside = places[1:, who[:n_own]]
    is_known = (beside >= 0).sum(0) >= min(_FEWEST_OWN, len(beside))

    def usual(values: Floats) -> Floats:
        theirs = _medians(np.where(beside >= 0, values[beside], np.nan))
        return np.where(is_known, theirs, _medians(values[n_own:, np.newaxis]))

    short = np.flatnonzero(measures["events"][:n_own] < usual(measures["events"]))
    if not len(short) or not _is_cut_short(measures, np.cumsum([*map(len, rows)]), plan):
        return None
    columns = {name: take(table[name], short) for name in table.column_names}
    for name, values in measures.items():
        expected = usual(values)[short]
        if name.endswith(("_min", "_max", "_distinct")):
            expected = (np.fmin if name.endswith("_min") else np.fmax)(values[short], expected)
        columns[name] = from_numpy(expected)
    return Completed(rows[0][short], pa.table([*columns.values()], [*columns]))


def _is_cut_short(measures: dict[str, Floats], ends: Ints, plan: Plan) -> bool:
    """Tell whether the first window's events span less time than their gaps can explain."""
    spans = np.nan_to_num(measures["gap_mean"]) * (measures["events"] - 1)
    own, *others = np.split(spans, ends[:-1])
    n_active = np.count_nonzero(measures["events"][: len(own)])
    chance = 5 * np.nan_to_num(measures["gap_std"][own.argmax()]) / np.sqrt(n_active or 1)
    if plan.length % MONTH == 0:  # which differ by up to three days
        chance += 72 * HOUR / 1e6
    return bool(own.max() + chance < np.median([it.max() for it in others]))


def _floats(column: pa.ChunkedArray) -> Floats:
    return np.where(to_numpy(column.is_null()), np.nan, to_numpy(column))


def _medians(values: Floats) -> Floats:
    """Return each column's lower median, apart from NaN."""
    middles = np.maximum((~np.isnan(values)).sum(0) - 1, 0) // 2
    return np.take_along_axis(np.sort(values, 0), middles[np.newaxis], 0)[0]
