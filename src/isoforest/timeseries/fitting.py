"""Fits a `Series`: what the table's entities share is settled here, and each one's own in C."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from isoforest._native._series import (
    FEWEST,
    N_CLOCKS,
    SHORT,
    Fitter,
    Readings,
    choose_power,
    local_times,
)
from isoforest.columns.column import DAY, HOUR, WEEK, YEAR
from isoforest.timeseries.model import LAST_TIME, NoSeries, Series
from isoforest.timeseries.shape import CROWDED, Floats, spacing

Ints = NDArray[np.int64]

SAMPLE = 50_000  # rows from which what the entities share is learned


def fit_series(entity: Floats | None, time: Floats, values: Floats) -> Series:
    if not len(values):
        raise NoSeries("it has no column of numbers")
    readings = Readings(entity, time, values, *_plausible_times(time))
    series = _fit(readings, time, values, clock=0)
    clock = _choose_clock(series, readings, time, values)
    return _fit(readings, time, values, clock) if clock else series


def _fit(readings: Readings, time: Floats, values: Floats, clock: int) -> Series:
    counts = np.diff(readings.starts)
    if 2 * counts[counts >= FEWEST].sum() <= counts.sum():
        each = " for each entity" if len(counts) > 1 else ""
        raise NoSeries(f"it is too short, with fewer than {FEWEST} times{each}")
    sampled, rows, owners = _sample(readings, np.flatnonzero(counts >= FEWEST))
    gaps = np.diff(time[rows])[np.diff(owners) == 0]
    fitter = Fitter(readings)
    if np.mean(gaps == 0) > 2 * CROWDED:
        raise NoSeries("many rows have the same time")
    step = spacing(gaps, len(rows)).step
    open_hours = _open_hours(time[_spread(readings.order[: readings.starts[-1]])], step)
    rhythms = fitter.rhythms(np.append(0.0, np.cumsum(open_hours)))
    steps = rhythms["step"][owners[1:][np.diff(owners) == 0]]
    if spacing((gaps / steps.clip(1e-7))[gaps > 0], len(rows)).crowded > 2 * CROWDED:
        raise NoSeries("its times come at no regular frequency")

    entities = np.flatnonzero(rhythms["step"] > 0)
    if not len(entities):
        raise NoSeries("many rows have the same time")
    rhythms = _pool_rhythms(rhythms[entities], counts[entities] < SHORT)
    columns = [column[np.isfinite(column)] for column in values[:, rows]]
    resolutions = np.array([_resolution(column) for column in columns])
    powers = np.full((len(entities), len(values)), -1.0)
    if np.count_nonzero(short := counts[entities] < SHORT) > 1:
        powers[short] = [*map(choose_power, columns, resolutions)]
        some = np.flatnonzero(short)[:200]  # are fitted once more, so that their votes are in first
        fitter.courses(entities[some], rhythms[some], clock, resolutions, powers[some])
    courses, sizes, floats = fitter.courses(entities, rhythms, clock, resolutions, powers)
    if not courses["count"].any():
        raise NoSeries(f"it is too short, with fewer than {FEWEST} numbers in any column")

    first, last = rhythms["first"][:-1].min(), rhythms["last"][:-1].max()
    margin = max(2 * (last - first), 10 * YEAR)
    series = Series(
        keys=readings.keys[entities],
        rhythms=rhythms,
        courses=courses,
        sizes=sizes,
        floats=floats,
        open_hours=open_hours,
        clock=clock,
        earliest=float(max(first - margin, -LAST_TIME)),
        latest=float(min(last + margin, LAST_TIME)),
        unexplained=np.ones(len(values)),
    )
    for column, sample in enumerate(columns):
        fitted = courses["count"][:-1, column]
        short = (fitted > 0) & (fitted < SHORT)
        _pool_noise(courses[:-1, column], short)
        fitter.survey(series.kernel, entities[short], column, together=True)
        fitter.survey(series.kernel, entities[fitted >= SHORT], column, together=False)
        lowest = 0 if len(sample) and np.mean(sample < 0) <= 0.01 else -1e30
        fitter.rehearse(series.kernel, sampled, SAMPLE, column, resolutions[column], lowest)
        courses[:-1, column][fitted == 0] = courses[-1, column]
    expected = series.start().judge(readings.keys[owners], time[rows], values[:, rows]).expected
    return replace(series, unexplained=np.array([*map(_unexplained, values[:, rows], expected)]))


def _plausible_times(time: Floats) -> tuple[float, float]:
    """Return the span of the times, without strays that lie far from nearly all the others."""
    known = np.sort(time[np.abs(time) <= LAST_TIME])
    if not len(known):
        return 0.0, 0.0
    few = min(max(len(known) // 20, 1), (len(known) - 1) // 2)
    inner, gaps = known[-1 - few] - known[few], np.diff(known)
    breaks = np.flatnonzero(gaps > max(inner, 30 * DAY))
    start = breaks[breaks < few].max(initial=-1) + 1
    stop = breaks[breaks >= len(gaps) - few].min(initial=len(gaps))
    return known[start], known[stop]


def _spread(rows: Ints) -> Ints:
    """Return up to SAMPLE of `rows`, by a prime stride that keeps step with no season."""
    return rows if len(rows) <= SAMPLE else rows[np.arange(SAMPLE) * 2654435761 % len(rows)]


def _sample(readings: Readings, entities: Ints) -> tuple[Ints, Ints, Ints]:
    """Return some of `entities`, about SAMPLE consecutive rows of theirs, and each row's entity."""
    counts = np.minimum(np.diff(readings.starts)[entities], SAMPLE)
    stride = max(counts.sum() // SAMPLE, 1)
    entities, counts = entities[::stride], counts[::stride]
    shifts = np.repeat(readings.starts[entities] - (np.cumsum(counts) - counts), counts)
    return entities, readings.order[np.arange(counts.sum()) + shifts], np.repeat(entities, counts)


def _open_hours(time: Floats, step: float) -> Floats:
    """Return 1 for each hour of the week in which readings come, such as a market's, and else 0."""
    span = np.ptp(time)
    period = 168 if span >= 1.5 * WEEK else 24
    if step > 1.01 * DAY or span < 2 * DAY:
        return np.ones(168)
    hours = ((time - 4 * DAY) // HOUR).astype(np.int64)
    length = max(round(step / HOUR), 1)  # a reading stands for the hours until the next is due
    covered = np.unique(np.unique(hours)[:, None] + np.arange(length))
    seen = np.bincount(covered % period, minlength=period)
    # An hour that had readings in only a few of its weeks or days is closed.
    return np.resize(seen > 0.2 * seen.max(), 168).astype(np.float64)


def _pool_rhythms(rhythms: NDArray[np.void], short: NDArray[np.bool_]) -> NDArray[np.void]:
    """Add the rhythm of unseen entities. Those with few gaps are allowed most others' silences."""
    usual = rhythms[[np.argsort(rhythms["step"], kind="stable")[len(rhythms) // 2]]]
    usual["silence"] = np.quantile(rhythms["silence"], 0.95, method="higher")
    rhythms["silence"][short] = np.maximum(rhythms["silence"][short], usual["silence"])
    return np.append(rhythms, usual)


def _resolution(sample: Floats) -> float:
    """Return the last decimal place that values use, or 0 if they have none or hardly ever move."""
    sample = np.clip(sample, -1e30, 1e30)
    if len(sample) >= 60 and np.count_nonzero(np.diff(sample)) <= max(len(sample) / 500, 2):
        return 0.0
    for places in range(7):
        scaled = sample * 10**places
        finer = np.abs(scaled - np.rint(scaled)) > 1e-6 * np.abs(scaled).clip(0, 1e3)
        if np.count_nonzero(finer) <= len(sample) / 100:
            return 1 / 10**places
    return 0.0


def _pool_noise(courses: NDArray[np.void], short: NDArray[np.bool_]) -> None:
    """Draw short series' noise towards the usual, as far as chance explains their differences."""
    for power in np.unique(courses["power"][short]):
        alike = np.flatnonzero(short & (courses["power"] == power))
        noise, count = courses["noise"][alike], courses["count"][alike]
        low, usual, high = np.quantile(noise, [0.16, 0.5, 0.84], method="nearest")
        if len(alike) >= FEWEST:
            chance = usual * usual / count  # the variance of an estimate of the noise
            half = (high - low) / 2
            trust = 1 - chance / np.maximum(half * half, 1.1 * chance)
            courses["noise"][alike] = usual + trust * (noise - usual)


def _unexplained(values: Floats, expected: NDArray[np.float32]) -> float:
    judged = ~np.isnan(expected)
    if not judged.any():
        return 1.0
    values = np.clip(values[judged], -1e30, 1e30)
    sizes = np.abs([values - expected[judged], values - np.median(values)])
    left, whole = np.quantile(sizes, 0.75, axis=1, method="higher")
    return float(min(left / whole, 1)) if whole > 0 else 1.0


def _choose_clock(series: Series, readings: Readings, time: Floats, values: Floats) -> int:
    """Return the summer time, if any, by which the daily seasons of the longest series fit best."""
    first, last = series.rhythms["first"].min(), series.rhythms["last"].max()
    moments = np.linspace(first, last, 50)
    clocks = [c for c in range(N_CLOCKS) if np.ptp(local_times(c, moments) - moments) > 1]
    daily = (series.sizes[:-1, :, 1:3].any(axis=2) * series.courses["count"][:-1]).ravel()
    if series.step > 2 * HOUR or not clocks or not daily.any():
        return 0
    row, column = divmod(daily.argmax(), len(values))
    at = np.searchsorted(readings.keys, series.keys[row])
    rows = readings.order[readings.starts[at] : readings.starts[at + 1]]
    rows = rows[:: max(min(len(rows) // 10_000, int(HOUR / series.step)), 1)][:SAMPLE]
    time, values = time[rows], values[column, rows][None]
    probe = Readings(None, time, values, first, last)

    def misfit(clock: int) -> float:
        try:
            judged = _fit(probe, time, values, clock).start().judge(None, time, values)
        except NoSeries:
            return np.inf
        errors = np.sort(np.abs(values - judged.expected)[~np.isnan(judged.expected)])
        # A clock must be clearly better than none.
        return errors[: len(errors) * 199 // 200].cumsum()[-1] * (1.03 if clock else 1)

    return min([0, *clocks], key=misfit)
