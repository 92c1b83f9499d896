import doctest
import inspect
import pickle
from copy import copy

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import isoforest
from isoforest import TableDetector

WRONG = np.arange(0, 900, 100)


@pytest.fixture(scope="module")
def orders():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "city": rng.choice(["Oslo", "Lima", "Pune"], 900),
            "size": pd.Categorical(rng.choice([*"SML"], 900)),
            "mcc": rng.choice([5411, 5812, 7011], 900),
            "price": np.where(rng.random(900) < 0.1, np.nan, rng.normal(50, 5, 900)),
            "placed": pd.Timestamp("2025-03-03") + pd.to_timedelta(rng.uniform(0, 60, 900), "D"),
        }
    )
    table.loc[WRONG, "price"] = rng.uniform(500, 5000, len(WRONG))
    return table


@pytest.fixture(scope="module")
def detector(orders):
    return TableDetector({"mcc": "category"}).fit(orders)


def test_scikit_learn_checks():
    quota = "it wants outliers in clean data, where the default finds none"
    exempt = dict.fromkeys(["check_outliers_fit_predict", "check_outliers_train"], quota)
    check_estimator(TableDetector(), expected_failed_checks=exempt, on_skip=None)
    check_estimator(TableDetector(method="forest", contamination=0.1), on_skip=None)


def test_the_docstrings_example():
    failed, attempted = doctest.testmod(inspect.getmodule(TableDetector))
    assert attempted > 0 == failed


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize(
    "options",
    [{}, {"kinds": {"mcc": "category"}, "ignore": "size", "contamination": 0.1}, {"method": "lof"}],
)
def test_it_gives_what_detect_gives(orders, convert, options):
    X = convert(orders)
    expected = isoforest.detect(X, seed=4, **options)
    detector = TableDetector(random_state=4, **options)
    assert_array_equal(detector.fit_predict(X) == -1, expected.is_outlier)
    assert_array_equal(detector.anomaly_score(X), expected.scores)
    assert_array_equal(detector.score_samples(X), -expected.scores)
    assert_array_equal(detector.decision_function(X) < 0, expected.is_outlier)
    assert_array_equal(detector.p_values(X), expected.p_values)
    assert detector.reasons(X) == expected.model.reasons(X)
    assert detector.feature_names_in_.tolist() == orders.columns.tolist()
    assert type(detector.drop_top(X, 0.1)) is type(X)


def test_columns_go_by_name_or_in_an_array_by_position(detector, orders):
    expected = detector.anomaly_score(orders)
    assert_array_equal(detector.anomaly_score(orders.iloc[:, ::-1].assign(more=1)), expected)
    assert_array_equal(detector.anomaly_score(orders.to_dict("records")), expected)
    with pytest.warns(UserWarning, match="valid feature names"):
        assert_array_equal(detector.anomaly_score(orders.to_numpy()), expected)
    with pytest.raises(ValueError, match="missing column 'price'"):
        detector.predict(orders.drop(columns="price"))


def test_a_refit_on_an_array_forgets_the_names_and_a_masked_cell_is_blank(detector, orders, rng):
    X = np.ma.masked_greater(rng.normal(size=(300, 2)), 1.5)
    refitted = pickle.loads(pickle.dumps(detector)).set_params(kinds=None).fit(X)
    assert not hasattr(refitted, "feature_names_in_")
    assert_array_equal(refitted.anomaly_score(X), isoforest.detect(X.filled(np.nan)).scores)


def test_a_search_over_a_pipeline(orders):
    y = np.isin(np.arange(len(orders)), WRONG)
    pipeline = make_pipeline(FunctionTransformer(), TableDetector())
    search = GridSearchCV(
        pipeline,
        {"tabledetector__ignore": ["price", "size"]},
        scoring=lambda model, X, y: roc_auc_score(y, -model.score_samples(X)),
        cv=3,
    ).fit(orders, y)
    assert search.best_params_ == {"tabledetector__ignore": "size"}
    assert search.best_score_ > 0.99


@pytest.mark.parametrize("method", ["auto", "pca"])
def test_a_pickle_is_fitted_and_a_clone_is_not(orders, method):
    detector = TableDetector(method=method, random_state=None).fit(orders)
    assert pickle.loads(pickle.dumps(detector)).reasons(orders) == detector.reasons(orders)
    for call in "predict", "p_values", "reasons", "save":
        with pytest.raises(NotFittedError):
            getattr(clone(detector), call)(orders)


def test_a_threshold_that_is_set_goes_into_reasons_and_the_file(orders, tmp_path):
    detector = TableDetector().fit(orders)
    detector.threshold_ = np.median(detector.anomaly_score(orders))
    detector.save(tmp_path / "model")
    reasons = isoforest.load(tmp_path / "model").reasons(orders)
    assert_array_equal([it is not None for it in reasons], detector.predict(orders) == -1)
    assert reasons.count(None) == pytest.approx(len(orders) / 2, rel=0.05)


def test_it_learns_as_its_model_does(detector, orders):
    seen = orders.iloc[detector.top(orders, 30)]
    real = (seen["city"] == "Oslo").to_numpy()
    learned = pickle.loads(pickle.dumps(copy(detector).learn(seen, real)))
    expected = detector.model_.learn(seen, real).score(orders)
    assert_array_equal(learned.anomaly_score(orders), expected)
    assert np.any(expected != detector.anomaly_score(orders))


def test_a_guess_at_a_spelling_is_a_warning():
    with pytest.warns(UserWarning, match="day or the month"):
        TableDetector().fit(pd.DataFrame({"at": ["03/04/2024"] * 20, "x": np.arange(20) % 3}))


def test_mlflow_keeps_it_in_its_default_format(detector, orders, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    skops, mlflow = pytest.importorskip("skops.io"), pytest.importorskip("mlflow")
    trusted, path = skops.get_untrusted_types(data=skops.dumps(detector)), str(tmp_path / "model")
    assert trusted == ["isoforest.detection.estimator.TableDetector"]
    mlflow.sklearn.save_model(detector, path, pip_requirements=[], skops_trusted_types=trusted)
    assert mlflow.sklearn.load_model(path).reasons(orders) == detector.reasons(orders)
    assert_array_equal(mlflow.pyfunc.load_model(path).predict(orders), detector.predict(orders))
