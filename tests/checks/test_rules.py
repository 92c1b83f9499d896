"""The rules' kernel, beside the same arithmetic in NumPy."""

import numpy as np
import pandas as pd
import pytest

from isoforest._native._findings import Blame, strongest
from isoforest._native._rules import Rules, tags
from isoforest._native._seen import REACH, Seen
from isoforest.checks.rules import Excuse, Rule, Tail

pytestmark = pytest.mark.native


def run(rules, values, n_features=0):
    """Return the features, and every score above 0.001 as a matrix."""
    kernel, values = Rules(rules, len(values), n_features, 0.001), np.array(values, float)
    features, rows, which, found = kernel.run(values, 0, values.shape[1])
    scores = np.zeros((values.shape[1], len(rules)))
    scores[rows, which] = found
    for row in range(min(values.shape[1], 20)):
        one, penalty = kernel.run_one(values[:, row].copy())
        np.testing.assert_array_equal(one, features[row])
        assert penalty == pytest.approx(np.log1p(max(scores[row].max() - 0.001, 0)))
    return features, scores


@pytest.mark.parametrize("n_rows", [1, 7, 256, 601])
def test_ranges_and_lookups_agree_with_numpy(n_rows, kernel, rng):
    x = rng.normal(9, 9, n_rows)
    x = np.where(rng.random(n_rows) < 0.1, rng.choice([np.nan, np.inf], n_rows), x)
    kinds, seconds = rng.integers(0, 3, n_rows), rng.integers(-(10**9), 2 * 10**9, n_rows)
    hours, days = rng.uniform(1, 4, (2, 1, 49)), rng.uniform(1, 4, (2, 3, 8))
    centres, scales = np.array([[1.0, 2.0, np.nan], [0.5, 1.0, 1.0]])
    ends = {"low": Tail(-2.0, 0.5, 2.0), "high": Tail(1.5, 0.25, 3.0), "negative": 4.5}
    tables = np.array([centres, scales])[..., None]
    rules = [
        Rule("range", 0, group=1, tables=tables, knee=2.0, stand_in=-7.0, **ends),
        Rule("time of day", 2, tables=hours),
        Rule("day of week", 2, group=1, tables=days),
        Rule("equal", 0, value=np.nan, score=3.5, excuse=Excuse(1, 2.0, True)),
        Rule("equal", 0, value=np.inf, score=6.0),
    ]
    features, scores = run(rules, [x, kinds, seconds], 2)

    z = (np.sign(x) * np.log1p(np.abs(x) / 2) - centres[kinds]) / scales[kinds]
    beyond = np.select([z > 1.5, z < -2], [3 + (z - 1.5) * 4, 2 + (-2 - z) * 2])
    ranged = np.where(np.isfinite(x), np.maximum(beyond, 4.5 * (x < 0)), 0)
    times = pd.to_datetime(seconds, unit="s")
    slots = 2 * times.hour + times.minute // 30
    looked_up = hours[1, 0, slots], days[1, kinds, times.day_of_week]
    expected = np.c_[ranged, *looked_up, 3.5 * (np.isnan(x) & (kinds != 2)), 6 * np.isinf(x)]
    np.testing.assert_allclose(scores, expected, atol=1e-12)
    expected = np.c_[np.where(np.isfinite(x), np.nan_to_num(z), -7), hours[0, 0, slots]]
    np.testing.assert_allclose(features, expected, atol=1e-12)


def test_equations_and_matches_agree_with_numpy(kernel, rng):
    a, b, key = rng.integers(1, 4, (3, 600)).astype(float)
    c = rng.choice([1, 2, 3, 4, 6, np.nan], 600)
    tables = np.array([[-1, *tags(np.array([2.0, 4])), -1]])[..., None]
    rules = [
        Rule("sum", 2, terms=(0, 1), weights=(1.0, -1.0), slack=0.5, score=1.0),
        Rule("product", 2, terms=(0, 1), weights=(0.0, 0.0), value=1.0, slack=0.5, score=1.0),
        Rule("match", 2, group=3, tables=tables, score=1.0),
        Rule("match", 2, group=3, tables=tables, value=1.0, score=1.0),
    ]
    known = ~np.isnan(c)
    expected = np.c_[
        known & (c != a - b),
        known & (c != a * b),
        known & (c != 2 * key) & (key < 3),
        ~known & (key < 3),
    ]
    np.testing.assert_array_equal(run(rules, [a, b, c, key])[1], expected)


@pytest.mark.parametrize(
    "rule",
    [
        Rule("given", 2),
        Rule("given", -1),
        Rule("given", 0, since=2),
        Rule("given", 0, excuse=Excuse(5)),
        Rule("match", 0, tables=np.ones((1, 1, 1))),
        Rule("sum", 0, terms=(0,) * 9, weights=(1.0,) * 9),
        Rule("time of day", 0, tables=np.ones((2, 1, 48))),
        Rule("category", 0, tables=np.ones((1, 1, 4))),
        Rule("range", 0, tables=np.ones((2, 0, 1))),
    ],
)
def test_a_rule_that_would_read_outside_its_arrays_is_refused(rule):
    with pytest.raises(ValueError, match="column"):
        Rules([rule], 2, 0, 3.0)


@pytest.mark.parametrize(
    ("broken", "expected"),
    [
        ([0], [(0, 0)]),  # column 2 is also in a sum that holds
        ([0, 1], [(0, 2)]),  # it is the only one in both
        ([0, 2], [(2, 1)]),  # a term that is wrong on its own, whose check then speaks
    ],
)
def test_blame_falls_on_the_cell_that_best_explains_the_objections(broken, expected):
    blame = Blame([(2, 0, 1), (4, 2, 3), (1,)], [1, 1, 0], 5)
    hits = np.zeros(len(broken), np.intp), np.array(broken), np.ones(len(broken))
    _, checks, columns, _ = blame.settle(*hits)
    assert [*zip(checks, columns, strict=True)] == expected


def test_the_strongest_shares_are_those_that_sorting_finds(rng):
    shares = rng.normal(size=(200, 6))
    expected = [
        (row, k)
        for row, line in enumerate(shares)
        for k in np.argsort(-line)[:3]
        if line[k] > max(0.3 * line.max(), 0)
    ]
    assert [*zip(*strongest(shares, 3, 0.3), strict=True)] == expected


def test_rows_are_remembered_as_far_back_as_is_promised(rng):
    hashes = rng.integers(0, 2**64, 3 * REACH, np.uint64)
    later = np.arange(REACH, len(hashes), 1001)
    hashes[later] = hashes[later - REACH]
    hashes[5000], later = hashes[3], np.append(5000, later)
    seen = Seen()
    marks = np.concatenate([seen.add(part) for part in np.split(hashes, 9 ** np.arange(8))])
    np.testing.assert_array_equal(np.flatnonzero(marks), later)
