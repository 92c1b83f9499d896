"""Every entry point gives the same scores, flags and reasons. tests/test_spark.py adds Spark."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import isoforest
from tests.tables import invoices, spoiled

FAULTS = [
    {"town": "Manchestr"},
    {"town": "Oslo"},
    {"town": None},
    {"region": "Yorkshire"},
    {"invoice": "INV-1"},
    {"email": "nobody"},
    {"price": -999.0},
    {"price": 500.25},
    {"postage": None},
    {"units": 70},
    {"total": 33.33},
    {"placed": pd.Timestamp("1970-01-01")},
]


def answer(table):
    reasons = [None if pd.isna(it) else it for it in table["reason"]]
    return table["anomaly_score"].tolist(), table["is_outlier"].tolist(), reasons


@settings(
    max_examples=10,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    n_rows=st.integers(30, 700),
    faults=st.lists(st.sampled_from(FAULTS), max_size=8, unique_by=str),
    has_repeat=st.booleans(),
    method=st.sampled_from(["auto", "auto", "forest"]),
    spelling=st.sampled_from([{}, {"sep": ";", "decimal": ","}]),
    rename=st.sampled_from([str, str.upper]),
)
def test_one_answer(run, n_rows, faults, has_repeat, method, spelling, rename):
    table = invoices(n_rows, n_rows)
    for row, cells in zip(range(0, 30, 3), faults, strict=False):
        table = spoiled(table, row, **cells).infer_objects()
    table = pd.concat([table, table[2 : 2 + has_repeat]], ignore_index=True)
    result = isoforest.detect(table, method=method)
    top = result.top(len(table)).sort_index()
    expected = answer(top.assign(reason=top["reason"].where(top["is_outlier"])))
    assert expected[0] == result.scores.tolist()

    result.model.save("m.isf")
    isoforest.load("m.isf").save("m.isf")
    table.to_csv("fitted.csv", index=False, **spelling)
    table = table.rename(columns=rename)
    table.to_csv("t.csv", index=False, **spelling)
    lines = table.to_json(orient="records", lines=True, date_format="iso")
    records = [*map(json.loads, lines.splitlines())]
    as_text = pd.read_csv("t.csv", sep=spelling.get("sep", ","), dtype=str)
    for server in result.model, isoforest.Scorer("m.isf"):
        for rows in table, pl.from_pandas(table), records, as_text, "t.csv":
            scores = server.score(rows)
            assert (
                scores.tolist(),
                (scores > server.threshold).tolist(),
                server.reasons(rows),
            ) == expected
        assert [*map(server.score_one, records[:30])] == expected[0][:30]
        assert [*map(server.reason_one, records[:30])] == expected[2][:30]
    for command in f"detect fitted.csv --method {method}", "score m.isf t.csv", "score m.isf -":
        run(f"{command} -o out.parquet --findings found.parquet", input=lines)
        assert answer(pd.read_parquet("out.parquet")) == expected
        same = ["row", "column", "check", "score", "value"]
        pd.testing.assert_frame_equal(
            pd.read_parquet("found.parquet")[same], result.findings()[same]
        )


@pytest.mark.parametrize("entity", [None, "user"])
def test_one_answer_for_windows(run, rng, entity):
    at = pd.Timestamp("2025-03-03 00:04") + pd.to_timedelta(
        rng.uniform(0, 6 * 3600, 9000).round(), "s"
    )
    log = pd.DataFrame(
        {
            "user": rng.choice([*"abcdef"], 9000),
            "at": at,
            "bytes": rng.lognormal(9, 0.5, 9000).round(),
        }
    )
    log.loc[log["at"].dt.strftime("%H%M").between("0300", "0309"), "bytes"] *= 50
    log.to_csv("log.csv", index=False)
    result = isoforest.detect(log, time="at", entity=entity, every="10m")
    options = f"--entity {entity}" if entity else ""
    run(f"detect log.csv --time at --every 10m {options} -o a.parquet --save w.isf")
    isoforest.load("w.isf").save("w.isf")
    run("score w.isf log.csv -o b.parquet")
    scorer = isoforest.Scorer("w.isf")
    expected = scorer.score(log).tolist(), scorer.is_outlier(log).tolist(), scorer.reasons(log)
    assert answer(pd.read_parquet("a.parquet")) == answer(pd.read_parquet("b.parquet")) == expected
    np.testing.assert_array_equal(result.scores, expected[0])
    assert any(expected[1])
