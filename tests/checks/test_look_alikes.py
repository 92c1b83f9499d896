"""What only resembles a fault, and faults that hide in an ordinary shape."""

import numpy as np
import pandas as pd
import pytest

from isoforest import detect


def checks(table):
    return set(detect(table).findings()["check"]) - {"whole_row", "range"}


def amounts(rng, n=2000, **columns):
    return pd.DataFrame({"total": rng.normal(50, 5, n).round(2), **columns})


def test_a_number_may_gain_a_digit(rng):
    high, low = rng.normal(135, 8, 2000), rng.normal(82, 10, 2000)
    assert not checks(amounts(rng, bp=[f"{a:.0f}/{b:.0f}" for a, b in zip(high, low, strict=True)]))
    numbered = amounts(rng, 4100, invoice=[f"INV-{k}" for k in range(5960, 10060)])
    assert not checks(numbered)
    assert detect(numbered[:3900]).model.compare(numbered[3900:]).passed
    numbered.loc[5, "invoice"] = "INV-59"
    assert checks(numbered) == {"format"}


def test_names_made_of_known_words_are_no_slips(rng):
    first = [*["Noor", "Ivan", "Lucy", "Omar", "Greta", "Pablo", "Ruth", "Sven"]]
    last = [*["Cohen", "Garcia", "Novak", "Okafor", "Tanaka", "Muller", "Rossi", "Dubois"]]
    names = [f"{rng.choice(first)} {rng.choice(last)}" for _ in range(2000)]
    names[:8] = [f"{it} Chen" for it in first[:4]] * 2
    assert "spelling" not in checks(amounts(rng, agent=names))
    names[9] = "Noor Garica"
    assert "spelling" in checks(amounts(rng, agent=names))


def test_a_loose_order_of_two_dates_is_held_to(rng):
    sent = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(90, size=2000), "D")
    table = amounts(rng, sent=sent, paid=sent + pd.to_timedelta(rng.integers(1, 60, 2000), "D"))
    table.loc[7, "paid"] = table.loc[7, "sent"] - pd.Timedelta(days=20)
    assert "20 days before sent" in detect(table).problems[0].description


def test_a_stray_year_among_one_date(rng):
    table = amounts(rng, paid=["2025-03-28"] * 1999 + ["2015-03-28"])
    assert detect(table).problems[0].rows.tolist() == [1999]


@pytest.mark.parametrize(("name", "first"), [("joined", 1935), ("dob", 1935), ("due", 1999)])
def test_two_digits_give_the_year_that_suits_the_column(rng, name, first):
    days = pd.Timestamp(f"{first}-01-01") + pd.to_timedelta(rng.integers(22_000, size=2000), "D")
    short, full = (amounts(rng, **{name: days.strftime(it)}) for it in ("%d/%m/%y", "%d/%m/%Y"))
    (*_, column) = detect(short).model.encoding.columns
    assert [*map(column.reader.read, short[name])] == [*map(column.reader.read, full[name])]


def test_a_bound_that_recurs_is_meant(rng):
    cells = [">90" if it > 90 else f"{it:.0f}" for it in rng.normal(65, 13, 2000)]
    assert not checks(amounts(rng, clearance=cells))


def test_what_is_meant_to_change_from_day_to_day(rng):
    def day(k):
        supplier = rng.integers(12, size=1000)
        due = pd.Timestamp(2025, 3, k) + pd.to_timedelta(np.where(supplier % 3, 30, 60), "D")
        balance = (20_000 * k + rng.normal(0, 50, 1000).cumsum()).round(2)
        stamps = {"file": f"inv_2025-03-0{k}.csv", "run_id": 400 + k, "balance": balance}
        return amounts(rng, 1000, supplier=[*map(chr, 65 + supplier)], due=due, **stamps)

    model = detect(day(3).drop(columns="balance")).model
    assert model.compare(day(4)).passed
    wandering = detect(day(3)[["total", "balance"]]).model.compare(day(4), max_outliers=1000)
    assert wandering.passed
    with pytest.raises(ValueError, match="no rows"):
        model.compare(day(4)[:0])


def test_a_rare_state_that_grows_is_a_change_until_accepted(rng):
    table = amounts(rng, status=rng.choice(["paid", "open", "void"], 2000, p=[0.7, 0.295, 0.005]))
    model = detect(table).model
    for value in "void", "disputed":
        today = table.assign(status=table["status"].mask(table.index % 9 == 0, value))
        assert value in model.compare(today).changes[0].description
    assert model.learn([], [], {"rare:status": [value]}).compare(today).passed


@pytest.mark.parametrize(
    "labels",
    [
        ["06:00-14:00", "14:00-22:00", "22:00-06:00"],
        ["2009-10", "2010-11", "2011-12", "2012-13", "2013-14"],
        ["9 AM", "10 AM", "11 AM", "12 PM", "1 PM", "2 PM", "3 PM", "4 PM"],
        ["500 g", "500 g", "1 kg", "1 kg", "250 g", "750 ml", "1 l"],
        [*"1234" * 8, "5+"],
    ],
)
def test_labels_that_only_partly_read_as_numbers_or_times(rng, labels):
    assert not checks(amounts(rng, label=rng.choice(labels, 2000)))


@pytest.mark.parametrize("damage", ["#REF!", "12 oz in a can"])
def test_damage_that_recurs_among_few_values_is_no_label(rng, damage):
    table = amounts(rng, size=rng.choice(["8 oz", "12 oz", "16 oz"] * 4 + [damage], 2000))
    found = detect(table).findings().query("check == 'unreadable'")
    assert found["row"].tolist() == table.index[table["size"] == damage].tolist()


def test_a_date_with_last_years_number_is_early_but_last_years_file_is_not(rng):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(60, size=2000), "D")
    table = amounts(rng, paid=days)
    model = detect(table).model
    assert model.compare(table.assign(paid=days - pd.Timedelta(days=365))).passed
    table.loc[900, "paid"] = pd.Timestamp("2023-01-20")
    for rows in table, table.sort_values("paid"):
        (problem,) = detect(rows).problems
        assert problem.description == "paid 2023-01-20 (the others run from about 2024-01-01)"


def test_a_long_tail_of_old_dates_is_not_early(rng):
    ages = pd.to_timedelta(rng.lognormal(3, 1, 5000).round(), "D")
    assert "early_date" not in checks(amounts(rng, 5000, opened=pd.Timestamp("2025-01-01") - ages))


@pytest.mark.parametrize(
    "label",
    ["INV/{day:%b}/{number}", "P{day:%m} FY24", "Takings {shop} {day:%F}", "Rent, {day:%B %Y}"],
)
def test_a_label_that_holds_the_date_moves_on(rng, label):
    def table(day, first):
        shops, day = rng.choice(["Leeds", "York"], 2000), pd.Timestamp(day)
        labels = [label.format(day=day, number=k, shop=it) for k, it in enumerate(shops, first)]
        return amounts(rng, shop=shops, label=labels)

    model = detect(table("2024-01-31", 17_500)).model
    assert model.compare(table("2024-02-01", 19_500)).passed
