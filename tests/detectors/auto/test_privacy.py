"""A model holds no training row."""

import numpy as np
import pytest

from isoforest import AutoDetector
from isoforest._native import _auto

pytestmark = pytest.mark.native


def fitted_arrays(X):
    return AutoDetector(random_state=0).fit(X).model_.to_state()


def squashed(X, arrays):
    z = (X - arrays["centre"]) / 8 / arrays["spread"]
    return np.arcsinh(z / np.sqrt(1 + arrays["skew"] * z))


def nearest_gap(rows, points):
    """Return, for each row, the largest difference in any column from the point nearest to it."""
    return np.abs(rows[:, None] - points).max(axis=2).min(axis=1)


@pytest.mark.parametrize("copies", [1, 15, 100])
@pytest.mark.parametrize("shape", [(2, 6), (3, 6), (5, 6), (30, 6), (300, 6), (20, 300)])
def test_no_anchor_is_a_row(rng, shape, copies):
    X = rng.normal(size=shape)
    arrays = fitted_arrays(np.repeat(X, copies, axis=0))
    anchors = arrays["anchors"].reshape(shape[1], -1).T / 256
    assert nearest_gap(squashed(X, arrays), anchors).min() > 1 / 32  # a whole level
    # Nor can rows be solved for: there are three unknowns to each equation.
    assert len(np.unique(anchors, axis=0)) <= max(len(X) // 3, 1)


def test_parties_are_disjoint_and_of_nearest_rows(rng):
    levels = rng.integers(0, 255, (50, 19), np.uint8)
    free = list(range(50))
    for party in _auto.neighbours(levels, 16, 3):
        distances = np.abs(levels[free].astype(int) - levels[free[0]]).sum(axis=1)
        assert list(party) == [free[k] for k in np.argsort(distances, kind="stable")[:3]]
        free = [row for row in free if row not in party]
    with pytest.raises(ValueError, match="too few"):
        _auto.neighbours(levels, 17, 3)


@pytest.mark.parametrize("copies", [1, 10])
def test_a_ferns_cell_shows_only_if_it_holds_three_different_rows(rng, copies):
    X = rng.normal(size=(40, 30))
    arrays = fitted_arrays(np.repeat(X, copies, axis=0))
    levels = _auto.levels_of(_auto.squash(X, arrays["centre"], arrays["spread"], arrays["skew"]))
    cells = np.packbits(levels[:, arrays["fern_columns"]] > arrays["fern_cuts"], axis=2)[..., 0]
    counts = np.array([np.bincount(fern, minlength=256) for fern in cells.T])
    shown = arrays["fern_rarities"] < arrays["fern_rarities"].max()
    assert shown.any()
    assert counts[shown].min() >= 3


def test_a_groups_centre_is_not_the_row_that_it_repeats(rng):
    X = rng.normal(size=(300, 8))
    X[:15] = 7 + rng.normal(size=8)
    arrays = fitted_arrays(X)
    assert nearest_gap(squashed(X[:1], arrays), arrays["group_centres"]) > 0.02
