"""Large, tight groups in tables whose other columns vary as usual."""

import numpy as np
import pandas as pd
import pytest

import isoforest
from benchmarks.records import TRADES, requests, sales, spoiled
from isoforest import detect

N = 1500
BOTS = {
    "far in one column": {"bytes": (5e6, 100)},
    "ordinary but alike": {"agent": "curl", "bytes": (1500, 1), "millis": (50, 0.3)},
    "small and quick": {"bytes": (120, 1), "millis": (3, 0.1)},
}


def flooded(share, traits):
    rng, table = np.random.default_rng(1), spoiled(requests, N, 0, 0)[0]
    rows = np.sort(rng.choice(N, int(share * N), replace=False))
    for name, cell in traits.items():
        table.loc[rows, name] = cell if isinstance(cell, str) else rng.normal(*cell, len(rows))
    return table, rows


@pytest.mark.parametrize("share", [0.05, 0.15, 0.4])
@pytest.mark.parametrize("bot", BOTS)
def test_a_flood_is_reported_and_flagged_unless_it_is_large(bot, share):
    table, rows = flooded(share, BOTS[bot])
    found = detect(table)
    (group,) = found.groups
    assert len(np.setxor1d(group.rows, rows)) < 0.05 * len(rows)
    assert "bytes" in group.description
    assert found.is_outlier[rows].mean() == pytest.approx(float(share < 0.2), abs=0.05)
    assert np.median(found.scores[rows]) > np.quantile(np.delete(found.scores, rows), 0.95)
    assert np.delete(found.is_outlier, rows).mean() < 0.02


def test_a_flood_buries_no_fault_not_even_among_its_own_rows():
    table, rows = flooded(0.1, BOTS["far in one column"])
    table.loc[rows[0], "time"] = pd.Timestamp(0)
    reasons = detect(table).top(100)["reason"]
    assert reasons.index[0] == rows[0]
    assert reasons.iloc[0].startswith("time 1970")
    assert reasons.iloc[-1].startswith("one of a group of nearly alike rows: bytes 4999")


def test_a_saved_model_keeps_its_floods(tmp_path):
    table, _ = flooded(0.1, BOTS["ordinary but alike"])
    found = detect(table)
    found.model.save(tmp_path / "model")
    model = isoforest.load(tmp_path / "model")
    np.testing.assert_array_equal(model.score(table), found.scores)
    assert [model.score_one(row) for row in table.to_dict("records")] == found.scores.tolist()


def test_the_detectors_own_group_stays_flagged_under_the_stricter_threshold(rng):
    table = pd.DataFrame(rng.normal(size=(N, 12)))
    table.iloc[:150] = rng.normal(2, 0.3, (150, 12))
    table["kind"] = rng.choice([*"abc"], N, p=[0.8, 0.15, 0.05])
    assert detect(table).is_outlier[:150].mean() > 0.9


def test_totals_that_bunch_by_quantity_are_no_group():
    assert not detect(spoiled(sales, 5000, 1, 0)[0]).groups


@pytest.mark.parametrize("trade", TRADES)
def test_a_clean_table_has_no_group_and_few_outliers(trade):
    for seed in range(2):
        found = detect(spoiled(trade, N, seed, 0)[0])
        assert not found.groups
        assert found.is_outlier.mean() < 0.015
