from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isoforest import plots
from isoforest.plots._ruler import ruler

pytestmark = pytest.mark.filterwarnings("error")


@given(st.lists(st.floats(), min_size=1, max_size=60))
def test_every_value_has_a_place_and_order_is_kept(values):
    values = np.sort(values)
    scale = ruler("x", values)
    assert scale.low < scale.high
    assert np.isfinite(scale.positions).all()
    assert (np.diff(scale.positions) >= 0).all()
    to_scale = ~np.isin(scale.positions, list(scale.bays))
    np.testing.assert_array_equal(scale.positions[to_scale], values[to_scale] / scale.unit)


def test_far_values_and_blanks_go_to_labelled_bays():
    scale = ruler("x", np.array([*range(100), -np.inf, 5e6, 1e300, np.nan]))
    assert (scale.low, scale.high) == (0, 99)
    assert [scale.bays[at] for at in scale.positions[100:]] == ["-∞", "≥5e6", "≥5e6", "blank"]


def test_a_bay_far_from_zero_has_digits_enough():
    scale = ruler("x", 1.7e9 + np.array([*range(100), 5000]))
    assert list(scale.bays.values()) == ["1,700,005,000"]


def test_long_names_of_small_panels_do_not_touch(rng):
    table = pd.DataFrame(rng.standard_cauchy((500, 3))).add_prefix("a long name " * 5)
    table.iloc[0] = np.nan
    figure = plots.distributions(table, np.arange(500) < 3)
    figure.draw_without_rendering()
    boxes = [ax._left_title.get_window_extent() for ax in figure.axes]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_a_wild_value_does_not_squash_a_small_table():
    scale = ruler("x", np.array([1.0, 2, 3, 4, 5, 1e9]))
    assert (scale.low, scale.high) == (1, 5)


def test_times_are_labelled_as_dates():
    days = np.datetime64("2024-01-01", "ns") + np.arange(101) * np.timedelta64(1, "D")
    assert list(ruler("day", days).ticks.values()) == ["2024-01-11", "2024-02-20", "2024-03-31"]


def test_wanted_categories_are_shown_however_rare():
    column = np.array([f"c{j}" for j in range(30) for _ in range(30 - j)], dtype=object)
    scale = ruler("kind", column, include=["c29"])
    assert list(scale.ticks.values()) == ["c0", "c1", "c2", "c3", "c4", "c5", "c29", "(23 others)"]
    assert scale.ticks[scale.positions[-1]] == "c29"
