"""The ways in which detectors are known to go wrong, and the default threshold."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from benchmarks.clean import CLEAN
from isoforest import AutoDetector


def fitted(X, **options):
    return AutoDetector(random_state=0, **options).fit(X)


def flagged(X):
    return fitted(X).predict(X) == -1


def test_the_further_beyond_the_training_range_the_stranger(rng):
    X = rng.uniform(1, 80, (500, 1))
    detector = fitted(X)
    for sign in (1, -1):
        scores = detector.anomaly_score(40 + sign * np.c_[[39, 200, 2e4, 2e10, 1e300, np.inf]])
        assert (np.diff(scores) > 0).all()
        assert (scores[1:] > detector.threshold_).all()


@pytest.mark.parametrize("shape", [(30, 4), (5000, 10), (40_000, 3), (300, 1200)])
def test_one_wild_cell_comes_first(rng, shape):
    X = rng.normal(size=shape)
    X[7, -1] = 1000
    detector = fitted(X)
    assert detector.top(X)[0] == 7
    assert detector.predict(X[7:8]) == -1
    assert detector.explain(X[7:8]).argmax() == shape[1] - 1


def test_a_wild_cell_does_not_hide_a_milder_one(rng):
    X = rng.normal(size=(200, 3))
    X[0, 0], X[1, 0], X[2, 0] = np.inf, 1e200, 9
    assert list(fitted(X).top(X, 3)) == [0, 1, 2]
    assert flagged(X)[:3].all()


def test_a_blank_is_strange_where_blanks_are_rare_or_new(rng):
    X = rng.normal(size=(3000, 4))
    X[:2, 1] = np.nan
    detector = fitted(X)
    assert set(detector.top(X, 2)) == {0, 1}
    assert list(detector.predict([[0, 0, np.nan, 0], [np.nan] * 4, [0] * 4])) == [-1, -1, 1]


@pytest.mark.parametrize("cell", [0.0, 1.0])
def test_the_only_blank_in_a_table_comes_first(rng, cell):
    X = np.c_[rng.normal(size=(300, 2)), 1 + cell * rng.normal(size=300)]
    X[11, 2] = np.nan
    assert fitted(X).top(X)[0] == 11


@pytest.mark.parametrize(("n_columns", "share"), [(2, 0.3), (8, 0.1), (200, 0.002)])
def test_common_blanks_do_not_take_over_the_flags(rng, n_columns, share):
    X = rng.normal(size=(1500, n_columns))
    X[rng.random(X.shape) < share] = np.nan
    has_blank = np.isnan(X).any(axis=1)
    top = fitted(X, contamination=0.05).predict(X) == -1
    assert has_blank[top].mean() < has_blank.mean() + 0.2


@pytest.mark.parametrize("constant", [0.0, 1.0, -3.7e-200, 1.7e9])
def test_a_constant_column_must_stay_so(rng, constant):
    X = np.c_[rng.normal(size=(300, 3)), np.full(300, constant)]
    new = [constant, constant + (abs(constant) or 1) * 1e-9, np.nan]
    rows = np.c_[np.zeros((3, 3)), new]
    detector = fitted(X)
    assert list(detector.predict(rows)) == [1, -1, -1]
    assert list(detector.explain(rows[1:]).argmax(axis=1)) == [3, 3]


def test_a_value_in_a_column_of_blanks_is_strange(rng):
    X = np.c_[rng.normal(size=300), np.full(300, np.nan)]
    assert list(fitted(X).predict([[0, np.nan], [0, 5]])) == [1, -1]


def test_rounding_noise_does_not_set_a_scale(rng):
    noisy = np.where(rng.random(1000) < 0.5, 0.1 + 0.2, 0.3)
    noisy[:100] = rng.integers(1, 4, 100)
    X = np.c_[noisy, rng.normal(size=(1000, 4))]
    X[-1, 2] = 8
    assert fitted(X).top(X)[0] == 999


@pytest.mark.parametrize("blank_share", [0, 0.3])
def test_ordinary_values_that_never_go_together(rng, blank_share):
    t = rng.uniform(size=1000)
    X = np.c_[t, t + rng.normal(0, 0.02, 1000), rng.normal(size=(1000, 5))]
    X[rng.random(1000) < blank_share, 1] = np.nan
    X[0] = [0.25, 0.75, 0, 0, 0, 0, 0]
    assert 0 in fitted(X).top(X, 10)


def test_a_gross_break_of_a_relation_outranks_long_tails(rng):
    height = rng.normal(170, 10, 2000)
    X = np.c_[height, height - 100 + rng.normal(0, 0.6, 2000), rng.exponential(size=(2000, 9))]
    X[0, :2] = [161, 79]
    assert fitted(X).top(X)[0] == 0


def test_a_total_that_does_not_add_up(rng):
    parts = rng.normal(100, 10, (2000, 3))
    X = np.c_[parts, parts.sum(axis=1), rng.normal(size=(2000, 6))]
    X[0, :4] = [95, 95, 95, 315]
    detector = fitted(X)
    assert 0 in detector.top(X, 10)


def test_two_useful_columns_among_fifty_useless_ones(rng):
    X, y = rng.normal(size=(2000, 52)), np.arange(2000) < 40
    X[y, :2] = rng.uniform(4, 6, (40, 2))
    assert roc_auc_score(y, fitted(X).anomaly_score(X)) > 0.96


def test_being_ordinary_elsewhere_does_not_excuse_a_value(rng):
    X = rng.normal(size=(2000, 30))
    X[0] = 0
    X[0, 0] = 5.5
    assert 0 in fitted(X).top(X, 40)


def test_a_broken_correlation_among_fifty_useless_columns(rng):
    X, y = rng.normal(size=(2000, 52)), np.arange(2000) < 40
    X[y, 0] = rng.uniform(1, 2, 40) * rng.choice([-1, 1], 40)
    X[:, 1] = np.where(y, -0.95, 0.95) * X[:, 0] + 0.31 * X[:, 1]
    assert roc_auc_score(y, fitted(X).anomaly_score(X)) > 0.97


def test_an_hour_of_the_night_among_office_hours(rng):
    X = np.c_[rng.uniform(8, 20, 4000), rng.lognormal(size=(4000, 5))]
    X[:3, 0] = 3
    assert set(fitted(X).top(X, 10)) >= {0, 1, 2}


@pytest.mark.parametrize("n_columns", [1, 2, 10, 50])
@pytest.mark.parametrize("kind", CLEAN)
def test_clean_data_is_left_alone(rng, kind, n_columns):
    X = CLEAN[kind](rng, (1500, n_columns))
    detector = fitted(X)
    assert np.mean(detector.predict(X) == -1) <= 0.01
    assert not detector.groups_


@pytest.mark.parametrize("kind", ["lognormal", "correlated", "mostly zero", "yes or no"])
def test_short_wide_tables_are_left_alone(rng, kind):
    assert np.mean([flagged(CLEAN[kind](rng, (50, 50))) for _ in range(12)]) <= 0.01


def test_the_count_of_alerts_hardly_depends_on_the_seed(rng):
    X = rng.lognormal(size=(30_000, 4))
    counts = [np.sum(AutoDetector(random_state=k).fit(X).predict(X) == -1) for k in range(5)]
    assert max(counts) < 1.6 * min(counts)


@pytest.mark.parametrize("shape", [(400, 30), (2000, 8)])
@pytest.mark.parametrize("kind", ["normal", "lognormal", "lognormal and correlated", "rain"])
def test_one_new_row_in_a_hundred_has_p_below_a_hundredth(rng, kind, shape):
    def share():
        X = CLEAN[kind](rng, (shape[0] + 2000, shape[1]))
        X[: shape[0] // 50] = 1000 * rng.normal(size=(shape[0] // 50, shape[1]))
        return np.mean(fitted(X[: shape[0]]).p_values(X[shape[0] :]) < 0.01)

    assert 0.005 <= np.mean([share() for _ in range(8)]) <= 0.02


@pytest.mark.parametrize("values", [[10, 11, 500], [10, 11, 12, 10, 11, 9, 12, 10, 60]])
def test_an_outlier_among_a_handful_of_rows(values):
    assert list(np.flatnonzero(flagged(np.c_[values]))) == [len(values) - 1]


def test_new_rows_are_no_stranger_than_a_small_training_set(rng):
    detector = fitted(rng.normal(size=(100, 30)))
    assert np.mean(detector.predict(rng.normal(size=(2000, 30))) == -1) < 0.06


@pytest.mark.parametrize("n_rows", [2, 6, 20, 2000])
def test_equally_common_values_are_all_ordinary(n_rows):
    assert not flagged(np.tile([[10.0], [15.0]], (n_rows // 2, 1))).any()
    assert not flagged(np.ones((n_rows, 3))).any()


def test_the_ends_of_a_line_are_ordinary():
    assert not flagged(np.repeat(np.arange(100.0)[:, None], 2, axis=1)).any()


@pytest.mark.parametrize(
    ("count", "scale", "shift"),
    [(3, 100, 0), (120, 100, 0), (300, 100, 0), (400, 100, 0), (30, 10, 200), (120, 10, 200)],
)
def test_gross_outliers_are_flagged_however_many(rng, count, scale, shift):
    X = rng.normal(size=(1000, 5))
    X[:count] = scale * X[:count] + shift
    flags = flagged(X)
    assert flags[:count].all()
    assert flags[count:].mean() <= 0.01


@pytest.mark.parametrize("count", [5, 40, 150])
@pytest.mark.parametrize("n_columns", [1, 30])
@pytest.mark.parametrize("shift", [(8, 8), (20, 200)])
def test_many_gross_values_in_one_column_do_not_hide_each_other(rng, count, n_columns, shift):
    X = rng.normal(size=(1000, n_columns))
    X[:count, 0] += rng.uniform(*shift, count)
    flags = flagged(X)
    assert flags[:count].mean() > 0.97
    assert flags[count:].mean() <= 0.01


@pytest.mark.parametrize("noise", [0, 0.5])
@pytest.mark.parametrize("shares", [[0.1, 0.3, 0.6], [0.3, 0.1, 0.6], [0.45, 0.45, 0.1]])
def test_a_few_common_states_far_apart_are_ordinary(rng, shares, noise):
    X = rng.normal(size=(2000, 3))
    X[:, 0] = rng.choice([0, 80, 100], 2000, p=shares) + noise * X[:, 0]
    assert flagged(X).mean() <= 0.01


@pytest.mark.filterwarnings("ignore:.*form a tight group")
def test_quality_on_labelled_data(shared):
    figures = []
    for path in sorted((shared / "data" / "dev").glob("*.npz")):
        with np.load(path) as data:
            X, y = data["X"], data["y"]
        detector = fitted(X)
        scores = detector.anomaly_score(X)
        f1 = f1_score(y, scores > detector.threshold_)
        figures.append([roc_auc_score(y, scores), average_precision_score(y, scores), f1])
    assert (np.mean(figures, axis=0) >= [0.83, 0.39, 0.18]).all()


@pytest.mark.parametrize("law", ["lognormal", "exponential"])
def test_new_rows_are_left_alone_after_few_wide_skewed_ones(rng, law):
    draw = getattr(rng, law)
    flags = [fitted(draw(size=(50, 50))).predict(draw(size=(500, 50))) == -1 for _ in range(10)]
    assert np.mean(flags) < 0.06


def test_many_columns_that_are_nearly_always_zero_are_left_alone(rng):
    assert flagged(rng.random((4000, 200)) * (rng.random((4000, 200)) < 0.01)).mean() < 0.06


def test_an_amount_is_as_strange_far_below_as_far_above(rng):
    X = rng.lognormal(3, 0.5, (3000, 3))
    X[:2, 0] = np.exp(3) * np.array([1 / 50, 50])
    detector = fitted(X)
    low, high = detector.anomaly_score(X[:2])
    assert low > detector.threshold_
    assert low == pytest.approx(high, rel=0.25)
    X[:4, 0] = 0, -1, np.inf, -np.inf
    assert (detector.predict(X[:4]) == -1).all()
    assert [*map(detector.model_.score_one, X[:9])] == detector.anomaly_score(X[:9]).tolist()
