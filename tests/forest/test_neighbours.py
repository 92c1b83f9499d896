"""The detectors in the libraries that users keep, ship and explain scikit-learn's forest with."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from isoforest import IsolationForest
from tests.model.fitted import ESTIMATORS, as_fitted, fitted, probe_rows, training_rows


@pytest.mark.parametrize("name", ESTIMATORS)
def test_skops_keeps_a_detector(name):
    skops = pytest.importorskip("skops.io")
    saved = fitted(name)
    data = skops.dumps(saved)
    loaded = skops.loads(data, trusted=skops.get_untrusted_types(data=data))
    X = as_fitted(saved, probe_rows())
    assert_array_equal(loaded.decision_function(X), saved.decision_function(X))
    assert_array_equal(loaded.explain(X[:9]), saved.explain(X[:9]))


def test_mlflow_keeps_a_pipeline_in_its_default_format(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    skops, mlflow = pytest.importorskip("skops.io"), pytest.importorskip("mlflow")
    X, path = training_rows(), str(tmp_path / "model")
    model = make_pipeline(StandardScaler(), IsolationForest(random_state=0)).fit(X)
    trusted = skops.get_untrusted_types(data=skops.dumps(model))
    mlflow.sklearn.save_model(model, path, pip_requirements=[], skops_trusted_types=trusted)
    assert_array_equal(mlflow.sklearn.load_model(path)[-1].p_values(X), model[-1].p_values(X))
    assert_array_equal(mlflow.pyfunc.load_model(path).predict(X), model.predict(X))


@pytest.mark.parametrize("name", ["plain", "some features", "some stumps", "learned"])
def test_shap_values_add_up_to_the_path_length(name):
    shap, forest, X = pytest.importorskip("shap"), fitted(name), probe_rows()[::7]
    explainer = shap.TreeExplainer(forest.to_shap())
    total = explainer.shap_values(X).sum(axis=1) + explainer.expected_value
    assert_allclose(total, forest.path_length(X), rtol=1e-9)


def test_shap_values_are_those_of_scikit_learns_forest(rng):
    shap, X = pytest.importorskip("shap"), rng.normal(size=(200, 3)).astype(np.float32)
    forest = IsolationForest(n_estimators=5, random_state=0).fit(X)
    ours, theirs = (
        shap.TreeExplainer(model).shap_values(X)
        for model in (forest.to_shap(), forest.to_sklearn())
    )
    assert_allclose(ours, theirs, atol=1e-9)
    with pytest.raises(ValueError, match="oblique"):
        fitted("oblique").to_shap()
