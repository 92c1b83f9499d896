"""The ways in which one column can differ from the fitted one."""

from collections.abc import Iterator, Sequence
from math import log
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from isoforest._native._text import fingerprint
from isoforest.checks.rare import Rare, is_sparse
from isoforest.columns import wording
from isoforest.columns.cells import Cells, Floats
from isoforest.columns.column import ABSENT, CategoryColumn, category_key
from isoforest.columns.wording import share
from isoforest.model.findings import key_name
from isoforest.model.profile import COMMON_SHARE, N_COMMON, Profile
from isoforest.timeseries.attendance import Absence

if TYPE_CHECKING:
    from isoforest.model.table import TableModel

SURE = 12.0  # the logarithm of the odds against chance; hundreds of shares are compared in a table
LARGE = 0.12  # a share of the rows that has moved
SMALL = 0.02  # the share from which a category, or blanks, count by coming or going
NUDGE, NUDGE_OF_SPAN = 0.01, 0.05  # a shift by less than both, of a value and the usual, is none


class Bar(NamedTuple):
    """The share of the rows that have something, at the fit and now."""

    label: str
    before: float
    now: float


def is_sure(before: float, n_before: int, now: float, n_now: int) -> bool:
    """Tell whether chance cannot explain the difference between two shares of so many rows."""
    both = (before * n_before + now * n_now) / (n_before + n_now)

    def evidence(part: float) -> float:
        return sum(a * log(a / b) for a, b in ((part, both), (1 - part, 1 - both)) if min(a, b) > 0)

    return n_before * evidence(before) + n_now * evidence(now) > SURE


def column_changes(
    model: "TableModel", profile: Profile, pieces: Sequence[Cells]
) -> Iterator[tuple[str, str, list[Bar]]]:
    """Yield each changed column's name, its plainest change in words, and bars to draw."""
    values = np.concatenate([cells.values for cells in pieces], axis=1)
    rarities = {it.column: it for it in model.encoding.checks if isinstance(it, Rare)}
    accepted = model.verdicts.accepted if model.verdicts else {}
    for k, column in enumerate(model.encoding.columns):
        if not column.is_needed and (values[k] == ABSENT).any():
            continue
        cells = values[k]
        if (fine := accepted.get(f"rare:{key_name(column.name)}")) is not None and k in rarities:
            is_new = cells >= len(rarities[k].tables[2, 0]) - 1
            cells = cells[~(np.isin(cells, fine) if len(fine) else is_new)]
        if not len(cells):
            continue
        it = _Column(profile, k, pieces, cells)
        found = [*it.blanks()]
        is_steady = len(it.filled) and k not in profile.moving
        if is_steady and column.kind == "number":
            found += [*it.piles(), *it.shifts()]
        elif is_steady and k in rarities:
            # One category may have come as another went.
            coming_and_going = [*it.arrivals(rarities[k]), *it.departures(gone=True)]
            found += filter(None, ["; ".join(coming_and_going[:3])])
            found += [*it.piles(), *it.departures(gone=False)]
            found.sort(key=lambda words: not words.startswith(("is blank", "is always")))
        if found:
            yield column.name, f"{column.name} {found[0]}", it.bars()


def absent_entities(model: "TableModel", absence: Absence) -> Iterator[tuple[str, str, list[Bar]]]:
    """Yield the same of a series' entities, if more have no row than chance explains."""
    assert model.series
    keys, n_due, before, n_fitted, n_readings = absence
    column, now = model.encoding.columns[model.series.layout.entity], len(keys) / n_due
    if now >= max(SMALL, 3 * before) and is_sure(before, n_fitted, now, n_readings):
        texts, absent = getattr(column, "categories", ()), set(keys.tolist())
        names = [it for it in texts if type(it) is str and fingerprint(category_key(it)) in absent]
        words = f"{column.name} has no row for {len(keys):,} of the {n_due:,} that were due"
        if names:
            words += f": {wording.listed(map(wording.quote, names), 3)}"
        yield column.name, words, [Bar("absent", before, now)]


class _Column:
    def __init__(self, profile: Profile, k: int, pieces: Sequence[Cells], values: Floats) -> None:
        self.k, self.pieces, self.column = k, pieces, pieces[0].columns[k]
        is_blank = self.column.is_blank(values)
        self.blank = Bar("blank", profile.blanks.item(k), float(is_blank.mean()))
        self.sizes = profile.n_rows, len(values)
        self.filled = np.sort(values[np.isfinite(values) & ~is_blank])
        self.n_filled = round(profile.n_rows * (1 - self.blank.before))
        self.knots = profile.knots[:, k]
        self.common = {value: part for value, part in profile.common[:, k].T.tolist() if part > 0}
        distinct, counts = np.unique(self.filled, return_counts=True)
        self.distinct, self.parts = distinct, counts / max(len(self.filled), 1)

    def blanks(self) -> Iterator[str]:
        _, before, now = self.blank
        is_large = abs(now - before) >= LARGE or now >= max(SMALL, 5 * before)
        if is_large and is_sure(before, self.sizes[0], now, self.sizes[1]):
            yield f"is blank in {share(now)} of rows (was {share(before)})"

    def piles(self) -> Iterator[str]:
        """One value fills the column, or far more of it than it did."""
        for place in np.argsort(-self.parts)[:8].tolist():
            value, now = self.distinct.item(place), self.parts.item(place)
            most = min(self.common.values()) if len(self.common) == N_COMMON else COMMON_SHARE
            before = self.common.get(value, most)
            if (now - before < LARGE and now < 5 * before) or not self._is_sure(before, now):
                continue
            if now == 1:
                yield f"is always {self._words(value)} (was {self._usual()})"
            elif self.column.kind == "category" or not self._was_near(value):
                was = share(before) if value in self.common else f"under {share(most)}"
                yield f"is {self._words(value)} in {share(now)} of rows (was {was})"

    def shifts(self) -> Iterator[str]:
        at, below, up_to = self.knots
        nudge = np.minimum(NUDGE * np.abs(at), NUDGE_OF_SPAN * (at[-1] - at[0]) or np.inf)
        now_below = self.filled.searchsorted(at - nudge) / len(self.filled)
        now_up_to = self.filled.searchsorted(at + nudge, "right") / len(self.filled)
        moved = np.append(now_below - below, up_to - now_up_to)
        pairs = zip(np.append(below, up_to), np.append(now_below, now_up_to), moved, strict=True)
        if any(gap >= LARGE and self._is_sure(before, now) for before, now, gap in pairs):
            low, middle, high = np.quantile(self.filled, [0.05, 0.5, 0.95], method="nearest")
            was = f"{wording.number(at.item(len(at) // 2))}, and {self._usual()}"
            now = f"{wording.number(float(middle))}, and usually {wording.number_range(low, high)}"
            yield f"has shifted: its median is {now} (was {was})"

    def arrivals(self, rarity: Rare) -> Iterator[str]:
        shares = rarity.tables[2, 0]
        if is_sparse(len(shares), rarity.n_rows):
            return
        is_new = self.distinct >= len(shares) - 1
        # As many rows hold an unseen value as held one that was seen only once.
        before = shares[shares < 1.5 / rarity.n_rows].sum()
        now = self.parts[is_new].sum()
        if now >= max(SMALL, 3 * before) and self._is_sure(before, now):
            top = np.flatnonzero(is_new)[self.parts[is_new].argmax()]
            words = self._words(self.distinct.item(top))
            if self.parts[top] > now / 2:
                yield f"has a new value, {words}, in {share(self.parts[top])} of rows"
            else:
                yield f"has new values in {share(now)} of rows, such as {words}"

    def departures(self, gone: bool) -> Iterator[str]:
        now = dict(zip(self.distinct.tolist(), self.parts.tolist(), strict=True))
        for code, before in self.common.items():
            left = now.get(code, 0.0)
            is_large = not left if gone else before - left >= LARGE
            if is_large and self._is_sure(before, left):
                state = f"is down to {share(left)} of rows" if left else "has vanished"
                yield f"{self._words(code)} {state} (was {share(before)} of rows)"

    def bars(self) -> list[Bar]:
        """Return how the rows were spread over some ranges or categories, and are now."""
        before: Any = []
        now: Any = []
        labels = []
        if self.column.kind == "number" and not np.isnan(self.knots).any():
            edges, places = np.unique(self.knots[0, ::3], return_index=True)
            before = np.diff(self.knots[2, ::3][places], prepend=0, append=1).tolist()
            now = np.diff(
                self.filled.searchsorted(edges, "right"), prepend=0, append=len(self.filled)
            )
            now = (now / max(len(self.filled), 1)).tolist()
            texts = [wording.number(edge) for edge in edges.tolist()]
            labels = [*(f"up to {text}" for text in texts), f"over {texts[-1]}"]
        elif self.column.kind == "category":
            found = dict(zip(self.distinct.tolist(), self.parts.tolist(), strict=True))
            shown = dict.fromkeys(
                [*list(self.common)[:8], *sorted(found, key=found.__getitem__)[-3:]]
            )
            labels = [*map(self._words, shown)]
            before, now = ([it.get(value, 0.0) for value in shown] for it in (self.common, found))
        bars = [
            Bar(label, a * (1 - self.blank.before), b * (1 - self.blank.now))
            for label, a, b in zip(labels, before, now, strict=True)
        ]
        return bars + [self.blank] * bool(self.blank.before or self.blank.now)

    def _is_sure(self, before: float, now: float) -> bool:
        return is_sure(before, self.n_filled, now, len(self.filled))

    def _was_near(self, value: float) -> bool:
        """Tell whether a pile is only a common value nudged, as a price is by a cent."""
        return any(0 < abs(value - it) <= NUDGE * abs(it) for it in self.common)

    def _usual(self) -> str:
        if self.column.kind == "number":
            return wording.number_range(self.knots.item(0, 0), self.knots.item(0, -1))
        return wording.listed(map(self._words, self.common), 4) or "many values"

    def _words(self, value: float) -> str:
        if isinstance(self.column, CategoryColumn) and (text := self.column.text(value)):
            return wording.quote(text)
        for cells in self.pieces:
            if len(rows := np.flatnonzero(cells.values[self.k] == value)):
                return cells.words(self.k, int(rows[0]))
        return "another value" if self.column.kind == "category" else wording.number(value)
