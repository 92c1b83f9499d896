import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

from isoforest import plots
from isoforest.plots._data import read_columns
from isoforest.plots._map import lay_out

pytestmark = pytest.mark.filterwarnings("error")


def wedge_labels(layout):
    """Return the label of the wedge that each flagged row lies in."""
    angles = np.arctan2(*layout.points[layout.flags].T) % (2 * np.pi)
    return [next(w.label for w in layout.wedges if w.start < angle < w.stop) for angle in angles]


@given(arrays(float, st.tuples(st.integers(1, 20), st.integers(1, 4))), st.data())
def test_outliers_always_stand_apart_in_order_of_score(X, data):
    scores = data.draw(arrays(float, len(X), elements=st.floats(allow_nan=False)))
    radii = np.hypot(*lay_out(read_columns(X), scores, 0.0).points.T)
    assert (radii[scores <= 0] < 0.91).all()
    assert (radii[scores > 0] > 1.15).all()
    assert (np.diff(radii[np.argsort(scores)][np.sort(scores) > 0]) > -1e-9).all()


def test_clusters_of_ordinary_rows_stay_together_whatever_the_units():
    X, cluster = make_blobs(600, 50, centers=4, random_state=0)
    X *= np.logspace(-200, 200, 50)
    points = lay_out(read_columns(X), np.zeros(600), 1).points
    nearest = cdist(points, points).argsort(axis=1)[:, 1]
    assert np.mean(cluster[nearest] == cluster) > 0.99


def test_each_outlier_lies_in_the_wedge_of_its_odd_feature(rng):
    X = rng.normal(size=(1000, 200))
    X[:, 5] = 7
    X[[0, 1, 2, 3, 4], [150, 150, 3, 5, 9]] = 8, -8, 1e300, 7.01, np.nan
    layout = lay_out(read_columns(X), 1.0 * (np.arange(1000) < 5), 0.5)
    assert wedge_labels(layout) == ["x150", "x150", "x3", "x5", "x9"]


def test_rare_causes_share_a_wedge(rng):
    causes = np.array([*range(15), *range(6, 15), *[0] * 50])
    layout = lay_out(read_columns(rng.normal(size=(74, 15))), 1.0 * (np.arange(74) < 24), 0, causes)
    assert wedge_labels(layout)[:15] == ["others"] * 6 + [f"x{j}" for j in range(6, 15)]


def test_given_contributions_decide_the_wedge(rng):
    X = rng.normal(size=(100, 3))
    X[42, 0] = 50
    ax = plots.outlier_map(X, X[:, 0], 10, contributions=np.tile([0, 0, 1], (100, 1)))
    assert [text.get_text() for text in ax.texts] == ["x2", "42"]


def test_a_big_table_is_sampled_but_keeps_its_strangest_row(rng):
    X = rng.normal(size=(300_000, 3))
    ax = plots.outlier_map(X, X[:, 1], 1)
    assert sum(len(drawn.get_offsets()) for drawn in ax.collections) < 7_000
    assert str(X[:, 1].argmax()) in [text.get_text() for text in ax.texts]
    assert ax.get_xlabel() == f"{sum(X[:, 1] > 1):,} of 300,000 rows flagged; a sample is drawn"
