"""A batch's scores and findings, and the reasons that are made from them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from isoforest._native._findings import strongest
from isoforest.checks.blank import Blank
from isoforest.checks.check import Check, Fault, Ints, Mask
from isoforest.checks.group import IN_GROUP, Group
from isoforest.checks.range import Range
from isoforest.checks.whole_row import WholeRow
from isoforest.columns.cells import Cells, Floats
from isoforest.columns.names import words_of

if TYPE_CHECKING:
    from isoforest.model.table import TableModel

MOST_CAUSES = 3  # that a reason names
LEAST_PART = 0.5  # of the greatest part in a row's score, for another column to be named
ODD_IN_ROW = " (ordinary, but not with the rest of the row)"
ODD_TOGETHER = " (each is ordinary, but the combination is odd)"

Objection = tuple[Check, int]  # with the column that it is about


class Findings(NamedTuple):
    """Each is one check's objection to one cell. They are sorted by row."""

    rows: Ints
    checks: Ints  # places in the model's `speakers`
    columns: Ints
    scores: Floats

    def only(self, which: Mask | Ints) -> "Findings":
        return Findings._make(array[which] for array in self)

    def plus(self, *others: "Findings") -> "Findings":
        if len(filled := [it for it in (self, *others) if len(it.rows)]) < 2:
            return filled[0] if filled else self
        joined = Findings(*map(np.concatenate, zip(*filled, strict=True)))
        return joined.only(np.argsort(joined.rows, kind="stable"))


class Part(NamedTuple):
    """The findings of one problem in one batch."""

    key: str
    check: Check
    column: int
    cause: str
    rows: Ints
    findings: Ints  # their places among the batch's

    @property
    def lasting_key(self) -> str:
        """What the like of it is known by in another table."""
        return self.key.removesuffix(f":{self.cause}") if self.check.is_dated else self.key


def key_name(column: str) -> str:
    """Return what stands for a column in a problem's key, however next month's file spells it."""
    return words_of(column).replace(" ", "_") or column.replace(":", "")


def with_series(model: "TableModel", cells: Cells, scores: Floats, found: Findings) -> Findings:
    """Raise scores by how odd readings are. A series speaks for a cell with no plain fault."""
    from isoforest.timeseries.judging import FLAGGED

    timeline, speakers = model.series, model.speakers
    assert timeline
    judged, columns = cells.details["series"].judged, np.array(timeline.layout.columns)
    surprise = judged.surprise.astype(np.float64)
    np.maximum(scores, timeline.scores(surprise.max(0)), out=scores)
    is_odd = surprise > FLAGGED
    kept = np.ones(len(found.rows), bool)
    for place, column in enumerate(columns.tolist() if len(kept) else ()):
        ours = np.flatnonzero(found.columns == column)
        for number in np.unique(found.checks[ours]).tolist():
            same = ours[found.checks[ours] == number]
            if isinstance(speakers[number], Fault):
                is_odd[place, found.rows[same]] = False
            elif type(speakers[number]) is Range and column in timeline.alone:
                kept[same] = np.isnan(judged.expected[place, found.rows[same]])
            else:
                kept[same] = ~is_odd[place, found.rows[same]]
    rows, places = np.divmod(np.flatnonzero(is_odd.T), len(columns))
    strengths = surprise[places, rows] - FLAGGED + model.encoding.notable
    first = len(speakers) - len(columns)
    return found.only(kept).plus(Findings(rows, first + places, columns[places], strengths))


@dataclass(slots=True)
class Scored:
    """What a model makes of some rows."""

    model: "TableModel"
    cells: Cells
    scores: Floats
    findings: Findings
    groups: Ints | None  # each row's tight group or -1, if the model has groups
    accepted: Sequence[str] = ()  # the problems that verdicts have cleared of some findings

    @property
    def is_outlier(self) -> Mask:
        return self.scores > self.model.threshold

    def explained(self, wanted: Mask | None = None) -> "Scored":
        """Add what the detector objects to in `wanted` rows, or outliers, that have no finding."""
        model, encoding = self.model, self.model.encoding
        wanted = self.is_outlier if wanted is None else wanted.copy()
        wanted[self.findings.rows] = False
        if not len(rows := wanted.nonzero()[0]):
            return self
        first, found = len(encoding.checks), []
        if timeline := model.series:
            surprise = self.cells.details["series"].judged.surprise[:, rows].astype(np.float64)
            places, most = surprise.argmax(0), surprise.max(0)
            its = (timeline.scores(most) >= self.scores[rows]) & (most > 0)
            its |= model.detector is None
            checks = len(model.speakers) - len(surprise) + places[its]
            columns = np.array(timeline.layout.columns)[places[its]]
            found.append(Findings(rows[its], checks, columns, most[its]))
            rows = rows[~its]
        for k, group in enumerate(model.groups if self.groups is not None else ()):
            assert self.groups is not None
            if group.level is not None and (is_in := self.groups[rows] == k).any():
                same = np.ones(np.count_nonzero(is_in), np.intp)
                place = first + encoding.n_features + k
                found.append(
                    Findings(rows[is_in], place * same, group.column * same, same.astype(float))
                )
                rows = rows[~is_in]
        if len(rows) and model.detector is not None:
            features = encoding.rules.run(self.cells.values.take(rows, axis=1), 0, len(rows))[0]
            one = getattr(model.detector, "explain_one", None) if len(rows) == 1 else None
            parts = one(features[0])[np.newaxis] if one else model.detector.explain(features)
            which, named = strongest(parts, MOST_CAUSES, LEAST_PART)
            columns = model.feature_columns[named]
            found.append(Findings(rows[which], first + named, columns, parts[which, named]))
            if closest := getattr(model.detector, "closest_class", None):
                self.cells.details.setdefault("closest", np.zeros(len(wanted)))[rows] = closest(
                    features
                )
        return replace(self, findings=self.findings.plus(*found))

    def take(self, rows: Ints) -> "Scored":
        """Return some of the rows, which must be rising, in memory of their own."""
        findings = self.findings.only(np.isin(self.findings.rows, rows))
        findings = findings._replace(rows=np.searchsorted(rows, findings.rows))
        groups = None if self.groups is None else self.groups[rows]
        return Scored(self.model, self.cells.take(rows), self.scores[rows], findings, groups)

    def parts(self) -> Iterator[Part]:
        """Sort the findings by problem. All that the detector says of a row is one problem."""
        found, model = self.findings, self.model
        if not len(found.rows):
            return
        columns = model.encoding.columns
        feature = found.checks - len(model.encoding.checks)
        is_feature = (feature >= 0) & (feature < model.encoding.n_features)
        follows = is_feature & (np.diff(found.rows, prepend=-1) == 0)
        lead = np.maximum.accumulate(np.where(follows, 0, np.arange(len(follows))))
        pairs = (found.checks * len(columns) + found.columns)[lead]
        order = np.argsort(pairs, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(pairs[order])) + 1):
            check, column = model.speakers[found.checks[places[0]]], found.columns.item(places[0])
            causes = check.causes(self.cells, np.unique(theirs := found.rows[places]))
            for cause, rows in causes.items():
                if len(rows):
                    key = ":".join(
                        filter(None, [check.name, key_name(columns[column].name), cause])
                    )
                    own = places[theirs.searchsorted(rows)] if len(causes) > 1 else places
                    yield Part(key, check, column, cause, rows, own)

    def objections(self, rows: Ints) -> Iterable[list[Objection]]:
        """Yield the findings of each of some rows, the gravest first."""
        found, speakers = self.findings, self.model.speakers
        starts, stops = found.rows.searchsorted(rows), found.rows.searchsorted(rows, "right")
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
            places: Iterable[int] = range(start, stop)
            if stop - start > 1:
                places = sorted(places, key=found.scores.item, reverse=True)
            yield [(speakers[found.checks.item(i)], found.columns.item(i)) for i in places]

    def reasons(self, rows: Ints) -> list[str]:
        """Return a line for each of some rows, which `explained` has been asked about."""
        pairs = zip(rows.tolist(), self.objections(rows), strict=True)
        return [self.reason(row, objections) for row, objections in pairs]

    def reason(self, row: int, objections: Sequence[Objection]) -> str:
        """Put some of a row's findings in words."""
        cells, alone, together = self.cells, [], []
        if (
            len(objections) > MOST_CAUSES
        ):  # Blanks often come together, and would hide other faults.
            later = [it for it in objections if isinstance(it[0], Blank)][1:]
            objections = sorted(objections, key=later.__contains__)[:MOST_CAUSES]
        for check, column in objections:
            if isinstance(check, Group):
                return f"{IN_GROUP}: {check.description}"
            words, remark = check.describe(cells, row, column)
            if not isinstance(check, WholeRow) or check.is_alone(cells, row):
                alone.append(f"{cells.columns[column].name} {words}{remark}")
            else:
                together.append(f"{cells.columns[column].name} {words}{check.context(cells, row)}")
        if len(together) > 1:
            alone.append(f"{together[0]} with {' and '.join(together[1:])}{ODD_TOGETHER}")
        elif together:
            lone = ODD_IN_ROW if self.model.encoding.n_features > 1 else " (few values are near it)"
            alone.append(together[0] + lone)
        if self.groups is not None and self.groups[row] >= 0:
            alone.append(IN_GROUP)
        if self.model.verdicts:
            alone += self.model.verdicts.remark(self, row)
        return "; ".join(alone) or "no column stands out"
