import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isoforest.io import delimited

NAMES = ["id", "city", "day", "amount"]
ROWS = [
    [f"{i:03}", ["Köln", "NA", "New York"][i % 3], f"2024-01-{i + 1:02}", f"{i}.50"]
    for i in range(12)
]
HEADER = ",".join(NAMES) + "\n"
LINES = [",".join(row) + "\n" for row in ROWS]
BODY = "".join(LINES)
CLEAN = HEADER + BODY

SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", ").replace("New York", '"New York"'),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "all in quotes": '"' + CLEAN.rstrip().replace(",", '","').replace("\n", '"\n"') + '"',
    "margins": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "separator after data": HEADER + BODY.replace("\n", ",\n"),
    "spaces around names": " id ,city ,day, amount\n" + BODY,
}
NOTED = {
    "title": ("Sales, by city\n\n" + CLEAN, '"Sales, by city"'),
    "padded title": ("Sales,,,\n,,,\n" + CLEAN, '"Sales"'),
    "title on two lines": ('"Sales\nby city",,,\n' + CLEAN, "1 row above"),
    "details": ("Exported,2024-02-01\nRows,12\n" + CLEAN, "2 rows above"),
    "group names": ("Who,Who,What,What\n" + CLEAN, "1 row above"),
    "declared separator": ("sep=~\n" + CLEAN.replace(",", "~"), "sep="),
    "units": (HEADER + ",,,EUR\n" + BODY, '"EUR"'),
    "rule": (HEADER + "---,----,---,---\n" + BODY, "under the column names"),
    "empty rows": (HEADER + LINES[0] + "\n   \n, ,,\n" + "".join(LINES[1:]) + "\n", "4 rows with"),
    "total": (CLEAN + "\nGrand Total:,,,72.00\n", '"Grand Total:, 72.00"'),
    "remarks": (CLEAN + ",TOTAL,,72\nSource: our shop\n(12 rows)\n", "Source: our shop"),
    "joined files": (HEADER + "".join(LINES[:5]) + HEADER + "".join(LINES[5:]), "repeating"),
}


@pytest.mark.parametrize("name", SAME)
def test_ways_of_saving_give_the_same_table(read, name):
    table = read(SAME[name])
    assert (table.columns, table.rows, table.notes) == (NAMES, ROWS, "")


@pytest.mark.parametrize("name", NOTED)
def test_what_is_not_data_is_skipped_and_noted(read, name):
    text, note = NOTED[name]
    table = read(text)
    assert (table.columns, table.rows) == (NAMES, ROWS)
    assert note in table.notes


@pytest.mark.parametrize(
    "row",
    [
        ["x", "Köln", "unknown", "n/a"],
        ["012", None, None, None],
        [None, None, None, "7"],
        ["Total", "Paris", "2024-02-01", "3"],
    ],
)
def test_an_odd_first_or_last_row_is_still_data(read, row):
    line = ",".join(cell or "" for cell in row) + "\n"
    assert read(HEADER + line + BODY + line).rows == [row, *ROWS, row]


@pytest.mark.parametrize(
    ("text", "columns", "first"),
    [
        (BODY, [f"column_{i}" for i in (1, 2, 3, 4)], ROWS[0]),
        ("1.5 2\n 3   4\n5 6\n", ["column_1", "column_2"], ["1.5", "2"]),
        ("0,1,2\n5,3,1\n4,4,2\n", ["0", "1", "2"], ["5", "3", "1"]),
        ("land,2020,2021\nA,5,3\nB,4,4\n", ["land", "2020", "2021"], ["A", "5", "3"]),
        ("land,2023\nA,5\nB,4\n", ["land", "2023"], ["A", "5"]),
        ("name,n\nAnn,0\nBob,4\nCy,7\n", ["name", "n"], ["Ann", "0"]),
        ("name,n\nAnn,1999\nBob,4\nCy,7\n", ["name", "n"], ["Ann", "1999"]),
        ("Sales,,\nland,2020,2021\nA,5,3\nB,4,4\n", ["land", "2020", "2021"], ["A", "5", "3"]),
        ('"a" "b"\n"1" "x y" 2\n"2" NA 3\n', ["column_1", "a", "b"], ["1", "x y", "2"]),
        ("a b c\nx 1.5 2\ny 2.5 3\n", ["a", "b", "c"], ["x", "1.5", "2"]),
        ("price\n" + "1 234\n" * 20, ["price"], ["1 234"]),
        ("date of birth\n1 May 1990\n2 June 1991\n", ["date of birth"], ["1 May 1990"]),
        ('a,b\n"\\"x\\", C:\\t",1\ny,2\n', ["a", "b"], ['"x", C:\\t', "1"]),
        ('a,b\n"C:\\",1\n"D:\\",2\n', ["a", "b"], ["C:\\", "1"]),
        ("land,2020-01-01\nA,5\nB,4\n", ["land", "2020-01-01"], ["A", "5"]),
        (",a\n0,5\n1,4\n", ["column_1", "a"], ["0", "5"]),
        ('"a","b"\n"1",5,6\n"2",4,3\n', ["column_1", "a", "b"], ["1", "5", "6"]),
        ("a,a,a_2\n1,5,6\n2,4,3\n", ["a", "a_3", "a_2"], ["1", "5", "6"]),
        ("name,city\nAnn,Rome\n\nBob,Oslo\n", ["name", "city"], ["Ann", "Rome"]),
        ("price\n1,5\n2,25\n3\n", ["price"], ["1,5"]),
        ("a;b\n1,5;2,5\n3,5;4,5\n", ["a", "b"], ["1,5", "2,5"]),
        ("a,b\nx;y,1\nz;w,2\nv,3\n", ["a", "b"], ["x;y", "1"]),
        ('a\tb\n"Best" one\t1\n"open\t2\nc\t3\n', ["a", "b"], ['"Best" one', "1"]),
    ],
)
def test_headers_and_separators_that_are_easy_to_mistake(read, text, columns, first):
    table = read(text)
    assert (table.columns, table.rows[0]) == (columns, first)


def test_a_label_that_is_a_usual_value_does_not_close_the_table(read):
    assert len(read("brand,price\nTotal,1.8\nShell,1.9\nTotal,1.7\n").rows) == 3


def test_the_header_row_can_be_given(read):
    assert read("400,410\n1,5\n2,3\n", header_row=1).columns == ["400", "410"]
    assert read("a,b\nc,d\n", header_row=0).rows == [["a", "b"], ["c", "d"]]


def test_ragged_rows_keep_their_place_and_every_cell(read):
    table = read(CLEAN + "012,Rome\n013,Rome, Italy,2024-02-01,3\n" + BODY)
    odd = [["012", "Rome", None, None], ["013", "Rome", " Italy", "2024-02-01,3"]]
    assert table.rows == ROWS + odd + ROWS
    assert "1 row with too few" in table.notes
    assert "1 row with too many" in table.notes


def test_a_late_remark_in_the_margin_is_kept(read):
    table = read((HEADER + BODY * 100).replace("\n", ",\n") + "1,Rome,2024-02-01,3,check\n")
    assert table.rows[-1] == ["1", "Rome", "2024-02-01", "3,check"]


@given(st.lists(st.lists(st.text('ab ,"\n', max_size=4), max_size=3), max_size=150))
def test_agrees_with_pythons_reader_across_blocks(read, tails):
    rows = [[str(i), *tail] for i, tail in enumerate(tails)]
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_BLOCK_BYTES", 256)
        table = read("Title\n\n" + CLEAN + text.getvalue())
    assert table.rows == ROWS + [[cell or None for cell in [*row, "", "", ""][:4]] for row in rows]


@pytest.mark.parametrize("later", [BODY, BODY.replace("Köln", '"Köln"')])
def test_an_unclosed_quote_does_not_swallow_rows(read, later):
    with pytest.raises(ValueError, match="line 14 opens a quote"):
        read(CLEAN + '012,"Rome,2024-02-01,3\n' + later)


def test_a_row_longer_than_a_block_is_read(read, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 256)
    long = ["012", "x" * 2000, None, None]
    assert read(CLEAN + "013\n" + f"012,{long[1]},,\n" + BODY).rows[13:] == [long, *ROWS]


def test_a_late_backslash_before_a_quote(read, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 256)
    for written, cell in (r'"a \"b\", c"', 'a "b", c'), (r'"a \""b"', r"a \"b"):
        table = read(CLEAN + BODY + f"012,{written},,\n" + BODY)
        assert (table.rows, table.notes) == ([*ROWS * 2, ["012", cell, None, None], *ROWS], "")


def test_compression_and_encodings(read):
    assert read(gzip.compress(CLEAN.encode()), "table.CSV.gz").rows == ROWS
    assert read(gzip.compress(CLEAN.encode()), "download").rows == ROWS
    for encoding in ("cp1252", "utf-16"):
        assert read(CLEAN.encode(encoding), encoding=encoding).rows == ROWS
        with pytest.raises(ValueError, match="--encoding"):
            read(CLEAN.encode(encoding))


def test_a_gzip_file_cut_short_is_refused(read):
    with pytest.raises(ValueError, match=r"cannot read .*cut\.csv\.gz"):
        read(gzip.compress(CLEAN.encode())[:-20], "cut.csv.gz")


@given(
    st.lists(st.text('a,"\r\né', max_size=40), min_size=1, max_size=40),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-16"]),
)
def test_line_ends_within_quotes_survive_wherever_blocks_end(read, cells, end, encoding):
    rows = [[str(i), f"a{cell}", "2024-02-01", "1.5"] for i, cell in enumerate(cells)]
    text = io.StringIO()
    csv.writer(text, lineterminator=end, quoting=csv.QUOTE_ALL).writerows(rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_BLOCK_BYTES", 257)
        data = (CLEAN.replace("\n", end) + text.getvalue()).encode(encoding)
        assert read(data, encoding=encoding).rows == ROWS + rows
