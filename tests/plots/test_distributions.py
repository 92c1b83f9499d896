import numpy as np
import pandas as pd
import pytest

from isoforest import plots
from tests.plots.reading import bars, ticks


def test_bars_count_every_row_and_dots_mark_the_outliers(rng):
    X = rng.normal(size=(500, 2))
    flags = X[:, 0] > 2
    for ax, column in zip(plots.distributions(X, flags).axes, X.T, strict=True):
        assert bars(ax.containers[0])[1].sum() == 500
        np.testing.assert_array_equal(ax.collections[0].get_offsets()[:, 0], column[flags])


def test_integers_get_a_bar_each(rng):
    counts = rng.poisson(3, 400)
    (ax,) = plots.distributions(counts, counts > 7).axes
    np.testing.assert_allclose(
        bars(ax.containers[0]), np.unique(counts, return_counts=True), atol=1e-9
    )


def test_categories_show_their_shares_and_flagged_rows():
    table = pd.DataFrame({"paid": ["cash"] * 15 + ["card"] * 4 + [None]})
    (ax,) = plots.distributions(table, np.arange(20) >= 18).axes
    assert list(ticks(ax.yaxis)) == ["cash", "card", "(blank)"]
    assert [text.get_text() for text in ax.texts] == ["75.0%", "20.0%", "5.0%", "● 1", "● 1"]


@pytest.mark.parametrize(("low", "high"), [(0, 9), (0, 2e6), (1.7e9, 1.7001e9), (-1e-7, 1e-7)])
def test_tick_labels_do_not_touch(rng, low, high):
    values = np.append(rng.uniform(low, high, 200), [-1e30, np.nan])
    figure = plots.distributions(values, np.isnan(values))
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
    assert len(boxes) >= 4  # two bays, and two ticks to give the scale
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_a_wide_table_shows_the_features_that_matter(rng):
    X = rng.normal(size=(300, 100))
    X[:3, 97] = 9
    figure = plots.distributions(X, np.arange(300) < 3)
    assert "x97" in [ax.get_title("left") for ax in figure.axes]
    assert figure.get_suptitle().startswith("The 24 of 100 features")


@pytest.mark.parametrize("threshold", [0.5, 0.62, 0.8])
def test_no_bar_straddles_the_threshold(rng, threshold):
    scores = rng.uniform(0.3, 0.9, 1000).round(2)  # so that some tie with it
    ax = plots.score_histogram(scores, threshold)
    (below, ordinary), (above, flagged) = map(bars, ax.containers)
    assert (ordinary.sum(), flagged.sum()) == (sum(scores <= threshold), sum(scores > threshold))
    assert below.max() < ax.lines[0].get_xdata()[0] == threshold < above.min()


def test_a_threshold_that_no_score_reaches_is_in_view(rng):
    ax = plots.score_histogram(rng.uniform(size=100), 50)
    assert ax.get_xlim()[0] < 0 < 50 < ax.get_xlim()[1]
