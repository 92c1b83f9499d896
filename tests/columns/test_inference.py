from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from isoforest.columns.arrays import values_of
from isoforest.columns.inference import infer_columns

NUMBERS = [f"{7 * i % 90 + 0.5}" for i in range(60)]


def learn(options=None, /, **columns):
    sample = pa.table(columns)
    inference = infer_columns(sample, len(sample), **options or {})
    used = [column for column, _ in inference.columns.values() if column and column.is_needed]
    return SimpleNamespace(
        columns=used,
        values=[values_of(column.reader, sample[column.name]) for column in used],
        left_out={name: why for name, (it, why) in inference.columns.items() if it not in used},
        doubts=inference.doubts,
    )


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$1,450.00", "($20.50)", "$3"], [1450, -20.5, 3]),
        (["1.450,00", "20,5", "1.234"], [1450, 20.5, 1234]),
        (["1.234", "20.5", "7"], [1.234, 20.5, 7]),
        (["1,234", "1,234,567", "7"], [1234, 1234567, 7]),
        (["5%", "7.5 %", "n/a"], [5, 7.5, np.nan]),
        (["EUR 5", "EUR 7.5", None], [5, 7.5, np.nan]),
        (["12 kg", "3kg", "4", "5 KG", "6 kg", "7 lb"], [12, 3, 4, 5, 6, np.inf]),
    ],
)
def test_other_cells_settle_how_numbers_are_written(cells, expected):
    meaning = learn(x=cells)
    np.testing.assert_array_equal(meaning.values[0], expected)
    assert not meaning.doubts


def test_stray_words_do_not_turn_numbers_into_categories():
    meaning = learn(typo=[*NUMBERS[1:], "1O0"], word=NUMBERS[:25] + ["pending"] * 35)
    assert [column.kind for column in meaning.columns] == ["number", "number"]
    assert np.isinf(meaning.values).sum(1).tolist() == [1, 0]
    assert meaning.doubts == ["in 'word', took \"pending\" for a blank"]


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["1.234", "950", "12.500"], 1234),
        (["1,234", "950", "12,500"], 1234),
        (["1,234", "9,050", "12,500"], 1234),
        (["2.125", "3", "5"], 2.125),
    ],
)
def test_a_mark_in_doubt_is_inferred_from_the_other_cells_with_a_note(cells, first):
    meaning = learn(x=cells)
    assert meaning.values[0][0] == first
    assert f"'x' shows whether {cells[0]}" in meaning.doubts[0]


def test_a_mark_that_nothing_settles_is_refused():
    cells = ["2,125", "3", "5"]
    with pytest.raises(ValueError, match=r"'x' shows whether 2,125 .*decimal="):
        learn(x=cells)
    for settled in learn(x=cells, y=["1,5", "2", "3"]), learn({"decimal": ","}, x=cells):
        assert settled.values[0][0] == 2.125
        assert not settled.doubts


@pytest.mark.parametrize(
    ("cells", "second"),
    [
        (["03/04/2024", "03/05/2024", "03/06/2024"], "2024-03-05"),
        (["04/03/2024", "05/03/2024", "06/03/2024"], "2024-03-05"),
        (["01/11/2023", "01/12/2023", "01/01/2024", "01/02/2024"], "2023-12-01"),
        (["01/02/2024 09:00", "01/03/2024 00:00", "01/04/2024 09:00"], "2024-01-03"),
        ([f"{month:02}/01/2024" for month in range(1, 13)], "2024-02-01"),
        ([f"01/{month:02}/2024" for month in range(1, 13)], "2024-02-01"),
        (["01/04/2024", "01/07/2024", "01/10/2024"], "2024-07-01"),
        ([f"05/{(k + 1) % 12 + 1:02}/{2023 + (k + 1) // 12}" for k in range(15)], "2023-03-05"),
    ],
)
def test_a_run_of_days_or_months_shows_the_order_of_a_date(cells, second):
    meaning = learn(day=cells)
    assert meaning.values[0][1] == np.datetime64(second, "s").astype(float)
    assert cells[cells[0].startswith("01/01")] in meaning.doubts[0]


@pytest.mark.parametrize("others", [["11/02/2024", "07/09/2023"], ["01/05/2024", "01/06/2024"]])
def test_a_date_that_nothing_settles_is_refused(others):
    cells = ["01/04/2024", *others]
    with pytest.raises(ValueError, match=r"'day' shows whether 01/04/2024 .*day_first="):
        learn(day=cells)
    for settled in (
        learn(day=[*cells, "13/06/2024"]),
        learn(day=cells, other=["30/01/2024"] * 3),
        learn({"day_first": True}, day=cells),
    ):
        assert settled.values[0][0] == np.datetime64("2024-04-01", "s").astype(float)
        assert not settled.doubts


def test_versions_are_not_dates():
    meaning = learn(
        firmware=["1.2.10", "1.2.11", "2.10.12", "1.2.9"] * 5,
        padded=["01.02.10", "01.02.11"] * 10,
        sold=[f"{day}.2.10" for day in range(1, 21)],
    )
    assert [column.kind for column in meaning.columns] == ["category", "time", "time"]


@pytest.mark.parametrize("spelling", ["%Y%m%d%H%M%S", "%Y%m%d%H%M", "%Y%m%d"])
@pytest.mark.parametrize("kind", [int, str])
def test_dates_in_digits_are_known_under_any_name(spelling, kind):
    times = pd.date_range("2024-01-01 09:30", periods=60, freq="31h").strftime(spelling)
    expected = pd.to_datetime(times, format=spelling).as_unit("s").asi8
    meaning = learn(x=list(map(kind, times)), revenue=[20_000_000 + 977 * k for k in range(60)])
    np.testing.assert_array_equal(meaning.values[0], expected)
    assert meaning.columns[1].kind == "number"


def test_a_counter_with_gaps_is_left_out_but_a_sorted_measure_is_not(rng):
    meaning = learn(
        meter=rng.integers(0, 50, 500).cumsum(),
        income=np.sort(rng.lognormal(10, 1, 500)).round(),
        spoiled=np.r_[np.arange(499) * 9, 9000],
    )
    assert list(meaning.left_out) == ["meter"]


def test_numbers_are_times_only_under_a_name_that_says_so():
    seconds = 1_700_000_000 + 977 * np.arange(60)
    meaning = learn(createdAt=seconds * 1000, revenue=seconds, response_time=seconds % 300 / 7)
    assert [column.kind for column in meaning.columns] == ["time", "number", "number"]
    np.testing.assert_array_equal(meaning.values[0], seconds)


def test_spellings_of_a_category_are_one_and_na_is_no_blank():
    meaning = learn(city=["Paris", " paris", "PARIS.", "Paris", "NA", "NA", "", None])
    assert meaning.columns[0].categories == ("Paris", "", "NA")
    assert meaning.values[0].tolist() == [0, 0, 0, 0, 2, 2, 1, 1]


def test_booleans_match_in_any_spelling():
    column = learn(paid=["Yes", "yes", "Y", "no", "TRUE"]).columns[0]
    assert [int(column.reader.read(it)) for it in (True, 1, "t", False, "N", "maybe")] == [
        0,
        0,
        0,
        1,
        1,
        2,
    ]


def test_what_is_left_out_and_why(rng):
    meaning = learn(
        row=np.arange(60),
        invoice_no=rng.choice(10**6, 60, replace=False),
        ref=[f"A{i}" for i in range(60)],
        account=[f"{i * 997:08}" for i in range(60)],
        comment=[f"called {i} times" for i in range(60)],
        nothing=pa.nulls(60, pa.string()),
        tags=[[1]] * 60,
        store_id=np.arange(60) % 4,
        population=np.sort(rng.choice(10**6, 60, replace=False)),
        fixed=[1.5] * 60,
    )
    kept = {column.name: column.kind for column in meaning.columns}
    assert kept == {"store_id": "category", "population": "number", "fixed": "number"}
    whys = ["counts the rows", "an id", "an id", "an id", "free text", "empty", "lists"]
    for why, expected in zip(meaning.left_out.values(), whys, strict=True):
        assert expected in why
