"""Learning from verdicts: in a forest's own leaves, and as a correction to another score."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn.exceptions import NotFittedError
from sklearn.metrics import average_precision_score

import isoforest
from isoforest import IsolationForest
from isoforest.model import correction
from isoforest.model.calibration import Calibration
from isoforest.model.correction import Correction

pytestmark = pytest.mark.native
FINE, REAL, ORDINARY = slice(0, 30), slice(30, 60), slice(60, None)
SEEN = np.r_[0:8, 30:38]


def table(seed):
    """Thirty rows that are far out but fine, thirty mild ones that are real, and ordinary ones."""
    X = np.random.default_rng(seed).normal(size=(2000, 4))
    X[FINE, :2] += 7
    X[REAL] = X[REAL] / 3 + [0, 0, 2.6, -2.6]
    return X


X, NEW = table(0), table(1)
IS_REAL = np.isin(np.arange(2000), np.r_[REAL])


def forest(**params):
    return IsolationForest(random_state=0, **params).fit(X)


def flagged(model, rows):
    return np.mean(model.predict(NEW[rows]) == -1)


@pytest.mark.parametrize("split", ["random", "oblique"])
def test_verdicts_carry_over_to_new_rows(split):
    model = forest(split=split)
    assert flagged(model, FINE) == 1
    assert model.learn(X[SEEN], IS_REAL[SEEN]) is model
    assert flagged(model, FINE) < 0.1
    assert flagged(model, REAL) > 0.9
    assert flagged(model, ORDINARY) < 0.05
    assert average_precision_score(IS_REAL, model.anomaly_score(NEW)) > 0.8


@pytest.mark.parametrize("n", [1, 30])
def test_one_kind_of_verdict_is_enough(n):
    before = forest()
    fine = forest().learn(X[FINE][:n], [False] * n)
    assert (fine.predict(X[FINE][:n]) == 1).all()
    assert (fine.anomaly_score(NEW) <= before.anomaly_score(NEW)).all()
    assert fine.threshold_ >= before.threshold_
    real = forest().learn(X[REAL][:n], [1] * n)
    assert (real.predict(X[REAL][:n]) == -1).all()
    assert real.threshold_ <= before.threshold_
    assert flagged(real, ORDINARY) < 0.1


def test_the_threshold_moves_unless_it_was_given():
    for params, sign in [({"contamination": 0.3}, 1), ({"contamination": 0}, -1)]:
        before = forest(**params).threshold_
        after = forest(**params).learn(X[SEEN], IS_REAL[SEEN]).threshold_
        assert np.sign(after - before) == sign
    assert forest(threshold=0.5).learn(X[SEEN], IS_REAL[SEEN]).threshold_ == 0.5


def test_the_shifts_solve_the_stated_problem(monkeypatch):
    monkeypatch.setattr(correction, "TOLERANCE", 1e-9)
    monkeypatch.setattr(correction, "MOST_SWEEPS", 10_000)
    model, real = forest(n_estimators=10), IS_REAL[SEEN] ^ (SEEN == 3)
    trees, lengths = model.model_, model.path_length(X)
    share = trees.count / 256
    freedom = (-np.log(share)) ** 1.5
    freedom /= freedom @ share
    paths = model.decision_path(X)[0].toarray()
    kernel = (paths * freedom) @ paths[SEEN].T
    span = (share * trees.nodes.values[:-1] / trees.nodes.unit)[trees.feature < 0].sum()
    sign = np.where(real, 1, -1)
    shortfall = sign * (np.where(real, 1, correction.FINE) - (1 - lengths[SEEN] / span))
    square = kernel[SEEN] * np.outer(sign, sign) + correction.NOISE * np.eye(len(SEEN))
    root = np.linalg.cholesky(square)
    bounds = 0, correction.MOST_PULL * np.maximum(shortfall, 1)
    pull = optimize.lsq_linear(root.T, np.linalg.solve(root, shortfall), bounds, "bvls").x
    expected = lengths - span * kernel @ (sign * pull)
    assert_allclose(model.learn(X[SEEN], real).path_length(X), expected, atol=1e-6)


def test_learning_starts_afresh_whatever_came_before_and_in_any_order(tmp_path):
    expected = forest().learn(X[SEEN], IS_REAL[SEEN])
    forest().learn(X[:99], ~IS_REAL[:99]).save(tmp_path / "other.isf")
    again = isoforest.load(tmp_path / "other.isf")
    again.learn(sparse.csc_array(X[SEEN[::-1]]), IS_REAL[SEEN[::-1]])
    assert_array_equal(again.decision_function(NEW), expected.decision_function(NEW))
    unlearned = forest().decision_function(NEW)
    assert_array_equal(copy.copy(again).learn(X[:0], []).decision_function(NEW), unlearned)
    assert_array_equal(copy.copy(again).fit(X).decision_function(NEW), unlearned)
    again.set_params(warm_start=True, n_estimators=110).fit(X)
    assert_array_equal(again.anomaly_score(NEW), forest(n_estimators=110).anomaly_score(NEW))


def test_every_kernel_and_explain_carry_the_verdicts(kernel):
    model = forest(max_samples=32).learn(X, IS_REAL)
    trees = model.model_
    assert trees.value.min() < 0
    sums = trees.value[model.apply(NEW) + trees.tree_start[:-1]].sum(axis=1)
    scores = model.anomaly_score(NEW)
    assert_allclose(scores, 2 ** (-sums / trees.nodes.typical), rtol=1e-14)
    assert [*map(isoforest.Scorer(model).score_one, NEW[:70])] == scores[:70].tolist()
    assert_allclose(model.explain(NEW).sum(axis=1), np.log2(scores / 0.5), atol=1e-12)


def test_more_labels_help_more_and_wrong_ones_still_help():
    def precision(n, wrong=0.0):
        said = (X[:n, 0] * X[:n, 1] < -1.5) ^ (np.random.default_rng(0).random(n) < wrong)
        scores = forest().learn(X[:n], said).anomaly_score(NEW)
        return average_precision_score(NEW[:, 0] * NEW[:, 1] < -1.5, scores)

    assert precision(0) + 0.3 < precision(250) < precision(2000)
    assert precision(0) + 0.3 < precision(2000, wrong=0.1)


def test_forests_that_know_nothing_and_contradictions_stay_finite():
    for model in forest(max_samples=1), IsolationForest().fit(np.ones((9, 4))), forest():
        assert np.isfinite(model.learn(X[[0, 0]], [True, False]).decision_function(X)).all()


@pytest.mark.parametrize(
    ("real", "message"),
    [
        ([True], r"shape \(1,\), but there are 2 rows"),
        ([], "2 rows"),
        ([-1, 1], "not -1"),
        (["real", "fine"], "not 'real'"),
        ([1, np.nan], "not nan"),
        (pd.array([True, None]), "not <NA>"),
    ],
)
def test_bad_verdicts_are_named_and_change_nothing(real, message):
    model = forest()
    with pytest.raises(ValueError, match=message):
        model.learn(X[:2], real)
    assert_array_equal(model.decision_function(X), forest().decision_function(X))


def test_learning_needs_a_fit_and_scikit_learn_cannot_hold_it():
    with pytest.raises(NotFittedError):
        IsolationForest().learn(X[:1], [True])
    with pytest.raises(ValueError, match="cannot hold verdicts"):
        forest().learn(X[:1], [True]).to_sklearn()


def test_a_correction_serves_any_score():
    def own(rows):
        return 40 + 10 * np.abs(rows).max(axis=1)

    blank, calibration = Correction.grow(X, 0), Calibration.fit(own(X))
    assert not blank
    assert not blank.score(NEW).any()
    learned, threshold = blank.learn(X[SEEN], IS_REAL[SEEN], own(X[SEEN]), calibration, 72.0)
    learned = Correction.from_state(learned.to_state())
    added = learned.score(NEW)
    flags = own(NEW) + added > threshold
    assert flags[REAL].all()
    assert flags[~IS_REAL].mean() < 0.05
    assert added[FINE].max() < 0 < added[REAL].min()
    assert [*map(learned.score_one, NEW[:50])] == added[:50].tolist()
    assert_allclose(learned.explain(NEW).sum(axis=1), added, atol=1e-9)
    forgotten, threshold = learned.learn(X[:0], [], own(X[:0]), calibration, 72.0)
    assert (bool(forgotten), threshold) == (False, 72.0)
