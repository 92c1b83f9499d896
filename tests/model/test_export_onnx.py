import copy
import json
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import isoforest
from tests.model.fitted import FORESTS, NAMES, fitted, probe_rows, scores_of

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
ReferenceEvaluator = pytest.importorskip("onnx.reference").ReferenceEvaluator


def session_of(model, folder):
    path = str(folder / "model.onnx")
    isoforest.export_onnx(model, path)
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


@pytest.mark.parametrize("name", FORESTS)
def test_onnxruntime_agrees(tmp_path, name):
    forest = fitted(name)
    cuts = forest.model_.cut[:, None].repeat(4, axis=1)  # ties, and the floats next to them
    X = np.vstack([probe_rows(), cuts, np.nextafter(cuts, -np.inf)])
    session = session_of(forest, tmp_path)
    for rows in X, X[:1]:
        scores, flags = session.run(["anomaly_score", "is_outlier"], {"X": rows})
        assert_allclose(scores, scores_of(forest, rows), rtol=1e-15)
        assert_array_equal(flags, scores_of(forest, rows) > forest.threshold_)


def test_no_node_has_two_equal_ids_which_runtimes_misread(tmp_path):
    skewed = np.random.default_rng(0).lognormal(size=(300, 4))
    for seed in range(12):
        X = skewed if seed else np.eye(600, 4)  # many of its trees are one leaf
        forest = isoforest.IsolationForest(n_estimators=3 if seed else 30, random_state=seed).fit(X)
        (scores,) = session_of(forest, tmp_path).run(["anomaly_score"], {"X": X[:9]})
        assert_allclose(scores, forest.anomaly_score(X[:9]), rtol=1e-15)
        model = onnx.load(tmp_path / "model.onnx")
        (scores,) = ReferenceEvaluator(model).run(["anomaly_score"], {"X": X[:9]})
        assert_allclose(scores, forest.anomaly_score(X[:9]), rtol=1e-15)
        ids = {each.name: each.ints for each in model.graph.node[0].attribute}
        assert np.not_equal(ids["nodes_truenodeids"], ids["nodes_falsenodeids"]).all()


def converted(model, X):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    to_onnx = pytest.importorskip("skl2onnx").to_onnx
    graph = to_onnx(model, X[:1], target_opset={"": 17, "ai.onnx.ml": 3})
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return [output.ravel() for output in session.run(["label", "scores"], {"X": X})]


@pytest.mark.parametrize("name", FORESTS)
def test_skl2onnx_converts_a_forest_exactly(name):
    forest, X = copy.copy(fitted(name)), probe_rows()
    scores = scores_of(forest, X)
    for forest.threshold_ in scores[0], np.nextafter(scores[0], 0):
        labels, decisions = converted(forest, X)
        assert_array_equal(labels, np.where(scores > forest.threshold_, -1, 1))
        assert_allclose(decisions, forest.threshold_ - scores, rtol=0, atol=1e-15)


def test_skl2onnx_converts_a_pipeline(rng):
    X = rng.integers(0, 50, (300, 3)).astype(np.float32)
    forest = isoforest.IsolationForest(n_estimators=20, contamination=0.1, random_state=0)
    pipeline = make_pipeline(StandardScaler(), forest).fit(X)
    labels, decisions = converted(pipeline, X)
    assert decisions.dtype == np.float32
    assert_allclose(decisions, pipeline.decision_function(X), atol=1e-7)
    assert_array_equal(labels, pipeline.predict(X))


def test_a_row_that_ties_with_the_threshold_is_flagged_as_we_flag_it(tmp_path):
    X = probe_rows()[:15]
    forest = isoforest.IsolationForest(n_estimators=10, random_state=0).fit(X)
    for score in forest.anomaly_score(X):
        for forest.threshold_ in score, np.nextafter(score, 0):
            (flags,) = session_of(forest, tmp_path).run(["is_outlier"], {"X": X})
            assert_array_equal(flags, forest.predict(X) == -1)


def test_metadata_names_the_columns_and_the_threshold(tmp_path):
    fitted("named").save(tmp_path / "model.isf")
    metadata = session_of(tmp_path / "model.isf", tmp_path).get_modelmeta().custom_metadata_map
    assert json.loads(metadata["columns"]) == NAMES
    assert float(metadata["threshold"]) == fitted("named").threshold_


@pytest.mark.parametrize("name", ["auto", "table forest"])
def test_other_models_are_refused(tmp_path, name):
    with pytest.raises(ValueError, match="only an IsolationForest"):
        isoforest.export_onnx(fitted(name), tmp_path / "model.onnx")
    assert not any(tmp_path.iterdir())


def test_without_the_extra_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ModuleNotFoundError, match=r"\[onnx\]"):
        isoforest.export_onnx(fitted("plain"), tmp_path / "model.onnx")
