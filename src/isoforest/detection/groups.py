"""A mixed table's tight groups: what their rows share, and whether the table explains it.

The detector sees only how rare a category is, and numbers less what their category explains, which
can hide a group. So here its search is run on the numbers as they are.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from isoforest.checks.check import Mask
from isoforest.checks.group import Group, Trait
from isoforest.checks.group_range import unexplained
from isoforest.checks.sample import Sample
from isoforest.columns import wording
from isoforest.columns.buffers import take
from isoforest.columns.cells import Floats
from isoforest.columns.column import CategoryColumn, Column
from isoforest.detectors.auto.columns import LARGE_SHARE
from isoforest.detectors.auto.groups import group_members

MOST_COLUMNS = 64  # that are searched
SMALLEST_SHARE, LARGEST_SHARE = 0.025, 0.45
LEARNED_SHARE = 0.06  # of the rows that checks learn from may be one group's
FEWEST_LEVELS = 20  # a column with fewer distinct values is a code or a small count
MOST_TRAITS = 3  # that a description names


def find_groups(sample: Sample, rng: np.random.Generator) -> list[Group]:
    """Return groups that do not overlap. A `level` of 1 or -1 is above or below the threshold."""
    numbers = sample.of("number")[:MOST_COLUMNS]
    values = sample.sound[:, sample.search].clip(-1e300, 1e300)
    graded = [k for k in numbers if len(np.unique(values[k])) >= FEWEST_LEVELS]
    groups, taken = [], np.zeros(values.shape[1], bool)
    for seed in group_members(values[graded].T, rng) if graded else ():
        traits = _traits(values, seed, numbers, list(sample.partners))
        members = np.all([trait.holds(values) for trait in traits], axis=0)
        if (
            not (traits and SMALLEST_SHARE <= members.mean() <= LARGEST_SHARE)
            or taken[members].any()
        ):
            continue
        own = _own_categories(sample, members)
        telling = [
            trait
            for trait in traits
            if trait.column in graded
            and (trait.holds(values)[~members].mean() < 0.25 or len(traits) > MOST_TRAITS)
            and not any(_explains(sample, k, trait.column, ~members) for k in own)
        ]
        # One number that a category sets, as express delivery does the postage, is explained.
        if len(telling) > bool(own):
            is_strange = any(trait.low > 0 or trait.high < 0 for trait in telling)
            level = (-1.0 if members.mean() > LARGE_SHARE else 1.0) if is_strange else None
            words = describe_group(sample.columns, values, members)
            groups.append(
                Group(column=traits[0].column, traits=traits, description=words, level=level)
            )
            taken |= members
    return groups


def thin_out(sample: Sample, groups: list[Group], rng: np.random.Generator) -> Sample:
    """Return the rows to learn from: too few of a strange group's to set what is usual."""
    kept = np.ones(len(sample), bool)
    for group in groups:
        if group.level is not None:
            members = rng.permutation(np.flatnonzero(group.holds(sample.values)))
            kept[members[max(int(LEARNED_SHARE * len(kept)), 15) :]] = False
    if kept.all():
        return sample
    rows = np.flatnonzero(kept)
    raw = [take(cells, rows) for cells in sample.raw]
    return replace(sample, values=sample.values[:, rows], sound=sample.sound[:, rows], raw=raw)


def _traits(
    values: Floats, members: Mask, numbers: list[int], categories: list[int]
) -> list[Trait]:
    """Return what most of some rows share and many others lack, the most telling first."""
    own = np.sort(values[:, members], axis=1)
    low, middle, high = own[:, (np.array([0.15, 0.5, 0.85]) * own.shape[1]).astype(int)].T
    reach = 1.5 * (high - low)  # takes in four standard deviations
    start = np.where(low > 0, np.maximum(low - reach, low / 4), low - reach)
    traits = [Trait(k, float(start[k]), float(high[k] + reach[k])) for k in numbers]
    traits += [Trait(k, float(middle[k]), float(middle[k])) for k in categories]
    having = np.array([trait.holds(values) for trait in traits])
    elsewhere = having[:, ~members].mean(1)
    kept = np.flatnonzero((having[:, members].mean(1) >= 0.8) & (elsewhere <= 0.75))
    return [traits[k] for k in kept[np.argsort(elsewhere[kept])]]


def _own_categories(sample: Sample, members: Mask) -> list[int]:
    """Return the columns in which most members have a category that few other rows have."""
    found = []
    for k, (all_codes, _) in sample.partners.items():
        codes = all_codes[sample.search]
        ours = np.bincount(codes, members)
        if ours[(ours >= 5) & (ours > 0.6 * np.bincount(codes))].sum() > 0.7 * members.sum():
            found.append(k)
    return found


def _explains(sample: Sample, key: int, column: int, rows: Mask) -> bool:
    """Tell whether the categories of other rows also say where their values rank."""
    picked = sample.search[rows & np.isfinite(sample.sound[column, sample.search])]
    ranks = np.searchsorted(np.sort(sample.sound[column, picked]), sample.sound[column, picked])
    return bool(ranks.any()) and unexplained(1.0 * ranks, sample.codes[key][0][picked]) < 0.5


def describe_group(columns: Sequence[Column], values: Floats, members: Mask) -> str:
    """Name what the members among some rows have in common, and few other rows have."""
    if not members.any():
        return "too few of its rows were sampled to describe it"
    traits = [_words(it, values[k], members) for k, it in enumerate(columns) if it.is_needed]
    ranked = sorted(traits, key=lambda trait: -trait[0])[:MOST_TRAITS]
    strong = [words for strength, words in ranked if strength >= ranked[0][0] / 2]
    return "; ".join(strong) or ranked[0][1]


def _words(column: Column, values: Floats, members: Mask) -> tuple[float, str]:
    """Return how much commoner the members' usual values are among them, and words for them."""
    ours = values[members]
    known = ours[np.isfinite(ours)]
    if len(known) < len(ours) / 2:
        alike, words = ~np.isfinite(values), "blank"
    elif isinstance(column, CategoryColumn):
        code = int(np.bincount(known.astype(np.intp)).argmax())
        alike, text = values == code, column.text(code)
        words = "the same" if text is None else wording.category(text)
    else:
        low, high = np.quantile(known, [0.025, 0.975], method="nearest").tolist()
        alike = (low <= values) & (values <= high)
        words = wording.number_range(low, high)
        if column.kind == "time":
            words = wording.span(wording.date(low), wording.date(high))
    elsewhere = alike[~members].sum() / max((~members).sum(), 1)
    return float(alike[members].mean() - elsewhere), f"{column.name} {words}"
