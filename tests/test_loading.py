import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal
from sklearn.exceptions import NotFittedError

import isoforest
from isoforest import AutoDetector, IsolationForest
from isoforest.model.file import read_file, write_file
from tests.model.fitted import (
    ESTIMATORS,
    FORESTS,
    TABLES,
    as_fitted,
    fitted,
    orders,
    probe_rows,
    training_rows,
)


@pytest.fixture
def reload(tmp_path):
    def save_and_load(model):
        model.save(tmp_path / "model.isf")
        return isoforest.load(str(tmp_path / "model.isf"))

    return save_and_load


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_loaded_estimator_answers_as_the_saved_one(reload, name):
    saved = fitted(name)
    loaded, X = reload(saved), as_fitted(saved, probe_rows())
    assert type(loaded) is type(saved)
    assert dir(loaded) == dir(saved)
    for method in "anomaly_score", "predict", "explain":
        assert_array_equal(getattr(loaded, method)(X), getattr(saved, method)(X))
    assert_array_equal(pickle.loads(pickle.dumps(loaded)).predict(X), saved.predict(X))
    if name != "generator":
        assert repr(loaded.get_params()) == repr(saved.get_params())


@pytest.mark.parametrize("name", FORESTS)
def test_a_loaded_forest_knows_its_draws_and_can_grow(reload, name):
    saved, loaded = copy.deepcopy(fitted(name)), reload(fitted(name))
    X = as_fitted(saved, training_rows())
    for forest in saved, loaded:
        forest.set_params(warm_start=True, n_estimators=20).fit(X)
    assert_equal(loaded.estimators_samples_, saved.estimators_samples_)
    assert_equal(loaded.estimators_features_, saved.estimators_features_)
    assert_array_equal(loaded.decision_function(X), saved.decision_function(X))


def test_groups_survive(reload):
    (saved,), (loaded,) = fitted("auto").groups_, reload(fitted("auto")).groups_
    assert repr(loaded) == repr(saved)
    assert_array_equal(loaded.rows, np.arange(40))
    assert_array_equal(loaded.contains(probe_rows()), saved.contains(probe_rows()))


@pytest.mark.parametrize("name", TABLES)
def test_a_table_model_survives(reload, name):
    saved, loaded = fitted(name), reload(fitted(name))
    assert_array_equal(loaded.score(orders(seed=1)), saved.score(orders(seed=1)))
    assert (loaded.threshold, loaded.columns, loaded.notes) == (
        saved.threshold,
        saved.columns,
        saved.notes,
    )


@pytest.mark.parametrize("name", [*ESTIMATORS, *TABLES])
def test_saving_a_loaded_model_gives_the_same_bytes(reload, tmp_path, name):
    reload(fitted(name)).save(tmp_path / "again.isf")
    assert (tmp_path / "again.isf").read_bytes() == (tmp_path / "model.isf").read_bytes()


def test_numpy_parameters_and_a_moved_threshold_survive(reload):
    parameters = {"n_estimators": np.int64(3), "bootstrap": np.True_, "max_samples": np.float64(1)}
    forest = IsolationForest(**parameters).fit(training_rows())
    forest.offset_ = -0.25
    loaded = reload(forest)
    assert (loaded.n_estimators, loaded.bootstrap, loaded.threshold_) == (3, True, 0.25)
    assert loaded.fit(training_rows()).max_samples_ == 400


def test_a_parameter_from_a_later_release_asks_for_an_upgrade(tmp_path):
    fitted("plain").save(path := tmp_path / "model.isf")
    kind, state = read_file(path)
    state["parameters"]["novelty"] = 1
    write_file(path, kind, state)
    with pytest.raises(ValueError, match="'novelty' is unknown here: upgrade"):
        isoforest.load(path)


def test_a_refused_save_leaves_the_old_file(tmp_path):
    class Special(IsolationForest):
        pass

    path, X = tmp_path / "model.isf", training_rows()
    path.write_text("old")
    other_generator = np.random.RandomState(np.random.PCG64(0))
    never_flags = IsolationForest().fit(X)
    never_flags.threshold_ = np.inf
    for model, error, message in [
        (never_flags, ValueError, "finite threshold"),
        (AutoDetector(), NotFittedError, "not fitted"),
        (Special().fit(X), TypeError, "subclass Special"),
        (IsolationForest().fit(X).set_params(split="no"), ValueError, "split"),
        (IsolationForest(random_state=other_generator).fit(X), ValueError, "random_state"),
    ]:
        with pytest.raises(error, match=message):
            model.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
