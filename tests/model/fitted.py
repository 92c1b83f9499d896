"""Small fitted models of every kind and shape that a file or an export has to carry."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn import ensemble

import isoforest
from isoforest import AutoDetector, IsolationForest, StreamingDetector

NAMES = ["amount", "hour", "größe", "rate"]


def training_rows():
    """Four columns: one with blanks, one of timestamps, and a tight group of forty rows."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4))
    X[:40] = 9 + X[:40] / 100
    X[:, 3] += 1.7e9
    X[100::7, 1] = np.nan
    return X


def probe_rows():
    """Training rows, new rows, and every awkward value in every column."""
    rng = np.random.default_rng(1)
    awkward = [np.nan, np.inf, -np.inf, 1.7976931348623157e308, -1.7976931348623157e308, 5e-324, 0]
    odd = training_rows()[:200]
    odd = np.where(rng.random(odd.shape) < 0.3, rng.choice(awkward, odd.shape), odd)
    return np.vstack([training_rows(), training_rows() + rng.normal(size=(400, 4)), odd])


def orders(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    product = rng.choice(["tea", "mug", "Kettle"], n_rows)
    price = np.select([product == "tea", product == "mug"], [4, 9], 40) * rng.normal(
        1, 0.05, n_rows
    )
    placed = np.datetime64("2024-01-01T09:00") + rng.integers(0, 300, n_rows) * 1441
    columns = {"product": product, "price": price.round(2), "placed": placed.astype(str)}
    return pd.DataFrame(columns | {"gift": rng.random(n_rows) < 0.3})


def price_list():
    """Series with the columns of `orders`."""
    days, rng = np.arange(200).repeat(3), np.random.default_rng(0)
    price = np.tile([4, 9, 40], 200) + (days % 7 > 4) + rng.normal(0, 0.1, 600).round(2)
    price[::70] = -999
    placed = (np.datetime64("2024-01-01") + days).astype(str)
    return pd.DataFrame(
        {"product": ["tea", "mug", "Kettle"] * 200, "price": price, "placed": placed}
    )


def _forest(**parameters):
    return IsolationForest(
        **{"n_estimators": 12, "max_samples": 32, "random_state": 0} | parameters
    )


_FORESTS = {
    "plain": lambda X: _forest().fit(X),
    "named": lambda X: _forest(contamination=0.1).fit(pd.DataFrame(X, columns=NAMES)),
    "oblique": lambda X: _forest(split="oblique").fit(X),
    "some features": lambda X: _forest(max_features=2, bootstrap=True, split="gap").fit(X),
    "tall": lambda X: _forest(max_depth=None, max_samples=1.0, n_estimators=3).fit(X),
    "weighted": lambda X: _forest().fit(X, sample_weight=np.arange(len(X))),
    "generator": lambda X: _forest(random_state=np.random.RandomState(3)).fit(X),
    "warm": lambda X: _forest(warm_start=True).fit(X).set_params(n_estimators=15).fit(X[:99]),
    "one row": lambda X: _forest(max_samples=1).fit(X),
    "some stumps": lambda X: _forest(max_samples=2).fit(X[:3].repeat(5, axis=0)),
    "learned": lambda X: _forest().fit(X).learn(X[30:60], np.arange(30) < 10),
    "converted": lambda X: IsolationForest.from_sklearn(
        ensemble.IsolationForest(n_estimators=5, max_features=3, random_state=0).fit(X)
    ),
}
_OTHERS = {
    "auto": lambda X: AutoDetector(random_state=0).fit(X),
    "auto named": lambda X: AutoDetector(random_state=0).fit(pd.DataFrame(X[40:], columns=NAMES)),
    "auto learned": lambda X: AutoDetector(random_state=0).fit(X).learn(X[38:44], [0, 1] * 3),
    "stream": lambda X: StreamingDetector(n_estimators=7, window_size=48, random_state=0).fit(X),
    "table auto": lambda X: isoforest.detect(orders()).model,
    "table forest": lambda X: isoforest.detect(orders(), method="forest").model,
    "table series": lambda X: isoforest.detect(price_list()).model,
}
FORESTS = list(_FORESTS)
ESTIMATORS = [*FORESTS, "auto", "auto named", "auto learned", "stream"]
TABLES = ["table auto", "table forest"]


@cache
def fitted(name):
    """Return a model that tests share, and so must not change."""
    return (_FORESTS | _OTHERS)[name](training_rows())


def as_fitted(estimator, X):
    """Return `X` with the column names that the estimator expects."""
    names = getattr(estimator, "feature_names_in_", None)
    return X if names is None else pd.DataFrame(X, columns=names)


def scores_of(estimator, X):
    return estimator.anomaly_score(as_fitted(estimator, X))
