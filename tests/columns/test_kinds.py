"""What a column is taken for, by its cells."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from isoforest.columns.inference import infer_columns

N = 2000
R = np.random.default_rng(0)
MINUTES = R.integers(300, 1440, N)
CLOCK = MINUTES // 60 * 100 + MINUTES % 60
DAYS = 45_000 + R.integers(0, 700, N)
LAPS = R.normal(45_000, 100, N).round()
UNIX = 1_700_000_000 + R.integers(0, 3e7, N)
POSTCODES = R.choice(R.integers(10_000, 99_999, 60), N)
AMOUNTS = R.integers(100, 100_000, N)

COLUMNS = [
    ("number", "x", np.sort(AMOUNTS)),
    ("number", "order_total", np.sort(AMOUNTS)[::-1]),
    ("number", "mileage", np.sort(AMOUNTS)),
    ("number", "x", np.sort(R.integers(1, 500, N))),
    ("number", "x", R.integers(10_000, 100_000, N)),
    (
        "number",
        "x",
        R.choice([1999, 2499, 3999, 4500, 5000, 5999, 6499, 7500, 7999, 8999, 9999], N),
    ),
    ("number", "x", R.normal(45e6, 1e6, N).round()),
    ("number", "x", R.lognormal(28, 1.5, N).round()),
    ("number", "x", R.integers(1950, 2025, N)),
    ("number", "x", R.integers(1, 48, N) * 50),
    ("number", "x", 100 * R.integers(1, 6, N) + R.integers(1, 30, N)),
    ("number", "amount", R.permutation(N)),
    ("number", "revenue", R.integers(1e8, 1e9, N)),
    ("number", "number_of_visits", R.integers(100, 900, N)),
    ("number", "cell_number", R.normal(5000, 400, N).round()),
    ("number", "account", R.lognormal(7, 1, N).round()),
    ("number", "education_num", R.integers(1, 17, N)),
    *(("number", name, LAPS) for name in ("lap_time", "time_ms", "time", "sales_per_day")),
    ("number", "sales_to_date", LAPS),
    ("number", "finish_time", np.sort(LAPS)),
    ("number", "time", R.normal(45_000, 100, N)),
    ("number", "response_time", R.lognormal(20.7, 0.3, N).round()),
    ("number", "wait_time", R.integers(100, 2400, N)),
    ("number", "time_of_year", R.normal(2e7, 1e5, N).round()),
    ("time", "order_date", DAYS),
    ("time", "Buchungsdatum", DAYS),
    ("time", "day", DAYS),
    ("time", "start_time", np.sort(DAYS)),
    ("time", "x", DAYS + MINUTES / 1440),
    ("time", "last_login", UNIX),
    ("time", "x", np.sort(UNIX) * 1000),
    ("time", "x", CLOCK),
    ("time", "x", CLOCK * 100 + R.integers(0, 60, N)),
    ("time", "x", [f"{it:04}" for it in CLOCK]),
    ("time", "start_time", R.choice([800, 830, 900, 1030, 1400], N)),
    ("id", "x", R.permutation(N)),
    ("id", "x", np.arange(N)[::-1] * 10),
    (
        "id",
        "x",
        R.permutation(np.r_[410_000 + R.choice(9000, N - 10, False), 880_000 + np.arange(10)]),
    ),
    ("id", "x", np.r_[np.arange(N - 1), 10**7]),
    ("id", "x", 536_365 + np.sort(R.integers(0, 700, N))),
    ("id", "x", R.integers(2e9, 9.9e9, N)),
    ("id", "x", np.where(R.random(N) < 0.2, 37 * 10**13, 4 * 10**15) + R.integers(0, 10**13, N)),
    ("id", "x", np.where(R.random(N) < 0.5, 10**12, 6 * 10**18) + R.integers(0, 10**12, N)),
    ("id", "Policy No.", R.integers(1e5, 1e7, N)),
    ("id", "odometer", R.exponential(5, N).cumsum()),
    ("category", "x", POSTCODES),
    ("category", "x", [f"{it // 10:05}" for it in POSTCODES]),
    ("category", "provider_number", R.integers(10_001, 10_060, N)),
    ("category", "Kundennummer", R.integers(100, 600, N)),
    ("category", "store_id", R.integers(1, 9, N)),
]


def kind_of(name, cells, total_rows=None, **options):
    inference = infer_columns(pa.table({name: cells}), total_rows or len(cells), **options)
    return inference.columns[name].column.kind


def damaged(cells, share=0.4):
    """Mistypes a share of the cells: a character is added, changed, lost or swapped."""
    rng, cells = np.random.default_rng(1), [*map(str, cells)]
    for row in np.flatnonzero(rng.random(len(cells)) < share):
        cell, letter = cells[row], rng.choice(list("abcdefghijklmnopqrstuvwxyz"))
        i = rng.integers(len(cell))
        middles = (
            letter + cell[i : i + 2],
            letter + cell[i + 1 : i + 2],
            cell[i + 1 : i + 2],
            cell[i : i + 2][::-1],
        )
        cells[row] = cell[:i] + middles[rng.choice(4, p=[0.4, 0.4, 0.1, 0.1])] + cell[i + 2 :]
    return cells


@pytest.mark.parametrize(("kind", "name", "cells"), COLUMNS, ids=range(len(COLUMNS)))
def test_the_cells_decide_whether_typed_or_text(kind, name, cells):
    assert kind_of(name, cells) == kind_of(name, [*map(str, cells)]) == kind


def test_a_long_tables_amounts_are_no_counter_and_its_counter_is(rng):
    assert kind_of("x", rng.integers(0, 5_000_000, 50_000), 10_000_000) == "number"
    assert kind_of("x", rng.choice(10**9, 50_000, replace=False), 10**9) == "id"


@pytest.mark.parametrize(
    ("kind", "name", "cells"),
    [
        ("number", "x", AMOUNTS),
        ("number", "x", R.integers(18, 90, N)),
        ("number", "x", (AMOUNTS / 100).round(2)),
        ("number", "x", [f"${it:,}" for it in AMOUNTS]),
        ("number", "x", [f"{it} kg" for it in AMOUNTS]),
        *(
            ("time", "x", pd.to_datetime(UNIX, unit="s").strftime(spelling))
            for spelling in ("%d/%m/%Y", "%Y-%m-%d %H:%M", "%d %b %Y", "%Y%m%d")
        ),
        ("category", "zip", POSTCODES),
        ("category", "x", POSTCODES),
        ("id", "x", R.integers(2e9, 9.9e9, N)),
    ],
    ids=range(12),
)
def test_a_damaged_column_keeps_its_kind(kind, name, cells):
    assert kind_of(name, damaged(cells)) == kind


@pytest.mark.parametrize("form", ["PC {}", "C{}", "A/5 {}", "{}-B", "{} pallets of tea"])
def test_codes_of_another_form_are_no_damage(form):
    assert kind_of("x", [form.format(it) if it % 3 == 0 else str(it) for it in AMOUNTS]) == "id"


def test_lengths_of_time_are_numbers_and_times_of_day_are_not():
    def clock(seconds):
        return [f"{it // 3600}:{it // 60 % 60:02}:{it % 60:02}" for it in seconds.astype(int)]

    day, short, long = MINUTES * 60, R.uniform(20, 900, N), R.normal(22, 1.5, N) * 3600
    assert kind_of("x", clock(day)) == "time"
    for name, seconds in ("hours worked", day), ("x", short), ("x", long):
        assert kind_of(name, clock(seconds)) == "number"
        assert kind_of(name, [timedelta(seconds=float(it)) for it in seconds]) == "number"
    assert kind_of("x", pa.array(short.astype(np.int32), pa.time32("s"))) == "number"


def test_a_kind_that_is_given_still_finds_the_spelling():
    table = pa.table({"a": CLOCK[:40], "b": ["7:30", "8:15"] * 20})
    inferred = infer_columns(table, 40, {"a": "time", "b": "number"}).columns
    assert inferred["a"].column.reader.read(830) == 8.5 * 3600
    assert inferred["b"].column.reader.read("7:30") == 7.5 * 3600


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize(
    ("name", "first", "last", "step"),
    [("born", 1935, 2005, "D"), ("x", 1920, 1965, "D"), ("created", 1968, 2025, "s")],
)
def test_a_count_from_1970_has_one_unit_even_where_it_is_small(unit, name, first, last, step):
    span = [pd.Timestamp(f"{year}-01-01").timestamp() for year in (first, last)]
    times = pd.to_datetime(np.random.default_rng(0).uniform(*span, N), unit="s").floor(step)
    counts = times.as_unit(unit).asi8
    found = infer_columns(pa.table({name: counts}), N).columns[name]
    read = [*map(found.column.reader.read, counts.tolist())]
    np.testing.assert_allclose(read, times.as_unit("s").asi8, atol=1e-3)


def test_midnights_of_any_zone_are_dates_and_round_lengths_of_time_are_not(rng):
    assert kind_of("x", (rng.integers(-9000, 9000, N) * 86_400 - 3600) * 1000) == "time"
    days = [1, 3, 7, 14, 30, 60, 90, 180, 365, 730, 1095, 2555, 3650]
    assert kind_of("ttl", rng.choice(days, N) * 86_400) == "number"
