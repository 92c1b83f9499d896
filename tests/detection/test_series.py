"""Series through the whole pipeline. tests/timeseries has the method's own tests."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest

import isoforest
from tests.tables import invoices


def sensors(days=30, names=("north", "south", "east", "west"), start="2024-03-01", seed=0):
    rng, at = np.random.default_rng(seed), pd.date_range(start, periods=24 * days, freq="h")
    wave = -8 * np.cos(2 * np.pi * at.hour.to_numpy() / 24)
    each = (
        pd.DataFrame({"at": at, "sensor": name, "heat": 20 + 15 * k + wave})
        for k, name in enumerate(names)
    )
    table = pd.concat(each).sort_values("at", kind="stable", ignore_index=True)
    return table.assign(heat=(table["heat"] + rng.normal(0, 0.5, len(table))).round(1))


def rows_of(table, sensor, first, last=None):
    return table.index[(table["sensor"] == sensor) & table["at"].between(first, last or first)]


def is_series(result):
    return any(note.startswith("judged as a series") for note in result.notes)


def test_a_value_that_is_ordinary_for_the_table_is_odd_for_its_sensor_and_hour():
    table = sensors()
    (row,) = rows_of(table, "south", "2024-03-12 00:00")
    table.loc[row, "heat"] = 40.0
    result = isoforest.detect(table)
    assert np.flatnonzero(result.is_outlier).tolist() == [row]
    assert "for each 'sensor': a reading every hour, with a daily season" in result.notes[0]
    assert result.top(1)["reason"].item().startswith("heat 40 (expected 2")
    (finding,) = result.findings().itertuples()
    assert (finding.check, finding.column, finding.value) == ("series", "heat", "40")
    assert finding.expected.endswith("at 00:00")
    assert "expected" in result.top(5)["reason"].iloc[-1]
    assert not isoforest.detect(table, time=False).is_outlier[row]


def test_a_run_is_one_problem_and_so_is_what_befalls_every_sensor_at_once():
    table = sensors()
    table.loc[rows_of(table, "east", "2024-03-05 10:00", "2024-03-05 14:00"), "heat"] += 12
    table.loc[table["at"] == "2024-03-20 09:00", "heat"] -= 10
    said = sorted(problem.description for problem in isoforest.detect(table).problems)
    assert len(said) == 2
    assert any('"east"' in it and "2024-03-05 10:00 to 2024-03-05 14:00" in it for it in said)
    assert any(it.endswith("2024-03-20 09:00, and the like in 3 more series") for it in said)


def test_the_order_of_rows_and_the_size_of_batches_change_no_score(tmp_path, monkeypatch):
    table = sensors()
    table.loc[500, "heat"] += 9
    result = isoforest.detect(table)
    shuffled = table.sample(frac=1, random_state=0)
    shuffled.to_parquet(tmp_path / "t.parquet")
    monkeypatch.setattr("isoforest.io.frames.batch_rows", lambda _: 300)
    for rows in shuffled, tmp_path / "t.parquet", shuffled.to_dict("records"):
        np.testing.assert_array_equal(result.model.score(rows), result.scores[shuffled.index])


def test_a_table_larger_than_the_sample_with_numbered_entities():
    table = sensors(days=10, names=range(1000, 1300))
    table.loc[60_000, "heat"] += 10
    result = isoforest.detect(table)
    assert result.scores.argmax() == 60_000
    assert result.is_outlier.mean() < 0.001
    assert result.columns.set_index("column").loc["sensor", "kind"] == "category"


def test_a_saved_model_scores_tomorrow_as_a_file_and_as_a_stream(tmp_path, monkeypatch):
    from isoforest.cli import jobs

    monkeypatch.chdir(tmp_path)
    isoforest.detect(sensors()).model.save("m.isf")
    isoforest.load("m.isf").save("m.isf")
    names = "north", "south", "east", "west", "a new one"
    tomorrow = sensors(1, names, "2024-03-31", seed=1)
    tomorrow.loc[tomorrow["sensor"] == names[-1], "heat"] -= 45
    (row,) = rows_of(tomorrow, "north", "2024-03-31 02:00")
    tomorrow.loc[row, "heat"] = 25.0
    scorer = pickle.loads(pickle.dumps(isoforest.Scorer("m.isf")))
    assert np.flatnonzero(scorer.is_outlier(tomorrow)).tolist() == [row]
    assert scorer.reason_one(tomorrow.loc[row].to_dict()).startswith("heat 25 (expected")

    lines = tomorrow.to_json(orient="records", lines=True, date_format="iso").splitlines(True)
    arriving, blocks = io.BytesIO(), iter(lines)
    arriving.read1 = lambda _: next(blocks, "").encode()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(arriving))
    writing = jobs.Writing(None, tmp_path / "out.jsonl", "all", None, None)
    jobs.score(tmp_path / "m.isf", "-", {}, {}, writing)
    answers = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [it["anomaly_score"] for it in answers] == scorer.score(tomorrow).tolist()


def test_an_unseen_entity_is_still_held_to_the_range_of_all():
    model = isoforest.detect(sensors()).model
    row = {"at": "2024-04-01 03:00", "sensor": "roof", "heat": 30}
    assert model.reason_one(row) is None
    assert model.reason_one(row | {"heat": 9000}).startswith("heat 9000 (usual")


def test_a_model_keeps_no_entity_that_names_someone(tmp_path):
    table = sensors(names=[f"someone.{k}@example.org" for k in range(4)])
    table.loc[500, "heat"] += 9
    isoforest.detect(table).model.save(tmp_path / "m.isf")
    assert b"someone" not in (tmp_path / "m.isf").read_bytes()


def test_a_stand_in_is_said_once_and_disturbs_nothing():
    table = sensors()
    rows = np.random.default_rng(0).choice(len(table), 150, replace=False)
    table.loc[rows, "heat"] = -999
    result = isoforest.detect(table)
    assert [problem.check for problem in result.problems] == ["stand_in"]
    assert set(np.flatnonzero(result.is_outlier)) == set(rows)


def test_a_holiday_explains_a_dip():
    rng, day = np.random.default_rng(0), pd.date_range("2021-01-01", periods=1200)
    table = pd.DataFrame(
        {"day": day, "holiday": np.isin(np.arange(1200), range(300, 1200, 61)) * 1}
    )
    takings = 1000 + np.arange(1200) + 200 * (day.day_of_week > 4) + rng.normal(0, 20, 1200)
    table["takings"] = (takings - 400 * table["holiday"]).round()
    table.loc[700, "takings"] -= 400
    findings = isoforest.detect(table).findings()
    assert findings["row"][findings["column"] == "takings"].tolist() == [700]


@pytest.mark.parametrize("is_regular", [False, True])
def test_orders_are_no_series(is_regular):
    table = invoices()
    if is_regular:
        table["placed"] = pd.date_range("2024-01-01", periods=len(table), freq="h")
    assert not any("series" in note for note in isoforest.detect(table).notes)


@pytest.mark.parametrize(
    ("table", "why"),
    [
        (sensors()[:20:4], "too short"),
        (invoices(), "same time"),
        (sensors()[["at", "sensor"]], "numbers"),
    ],
)
def test_what_is_no_series_is_judged_row_by_row_with_a_note(table, why):
    result = isoforest.detect(table, time="placed" if "placed" in table else "at")
    assert not is_series(result)
    assert any("judged alone" in note and why in note for note in result.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "when"}, "when"),
        ({"time": "sensor"}, "sensor"),
        ({"time": "at", "entity": "at"}, "both"),
        ({"time": "at", "ignore": "at"}, "both"),
        ({"time": False, "entity": "sensor"}, "turns off"),
        ({"time": "at", "method": "forest"}, "only the method"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        isoforest.detect(sensors(5), **options)


def test_the_check_passes_tomorrow_and_fails_a_changed_unit():
    table = sensors(40)
    table["heat"] += np.arange(len(table)) / 100
    model = isoforest.detect(table[:-96]).model
    assert model.compare(table[-96:]).passed
    changes = model.compare(table[-96:].assign(heat=lambda it: it["heat"] * 1.8 + 32)).changes
    assert [change.column for change in changes] == ["heat"]


def test_an_accepted_event_stays_accepted_and_a_new_one_shows(tmp_path):
    table = sensors()
    table.loc[500, "heat"] += 9
    (problem,) = isoforest.detect(table).problems
    (tmp_path / "v.csv").write_text(f"verdict,problem\nfine,{problem.key}\n")
    table.loc[2000, "heat"] += 9
    result = isoforest.detect(table, verdicts=tmp_path / "v.csv")
    assert np.flatnonzero(result.is_outlier).tolist() == [2000]


def test_the_oddest_series_are_drawn(tmp_path):
    table = sensors()
    table.loc[rows_of(table, "west", "2024-03-12 00:00"), "heat"] += 9
    result = isoforest.detect(table)
    (one,) = result.series()
    assert (one.title, len(one.time), one.flagged.sum()) == ('heat of sensor "west"', 720, 1)
    result.to_html(tmp_path / "r.html")
    assert 'class="series"' in (tmp_path / "r.html").read_text()
    assert isoforest.detect(invoices()).series() == []


def log_of(rng, n_events, n_users):
    at = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 86_400, n_events), "s")
    table = pd.DataFrame({"user": rng.integers(0, n_users, n_events).astype(str), "at": at})
    return table.assign(page=rng.integers(0, 200, n_events).astype(str).astype(object) + "p")


@pytest.mark.parametrize("n_users", [10, 300, 5000])
def test_a_clean_log_has_few_windows_flagged(rng, n_users):
    log = log_of(rng, 30_000, n_users).assign(bytes=rng.lognormal(9, 0.5, 30_000).round())
    assert isoforest.detect(log, time="at", entity="user", every="1h").is_outlier.mean() <= 0.01


def test_a_window_that_is_busy_for_its_hour(rng):
    hours = np.arange(24 * 21)
    counts = rng.poisson(110 - 100 * np.cos(2 * np.pi * hours / 24))
    counts[24 * 10] = 120
    seconds = 3600 * hours.repeat(counts) + rng.integers(0, 3600, counts.sum())
    log = pd.DataFrame({"at": pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s")})
    result = isoforest.detect(log, time="at", every="1h")
    assert result.scores.argmax() == 240
    assert "events 120 (expected" in result.top(1)["reason"].item()


def test_the_dry_weeks_between_two_storms_are_no_event():
    rng = np.random.default_rng(14)
    rain = np.zeros(9000)
    for start in rng.choice(8950, 90):
        length = rng.integers(1, 16)
        rain[start : start + length] = rng.exponential(0.03) * rng.lognormal(0, 0.5, length)
    at = pd.date_range("2023-01-01", periods=len(rain), freq="h")
    flags = isoforest.detect(pd.DataFrame({"at": at, "rain": rain.round(2)})).is_outlier
    assert flags.mean() < 0.025


def test_only_a_step_that_lasts_is_said_to():
    rng, level = np.random.default_rng(0), np.zeros(6000)
    for k in range(1, 6000):
        level[k] = 0.97 * level[k - 1] + rng.normal()
    level[3000:3060] -= 25
    level[5000:] += 40
    table = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=6000, freq="h"), "x": level})
    said = sorted(it.description for it in isoforest.detect(table).problems)
    assert [it.endswith(" on") for it in said if "step" in it] == [False, True], said


def test_a_frames_index_of_times_makes_a_series_and_is_otherwise_left_alone():
    table = sensors(names=["north"]).drop(columns="sensor").set_index("at")
    table.iloc[240, 0] = 26.0
    result = isoforest.detect(table)
    assert np.flatnonzero(result.is_outlier).tolist() == [240]
    assert result.top(1).index[0] == table.index[240]
    assert result.inliers().shape == (len(table) - 1, 1)
    assert result.model.score(table).tolist() == result.scores.tolist()
    assert isoforest.detect(table, time=False).model.columns == ["heat"]
    orders = invoices()[["postage"]]
    seconds = np.random.default_rng(0).integers(10**9, size=len(orders))
    orders.index = pd.to_datetime(seconds, unit="s")
    assert isoforest.detect(orders).model.columns == ["postage"]


@pytest.mark.parametrize("entity", [None, "shop"])
def test_the_first_days_of_a_week_are_no_change(entity):
    def log(start, days, seed, each_day=90):
        rng, n = np.random.default_rng(seed), each_day * days
        at = pd.Timestamp(start) + pd.to_timedelta(rng.integers(86400 * days, size=n), "s")
        total = rng.normal(50, 5, n).round(2)
        return pd.DataFrame({"at": at, "shop": rng.choice(["a", "b", "c"], n), "total": total})

    model = isoforest.detect(log("2024-01-01", 210, 0), time="at", every="1w", entity=entity).model
    for days in 1, 3, 7:
        assert (model.score(log("2024-07-29", days, days)) <= model.threshold).all()
    for days, each_day in (7, 10), (3, 2000):
        assert (model.score(log("2024-07-29", days, 1, each_day)) > model.threshold).any()
