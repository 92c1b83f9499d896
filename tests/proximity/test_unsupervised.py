import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array, issparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils.estimator_checks import check_estimator

from isoforest import ProximityOutliers, proximity
from isoforest.proximity import UnsupervisedForest


class Spy(RandomForestClassifier):
    def fit(self, X, y):
        self.seen_ = X.toarray() if issparse(X) else X, y
        return super().fit(X, y)


def test_scikit_learn_checks():
    check_estimator(UnsupervisedForest(RandomForestClassifier(3)), on_skip=None)


@pytest.mark.parametrize("layout", [np.asarray, csr_array])
def test_it_sees_the_rows_and_then_their_shuffled_columns(layout, rng):
    X = rng.poisson(1, (400, 1)) * [1.0, 2, 3]
    model = UnsupervisedForest(Spy(5), random_state=0).fit(layout(X))
    rows, is_real = model.forest_.seen_
    assert_array_equal(rows[is_real == 1], X)
    assert_array_equal(np.sort(rows[is_real == 0], axis=0), np.sort(X, axis=0))
    assert np.abs(np.corrcoef(rows[is_real == 0].T) - np.eye(3)).max() < 0.2
    assert_array_equal(model.apply(layout(X)), model.forest_.apply(X))
    drawn = np.bincount(model.forest_.estimators_samples_[4], minlength=800)
    assert_array_equal(proximity.inbag_counts(model, 400)[:, 4], drawn[:400])


@pytest.mark.parametrize("oob", [False, True])
def test_a_row_that_breaks_a_relation_is_the_strangest(oob, rng):
    X = rng.normal(size=(500, 1)) + rng.normal(0, 0.1, (500, 3))
    X[7] = 1, -1, 0.5
    found = ProximityOutliers(UnsupervisedForest(), oob=oob, random_state=0).fit(X)
    assert found.outlier_scores_.argmax() == 7
