"""What `detect` returns."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from isoforest._extras import MissingExtraError
from isoforest.columns.wording import counted, printable
from isoforest.detection.fitting import readings_table
from isoforest.detection.outputs import FINDINGS, findings_table
from isoforest.detection.reading import RESULT_COLUMNS
from isoforest.detection.scan import Scan, highest
from isoforest.model.findings import Scored
from isoforest.model.scoring import Scoring
from isoforest.report import Group, render_notebook, write_page
from isoforest.timeseries.judging import JudgedSeries

SHOWN_PROBLEMS = 10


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
    problems : list of Problem
        Findings that share a cause, the gravest first. Rows that are only as strange as chance
        would make some are no problem.
    groups : list
        Large sets of rows that are very like each other and unlike the rest, whether flagged or
        not. Each has a `size`, a `description` and the positions of its `rows`.
    model : TableModel
        What was learned, to save or to score other rows with.
    evaluation : Evaluation or None
        How well the scores find the known answers, if `truth` names them.
    notes : list of str
        The rows and columns that were left out and why, and any spelling that was in doubt.
    """

    def __init__(self, table: Any, scan: Scan) -> None:
        self.model, self._spelled = scan.model, scan.spelled
        self._table, self._source, self._scan = table, scan.source, scan
        self._found: list[tuple[NDArray[np.intp], Scored]] = []  # the rows that have findings
        groups: list[Any] = []
        scores, start = [], 0
        for _, scored in self._scan:
            rows = np.unique(scored.findings.rows)
            self._found.append((start + rows, scored.take(rows)))
            scores.append(scored.scores)
            groups.append(scored.groups)
            start += len(scored.scores)
        self.scores = np.concatenate(scores)
        self.is_outlier = self.scores > self.model.threshold
        self.problems = self._scan.problems()
        self.evaluation = scan.evaluation
        self.notes = [*self._scan.notes, *self.model.notes]
        self.groups = [
            RowGroup(
                group.size, group.description, np.flatnonzero(np.concatenate(groups) == number)
            )
            for number, group in self._scan.groups().items()
        ]

    @property
    def columns(self) -> Any:
        """A table of how each column was read: `column`, `kind` and `why`."""
        return self._source.native(readings_table(self.model.readings))

    @cached_property
    def p_values(self) -> NDArray[np.float64]:
        """For each row, the chance that an ordinary one scores at least as high."""
        assert self.model.ordinary
        return self.model.ordinary.p_values(self.scores)

    def findings(self) -> Any:
        """Return a table with a line for each cell that a check objects to, flagged row or not.

        It has `row`, the position from 0; `column`; `check`; `score`; `value` and `expected`, as
        text; and `problem`, the key of the problem that it is a part of.
        """
        tables = [findings_table(scored, rows, self._spelled) for rows, scored in self._found]
        table = pa.concat_tables([FINDINGS.empty_table(), *tables])
        merged = {key: problem.key for problem in self.problems for key in problem.keys}
        keys = pa.array([merged.get(key, key) for key in table["problem"].to_pylist()], pa.string())
        return self._source.native(table.set_column(len(FINDINGS) - 1, "problem", keys))

    def top(self, n: int = 20) -> Any:
        """Return the `n` strangest rows, the strangest first, as the table's kind of data frame.

        `anomaly_score`, `is_outlier` and `reason` are added. A pandas frame keeps its index; any
        other gains `row`, the position from 0. A name that the table already has gains a "_".
        """
        if n < 0:
            raise ValueError(f"n must be 0 or more, not {n}")
        positions = highest(self.scores, n)
        import narwhals as nw

        rows = nw.from_native(self._source.rows(positions, len(self.scores)), eager_only=True)
        results = self.scores[positions], self.is_outlier[positions], self._reasons(positions)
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
        return self._source.rows(np.flatnonzero(~self.is_outlier), len(self.scores))

    def series(self, limit: int = 12) -> list[JudgedSeries]:
        """Return the oddest series, if the table holds any, as `isoforest.plots.series` draws them.

        Each has a `title`, and for each reading its `time`, `values`, `low`, `high` and `flagged`.
        """
        return self._scan.series(limit)

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write a report as one page that works offline. This needs the `plot` extra."""
        write_page(self._scan.report(), path)

    def _reasons(self, positions: NDArray[np.intp]) -> list[str]:
        lines: dict[int, str] = {}
        for places, scored in self._found:
            rows = np.flatnonzero(np.isin(places, positions))
            lines.update(zip(places[rows].tolist(), scored.reasons(rows), strict=True))
        # No check objects to the others, so it is for the detector to say what is least usual.
        others = np.setdiff1d(positions, list(lines))
        followed = self._scan.followed and self._scan.followed[..., others]
        scoring, said = Scoring(self.model, None, False, followed), []
        for batch in self._source.pick(others, len(self.scores)) if len(others) else ():
            rows = np.arange(len(batch.table))
            said += scoring.score_batch(batch).explained(rows >= 0).reasons(rows)
        lines.update(zip(others.tolist(), said, strict=True))
        return [lines[position] for position in positions.tolist()]

    def __repr__(self) -> str:
        found = counted(len(self.problems), "problem") if self.problems else "no problems"
        lines = [f"{found}; {self.is_outlier.sum():,} of {len(self.scores):,} rows are outliers"]
        for problem in self.problems[:SHOWN_PROBLEMS]:
            lines.append(f"  {problem.description} [position {problem.example}]")
        if len(self.problems) > SHOWN_PROBLEMS:
            lines.append(f"  and {len(self.problems) - SHOWN_PROBLEMS:,} more in `problems`")
        lines += [f"a group of {group.size:,} rows: {group.description}" for group in self.groups]
        lines += str(self.evaluation or "").splitlines()
        return "\n".join(map(printable, lines + self.notes))

    def _repr_html_(self) -> str | None:
        try:
            return render_notebook(self._scan.report())
        except MissingExtraError:
            return None
