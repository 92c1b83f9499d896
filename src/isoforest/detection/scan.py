"""One pass over a table of any length, which keeps only what a summary of it needs."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from isoforest.detection.scoring import Scored, explain, explain_all, score_batch
from isoforest.model.checks import NONE
from isoforest.model.columns import CategoryColumn, Column
from isoforest.model.table import TableModel
from isoforest.report import Group, Report, Rows
from isoforest.tables.groups import describe_group
from isoforest.tables.sampling import key_stream
from isoforest.tables.source import Frame, batch_rows
from isoforest.tables.values import cells_of, read_values

REPORTED_ROWS = 100
PICTURED_ROWS = 5000


class TopRow(NamedTuple):
    position: int  # in the table, from 0
    score: float
    is_outlier: bool
    reason: str
    cells: dict[str, Any]


class _Highest:
    """The `n` rows with the highest keys so far, highest first. Of equals, the earlier wins."""

    def __init__(self, n: int) -> None:
        self.n = n
        self.rows: Frame
        self.keys, self.scores, self.positions = np.empty(0), np.empty(0), np.empty(0, np.int64)

    def offer(
        self, batch: Frame, keys: NDArray[np.float64], scores: NDArray[np.float64], start: int
    ) -> None:
        new = np.flatnonzero(keys > self.keys[-1] if len(self.keys) == self.n else keys == keys)
        if not len(new):
            return
        new = new[highest(keys[new], self.n)]
        rows = nw.concat([self.rows, batch[new]]) if len(self.keys) else batch[new]
        joined = np.append(self.keys, keys[new])
        kept = highest(joined, self.n)
        self.rows, self.keys = rows[kept], joined[kept]
        self.scores = np.append(self.scores, scores[new])[kept]
        self.positions = np.append(self.positions, start + new)[kept]


def highest(keys: NDArray[np.float64], n: int) -> NDArray[np.intp]:
    """Return the places of the `n` highest keys, highest first. Of equals, the earlier wins."""
    places = np.arange(len(keys))
    if 0 < n < len(keys):
        places = np.flatnonzero(keys >= np.partition(keys, -n)[-n])
    return places[np.argsort(-keys[places], kind="stable")[:n]]


class Scan:
    """Scores a table's batches in order, in memory that does not grow with their number."""

    def __init__(self, model: TableModel, top: int = 20, n_jobs: int | None = -1) -> None:
        self.model, self.n_top, self.n_jobs = model, top, n_jobs
        self.n_rows = self.n_outliers = 0
        self._strangest = _Highest(max(top, REPORTED_ROWS))
        self._sample = _Highest(min(PICTURED_ROWS, batch_rows(len(model.columns))))
        self._group_sizes: Counter[int] = Counter()
        self._rng = key_stream(0)

    def add(self, batch: Frame, *, reasons: bool = True) -> Scored:
        """Score the next batch."""
        scored = score_batch(self.model, batch, self.n_jobs, reasons=reasons)
        self.tally(batch, scored)
        return scored

    def tally(self, batch: Frame, scored: Scored) -> None:
        """Take in the next batch, which is already scored."""
        self._strangest.offer(batch, scored.scores, scored.scores, self.n_rows)
        self._sample.offer(batch, self._rng.random(len(batch)), scored.scores, self.n_rows)
        self.n_rows += len(batch)
        self.n_outliers += int(np.count_nonzero(scored.is_outlier))
        if scored.groups is not None:
            sizes = np.bincount(scored.groups + 1)[1:].tolist()
            self._group_sizes += Counter(dict(enumerate(sizes)))

    def top(self) -> list[TopRow]:
        """Return the strangest rows so far, the strangest first, flagged or not."""
        if not self.n_rows:
            return []
        kept = self._strangest
        rows, scores = kept.rows[: self.n_top], kept.scores.tolist()
        reasons = explain_all(self.model, rows, self.n_jobs).lines
        columns = [cells_of(column) for column in rows.iter_columns()]
        cells = [dict(zip(rows.columns, row, strict=True)) for row in zip(*columns, strict=True)]
        return [
            TopRow(position, score, score > self.model.threshold, reason, row)
            for position, score, reason, row in zip(
                kept.positions.tolist(), scores, reasons, cells, strict=False
            )
        ]

    def groups(self) -> list[Group]:
        """Return the large sets of rows that are very like each other and unlike the rest."""
        return list(self.numbered_groups().values())

    def numbered_groups(self) -> dict[int, Group]:
        """Return `groups`, the largest first, each under its number in `Scored.groups`."""
        if not self._group_sizes:
            return {}
        encoding = self.model.encoding
        values = read_values(encoding.columns, self._sample.rows)
        numbers = self.model.group_of(values)
        return {
            number: Group(size, describe_group(encoding, values, numbers == number))
            for number, size in self._group_sizes.most_common()
        }

    def report(self, title: str, notes: Iterable[str] = ()) -> Report:
        """Return what a page about the rows so far shows. `notes` are the reader's."""
        if not self.n_rows:
            raise ValueError("there are no rows to report on")
        top, reasons = self._describe(self._strangest, -np.inf)
        rows = self._strangest.rows
        return Report(
            title=title,
            method=self.model.method,
            n_rows=self.n_rows,
            n_outliers=self.n_outliers,
            threshold=self.model.threshold,
            sample=self._describe(self._sample, self.model.threshold)[0],
            top=top,
            reasons=reasons,
            cells={name: cells_of(rows.get_column(name)) for name in rows.columns},
            groups=self.groups(),
            left_out=self.model.left_out,
            notes=[*notes, *self.model.doubts],
        )

    def _describe(self, kept: _Highest, floor: float) -> tuple[Rows, list[str]]:
        """Return kept rows as a report takes them, and reasons for those scoring above `floor`."""
        columns, checks = self.model.encoding.columns, self.model.encoding.checks
        values = read_values(columns, kept.rows)
        explained = np.flatnonzero(kept.scores > floor)
        reasons = explain(self.model, kept.rows, values, explained, self.n_jobs)
        causes: list[list[str]] = [[] for _ in kept.scores]
        for row, named in zip(explained, reasons.causes, strict=True):
            causes[row] = [columns[checks[k].column].name for k in named if k != NONE]
        understood = {
            column.name: _understood(column, each, kept.rows)
            for column, each in zip(columns, values, strict=True)
        }
        return Rows(kept.positions + 1, kept.scores, understood, causes), reasons.lines


def _understood(column: Column, values: NDArray[np.float64], rows: Frame) -> NDArray[Any]:
    if isinstance(column, CategoryColumn):
        names = [*column.categories, None]
        texts = [
            names[int(code)] if code < len(column.categories) or cell is None else str(cell)
            for code, cell in zip(values, cells_of(rows.get_column(column.name)), strict=True)
        ]
        return np.array([text or None for text in texts], object)
    if column.kind == "time":
        return (np.where(np.abs(values) < 1e12, values, np.nan) * 1000).astype("M8[ms]")
    return np.where(np.isinf(values), np.nan, values)
