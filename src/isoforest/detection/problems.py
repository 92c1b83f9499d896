"""Gathers the findings that share a cause into problems."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import log, log10

import numpy as np

from isoforest.checks.check import Check, Ints
from isoforest.checks.group import Group
from isoforest.checks.range import Range
from isoforest.checks.whole_row import WholeRow
from isoforest.columns.column import Column
from isoforest.columns.wording import counted, listed
from isoforest.model.findings import Part, Scored
from isoforest.model.table import TableModel
from isoforest.timeseries.check import Course

FIRST_ROWS = 200  # of a problem, which are kept where all cannot be
EXAMPLES = 20  # rows of a problem that a report shows
MOST_VALUES = 200  # of a problem, that one verdict on it names
FIRST_EVENTS = 3  # of a column, that come before milder problems of others
SAME_ROWS = 0.8  # the overlap at which two problems are one
CHANCE = 0.05  # that a table with nothing wrong has a row as strange as one that is worth a look


@dataclass(frozen=True, eq=False)
class Problem:
    """Findings with one cause.

    Attributes
    ----------
    key : str
        Names the problem in a verdicts file. It stays the same from one fit to the next.
    check : str
        The check that found it.
    columns : tuple of str
        The column at fault, and then any others that are wrong in the same rows.
    description : str
        A sentence with a count and an example.
    rows : ndarray of int
        The positions of its rows, from 0.
    """

    key: str
    check: str
    columns: tuple[str, ...]
    description: str
    rows: Ints = field(repr=False)
    size: int = field(repr=False)  # how many rows it has, where `rows` are only the first
    example: int = field(repr=False)  # the position of its strangest row
    # Its own key and those of problems that it took in, each with the values that a verdict on it
    # is about. With none, it is about all.
    keys: Mapping[str, Sequence[str]] = field(repr=False)


@dataclass
class _Count:
    """What is known so far of one problem."""

    part: Part
    rows: list[Ints] = field(default_factory=list)
    size: int = 0
    n_flagged: int = 0
    values: dict[bytes, str] = field(default_factory=dict)  # the first few, and their text
    furthest: str = ""  # the text of the cell in its strangest row
    score: float = -np.inf  # that it gives its strangest row, whose position and words follow
    example: int = 0
    words: tuple[str, str, str] = ("", "", "")  # its cell, the remark on that, and its reason
    event: str | None = None  # what happened in that row's series
    entities: set[float] = field(default_factory=set)  # whose series it is in

    @property
    def judged(self) -> list[str]:
        check = self.part.check
        if isinstance(check, Range) and check.is_of_cell:
            return [self.furthest]
        return [*self.values.values()] if check.by_value else []


class Tally:
    """Counts the problems of a table, batch by batch. `spelled` are the columns to quote from."""

    def __init__(
        self, model: TableModel, spelled: Sequence[Column] = (), most_rows: float = np.inf
    ):
        self.model, self.spelled, self.most_rows = (
            model,
            spelled or model.encoding.columns,
            most_rows,
        )
        self._counts: dict[str, _Count] = {}
        self._n_rows = 0

    def add(self, scored: Scored) -> Ints:
        """Take in the next batch. Return the rows that are the first or strangest of a problem."""
        scored = replace(scored, cells=replace(scored.cells, columns=self.spelled))
        shown = [np.empty(0, np.intp)]
        for part in scored.parts():
            count = self._counts.setdefault(part.key, _Count(part))
            rows = part.rows
            scores = scored.scores[rows]
            if count.size < self.most_rows:
                count.rows.append(self._n_rows + rows)
            shown.append(rows[: max(EXAMPLES - count.size, 0)])
            count.size += len(rows)
            count.n_flagged += int((scores > self.model.threshold).sum())
            values = scored.cells.values[part.column, rows]
            room = (MOST_VALUES if part.check.by_value else 2) - len(count.values)
            for place in (
                np.unique(values, return_index=True)[1][:room].tolist() if room > 0 else ()
            ):
                text = scored.cells.text(part.column, rows.item(place))
                count.values[values[place].tobytes()] = text or ""
            if isinstance(part.check, Course):
                count.entities |= part.check.entities(scored.cells, rows)
            if not isinstance(part.check, WholeRow | Group):  # whose findings are the row's score
                excess = scored.findings.scores[part.findings] - self.model.encoding.notable
                scores = self.model.penalty_weight * np.log1p(np.maximum(excess, 0))
            if scores.max() > count.score:
                row = int(rows[scores.argmax()])
                own = part.findings[scored.findings.rows[part.findings] == row]
                speakers, found = self.model.speakers, scored.findings
                reason = scored.reason(
                    row, [(speakers[found.checks[i]], found.columns[i]) for i in own]
                )
                count.words = *part.check.describe(scored.cells, row, part.column), reason
                count.score, count.example = scores.max(), self._n_rows + row
                count.furthest = scored.cells.text(part.column, row) or ""
                if isinstance(part.check, Course):
                    count.event = part.check.headline(scored.cells, row)
                shown.append(np.array([row]))
        self._n_rows += len(scored.scores)
        return np.unique(np.concatenate(shown))

    def problems(self) -> list[Problem]:
        """Return what is worth a look, the gravest first."""
        counts = [it for it in self._counts.values() if it.n_flagged and not self._is_stray(it)]
        if self._is_chance([it for it in counts if isinstance(it.part.check, WholeRow)]):
            counts = [it for it in counts if not isinstance(it.part.check, WholeRow)]
        counts.sort(key=lambda count: -count.score - 2 * log(count.n_flagged))
        merged: list[list[_Count]] = []
        firsts: list[set[int]] = []
        homes: dict[int, list[int]] = {}  # the problems that each row is among the first of
        for count in counts:
            ours = set(np.concatenate(count.rows)[:FIRST_ROWS].tolist())
            near = sorted({k for row in ours for k in homes.get(row, ())})
            same = (k for k in near if len(ours & firsts[k]) >= SAME_ROWS * len(ours | firsts[k]))
            if (k := next(same, None)) is not None:
                merged[k].append(count)
                continue
            for row in ours:
                homes.setdefault(row, []).append(len(merged))
            merged.append([count])
            firsts.append(ours)
        seen: Counter[Check] = Counter()
        later = []  # One series' many events must not hide what else is wrong.
        for first, *_ in merged:
            seen[first.part.check] += 1
            later.append(seen[first.part.check] > FIRST_EVENTS)
        return [self._problem(*merged[k]) for k in np.argsort(later, kind="stable")]

    def _is_stray(self, count: _Count) -> bool:
        """Tell whether an event is one that chance would give to one of so many series."""
        if not (count.event and self.model.series) or len(count.entities) > 2:
            return False
        n_series = len(self.model.series.series.keys) * len(self.model.courses)
        return count.score < self.model.penalty_weight * log(1 + log10(n_series))

    def _is_chance(self, counts: list[_Count]) -> bool:
        """Tell whether the detector flags no more, and no stranger, than a sound table would."""
        if not counts or self.model.ordinary is None or not self.model.penalty_weight:
            return False
        top, bar = self.model.ordinary.p_values(
            [max(it.score for it in counts), self.model.threshold]
        )
        n_flagged, n_expected = sum(it.n_flagged for it in counts), bar * self._n_rows
        return top * self._n_rows > CHANCE and n_flagged <= 2 * n_expected + 3

    def _problem(self, first: _Count, *others: _Count) -> Problem:
        part, (words, remark, reason) = first.part, first.words
        names = [*dict.fromkeys(self.spelled[it.part.column].name for it in (first, *others))]
        rows = counted(first.size, "window" if self.model.windows else "row")
        headline = part.check.fault.format(column=names[0], rows=rows, cause=part.cause)
        if isinstance(part.check, Group):
            description = f"{headline}: {part.check.description}"
        elif first.event:
            n_more = len(first.entities) - 1
            description = first.event + f", and the like in {n_more:,} more series" * (n_more > 0)
        elif first.size == 1:
            description = "; ".join(it.words[2] for it in (first, *others[:2]))
        elif len(first.values) == 1 and part.check.is_of_cell:
            description = f"{names[0]} is {words} in {rows}{remark}"
        else:
            description = f"{headline}, such as {reason.removeprefix(f'{names[0]} ')}"
        if more := names[1 if first.size > 1 or first.event else 3 :]:
            description += f"; also {listed(more, 5)}"
        positions = np.unique(
            np.concatenate([it for count in (first, *others) for it in count.rows])
        )
        keys = {it.part.key: it.judged for it in (first, *others)}
        facts = tuple(names), description, positions, first.size, first.example, keys
        return Problem(part.key, part.check.name, *facts)
