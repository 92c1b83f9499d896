"""Titles, headers, legends, notes and other tables, around tables of several shapes."""

import numpy as np
import pandas as pd
import pytest

from isoforest.io import delimited


def tables(n):
    rng = np.random.default_rng(0)
    shop, product = rng.choice(["Leeds", "York", "Hull"], n), rng.choice(["tea", "mug", "pot"], n)
    price, units = rng.normal(20, 3, n).round(2), rng.integers(1, 6, n)
    days = pd.date_range("2020-01-01", periods=n).strftime("%d/%m/%Y")
    for columns in (
        {"shop": shop, "product": product, "price": price, "units": units},
        {"id": range(n), "shop": shop, "price": price, "units": units},
        {"day": days, "who": [f"Ann {k}x" for k in range(n)], "shop": shop, "price": price},
        dict(zip("wxyz", rng.normal(size=(4, n)).round(3), strict=True)),
    ):
        yield pd.DataFrame(columns).to_csv(index=False, lineterminator="\n").splitlines()


def numbered(form, n=12):
    return [form.format(k) for k in range(n)]


def beside(lines, others):
    return [f"{line},{others[k] if k < len(others) else ',,'}" for k, line in enumerate(lines)]


def each_cell(form, lines):
    return [",".join(map(form.format, line.split(","))) for line in lines]


AROUND = {
    "title with as many commas": lambda t: ["Prices of tea, mugs, kettles, pots", *t],
    "title with more": lambda t: ["Prices of tea, mugs, kettles, pots, pans, cups", *t],
    "details": lambda t: ["Account:,12345678", "From:,01/01/2024", "Balance:,1234.50", "", *t],
    "summary": lambda t: ["Account,Code,Opening,Closing", "Current,12-34-56,100.50,220.75", "", *t],
    "legend above": lambda t: ["Key", "A,Active", "B,Blocked", "", *t],
    "types": lambda t: [t[0], "string,string,float,int", *t[1:]],
    "questions": lambda t: [t[0], ",".join(numbered("What do you say to point {}?", 4)), *t[1:]],
    "notes": lambda t: [*t, "", "1,Prices include tax,,", "2,Returns are left out,see the annex,"],
    "many notes": lambda t: [*t, "", "Notes", *numbered("{0},Some words about it {0}", 25)],
    "note with no gap": lambda t: [*t, "1,Prices include tax and duty,,"],
    "legend below": lambda t: [*t, "", "Key,,,", "A,Active,,", "B,Blocked,,", "", "Source: us"],
    "legend beside": lambda t: beside(t, [",code,meaning", ",A,Active", ",B,Blocked"]),
    "remark beside": lambda t: beside(t, [",,", "checked by Ann,,"]),
    "total with no label": lambda t: [*t, "", ",,1234.5,600"],
    "statistics": lambda t: [*t, "", "Mean,,20.1,3", "Min,,1,1", "Max,,30,5"],
    "second table": lambda t: [*t, "", "region,staff", *numbered("R{0},1{0}")],
    "second with no gap": lambda t: [*t, "region,staff", *numbered("R{0},1{0}")],
    "second alike": lambda t: [*t, "", "Staff", "area,team,pay,n", *numbered("R{0},T{0},{0}.5,7")],
    "second wider": lambda t: [*t, "", "region,a,b,c,d,e", *numbered("R{0},1,2,3,4,{0}")],
    "second by years": lambda t: [*t, "", "region,2020,2021,2022", *numbered("R{0},1,2,{0}")],
    "pages": lambda t: ["Report", *t[:20], "", "Report", t[0], *t[20:]],
    "joined files": lambda t: [*t[:20], "\ufeff" + t[0].upper(), *t[20:]],
    "gaps": lambda t: [line + "\n" * (k % 7 == 3) for k, line in enumerate(t)],
    "double spacing": lambda t: [line + "\r\r" for line in t],
}
RESPELLED = {
    "single quotes": lambda t: each_cell("'{}'", t),
    "guarded": lambda t: each_cell('="{}"', t),
    "Hive": lambda t: [line.replace(",", "\x01") for line in t],
}


@pytest.mark.parametrize("name", AROUND | RESPELLED)
def test_the_table_is_as_a_clean_one(read, name, monkeypatch):
    for n in 40, 1200:
        for lines in tables(n) if n == 40 else [next(tables(n))]:
            monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1 << 20 if n == 40 else 1 << 13)
            table = read("\n".join((AROUND | RESPELLED)[name](lines)) + "\n")
            assert [table.columns, *table.rows] == [line.split(",") for line in lines]
            assert bool(table.notes) == (name in AROUND)


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("shop,item,unit,units\nname,name,price,sold", "shop name,item name,unit price,units sold"),
        ("shop,item,Sales,\n,,price,units", "shop,item,Sales price,Sales units"),
        (",,Sales,\nshop,item,price,units", "shop,item,price,units"),
        (",,2023,2024\nshop,item,sum,sum", "shop,item,2023 sum,2024 sum"),
        ("shop,item,Sales,\n,,2023,2024", "shop,item,Sales 2023,Sales 2024"),
        (",,a,a\n,,x,y\nshop,item,,", "shop,item,a x,a y"),
    ],
)
def test_a_header_of_several_rows(read, header, names):
    _, *lines = next(tables(40))
    table = read("\n".join([header, *lines]))
    assert [table.columns, *table.rows] == [line.split(",") for line in [names, *lines]]


@pytest.mark.parametrize("odd", ["Leeds,tea,pending,failed", "Lees,tae,1O0,2", "York,mug,,"])
def test_a_faulty_row_is_data_wherever_it_is(read, odd):
    header, *lines = next(tables(40))
    for before, after in (
        ([], lines),
        (lines[:9], lines[9:]),
        ([*lines[:9], ""], lines),
        (lines, []),
    ):
        assert len(read("\n".join([header, *before, odd, *after])).rows) == (
            len([*filter(None, before), odd, *after])
        )


def test_a_last_row_with_a_blank_is_data_even_after_a_gap(read):
    lines = ["name,age,score", *numbered("N{0},3{0},{0}.5"), "", "Zed,41,"]
    assert read("\n".join(lines)).rows[-1] == ["Zed", "41", None]


@pytest.mark.parametrize("title", ["Sales, 2024", "Sales,2024"])
def test_a_title_with_a_year_over_two_columns(read, title):
    assert read("\n".join([title, "item,price", *numbered("p{0},{0}.5")])).columns == [
        "item",
        "price",
    ]


def test_single_quotes_are_told_from_apostrophes(read):
    for written, cell in (r"'O\'Neil, J'", "O'Neil, J"), ("'t Hooft", "'t Hooft"), ("''", None):
        assert read("\n".join(["n,who", *numbered("{0}," + written)])).rows[0] == ["0", cell]


def test_an_outage_is_no_second_table(read):
    header, *lines = next(tables(40))
    outage = ["", *["probe,down,ERROR,TIMEOUT"] * 30]
    assert len(read("\n".join([header, *lines, *outage, *lines])).rows) == 110


@pytest.mark.parametrize("n", [40, 300])
def test_a_longer_second_table_must_be_chosen(read, n):
    text = "\n".join([*next(tables(n)), "", "region,staff", *numbered("R{0},1{0}", 500)])
    with pytest.raises(ValueError, match=f"second table.*--header-row 1 or --header-row {n + 3}"):
        read(text)
    first, second = read(text, header_row=1), read(text, header_row=n + 3)
    assert (len(first.rows), len(second.rows), second.columns) == (n, 500, ["region", "staff"])
    assert f"--header-row {n + 3} reads it" in first.notes


def test_rows_that_leave_off_their_blanks_around_quoted_semicolons(read, rng):
    rows = [f'{k},"a;b;c",' + ",".join("7" * rng.integers(1, 9)) for k in range(60)]
    table = read("\n".join(["id,tags," + ",".join(numbered("q{}", 8)), *rows]))
    assert (len(table.columns), table.rows[0][:3]) == (10, ["0", "a;b;c", "7"])
