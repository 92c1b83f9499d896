import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import average_precision_score

from isoforest import detect
from tests.tables import invoices, spoiled


@pytest.fixture(scope="module")
def table():
    table = spoiled(invoices().drop(columns=["net", "total"]), range(100, 140), price=99_999)
    table = spoiled(table, [1, 2, 3], town=["Manchestr", "Bristl", "Liverpol"])
    table = spoiled(table, [10, 11], postage=None, units=None)
    return spoiled(table, 20, units=400)


def test_each_cause_is_one_problem_and_the_gravest_comes_first(table):
    result = detect(table)
    assert {(it.check, it.columns, tuple(it.rows)) for it in result.problems} == {
        ("stand_in", ("price",), tuple(range(100, 140))),
        ("spelling", ("town",), (1, 2, 3)),
        ("blank", ("units", "postage"), (10, 11)),
        ("range", ("units",), (20,)),
    }
    assert result.problems[0].description.startswith("price is 99999 in 40 rows")
    assert all(problem.description in repr(result) for problem in result.problems)
    findings = result.findings()
    for problem in result.problems:
        assert set(findings["row"][findings["problem"] == problem.key]) == set(problem.rows)


def test_keys_survive_another_order_seed_and_spelling_of_names(table):
    keys = {problem.key for problem in detect(table).problems}
    assert {it.key for it in detect(table[::-1].rename(columns=str.upper), seed=5).problems} == keys


def test_every_outlier_has_a_finding_that_its_reason_names(table):
    result = detect(table, contamination=0.05)
    findings, top = result.findings(), result.top(int(result.is_outlier.sum()))
    for row, reason in top["reason"].items():
        assert findings["column"][findings["row"] == row].iloc[0] in reason


def test_tables_of_results_come_in_the_inputs_type():
    result = detect(pl.from_pandas(invoices(300)), kinds={"Units": "category"}, ignore="net")
    assert isinstance(result.findings(), pl.DataFrame)
    kinds = dict(result.columns.select("column", "kind").rows())
    assert [kinds[it] for it in ("invoice", "placed", "units", "net")] == [
        "id",
        "time",
        "category",
        "ignored",
    ]


@pytest.mark.parametrize(
    ("kinds", "message"), [({"town": "place"}, "no kind"), ({"town": "number"}, "no cell")]
)
def test_a_kind_that_cannot_be(kinds, message):
    with pytest.raises(ValueError, match=message):
        detect(invoices(300), kinds=kinds)


def test_control_characters_are_spelled_out(table):
    assert "\x1b" not in repr(detect(table.rename(columns={"price": "\x1b[2Jprice"})))


@pytest.mark.parametrize("seed", range(2))
def test_p_values_mean_what_they_say(seed):
    model = detect(spoiled(invoices(5000, seed), range(500), postage="n0ne")).model
    assert 0.005 <= np.mean(model.p_values(invoices(20_000, 9)) < 0.01) <= 0.02


def test_another_alert_rate_needs_no_refit():
    table = invoices(5000)
    model = detect(table).model
    for share in 0.002, 0.05:
        other = model.with_contamination(share)
        assert np.mean(other.score(table) > other.threshold) == pytest.approx(share, rel=0.15)


@pytest.mark.parametrize("answers", [(1, 0), (-1, 1), ("Yes", "no"), ("attack", "benign")])
def test_known_answers(answers, rng):
    table = pd.DataFrame(rng.normal(size=(800, 3)).round(1), columns=[*"abc"])
    is_real = np.arange(800) < 30
    table.loc[is_real, "a"] += 3
    result = detect(table.assign(label=np.where(is_real, *answers)), truth="label")
    assert "label" not in result.model.columns
    assert result.evaluation.average_precision == pytest.approx(
        average_precision_score(is_real, result.scores)
    )
    assert result.evaluation.recall == result.is_outlier[is_real].mean()
    with pytest.raises(ValueError, match="two answers"):
        detect(table, truth="b")
