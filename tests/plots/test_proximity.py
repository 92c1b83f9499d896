import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

from isoforest import plots

SCORES = np.array([0.0, 1, 500, -1, 2, 30])
LABELS = ["$a^$", "$a^$", "$a^$", "_b", "_b", None]
POINTS = np.arange(12.0).reshape(6, 2)


@pytest.fixture
def ax():
    return Figure().add_subplot()


def texts(artists):
    return [artist.get_text().strip() for artist in artists]


def test_class_scores_puts_each_row_in_its_strip(ax):
    plots.class_scores(SCORES, LABELS, threshold=10, ax=ax).figure.draw_without_rendering()
    usual, flagged = (np.asarray(dots.get_offsets()) for dots in ax.collections)
    assert_array_equal(usual.round(), [[0, 0], [1, 0], [-1, 1], [2, 1]])
    assert_array_equal(flagged.round(), [[500, 0], [30, 2]])
    assert texts(ax.get_yticklabels()) == [r"\$a^\$", "_b", "no label"]
    assert texts(ax.texts) == ["2", "5"]


def test_the_map_colours_classes_and_rings_outliers(ax):
    plots.proximity_map(POINTS, LABELS, SCORES, threshold=10, ax=ax).figure.draw_without_rendering()
    assert texts(ax.get_legend().texts) == [r"\$a^\$", "_b", "no label", "outlier"]
    assert_array_equal(ax.collections[1].get_offsets(), POINTS[3:5])
    assert_array_equal(ax.collections[-1].get_offsets(), POINTS[[2, 5]])


def test_very_many_classes_are_cut_down(rng):
    left, right = Figure().subplots(1, 2)
    labels = np.arange(400) % 100
    plots.class_scores(labels, labels, ax=left)
    assert texts(left.get_yticklabels()) == [str(label) for label in range(70, 100)]
    plots.proximity_map(rng.random((400, 2)), labels, ax=right)
    assert sum(len(dots.get_offsets()) for dots in right.collections) == 400
    assert len(right.get_legend().texts) == 31


def test_a_crowd_is_thinned_but_keeps_its_ends_and_its_small_classes(rng):
    left, right = Figure().subplots(1, 2)
    scores, labels = rng.normal(size=100_000), np.arange(100_000) < 5
    plots.class_scores(scores, labels, ax=left)
    drawn = left.collections[0].get_offsets()[:, 0]
    assert (len(drawn), drawn.min(), drawn.max()) == (2005, scores.min(), scores.max())
    plots.proximity_map(rng.random((100_000, 2)), labels, ax=right)
    assert [len(dots.get_offsets()) for dots in right.collections] == [9999, 5]


def test_wrong_shapes_are_refused(ax):
    with pytest.raises(ValueError, match="points must"):
        plots.proximity_map(SCORES, ax=ax)
    with pytest.raises(ValueError, match="one number for each row"):
        plots.proximity_map(POINTS, scores=SCORES[:2], ax=ax)
