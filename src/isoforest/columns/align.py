"""Lines a table up with a model's columns: their names, decimal marks and orders of dates."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from isoforest._native._cells import Reader
from isoforest._threads import run_chunks
from isoforest.columns.cells import Cells, Floats, is_arrow, read_column
from isoforest.columns.column import ABSENT, Column
from isoforest.columns.names import match_columns

# For a kind of column, the field that says how it is written, and words for each of its values.
SPELLINGS: dict[str, tuple[str, dict[Any, str]]] = {
    "number": ("decimal", {".": "a decimal point", ",": "a decimal comma"}),
    "time": ("day_first", {False: "the month first", True: "the day first"}),
}
MANY_UNREAD = 0.2  # the share of a column beyond which unreadable cells are no mere slips
FEW_UNREAD = 0.02  # and that below which no other spelling is tried
THREADED_CELLS = 100_000


def find_keys(columns: Sequence[Column], names: Collection[Any]) -> list[Any]:
    """Return which of a table's `names` is each column's, or None for one that it may lack."""
    keys = {str(name): name for name in names}
    found = match_columns([column.name for column in columns], keys)
    if missing := [repr(it.name) for it in columns if it.is_needed and it.name not in found]:
        many = "s" if len(missing) > 1 else ""
        raise ValueError(f"the model needs the missing column{many} {', '.join(missing)}")
    return [keys[found[column.name]] if column.name in found else None for column in columns]


class Alignment:
    """Reads one table's batches in order, each file in its own spelling.

    `extras` are further readers of some columns. Their values follow the columns', and
    `n_spare` lines of zeros follow those.
    """

    def __init__(
        self, columns: Sequence[Column], extras: Sequence[tuple[int, Reader]] = (), n_spare: int = 0
    ) -> None:
        self.notes: dict[str, None] = {}
        self._fitted, self._extras, self._n_spare = columns, extras, n_spare
        self._percentages = [k for k, it in enumerate(columns) if getattr(it, "shares", False)]
        self._begin(0)

    def _begin(self, part: int) -> None:
        self._part, self._columns = part, list(self._fitted)
        self._n_rows, self._n_unread = 0, np.zeros(len(self._fitted))
        self._are_shares: dict[int, bool] = {}

    def read(self, raw: Sequence[Any], part: int = 0, n_jobs: int | None = None) -> Cells:
        """Read the next batch: each column's cells, or None where the table lacks it."""
        if part != self._part:
            self._begin(part)
        n_columns = len(self._columns)
        lengths = {len(cells) for cells in raw if cells is not None}
        if len(lengths) > 1:
            raise ValueError("the columns differ in length")
        values = np.empty((n_columns + len(self._extras) + self._n_spare, max(lengths, default=0)))
        values[n_columns:] = 0
        further: dict[int, list[tuple[Reader, Floats]]] = {}
        for line, (k, reader) in enumerate(self._extras, n_columns):
            further.setdefault(k, []).append((reader, values[line]))

        def read(start: int, stop: int) -> None:
            for k in range(start, stop):
                readers, outs = [self._columns[k].reader], [values[k]]
                for reader, out in further.get(k, ()):
                    readers.append(reader)
                    outs.append(out)
                if raw[k] is None:
                    values[k] = ABSENT
                else:
                    read_column(readers, raw[k], outs)

        if values.size > THREADED_CELLS:
            run_chunks(read, n_columns, 1 + THREADED_CELLS // (4 * values.shape[1]), n_jobs)
        else:
            read(0, n_columns)
        for k in self._percentages:
            self._scale_shares(k, raw[k], values[k])
        self._n_rows += values.shape[1]
        if (unread := np.isinf(values[:n_columns])).any():
            self._n_unread += unread.sum(1)
            for kind in SPELLINGS:
                self._respell(kind, raw, values)
        return Cells(self._fitted, values, raw)

    def _scale_shares(self, k: int, cells: Any, values: Floats) -> None:
        """Read a sheet's 0.055 as the 5.5% of the fitted text, if a file's first cells say so."""
        if is_arrow(cells) and str(cells.type) == "double":
            sizes = np.abs(values[np.isfinite(values) & (values != 0)])
            if k not in self._are_shares and len(sizes) >= 10:
                self._are_shares[k] = bool(np.mean(sizes <= 1) > 0.9)
            if self._are_shares.get(k):
                values[:] = np.round(100 * values, 10)
                name = self._columns[k].name
                self.notes[f"unlike the fitted table, {name!r} has 0.05 for 5%"] = None

    def _respell(self, kind: str, raw: Sequence[Any], values: Floats) -> None:
        """Take up another spelling if it mends a column that much of the file fails in."""
        ours = [k for k, column in enumerate(self._columns) if column.kind == kind]
        unread = {k: np.count_nonzero(np.isinf(values[k])) for k in ours}
        failing = [
            k
            for k in ours
            if unread[k]
            and self._n_unread[k] > MANY_UNREAD * self._n_rows * np.mean(~np.isnan(values[k]))
        ]
        plenty = max(FEW_UNREAD * values.shape[1], 10)
        suspects = failing or [k for k in ours if unread[k] > plenty]
        setting, choices = SPELLINGS[kind]
        order = [*choices] if suspects else []
        if suspects and kind == "time":  # Dates with dots have the day first.
            cell = raw[suspects[0]][int(np.isinf(values[suspects[0]]).argmax())]
            order.sort(reverse=bool(re.match(r"\s*\d+\.", str(cell))))
        for choice in order:
            others = {k: replace(self._columns[k], **{setting: choice}) for k in ours}
            tried = {k: values[k].copy() for k in ours}
            for k in (k for k in ours if others[k] != self._columns[k]):
                read_column([others[k].reader], raw[k], [tried[k]])
            left = {k: np.count_nonzero(np.isinf(tried[k])) for k in ours}
            mended = [k for k in failing if left[k] < unread[k] / 10]
            # In a row or two, one cell against the others is a slip.
            gained = sum(unread[k] - left[k] for k in mended)
            if not (mended and (gained > 3 or all(left[k] <= unread[k] for k in ours))):
                # Few cells may show the spelling, or many be damaged, if next to none deny it.
                lost = sum(np.count_nonzero(np.isinf(tried[k]) > np.isinf(values[k])) for k in ours)
                mended = [k for k in ours if unread[k] - left[k] > max(plenty, left[k], 10 * lost)]
            if mended:
                for k in (k for k in ours if left[k] <= unread[k]):  # A file is written one way.
                    self._columns[k], values[k] = others[k], tried[k]
                self._n_unread[ours] = 0
                name = others[mended[0]].name
                self.notes[f"unlike the fitted table, {name!r} has {choices[choice]}"] = None
                return
