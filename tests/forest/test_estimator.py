"""`IsolationForest` as a scikit-learn estimator."""

import multiprocessing
import pickle
import threading

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from isoforest import IsolationForest
from tests.forest import reference


@pytest.fixture
def X(rng):
    return rng.normal(size=(400, 4))


# scikit-learn's own forest is exempt from these two as well.
WEIGHTS = "a weight equals that many repeats in distribution only, since rows are drawn at random"
EXEMPT = {
    "check_sample_weight_equivalence_on_dense_data": WEIGHTS,
    "check_sample_weight_equivalence_on_sparse_data": WEIGHTS,
}


@parametrize_with_checks(
    [IsolationForest(), IsolationForest(n_estimators=8, contamination=0.1, split="oblique")],
    expected_failed_checks=lambda _: EXEMPT,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_scores_are_one_number_on_four_scales(X):
    model = IsolationForest(random_state=0).fit(X)
    scores = model.anomaly_score(X)
    assert_allclose(scores, 2 ** (-model.path_length(X) / reference.average_path(256)), rtol=1e-12)
    assert_array_equal(model.score_samples(X), -scores)
    assert_array_equal(model.decision_function(X), -scores - model.offset_)
    assert_array_equal(model.predict(X), np.where(scores > model.threshold_, -1, 1))


def test_threshold_overrides_contamination(X):
    model = IsolationForest(threshold=0.5, contamination=0.01, random_state=0).fit(X)
    assert_array_equal(model.decision_function(X), 0.5 - model.anomaly_score(X))


@pytest.mark.parametrize(("asked", "drawn"), [("auto", 256), (30, 30), (0.5, 200), (1e-9, 1)])
def test_max_samples(X, asked, drawn):
    model = IsolationForest(max_samples=asked).fit(X)
    assert model.max_samples_ == drawn
    assert {counts[0] for counts in model.n_node_samples_} == {drawn}


def test_max_samples_above_the_row_count_warns_the_caller(X):
    with pytest.warns(UserWarning, match=r"max_samples \(999\) is greater") as caught:
        assert IsolationForest(max_samples=999).fit(X).max_samples_ == 400
    assert caught[0].filename == __file__


@pytest.mark.parametrize(("asked", "drawn"), [(1.0, 4), (1, 1), (0.6, 2), (0.01, 1)])
def test_max_features(X, asked, drawn):
    features = IsolationForest(max_features=asked, random_state=0).fit(X).estimators_features_
    assert np.shape(features) == (100, drawn)
    assert set(np.ravel(features)) == {0, 1, 2, 3}


@pytest.mark.parametrize("split", ["random", "gap", "oblique"])
@pytest.mark.parametrize("weighted", [False, True])
def test_warm_start_equals_one_longer_fit(X, split, weighted):
    weights = np.arange(400) % 5 if weighted else None
    whole = IsolationForest(n_estimators=30, max_features=0.5, split=split, random_state=3)
    steps = clone(whole).set_params(warm_start=True)
    for n in (7, 8, 30):
        steps.set_params(n_estimators=n).fit(X, sample_weight=weights)
    whole.fit(X, sample_weight=weights)
    assert_array_equal(steps.decision_function(X), whole.decision_function(X))
    assert_array_equal(steps.estimators_samples_, whole.estimators_samples_)
    assert_array_equal(steps.estimators_features_, whole.estimators_features_)


def test_warm_start_keeps_its_sample_size_and_refuses_what_does_not_fit(X):
    model = IsolationForest(n_estimators=5, warm_start=True).fit(X[:100])
    assert len(model.estimators_) == 5
    assert model.set_params(n_estimators=6).fit(X).max_samples_ == 100
    assert len(model.estimators_) == 6
    with pytest.warns(UserWarning, match="does not fit new trees"):
        model.fit(X)
    for params, data, message in [
        ({"n_estimators": 2}, X, "keeps the 6 trees"),
        ({"n_estimators": 9}, X[:99], "needs 100 rows"),
        ({}, X[:, :3], "3 features"),
        ({"split": "oblique"}, X, "cannot mix"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.set_params(**params).fit(data)
    assert model.apply(X).shape == (400, 6)


def test_seeds(X):
    def scores(seed):
        return IsolationForest(random_state=seed).fit(X).anomaly_score(X)

    assert_array_equal(scores(np.int64(5)), scores(5))
    assert_array_equal(scores(np.random.RandomState(1)), scores(np.random.RandomState(1)))
    assert (scores(5) != scores(6)).any()
    assert (scores(None) != scores(None)).any()


@pytest.mark.parametrize(("n_jobs", "started"), [(None, 2), (1, 0)])
def test_joblib_sets_the_threads_unless_n_jobs_does(X, n_jobs, started, monkeypatch):
    model, threads = IsolationForest(n_jobs=n_jobs).fit(X), []

    def start(thread, start=threading.Thread.start):
        threads.append(thread)
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start)
    with joblib.parallel_config("threading", n_jobs=2):
        model.apply(np.tile(X, (10, 1)))
    assert len(threads) == started


def test_verbose_shows_progress_on_standard_error(X, capsys):
    IsolationForest().fit(X).predict(X)
    assert capsys.readouterr() == ("", "")
    IsolationForest(verbose=1).fit(X).predict(X)
    out, err = capsys.readouterr()
    assert out == ""
    assert "Growing trees: 100 of 100\n" in err
    assert "Scoring rows: 400 of 400\n" in err


def test_pickle_holds_neither_the_data_nor_scikit_learns_trees(rng):
    sizes = []
    for n in (1000, 100_000):
        X = rng.normal(size=(n, 3))
        model = IsolationForest(random_state=0).fit(X, sample_weight=rng.random(n))
        assert len(model.estimators_) == 100
        raw = pickle.dumps(model)
        assert b"sklearn.tree" not in raw
        assert_array_equal(pickle.loads(raw).predict(X), model.predict(X))
        sizes.append(len(raw))
    assert sizes[1] < 1.2 * sizes[0]


def test_pipeline_and_grid_search(X):
    y = np.where(np.arange(400) % 20, 1, -1)
    X[y == -1] *= 8
    search = GridSearchCV(
        make_pipeline(StandardScaler(), IsolationForest(random_state=0)),
        {"isolationforest__max_samples": [2, 100]},
        scoring="roc_auc",
    ).fit(X, y)
    assert search.best_params_ == {"isolationforest__max_samples": 100}
    assert search.best_score_ > 0.99


def test_feature_names_are_kept_and_checked(X):
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = IsolationForest().fit(frame)
    assert list(model.feature_names_in_) == list("abcd")
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("dcba")])
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(X)
    assert not hasattr(model.fit(X), "feature_names_in_")


def test_masked_cells_are_missing(X):
    model = IsolationForest().fit(X)
    masked = np.ma.masked_greater(X, 1)
    assert_array_equal(model.anomaly_score(masked), model.anomaly_score(masked.filled(np.nan)))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_use_threads_after_its_parent(rng):
    X, model = rng.normal(size=(100_000, 2)), IsolationForest(n_jobs=2)
    model.fit_predict(X)
    child = multiprocessing.get_context("fork").Process(target=model.fit_predict, args=(X,))
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.empty((0, 4)), "0 sample"),
        (np.empty((5, 0)), "0 feature"),
        (np.ones(4), "2D array"),
        (np.ones((2, 2, 4)), "dim 3"),
        ([["a", 1, 2, 3]], "convert string"),
        (np.ones((3, 4), complex), "Complex"),
    ],
)
def test_bad_data_is_refused(X, data, message):
    for call in (IsolationForest().fit, IsolationForest().fit(X).predict):
        with pytest.raises(ValueError, match=message):
            call(data)


@pytest.mark.parametrize(
    "params",
    [
        {"n_estimators": 0},
        {"max_samples": 1.5},
        {"max_samples": "all"},
        {"contamination": 0.6},
        {"max_features": 5},
        {"max_depth": 0},
        {"threshold": -0.5},
        {"split": "best"},
        {"n_jobs": 0},
        {"random_state": -1},
    ],
    ids=str,
)
def test_bad_parameters_are_named(X, params):
    with pytest.raises(ValueError, match=next(iter(params))):
        IsolationForest(**params).fit(X)


@pytest.mark.parametrize("weights", [[1, 2], [0] * 400, [-1] * 400, [np.nan] * 400, [np.inf] * 400])
def test_bad_weights_are_named(X, weights):
    with pytest.raises(ValueError, match="sample_weight"):
        IsolationForest().fit(X, sample_weight=weights)


@pytest.mark.parametrize(
    "method", ["anomaly_score", "path_length", "apply", "decision_path", "explain"]
)
def test_methods_need_a_fit_and_its_columns(X, method):
    with pytest.raises(NotFittedError):
        getattr(IsolationForest(), method)(X)
    with pytest.raises(ValueError, match=r"3 features.*expecting 4"):
        getattr(IsolationForest().fit(X), method)(X[:, :3])


def test_a_failed_refit_leaves_no_model_that_misreads_columns(X):
    model = IsolationForest(max_features=4).fit(X)
    with pytest.raises(ValueError, match="max_features"):
        model.fit(X[:, :2])
    with pytest.raises(ValueError, match="features"):
        model.predict(X[:, :2])
