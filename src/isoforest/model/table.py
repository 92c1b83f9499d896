"""A model that scores rows as they stand in a table: checks, a detector and a threshold."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from math import isfinite
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from isoforest.checks.blank import Blank
from isoforest.checks.check import Check, Ints
from isoforest.checks.group import Group
from isoforest.checks.whole_row import WholeRow
from isoforest.columns.cells import Cells, Floats
from isoforest.model.calibration import Calibration
from isoforest.model.encoding import Encoding
from isoforest.model.file import PathName, write_file
from isoforest.model.findings import Scored
from isoforest.model.profile import Profile
from isoforest.model.rows import as_columns, as_record, of_records
from isoforest.model.scoring import Scoring, judge
from isoforest.model.verdicts import Verdicts
from isoforest.timeseries.plan import Plan

if TYPE_CHECKING:
    from isoforest.io.source import Source
    from isoforest.model.comparing import Comparison
    from isoforest.timeseries.timeline import Timeline

# The methods whose detector is plain data, and its class in the module of the same name.
SAVABLE = {"auto": "AutoModel", "forest": "Forest"}
IGNORED = "ignored"  # the kind of a column that the user left out


class Reading(NamedTuple):
    """How one of the fitted table's columns was read."""

    column: str
    kind: str
    why: str


@dataclass(frozen=True, eq=False, repr=False)
class TableModel:
    """What `detect` learned from a table. It never changes, so threads can share it.

    Its methods take a data frame, a path, a dict of columns or a list of dicts. Columns are matched
    by name, in any order, letter case and spacing.

    Attributes
    ----------
    method : str
        The detector's name.
    threshold : float
        Rows that score above this are outliers.
    doubts : tuple of str
        The spellings that the table did not settle, and how they were read.
    """

    method: str
    encoding: Encoding
    detector: Any  # None, or has score, score_one and explain, of the encoding's features
    penalty_weight: float  # a row's score is the detector's, plus this times its worst finding's
    threshold: float
    readings: tuple[Reading, ...] = ()
    doubts: tuple[str, ...] = ()
    groups: tuple[Group, ...] = ()
    windows: Plan | None = None
    ordinary: Calibration | None = None  # of the fitted rows that had no plain fault
    fitted: Calibration | None = None  # of all the fitted rows
    profile: Profile | None = None
    verdicts: Verdicts | None = None
    series: "Timeline | None" = None
    has_twins: bool = False  # and so a verdict knows its row by the ids too

    @property
    def columns(self) -> list[str]:
        """The names of the columns that a row needs. Ids and text are checked if it has them."""
        return [column.name for column in self.encoding.columns if column.is_needed]

    @property
    def optional(self) -> list[str]:
        """The names of the columns in which the fitted rows had blanks."""
        blanks = (it for it in self.encoding.checks if isinstance(it, Blank) and it.share)
        return [self.encoding.columns[check.column].name for check in blanks]

    @property
    def left_out(self) -> dict[str, str]:
        """The columns whose values play no part in a row's score, and why."""
        needed = set(self.columns)
        return {name: why for name, _, why in self.readings if name not in needed}

    @property
    def notes(self) -> tuple[str, ...]:
        """`left_out` and `remarks`, as lines to show."""
        return *(f"left out {name!r}: {why}" for name, why in self.left_out.items()), *self.remarks

    @property
    def remarks(self) -> tuple[str, ...]:
        """What series it found, if any, and `doubts`."""
        return (
            (self.series.note(self.encoding.columns), *self.doubts) if self.series else self.doubts
        )

    def score(self, table: Any, n_jobs: int | None = None) -> Floats:
        """Return each row's anomaly score. A model of windows also takes a log, and cuts it."""
        return np.concatenate([np.empty(0), *(it.scores for it in self._scored(table, n_jobs))])

    def reasons(self, table: Any, n_jobs: int | None = None) -> list[str | None]:
        """Return why each row is an outlier, or None for one that is not."""
        lines: list[str | None] = []
        for scored in self._scored(table, n_jobs):
            rows = np.flatnonzero(scored.is_outlier)
            found = dict(zip(rows.tolist(), scored.explained().reasons(rows), strict=True))
            lines += map(found.get, range(len(scored.scores)))
        return lines

    def p_values(self, table: Any, n_jobs: int | None = None) -> Floats:
        """Return, for each row, the chance that an ordinary one scores at least as high."""
        return calibrated(self.ordinary).p_values(self.score(table, n_jobs))

    def with_contamination(self, share: float) -> "TableModel":
        """Return a model that flags this share of rows like the fitted ones, with no refit."""
        if not 0 <= share <= 0.5:
            raise ValueError(f"contamination must be from 0 to 0.5, not {share!r}")
        return replace(self, threshold=calibrated(self.fitted).share_threshold(share))

    def compare(self, table: Any, max_outliers: float | None = None) -> "Comparison":
        """Return what has changed since the fit, surely and by much: `passed`, and `changes`.

        `max_outliers`, a count or a share, replaces the rules on how many rows may be how strange.
        """
        from isoforest.model.comparing import Watch

        watch = Watch(self)
        for scored in self._scored(table, -1):
            watch.add(scored.explained())
        return watch.compare(max_outliers)

    def learn(
        self, rows: Any, real: ArrayLike, accepted: Mapping[str, Sequence[str]] | None = None
    ) -> "TableModel":
        """Return a model that heeds these verdicts, and no earlier ones. It keeps none of the rows.

        `real` is true for each of `rows` that is a real anomaly. `accepted` has the keys of
        problems that are expected, each with the values that are, or with none if all are.
        """
        from isoforest.model.learning import learned

        return learned(
            self.unlearned, self.unlearned._scored(rows, None, False), real, accepted or {}
        )

    @cached_property
    def unlearned(self) -> "TableModel":
        """The model as it was fitted."""
        if not self.verdicts:
            return self
        from isoforest.model.learning import forgotten

        return forgotten(self)

    def score_one(self, row: Any) -> float:
        """Return the anomaly score of a dict of column values, to the bit as `score` gives it."""
        row = row if type(row) is dict else as_record(self, row)
        if (score := self._plain_score(values := self.encoding.read_one(row))) is None:
            return self._scored_one(row, values).scores.item()
        return score

    def reason_one(self, row: Any) -> str | None:
        """Return why one row is an outlier, or None if it is not."""
        row = row if type(row) is dict else as_record(self, row)
        score = self._plain_score(values := self.encoding.read_one(row))
        if score is not None and score <= self.threshold:
            return None
        scored = self._scored_one(row, values)
        if scored.scores.item() > self.threshold:
            return scored.explained().reasons(_FIRST_ROW)[0]
        return None

    def _plain_score(self, values: Floats | None) -> float | None:
        """Return a row's score, unless it takes more than the checks and the detector."""
        if values is None or self.verdicts or self.series:
            return None
        if self.groups and any(group.holds(values) for group in self.groups):
            return None
        features, penalty = self.encoding.rules.run_one(values)
        return self.detector.score_one(features) + self.penalty_weight * penalty

    def save(self, path: PathName) -> None:
        """Write the model to a file, for `isoforest.load`, `isoforest.Scorer` or the command line.

        The file holds no code, and opens in every later release. It is written whole or not at all.
        """
        write_file(path, type(self).__name__, self.to_state())

    def rows_of(self, source: "Source") -> "Source":
        """Return what is scored of a table: its rows, or the windows of a log."""
        if self.windows is None or self.windows.made(source.columns):
            return source
        from isoforest.timeseries.windows import cut_windows

        windows = cut_windows(source, self.windows)
        if self.profile:
            medians = np.median(self.profile.knots[0], axis=1).tolist()
            names = (column.name for column in self.encoding.columns)
            windows.usual = dict(zip(names, medians, strict=True))
        return windows

    def _scored(self, table: Any, n_jobs: int | None, all_rows: bool = True) -> Iterator[Scored]:
        scoring = Scoring(self, n_jobs, all_rows)
        is_log = self.windows is not None and self.windows.is_log(table)
        if not is_log and (raw := as_columns(self, table)) is not None:
            yield scoring.score(raw, is_whole=all_rows)
            return
        from isoforest.io.source import open_table

        for _, scored in scoring.over(self.rows_of(open_table(table))):
            yield scored

    def _scored_one(self, row: Mapping[Any, Any], values: Floats | None) -> Scored:
        if values is None or self.series:
            return Scoring(self, all_rows=False).score(of_records(self, [row]))
        raw = [None if key is None else (row[key],) for key in self.encoding.keys_of(row)]
        return judge(self, Cells(self.encoding.columns, values[:, np.newaxis], raw))

    @property
    def is_savable(self) -> bool:
        return self.method in SAVABLE

    @cached_property
    def has_groups(self) -> bool:
        """Whether the fitted rows held a large, tight group."""
        return bool(self.groups or getattr(self.detector, "n_groups", 0))

    @cached_property
    def group_numbers(self) -> Ints:
        """The number of each of the detector's own groups, which follow `groups`, and then -1."""
        covered = {own: k for k, group in enumerate(self.groups) for own in group.covers}
        owns = range(getattr(self.detector, "n_groups", 0))
        return np.array([*(covered.get(own, len(self.groups) + own) for own in owns), -1])

    @cached_property
    def speakers(self) -> list[Check]:
        """All that a finding can come from: each check, feature, group and series."""
        features = [WholeRow(column=it.column, feature=it) for it in self.encoding.features]
        return [*self.encoding.checks, *features, *self.groups, *self.courses]

    @cached_property
    def courses(self) -> list[Any]:
        """What speaks for each column's series."""
        if not (timeline := self.series):
            return []
        from isoforest.timeseries.check import Course

        places = enumerate(timeline.layout.columns)
        return [Course(column=column, place=place, timeline=timeline) for place, column in places]

    @cached_property
    def feature_columns(self) -> Ints:
        return np.array([check.column for check in self.encoding.features], np.intp)

    def to_state(self) -> dict[str, Any]:
        """Return the model as arrays and JSON values."""
        if not self.is_savable:
            able = " or ".join(map(repr, SAVABLE))
            raise ValueError(f"a model of the method {self.method!r} cannot be saved: use {able}")
        names = "encoding", "detector", "series", *_OPTIONAL_PARTS
        parts = {name: getattr(self, name) for name in names}
        return {name: None if it is None else it.to_state() for name, it in parts.items()} | {
            "method": self.method,
            "penalty_weight": self.penalty_weight,
            "threshold": self.threshold,
            "readings": [*map(list, self.readings)],
            "has_twins": self.has_twins,
            "doubts": list(self.doubts),
            "groups": [group.to_state() for group in self.groups],
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "TableModel":
        """Rebuild a model, or raise ValueError if `state` is not a sound one."""
        try:
            name = SAVABLE[state["method"]]
            detector_type = getattr(import_module(f"isoforest.model.{state['method']}"), name)
            encoding = Encoding.from_state(state["encoding"])
            series = None
            if state["series"] is not None:  # whose module a service need not load otherwise
                from isoforest.timeseries.timeline import Timeline

                series = Timeline.from_state(state["series"])
            has_detector = series is None or encoding.n_features
            model = cls(
                state["method"],
                encoding,
                detector_type.from_state(state["detector"]) if has_detector else None,
                float(state["penalty_weight"]),
                float(state["threshold"]),
                tuple(Reading(*map(str, reading)) for reading in state["readings"]),
                tuple(map(str, state["doubts"])),
                tuple(Group.from_state(each, len(encoding.columns)) for each in state["groups"]),
                series=series,
                has_twins=bool(state["has_twins"]),
                **{
                    name: None if state[name] is None else part.from_state(state[name])
                    for name, part in _OPTIONAL_PARTS.items()
                },
            )
            if has_detector and model.detector.n_features != encoding.n_features:
                raise ValueError("the table model's checks and detector differ in width")
            if model.profile and len(model.profile.blanks) != len(encoding.columns):
                raise ValueError("the table model's profile does not match its columns")
            # A check whose fields do not fit each other fails now, not in the middle of a table.
            Scoring(model).score([["?"]] * len(encoding.columns))
        except (TypeError, LookupError, ArithmeticError, AttributeError, AssertionError) as error:
            raise ValueError(f"the table model is not valid: {error!r}") from None
        if not isfinite(model.penalty_weight + model.threshold):
            raise ValueError("the table model's threshold or weight is not finite")
        return model

    def __repr__(self) -> str:
        return f"<TableModel: method {self.method!r} on {len(self.columns)} columns>"


_FIRST_ROW = np.zeros(1, np.intp)
_OPTIONAL_PARTS: dict[str, Any] = {
    "windows": Plan,
    "ordinary": Calibration,
    "fitted": Calibration,
    "profile": Profile,
    "verdicts": Verdicts,
}


def calibrated(calibration: Calibration | None) -> Calibration:
    if calibration is None:
        raise ValueError("this model's file, of format version 1, lacks its scores: fit it again")
    return calibration
