"""A blank where few cells are blank."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

import numpy as np

from isoforest.checks.check import Check
from isoforest.checks.odds import score_of_few
from isoforest.checks.rules import NOTABLE, Excuse, Rule
from isoforest.columns import wording
from isoforest.columns.cells import Cells

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample


class Blank(Check):
    """Blanks that another column explains, as a cancelled order does its delivery, are excused."""

    name, fault = "blank", "{column} is blank in {rows}"
    is_of_cell = True

    value: float  # what the column reads a blank as
    score: float
    share: float  # of the fitted rows that were blank
    n_rows: int
    excuse: Excuse = Excuse()

    @classmethod
    def fit(cls, sample: "Sample") -> Iterator[Self]:
        for k in sample.of("number", "time", "category", "id"):
            value, is_blank = sample.columns[k].reader.read(None), sample.is_blank(k)
            n_blank = int(np.count_nonzero(is_blank))
            score = score_of_few(n_blank, len(sample))
            excuse = sample.excuse(is_blank, [k]) if score > NOTABLE else None
            counts = {"share": n_blank / len(sample), "n_rows": len(sample)}
            yield cls(column=k, value=value, score=score, **counts, excuse=excuse or Excuse())  # type: ignore[arg-type]

    def rule(self, line: int) -> Rule:
        return Rule("equal", self.column, value=self.value, score=self.score, excuse=self.excuse)

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        return cells.words(column, row), f" ({wording.share_of_rows(self.share, self.n_rows)})"

    def expected(self, cells: Cells, row: int, column: int) -> str:
        return "a value"
