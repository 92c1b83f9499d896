import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import roc_auc_score

from benchmarks.clean import CLEAN
from isoforest import AutoDetector
from isoforest.detectors.auto.groups import group_members


def flooded(rng, share, n_columns=6, spread=0.2, n_rows=1500):
    """Normal rows, of which the first are a flood 6 standard deviations along column 1."""
    X, flood = rng.normal(size=(n_rows, n_columns)), np.arange(n_rows) < share * n_rows
    X[flood] *= spread
    X[flood, 1] += 6
    return X, flood


def agreement(group, flood):
    members = np.isin(np.arange(len(flood)), group.rows)
    return (members & flood).sum() / (members | flood).sum()


@pytest.mark.parametrize("share", [0.05, 0.15])
@pytest.mark.parametrize(("n_columns", "spread"), [(2, 0), (6, 0.2), (30, 0.5)])
def test_a_small_flood_is_flagged(rng, share, n_columns, spread):
    X, flood = flooded(rng, share, n_columns, spread)
    detector = AutoDetector(random_state=0).fit(X)
    [group] = detector.groups_
    assert group.flagged
    assert group.columns == (1,)
    assert agreement(group, flood) > 0.95
    assert np.mean(detector.predict(X[flood]) == -1) > 0.98
    assert roc_auc_score(flood, detector.anomaly_score(X)) > 0.98
    assert np.mean(detector.explain(X[flood]).argmax(axis=1) == 1) > 0.98


@pytest.mark.parametrize("share", [0.2, 0.4])
@pytest.mark.parametrize(("n_columns", "spread"), [(2, 0), (6, 0.2), (30, 0.5)])
def test_a_large_group_is_reported_and_ranked_high_but_not_flagged(rng, share, n_columns, spread):
    X, flood = flooded(rng, share, n_columns, spread)
    with pytest.warns(UserWarning, match=f"{share:.0%}. form a tight group"):
        detector = AutoDetector(random_state=0).fit(X)
    [group] = detector.groups_
    assert not group.flagged
    assert group.columns[0] == 1
    assert agreement(group, flood) > 0.95
    assert (detector.predict(X[group.rows]) == 1).all()
    assert roc_auc_score(flood, detector.anomaly_score(X)) > 0.95


@pytest.mark.filterwarnings("ignore:.*form a tight group")
def test_a_large_group_does_not_shelter_errors(rng):
    X, _ = flooded(rng, 0.3)
    X[0, 3], X[1, 4], X[-1, 2] = 40, np.nan, 40
    detector = AutoDetector(random_state=0).fit(X)
    assert set(detector.top(X, 3)) == {0, 1, len(X) - 1}


def test_contamination_can_flag_a_large_group(rng):
    X, flood = flooded(rng, 0.3)
    detector = AutoDetector(contamination=0.3, random_state=0).fit(X)
    assert detector.groups_[0].flagged
    assert np.mean(detector.predict(X[flood]) == -1) > 0.95


def test_two_floods_in_a_table_larger_than_the_sample(rng):
    X, flood = flooded(rng, 0.12, n_rows=30_000)
    X[-2000:] = rng.normal([-5, 0, 0, 0, 5, 0], 0.1, (2000, 6))
    first, second = AutoDetector(random_state=0).fit(X).groups_
    assert agreement(first, flood) > 0.98
    assert second.size == pytest.approx(2000, abs=20)
    assert second.share == second.size / len(X)
    assert set(second.columns) == {0, 4}
    assert list(second.contains([[-5, 0, 0, 0, 5, 0], [0] * 6, X[0]])) == [True, False, False]


def test_a_model_of_a_quiet_period_flags_a_flood_of_any_size(rng):
    detector = AutoDetector(random_state=0).fit(rng.normal(size=(1500, 6)))
    X, flood = flooded(rng, 0.9)
    assert np.mean(detector.predict(X[flood]) == -1) > 0.98


@pytest.mark.parametrize(("n_columns", "n_clusters"), [(30, 3), (5, 10), (20, 10), (20, 20)])
def test_data_that_is_all_clusters_has_no_groups(n_columns, n_clusters):
    X, _ = make_blobs(1500, n_columns, centers=n_clusters, random_state=1)
    detector = AutoDetector(random_state=0).fit(X)
    assert not detector.groups_
    assert np.mean(detector.predict(X) == -1) <= 0.05


def test_categories_are_not_groups(rng):
    category = rng.choice(6, 1500, p=[0.4, 0.25, 0.15, 0.1, 0.05, 0.05])
    for codes in (np.eye(6)[category], category**3):
        X = np.c_[codes, rng.normal(size=(1500, 2))]
        assert not AutoDetector(random_state=0).fit(X).groups_


@pytest.mark.filterwarnings("ignore:.*form a tight group")
@pytest.mark.parametrize("share", [0.05, 0.15, 0.3])
@pytest.mark.parametrize("columns", [[7], [3, 20]])
def test_a_flood_that_is_ordinary_in_its_other_columns(rng, share, columns):
    X, flood = rng.normal(size=(1500, 40)), np.arange(1500) < share * 1500
    X[np.ix_(flood, columns)] = rng.normal(-6, 0.3, (flood.sum(), len(columns)))
    detector = AutoDetector(random_state=0).fit(X)
    [group] = detector.groups_
    assert group.flagged == (share < 0.18)
    assert sorted(group.columns) == columns
    assert agreement(group, flood) > 0.95
    assert roc_auc_score(flood, detector.anomaly_score(X)) > 0.97


def test_a_flood_ranks_above_the_tail_of_skewed_rows(rng):
    X, flood = rng.exponential(size=(1500, 20)), np.arange(1500) < 150
    X[flood] = rng.normal(1, 0.1, (150, 20)) + 6 * (np.arange(20) < 2)
    assert roc_auc_score(flood, AutoDetector(random_state=0).fit(X).anomaly_score(X)) > 0.98


def test_columns_that_each_split_the_rows_their_own_way_make_no_groups(rng):
    X = rng.normal(size=(1500, 30))
    X[:, :5] = np.where(rng.random((1500, 5)) < 0.08, 6 + X[:, :5] / 5, X[:, :5])
    assert not AutoDetector(random_state=0).fit(X).groups_


def traffic(rng):
    """Bytes, milliseconds, and a column that has nothing to do with them."""
    return rng.lognormal([8, 4, 0], [1, 0.8, 0.5], (1500, 3)).round(1)


@pytest.mark.parametrize("share", [0.04, 0.15, 0.42])
@pytest.mark.parametrize(
    ("centre", "spread"),
    [([5e6], 100), ([1500, 50], [1, 0.3]), ([120, 3], [1, 0.1]), ([512, 20], 0)],
)
def test_members_are_far_in_one_column_or_alike_in_two(rng, share, centre, spread):
    X, bots = traffic(rng), rng.permutation(1500) < share * 1500
    X[bots, : len(centre)] = rng.normal(centre, spread, (bots.sum(), len(centre)))
    X[rng.random(1500) < 0.1, 2] = np.nan
    [members] = group_members(X, rng)
    assert np.sum(members != bots) < 0.05 * bots.sum()


def test_an_amount_is_far_when_it_is_a_small_fraction_of_the_others(rng):
    X = traffic(rng)
    X[:150, 0] = rng.normal(1, 0.01, 150)
    [members] = group_members(X, rng)
    assert list(np.flatnonzero(members)) == list(range(150))


@pytest.mark.parametrize("cells", [[0, 0], [np.nan, np.nan], [1500]])
def test_idle_rows_and_a_favourite_value_are_no_group(rng, cells):
    X = traffic(rng)
    X[:300, : len(cells)] = cells
    assert not group_members(X, rng)


def test_the_rows_of_one_product_are_no_group(rng):
    product = rng.choice(60, 1500, p=(weights := 1 / np.arange(1, 61)) / weights.sum())
    assert not group_members(rng.uniform(1, 90, (60, 2))[product], rng)


@pytest.mark.parametrize("kind", CLEAN)
def test_clean_data_has_no_members(rng, kind):
    for shape in [(0, 2), (9, 0), (5, 2), (60, 3), (2000, 2), (400, 12)]:
        assert not group_members(CLEAN[kind](rng, (shape[0], 12))[:, : shape[1]], rng)
