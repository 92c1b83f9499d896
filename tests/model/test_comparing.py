import numpy as np
import pandas as pd
import pytest

from isoforest import detect
from tests.tables import invoices, spoiled


def table(n=2000, seed=0):
    rng = np.random.default_rng([seed, 1])
    rating = np.where(rng.random(n) < 0.1, np.nan, rng.integers(1, 6, n))
    return (
        invoices(n, seed)
        .drop(columns=["net", "total", "region"])
        .assign(rating=rating, km=rng.lognormal(2, 1, n))
    )


@pytest.fixture(scope="module")
def model():
    return detect(table()).model


@pytest.mark.parametrize("n_rows", [1, 30, 200, 3000, 60_000])
def test_ordinary_files_pass(model, n_rows):
    assert all(
        model.compare(table(n_rows, seed)).passed for seed in range(1, 3 + 3000 // (n_rows + 300))
    )


def test_a_sure_but_small_shift_passes(model):
    later = table(60_000, 1)
    assert model.compare(
        later.assign(price=later["price"] * 1.003, postage=later["postage"] + 0.02)
    ).passed


CHANGES = {
    "units is always 2 (was 1 to 5)": lambda t: t.assign(units=2),
    "rating is blank in 100% of rows (was 1": lambda t: t.assign(rating=None),
    "km is blank in 5% of rows (was 0%)": lambda t: spoiled(t, t.index[::20], km=None),
    "price is -999 in 25% of rows": lambda t: spoiled(t, t.index[::4], price=-999),
    "km has shifted": lambda t: t.assign(km=t["km"] * 1.609),
    "postage has shifted": lambda t: t.assign(postage=t["postage"] + 1.5),
    'town has a new value, "Bath", in 10%': lambda t: spoiled(t, t.index[::10], town="Bath"),
    'town "Bristol" has vanished': lambda t: t[t["town"] != "Bristol"],
    'town is always "Bristol"': lambda t: t.assign(town="Bristol"),
    "invoice breaks its format in 100% of rows": lambda t: t.assign(invoice=t["invoice"].str[4:]),
    "an earlier row is repeated in 50% of rows": lambda t: pd.concat([t, t]),
    "price is too high for its group in 5% of": lambda t: spoiled(
        t, t.index[t["product"] == "tea"][:50], price=12.0
    ),
    "a row is beyond all chance: postage 5000": lambda t: spoiled(t, 3, postage=5000),
}


@pytest.mark.parametrize("words", CHANGES)
def test_each_change_is_caught_and_named(model, words):
    comparison = model.compare(CHANGES[words](table(1000, 1)))
    assert not comparison.passed
    assert comparison.changes[0].description.startswith(words)
    assert len(comparison.changes) == 1 or "repeated" in words  # whose keys are used again too


def test_more_outliers_than_chance_explains(rng):
    x = rng.normal(size=(2, 3000))
    model = detect({"a": x[0], "b": x[0] + 0.1 * x[1]}).model
    b = np.where(np.arange(3000) < 200, x[0] + 0.7 * np.sign(x[1]), x[0] + 0.1 * x[1])
    (change,) = model.compare({"a": x[0], "b": b}).changes
    assert "where chance explains" in change.description


def test_a_limit_on_outliers_replaces_the_rules_on_rows(model):
    later = spoiled(table(1000, 1), 3, postage=5000)
    assert not model.compare(later, max_outliers=0).passed
    assert model.compare(later, max_outliers=0.05).passed
    assert not model.compare(later.assign(units=2), max_outliers=0.9).passed
