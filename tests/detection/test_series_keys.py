"""The time and the entity of a series: in how many columns, how often, and who is absent."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import isoforest
from tests.detection.test_series import is_series, rows_of, sensors
from tests.tables import invoices

CLOCKS = {
    "text": lambda at: at.dt.strftime("%H:%M"),
    "am and pm": lambda at: at.dt.strftime("%I:%M:%S %p"),
    "typed": lambda at: at.dt.time,
    "hhmm": lambda at: 100 * at.dt.hour,
    "on no day": lambda at: at.dt.strftime("1899-12-30 %H:%M:%S"),
    "length": lambda at: at - at.dt.normalize(),
    "hour": lambda at: at.dt.hour,
}


def split(table, how):
    clock = {"hour" if how == "hour" else "time": CLOCKS[how](table["at"])}
    return table.assign(date=table["at"].dt.strftime("%d.%m.%Y"), **clock).drop(columns="at")


@pytest.mark.parametrize("how", CLOCKS)
@pytest.mark.parametrize("options", [{}, {"time": "date", "entity": "sensor"}])
def test_a_date_and_a_time_of_day_are_one_time(how, options, tmp_path):
    table, later = sensors(), sensors(2, start="2024-03-31", seed=1)
    table.loc[rows_of(table, "south", "2024-03-12 00:00"), "heat"] = 40.0
    later.loc[rows_of(later, "east", "2024-04-01 12:00"), "heat"] = 43.0
    joined, result = isoforest.detect(table), isoforest.detect(split(table, how), **options)
    assert result.is_outlier.sum() == 1
    assert result.is_outlier.tolist() == joined.is_outlier.tolist()
    assert result.top(1)["reason"].item() == joined.top(1)["reason"].item()
    result.model.save(tmp_path / "m.isf")
    scorer, rows = isoforest.Scorer(tmp_path / "m.isf"), split(later, how)
    assert scorer.reasons(rows) == scorer.reasons(rows.to_dict("records"))
    assert scorer.reasons(rows) == joined.model.reasons(later)


@pytest.mark.parametrize("how", ["text", "hour"])
def test_orders_with_a_date_and_a_time_of_day_are_no_series(rng, how):
    at = pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 30 * 1440, 2000), "min")
    assert not is_series(isoforest.detect(split(invoices(2000).assign(at=at), how)))


def test_a_date_may_be_midnight_in_a_zone():
    table = sensors(start="2024-03-15")
    table.loc[rows_of(table, "south", "2024-04-02 00:00"), "heat"] = 40.0
    dates = table["at"].dt.normalize().dt.tz_localize("Europe/Berlin")
    result = isoforest.detect(split(table, "text").assign(date=dates))
    assert result.is_outlier.tolist() == isoforest.detect(table).is_outlier.tolist()


def test_a_workbooks_day_may_end_at_24(tmp_path):
    table = sensors(names=["north"])
    sheet = (book := openpyxl.Workbook()).active
    sheet.append(["date", "time", "heat"])
    for at, _, heat in table.itertuples(index=False):
        sheet.append([at.date(), (at.hour + 1) / 24, heat])
        sheet.cell(sheet.max_row, 2).number_format = "h:mm"
    book.save(tmp_path / "t.xlsx")
    result = isoforest.detect(tmp_path / "t.xlsx")
    assert (is_series(result), result.problems) == (True, [])


@pytest.mark.parametrize("hour", [25, 99, -1])
def test_an_hour_that_does_not_exist_is_the_only_fault(hour):
    table = split(sensors(), "hour")
    table.loc[300, "hour"] = hour
    found = isoforest.detect(table).findings()
    assert {*zip(found["row"], found["column"], strict=True)} <= {(300, "hour")}


@pytest.mark.parametrize("how", ["text", "hour"])
def test_windows_under_a_day_heed_the_time_of_day(rng, how, tmp_path):
    at = pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 20 * 24, 9000), "h")
    log = pd.DataFrame({"at": at, "size": rng.normal(50, 5, len(at)).round(1)})
    joined = isoforest.detect(log, time="at", every="2h")
    isoforest.detect(split(log, how), time="date", every="2h").model.save(tmp_path / "m.isf")
    scores = isoforest.load(tmp_path / "m.isf").score(split(log, how))
    assert (len(scores), scores.tolist()) == (240, joined.scores.tolist())


def test_a_day_that_was_loaded_twice_is_one_problem(rng):
    table = takings(rng, n_days=30)
    (problem,) = isoforest.detect(pd.concat([table, table[400:440]])).problems
    assert problem.rows.tolist() == [*range(1200, 1240)]


@pytest.mark.parametrize("how", [None, "text"])
def test_a_second_reading_for_one_time_is_found(how):
    table = sensors()
    again = table.loc[rows_of(table, "west", "2024-03-12 09:00")]
    table = pd.concat([table, again.assign(heat=again["heat"] + 0.2)], ignore_index=True)
    result = isoforest.detect(split(table, how) if how else table)
    assert np.flatnonzero(result.is_outlier).tolist() == [len(table) - 1]
    (problem,) = result.problems
    assert 'an earlier row of sensor "west" has this time too' in problem.description


@pytest.mark.parametrize("hour", ["2024-10-27 02:00", "2024-11-03 01:00", "2024-10-26 23:00"])
def test_the_hour_that_comes_twice_in_autumn_is_no_repeat(hour):
    table = sensors(start="2024-10-15")
    again = table[table["at"] == hour]
    table = pd.concat([table, again.assign(heat=again["heat"] + 0.2)])
    assert not isoforest.detect(table).is_outlier.any()


def test_a_source_that_often_repeats_a_time_is_left_in_peace():
    table = sensors()
    again = table.sample(frac=0.03, random_state=0)
    result = isoforest.detect(pd.concat([table, again.assign(heat=again["heat"] + 0.2)]))
    assert is_series(result)
    assert not result.problems


def takings(rng, n_shops=40, n_days=200):
    days = pd.date_range("2024-01-01", periods=n_days)
    keys = [days, [f"shop {k}" for k in range(n_shops)]]
    table = pd.MultiIndex.from_product(keys, names=["day", "shop"]).to_frame(index=False)
    level = np.tile(rng.uniform(500, 5000, n_shops), n_days)
    return table.assign(takings=(level * rng.normal(1, 0.05, len(table))).round(2))


def number(table):
    return table["shop"].str[5:].astype(int)


@pytest.mark.parametrize(("n_days", "n_absent"), [(1, 24), (1, 5), (7, 1)])
def test_entities_that_were_due_and_have_no_row_fail_the_check(rng, n_days, n_absent):
    table = takings(rng)
    model, later = isoforest.detect(table[: 180 * 40]).model, table[180 * 40 :][: n_days * 40]
    assert model.compare(later).passed
    (change,) = model.compare(later[number(later) >= n_absent]).changes
    assert change.description.startswith(f"shop has no row for {n_absent} of the 40 that were due")
    assert '"shop 0"' in change.description or n_absent > 3


@pytest.mark.parametrize("is_mistyped", [False, True])
def test_absence_shows_among_workdays_and_despite_a_mistyped_date(rng, is_mistyped):
    table = takings(rng).query("day.dt.day_of_week < 5")
    model, later = isoforest.detect(table[:-40]).model, table[-20:].copy()
    if is_mistyped:
        later.iloc[0, 0] -= pd.Timedelta(days=365)
    assert "shop has no row for 20 of the 40" in str(model.compare(later).changes)


ABSENT_BY_NATURE = {
    "on Sundays only": lambda it, rng: (number(it) < 10) & (it["day"].dt.day_of_week != 6),
    "lost": lambda it, rng: rng.random(len(it)) < 0.03,
    "often lost": lambda it, rng: rng.random(len(it)) < 0.2,
    "closed on Sundays": lambda it, rng: (number(it) < 20) & (it["day"].dt.day_of_week == 6),
    "closed long ago": lambda it, rng: (number(it) < 20) & (it["day"] > "2024-05-01"),
    "one closing each week": lambda it, rng: it["day"].dt.day_of_year > 7 * number(it) + 20,
    "weekly": lambda it, rng: (number(it) < 20) & (it["day"].dt.day_of_week != number(it) % 7),
}


@pytest.mark.parametrize("why", ABSENT_BY_NATURE)
def test_entities_that_are_absent_as_ever_pass(rng, why):
    table = takings(rng)
    table = table[~ABSENT_BY_NATURE[why](table, rng)]
    result = isoforest.detect(table[table["day"] < "2024-07-01"], time="day", entity="shop")
    assert is_series(result)
    later = table[table["day"] >= "2024-07-01"]
    for rows in later, *(rows for _, rows in later.groupby("day")), table[:2000]:
        assert not [it for it in result.model.compare(rows).changes if it.column == "shop"]


def test_sensors_that_take_turns_need_not_all_be_in_a_short_file():
    table = sensors(31, [*"abcdefghijkl"])
    table["at"] += pd.to_timedelta(5 * (table.index % 12), "min")
    model = isoforest.detect(table[: 30 * 24 * 12]).model
    assert model.compare(table[30 * 24 * 12 :][:4]).passed
