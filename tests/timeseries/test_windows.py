import json
import subprocess
import sys
import tempfile
import tracemalloc
from datetime import datetime, timedelta

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import isoforest
from isoforest import windows
from isoforest.columns.column import category_key
from isoforest.io.source import open_table
from isoforest.timeseries.entities import category_hashes
from isoforest.timeseries.windows import cut_windows, learn_windows

pytestmark = pytest.mark.native

NAN = np.nan


def make_log(rng, n=2000):
    """Events in no order, with blanks in every column."""
    log = pd.DataFrame(
        {
            "user": rng.choice(["ann", "eve", "bob", "007"], n),
            "at": pd.Timestamp("2024-03-14") + pd.to_timedelta(rng.integers(0, 30_000, n), "s"),
            "size": rng.lognormal(7, 1, n).round(2),
            "page": rng.choice([f"/p/{i}" for i in range(30)], n),
        }
    )
    return log.mask(rng.random(log.shape) < 0.02)


def group_by(log, every, entity):
    log = log.sort_values("at").assign(window=log["at"].dt.floor(every))
    keys = ["window", entity] if entity else ["window"]
    log["gap"] = log.groupby(keys, dropna=False)["at"].diff().dt.total_seconds()
    table = log.groupby(keys, dropna=False).agg(
        events=("at", "size"),
        gap_mean=("gap", "mean"),
        gap_std=("gap", lambda gaps: gaps.std(ddof=0)),
        size_mean=("size", "mean"),
        size_min=("size", "min"),
        size_max=("size", "max"),
        page_distinct=("page", "nunique"),
    )
    if not entity:
        steps = table.index.to_series().diff() / pd.Timedelta(every)
        table["empty_before"] = steps.fillna(1) - 1
    return table.reset_index()[[*keys[::-1], *table.columns]]


def assert_same(table, expected):
    table = nw.from_native(table).to_pandas().query("events > 0").reset_index(drop=True)
    if "user" in table:  # pandas 2 tells one blank from another
        table, expected = (it.fillna({"user": ""}) for it in (table, expected))
    table, expected = (it.assign(window=it["window"].dt.as_unit("s")) for it in (table, expected))
    assert_frame_equal(table, expected, check_dtype=False)


@pytest.fixture
def log(rng):
    return make_log(rng)


def spill(monkeypatch, batch_rows=300, held_cells=2000):
    """Make a small log pass through DuckDB, with windows and records that straddle its pieces."""
    monkeypatch.setattr("isoforest.io.frames.batch_rows", lambda n_columns: batch_rows)
    monkeypatch.setattr("isoforest.timeseries.grouping._HELD_CELLS", held_cells)
    monkeypatch.setattr("isoforest.timeseries.grouping._PART_CELLS", held_cells // 40)
    monkeypatch.setattr("isoforest.timeseries.grouping._PIECE_BYTES", 100)
    monkeypatch.setattr("isoforest.timeseries.grouping._PIECES_AT_ONCE", held_cells // 40)


@pytest.fixture(params=["whole", "in parts"])
def in_parts(request, monkeypatch):
    if request.param == "in parts":
        spill(monkeypatch)


@pytest.mark.usefixtures("in_parts")
@pytest.mark.parametrize("entity", ["user", None])
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_equals_a_pandas_group_by(log, convert, entity):
    events = convert(log)
    table = windows(events, entity=entity, time="at", every="7m", ignore=[] if entity else "user")
    assert type(table) is type(events)
    assert_same(table, group_by(log, "7min", entity))
    assert nw.from_native(table)["events"].sum() == len(log)


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(-5000, 5000)), min_size=1),
    st.integers(1, 3000),
)
def test_windows_start_at_multiples_of_their_length_also_before_1970(events, milliseconds):
    users, times = np.array(events).T
    log = pd.DataFrame({"user": users, "at": times.astype("M8[ms]"), "size": 0.5, "page": "/"})
    table = windows(log, entity="user", time="at", every=timedelta(milliseconds=milliseconds))
    assert_same(table, group_by(log, f"{milliseconds}ms", "user"))


@pytest.mark.parametrize(
    "spell",
    [
        lambda at: at.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        lambda at: at.dt.strftime("%d/%m/%Y %H:%M:%S"),
        lambda at: at.dt.strftime("%b %d, %Y %I:%M:%S %p"),
        lambda at: at.dt.tz_localize("UTC").dt.tz_convert("Asia/Kolkata"),
        lambda at: (at - datetime(1970, 1, 1)).dt.total_seconds(),
        lambda at: (at - datetime(1970, 1, 1)).dt.total_seconds() * 1000,
    ],
    ids=["ISO", "day first", "month name", "time zone", "Unix seconds", "Unix milliseconds"],
)
def test_a_file_as_people_write_it(log, spell, tmp_path):
    written = log.assign(at=spell(log["at"]), size=log["size"].map("${:,.2f}".format, "ignore"))
    written.rename(columns={"at": "t"}).to_csv(tmp_path / "log.csv", index=False, sep=";")
    table = windows(tmp_path / "log.csv", entity="user", time="t", every="1h")
    assert_same(table, group_by(log, "1h", "user"))


def test_seconds_since_the_start_of_a_run():
    table = windows(pd.DataFrame({"time": np.arange(0, 108_000, 60)}), time="time", every="1h")
    assert table["events"].tolist() == [60] * 30


def test_an_unreadable_cell_costs_only_itself(log):
    text = log.astype(str).mask(log.isna())
    text.loc[:4, "at"], text.loc[5:9, "size"] = "soon", "#REF!"
    log.loc[:4, "at"], log.loc[5:9, "size"] = pd.NaT, NAN
    assert_same(windows(text, entity="user", time="at", every="1h"), group_by(log, "1h", "user"))


def test_an_ambiguous_date_is_reported_until_settled():
    log = pd.DataFrame({"at": ["03/04/2024 10:00", "03/04/2024 11:00"]})
    with pytest.warns(UserWarning, match="day or the month"):
        windows(log, time="at", every="1d")
    assert windows(log, time="at", every="1d", day_first=True)["window"][0] == datetime(2024, 4, 3)


@pytest.mark.parametrize(
    "ids",
    [
        pd.array([2**60 + 1, 2**60, None], "Int64"),
        pd.Categorical(["b", "a", None]),
        np.array(["b", 1, None], object),
    ],
)
def test_entities_come_out_as_they_went_in(ids):
    log = pd.DataFrame({"id": ids, "at": datetime(2024, 1, 1)}, index=[7, 7, 3])
    table = windows(log, entity="id", time="at", every="1d")
    assert_frame_equal(table[["id"]], pd.DataFrame({"id": ids[[1, 0, 2]]}))


def test_ids_that_differ_by_case_stay_apart_and_are_reported():
    log = pd.DataFrame({"id": ["aB3", " aB3 ", "Ab3"], "at": datetime(2024, 1, 1)})
    with pytest.warns(UserWarning, match="'aB3' and 'Ab3'"):
        table = windows(log, entity="id", time="at", every="1d")
    assert table[["id", "events"]].to_numpy().tolist() == [["Ab3", 1], ["aB3", 2]]


def test_ids_that_differ_by_how_an_accent_is_written_are_reported():
    log = pd.DataFrame({"id": ["caf\u00e9", "cafe\u0301"], "at": datetime(2024, 1, 1)})
    with pytest.warns(UserWarning, match="case or spelling"):
        assert len(windows(log, entity="id", time="at", every="1d")) == 2


def test_lists_and_records_are_left_out():
    log = pd.DataFrame(
        {"at": datetime(2024, 1, 1), "tags": [["a"], ["b"]], "more": [{"a": 1}, None]}
    )
    for events in log, pa.table(log):
        names = nw.from_native(windows(events, time="at", every="1d")).columns
        assert names == ["window", "events", "gap_mean", "gap_std", "empty_before"]


def test_an_outage_shows_in_the_next_window():
    minutes = np.r_[0:120, 300:420]
    table = windows(pd.DataFrame({"at": minutes.astype("M8[m]")}), time="at", every="1 Hour")
    assert table["empty_before"].tolist() == [0, 0, 3, 0]


def test_memory_does_not_grow_with_the_log(rng, monkeypatch):
    spill(monkeypatch, 10_000, 80_000)
    peaks = []
    for n in 50_000, 50_000, 200_000:  # the first for the imports
        log = pa.table(make_log(rng, n).dropna())
        tracemalloc.start()
        windows(log, entity="user", time="at", every="5m")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_the_temporary_folder_is_removed_and_named_if_it_fails(rng, monkeypatch, tmp_path):
    spill(monkeypatch, 50_000, 400_000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    settings = isoforest.timeseries.grouping._SETTINGS
    monkeypatch.setitem(settings, "memory_limit", "20MB")
    monkeypatch.setitem(settings, "max_temp_directory_size", "1MB")
    log = pd.DataFrame(rng.normal(size=(200_000, 20))).assign(at=np.arange(200_000))
    with pytest.raises(OSError, match="TMPDIR"):
        windows(log, time="at", every="1m")
    assert not list(tmp_path.iterdir())


@pytest.fixture
def crowded(rng):
    """Windows of 1 to 400 events, many of them at the same time."""
    user = np.repeat(np.arange(8), [1, 2, 7, 9, 17, 129, 130, 400])
    at = rng.integers(0, 20, len(user)).astype("M8[s]")
    log = pd.DataFrame({"user": user, "at": at, "size": rng.lognormal(0, 3, len(user))})
    return log.sample(frac=1, random_state=0)


def test_the_bits_do_not_depend_on_order_or_batches(crowded, monkeypatch):
    expected = windows(crowded, entity="user", time="at", every="1m")
    spill(monkeypatch, 37, 400)
    for seed in range(3):
        shuffled = crowded.sample(frac=1, random_state=seed)
        found = windows(shuffled, entity="user", time="at", every="1m")
        assert_frame_equal(found, expected, check_exact=True)


@pytest.mark.usefixtures("in_parts")
def test_a_plan_of_format_1_sums_as_numpy_does_with_ties_as_they_come(crowded):
    plan = learn_windows(open_table(crowded), "at", "1m", "user").plan
    state = {k: v for k, v in plan.to_state().items() if k not in plan._field_defaults}
    table = cut_windows(open_table(crowded), plan.from_state(state)).table
    sizes = [
        it["size"].to_numpy() for _, it in crowded.sort_values("at", kind="stable").groupby("user")
    ]
    assert table["size_mean"].to_pylist() == [(it[0] + it[1:].sum()) / len(it) for it in sizes]


@given(st.lists(st.none() | st.text("aA01-. \t\x1c\x00éÉßª", max_size=5) | st.text(), min_size=1))
def test_values_are_distinct_when_their_categories_are(cells):
    cells += [category_key(cell) for cell in cells]
    hashes = category_hashes(pa.array(cells, pa.string())).tolist()
    keys = [*map(category_key, cells)]
    assert len({*zip(hashes, keys, strict=True)}) == len({*hashes}) == len({*keys})
    assert [it == 0 for it in hashes] == [it == "" for it in keys]


@pytest.mark.parametrize(
    "cells",
    [
        pa.array([True, None, False, True]),
        pa.array([2.5, NAN, -1.0, 2.5]),
        pa.array([2**62 + 1, None, 2**62, 2**62 + 1]),
        pa.array([b"y", None, b"x", b"y"]),
        pa.array([b"y" * 16, None, b"x" * 16, b"y" * 16], pa.uuid()),
        pa.array([9, None, 3, 9], pa.date32()),
        pa.array(["é", " ", "b", "é\u2003"], pa.string_view()),
        pa.array(["z", None, "b", "z"]).dictionary_encode(),
    ],
    ids=lambda cells: str(cells.type),
)
def test_entities_of_any_type_are_sorted_with_a_blank_last(cells, monkeypatch):
    monkeypatch.setattr("isoforest.io.frames.batch_rows", lambda n_columns: 3)
    log = pa.table({"id": cells, "at": [datetime(2024, 1, 1)] * 4})
    table = windows(log, entity="id", time="at", every="1d")
    assert table["id"].to_pylist() == [cells[2].as_py(), cells[0].as_py(), None]
    assert table["events"].to_pylist() == [1, 2, 1]


def test_names_are_only_text(log, monkeypatch):
    spill(monkeypatch)
    names = {"user": 'a"; DROP TABLE pieces; --', "at": "owner", "size": "it's"}
    table = windows(log.rename(columns=names), entity=names["user"], time="owner", every="1h")
    assert table["events"].sum() == len(log)
    assert "it's_mean" in table


def count_readings(log):
    source = open_table(log)
    batches, calls = source.batches, []
    source.batches = lambda: calls.append(1) or batches()
    return learn_windows(source, "at", "1d", None).table, len(calls)


def test_a_log_is_read_again_only_if_its_start_misleads(monkeypatch):
    monkeypatch.setattr("isoforest.io.frames.batch_rows", lambda n_columns: 100)
    at = pd.Series(pd.date_range("2024-03-01", periods=144 * 20, freq="10min"))
    expected, n_readings = count_readings(pd.DataFrame({"at": at}))
    assert n_readings == 1
    assert count_readings(pd.DataFrame({"at": at.dt.strftime("%d/%m/%Y %H:%M")})) == (expected, 2)
    table, _ = count_readings(pd.DataFrame({"at": at.where(at.index >= 720)}))
    assert table["events"].to_pylist() == [144] * 15 + [720]


def test_a_file_is_cut_without_pandas(log, tmp_path):
    log.to_csv(tmp_path / "log.csv", index=False)
    code = "import sys, isoforest as i; i.windows('log.csv', entity='user', time='at', every='1h')"
    subprocess.run(
        [sys.executable, "-c", code + "; assert 'pandas' not in sys.modules"],
        cwd=tmp_path,
        check=True,
    )


def test_too_many_windows_are_refused_before_the_log_is_read_to_its_end(log, monkeypatch):
    monkeypatch.setattr("isoforest.io.frames.batch_rows", lambda n_columns: 300)
    monkeypatch.setattr("isoforest.timeseries.plan.MOST_CELLS", 9 * 500)
    source, done = open_table(log), []
    source.progress = lambda n_rows, _: done.append(n_rows)
    with pytest.raises(ValueError, match="over 500 windows, too many to hold: lengthen every"):
        learn_windows(source, "at", "1ms", "user")
    assert done == [300]


@pytest.mark.parametrize("zone", [None, "America/Sao_Paulo", "dateutil/Etc/GMT-9"])
@pytest.mark.parametrize(("every", "period"), [("1mo", "M"), ("3 Months", "Q"), ("1y", "Y")])
def test_months_follow_the_calendar(rng, every, period, zone):
    seconds = rng.integers(-(10**8), 10**8, 3000)
    at = pd.to_datetime(seconds, unit="s", utc=True).tz_convert(zone)
    at = at[at.year != 1971]
    expected = at.tz_localize(None).to_period(period).value_counts().sort_index()
    table = windows(pd.DataFrame({"at": at}), time="at", every=every)
    assert table["window"].dt.date.tolist() == expected.index.start_time.date.tolist()
    assert table["events"].tolist() == expected.tolist()
    assert table["empty_before"].tolist() == [0, *(np.diff(expected.index.asi8) - 1)]


@pytest.mark.parametrize("every", ["90s", "5m", "2d", "4w", "3mo"])
def test_a_plan_says_its_length_as_it_was_given(log, every):
    assert learn_windows(open_table(log), "at", every, None).plan.options.endswith(f" {every}")


@pytest.mark.parametrize(
    ("first", "last", "rows"),
    [("2023-01-01", "2024-02-29", None), ("2023-01-09", "2024-02-10", [0, 13])],
)
def test_a_short_month_is_not_one_that_the_log_cuts_short(first, last, rows):
    log = open_table(pd.DataFrame({"at": pd.date_range(first, last)}))
    completed = learn_windows(log, "at", "1mo", None).completed
    assert (completed and completed.rows.tolist()) == rows


def hourly(**hours):
    """A log in which each entity has two events in each of its hours."""
    pairs = [(who, 60 * hour + m) for who, its in hours.items() for hour in its for m in (10, 40)]
    who, minutes = zip(*pairs, strict=True)
    return pd.DataFrame({"who": who, "at": np.array(minutes, "M8[m]"), "page": "/", "size": 0.5})


DAY = range(24)
VISITORS = {f"v{k}": range(k % 21, k % 21 + 4) for k in range(60)}


@pytest.mark.parametrize(
    ("hours", "empty"),
    [
        ({"a": DAY, "b": np.r_[:6, 18:24]}, {"b": range(6, 18)}),
        ({"a": DAY, "b": DAY, "dies": range(3)}, {"dies": range(3, 24)}),
        ({"a": DAY, "joins": np.r_[10:15, 17:24]}, {"joins": [15, 16]}),
        ({"a": DAY, "b": DAY, "passes": [3, 4]}, {}),
        ({"a": DAY, "not yet": range(23)}, {}),
        ({"a": np.r_[:5, 19:24], "b": np.r_[:5, 19:24]}, dict.fromkeys("ab", range(5, 19))),
        ({"a": [*DAY, 10**6, 10**6 + 500], "b": [-(10**6), *range(20)]}, {"b": range(20, 24)}),
        (VISITORS, {}),
        ({**VISITORS, "host": range(14)}, {"host": range(14, 24)}),
        ({"a": range(0, 900, 30), "b": range(7, 900, 30)}, {}),
        ({"a": DAY, " ": range(14)}, {}),
    ],
    ids=[
        "an outage",
        "one of a fleet dies early",
        "nothing before the first window",
        "no habit",
        "the log stops in its last window",
        "all are silent",
        "wrong times",
        "visitors",
        "a host among visitors",
        "windows too short",
        "a blank is no entity",
    ],
)
def test_a_usually_active_entity_has_rows_for_its_empty_windows(hours, empty):
    table = windows(hourly(**hours), entity="who", time="at", every="1h")
    assert table.equals(table.sort_values(["window", "who"]))
    rows = table.query("events == 0")
    found = (rows["window"] - datetime(1970, 1, 1)) // timedelta(hours=1)
    assert found.groupby(rows["who"]).agg(list).to_dict() == {k: [*v] for k, v in empty.items()}
    assert rows.filter(regex="_(mean|std|min|max)").isna().all(axis=None)
    assert not rows["page_distinct"].any()


@pytest.mark.parametrize(
    ("first", "every", "step"),
    [
        ("2024-03-29 12:00", "2h", "20min"),
        ("2024-10-26 12:00", "1h", "20min"),
        ("2024-10-01", "1d", "7h"),
        ("2020-01-01", "1mo", "5D"),
    ],
)
def test_empty_windows_are_those_that_events_would_have_made(first, every, step):
    at = pd.date_range(first, periods=200, freq=step, tz="Europe/Paris")
    log = pd.DataFrame({"who": "a", "at": at})
    whole, broken = (
        windows(it, entity="who", time="at", every=every) for it in (log, log.drop(range(30, 150)))
    )
    assert broken["window"].tolist() == whole["window"].tolist()
    assert (broken["events"] == 0).mean() > 0.5


def test_a_saved_plan_says_whether_empty_windows_count():
    log = open_table(hourly(a=DAY, b=np.r_[:6, 18:24]))
    plan = learn_windows(log, "at", "1h", "who").plan
    state = json.loads(json.dumps(plan.to_state()))
    assert len(cut_windows(log, plan.from_state(state)).table) == 48
    del state["counts_empty"]
    assert len(cut_windows(log, plan.from_state(state)).table) == 36


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"every": "5"}, "such as 30s"),
        ({"every": 5}, "such as 30s"),
        ({"every": "1M"}, "such as 30s"),
        ({"every": "1.5mo"}, "such as 30s"),
        ({"every": "0mo"}, "between a microsecond"),
        ({"every": "0s"}, "between a microsecond"),
        ({"every": "99999999w"}, "100 years"),
        ({"time": "when"}, "no column 'when'"),
        ({"ignore": ["sise"]}, "no column 'sise'"),
        ({"time": "page"}, "should hold times, but has values such as /p/"),
        ({"entity": "at"}, "both the entity and the time"),
        ({"entity": "events"}, "would be named 'events'"),
    ],
)
def test_mistakes_are_named(log, change, message):
    with pytest.raises(ValueError, match=message):
        windows(log.assign(events=1), **{"time": "at", "every": "5m"} | change)


def test_daily_windows_of_taxi_rides_surface_the_labelled_events(shared):
    folder = shared / "data" / "tables"
    events = json.loads((folder / "nyc_taxi_labels.json").read_text())["windows"]
    table = windows(folder / "nyc_taxi.csv", time="timestamp", every="1d")
    scores = isoforest.detect(table, ignore=["window"]).scores
    days = table["window"].to_numpy().astype("M8[D]")[np.argsort(-scores)[:10]]
    assert len(events) == 5
    for start, end in np.array(events, "M8[us]").astype("M8[D]"):
        assert np.any((start <= days) & (days <= end)), start


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize(
    ("first", "every", "hours"),
    [
        ("2024-03-30", "1d", [24, 23, 24]),
        ("2024-10-26", "1d", [24, 25, 24]),
        ("2024-03-31", "1h", [1] * 5),
        ("2024-10-27", "1h", [1] * 5),
        ("2024-03-31", "2h", [2, 1, 2]),
        ("2024-10-27", "2h", [2, 3, 2]),
        ("2024-10-21", "1w", [169, 168]),
    ],
)
def test_windows_follow_the_clocks_of_the_times_zone(convert, first, every, hours):
    at = pd.date_range(first, periods=2 * sum(hours), freq="30min", tz="Europe/Paris")
    table = nw.from_native(windows(convert(pd.DataFrame({"at": at})), time="at", every=every))
    assert table.schema["window"].time_zone == "Europe/Paris"
    assert table["events"].to_list() == [2 * n for n in hours]
    starts = at[2 * np.cumsum([0, *hours[:-1]])]
    assert [it.timestamp() for it in table["window"].to_list()] == [it.timestamp() for it in starts]
    assert not table["empty_before"].sum()
