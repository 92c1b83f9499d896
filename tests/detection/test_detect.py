import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from benchmarks.orders import order_table
from benchmarks.records import TRADES, spoiled
from isoforest import AutoDetector, ThreeSigma, detect
from isoforest.detection.methods import METHODS
from isoforest.model.wrapping import as_table_model


@pytest.fixture(scope="module")
def orders():
    return order_table(2000, n_errors=7)[0]


@pytest.fixture(scope="module")
def result(orders):
    return detect(orders)


@pytest.mark.parametrize("seed", range(3))
def test_planted_errors_reach_the_top_with_their_columns(seed):
    table, planted = order_table(5000, seed)
    reasons = detect(table).top(20)["reason"]
    assert sum(row in planted and planted[row] in why for row, why in reasons.items()) >= 17


@pytest.mark.parametrize("trade", TRADES)
def test_runs_of_one_error_reach_the_top_in_other_trades(trade):
    table, planted = spoiled(trade, 2000, 7, 20)
    reasons = detect(table).top(20)["reason"]
    assert sum(row in planted and planted[row][1] in why for row, why in reasons.items()) >= 17


def test_few_rows_of_a_clean_table_are_flagged(rng):
    assert detect(order_table(5000, n_errors=0)[0]).is_outlier.mean() < 0.01
    assert detect(rng.normal(size=(4000, 50))).is_outlier.mean() < 0.02
    letters = rng.choice([*"abcd"], (3000, 10), p=[0.6, 0.25, 0.1, 0.05])
    assert detect(letters).is_outlier.mean() < 0.01


def test_a_matrix_is_ranked_as_the_detector_ranks_it(rng):
    X = rng.gamma(0.7, size=(1000, 4))
    found, detector = detect(X), AutoDetector(random_state=0).fit(X)
    assert np.corrcoef(found.scores, detector.anomaly_score(X))[0, 1] > 0.95


def test_the_sample_is_fair_to_a_table_drawn_with_the_same_seed():
    table = {"x": np.random.default_rng(0).random(100_000)}
    assert not detect(table, seed=0).is_outlier.any()


def test_a_rare_dear_product_is_no_outlier(rng):
    product = rng.choice(12, 3000, p=[0.09] * 11 + [0.01])
    price = np.r_[np.linspace(5, 50, 11), 2000][product] * rng.normal(1, 0.03, 3000)
    model = detect({"product": product, "price": price}).model
    dear, cheap = (model.score_one({"product": 11, "price": each}) for each in (2000, 30))
    assert dear < 8 < cheap


def test_later_rows_are_not_strange_for_being_later(rng):
    def year(first):
        order = first + np.arange(1500) // 3
        when = pd.Timestamp("2024-01-01") + pd.to_timedelta(17 * order, "h")
        counters = {"order_id": order, "invoice": 7 * order, "odometer": 2.5 * order}
        return {**counters, "when": when, "month": when.strftime("%Y-%m"), "x": rng.random(1500)}

    model = detect(year(0)).model
    assert np.mean(model.score(year(500)) > model.threshold) < 0.02


def test_pandas_types_change_no_score(orders, result):
    for table in (
        orders.convert_dtypes(),
        orders.astype(object).set_axis([0] * len(orders)),
        orders.astype({"country": "category", "gift": "category"}),
        orders.assign(amount=orders["amount"].astype(str).map(Decimal)),
        orders.assign(discount=pd.arrays.SparseArray(orders["discount"])),
        orders.assign(ordered_at=orders["ordered_at"].astype("int64")),
        orders.to_records(index=False),
    ):
        found = detect(table)
        np.testing.assert_array_equal(found.scores, result.scores)
        np.testing.assert_array_equal(found.model.score(table), result.scores)


@pytest.mark.parametrize("cells", [[1, 2, 900], [10, 11, 9, 10, 12, 11, 10, 900]])
def test_a_tiny_table(cells):
    top = detect({"a": cells}).top(1)
    assert top["is_outlier"].all()
    assert top["reason"].item() in ("a 900 (usual 2)", "a 900 (usual 10 to 12)")


def test_a_constant_table_has_no_outlier():
    found = detect({"a": [1] * 50, "b": ["x"] * 50})
    assert not found.is_outlier.any()
    assert found.top(1)["reason"].item() == "no column stands out"


def test_every_kind_of_table_gives_the_same_scores(orders, result, tmp_path):
    orders.to_csv(tmp_path / "orders.csv", index=False)
    for table in pl.from_pandas(orders), pa.table(orders), tmp_path / "orders.csv":
        np.testing.assert_array_equal(detect(table).scores, result.scores)


def test_spelling_changes_no_score(orders, result):
    def european(amount):
        return f"{amount:,.2f} €".translate(str.maketrans(",.", ".,"))

    in_india = orders["ordered_at"].dt.tz_localize("UTC").dt.tz_convert("Asia/Kolkata")
    respelled = orders.assign(
        amount=orders["amount"].map(european),
        ordered_at=in_india.dt.strftime("%d/%m/%Y %I:%M:%S %p %z"),
        channel=[f" {text.upper()}" if i % 3 else text for i, text in enumerate(orders["channel"])],
        gift=orders["gift"].map({True: "Yes", False: "no"}),
        rating=orders["rating"].map(str).replace("nan", "n/a"),
    )
    np.testing.assert_array_equal(detect(respelled).scores, result.scores)


def test_top_and_inliers_keep_the_tables_type_index_and_columns(orders, result):
    table = orders.rename(columns={"note": "reason"}).set_axis(orders.index[::-1])
    order = np.argsort(-result.scores, kind="stable")[:150]
    found = detect(table)
    pd.testing.assert_frame_equal(found.top(150)[table.columns], table.iloc[order])
    np.testing.assert_array_equal(found.top(150)["anomaly_score"], result.scores[order])
    assert found.top(1)["reason_"].tolist() == result.top(1)["reason"].tolist()
    assert found.top(0).empty
    pd.testing.assert_frame_equal(found.inliers(), table[~result.is_outlier])

    found = detect(pl.from_pandas(orders))
    assert found.top(150)["row"].to_list() == order.tolist()
    assert found.inliers().equals(pl.from_pandas(orders).filter(~result.is_outlier))


def test_an_array(rng):
    X = rng.normal(size=(500, 3))
    X[9, 2] = 40
    found = detect(X)
    assert found.top(1)["reason"][9].startswith("x2 40 (usual -1.")
    np.testing.assert_array_equal(found.inliers(), X[~found.is_outlier])
    np.testing.assert_array_equal(found.model.score(X), found.scores)


def test_batches_of_any_size_give_the_same_result(orders, monkeypatch):
    table = pd.concat([orders, orders[5:8]], ignore_index=True)
    whole = detect(table)
    monkeypatch.setattr("isoforest.io.frames.batch_rows", lambda n_columns: 333)
    cut = detect(table, n_jobs=2)
    np.testing.assert_array_equal(cut.scores, whole.scores)
    pd.testing.assert_frame_equal(cut.top(150), whole.top(150))
    pd.testing.assert_frame_equal(cut.findings(), whole.findings())
    assert repr(cut) == repr(whole)


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"missing-important", "proximity"}))
def test_every_method_finds_and_names_a_wild_value(method, rng):
    table = pd.DataFrame(rng.normal(50, 5, (400, 3)), columns=[*"abc"])
    table = table.assign(kind=rng.choice([*"xy"], 400), b=table["b"].mask(table.index % 4 == 1))
    table.loc[8, "c"] = 500
    found = detect(table, method=method)
    assert found.is_outlier[8]
    assert found.top(5)["reason"][8].startswith("c 500 (usual 4")


def test_a_classic_method_sees_numbers_as_they_are(rng):
    X = rng.lognormal(size=(300, 2))
    np.testing.assert_allclose(
        detect(X, method="three-sigma").scores, ThreeSigma().fit(X).anomaly_score(X)
    )


def test_a_label_finds_the_row_in_the_wrong_class(rng):
    species = np.repeat(["Cat", "Horse"], 100)
    table = pd.DataFrame({"species": species, "kg": rng.normal(np.repeat([4, 500], 100), 1)})
    table["cm"] = rng.normal(np.repeat([25, 160], 100), 3)
    table.loc[150, "species"] = "Cat"
    reasons = detect(table, label="species").top(1)["reason"]
    assert reasons.to_dict() == {150: 'species "Cat", but closest to "Horse"'}


def test_a_row_that_lacks_what_predicts_the_label(rng):
    table = pd.DataFrame(rng.normal(size=(300, 8)), columns=[*"abcdefgh"])
    table["y"] = table[[*"abcde"]].sum(axis=1)
    table.loc[4, [*"abcd"]] = np.nan
    found = detect(table, method="missing-important", label="y")
    assert np.flatnonzero(found.is_outlier).tolist() == [4]
    assert found.top(1)["reason"][4].count("blank") == 3


def test_a_flood_of_alike_rows_is_reported_as_a_group(rng):
    table = pd.DataFrame(rng.normal(size=(2000, 4)), columns=[*"abcd"])
    table.iloc[:200] = rng.normal([12, 9, 0, 0], 0.01, (200, 4))
    found = detect(table)
    (group,) = found.groups
    assert "one of a group" in found.top(200)["reason"][group.rows[0]]
    assert set(group.rows) <= set(range(200))
    assert group.size == len(group.rows) > 190
    assert "a 11.9" in group.description


def test_contamination_and_ignore(orders):
    found = detect(orders, contamination=0.05, ignore="amount")
    assert found.is_outlier.sum() == 100
    assert "amount" not in found.model.columns


def test_an_earlier_runs_results_are_left_out(orders, result):
    again = detect(result.top(2000).sort_index())
    np.testing.assert_array_equal(again.scores, result.scores)


def test_a_wrapped_detector_keeps_its_scores(rng):
    X = rng.normal(size=(300, 2))
    X[0, 1] = 30
    detector = AutoDetector(random_state=0).fit(X)
    X[1, 1] = -np.inf
    table = {"b": X[:, 1], "a": X[:, 0].astype(str)}
    model = pickle.loads(pickle.dumps(as_table_model(detector, ["a", "b"])))
    np.testing.assert_array_equal(model.score(table), detector.anomaly_score(X))
    assert model.reasons(table)[0] == "b 30"
    with pytest.raises(ValueError, match="2 columns without names"):
        as_table_model(detector, ["a"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "magic"}, "no method 'magic'"),
        ({"method": "proximity"}, "needs a label"),
        ({"method": "pca", "label": "gift"}, "no use for a label"),
        ({"label": "note"}, "'note' cannot be the label"),
        ({"ignore": ["amuont"]}, "did you mean 'amount'"),
        ({"contamination": 0.9}, "contamination"),
        ({"decimal": ";"}, "decimal"),
    ],
)
def test_bad_options(orders, options, message):
    with pytest.raises(ValueError, match=message):
        detect(orders, **options)


def test_tables_with_nothing_to_look_at(orders):
    with pytest.raises(ValueError, match=r"no column of numbers.*'order_id'.*'note'"):
        detect(orders[["order_id", "note"]])
    with pytest.raises(ValueError, match="3 rows"):
        detect(orders[:2])


def test_the_report_and_the_displays(orders, result, tmp_path):
    table = tmp_path / "orders.csv"
    orders[:300].to_csv(table, index=False)
    found = detect(table)
    with pytest.raises(ValueError, match="not a report"):
        found.to_html(table)
    found.to_html(tmp_path / "report.html")
    order_id = found.top(1)["order_id"][0].as_py()
    assert order_id in (tmp_path / "report.html").read_text("utf-8")
    assert result.top(1)["reason"].iloc[0] in repr(result)
    assert "2,000" in result._repr_html_()
