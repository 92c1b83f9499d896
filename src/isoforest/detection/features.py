"""Chooses which of a table's checks give the whole-row detector a feature."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from isoforest._native._rules import squash
from isoforest.checks.check import Check
from isoforest.checks.cycle import Cycle
from isoforest.checks.date import Date
from isoforest.checks.dependency import Dependency
from isoforest.checks.gap import Gap
from isoforest.checks.group_range import GroupRange
from isoforest.checks.periods import is_period
from isoforest.checks.range import Range
from isoforest.checks.rare import Rare, is_sparse
from isoforest.checks.rules import Tail
from isoforest.checks.sample import Sample

MINORITY = 0.01  # A category with this share of the rows is ordinary, however common others are.
SOFTER = 5  # times slower, for the tails of a table of numbers alone


def features_first(
    checks: list[Check], sample: Sample, besides: Collection[int] = ()
) -> tuple[list[Check], int]:
    """Return the checks with those that give a feature first, and how many those are.

    The columns `besides` give none.
    """
    within = {it.column: it for it in checks if isinstance(it, GroupRange)}
    exact = {(it.column, it.key) for it in checks if isinstance(it, Dependency) and it.is_exact}
    # With no rarities to outweigh, the detector ranks numbers best.
    are_numbers = not sample.of("category", "time")
    features: list[Check] = []
    for k, check in enumerate(checks):
        if check.column in besides:
            continue
        if type(check) is Range and not is_period(sample, check.column):
            checks[k] = check = _soften(check) if are_numbers else check
            if grouped := within.get(check.column):
                # What a product costs is no sign of anything, so the detector sees what is left.
                checks[k] = _make_room(check, grouped)
                if (grouped.column, grouped.group) in exact:  # a dependency says it better
                    grouped.low, grouped.high = Tail(-np.inf, 1.0, 0.0), Tail(np.inf, 1.0, 0.0)
            features.append(grouped or check)
        elif isinstance(check, Rare | Cycle):
            features += [check] * _keep_rare(check)
        elif isinstance(check, Gap):
            features.append(check)
    if not (features or besides):
        features = [it for it in checks if type(it) in (Rare, Cycle, Date, Range)][:1]
    return list(dict.fromkeys([*features, *checks])), len(features)


def _keep_rare(check: Rare | Cycle) -> bool:
    """Clear the features of minorities. Tell whether any are left that are more than chance."""
    features, _, shares = check.tables
    features[shares >= MINORITY] = 0
    by_chance = isinstance(check, Rare) and is_sparse(int((shares > 0).sum()), check.n_rows)
    return bool(features[shares > 0].any()) and not by_chance


def _soften(check: Range) -> Range:
    """Leave a number's tails to the detector, all but what is far beyond them."""
    low, high = (Tail(tail.edge, SOFTER * tail.decade, 2.0) for tail in (check.low, check.high))
    return replace(check, low=low, high=high)


def _make_room(whole: Range, within: GroupRange) -> Range:
    """Widen a column's range to take in each category's, so that a rare, dear product is usual."""
    low, high = squash(np.array([np.nanmin(within.usual), np.nanmax(within.usual)]), whole.knee)
    return replace(
        whole,
        low=whole.low._replace(edge=min(whole.low.edge, float(low))),
        high=whole.high._replace(edge=max(whole.high.edge, float(high))),
    )
