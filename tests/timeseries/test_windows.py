import json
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
    assert_frame_equal(nw.from_native(table).to_pandas(), expected, check_dtype=False)


@pytest.fixture
def log(rng):
    return make_log(rng)


@pytest.fixture(params=["whole", "in parts"])
def in_parts(request, monkeypatch):
    if request.param == "in parts":
        monkeypatch.setattr("isoforest.io.frames.batch_rows", lambda n_columns: 300)
        monkeypatch.setattr("isoforest.timeseries.windows._PART_CELLS", 500)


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
    text = log.astype(str)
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
    monkeypatch.setattr("isoforest.io.source.batch_rows", lambda n_columns: 10_000)
    monkeypatch.setattr("isoforest.timeseries.windows._PART_CELLS", 40_000)
    peaks = []
    for n in 50_000, 200_000:
        log = make_log(rng, n).dropna()
        tracemalloc.start()
        windows(log, entity="user", time="at", every="5m")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"every": "5"}, "such as 30s"),
        ({"every": 5}, "such as 30s"),
        ({"every": "1M"}, "such as 30s"),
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
