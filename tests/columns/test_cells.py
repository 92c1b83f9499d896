import math
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isoforest._native._cells import NumberReader, TimeReader

pytestmark = pytest.mark.native
MOMENT = datetime(2024, 3, 4, 15, 6, 7, tzinfo=UTC).timestamp()
MIDNIGHT = datetime(2024, 3, 4, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("cell", "decimal", "unit", "expected"),
    [
        ("$1,450.00", ".", "$", 1450),
        ("($1,450.00)", ".", "$", -1450),
        ("-$3", ".", "", -3),
        ("1.450,00", ",", "", 1450),
        ("1\u202f450,5 €", ",", "€", 1450.5),
        ("1'450.5", ".", "", 1450.5),
        ("12,34,567", ".", "", 1234567),
        ("5%", ".", "%", 5),
        ("12 KG", ".", "kg", 12),
        ("12", ".", "kg", 12),
        (" +.5 ", ".", "", 0.5),
        ("1.5E-3", ".", "", 0.0015),
        ("\u22127", ".", "", -7),
        ("7-", ".", "", -7),
        ("\uff11\uff12", ".", "", 12),
        (Decimal("1.25"), ",", "", 1.25),
        (np.float32(0.5), ".", "", 0.5),
        (True, ".", "", 1),
        (timedelta(minutes=2), ".", "", 120),
        (np.timedelta64(2, "m"), ".", "", 120),
    ],
)
def test_numbers_as_people_write_them(cell, decimal, unit, expected):
    assert NumberReader(decimal, unit).read(cell) == expected


@pytest.mark.parametrize(
    "cell",
    [
        *["12 lb", "€5", "about 12", "1O0", "#DIV/0!", "12,5", "0,123", "1234,567", "1.2.3"],
        *["10-20", "--5", "(5", "inf", "1e999", "9" * 200, "\ud800", [1], 10**400],
    ],
)
def test_what_is_no_number_is_unreadable(cell):
    assert NumberReader(".", "kg").read(cell) == math.inf


@pytest.mark.parametrize("reader", [NumberReader(".", ""), TimeReader(None)])
@pytest.mark.parametrize(
    "cell", ["", " ", "N/A", "NA", "null", "-", None, math.nan, pd.NA, pd.NaT, np.datetime64("NaT")]
)
def test_blanks(reader, cell):
    assert math.isnan(reader.read(cell))


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(["", ".3e", ",.2f"]))
def test_numbers_round_as_python_does(number, spec):
    text = format(number, spec)
    if len(text) <= 100:
        expected = float(text.replace(",", ""))
        assert NumberReader(".", "").read(text) == (expected if expected > -math.inf else math.inf)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-03-04T15:06:07Z", MOMENT),
        ("2024-03-04 15:06:07.250", MOMENT + 0.25),
        ("2024-03-04T20:36:07+05:30", MOMENT),
        ("2024-03-04 10:06:07 -0500", MOMENT),
        ("2024-03-04T16:06:07+01:00[Europe/Paris]", MOMENT),
        ("20240304T150607Z", MOMENT),
        ("04/Mar/2024:08:06:07 -0700", MOMENT),
        ("Mon, 4 Mar 2024 15:06:07 GMT", MOMENT),
        ("Mon Mar  4 15:06:07 2024", MOMENT),
        ("March 4th, 2024 at 3:06:07 PM", MOMENT),
        ("4/3/24 3:06:07 p.m.", MOMENT),
        ("4.3.2024 12:00 am", MIDNIGHT),
        ("2024年3月4日", MIDNIGHT),
        ("4-Mar-24", MIDNIGHT),
        ("2024-03", MIDNIGHT - 3 * 86400),
        ("45355", MIDNIGHT),
        (20240304, MIDNIGHT),
        ("20240304150607", MOMENT),
        (MOMENT, MOMENT),
        (str(int(MOMENT * 1000)), MOMENT),
        (date(2024, 3, 4), MIDNIGHT),
        (pd.Timestamp("2024-03-04 16:06:07", tz="Europe/Paris"), MOMENT),
        (np.datetime64("2024-03-04T15:06:07", "ns"), MOMENT),
        ("1:30", 5400),
        (time(1, 30), 5400),
        ("2023-02-29", math.inf),
        ("2024-13-01", math.inf),
        ("2024-03-04 25:00", math.inf),
        ("03/31/2024", math.inf),
        ("soon", math.inf),
        ("March", math.inf),
    ],
)
def test_times_as_people_write_them(cell, expected):
    assert TimeReader(True).read(cell) == expected


def test_a_date_that_could_be_two_is_unreadable_if_the_order_is_unknown():
    read = TimeReader(None).read
    assert read("03/04/2024") == math.inf
    assert read("31/03/2024") == read("03/31/2024") == read("2024-03-31")
    assert read("03/03/2024") == read("2024-03-03")


@given(st.datetimes(datetime(1000, 1, 2), datetime(9999, 1, 1)), st.integers(-48, 56))
def test_times_agree_with_python(moment, quarters):
    moment = moment.replace(tzinfo=timezone(timedelta(minutes=15 * quarters)))
    read = TimeReader(None).read
    assert read(moment.isoformat()) == read(moment) == pytest.approx(moment.timestamp(), abs=1e-4)


@given(st.lists(st.text("0123456789.,-+:/ ()$eEtTzmarp€\u2212\0", max_size=130) | st.text()))
def test_a_column_reads_as_its_cells_do(cells):
    encoded = [cell.encode() for cell in cells]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    for reader in NumberReader(",", "€"), TimeReader(False):
        out = np.empty(len(cells))
        reader.read_utf8(offsets, np.frombuffer(b"".join(encoded), np.uint8), out)
        np.testing.assert_array_equal(out, [reader.read(cell) for cell in cells])


def test_offsets_outside_the_text_are_refused():
    with pytest.raises(ValueError, match="outside"):
        NumberReader(".", "").read_utf8(np.array([0, 9]), np.zeros(3, np.uint8), np.empty(1))
