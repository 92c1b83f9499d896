"""One pass over a table of any length, which keeps only what a summary of it needs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from isoforest.checks.check import Ints
from isoforest.columns.arrays import cells_of
from isoforest.columns.buffers import take
from isoforest.columns.cells import Cells, Floats
from isoforest.columns.column import Column
from isoforest.columns.names import find_column, match_columns
from isoforest.columns.wording import as_datetimes
from isoforest.detection.groups import describe_group
from isoforest.detection.problems import EXAMPLES, FIRST_ROWS, Problem, Tally
from isoforest.detection.truth import Answers, Evaluation
from isoforest.detection.verdicts import Heeded, Verdict, VerdictsFile, cell_texts, on_problem
from isoforest.io.sampling import key_stream
from isoforest.io.source import Source, batch_rows
from isoforest.model.comparing import Watch
from isoforest.model.findings import Scored
from isoforest.model.scoring import Scoring
from isoforest.model.table import IGNORED, TableModel
from isoforest.report import Group, Report, ReportedProblem, ReportedRow, Rows
from isoforest.timeseries.check import Course
from isoforest.timeseries.judging import JudgedSeries
from isoforest.timeseries.timeline import Followed

REPORTED_ROWS, REPORTED_PROBLEMS, REPORTED_SERIES, PICTURED_ROWS = 100, 50, 8, 5000


class ShownRow(NamedTuple):
    position: int  # in the table, from 0
    score: float
    is_outlier: bool
    reason: str
    causes: list[str]  # the columns that its findings are about, the gravest first
    cells: dict[str, Any]  # all but the ignored
    texts: dict[str, str]  # the cells that the model reads, as a verdicts file holds them


class _Highest:
    """The positions of the `n` highest keys so far, highest first. Of equals, the earlier wins."""

    def __init__(self, n: int) -> None:
        self.n, self.keys, self.positions = n, np.empty(0), np.empty(0, np.intp)

    def offer(self, keys: Floats, start: int) -> Ints:
        """Return the rows of a batch that are now among them."""
        new = np.flatnonzero(keys > self.keys[-1] if len(self.keys) == self.n > 0 else keys == keys)
        joined = np.append(self.keys, keys[new])
        kept = highest(joined, self.n)
        self.keys, self.positions = joined[kept], np.append(self.positions, start + new)[kept]
        return self.positions[self.positions >= start] - start


def highest(keys: Floats, n: int) -> Ints:
    """Return the places of the `n` highest keys, highest first. Of equals, the earlier wins."""
    places = np.arange(len(keys) if n else 0)
    if 0 < n < len(keys):
        places = np.flatnonzero(keys >= np.partition(keys, -n)[-n])
    return places[np.argsort(-keys[places], kind="stable")[:n]]


class Scan:
    """Scores a table's batches in order, in memory that hardly grows with their number.

    With `all_rows` each problem lists all of its rows, and otherwise its first. `watch` gathers
    what it takes to check the table, which is either the fitted one or a new one.
    """

    def __init__(
        self,
        model: TableModel,
        source: Source,
        spelled: Sequence[Column] = (),
        followed: Followed | None = None,
        *,
        top: int = 0,
        pictures: bool = True,
        all_rows: bool = False,
        n_jobs: int | None = -1,
        verdicts: VerdictsFile | None = None,
        truth: str | None = None,
        watch: Literal["fitted", "new"] | None = None,
    ) -> None:
        self._file = verdicts or VerdictsFile(Path("verdicts.csv"))
        self._heeded = Heeded(model, verdicts) if verdicts else None
        model = self._heeded.model if self._heeded else model
        self._answers = Answers(find_column(truth, source.columns)) if truth else None
        self.watch = Watch(model, watch == "fitted") if watch else None
        self.model, self.source, self.n_rows, self.n_outliers = model, source, 0, 0
        self.spelled = spelled or model.encoding.columns
        self._scoring = Scoring(model, n_jobs, followed=followed)
        self._tally = Tally(model, spelled, np.inf if all_rows else FIRST_ROWS)
        self._strangest = _Highest(max(top, REPORTED_ROWS * pictures))
        n_pictured = min(PICTURED_ROWS, batch_rows(len(model.columns)))
        self._sample = _Highest(n_pictured * (pictures or model.has_groups))
        self._group_sizes: Counter[int] = Counter()
        self._rng = key_stream(0)
        self._pieces: list[tuple[Ints, pa.Table, Scored]] = []  # rows that may be shown
        ignored = [it.column for it in model.readings if it.kind == IGNORED]
        hidden = set(match_columns(ignored, source.columns).values())
        self._shown = [name for name in source.columns if name not in hidden]
        self._names = match_columns([it.name for it in model.encoding.columns], source.columns)

    def __iter__(self) -> Iterator[tuple[pa.Table, Scored]]:
        """Score each batch. Every outlier has a finding."""
        for (table, _), unexplained in self._scoring.over(self.source):
            scored = unexplained.explained()
            kept = [self._tally.add(scored), self._strangest.offer(scored.scores, self.n_rows)]
            if self._sample.n:
                kept.append(self._sample.offer(self._rng.random(len(table)), self.n_rows))
            if len(rows := np.unique(np.concatenate(kept))):
                shown = take(table.select(self._shown), rows)
                self._pieces.append((self.n_rows + rows, shown, scored.take(rows)))
            if self._heeded:
                self._heeded.see(scored)
            if self._answers:
                self._answers.add(table, scored.scores)
            if self.watch:
                self.watch.add(scored)
            self.n_rows += len(table)
            self.n_outliers += int(np.count_nonzero(scored.is_outlier))
            if scored.groups is not None:
                sizes = np.bincount(scored.groups + 1)[1:].tolist()
                self._group_sizes += Counter(dict(enumerate(sizes)))
            yield table, scored
        if not self.n_rows:
            raise ValueError(f"{self.source.name} has no rows")

    @property
    def notes(self) -> list[str]:
        """What was skipped, mended or respelled on the way in."""
        return (
            self.source.notes + self._scoring.notes + (self._heeded.notes if self._heeded else [])
        )

    @cached_property
    def evaluation(self) -> Evaluation | None:
        return self._answers.evaluate(self.model.threshold) if self._answers else None

    def problems(self) -> list[Problem]:
        return self._tally.problems()

    def top(self, n: int) -> list[ShownRow]:
        """Return the strangest rows, the strangest first, flagged or not."""
        return self.shown(self._strangest.positions[:n])

    def shown(self, positions: Ints) -> list[ShownRow]:
        """Return rows that are among the strangest, or the examples of a problem."""
        found = {}
        for places, table, scored in self._gather(positions):
            scored, rows = scored.explained(np.ones(len(places), bool)), np.arange(len(places))
            lines = zip(*map(cells_of, table.columns), strict=True)
            for row, objections, line in zip(
                rows.tolist(), scored.objections(rows), lines, strict=True
            ):
                names = [scored.cells.columns[column].name for _, column in objections]
                found[places[row]] = ShownRow(
                    int(places[row]),
                    scored.scores.item(row),
                    bool(scored.is_outlier[row]),
                    scored.reason(row, objections),
                    [self._names[name] for name in names],
                    dict(zip(self._shown, line, strict=True)),
                    cell_texts(scored, row),
                )
        return [found[position] for position in positions]

    @property
    def followed(self) -> Followed | None:
        """What any series made of the whole table."""
        return self._scoring.followed

    def series(self, limit: int) -> list[JudgedSeries]:
        """Return the series of the gravest problems, or else that of the strangest row."""
        if not self.followed:
            return []
        courses = {self.spelled[it.column].name: it for it in self.model.courses}
        wanted = [(it.example, it.columns) for it in self.problems() if it.check == Course.name]
        if not wanted:
            row = int(self.followed.judged.surprise.max(0).argmax())
            place = self.followed.judged.surprise[:, row].argmax()
            wanted = [(row, (list(courses)[place],))]
        entity = self.followed.entity
        found: dict[tuple[str, float], int] = {}
        for row, names in wanted:
            for name in filter(courses.__contains__, names):
                found.setdefault((name, 0 if entity is None else entity[row]), row)
        chosen = [(courses[name], row) for (name, _), row in found.items()][:limit]
        rows = np.unique([row for _, row in chosen])
        scoring = Scoring(self.model, None, False)
        pieces = [scoring.score_batch(it).cells for it in self.source.pick(rows, self.n_rows)]
        places = [(cells, k) for cells in pieces for k in range(len(cells))]
        titled = ((it.title(*places[rows.searchsorted(row)]), it.place, row) for it, row in chosen)
        return [self.followed.one(*each) for each in titled]

    def groups(self) -> dict[int, Group]:
        """Return the tight groups, the largest first, each under its number in `Scored.groups`."""
        if not self._group_sizes:
            return {}
        pieces = [scored for *_, scored in self._gather(self._sample.positions)]
        values = np.concatenate([it.cells.values for it in pieces], axis=1)
        numbers = np.concatenate([it.groups for it in pieces])
        return {
            number: Group(size, describe_group(self.spelled, values, numbers == number))
            for number, size in self._group_sizes.most_common()
        }

    def report(self) -> Report:
        """Return what a page about the table shows."""
        top = self.top(REPORTED_ROWS)
        problems = self.problems()
        return Report(
            title=self.source.name,
            method=self.model.method,
            n_rows=self.n_rows,
            n_outliers=self.n_outliers,
            threshold=self.model.threshold,
            sample=self._pictured(self._sample.positions),
            top=self._pictured(self._strangest.positions[:REPORTED_ROWS]),
            reasons=[row.reason for row in top],
            cells={name: [row.cells[name] for row in top] for name in self._shown},
            problems=[self._reported(problem) for problem in problems[:REPORTED_PROBLEMS]],
            n_problems=len(problems),
            verdicts=[self._lines(row) for row in top],
            verdicts_file=(
                self._file.path.name,
                self._file.lines(self._file.verdicts, self._judged),
            ),
            changes=self.watch.compare().changes if self.watch and self.watch.profile else None,
            evaluation=self.evaluation,
            groups=list(self.groups().values()),
            left_out=self.model.left_out,
            notes=[*self.notes, *self.model.remarks],
            series=self.series(REPORTED_SERIES),
        )

    def _reported(self, problem: Problem) -> ReportedProblem:
        kept = np.concatenate([places for places, *_ in self._pieces])
        rows = [
            *dict.fromkeys([problem.example, *problem.rows[np.isin(problem.rows, kept)][:EXAMPLES]])
        ]
        marked = [self._names[name] for name in problem.columns]
        shown = [
            ReportedRow(it.position + 1, it.reason, it.cells, self._lines(it))
            for it in self.shown(np.array(rows[:EXAMPLES]))
        ]
        lines = self._file.lines(on_problem(problem), self._judged)[1:]
        return ReportedProblem(problem.description, problem.size, marked, shown, lines)

    @cached_property
    def _judged(self) -> list[str]:
        return self._file.columns(self.model)

    def _lines(self, row: ShownRow) -> list[str]:
        return self._file.lines([Verdict("", note=row.reason, cells=row.texts)], self._judged)[1:]

    def _gather(self, positions: Ints) -> Iterator[tuple[Ints, pa.Table, Scored]]:
        for places, table, scored in self._pieces:
            if len(rows := np.flatnonzero(np.isin(places, positions))):
                yield places[rows], take(table, rows), scored.take(rows)

    def _pictured(self, positions: Ints) -> Rows:
        """Return some rows as pictures take them, in the order given."""
        places, _, pieces = zip(*self._gather(positions), strict=True)
        order = np.searchsorted(np.concatenate(places), positions)
        names = [self._names.get(column.name, "") for column in self.model.encoding.columns]
        causes = [
            [names[column] for _, column in objections]
            for it in pieces
            for objections in it.objections(np.arange(len(it.scores)))
        ]
        values = {
            names[k]: np.concatenate([_understood(it.cells, k) for it in pieces])[order]
            for k, column in enumerate(self.model.encoding.columns)
            if column.is_needed
        }
        scores = np.concatenate([it.scores for it in pieces])[order]
        return Rows(positions + 1, scores, values, [causes[k] for k in order])


def _understood(cells: Cells, k: int) -> NDArray[Any]:
    values, kind = cells.values[k], cells.columns[k].kind
    if kind == "category":  # each in one of its spellings
        _, firsts, places = np.unique(values, return_index=True, return_inverse=True)
        known: Any = cells.columns[k]
        texts: Iterable[str | None] = (known.text(values[i]) or cells.text(k, i) for i in firsts)
        return np.array([*texts], object)[places]
    if kind == "time":
        return as_datetimes(values)
    return np.where(np.isinf(values), np.nan, values)
