"""Units, zones and languages, which a column learns and a model keeps."""

import json
import sys
from datetime import UTC, date, datetime, timedelta
from math import inf, isnan
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from babel.dates import format_date
from hypothesis import given
from hypothesis import strategies as st

from isoforest.columns import languages
from isoforest.columns.align import Alignment
from isoforest.columns.column import NumberColumn, TimeColumn, column_from_state
from isoforest.columns.inference import infer_columns

pytestmark = pytest.mark.native
MOMENT = datetime(2024, 3, 4, 15, 6, tzinfo=UTC).timestamp()
DAYS = [date(2023, 1, 1) + timedelta(7 * k + k % 5) for k in range(60)]
SECONDS = [datetime(*it.timetuple()[:3], tzinfo=UTC).timestamp() for it in DAYS]
STRICT = TimeColumn("x", True, strict=True).reader


def saved(cells):
    """Returns what reads a column, by way of its saved state, and the notes."""
    inference = infer_columns(pa.table({"x": cells}), len(cells))
    column = inference.columns["x"].column
    assert column_from_state(json.loads(json.dumps(column.to_state()))) == column
    return column.reader.read, " ".join(inference.doubts)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["650 g", "700 g", "1.1 kg"], {"1.1 kg": 1100, "5 mg": 0.005, "2 lb": inf, "7": 7}),
        (["1,5 kg", "2 kg", "3 lbs"], {"10 lbs": 4.5359237, "500 g": 0.5}),
        (["5 m", "7 m", "30 s"], {"30 s": 0.5, "2 h": 120}),
        (["5 m", "7 m", "30 cm"], {"30 cm": 0.3, "2 h": inf}),
        (["3 visits", "2 visits", "1 visit"], {"1 visit": 1, "1 vizit": inf}),
        (["12 oz", "16 oz", "12 OZ.", "12 ounce"], {"8 oz.": 8, "8 ounce": 8}),
        (["950", "1.2K", "3.4M"], {"1.2k": 1200, "2bn": 2e9}),
        (["$950", "$1.2M"], {"$1.2M": 1.2e6, "$5": 5, "5": 5}),
        (["80.00 DR", "12.50 CR"], {"80.00 DR": -80, "1 CR": 1}),
        (["80.00", "70.00", "12.50 CR"], {"80.00": 80, "1 CR": -1}),
        ([" $1,200.00 ", " $(5.00)"], {" $-   ": 0, "$(5.00)": -5}),
        ([0.055, 0.1], {"5.5%": 0.055}),
        ([5.5, 10.0], {"5.5%": inf}),
        ([1200.5, 3.0], {"$ -": 0}),
        (["1h 30m", "45m", "2h"], {"1h 30m": 5400, "2d 1s": 172801}),
        (["59:30", "1:02:03", "58:10"], {"59:30": 3570, "1:02:03": 3723}),
        (["1:23.456", "1:24.5"], {"1:23.456": 83.456}),
        (["PT30H", "P1DT2H30M"], {"P1DT2H30M": 95400, "-PT0.5S": -0.5, "PT": inf}),
    ],
)
def test_units_of_one_measure(cells, expected):
    read, _ = saved(cells * 20)
    assert {cell: read(cell) for cell in expected} == pytest.approx(expected, rel=1e-15)


def test_converted_numbers_are_equal_to_the_bit():
    read, _ = saved(["650 g", "700 g", "1.1 kg"] * 20)
    assert [read(f"{k / 100} kg") for k in range(1000)] == [10 * k for k in range(1000)]


def test_mixed_currencies_are_noted():
    read, notes = saved(["$5.50", "€7.25", "$3"] * 20)
    assert (read("€7.25"), read("£1")) == (7.25, inf)
    assert "mixes $ with €" in notes


def test_other_programs_blanks():
    read, _ = saved([*map(str, np.arange(100) / 8), "#NULL!", ".A", "..", "#NV", "#REF!"])
    assert all(isnan(read(it)) for it in ("#NULL!", ".A", "..", "#NV"))
    assert read("#REF!") == inf


@given(st.timedeltas(timedelta(-900), timedelta(900)))
def test_durations_read_back_as_python_and_pandas_write_them(span):
    read, _ = saved([timedelta(1)] * 3)
    for text in str(span), str(pd.Timedelta(span)):
        assert read(text) == read(span) == span.total_seconds()


@pytest.mark.parametrize(
    "cell",
    [
        *["2024-03-04 10:06 EST", "2024-03-04 07:06:00 PST", "4/3/2024 4:06 p.m. CET"],
        *["Mon Mar 04 2024 16:06:00 GMT+0100 (Central European Standard Time)"],
        *["2024-03-04 16:06:00 +0100 CET", "Mon, 4 Mar 2024 15:06 GMT", "2024-03-04T15:06Z"],
        *["04MAR2024:15:06:00", "04MAR24:15:06:00", "04-MAR-24 03.06.00.000000 PM"],
        *["2024-03-04-15.06.00.000000", "4.3.2024 15.06", "04/03/2024 15h06", "20240304 150600"],
        *["March 4th, 2024 at 3:06 PM", "4/3/2024 3:06:00 p. m.", "20240304T150600Z"],
        *["2024/3/4 下午 3:06:00", "2024. 3. 4. 오후 3:06:00", "2024年3月4日 15:06"],
    ],
)
def test_times_as_other_programs_write_them(cell):
    assert STRICT.read(cell) == MOMENT


@pytest.mark.parametrize(
    "cell",
    ["2024-03-04 15:06 oat", "04/03/2024t", "04/m03/2024", "4 марта 2024", "4/3/2024 9:00 ab"],
)
def test_a_stray_word_is_unreadable_unless_the_column_is_an_old_one(cell):
    assert STRICT.read(cell) == inf > TimeColumn("x", True).reader.read(cell)


def test_a_column_with_the_first_fields_alone_reads_as_it_did():
    assert TimeColumn("x").reader.read("2024-03-04 15:06 PST") == MOMENT
    assert [*map(NumberColumn("x", ".", "s").reader.read, ["1:30", "5 ms", "$ -"])] == [inf] * 3


ZONES = {
    "America": "New_York Chicago Denver Los_Angeles Anchorage Halifax St_Johns",
    "Europe": "London Lisbon Paris Athens Moscow",
    "Africa": "Lagos Maputo Nairobi Johannesburg",
    "Asia": "Karachi Kolkata Jakarta Hong_Kong Tokyo Seoul",
    "Australia": "Perth Adelaide Sydney",
    "Pacific": "Honolulu Auckland",
}


@pytest.mark.parametrize("zone", [f"{area}/{it}" for area in ZONES for it in ZONES[area].split()])
def test_abbreviations_agree_with_the_zone_database(zone):
    for month in 1, 7:
        moment = datetime(2024, month, 15, 12, tzinfo=ZoneInfo(zone))
        assert STRICT.read(moment.strftime("%Y-%m-%d %H:%M %Z")) == moment.timestamp()


def test_an_unknown_zone_that_is_usual_is_passed_over_with_a_note():
    read, notes = saved([f"{day} 00:00 ET" for day in DAYS])
    assert (read("2024-03-04 15:06 ET"), read("2024-03-04 15:06 oat")) == (MOMENT, inf)
    assert "ET" in notes


@pytest.mark.parametrize("language", languages.LANGUAGES)
def test_dates_in_other_languages(language):
    for form, case in ("full", str), ("long", str), ("d MMM y", str.upper), ("dd-MMM-y", str.title):
        cells = [case(format_date(day, form, language)) for day in DAYS]
        assert [*map(saved(cells)[0], cells)] == SECONDS, cells[0]


def test_a_spreadsheets_own_short_months_and_months_not_yet_seen():
    read, _ = saved(
        [f"{day}. {month} 24" for day in range(1, 20) for month in ("Jan", "Mrz", "Okt")]
    )
    assert read("4. Mrz 24 15:06") == read("4. März 2024 15:06") == MOMENT
    assert read("1. Dez 23") == datetime(2023, 12, 1, tzinfo=UTC).timestamp()


def test_without_the_languages_a_note_says_what_to_install(monkeypatch):
    cells = [format_date(day, "long", "fr") for day in DAYS]
    monkeypatch.setitem(sys.modules, "babel", None)
    languages._language.cache_clear()
    assert 'babel is not installed: run pip install ".[cli]"' in saved(cells)[1]


def test_a_file_is_respelled_on_the_evidence_of_a_few_cells_or_damaged_ones():
    days = [f"{day % 13 + 1:02}/03/2024" for day in range(260)]
    column = TimeColumn("x", False, strict=True)
    for cells in days, [f"{day % 28 + 1}/03/20{'x' * (day % 4 == 0)}24" for day in range(1, 280)]:
        values = Alignment([column]).read([cells]).values[0]
        np.testing.assert_array_equal(values, [*map(STRICT.read, cells)])
    slips = [*(f"03/{day % 28 + 1:02}/2024" for day in range(260)), *["19/03/2024"] * 12]
    assert np.isinf(Alignment([column]).read([slips]).values).sum() == 12


def test_dates_with_dots_have_the_day_first_where_the_fitted_ones_were_typed():
    values = Alignment([TimeColumn("x", strict=True)]).read([["04.03.2024 15:06"] * 5]).values
    assert values[0, 0] == MOMENT
