import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import ensemble
from sklearn.exceptions import NotFittedError

import isoforest
from isoforest import IsolationForest


@pytest.mark.parametrize("params", [{}, {"contamination": 0.05}, {"threshold": 0.5}], ids=str)
def test_new_ordinary_rows_have_even_p_values(rng, params):
    old, new = rng.normal(size=(2, 20_000, 5))
    p_values = IsolationForest(random_state=0, **params).fit(old).p_values(new)
    for level in 0.01, 0.1, 0.5:
        assert level / 2 < np.mean(p_values < level) < 2 * level


def test_p_values_survive_a_file_and_a_pickle_and_follow_a_refit(rng, tmp_path):
    X = rng.normal(size=(500, 3))
    forest = IsolationForest(random_state=0).fit(X)
    pickled = pickle.dumps(forest)
    forest.save(tmp_path / "forest.isf")
    for same in pickle.loads(pickled), isoforest.load(tmp_path / "forest.isf"):
        assert_array_equal(same.p_values(X), forest.p_values(X))
    assert np.median(forest.p_values(X)) > 0.4
    assert np.median(forest.fit(X / 100).p_values(X)) < 0.05


def test_a_model_without_training_scores_says_to_fit_again(rng):
    X = rng.normal(size=(50, 4))
    old = isoforest.load(Path(__file__).parents[1] / "model/version_1/warm.isf")
    converted = IsolationForest.from_sklearn(ensemble.IsolationForest(n_estimators=2).fit(X))
    for forest in old, converted:
        with pytest.raises(ValueError, match="fit it again"):
            forest.p_values(X)
    with pytest.raises(NotFittedError):
        IsolationForest().p_values(X)
