"""Each check of cells finds its fault, says what it expected, and leaves a look-alike alone."""

import numpy as np
import pandas as pd
import pytest

from isoforest import detect
from tests.tables import found, invoices, spoiled

TABLE = invoices()


def test_a_sound_table_has_no_problem():
    for seed in range(3):
        result = detect(invoices(seed=seed))
        assert (found(result), result.problems) == (set(), [])


@pytest.mark.parametrize(
    ("column", "cell", "check", "expected"),
    [
        ("town", "Manchestr", "spelling", "Manchester"),
        ("town", "Livrepool", "spelling", "Liverpool"),
        ("town", "Shexxield", "spelling", "Sheffield"),
        ("town", "Bristôl".encode().decode("cp1252"), "garbled", "Bristôl"),
        ("town", "N/A", "stand_in", "a real value, or a blank"),
        ("invoice", "INV-12", "format", "of the form INV-999999"),
        ("invoice", "004211", "format", "of the form INV-999999"),
        ("invoice", "IMV-004211", "format", "of the form INV-9"),
        ("invoice", None, "blank", "a value"),
        ("invoice", TABLE["invoice"][2], "repeated_key", "a value of its own"),
        ("email", "user.5.example.org", "format", "an e-mail address"),
        ("email", "user 5@mail.example.org", "format", "an e-mail address"),
        ("email", "user.5@example", "format", "an e-mail address"),
        ("postage", "4.5O", "unreadable", "a number"),
        ("postage", -999, "stand_in", "a real value, or a blank"),
        ("postage", 9999.99, "stand_in", "a real value, or a blank"),
        ("total", TABLE["total"][7] + 0.5, "arithmetic", f"{TABLE['total'][7]:g}"),
        ("net", TABLE["net"][7] + 0.5, "arithmetic", f"{TABLE['net'][7]:g}"),
        ("placed", pd.Timestamp("2025-06-01"), "late_date", "to about 2024-03-29"),
    ],
)
def test_one_wrong_cell_is_the_one_finding(column, cell, check, expected):
    result = detect(spoiled(TABLE, 7, **{column: cell}))
    assert found(result) == {(7, column)}
    line = result.findings().query("row == 7").iloc[0]
    assert (line["check"], line["expected"]) == (check, expected)
    assert result.is_outlier[7]
    assert result.problems[0].rows.tolist() == [7]


def test_a_value_that_contradicts_its_key():
    rows = TABLE.index[TABLE["town"] == "Bristol"][:3]
    result = detect(spoiled(TABLE, rows, region=["Yorkshire", "North West", None]))
    assert found(result, "dependency") == {(row, "region") for row in rows}
    assert (
        result.top(3)["reason"][rows[0]]
        == 'region "Yorkshire" for town "Bristol" (expected "South")'
    )


def test_a_wrong_key_is_blamed_where_all_that_it_determines_disagrees(rng):
    shop = rng.integers(0, 30, 1500)
    table = pd.DataFrame({"shop": [f"S{k}" for k in shop], "x": rng.random(1500)})
    table = table.assign(floor=100 + 7.5 * shop, opened=1990.5 + shop, rent=900.25 + 31 * shop)
    table.loc[7, "shop"] = f"S{(shop[7] + 1) % 30}"
    assert found(detect(table), "dependency") == {(7, "shop")}


def test_a_misspelling_that_the_fit_never_saw():
    model, row = detect(TABLE).model, TABLE.iloc[0].to_dict()
    assert model.reason_one(row | {"town": "Shefield"}) == 'town "Shefield": probably "Sheffield"'


def test_repeated_rows_are_found_but_not_those_that_match_by_chance(rng):
    repeated = pd.concat([TABLE, TABLE[5:8]], ignore_index=True)
    assert found(detect(repeated), "duplicate") == {(row, "invoice") for row in (2000, 2001, 2002)}
    assert found(detect(pd.concat([TABLE, TABLE])), "duplicate") == {
        (2000 + k, "invoice") for k in range(2000)
    }
    assert not found(detect(TABLE[["town", "region", "product", "price", "units", "net"]]))

    # Half of these rows are all zero, which must neither be flagged nor hide the real repeat.
    sparse = pd.DataFrame(rng.random((2000, 3)) * (rng.random((2000, 1)) < 0.5), columns=[*"abc"])
    copy = sparse[sparse["a"] > 0][:1]
    assert found(detect(pd.concat([sparse, copy])), "duplicate") == {(2000, "a")}


@pytest.mark.parametrize(
    "formula", ["a + b + c + d", "a - b - c", "a * b", "a * 0.2", "a * percent / 100", "a / b"]
)
def test_other_equations(formula, rng):
    table = pd.DataFrame(rng.uniform(5, 90, (600, 4)).round(2), columns=[*"abcd"])
    table["percent"] = rng.integers(1, 30, 600)
    table["result"] = table.eval(formula).round(2)
    table.loc[:9, "result"] = (table["result"][:10] + 7).round(2)
    assert {row for row, _ in found(detect(table), "arithmetic")} == set(range(10))


def test_checks_work_when_most_rows_have_some_error(rng):
    table, wrong = TABLE.astype(object), set()
    damage = {
        "town": lambda it: it[:3] + it[4:] if rng.random() < 0.5 else it[:-1] + "x",
        "invoice": lambda it: it.replace("-", rng.choice([*"_/ .:+"])) + "x" * rng.integers(3),
        "postage": lambda it: -999,
        "price": lambda it: f"{it}{rng.choice([*'xqz'])}{rng.integers(99)}",
        "email": lambda it: it.replace("@", rng.choice([*".-_"])),
    }
    for name, spoil in damage.items():
        for row in rng.choice(len(table), 300, replace=False):
            table.loc[row, name] = spoil(table.loc[row, name])
            wrong.add((row, name))
    assert len({row for row, _ in wrong}) > len(table) / 2
    assert found(detect(table)) == wrong


LOOK_ALIKES = {
    "a dear product at 999": lambda t: spoiled(t, t.index[:40], product="sofa", price=999.0),
    "near names that are both common": lambda t: t.assign(
        town=np.resize(["Iran", "Iraq", "Oman"], len(t))
    ),
    "numbered names": lambda t: spoiled(t.assign(town="Depot 10"), t.index[:60], town="Depot 11"),
    "ids of growing length": lambda t: t.assign(invoice=[f"A{k}" for k in range(len(t))]),
    "an id for each few rows": lambda t: t.assign(invoice=[f"A{k // 3:04}" for k in range(len(t))]),
    "a word for blank": lambda t: spoiled(t, t.index[::4], units="not known"),
    "flat postage for express": lambda t: spoiled(
        t.assign(by="post"), t.index[:100], by="express", postage=25.0
    ),
    "no postage where collected": lambda t: spoiled(
        t.assign(by="post"), t.index[:12], by="collected", postage=None
    ),
}


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_what_only_looks_like_a_fault(name):
    table = LOOK_ALIKES[name](TABLE[["invoice", "town", "product", "price", "units", "postage"]])
    result = detect(table)
    assert found(result) - found(result, "rare") == set()
    assert result.is_outlier.mean() < 0.015


def test_a_discount_explains_a_total_and_hides_no_other(rng):
    table = TABLE[["product", "price", "units"]].assign(
        discount=rng.choice([0, 10, 20], 2000, p=[0.92, 0.04, 0.04])
    )
    table["net"] = (table["price"] * table["units"] * (1 - table["discount"] / 100)).round(2)
    row = table.index[table["discount"] == 0][3]
    table.loc[row, "net"] += 1
    assert found(detect(table), "arithmetic") == {(row, "net")}


def test_a_total_is_no_copy_of_the_price_where_most_orders_have_one_unit(rng):
    table = TABLE[["product", "price"]].assign(units=1 + rng.poisson(0.4, 2000))
    assert not found(detect(table.assign(net=(table["price"] * table["units"]).round(2))))


def test_the_next_period_is_not_strange():
    def month(number, name):
        return invoices(seed=number).assign(year=2023 + number, month=number, month_name=name)

    model = detect(month(1, "January")).model
    assert np.mean(model.score(month(2, "February")) > model.threshold) < 0.01
    assert model.compare(month(2, "February")).passed
    assert model.reason_one(month(14, "March").iloc[0].to_dict()).startswith("month 14")


def test_by_names_the_groups(rng):
    vendor = rng.integers(0, 40, 4000)
    spread = np.where(vendor == 0, 0.02, 1)  # The groups explain too little to be found unasked.
    table = pd.DataFrame(
        {"vendor": vendor, "amount": 50 + vendor / 40 + spread * rng.normal(size=4000)}
    )
    row = int(np.flatnonzero(vendor == 0)[0])
    table.loc[row, "amount"] = 52
    assert not detect(table).is_outlier[row]
    assert detect(table, by="vendor").top(1)["reason"][row].startswith('amount 52 for vendor "0"')


def test_a_slip_late_in_a_long_text_is_shown():
    long = "surgery patients who were taking heart drugs called beta blockers"
    kinds = [long, "something else"] * 200
    kinds[10] = long.replace("blockers", "blockres")
    table = {"kind": kinds, "x": np.arange(400) % 7 / 3 + np.arange(400) % 11 / 7}
    said = " ".join(it.description for it in detect(table).problems)
    assert 'blockres": probably "...' in said
