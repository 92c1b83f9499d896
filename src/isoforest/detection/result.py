"""`detect` and what it returns."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from isoforest._extras import MissingExtraError
from isoforest.detection.fitting import RESULT_COLUMNS, fit_table, sample_size
from isoforest.detection.scan import Scan, highest
from isoforest.detection.scoring import explain_all
from isoforest.model.table import TableModel
from isoforest.report import Group, render_notebook, write_page
from isoforest.tables.sampling import sample_rows
from isoforest.tables.source import Frame, Source, open_table


def detect(
    table: Any,
    *,
    method: str = "auto",
    contamination: float | str = "auto",
    ignore: str | Iterable[str] = (),
    label: str | None = None,
    seed: int = 0,
    n_jobs: int | None = -1,
    day_first: bool | None = None,
    decimal: str | None = None,
) -> "Result":
    """Find the strange rows of a table, and say why they are strange.

    Numbers, dates, categories and blanks are taken as they are written. Ids, row counters and
    free text are left out: see `Result.notes`.

    Parameters
    ----------
    table : data frame, array or path
        A pandas, Polars or Arrow table, rows of numbers, or a file or folder to read in batches.
    method : str
        "auto", "forest", "three-sigma", "gaussian", "multivariate-gaussian", "mahalanobis",
        "chi-square", "pca", "lof", "dbscan", "missing-important" or "proximity".
    contamination : "auto" or float
        The share of rows to flag, from 0 to 0.5. By default, those that stand out.
    ignore : str or sequence of str
        Columns to leave out.
    label : str, optional
        The column of classes for "proximity", which it selects in place of "auto", or the target
        for "missing-important".
    seed : int
        The same seed gives the same result.
    n_jobs : int or None
        How many threads to use; -1 for every core.
    day_first : bool, optional
        How to read 03/04/2024 where no other cell settles it.
    decimal : {".", ","}, optional
        The decimal mark, where no cell settles whether 1.234 has one.

    Returns
    -------
    Result
    """
    source = open_table(table)
    sample, n_rows = sample_rows(source, sample_size(len(source.columns)), seed)
    model = fit_table(
        sample,
        n_rows,
        method=method,
        contamination=contamination,
        ignore=ignore,
        label=label,
        seed=seed,
        n_jobs=n_jobs,
        day_first=day_first,
        decimal=decimal,
    )
    return Result(model, table, source, n_jobs)


@dataclass(frozen=True, eq=False)
class RowGroup(Group):
    """Many rows that are very like each other and unlike the rest, and their positions."""

    rows: NDArray[np.intp] = field(repr=False)


class Result:
    """A table's scores. It refers to the table, or its file, to hand back rows.

    Attributes
    ----------
    scores : ndarray of float
        How strange each row is: higher is stranger.
    is_outlier : ndarray of bool
        Whether each row's score is above `model.threshold`.
    groups : list
        Large sets of rows that are very like each other and unlike the rest, whether flagged or
        not. Each has a `size`, a `description` and the positions of its `rows`.
    model : TableModel
        What was learned, to save or to score other rows with.
    notes : list of str
        The rows and columns that were left out and why, and any spelling that was in doubt.
    """

    def __init__(self, model: TableModel, table: Any, source: Source, n_jobs: int | None) -> None:
        self.model = model
        self._table, self._source = table, source
        self._scan = Scan(model, 10, n_jobs)
        scored = [self._scan.add(batch, reasons=False) for batch in self._source.batches()]
        self.scores = np.concatenate([each.scores for each in scored])
        self.is_outlier = self.scores > model.threshold
        self.notes = [*self._source.notes, *model.notes]
        self.groups: list[RowGroup] = []
        for number, group in self._scan.numbered_groups().items():
            rows = np.flatnonzero(np.concatenate([each.groups == number for each in scored]))
            self.groups.append(RowGroup(group.size, group.description, rows))

    def top(self, n: int = 20) -> Any:
        """Return the `n` strangest rows, the strangest first, as the table's kind of data frame.

        `anomaly_score`, `is_outlier` and `reason` are added. A pandas frame keeps its index; any
        other gains `row`, the position from 0. A name that the table already has gains a "_".
        """
        if n < 0:
            raise ValueError(f"n must be 0 or more, not {n}")
        positions = highest(self.scores, n)
        wanted = np.zeros(len(self.scores), bool)
        wanted[positions] = True
        rows = self._rows(wanted)[np.argsort(np.argsort(positions))]
        reasons = explain_all(self.model, rows, self._scan.n_jobs).lines
        results = self.scores[positions], self.is_outlier[positions], reasons
        added = dict(zip(RESULT_COLUMNS, results, strict=True))
        if not rows.implementation.is_pandas_like():
            added = {"row": positions, **added}
        for name, cells in added.items():
            while name in rows.columns:
                name += "_"
            rows = rows.with_columns(nw.new_series(name, cells, backend=rows.implementation))
        return rows.to_native()

    def inliers(self) -> Any:
        """Return the rows that are not outliers, in the table's own type and order."""
        if isinstance(self._table, np.ndarray):
            return self._table[~self.is_outlier]
        frame = nw.from_native(self._table, eager_only=True, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            return frame[np.flatnonzero(~self.is_outlier)].to_native()
        return self._rows(~self.is_outlier).to_native()

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write a report as one page that works offline. This needs the `plot` extra."""
        is_file = isinstance(self._table, str | os.PathLike)
        if is_file and Path(path).exists() and Path(path).samefile(self._table):
            raise ValueError(f"the report would replace the table itself: {path}")
        write_page(self._scan.report(self._source.name, self._source.notes), path)

    def _rows(self, wanted: NDArray[np.bool_]) -> Frame:
        parts, start = [], 0
        for batch in self._source.batches():
            parts.append(batch[np.flatnonzero(wanted[start : start + len(batch)])])
            start += len(batch)
        if start != len(wanted):
            raise ValueError(f"{self._source.name} has changed since it was scored")
        return nw.concat(parts)

    def __repr__(self) -> str:
        scan = self._scan
        lines = [f"{scan.n_outliers:,} of {scan.n_rows:,} rows are outliers"]
        top = [row for row in scan.top() if row.is_outlier]
        lines += [f"  position {row.position}, score {row.score:.3g}: {row.reason}" for row in top]
        lines += [f"a group of {group.size:,} rows: {group.description}" for group in self.groups]
        return "\n".join(lines + self.notes)

    def _repr_html_(self) -> str | None:
        try:
            return render_notebook(self._scan.report(self._source.name, self._source.notes))
        except MissingExtraError:
            return None
