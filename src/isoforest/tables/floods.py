"""Finds floods: many rows that agree in columns where other rows differ.

The detector finds floods among numbers alone. In a mixed table it sees only how rare a category is,
and numbers less what their category explains, which can hide a flood. This search reads the values:
it starts from a spike in one column of numbers, and gathers what its rows share.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoforest.model.columns import Column
from isoforest.model.floods import Trait, have_all
from isoforest.tables.ranges import orders_rows

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
MOST_ROWS, MOST_COLUMNS, N_CONTROLS = 2000, 64, 100  # that are searched
FEWEST_MEMBERS, SMALLEST_SHARE, LARGEST_SHARE = 15, 0.033, 0.45
LARGE_SHARE = 0.18  # above which a flood may well be a legitimate minority
LEARNED_SHARE = 0.06
FEWEST_LEVELS = 20  # a column with fewer distinct values is a code or a small count
CHANCE = 0.15  # other rows agree less often than this in a column that tells of a flood


class Found(NamedTuple):
    traits: list[Trait]
    is_strange: bool  # rather than only tight
    is_large: bool


def find_floods(columns: Sequence[Column], values: Floats, rng: np.random.Generator) -> list[Found]:
    """Return the floods, which do not overlap, in a sample of the shape (n_columns, n_rows)."""
    rows = rng.permutation(values.shape[1])[:MOST_ROWS]
    search = _Search(columns[:MOST_COLUMNS], values[:MOST_COLUMNS, rows].clip(-1e300, 1e300))
    floods, taken = [], np.zeros(len(rows), bool)
    for column in search.graded:
        for seed in _spikes(search.values[column]):
            if taken[seed].mean() > 0.5:
                continue
            traits, members = search.grow(seed)
            share = members.mean()
            fits = SMALLEST_SHARE <= share <= LARGEST_SHARE and members.sum() >= FEWEST_MEMBERS
            if not fits or taken[members].any():
                continue
            far, close = search.far(traits, members), search.close(traits, members)
            if far or close:
                is_strange = bool(far) or search.is_busy(close, members)
                ordered = list(dict.fromkeys(far + close + traits))
                floods.append(Found(ordered, is_strange, bool(share > LARGE_SHARE)))
                taken |= members
    return floods


def thin_out(floods: Sequence[Found], values: Floats, rng: np.random.Generator) -> Mask:
    """Mark the rows to learn from: too few of a strange flood's to set what is usual."""
    kept = np.ones(values.shape[1], bool)
    for flood in floods:
        members = np.flatnonzero(have_all(flood.traits, values))
        if flood.is_strange:
            kept[
                rng.permutation(members)[max(int(LEARNED_SHARE * len(kept)), FEWEST_MEMBERS) :]
            ] = False
    return kept


def _spikes(cells: Floats) -> Iterator[Mask]:
    """Yield the rows in the two narrow spans of a column that are fullest for their width."""
    ordered = np.sort(cells[np.abs(cells) < 1e300])
    steps = np.diff(ordered)
    blur = np.quantile(steps[steps > 0], 0.1)  # keeps the contrast finite for equal values
    spans = []
    for size in (len(cells) * np.geomspace(0.03, 0.36, 9)).astype(int).tolist():
        if FEWEST_MEMBERS - 3 <= size < len(ordered):
            low, high, half = ordered[: 1 - size], ordered[size - 1 :], size // 2
            padded = np.pad(ordered, half, constant_values=(-np.inf, np.inf))
            room = np.minimum(low - padded[: len(low)], padded[-len(low) :] - high)
            contrast = room / (high - low + blur)
            spans.append((contrast.max(), low[contrast.argmax()], high[contrast.argmax()]))
    chosen: list[tuple[float, float]] = []
    for best, start, end in sorted(spans, reverse=True):
        if best > 1.5 and len(chosen) < 2 and all(b < start or end < a for a, b in chosen):
            chosen.append((start, end))
            yield (start <= cells) & (cells <= end)


class _Search:
    def __init__(self, columns: Sequence[Column], values: Floats) -> None:
        self.values = values
        self.numbers = [k for k, column in enumerate(columns) if column.kind == "number"]
        self.categories = [k for k, column in enumerate(columns) if column.kind == "category"]
        self.graded = [k for k in self.numbers if len(np.unique(values[k])) >= FEWEST_LEVELS]

    def grow(self, members: Mask) -> tuple[list[Trait], Mask]:
        """Return what most of some rows share and many others lack, and the rows that have it."""
        for _ in range(3):
            own = np.sort(self.values[:, members], axis=1)
            low, middle, high = own[:, (np.array([0.15, 0.5, 0.85]) * own.shape[1]).astype(int)].T
            reach = 1.5 * (high - low)  # takes in four standard deviations
            start = np.where(low > 0, np.maximum(low - reach, low / 4), low - reach)
            traits = [Trait(k, float(start[k]), float(high[k] + reach[k])) for k in self.numbers]
            traits += [Trait(k, float(middle[k]), float(middle[k])) for k in self.categories]
            having = np.array([trait.holds(self.values) for trait in traits])
            elsewhere = (having & ~members).sum(1) / max((~members).sum(), 1)
            kept = np.flatnonzero((having[:, members].mean(1) >= 0.8) & (elsewhere <= 0.75))
            members = np.asarray(having[kept].all(0))
            if not len(kept) or not members.any():
                break
        return [traits[k] for k in kept[np.argsort(elsewhere[kept])]], members

    def is_busy(self, close: list[Trait], members: Mask) -> bool:
        """Tell a program's rows from those where nothing happened, which are alike by nature."""
        if self.own_categories(members):
            return any(trait.low > 0 or trait.high < 0 for trait in close)
        return sum(trait.low > np.nanmin(self.values[trait.column]) for trait in close) >= 3

    def own_categories(self, members: Mask) -> list[int]:
        """Return the columns in which most members have a category that few other rows have."""
        found = []
        for k in self.categories:
            codes = self.values[k].astype(np.intp)
            ours = np.bincount(codes, members)
            if ours[(ours >= 5) & (ours > 0.6 * np.bincount(codes))].sum() > 0.7 * members.sum():
                found.append(k)
        return found

    def far(self, traits: list[Trait], members: Mask) -> list[Trait]:
        """Return the traits that are narrow and far from other rows.

        A freezer is far colder than other devices, but that is no flood if each has its own range.
        """
        others, own = self.values[:, ~members], self.own_categories(members)
        return [
            trait
            for trait in traits
            if trait.column in self.graded
            and _is_far(self.values[trait.column, members], others[trait.column])
            and np.all(_agreements(others[trait.column], trait), 0).mean() < 3 * CHANCE
            and not any(orders_rows(others[k], others[trait.column]) for k in own)
        ]

    def close(self, traits: list[Trait], members: Mask) -> list[Trait]:
        """Return two or more unrelated traits on which other rows seldom agree as closely, or none.

        The rows of one product agree in price, but so do those of every other product.
        """
        others = self.values[:, ~members]
        graded = [trait for trait in traits if trait.column in self.graded]
        if len(graded) < 2:
            return []
        kin = [_agree(others[k], 0) for k in self.categories]
        agreeing = {t: np.any(_agreements(others[t.column], t), 0) for t in graded}
        seldom = {
            trait: agree
            for trait, agree in agreeing.items()
            if agree.mean() < CHANCE and all(_chance(agree, given) < CHANCE for given in kin)
        }
        return [
            trait
            for trait, ours in seldom.items()
            if any(
                max(_chance(ours, b), _chance(b, ours)) < CHANCE
                for b in seldom.values()
                if b is not ours
            )
        ]


def _agree(cells: Floats, reach: float) -> Mask:
    """Mark, for each of the first few rows, the later ones that are within `reach` of it."""
    n_controls = min(N_CONTROLS, len(cells) // 2)
    return np.abs(cells[:n_controls, np.newaxis] - cells[n_controls:]) <= reach


def _agreements(cells: Floats, trait: Trait) -> list[Mask]:
    """Return which rows agree as closely as a trait's: by difference and, if it can, by ratio."""
    found = [_agree(cells, (trait.high - trait.low) / 4)]
    if trait.low > 0:
        logs = np.log(np.where(cells > 0, cells, np.nan))
        found.append(_agree(logs, (np.log(trait.high) - np.log(trait.low)) / 4))
    return found


def _chance(event: Mask, given: Mask) -> float:
    """Return the share of pairs with `event` among those with `given`. Few pairs show nothing."""
    return np.count_nonzero(event & given) / (np.count_nonzero(given) + 5)


def _is_far(ours: Floats, theirs: Floats) -> bool:
    """Return whether some cells lie well beyond nearly all others. Zeros are never far."""
    theirs = theirs[np.abs(theirs) < 1e300]
    if len(theirs) < FEWEST_MEMBERS or not ours.any():
        return False
    low, middle, high = np.quantile(theirs, [0.01, 0.5, 0.99])
    first, last = np.quantile(ours, [0.05, 0.95])
    below = low * (low / middle) ** 0.5 if low > 0 else low - (middle - low) / 2
    return bool(first > high + (high - middle) / 2 or last < below)
