"""The forest ranks and flags the right rows."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from isoforest import IsolationForest


def rank_of_first_row(X, **params):
    scores = IsolationForest(random_state=0, **params).fit(X).anomaly_score(X)
    return np.count_nonzero(scores >= scores[0])


def flagged(X, **params):
    return IsolationForest(random_state=0, **params).fit_predict(X) == -1


@pytest.mark.parametrize("threshold", [None, 0.5])
def test_identical_rows_are_never_flagged(threshold):
    assert not any(flagged(np.ones((n, 2)), threshold=threshold).any() for n in range(1, 300, 7))


@pytest.mark.parametrize("n_values", [2, 3])
@pytest.mark.parametrize("repeats", [1, 2, 10, 100, 1000])
def test_equally_common_values_are_not_flagged(n_values, repeats):
    assert not flagged(np.tile(np.arange(n_values), repeats)[:, None]).any()


@pytest.mark.parametrize("law", ["normal", "uniform"])
@pytest.mark.parametrize("n_columns", [1, 2, 10, 50])
def test_clean_data_is_mostly_left_alone(rng, law, n_columns):
    assert flagged(getattr(rng, law)(size=(3000, n_columns))).mean() < 0.07


@pytest.mark.parametrize("max_samples", [1, 2])
def test_trees_that_know_nothing_flag_nothing(rng, max_samples):
    assert not flagged(rng.normal(size=(60, 2)), max_samples=max_samples).any()


@pytest.mark.parametrize("share", [0, 0.004, 0.1, 0.5])
def test_contamination_is_the_share_flagged(rng, share):
    assert flagged(rng.normal(size=(2000, 3)), contamination=share).sum() == share * 2000


def test_strange_rows_that_tie_across_the_cut_are_flagged():
    X = np.r_[np.full(40, 9), np.zeros(960)][:, None]
    assert list(np.flatnonzero(flagged(X, contamination=0.01))) == list(range(40))


@pytest.mark.parametrize("offset", [0, 1.7e9, 10**15])
def test_a_large_offset_hides_nothing(rng, offset):
    X = rng.integers(0, 8, size=(250, 1))
    X[0] = 40
    assert rank_of_first_row(X + offset) == 1


@pytest.mark.parametrize("split", ["random", "gap", "oblique"])
@pytest.mark.parametrize("value", [40, -40, 1e308, np.inf, -np.inf])
def test_a_far_value_is_first_beside_blanks_and_constants(rng, value, split):
    X = np.c_[rng.normal(size=(250, 2)), np.ones((250, 20))]
    X[rng.random(250) < 0.3, 0] = np.nan
    X[0, :2] = value, 0
    assert rank_of_first_row(X, split=split) == 1


def test_the_only_blank_in_a_constant_column_is_first(rng):
    X = np.c_[np.ones(200), rng.normal(size=200)]
    X[0] = np.nan, 0
    assert rank_of_first_row(X) == 1


def test_common_blanks_are_not_strange(rng):
    X, blank = rng.normal(size=(3000, 3)), rng.random(3000) < 0.25
    X[blank, 1] = np.nan
    assert blank[flagged(X, contamination=0.05)].mean() < 0.3


def test_auc_on_labelled_sets_matches_the_literature(shared):
    aucs = {}
    for path in (shared / "data/dev").glob("*.npz"):
        X, y = np.load(path)["X"], np.load(path)["y"]
        aucs[path.stem] = np.mean(
            [
                roc_auc_score(y, IsolationForest(random_state=seed).fit(X).anomaly_score(X))
                for seed in range(5)
            ]
        )
    assert np.mean(list(aucs.values())) == pytest.approx(0.823, abs=0.01)  # scikit-learn's
    paper = {"shuttle": 1.0, "breastw": 0.99, "cover": 0.88, "smtp": 0.88}
    paper |= {"mammography": 0.86, "annthyroid": 0.82}
    assert {name: aucs[name] for name in paper} == pytest.approx(paper, abs=0.04)


def test_the_novelty_example_raises_few_false_alarms_and_catches_most():
    results = runpy.run_path(Path(__file__).parents[2] / "examples/novelty.py")
    assert results["false_alarms"] <= 4
    assert results["caught"] >= 16


@pytest.mark.parametrize("shares", [[0.13], [0.07, 0.07], [0.1, 0.1], [0.08, 0.12]])
def test_yes_no_columns_are_mostly_left_alone(rng, shares):
    X = rng.random((3000, len(shares))) < shares
    flags = flagged(X)
    assert flags.mean() < 0.11
    assert flags[X.sum(axis=1) == 2].all()


def test_many_equal_far_rows_among_varied_ones_are_flagged(rng):
    X = rng.normal(size=(2000, 2))
    X[:220] = 1000
    assert flagged(X)[:220].all()
