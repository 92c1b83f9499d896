"""The pipeline, from a table's cells to its scores and findings. Every entry point runs it."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from isoforest._native._rules import add_penalties
from isoforest._threads import run_chunks
from isoforest.checks.check import Ints
from isoforest.columns.align import find_keys
from isoforest.columns.cells import Cells, Floats
from isoforest.model.findings import Findings, Scored, with_series

if TYPE_CHECKING:
    from isoforest.io.source import Batch, Source
    from isoforest.model.table import TableModel
    from isoforest.timeseries.timeline import Followed

CHUNK_CELLS = 1 << 16  # a chunk's values and features stay in the processor's cache


class Scoring:
    """One pass over one table, whose batches come in order.

    Without `all_rows`, the rows are only some of the table's, and checks that need all are off.
    Series are followed from batch to batch, unless `followed` has them for the whole table.
    """

    def __init__(
        self,
        model: "TableModel",
        n_jobs: int | None = None,
        all_rows: bool = True,
        followed: "Followed | None" = None,
    ) -> None:
        self.model, self.n_jobs, self.followed = model, n_jobs, followed
        self._tracker = model.series.series.start() if model.series else None
        self._n_rows = 0
        encoding = model.encoding
        self._alignment = encoding.alignment()
        self._runs = [
            (encoding.lines[check], check.start())
            for check in encoding.batch_checks
            if all_rows or not check.needs_all_rows
        ]

    @property
    def notes(self) -> list[str]:
        return list(self._alignment.notes)

    def over(self, source: "Source") -> Iterator[tuple["Batch", Scored]]:
        """Score each batch of a table."""
        start, completed = 0, getattr(source, "completed", None)
        if (timeline := self.model.series) and not self.followed:
            self.followed = timeline.follow(
                timeline.layout.read(source, self.model.encoding.columns)
            )
        for batch in source.batches():
            scored = self.score_batch(batch)
            if completed:  # No window that the log cuts short scores higher than it would whole.
                rows = completed.rows - start
                here = np.flatnonzero((rows >= 0) & (rows < len(batch.table)))
                whole = batch._replace(table=completed.table.take(here))
                followed = self.followed and self.followed[..., completed.rows[here]]
                again = Scoring(self.model, None, False, followed)
                _take_lower(scored, rows[here], again.score_batch(whole))
            start += len(batch.table)
            yield batch, scored

    def score_batch(self, batch: "Batch") -> Scored:
        """Score the next Arrow batch."""
        keys = find_keys(self.model.encoding.columns, batch.table.column_names)
        raw = [None if key is None else batch.table[key] for key in keys]
        return self.score(raw, batch.part)

    def score(self, raw: Sequence[Any], part: int = 0, is_whole: bool = False) -> Scored:
        """Score the next batch, or the only one: each column's cells, or None if it is absent."""
        cells = self._alignment.read(raw, part, self.n_jobs)
        for line, run in self._runs:
            cells.values[line] = run(cells)
        start, self._n_rows = self._n_rows, self._n_rows + len(cells)
        if self.followed:
            if self._n_rows > len(self.followed.time):
                raise ValueError("the table has changed while it was read")
            cells.details["series"] = self.followed[..., start : self._n_rows]
        elif timeline := self.model.series:
            tracker = None if is_whole else self._tracker
            cells.details["series"] = timeline.follow(timeline.layout.inputs(cells), tracker)
        return judge(self.model, cells, self.n_jobs)


def judge(model: "TableModel", cells: Cells, n_jobs: int | None = None) -> Scored:
    """Run the checks and the detector on rows that have been read, and combine what they say."""
    encoding, detector, values, n_rows = model.encoding, model.detector, cells.values, len(cells)
    scores = np.zeros(n_rows)
    groups = np.full(n_rows, -1) if model.has_groups else None

    def run(start: int, stop: int) -> Sequence[Any]:
        features, *hits = encoding.rules.run(values, start, stop)
        if detector is not None and stop > start:
            if stop == start + 1:
                scores[start] = detector.score_one(features[0])
            else:
                scores[start:stop] = detector.score(features)
            if groups is not None and len(model.group_numbers) > 1:
                groups[start:stop] = model.group_numbers[detector.group_of(features)]
        return hits

    # scikit-learn's estimators pay for every call, and run their own threads.
    chunk = max(CHUNK_CELLS // len(values), 1024) if model.is_savable else n_rows
    if n_rows <= chunk:
        rows, checks, strengths = run(0, n_rows)
    else:
        found = run_chunks(run, n_rows, chunk, n_jobs)
        rows, checks, strengths = map(np.concatenate, zip(*found, strict=True))
    # Where checks have no weight, they are there for their features alone.
    kept = np.argsort(rows, kind="stable") if model.penalty_weight else rows[:0]
    if groups is not None:
        kept = _settle_groups(model, values, scores, groups, rows, checks, kept)
    findings = Findings(*encoding.blame.settle(rows[kept], checks[kept], strengths[kept]))
    if model.series:
        findings = with_series(model, cells, scores, findings)
    add_penalties(scores, findings.rows, findings.scores, encoding.notable, model.penalty_weight)
    scored = Scored(model, cells, scores, findings, groups)
    return model.verdicts.apply(scored) if model.verdicts else scored


def _settle_groups(
    model: "TableModel",
    values: Floats,
    scores: Floats,
    groups: Ints,
    rows: Ints,
    checks: Ints,
    kept: Ints,
) -> Ints:
    """Number and score the members of groups. Return the hits that being one does not explain."""
    for number, group in enumerate(model.groups):
        members = group.holds(values)
        groups[members] = number
        if group.level is not None:
            scores[members] = group.settle(scores[members])
            traits = {trait.column for trait in group.traits}
            is_trait = np.array([check.column in traits for check in model.encoding.checks])
            kept = kept[~(members[rows[kept]] & is_trait[checks[kept]])]
    return kept


def _take_lower(scored: Scored, rows: Ints, other: Scored) -> None:
    """Give some rows the lower of two scores, and clear those that `other` finds no fault in."""
    is_lower = other.scores < scored.scores[rows]
    scored.scores[rows[is_lower]] = other.scores[is_lower]
    cleared = np.setdiff1d(rows[is_lower], rows[other.findings.rows])
    scored.findings = scored.findings.only(~np.isin(scored.findings.rows, cleared))
