"""The compiled loops that a check can choose from. include/isoforest/rules.h runs them."""

from collections.abc import Sequence
from math import nan
from typing import Any, NamedTuple

NONE = -1  # in place of a column's index
NOTABLE = 3.0  # the least score of a finding


class Tail(NamedTuple):
    """One end of a range. A value beyond `edge` scores `jump + distance / decade`."""

    edge: float
    decade: float  # the distance over which values become ten times rarer
    jump: float


class Excuse(NamedTuple):
    """Rows that a check leaves alone: where `column` has `value`, or else where it has not."""

    column: int = NONE
    value: float = 0.0
    has_it: bool = True


class Rule(NamedTuple):
    """What to compute for each row from x, its value in `line` less that in `since`.

    Between two times of day, x is the one of its possible values that is within a day after `wrap`.

    "range": how far x is beyond `low` or `high`, and at least `negative` below zero. x is first
        squashed beyond `knee`, then centred and scaled by the `tables` of its `group`. The feature
        is x, or with a group the scaled x. That of a blank or unreadable cell is `stand_in`,
        unless `value` is set.
    "category", "time of day", "day of week": the `tables` of features and of scores, looked up by
        `group` and by x's code.
    "equal": `score` if x is `value`, which may be NaN for blank or infinity for unreadable.
    "match": `score` if x is filled and its tag is not what the one table has for its `group`, or
        with `value` set, if x is blank. A blank is NaN or `stand_in`. Groups with -1 take anything.
    "sum": `score` if x is further than `slack` from `value` plus `terms` times `weights`.
    "product": the same for `value` times `terms`, each of which is known to within its weight.
    "given": x itself.
    """

    kind: str
    line: int
    since: int = NONE
    group: int = NONE
    excuse: Excuse = Excuse()
    tables: Any = None  # (2, n_groups, n_codes)
    terms: Sequence[int] = ()
    weights: Sequence[float] = ()
    low: Tail = Tail(0.0, 1.0, 0.0)
    high: Tail = Tail(0.0, 1.0, 0.0)
    knee: float = 0.0
    negative: float = 0.0
    stand_in: float = nan
    value: float = 0.0
    slack: float = 0.0
    score: float = 0.0
    wrap: float = nan
