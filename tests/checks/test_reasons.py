"""Each check, seen as a user sees it: spoil one cell of a plain table, and read the reason."""

import re

import numpy as np
import pandas as pd
import pytest

from isoforest import detect
from isoforest.columns.wording import measure, moment

N = 2000


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    city = rng.choice(["Lyon", "Nice", "Vigo", "Leon"], N)
    product = rng.choice(["pen", "lamp", "desk"], N)
    weekdays = pd.bdate_range("2024-01-01", periods=100)[rng.integers(0, 100, N)]
    placed = weekdays + pd.to_timedelta(rng.integers(9 * 60, 17 * 60, N), "min")
    height = rng.uniform(150, 200, N)
    columns = {
        "city": city,
        "country": np.where(np.isin(city, ["Lyon", "Nice"]), "France", "Spain"),
        "product": product,
        "price": pd.Series(product).map({"pen": 2, "lamp": 40, "desk": 300})
        * rng.uniform(0.9, 1.1, N),
        "tip": rng.uniform(0, 9, N) * (rng.random(N) < 0.6),
        "age": np.where(rng.random(N) < 0.3, np.nan, rng.integers(18, 80, N)),
        "height": height,
        "weight": height - 100 + rng.normal(0, 1, N),
        "version": 2,
        "placed": placed,
        "shipped": placed + pd.to_timedelta(rng.integers(24, 72, N), "h"),
    }
    return pd.DataFrame(columns).astype(object)


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ({"height": 1750}, r"height 1750 \(usual 15\d to 19\d\)"),
        ({"tip": -0.5}, r"tip -0.5 \(usual 0 to [\d.]+\)"),
        ({"version": 3}, r"version 3 \(usual 2\)"),
        ({"tip": None}, r"tip blank \(0.05% of rows\)"),
        ({"age": "4O\n"}, r'age "4O" \(not a number\)'),
        ({"product": 'a "b"\n<c>'}, r'product "a \\"b\\"\\n<c>" \(0.05% of rows\)'),
        ({"product": "desk", "price": 40}, r'price 40 for product "desk" \(usual 27\d to 32\d\)'),
        (
            {"city": "Lyon", "country": "Spain"},
            r'\w+ "(Spain|Lyon)" for \w+ "(Lyon|Spain)" \(expected "\w+"\)',
        ),
        ({"shipped": "someday"}, r'shipped "someday" \(not a date or time\)'),
        (
            {"placed": "1970-01-01 10:00", "shipped": "1970-01-03 10:00"},
            r"\w+ 1970-01-0\d 10:00 \(usual 2024-01-\d\d to 2024-05-\d\d\)",
        ),
        (
            {"placed": "2024-02-05 03:00", "shipped": "2024-02-07 03:00"},
            r"placed 2024-02-05 03:00 \(0.05% of rows at this time of day\)",
        ),
        (
            {"placed": "2024-02-04 10:00", "shipped": "2024-02-06 10:00"},
            r"placed 2024-02-04 10:00 \(0.05% of rows on this weekday\)",
        ),
        (
            {"placed": "2024-02-09 10:00", "shipped": "2024-02-06 10:00"},
            r"shipped 3 days before placed \(usual 2\d h to 2.\d+ days\)",
        ),
        (
            {"height": 190, "weight": 60},
            r"(height 190 with weight 60|weight 60 with height 190) \(each is ordinary",
        ),
    ],
)
def test_one_spoiled_row_comes_first_and_says_why(table, cells, reason):
    spoiled = table.copy()
    spoiled.loc[5, list(cells)] = list(cells.values())
    top = detect(spoiled).top(1)
    assert top["is_outlier"].to_dict() == {5: True}
    assert re.match(reason, top["reason"][5])


def test_common_blanks_are_not_odd(table):
    flagged, blank = detect(table).is_outlier, table["age"].isna()
    assert flagged[blank].mean() <= flagged[~blank].mean() + 0.01


def test_a_stand_in_date_is_found_even_in_many_rows(table):
    placed = table["placed"].mask(table.index < 60, table["placed"] - pd.Timedelta(weeks=2800))
    assert set(detect(table[["height"]].assign(placed=placed)).top(60).index) == set(range(60))


def test_a_model_does_not_age(table):
    result, later = detect(table), pd.Timedelta(weeks=3 * 52)
    moved = table.assign(placed=table["placed"] + later, shipped=table["shipped"] + later)
    np.testing.assert_array_equal(result.model.score(moved), result.scores)


def test_an_unseen_category_is_the_rarest(table):
    model = detect(table.assign(product=["vase", *table["product"][1:]])).model
    row = table.iloc[0].to_dict()
    common, rare, unseen = (
        model.score_one(row | {"product": p}) for p in (row["product"], "vase", "?")
    )
    assert common < model.threshold < rare < unseen


@pytest.mark.parametrize(
    ("cell", "text"),
    [(150.0, "150"), ("150.0", "150"), ("0.30000000000000004", "0.3"), (1e6 / 3, "333333.33")],
)
def test_a_reason_leaves_out_a_machines_digits(cell, text):
    assert measure(cell, float(cell)) == text


def test_a_time_given_as_a_number_is_spelled_out():
    assert moment(1704164400, 1704164400.0) == "1704164400 = 2024-01-02 03:00"


def test_blanks_that_come_together_leave_room_for_another_fault(table):
    spoiled = table.copy()
    spoiled.loc[5, ["city", "country", "product", "height"]] = None, None, None, 225
    assert "height 225" in detect(spoiled).top(1)["reason"][5]


def test_a_blank_among_many_rare_categories_is_odd(rng):
    table = {"customer": rng.integers(0, 600, N), "x": rng.random(N)}
    model = detect(table).model
    new, blank = (model.score_one({"customer": cell, "x": 0.5}) for cell in (9999, None))
    assert new < model.threshold < blank
    assert not model.optional


def test_just_after_hours_is_less_strange_than_the_night(table):
    spoiled = table[["placed", "height"]].copy()
    spoiled.loc[5, "placed"] = "2024-02-05 03:00"
    model = detect(spoiled).model
    late, night = (
        model.score_one({"placed": f"2024-02-06 {time}", "height": 175})
        for time in ("17:05", "03:10")
    )
    assert late < model.threshold < night
