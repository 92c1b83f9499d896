"""What a report shows, as plain data. Only a series among it grows with the table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest.model.comparing import Change
from isoforest.timeseries.judging import JudgedSeries


@dataclass(frozen=True)
class Rows:
    """Some of a table's rows. Every field has one entry for each of them."""

    numbers: NDArray[np.int64]  # which row of the table, from 1
    scores: NDArray[np.float64]
    # Each column that was scored, as it was understood: floats (NaN for a blank), datetime64
    # (NaT), or objects for categories (None).
    values: Mapping[str, NDArray[Any]]
    # The columns that a row's reason names, the strongest first. Empty for an ordinary row.
    causes: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Group:
    """Many rows that are very like each other and unlike the rest."""

    size: int
    description: str


@dataclass(frozen=True)
class ReportedRow:
    number: int  # from 1
    reason: str
    cells: Mapping[str, object]
    verdict: Sequence[str]  # its lines in a verdicts file, but for their first cell


@dataclass(frozen=True)
class ReportedProblem:
    """Findings with one cause."""

    description: str
    size: int  # in rows
    columns: Sequence[str]  # that are at fault
    rows: Sequence[ReportedRow]  # some of them, the strangest first
    verdict: Sequence[str]


@dataclass(frozen=True)
class Report:
    """The outcome of looking for strange rows in one table."""

    title: str
    method: str
    n_rows: int
    n_outliers: int
    threshold: float
    sample: Rows  # drawn uniformly from the table, or all of a small one
    top: Rows  # the strangest first; they may be in the sample too
    reasons: Sequence[str]  # for each top row
    cells: Mapping[str, Sequence[object]]  # the top rows' cells, in all but ignored columns
    problems: Sequence[ReportedProblem] = ()  # the gravest
    n_problems: int = 0
    verdicts: Sequence[Sequence[str]] = ()  # as in ReportedRow, for each top row
    verdicts_file: tuple[str, Sequence[str]] | None = None  # its name, and the lines that it has
    changes: Sequence[Change] | None = None  # since the fit, if the table is a new one
    evaluation: Any = None  # of the scores, if the table has known answers
    series: Sequence[JudgedSeries] = ()  # the oddest
    groups: Sequence[Group] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)  # why each column was not scored
    notes: Sequence[str] = ()
