import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

from isoforest import proximity
from isoforest.proximity import _memory
from tests.proximity.reference import make_inbag, some_leaves

pytestmark = pytest.mark.native
X, y = load_wine(return_X_y=True)


@settings(max_examples=25)
@given(some_leaves)
def test_gap_equals_brute_force(leaves):
    inbag = make_inbag(leaves)
    expected = np.zeros((len(leaves), len(leaves)))
    for ids, counts in zip(leaves.T, inbag.T, strict=True):
        draws = (ids[:, None] == ids) * counts
        expected += (counts == 0)[:, None] * draws / np.maximum(draws.sum(axis=1), 1)[:, None]
    expected /= np.maximum((inbag == 0).sum(axis=1), 1)[:, None]
    assert_allclose(proximity.gap(leaves, inbag=inbag), expected)
    sparse = proximity.gap(leaves, inbag=inbag, sparse=True, min_proximity=0.0123)
    assert_allclose(sparse.toarray(), expected * (expected >= 0.0123))


def test_gap_reproduces_the_forests_predictions():
    forest = RandomForestClassifier(30, max_depth=3, oob_score=True, random_state=0).fit(X, y)
    leaves, inbag = forest.apply(X), proximity.inbag_counts(forest, len(X))
    votes = np.eye(3)[y]
    assert_allclose(proximity.gap(leaves, inbag=inbag) @ votes, forest.oob_decision_function_)
    new = X[::5] * 1.05
    weights = proximity.gap(forest.apply(new), leaves, inbag=inbag, sparse=True, n_jobs=2)
    assert_allclose(weights @ votes, forest.predict_proba(new))


@pytest.mark.parametrize("sparse", [False, True])
def test_a_result_too_large_is_refused(monkeypatch, sparse):
    monkeypatch.setattr(_memory, "free_memory", lambda: 1e6)
    leaves = np.zeros((2000, 4))
    with pytest.raises(MemoryError, match="min_proximity"):
        proximity.gap(leaves, inbag=make_inbag(leaves), sparse=sparse)


def test_inbag_counts_need_the_training_rows_of_a_bagged_forest():
    with pytest.raises(ValueError, match="not fitted on these 200 rows"):
        proximity.inbag_counts(RandomForestClassifier(2).fit(X, y), 200)
    with pytest.raises(ValueError, match="GradientBoostingClassifier does not tell"):
        proximity.inbag_counts(GradientBoostingClassifier(n_estimators=1).fit(X, y), len(X))


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
@pytest.mark.parametrize("class_weight", [None, "balanced", "balanced_subsample", {0: 3}])
@pytest.mark.parametrize("sample_weight", [None, np.arange(178) % 4, np.linspace(0.1, 2, 178)])
@pytest.mark.parametrize("bootstrap_share", [None, 0.5])
def test_gap_heeds_a_forests_weights_or_refuses(class_weight, sample_weight, bootstrap_share):
    forest = RandomForestClassifier(
        30, max_depth=2, oob_score=True, class_weight=class_weight, max_samples=bootstrap_share
    )
    leaves = forest.set_params(random_state=0).fit(X, y, sample_weight).apply(X)
    weighted = proximity.inbag_counts(forest, len(X), y=y, sample_weight=sample_weight)
    plain = proximity.inbag_counts(forest, len(X))
    assert_array_equal(plain[:, 0], np.bincount(forest.estimators_samples_[0], minlength=len(X)))
    assert_array_equal(*(proximity.matrix(leaves, inbag=inbag) for inbag in (plain, weighted)))
    votes = proximity.gap(leaves, inbag=weighted) @ np.eye(3)[y]
    assert_allclose(votes, forest.oob_decision_function_, atol=1e-12)
    if not np.array_equal(plain, weighted):
        with pytest.raises(ValueError, match="weighs its rows"):
            proximity.gap(leaves, inbag=plain)


def test_other_weights_than_the_forests_are_refused():
    forest = RandomForestClassifier(3, class_weight="balanced_subsample").fit(X, y)
    with pytest.raises(ValueError, match="needs y"):
        proximity.inbag_counts(forest, len(X), sample_weight=np.ones(len(X)))
    with pytest.raises(ValueError, match="each of 178 rows"):
        proximity.inbag_counts(forest, len(X), y=y[1:])
    with pytest.raises(ValueError, match="not fitted with this y"):
        proximity.inbag_counts(forest, len(X), y=y * 0)
