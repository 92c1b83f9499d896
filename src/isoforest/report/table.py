"""The table of top rows, ready for a template."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest.report.content import Report, ReportedProblem

MAX_COLUMNS = 60
MAX_CHARACTERS = 200


@dataclass(frozen=True)
class Cell:
    text: str
    rank: int | None  # sorts "$1,450.00" or "3 May" by what it means; None sorts by the text
    is_cause: bool


@dataclass(frozen=True)
class Row:
    number: int
    score: float
    is_outlier: bool
    reason: str
    cells: list[Cell]


@dataclass(frozen=True)
class Table:
    columns: list[str]
    numeric: list[bool]  # for each column, whether it holds numbers
    rows: list[Row]


def tabulate(report: Report) -> Table:
    """Return the top rows. Of a very wide table, the columns that reasons name come first."""
    top = report.top
    mentions = Counter(name for causes in top.causes for name in causes)
    kept = set(sorted(report.cells, key=lambda name: -mentions[name])[:MAX_COLUMNS])
    columns = [name for name in report.cells if name in kept]
    ranks = {name: _ranks(top.values[name]) for name in columns if name in top.values}
    rows = [
        Row(
            number=int(number),
            score=float(score),
            is_outlier=bool(score > report.threshold),
            reason=report.reasons[i],
            cells=[
                Cell(
                    cell_text(report.cells[name][i]),
                    ranks[name][i] if name in ranks else None,
                    name in top.causes[i],
                )
                for name in columns
            ],
        )
        for i, (number, score) in enumerate(zip(top.numbers, top.scores, strict=True))
    ]
    numeric = [name in top.values and top.values[name].dtype.kind == "f" for name in columns]
    return Table(columns, numeric, rows)


def columns_near(problem: ReportedProblem) -> list[str]:
    """Return the columns to show of a problem's rows: those at fault, and as many others as fit."""
    names = list(problem.rows[0].cells)
    kept = set([*dict.fromkeys([*problem.columns, *names])][: MAX_COLUMNS // 3])
    return [name for name in names if name in kept]


def _ranks(values: NDArray[Any]) -> list[int | None]:
    if values.dtype.kind == "O":
        return [None] * len(values)
    ranks = np.unique(values, return_inverse=True)[1]
    return [
        None if blank else int(rank) for rank, blank in zip(ranks, np.isnan(values), strict=True)
    ]


def cell_text(cell: object) -> str:
    if cell is None or (isinstance(cell, float) and np.isnan(cell)):
        return ""
    # A float's last digits are noise, and would make its column twice as wide.
    text = f"{cell:.12g}" if isinstance(cell, float) and not cell.is_integer() else str(cell)
    return text if len(text) <= MAX_CHARACTERS else text[:MAX_CHARACTERS] + "…"
