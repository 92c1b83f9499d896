from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.dates import date2num

from isoforest import plots
from isoforest.timeseries.judging import JudgedSeries
from tests.plots.reading import dots


def hourly(values, title="cpu"):
    values = np.asarray(values, float)
    time = np.datetime64("2024-01-01T00") + np.arange(len(values))
    band = np.full(len(values), 3.0)
    return JudgedSeries(title, time, values, -band, band, np.abs(values) > 5)


def draw(*found, **options):
    figure = plots.series(SimpleNamespace(series=lambda limit: found[:limit]), **options)
    figure.draw_without_rendering()
    return figure


def test_rows_in_any_order_are_drawn_in_time_order_with_their_flags():
    values = np.sin(np.arange(100))
    values[40] = 9
    each = hourly(values)
    backwards = [getattr(each, name)[::-1] for name in ("time", "values", "low", "high", "flagged")]
    (ax,) = draw(JudgedSeries("cpu", *backwards)).axes
    np.testing.assert_allclose(ax.lines[0].get_ydata()[::2], values)
    np.testing.assert_allclose(dots(ax, "flagged"), [[date2num(each.time[40]), 9]])
    assert ax.get_ylim()[0] < -3


def test_a_million_readings_keep_their_extremes_in_few_points():
    values = np.random.default_rng(0).uniform(-1, 1, 1_000_000)
    values[123_456], values[500_000:700_000] = -4.5, 7
    (ax,) = draw(hourly(values)).axes
    drawn = ax.lines[0].get_ydata()
    assert (drawn.min(), drawn.max()) == (-4.5, 7)
    assert len(drawn) + len(dots(ax, "flagged")) < 3000


def test_an_absurd_value_or_time_does_not_flatten_the_rest():
    each = hourly(np.r_[np.sin(np.arange(99)), -99999])
    each.time[5], each.time[6], each.low[5] = np.datetime64("1970"), np.datetime64("NaT"), np.nan
    (ax,) = draw(each).axes
    assert ax.get_ylim()[0] > -10
    assert np.ptp(ax.get_xlim()) < 5
    assert [text.get_text() for text in ax.texts] == ["-99,999"]


@pytest.mark.parametrize("values", [[], [1], [9], [np.nan, np.inf], [0] * 50, [1e308, -1e308, 0]])
def test_next_to_nothing_to_draw(values):
    (ax,) = draw(hourly(values, r"$\frac$")).axes
    assert ax.get_title("left") == r"\$\frac\$"


def test_only_the_oddest_are_drawn():
    figure = draw(*(hourly([1, 2, 3], name) for name in "abc"), limit=2)
    assert [ax.get_title("left") for ax in figure.axes] == ["a", "b"]
    with pytest.raises(ValueError, match="no series"):
        draw()
