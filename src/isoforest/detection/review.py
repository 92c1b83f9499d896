"""Going through a table's problems and strangest rows, and learning from each answer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from isoforest.checks.check import Ints
from isoforest.columns.cells import Cells
from isoforest.columns.column import Column
from isoforest.detection.problems import Problem, Tally
from isoforest.detection.scan import highest
from isoforest.detection.verdicts import Heeded, Verdict, VerdictsFile, cell_texts, on_problem
from isoforest.io.source import Source
from isoforest.model.findings import Scored
from isoforest.model.scoring import Scoring, judge
from isoforest.model.table import TableModel
from isoforest.model.verdicts import row_hashes

ALL_KEPT = 150_000  # rows, which are ranked again after each answer. Of later ones, the strangest.
LATER_SHARE, MOST_KEPT = 0.01, 300_000
ORDINARY_ROWS = 2000  # among which one is sought to show beside a strange one


class Question(NamedTuple):
    position: int  # of its row in the table
    reason: str
    problem: Problem | None  # that the row stands for
    cells: dict[str, str]
    ordinary: dict[str, str]  # the cells of an ordinary row that is otherwise like it
    causes: list[str]
    about_all: list[Verdict]  # the lines for a verdict on its whole problem
    identity: int


class Review:
    """Each answer is written to the file before the next question is asked."""

    def __init__(
        self, model: TableModel, source: Source, spelled: Sequence[Column], file: VerdictsFile
    ) -> None:
        self._plain, self._spelled, self.file = model, spelled, file
        self._heeded = Heeded(model, file)
        self._pieces: list[Cells] = []
        positions, start, n_kept = [], 0, 0
        for _, scored in Scoring(model, -1).over(source):
            self._heeded.see(scored.explained())
            rows = np.arange(len(scored.scores))
            if start >= ALL_KEPT:
                wanted = max(round(LATER_SHARE * len(rows)), int(scored.is_outlier.sum()))
                rows = np.sort(highest(scored.scores, wanted if n_kept < MOST_KEPT else 100))
            self._pieces.append(scored.cells.take(rows))
            positions.append(start + rows)
            start, n_kept = start + len(scored.scores), n_kept + len(rows)
        self.notes = self._heeded.notes
        self._positions = np.concatenate(positions)
        self._starts = np.cumsum([0, *map(len, self._pieces)])
        self._hashes = np.concatenate([row_hashes(it, model.has_twins) for it in self._pieces])
        self._history: list[tuple[int, set[object]]] = []  # the file's length and what was skipped
        self._skipped: set[object] = set()

    @property
    def counts(self) -> tuple[int, int]:
        """How many rows have a verdict, and how many of those are real."""
        verdicts = [it.is_real for it in self.file.verdicts if not it.problem]
        return len(verdicts) - verdicts.count(None), verdicts.count(True)

    def question(self) -> Question | None:
        """Return the gravest problem, or else the strangest row, that has no verdict yet."""
        model = self._heeded.model
        pieces = [judge(model, cells, -1).explained() for cells in self._pieces]
        tally = Tally(model, self._spelled)
        for scored in pieces:
            tally.add(scored)
        scores = np.concatenate([scored.scores for scored in pieces])
        done = {*self._heeded.hashes, *self._skipped}
        is_open = ~np.isin(self._hashes, [it for it in done if isinstance(it, int)])
        done |= {it.problem for it in self.file.verdicts if it.is_real}
        problems, chosen, row = tally.problems(), None, None
        for problem in problems:
            if problem.check == "whole_row":  # whose rows may each be strange for its own reason
                continue
            if problem.key in done:
                is_open[problem.rows] = False
            elif chosen is None and len(rows := problem.rows[is_open[problem.rows]]):
                chosen, row = problem, int(rows[scores[rows].argmax()])
        if row is None:
            if not is_open.any():
                return None
            row = int(np.where(is_open, scores, -np.inf).argmax())
            chosen = next((problem for problem in problems if row in problem.rows), None)
        return self._about(pieces, scores, row, chosen)

    def answer(self, question: Question, is_real: bool, for_all: bool = False) -> None:
        word, problem = "real" if is_real else "fine", question.problem
        lines = [Verdict(word, note=question.reason, cells=question.cells)]
        if for_all or (is_real and problem and problem.check != "whole_row"):
            lines += [line._replace(verdict=word) for line in question.about_all]
        self._history.append((len(self.file.verdicts), set(self._skipped)))
        self._store(self.file.verdicts + lines)

    def skip(self, question: Question) -> None:
        self._history.append((len(self.file.verdicts), set(self._skipped)))
        is_one = not question.problem or question.problem.check == "whole_row"
        self._skipped.add(question.identity if is_one else question.problem.key)  # type: ignore[union-attr]

    def undo(self) -> bool:
        """Take back the last answer of this run, if there is one."""
        if not self._history:
            return False
        length, self._skipped = self._history.pop()
        if length < len(self.file.verdicts):
            self._store(self.file.verdicts[:length])
        return True

    def _store(self, verdicts: list[Verdict]) -> None:
        self.file.verdicts = verdicts
        self.file.write(self._plain)
        self._heeded = Heeded(self._plain, self.file)

    def _about(
        self, pieces: list[Scored], scores: np.ndarray, row: int, problem: Problem | None
    ) -> Question:
        k = int(np.searchsorted(self._starts, row, "right")) - 1
        first: Ints = np.zeros(1, np.intp)
        scored = pieces[k].take(first + row - self._starts[k]).explained(np.ones(1, bool))
        scored = replace(scored, cells=replace(scored.cells, columns=self._spelled))
        (objections,) = scored.objections(first)
        causes = [column for _, column in objections]

        # Of ordinary rows, the one that agrees with it best in the other columns.
        own = scores[: self._starts[1]]
        rows = np.flatnonzero(own <= np.median(own))[:ORDINARY_ROWS]
        others = [j for j, it in enumerate(self._spelled) if it.is_needed and j not in causes]
        values, target = pieces[0].cells.values[:, rows][others], scored.cells.values[others]
        with np.errstate(invalid="ignore"):
            gaps = np.nan_to_num(np.abs(values - target))
        is_category = np.array([self._spelled[j].kind == "category" for j in others], bool)
        gaps[is_category] = gaps[is_category] > 0
        alike = rows[
            (gaps / np.maximum(np.median(gaps, 1, keepdims=True), 1e-9)).clip(0, 1).sum(0).argmin()
        ]
        return Question(
            int(self._positions[row]),
            scored.reason(0, objections),
            problem,
            cell_texts(scored, 0),
            cell_texts(pieces[0], int(alike)),
            [self._spelled[column].name for column in causes],
            on_problem(problem) if problem else [],
            int(self._hashes[row]),
        )
