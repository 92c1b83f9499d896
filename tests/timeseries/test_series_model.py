"""One answer, however the rows arrive; and a saved model that is safe to trust."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isoforest._native._series import local_times
from isoforest.model.file import read_file, write_file
from isoforest.timeseries.judging import FLAGGED, Kind
from isoforest.timeseries.model import NoSeries, Series
from isoforest.timeseries.words import describe_event, describe_reading

pytestmark = pytest.mark.native

START, HOUR, FITTED = 1704067200.0, 3600.0, 600


def cells(judged):
    return np.array(judged[:4])


@pytest.fixture(scope="module")
def table():
    """Four entities with faults before and after hour 600. The last begins only then."""
    rng = np.random.default_rng(0)
    season = 100 + 30 * np.sin(np.arange(800) * np.pi / 12) + rng.normal(0, 2, (4, 800))
    values = np.array([season, rng.normal(size=(4, 800)).cumsum(axis=1), rng.poisson(6, (4, 800))])
    values[0, 0, [100, 700]] += 40
    values[0, 1, 200:230] += 30
    values[0, 1, 650:690] += 30
    values[1, 2, 720:750] = values[1, 2, 720]
    values[1, 3, [602, 760]] += 50
    values[rng.random(values.shape) < 0.02] = np.nan
    entity, tick = np.divmod(np.arange(3200), 800)
    kept = ((entity < 3) | (tick >= FITTED)) & ((entity > 0) | (np.abs(tick - 630) > 10))
    rows = np.flatnonzero(kept)[np.argsort(tick[kept], kind="stable")]
    return entity[rows] / 4, START + HOUR * tick[rows], values.reshape(3, -1)[:, rows]


def take(table, rows):
    return tuple(each[..., rows] for each in table)


@pytest.fixture(scope="module")
def past(table):
    return take(table, table[1] < START + FITTED * HOUR)


@pytest.fixture(scope="module")
def future(table):
    return take(table, table[1] >= START + FITTED * HOUR)


@pytest.fixture(scope="module")
def series(past):
    return Series.fit(*past)


def test_saving_and_shuffling_change_nothing(past, tmp_path):
    twice = take(past, np.r_[: len(past[1]), 290:310, 600:610])
    twice[2][0, -5:] += 1  # some times repeat with the same values, and some with others
    order = np.random.default_rng(0).permutation(len(twice[1]))
    series = Series.fit(*twice)
    write_file(tmp_path / "model", "series", Series.fit(*take(twice, order)).to_state())
    loaded = pickle.loads(pickle.dumps(Series.from_state(read_file(tmp_path / "model")[1])))
    expected, judged = series.start().judge(*twice), loaded.start().judge(*take(twice, order))
    assert len(judged.events) >= 2
    np.testing.assert_array_equal(cells(judged), cells(expected)[..., order])
    assert [*map(describe_event, judged.events)] == [*map(describe_event, expected.events)]


def test_later_rows_get_the_same_bits_however_they_come(series, table, future):
    judged = series.start().judge(*future)
    assert {Kind.SPIKE, Kind.STEP, Kind.STUCK, Kind.SILENCE} <= set(judged.events["kind"])
    n_rows, tracker = len(future[1]), series.start()
    lines = [tracker.judge(*take(future, [row])) for row in range(n_rows)]
    np.testing.assert_array_equal(np.concatenate([*map(cells, lines)], axis=2), cells(judged))
    starts = {event["start"] for line in lines for event in line.events}
    assert starts == set(judged.events["start"])
    for key in np.unique(future[0]):
        alone = series.start().judge(*take(future, future[0] == key))
        np.testing.assert_array_equal(cells(alone), cells(judged)[..., future[0] == key])
    np.testing.assert_array_equal(cells(series.start().judge(*table))[..., -n_rows:], cells(judged))


def test_an_unseen_entity_is_silent_at_first_and_then_judged(series, future):
    rows = take(future, future[0] == 0.75)
    judged = series.start().judge(*rows)
    assert np.isnan(judged.expected[:, :12]).all()
    assert np.flatnonzero((judged.surprise > FLAGGED).any(axis=0)).tolist() == [160]


def test_a_lone_row_is_judged_as_widely_as_its_series_wanders(series):
    def judge(hour, *values):
        time = np.array([START + hour * HOUR])
        return series.start().judge(np.zeros(1), time, np.array(values, float)[:, None])

    soon, late = (judge(FITTED + ahead, 100, 0, 6) for ahead in (0, 24 * 25))
    growth = ((late.high - late.low) / (soon.high - soon.low)).ravel()
    assert growth[0] < 1.5 > growth[2]
    assert growth[1] == pytest.approx(np.sqrt(24 * 25), rel=0.5)
    assert (late.surprise < FLAGGED).all()
    assert judge(FITTED + 24 * 25 + 6, 70, 0, 6).surprise[0, 0] > FLAGGED


def test_the_fitted_span_can_be_entered_anywhere():
    rng = np.random.default_rng(0)
    time = START + HOUR * np.arange(2000)
    values = (rng.normal(size=2000) + 50 * (np.arange(2000) > 900))[None]
    series = Series.fit(None, time, values)
    assert not len(series.start().judge(None, time[1500:], values[:, 1500:]).events)
    tracker = series.start()
    for row in rng.choice(np.r_[:900, 910:2000], 200):
        judged = tracker.judge(None, time[[row]], values[:, [row]])
        assert set(judged.events["kind"]) <= {Kind.SILENCE}
    assert series.start().judge(None, time[[1500]], np.zeros((1, 1))).surprise[0, 0] > FLAGGED


def test_a_stray_time_neither_extends_the_fit_nor_derails_a_stream(series, past, future):
    strays = take(past, np.r_[: len(past[1]), 0, 0])
    strays[1][-2:] = 0, 4.1e9
    tracker = Series.fit(*strays).start()
    assert np.isnan(tracker.judge(*take(strays, [-2, -1])).expected).all()
    np.testing.assert_array_equal(
        cells(tracker.judge(*future)), cells(series.start().judge(*future))
    )


@pytest.mark.parametrize(
    ("clock", "zone"), [(1, "Europe/London"), (2, "America/New_York"), (3, "Australia/Sydney")]
)
def test_summer_time_begins_and_ends_on_the_right_days(clock, zone):
    times = pd.date_range("2008-06-01 12:00", "2036-01-01", freq="D", tz="UTC")
    offsets = times.tz_convert(zone).tz_localize(None) - times.tz_localize(None)
    seconds = np.asarray(times.tz_localize(None), "M8[s]").astype(float)
    expected = (offsets - offsets.min()).total_seconds()
    np.testing.assert_array_equal(local_times(clock, seconds) - seconds, expected)


def test_misfit_arrays_are_refused(series, future):
    entity, time, values = future
    for rows in [
        (entity[1:], time, values),
        (entity, time[1:], values),
        (entity, time, values[1:]),
    ]:
        with pytest.raises(ValueError, match=r"length|columns"):
            series.start().judge(*rows)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("keys", lambda keys: keys[::-1]),
        ("sizes", lambda sizes: sizes + 1),
        ("floats", lambda floats: floats[1:]),
        ("courses", lambda courses: courses[..., 1:]),
        ("courses", lambda courses: courses * np.nan),
        ("rhythms", lambda rhythms: rhythms * 0),
        ("clock", lambda clock: 9),
        ("latest", lambda latest: 1e300),
    ],
)
def test_a_damaged_state_is_refused(series, name, damage):
    state = series.to_state()
    with pytest.raises(ValueError, match="damaged"):
        Series.from_state(state | {name: damage(state[name])})


def check_sound(series, entity, time, values):
    judged = series.start().judge(entity, time, values, whole=True)
    assert ((judged.surprise >= 0) & (judged.surprise <= 30)).all()
    np.testing.assert_array_equal(judged.event >= 0, judged.surprise > FLAGGED)
    return judged


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.sampled_from([0, -1, 1e-300, 1e15, 1e300, -1e300]))
def test_any_numbers_in_a_state_are_safe(series, table, seed, number):
    rng, state = np.random.default_rng(seed), series.to_state()
    for name, share in (("courses", 0.05), ("rhythms", 0.03)):
        state[name] = np.where(rng.random(state[name].shape) < share, number, state[name])
    try:
        damaged = Series.from_state(state)
    except ValueError:
        return
    check_sound(damaged, *take(table, slice(None, None, 1 + seed % 3)))


@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    n_rows=st.integers(0, 600),
    n_entities=st.sampled_from([1, 2, 30]),
    step=st.sampled_from([1e-3, 1, 7, 900, 3600, 86400, 2629746, 1e9]),
    scale=st.sampled_from([0, 1e-300, 1, 1e20, 1e300]),
    odd=st.sampled_from([np.nan, np.inf, 0, -999, 1e308]),
    share=st.sampled_from([0, 0.02, 0.5, 1]),
)
def test_any_table_is_judged_or_refused(seed, n_rows, n_entities, step, scale, odd, share):
    rng = np.random.default_rng(seed)
    tick, entity = np.divmod(np.sort(rng.integers(0, 2 * n_rows + 1, n_rows)) // 2, n_entities)
    if seed % 2:
        tick, entity = np.divmod(np.arange(n_rows), n_entities)
    time, entity = START + step * tick.astype(float), entity / n_entities
    values = scale * np.array([rng.poisson(1, n_rows), np.sin(tick) + rng.normal(size=n_rows)])
    values[rng.random(values.shape) < share] = odd
    time[rng.random(n_rows) < 0.01], entity[rng.random(n_rows) < 0.01] = odd, np.nan
    half = take((entity, time, values), slice(n_rows * 2 // 3))
    try:
        series = Series.from_state(Series.fit(*half).to_state())
    except NoSeries:
        return
    judged = check_sound(series, entity, time, values)
    assert series.description
    assert not (judged.low > judged.high).any()
    for column, row in np.argwhere(judged.event >= 0)[:20]:
        event = judged.events[judged.event[column, row]]
        cell = time[row], values[column, row], judged.low[column, row], judged.high[column, row]
        assert event["start"] <= time[row] <= event["end"]
        assert "nan" not in describe_event(event) + describe_reading(series, event, *cell)


def test_judging_and_its_words_need_only_numpy():
    script = (
        "import sys, isoforest.timeseries.model, isoforest.timeseries.words;"
        "print(*{'pandas', 'pyarrow', 'scipy', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
