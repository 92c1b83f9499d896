"""Says what has changed in a table since the fit. A change must be both sure and large."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from isoforest.checks.check import Check, Fault
from isoforest.checks.range import Range
from isoforest.checks.rules import NONE
from isoforest.checks.whole_row import WholeRow
from isoforest.columns.cells import Cells
from isoforest.columns.wording import counted, share
from isoforest.model.calibration import Calibration
from isoforest.model.changes import Bar, absent_entities, column_changes, is_sure
from isoforest.model.findings import Scored
from isoforest.timeseries.attendance import find_absence

if TYPE_CHECKING:
    from isoforest.model.table import TableModel

KEPT_CELLS, KEPT_ROWS = 2_000_000, 20_000  # A large change is plain in a sample of this size.
LARGE_SHARE, TIMES = 0.01, 3  # More outliers or findings count from this share, and so many times.
BEYOND_CHANCE = 13.0  # above the threshold: about that of a finding rarer than one in a billion


@dataclass(frozen=True)
class Change:
    """One way in which a table differs from the fitted one.

    Attributes
    ----------
    column : str or None
        None for a change in the rows as a whole.
    description : str
        What it is now, and what it was.
    """

    column: str | None
    description: str
    bars: Sequence[Bar] = field(default=(), repr=False)  # to draw


@dataclass(frozen=True)
class Comparison:
    """What has changed since the fit.

    Attributes
    ----------
    changes : list of Change
    """

    changes: list[Change]

    @property
    def passed(self) -> bool:
        """Whether nothing has."""
        return not self.changes


class _Found(NamedTuple):
    check: Check
    column: int
    cause: str
    example: str


class Watch:
    """Takes in a table's batches, and keeps what it takes to compare it.

    With `as_fitted`, the table is the fitted one, and is held against having nothing wrong.
    """

    def __init__(self, model: "TableModel", as_fitted: bool = False) -> None:
        self.model, self.profile = model, None if as_fitted else model.profile
        self.n_rows = self.n_outliers = 0
        self._room = max(min(KEPT_CELLS // model.encoding.n_lines, KEPT_ROWS), 1000)
        self._kept: list[tuple[np.ndarray, Cells]] = []  # each row with a random key
        self._cutoff, self._rng = 1.0, np.random.default_rng([*b"kept rows"])
        self._found: dict[str, _Found] = {}
        self._sizes: Counter[str] = Counter()
        self._strangest = -np.inf, 0, "", ""  # its score, position, column and reason
        timeline = model.series if self.profile and not model.windows else None
        self._series = timeline.series if timeline and timeline.layout.entity != NONE else None
        self._is_present = np.zeros(len(self._series.keys) if self._series else 0, bool)

    def add(self, scored: Scored) -> None:
        """Take in the next batch, in which every outlier has a finding."""
        for part in scored.parts():
            rows = part.rows[scored.is_outlier[part.rows]]
            self._sizes[part.lasting_key] += len(rows)
            if not len(rows):
                continue
            row = int(rows[scored.scores[rows].argmax()])
            if part.lasting_key not in self._found:
                example = "".join(part.check.describe(scored.cells, row, part.column))
                self._found[part.lasting_key] = _Found(part.check, part.column, part.cause, example)
            # How far out a number is can be beyond all chance. A new name or a slip cannot.
            is_of_degree = isinstance(part.check, Range | WholeRow) or part.check.is_dated
            if is_of_degree and scored.scores[row] > self._strangest[0]:
                name, (reason,) = (
                    scored.cells.columns[part.column].name,
                    scored.reasons(np.array([row])),
                )
                self._strangest = scored.scores[row], self.n_rows + row, name, reason
        self.n_rows += len(scored.scores)
        self.n_outliers += int(scored.is_outlier.sum())
        if self.profile:
            self._sample(scored.cells)
        if self._series:
            self._is_present |= np.isin(self._series.keys, scored.cells.details["series"].entity)

    def _sample(self, cells: Cells) -> None:
        keys = self._rng.random(len(cells))
        if len(rows := np.flatnonzero(keys < self._cutoff)):
            self._kept.append((keys[rows], cells.take(rows)))
        if len(joined := np.concatenate([[], *(it for it, _ in self._kept)])) > self._room:
            self._cutoff = np.partition(joined, self._room)[self._room]
            picked = ((it, np.flatnonzero(it < self._cutoff), cells) for it, cells in self._kept)
            self._kept = [(it[rows], cells.take(rows)) for it, rows, cells in picked if len(rows)]

    def compare(self, max_outliers: float | None = None) -> Comparison:
        """Return the changes. A count or a share for `max_outliers` replaces the rules on rows."""
        if not self.n_rows:
            raise ValueError("the table has no rows")
        changes = []
        if self.profile and self._kept:
            found = column_changes(self.model, self.profile, [cells for _, cells in self._kept])
            changes += [Change(*each) for each in found]
        if self._series:
            time = np.concatenate([cells.details["series"].time for _, cells in self._kept])
            if absence := find_absence(self._series, self._is_present, time):
                changes += [Change(*each) for each in absent_entities(self.model, absence)]
        outliers = f"{counted(self.n_outliers, 'row')} ({share(self.n_outliers / self.n_rows)})"
        if max_outliers is not None:
            if self.n_outliers > max_outliers * (self.n_rows if max_outliers < 1 else 1):
                changes.append(Change(None, f"{outliers} are outliers, which is more than allowed"))
            return Comparison(changes)
        told = {change.column for change in changes}
        changes += [change for change in self._findings() if change.column not in told]
        if not changes:
            changes += self._rows(outliers)
        return Comparison(changes)

    def _findings(self) -> Iterator[Change]:
        for key, (check, column, cause, example) in self._found.items():
            before = self.profile.findings.get(key, 0.0) if self.profile else 0.0
            is_telling = isinstance(check, Fault) or (
                self.profile and not isinstance(check, WholeRow)
            )
            if is_telling and self._has_grown(self._sizes[key], before):
                name, now = self.model.encoding.columns[column].name, self._sizes[key] / self.n_rows
                rows = f"{share(now)} of rows" + (f" (was {share(before)})" if self.profile else "")
                words = check.fault.format(column=name, rows=rows, cause=cause)
                yield Change(name, f"{words}, such as {example}", [Bar("such rows", before, now)])

    def _rows(self, outliers: str) -> Iterator[Change]:
        model = self.model
        calibration = model.fitted if self.profile else model.ordinary
        if calibration is None:  # a file of format version 1, whose thresholds flag up to so many
            before, highest = 0.05, -np.inf
        elif self.profile:
            before, highest = (
                _share_above(calibration, model.threshold),
                calibration.share_threshold(0),
            )
        else:
            before, highest = float(calibration.p_values([model.threshold])[0]), -np.inf
        if self._has_grown(self.n_outliers, before):
            words = f"{outliers} are outliers, where chance explains about {share(before)}"
            yield Change(None, words, [Bar("outliers", before, self.n_outliers / self.n_rows)])
        score, _, column, reason = self._strangest
        if model.method == "auto" and score > max(model.threshold + BEYOND_CHANCE, highest + 1):
            yield Change(column, f"a row is beyond all chance: {reason}")

    def _has_grown(self, count: int, before: float) -> bool:
        n_fitted = self.profile.n_rows if self.profile else 100 * self.n_rows
        is_large = count >= max(LARGE_SHARE, TIMES * before) * self.n_rows
        is_large |= count >= (before + 0.1) * self.n_rows
        return is_large and is_sure(before, n_fitted, count / self.n_rows, self.n_rows)


def _share_above(calibration: Calibration, threshold: float) -> float:
    shares = np.geomspace(1e-6, 1, 200)
    return float(next((it for it in shares if calibration.share_threshold(it) <= threshold), 1))
