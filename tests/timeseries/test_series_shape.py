import numpy as np
import pandas as pd
import pytest

from benchmarks import orders, records
from benchmarks.harness import SHARED
from isoforest.timeseries.shape import find_shape

DAY = 86400.0


def seconds(times):
    return np.asarray(times, "M8[us]").astype(float) / 1e6


def shape(time, *candidates, sample=5_000, head=13_000):
    """Screen a table from a sample and a head, at a tenth of their real sizes."""
    rng = np.random.default_rng(0)
    keys = [rng.random(len(time))[pd.factorize(np.asarray(each))[0]] for each in candidates]
    rows = np.sort(rng.permutation(len(time))[:sample])
    return find_shape(
        time[rows], [k[rows] for k in keys], time[:head], [k[:head] for k in keys], len(time)
    )


def texts(table):
    return [table[name] for name in table.select_dtypes(exclude=["number", "datetime"])]


@pytest.mark.parametrize("n_rows", [30, 200, 3_000, 60_000])
@pytest.mark.parametrize("unit", ["s", "D"])
def test_orders_are_no_series(n_rows, unit):
    for seed in range(20 if n_rows <= 200 else 1):
        table = orders.order_table(n_rows, seed)[0]
        assert shape(seconds(table["ordered_at"].dt.floor(unit)), *texts(table)) is None


@pytest.mark.parametrize("n_rows", [300, 4_000, 60_000])
@pytest.mark.parametrize(
    ("trade", "time"),
    [(records.sales, "sold"), (records.payroll, "hired"), (records.requests, "time")],
)
def test_logs_are_no_series(trade, time, n_rows):
    for seed in range(10 if n_rows == 300 else 1):
        table = records.spoiled(trade, n_rows, seed, 20)[0]
        assert shape(seconds(table[time]), *texts(table)) is None


@pytest.mark.parametrize("n_rows", [300, 60_000])
def test_devices_that_take_turns_are_several_series(n_rows):
    table = records.spoiled(records.sensors, n_rows, 0, 20)[0]
    found = shape(seconds(table["timestamp"]), table["state"], table["firmware"], table["device"])
    assert found == (2, 3600)


def test_a_weekday_or_a_season_is_no_entity():
    days = pd.date_range("2020-01-01", periods=1000)
    assert shape(seconds(days), days.day_name(), days.month_name(), days.day, days.year) == (
        None,
        DAY,
    )


@pytest.mark.parametrize(
    ("times", "step"),
    [
        (pd.date_range("2024-01-01", periods=13, freq="7D"), 7 * DAY),
        (pd.bdate_range("2020-01-01", periods=500), DAY),
        (pd.date_range("2020-01-01", periods=40, freq="ME"), 30.5 * DAY),
        (pd.date_range("2024", periods=40_000, freq="15min", tz="CET").tz_localize(None), 900),
    ],
)
def test_calendars(times, step):
    found = shape(np.random.default_rng(0).permutation(seconds(times)))
    assert found.step == pytest.approx(step, rel=0.03)


@pytest.mark.parametrize("order", ["time", "entity", "shuffled"])
@pytest.mark.parametrize(("n_entities", "n_times"), [(3, 100), (1_000, 400), (3_000, 20)])
def test_entities_with_jitter_gaps_and_repeats(n_entities, n_times, order):
    rng = np.random.default_rng(0)
    tick, entity = np.divmod(np.arange(n_entities * n_times), n_entities)
    time = 1.7e9 + 60 * (tick + rng.random(n_entities)[entity] + rng.normal(0, 0.05, len(tick)))
    rows = np.flatnonzero(rng.random(len(time)) < 0.85)
    rows = np.append(rows, rows[::50])
    key = {"time": time, "entity": entity, "shuffled": rng.random(len(time))}[order]
    rows = rows[np.argsort(key[rows], kind="stable")]
    time[rows[:3]] = 0, np.nan, np.inf
    found = shape(time[rows], rng.integers(0, 5, len(rows)), entity[rows] // 2, entity[rows])
    assert found.entity == 2
    assert found.step == pytest.approx(60, rel=0.1)


def test_a_head_of_one_entity_is_not_taken_for_the_table():
    entity, tick = np.divmod(np.arange(100_000), 20_000)
    assert shape(60.0 * tick, entity) == (0, 60)
    assert shape(60.0 * tick) is None


@pytest.mark.parametrize("time", [[], [5.0], [np.nan] * 20, [7.0] * 20])
def test_no_times_to_speak_of(time):
    assert shape(np.array(time), np.arange(len(time))) is None


def test_real_series():
    paths = sorted((SHARED / "data/series").glob("*.parquet"))
    if not paths:
        pytest.skip("needs the NAB series in ../shared/")
    for path in paths:
        time = seconds(pd.read_parquet(path)["timestamp"])
        assert shape(time, sample=50_000), path.name
