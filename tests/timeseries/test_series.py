"""What is found in a series, and what is left alone. The faults are planted, so they are known."""

import numpy as np
import pandas as pd
import pytest

from isoforest.timeseries.judging import FLAGGED, Kind
from isoforest.timeseries.model import NoSeries, Series
from isoforest.timeseries.words import describe_event, describe_reading

pytestmark = pytest.mark.native

START, HOUR, DAY = 1704067200.0, 3600.0, 86400.0  # Monday, 1 January 2024


def seconds(times):
    return np.asarray(times, "M8[us]").astype(float) / 1e6


def daily(n):
    return np.sin(2 * np.pi * np.arange(n) / 24)


class Fitted:
    def __init__(self, values, time=HOUR, entity=None):
        self.values = np.atleast_2d(np.asarray(values, float))
        self.time = START + time * np.arange(self.values.shape[1]) if np.isscalar(time) else time
        self.series = Series.fit(entity, self.time, self.values)
        self.judged = self.series.start().judge(entity, self.time, self.values, whole=True)
        self.flagged = np.flatnonzero((self.judged.surprise > FLAGGED).any(axis=0)).tolist()
        self.kinds = [Kind(kind) for kind in self.judged.events["kind"]]
        self.events = [describe_event(event) for event in self.judged.events]

    def reason(self, row):
        judged = self.judged
        cell = self.time[row], self.values[0, row], judged.low[0, row], judged.high[0, row]
        return describe_reading(self.series, judged.events[judged.event[0, row]], *cell)


def panel(values):
    """Fit hourly series, one for each row of the last two axes."""
    n_entities, n_times = values.shape[-2:]
    entity, tick = np.divmod(np.arange(n_entities * n_times), n_times)
    return Fitted(values.reshape(-1, len(tick)), START + HOUR * tick, entity / n_entities)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


CLEAN = {
    "normal": lambda rng, n: rng.normal(50, 2, n),
    "heavy tails": lambda rng, n: rng.standard_t(4, n),
    "skewed": lambda rng, n: rng.lognormal(3, 1, n),
    "random walk": lambda rng, n: rng.normal(size=n).cumsum(),
    "growing seasons": lambda rng, n: (
        np.linspace(50, 300, n) * (1 + 0.7 * daily(n)) * rng.lognormal(0, 0.05, n)
    ),
    "counts": lambda rng, n: rng.poisson(10 + 9.5 * daily(n)),
    "mostly zero": lambda rng, n: (rng.random(n) < 0.08) * rng.geometric(0.2, n),
    "rare counts": lambda rng, n: rng.poisson(0.02, n),
    "few values": lambda rng, n: rng.choice([1, 2, 5], n, p=[0.8, 0.15, 0.05]),
    "constant": lambda rng, n: np.full(n, 3.3),
    "dark at night": lambda rng, n: np.maximum(daily(n), 0).round(9) * rng.uniform(80, 100, n),
    "no noise": lambda rng, n: daily(n) + np.arange(n) / 100,
    "sawtooth": lambda rng, n: np.arange(n) % 77 + rng.normal(0, 0.5, n),
}


@pytest.mark.parametrize("name", CLEAN)
def test_clean_series_are_left_alone_within_the_fit_and_after_it(name, rng):
    time, flags = START + HOUR * np.arange(3000), []
    for _ in range(10):
        values = CLEAN[name](rng, 3000).astype(float)[None]
        series = Series.fit(None, time[:2000], values[:, :2000])
        flags.append(series.start().judge(None, time, values).surprise[0] > FLAGGED)
    assert np.mean(np.array(flags)[:, :2000]) <= (0.0015 if name == "heavy tails" else 0.001)
    assert np.mean(np.array(flags)[:, 2000:]) <= 0.001


def test_short_series_and_many_columns_are_left_alone(rng):
    assert sum(len(Fitted(rng.normal(59, 2, 13), 7 * DAY).flagged) for _ in range(100)) <= 1
    assert len(Fitted(rng.normal(size=(30, 2000))).flagged) <= 2


def test_the_band_holds_most_readings_and_the_expected_value_is_the_truth(rng):
    truth = 100 + 50 * daily(3000) + np.arange(3000) / 50
    fitted = Fitted(truth + rng.normal(0, 3, 3000))
    inside = (fitted.judged.low <= fitted.values) & (fitted.values <= fitted.judged.high)
    assert 0.95 < inside.mean() < 0.995
    assert np.std(fitted.judged.expected - truth) < 0.8
    assert fitted.series.description == "a reading every hour, with a daily season"
    assert fitted.series.unexplained[0] < 0.1 < 0.9 < Fitted(rng.random(500)).series.unexplained[0]


@pytest.mark.parametrize("name", ["normal", "skewed", "random walk", "mostly zero"])
def test_no_season_is_claimed_where_there_is_none(name, rng):
    claimed = [
        Fitted(CLEAN[name](rng, n), step).series.seasons(0)
        for n, step in [(400, HOUR), (1200, DAY), (4000, 300.0)] * 10
    ]
    assert sum(map(bool, claimed)) <= 2


@pytest.mark.parametrize("row", [0, 1, 300, 999])
def test_a_spike_in_a_rising_series(row, rng):
    values = 100 + np.arange(1000) + rng.normal(0, 3, 1000)
    values[row] += 80
    fitted = Fitted(values, DAY)
    assert (fitted.flagged, fitted.kinds) == ([row], [Kind.SPIKE])


def test_many_equal_faults_do_not_hide_each_other(rng):
    values, rows = rng.normal(50, 2, 2000), list(range(50, 2000, 130))
    values[rows] = -999
    assert Fitted(values).flagged == rows


def test_spikes_that_are_a_habit_are_quiet_but_a_larger_one_is_not(rng):
    values = rng.normal(5, 1, 4000) + (rng.random(4000) < 0.03) * rng.normal(60, 5, 4000)
    assert Fitted(values).flagged == []
    values[3000] = 900
    assert Fitted(values).judged.events["row"][0] == 3000


def test_a_warm_day_in_winter(rng):
    days = pd.date_range("2018-01-01", periods=1826)
    heat = 12 - 10 * np.cos(2 * np.pi * days.day_of_year / 365.25) + rng.normal(0, 1.5, 1826)
    fitted = Fitted(np.where(days == "2021-01-15", 20, heat).round(1), seconds(days))
    assert fitted.flagged == [1110]
    assert fitted.reason(1110) == "expected 0 to 6 in mid January"
    assert fitted.events == ["a spike to 20 (expected 0 to 6) on 2021-01-15"]


def test_busy_at_night_newest_first_with_blanks_strays_and_jitter(rng):
    hour = np.arange(1440)
    values = 100 - 80 * np.cos(2 * np.pi * (hour - 3) / 24) + rng.normal(0, 4, 1440)
    time = START + HOUR * hour + rng.normal(0, 100, 1440)
    values[723], time[723] = 150, START + HOUR * 723
    values[rng.choice(600, 60)], values[650] = np.nan, np.inf
    time[[800, 900, 1000]] = 0, 4.1e9, np.nan
    fitted = Fitted(values[::-1], time[::-1])
    assert fitted.flagged == [1439 - 723]
    assert fitted.reason(1439 - 723).endswith(" at 03:00")
    judged = np.isfinite(values) & (np.abs(time - START) < 1e7)
    assert np.array_equal(~np.isnan(fitted.judged.expected[0, ::-1]), judged)


@pytest.mark.parametrize("peaks", ["MS", "ME", "BMS", "BME", "SME", "W-MON"])
def test_a_peak_that_did_not_come(peaks, rng):
    days = pd.date_range("2024-01-01", periods=1096)
    due = np.flatnonzero(days.isin(pd.date_range(days[0], days[-1], freq=peaks)))
    values = rng.normal(100, 5, 1096)
    values[np.delete(due, 20)] += 400
    fitted = Fitted(values, seconds(days))
    assert (fitted.flagged, fitted.kinds) == ([due[20]], [Kind.MISSED_PEAK])


def test_a_holiday_of_every_year_is_expected(rng):
    days = pd.date_range("2019-01-01", periods=1826)
    values = np.where((days.month == 12) & (days.day == 25), 0, rng.normal(100, 5, 1826))
    assert Fitted(values, seconds(days)).flagged == []


def test_calendar_months(rng):
    values = np.linspace(100, 400, 120) * (1 + 0.25 * np.sin(np.arange(120) * np.pi / 6))
    values *= np.where(np.arange(120) == 70, 0.75, rng.normal(1, 0.02, 120))
    fitted = Fitted(values, seconds(pd.date_range("2012-01-31", periods=120, freq="ME")))
    assert fitted.series.description == "a reading every month, with a yearly season"
    assert fitted.flagged == [70]
    assert fitted.reason(70).endswith(" in November")


def test_a_fault_in_one_of_two_weeks_does_not_haunt_the_other(rng):
    values = 90 + 3 * rng.normal(size=4032)
    values[1700:1830] -= 60
    assert Fitted(values, 300.0).flagged == list(range(1700, 1830))


def test_each_run_is_one_event_with_its_start_and_end(rng):
    values = rng.normal(50, 2, 1000)
    values[400:450] += 30
    values[600:640] = 49.5
    values[800:] -= 12
    kept = np.r_[:200, 211:1000]
    fitted = Fitted(values[kept], START + HOUR * kept)
    assert sorted(fitted.events) == [
        "a step down to about 38 (expected 43 to 55) from 2024-02-03 08:00 on",
        "a step up to about 80 (expected 45 to 54) from 2024-01-17 16:00 to 2024-01-19 17:00",
        "silent for 12 h, between 2024-01-09 07:00 and 2024-01-09 19:00",
        "stuck at 49.5 for 40 readings from 2024-01-26 00:00 to 2024-01-27 15:00",
    ]
    assert kept[fitted.flagged].tolist() == np.r_[211, 400:450, 600:640, 800:808].tolist()
    assert fitted.reason(200) == "after 12 h of silence"
    assert fitted.reason(610) == "stuck for 40 readings"


@pytest.mark.parametrize("size", [-3, 3, 1000])
def test_a_lasting_step_is_flagged_only_where_it_starts(size, rng):
    values = 100 + 20 * daily(1500) + rng.normal(size=1500) + size * (np.arange(1500) >= 700)
    fitted = Fitted(values)
    assert fitted.kinds == [Kind.STEP]
    assert fitted.judged.events["lasting"].all()
    assert 695 <= fitted.flagged[0] <= fitted.flagged[-1] < 712


def test_a_seasonal_source_is_trusted_again_once_it_is_no_longer_stuck(rng):
    values = 100 + 50 * daily(1000) + rng.normal(0, 2, 1000)
    values[500:560] = values[500]
    fitted = Fitted(values)
    assert (fitted.flagged, fitted.kinds) == (list(range(500, 560)), [Kind.STUCK])


def test_series_without_noise():
    ramp, flat = np.arange(4000.0), np.zeros(4000)
    ramp[3800:3808], flat[3100] = 2500, 1
    assert Fitted(ramp).flagged == list(range(3800, 3808))
    assert Fitted(flat, 60.0).events == ["a spike to 1 (expected 0) at 2024-01-03 03:40"]


def test_closed_hours_are_no_silence_but_a_gap_in_open_hours_is(rng):
    times = pd.date_range("2024-01-01", periods=96 * 60, freq="15min")
    times = times[(times.day_of_week < 5) & (times.hour >= 9) & (times.hour < 17)]
    fitted = Fitted(rng.normal(size=len(times) - 15), seconds(times.delete(range(610, 625))))
    assert (fitted.flagged, fitted.kinds) == ([610], [Kind.SILENCE])


def test_trading_days_with_holidays(rng):
    days = pd.bdate_range("2020-01-01", periods=1000).delete(rng.choice(1000, 35))
    prices = 100 * np.exp(rng.normal(0, 0.01, len(days)).cumsum())
    prices[500] *= 1.12
    assert Fitted(prices, seconds(days)).flagged == [500]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Sydney"])
@pytest.mark.parametrize("written_in", ["UTC", "local"])
def test_summer_time(zone, written_in, rng):
    times = pd.date_range("2024-02-01", periods=144 * 300, freq="10min", tz=zone)
    values = 50 * ((times.hour >= 9) & (times.hour < 17)) + rng.uniform(10, 16, len(times))
    written = times.tz_convert("UTC") if written_in == "UTC" else times
    assert Fitted(values, seconds(written.tz_localize(None))).flagged == []


def test_a_jump_to_a_level_that_is_ordinary_for_other_entities(rng):
    values = 50 + rng.normal(size=(8, 1000)).cumsum(axis=1)
    values[3, 500] += 15
    assert panel(values).flagged == [3500]


def test_an_entity_that_stops_is_silent_only_in_a_whole_table(rng):
    entity, tick = np.divmod(np.r_[:350, 500:2000], 500)
    fitted = Fitted(rng.normal(size=len(tick)), START + HOUR * tick, entity / 4)
    assert fitted.flagged == [349]
    assert fitted.reason(349) == "followed by 6.25 days of silence"
    assert not len(fitted.series.start().judge(entity / 4, fitted.time, fitted.values).events)


@pytest.mark.parametrize("rate", [4, 60])
def test_windows_of_a_random_log_with_one_host_that_falls_silent(rate, rng):
    counts = rng.poisson(rate, (500, 24)).astype(float)
    counts[3, 6:18] = 0
    sizes = np.where(counts[..., None] > 0, rng.lognormal(9, 0.5, (500, 24, 4)), np.nan)
    fitted = panel(np.array([counts, sizes.mean(axis=2), sizes.min(axis=2), sizes.max(axis=2)]))
    assert set(range(78, 90)) <= set(fitted.flagged)
    assert len(fitted.flagged) <= 12 + 12


@pytest.mark.parametrize(
    ("time", "reason"),
    [
        (START + DAY * np.arange(5), "too short"),
        (np.full(100, np.nan), "too short"),
        (START + DAY * (np.arange(1000) // 10), "same time"),
        (START + np.random.default_rng(0).uniform(0, 1e6, 1000), "no regular frequency"),
    ],
)
def test_what_is_no_series(time, reason, rng):
    with pytest.raises(NoSeries, match=reason):
        Fitted(rng.normal(size=len(time)), time)
