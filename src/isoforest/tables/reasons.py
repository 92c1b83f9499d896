"""Says why rows are strange, in the table's own column names and values."""

from collections.abc import Callable
from math import copysign, expm1, isfinite, isnan, log10
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoforest._native._checks import lookup_codes, squash
from isoforest.model.checks import NONE, Check, Lookup, Range
from isoforest.model.columns import CategoryColumn, NumberColumn
from isoforest.model.encoding import Encoded, Encoding
from isoforest.model.table import TableModel
from isoforest.tables import wording

MOST_CAUSES = 3
RARE = 0.05  # the share of rows below which a category is worth a mention on its own
ODD_IN_ROW = " (ordinary, but not with the rest of the row)"
IN_GROUP = "one of a group of nearly alike rows"
ODD_TOGETHER = " (each is ordinary, but the combination is odd)"


# Returns a column's cells, as the table has them, in some of the rows being explained.
Cells = Callable[[str, NDArray[np.intp]], list[Any]]


class Reasons(NamedTuple):
    lines: list[str]
    causes: NDArray[np.intp]  # (n_rows, up to MOST_CAUSES): the checks named, then NONE


def write_reasons(
    encoding: Encoding,
    cells: Cells,
    values: NDArray[np.float64],
    encoded: Encoded,
    contributions: NDArray[np.float64],
) -> Reasons:
    """Write a line for each row, given what each feature adds to its score."""
    odd = _is_odd_alone(encoding, values, encoded)
    causes = _choose_causes(encoding, values, encoded.surprises, contributions, odd)
    named = causes != NONE
    alone = np.take_along_axis(odd, causes, 1) & named
    phrases = np.full(causes.shape, "", object)
    for k in np.unique(causes[named]).tolist():
        at, place = np.nonzero(causes == k)
        check = encoding.checks[k]
        phrases[at, place] = _Phrases(encoding, check, cells, values, at).write(odd[at, k])

    # Whole columns of text are joined at once: first what is odd alone, then the combination.
    n_together = (named & ~alone).sum(1)
    lone = ODD_IN_ROW if encoding.n_features > 1 else " (few values are near it)"
    ending = np.array(["", lone, ODD_TOGETHER], object)[np.minimum(n_together, 2)]
    together = _joined(np.where(alone, "", phrases), [" with ", " and "]) + ending
    lines = _joined(np.c_[np.where(alone, phrases, ""), together], ["; "])
    lines[~named[:, 0]] = "no column stands out"
    return Reasons(lines.tolist(), causes)


def write_class_reasons(
    encoding: Encoding,
    cells: Cells,
    values: NDArray[np.float64],
    encoded: Encoded,
    closest: NDArray[np.intp],
) -> Reasons:
    """Write a line for each row, given the class it is closest to. The last column is its own."""
    label, n_rows = encoding.columns[-1], len(closest)
    assert isinstance(label, CategoryColumn)
    lines = []
    for cell, own, nearest in zip(
        cells(label.name, np.arange(n_rows)), values[-1], closest, strict=True
    ):
        other = f"but closest to {wording.category(label.categories[nearest])}"
        verdict = "closest to its own class but unlike most of it" if own == nearest else other
        lines.append(f"{label.name} {wording.category(cell)}, {verdict}")
    causes = np.full((n_rows, MOST_CAUSES), NONE)
    causes[:, 0] = len(encoding.checks) - 1

    # Add any cell that is notable whatever the class.
    encoded.surprises[:, -1] = 0
    rows = np.flatnonzero((encoded.surprises >= encoding.notable).any(1))
    if len(rows):
        part = Encoded(*(array[rows] for array in encoded))
        notable = write_reasons(
            encoding, lambda name, at: cells(name, rows[at]), values[:, rows], part, part.surprises
        )
        causes[rows, 1:] = notable.causes[:, :-1]
        for row, line in zip(rows, notable.lines, strict=True):
            lines[row] += f"; {line}"
    return Reasons(lines, causes)


def mention_groups(
    reasons: Reasons, model: TableModel, values: NDArray[np.float64], penalties: NDArray[np.float64]
) -> None:
    """Say which rows are in a group. A flood speaks for its rows that have no other fault."""
    first_check = {c.column: k for k, c in reversed(list(enumerate(model.encoding.checks)))}
    groups, penalties = model.group_of(values), model.excuse_floods(values, penalties)
    is_told = groups < 0
    for number, flood in enumerate(model.floods):
        rows = np.flatnonzero((groups == number) & (penalties == 0))
        causes = [first_check[trait.column] for trait in flood.traits] + [NONE] * MOST_CAUSES
        reasons.causes[rows], is_told[rows] = causes[:MOST_CAUSES], True
        for row in rows.tolist():
            reasons.lines[row] = f"{IN_GROUP}: {flood.description}"
    for row in np.flatnonzero(~is_told).tolist():
        reasons.lines[row] += f"; {IN_GROUP}"


def _joined(texts: NDArray[np.object_], links: list[str]) -> NDArray[np.object_]:
    """Join the texts of each row that are not empty by `links`, the last of which repeats."""
    result, count = texts[:, 0].copy(), (texts[:, 0] != "").astype(np.intp)
    before = np.array(["", *links], object)
    for column in texts.T[1:]:
        rows = np.flatnonzero(column != "")
        result[rows] += before[np.minimum(count[rows], len(links))] + column[rows]
        count[rows] += 1
    return result


def _is_odd_alone(
    encoding: Encoding, values: NDArray[np.float64], encoded: Encoded
) -> NDArray[np.bool_]:
    """Mark, for each row and check, an answer that is unusual whatever the rest of the row."""
    odd = encoded.surprises >= 2
    for k, check in enumerate(encoding.checks[: encoding.n_features]):
        if isinstance(check, Range):
            feature = squash(encoded.features[:, k], check.knee * (check.group == NONE))
            odd[:, k] |= ~((check.usual[0] <= feature) & (feature <= check.usual[1]))
            odd[:, k] |= ~np.isfinite(values[check.column])
        else:
            odd[:, k] |= encoded.surprises[:, k] >= -log10(RARE)
    return odd


def _choose_causes(
    encoding: Encoding,
    values: NDArray[np.float64],
    surprises: NDArray[np.float64],
    contributions: NDArray[np.float64],
    odd: NDArray[np.bool_],
) -> NDArray[np.intp]:
    """Pick each row's checks to mention, the strongest first and one for each column.

    Notable surprises come first. Only a row without any is explained by its detector.
    """
    weights = np.zeros(surprises.shape)
    weights[:, : contributions.shape[1]] = contributions.clip(0)
    # Where the detector credits no feature, the surprises speak.
    weights += 1e-9 * np.minimum(surprises, encoding.notable)
    weights /= np.maximum(weights.max(1, keepdims=True), 1e-9)
    weights[weights < 0.3] = 0
    notable = surprises >= encoding.notable
    weights[notable.any(1, keepdims=True) & (surprises < 2)] = 0
    weights[notable] = surprises[notable]
    # Beside something odd, a common category is not worth a word.
    is_lookup = np.array([isinstance(check, Lookup) for check in encoding.checks])
    weights[(odd & (weights > 0)).any(1, keepdims=True) & ~odd & is_lookup] = 0

    columns = np.array([check.column for check in encoding.checks])
    is_alone = np.bincount(columns)[columns] == 1
    # "Too high" says more than "too high for its category", and a wrong date than its weekday.
    for k, check in enumerate(encoding.checks):
        if isinstance(check, Range) and check.group == check.since == NONE and not is_alone[k]:
            same = np.ix_(surprises[:, k] >= encoding.notable + 1, columns == check.column)
            greatest = weights[same].max(1)
            weights[same] = 0
            weights[same[0].ravel(), k] = greatest

    # Blanks often come together, so those after the first leave room for other faults.
    codes = np.array([getattr(column, "blank", None) for column in encoding.columns], float)
    is_blank = (np.isnan(values.T) | (codes == values.T))[:, columns]

    causes = np.empty((len(weights), MOST_CAUSES), np.intp)
    for place in range(MOST_CAUSES):
        best = weights.argmax(1)
        causes[:, place] = np.where(weights[np.arange(len(best)), best] > 0, best, NONE)
        weights[columns == columns[best, np.newaxis]] = 0
        weights[is_blank & np.take_along_axis(is_blank, best[:, np.newaxis], 1)] *= 1e-3
    return causes


class _Phrases:
    """Words for one check's answers in some rows."""

    def __init__(
        self,
        encoding: Encoding,
        check: Check,
        cells: Cells,
        values: NDArray[np.float64],
        at: NDArray[np.intp],
    ) -> None:
        self.encoding, self.check, self.cells, self.at = encoding, check, cells, at
        self.values = values[:, at]
        self.column = encoding.columns[check.column]
        self.groups = np.zeros(len(at), np.intp)
        if check.group != NONE:
            self.groups = self.values[check.group].astype(np.intp)

    def write(self, odd: NDArray[np.bool_]) -> list[str]:
        check = self.check
        facts = self._gaps() if check.since != NONE else self._facts(check.column)
        contexts = self._ranges(check) if isinstance(check, Range) else self._shares(check)
        if check.group != NONE:
            groups = self._facts(check.group)
            facts = [f"{fact} for {group}" for fact, group in zip(facts, groups, strict=True)]
        return [
            f"{fact} ({context})" if is_odd and context else fact
            for fact, context, is_odd in zip(facts, contexts, odd.tolist(), strict=True)
        ]

    def _facts(self, index: int) -> list[str]:
        """Return the column's name and its cell, for each row."""
        column = self.encoding.columns[index]
        cells = self.cells(column.name, self.at)
        if column.kind == "category":
            shown = list(map(wording.category, cells))
        else:
            write = wording.moment if column.kind == "time" else wording.measure
            shown = list(map(write, cells, self.values[index].tolist()))
        return [f"{column.name} {text}" for text in shown]

    def _gaps(self) -> list[str]:
        check = self.check
        start, end = self.encoding.columns[check.since].name, self.column.name
        with np.errstate(invalid="ignore"):
            gaps = self.values[check.column] - self.values[check.since]
        return [
            f"{end} {wording.duration(abs(gap))} {'before' if gap < 0 else 'after'} {start}"
            if isfinite(gap)
            else f"no time from {start} to {end}"
            for gap in gaps.tolist()
        ]

    def _ranges(self, check: Range) -> list[str]:
        if isnan(check.blank_share):  # nothing was learned about the column
            return [""] * len(self.at)
        usual = {group: self._usual(check, group) for group in np.unique(self.groups).tolist()}
        blank = self._share(check.blank_share)
        unreadable = "not a date or time"
        if isinstance(self.column, NumberColumn):
            unreadable = f"not a number in {self.column.unit}".removesuffix(" in ")
        return [
            usual[group] if isfinite(value) else blank if isnan(value) else unreadable
            for group, value in zip(
                self.groups.tolist(), self.values[check.column].tolist(), strict=True
            )
        ]

    def _usual(self, check: Range, group: int) -> str:
        ends = [check.centres[group] + check.scales[group] * end for end in check.usual]
        if check.knee:
            ends = [copysign(check.knee * expm1(min(abs(end), 709)), end) for end in ends]
        if check.since != NONE or getattr(self.column, "unit", "") == "s":
            return f"usual {wording.span(*map(wording.duration, ends))}"
        if self.column.kind == "time":
            return f"usual {wording.span(*map(wording.date, ends))}"
        return f"usual {wording.number_range(*ends)}"

    def _share(self, share: float) -> str:
        if self.check.group != NONE:
            return f"{wording.share(share)} of such rows" if share else "no such row was fitted"
        if not share:
            return f"none of the {self.encoding.n_rows:,} rows fitted"
        return f"{wording.share(share)} of rows"

    def _shares(self, check: Lookup) -> list[str]:
        codes = lookup_codes(check.kind, self.values[check.column], check.shares.shape[1])
        shares = check.shares[self.groups, codes].tolist()
        when = {"time of day": " at this time of day", "day of week": " on this weekday"}
        words = {share: self._share(share) + when.get(check.kind, "") for share in set(shares)}
        return [words[share] for share in shares]
