"""Files of format version 1 must open, and give the same scores, in every release."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import isoforest

FOLDER = Path(__file__).parent / "version_1"
FORESTS = ["named", "oblique", "weighted", "generator", "warm", "converted"]
TABLES = ["table_auto", "table_forest", "table_flood", "shipments", "shipments_forest", "meters"]


def recorded(name):
    cases = [*map(json.loads, (FOLDER / f"{name}.jsonl").read_text().splitlines())]
    return [case["row"] for case in cases], [case["score"] for case in cases]


@pytest.mark.native
@pytest.mark.parametrize("name", [*FORESTS, "auto", "stream", *TABLES])
def test_an_old_file_gives_its_old_scores(name, kernel):
    rows, scores = recorded(name)
    path = FOLDER / f"{name}.isf"
    assert [*map(isoforest.Scorer(path).score_one, rows)] == scores
    assert isoforest.Scorer(isoforest.load(path)).score(rows * 30).tolist() == scores * 30


def test_old_files_keep_more_than_their_scores():
    named, warm, auto, flood = (
        isoforest.load(FOLDER / f"{name}.isf") for name in ("named", "warm", "auto", "table_flood")
    )
    assert named.feature_names_in_.tolist() == ["amount", "hour", "größe", "rate"]
    assert named.contamination == 0.1
    assert [rows.max() < 99 for rows in warm.estimators_samples_] == [False] * 12 + [True] * 3
    assert auto.groups_[0].rows.tolist() == list(range(40))
    assert flood.has_groups


def test_an_old_stream_goes_on_as_it_did():
    X = np.array(recorded("stream")[0])
    resumed = isoforest.load(FOLDER / "stream.isf").partial_fit(np.tile(X, (4, 1)))
    expected = json.loads((FOLDER / "stream_resumed.json").read_text())
    assert resumed.anomaly_score(X).tolist() == expected


def test_an_old_model_of_windows_cuts_a_log_as_it_did(tmp_path):
    arguments = ["score", "windows.isf", "log.csv", "--output", tmp_path / "out.csv"]
    subprocess.run([sys.executable, "-m", "isoforest", *arguments], cwd=FOLDER, check=True)
    found, expected = map(pd.read_csv, (tmp_path / "out.csv", FOLDER / "windows_scored.csv"))
    pd.testing.assert_frame_equal(found.drop(columns="reason"), expected.drop(columns="reason"))


@pytest.mark.parametrize("name", TABLES)
def test_an_old_table_model_gives_reasons_and_is_saved_whole(name, tmp_path):
    rows, scores = recorded(name)
    old = isoforest.load(FOLDER / f"{name}.isf")
    old.save(tmp_path / "new.isf")
    new = isoforest.load(tmp_path / "new.isf")
    assert new.score(rows).tolist() == scores
    assert (new.notes, new.optional, new.threshold) == (old.notes, old.optional, old.threshold)
    assert new.reasons(rows) == old.reasons(rows)
    assert [it is not None for it in new.reasons(rows)] == [it > old.threshold for it in scores]
    with pytest.raises(ValueError, match="fit it again"):
        new.p_values(rows)


def test_an_old_model_keeps_its_usual_ranges_and_its_optional_columns():
    model, row = isoforest.load(FOLDER / "shipments.isf"), recorded("shipments")[0][0]
    reason = model.reason_one(row | {"product": "desk", "price": "40,00 €"})
    assert reason == 'price 40,00 € for product "desk" (usual 272 to 327)'
    assert set(model.optional) == {"coupon", "rating"}
