import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.cluster import DBSCAN
from sklearn.covariance import EllipticEnvelope
from sklearn.datasets import make_moons
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from isoforest import Mahalanobis, ThreeSigma, plots
from tests.plots.reading import dots

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("spell", [np.asarray, lambda f: np.where(f, -1, 1), lambda f: f * 1])
def test_scatter_draws_the_chosen_features(rng, spell):
    table = pd.DataFrame(rng.normal(size=(50, 3)), columns=["a", "b", "c"])
    flags = np.arange(50) < 4
    ax = plots.scatter(table, spell(flags), features=["c", 0])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("c", "a")
    np.testing.assert_array_equal(dots(ax, "flagged"), table[["c", "a"]][flags])
    np.testing.assert_array_equal(dots(ax, "ordinary"), table[["c", "a"]][~flags])


def test_a_prediction_of_all_ones_flags_nothing(rng):
    assert len(dots(plots.scatter(rng.normal(size=(9, 2)), np.ones(9)), "flagged")) == 0


def test_scatter_finds_the_pair_whose_relation_is_broken(rng):
    X = rng.normal(size=(1000, 12))
    X[:, 9] = X[:, 4] + 0.1 * rng.normal(size=1000)
    X[:5, 4], X[:5, 9] = 1, -1
    ax = plots.scatter(X, np.arange(1000) < 5)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x4", "x9")


def test_three_features_are_drawn_in_three_dimensions(rng):
    X = rng.normal(size=(50, 3))
    assert plots.scatter(X, X[:, 0] > 1).get_zlabel() == "x2"
    flat = pyplot.subplots()[1]
    assert plots.scatter(X, X[:, 0] > 1, ax=flat) is flat


def test_a_crowd_is_thinned_but_no_outlier_is(rng):
    X = rng.normal(size=(100_000, 2))
    ax = plots.scatter(X, X[:, 0] > 1)
    assert (len(dots(ax, "ordinary")), len(dots(ax, "flagged"))) == (10_000, sum(X[:, 0] > 1))
    ordinary, flagged = ax.collections
    assert flagged.get_zorder() < ordinary.get_zorder()  # so many would bury the rest


def test_equal_rows_of_small_counts_do_not_hide_each_other(rng):
    X = rng.poisson(2, (500, 2))
    drawn = dots(plots.scatter(X, np.zeros(500, bool)), "ordinary")
    np.testing.assert_array_equal(drawn.round(), X)
    assert len(np.unique(drawn, axis=0)) == 500


@pytest.mark.parametrize(
    "detector",
    [Mahalanobis(), make_pipeline(StandardScaler(), EllipticEnvelope(random_state=0))],
    ids=["ours", "scikit-learn's"],
)
def test_the_line_is_where_the_detector_changes_its_mind(rng, detector):
    table = pd.DataFrame(rng.normal(size=(301, 3)) * [1, 10, 100] + 5, columns=["a", "b", "c"])
    table.loc[0] = 10, 55, 505
    ax = plots.score_contours(detector.fit(table), table, features=["c", "a"])
    line = ax.collections[1].allsegs[0][0]
    centre = table[["c", "a"]].median().to_numpy()
    for stretch, expected in [(0.97, 1), (1.03, -1)]:
        c, a = (centre + stretch * (line - centre)).T
        rows = pd.DataFrame({"a": a, "b": table["b"].median(), "c": c})
        assert (detector.predict(rows) == expected).all()


def test_contours_tell_training_new_and_flagged_rows_apart(rng):
    X = np.vstack([rng.uniform(-1, 1, (200, 2)), [4, 0]])
    ax = plots.score_contours(ThreeSigma().fit(X), X, new=[[0, 0.5], [0, -5]])
    np.testing.assert_array_equal(dots(ax, "training"), X[:200])
    assert dots(ax, "new").tolist() == [[0, 0.5]]
    assert dots(ax, "flagged").tolist() == [[4, 0]]
    assert dots(ax, "new outlier").tolist() == [[0, -5]]


def test_contours_follow_pyods_sign(rng):
    X = rng.normal(size=(100, 2))
    detector = pytest.importorskip("pyod.models.knn").KNN().fit(X)
    ax = plots.score_contours(detector, X)
    np.testing.assert_array_equal(dots(ax, "flagged"), X[detector.predict(X) == 1])


def test_contours_refuse_a_detector_that_cannot_score_new_rows(rng):
    X = rng.normal(size=(50, 2))
    with pytest.raises(TypeError, match="LocalOutlierFactor cannot score new rows"):
        plots.score_contours(LocalOutlierFactor().fit(X), X)


def test_dbscan_grid_agrees_with_scikit_learn():
    X, _ = make_moons(200, noise=0.1, random_state=0)
    figure = plots.dbscan_grid(X, [0.1, 0.2], [4, 9], standardize=False)
    for ax, (eps, count) in zip(figure.axes, [(0.1, 4), (0.2, 4), (0.1, 9), (0.2, 9)], strict=True):
        expected = DBSCAN(eps, min_samples=count).fit(X)
        assert ax.get_title("left") == f"eps {eps}, min_samples {count}"
        np.testing.assert_array_equal(dots(ax, "noise"), X[expected.labels_ == -1])
        np.testing.assert_array_equal(dots(ax, "core"), X[expected.core_sample_indices_])
