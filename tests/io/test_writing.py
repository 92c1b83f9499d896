import csv
import gzip
import json
from datetime import date, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isoforest.io.writing import open_writer

TYPED = pa.table(
    {
        "id": [2**62 + 1, None],
        "x": [0.1 + 0.2, float("-inf")],
        "ok": [True, None],
        "price": [Decimal("-1.50"), None],
        "day": [date(2024, 1, 2), None],
        "kind": pa.array(["=a", None]).dictionary_encode(),
        "tags": [["a"], None],
        "raw": [b"\xff", None],
        "none": [None, None],
    }
)


def save(path, table):
    """Writes a table as two batches."""
    with open_writer(path) as write:
        write(table.slice(0, 1))
        write(table.slice(1))
    return path


def read_csv(path, **options):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, **options))


@given(st.lists(st.text(), min_size=1, max_size=8))
def test_any_text_comes_back(tmp_path_factory, cells):
    folder, name = tmp_path_factory.getbasetemp(), 'a "b", c'
    table = pa.table({name: cells, "n": range(len(cells))})
    assert pq.read_table(save(folder / "t.parquet", table)) == table
    lines = save(folder / "t.jsonl", table).read_bytes().splitlines()
    assert [*map(json.loads, lines)] == table.to_pylist()
    for file, separator in [("t.csv", ","), ("t.tsv", "\t")]:
        header, *rows = read_csv(save(folder / file, table), delimiter=separator)
        assert header == [name, "n"]
        for (written, _), cell in zip(rows, cells, strict=True):
            assert written in (cell, "'" + cell)


def test_only_formulas_are_escaped_in_csv(tmp_path):
    formulas = ["=SUM(A1)", "+cmd|' /C calc'!A0", "-2+3", "@a", " =1", "\t=1", "-A1", "+1-555-0100"]
    values = ["-5", "+3.5e-7", "-$1,450.00", "-1.234,5 €", "-5%", "-", "007", "a=b", "'quoted"]
    rows = read_csv(save(tmp_path / "t.csv", pa.table({"=name": formulas + values})))
    assert [cell for (cell,) in rows] == ["'" + cell for cell in ["=name", *formulas]] + values


def test_typed_columns(tmp_path):
    assert pq.read_table(save(tmp_path / "t.parquet", TYPED)).to_pylist() == TYPED.to_pylist()
    assert gzip.decompress(save(tmp_path / "t.csv.gz", TYPED).read_bytes()).splitlines()[1:] == [
        b'4611686018427387905,0.30000000000000004,true,-1.50,2024-01-02,\'=a,"[""a""]",ff,',
        b",-inf,,,,,,,",
    ]
    lines = save(tmp_path / "t.jsonl", TYPED).read_text().splitlines()
    first, second = ([*json.loads(line).values()] for line in lines)
    assert first == [2**62 + 1, 0.1 + 0.2, True, -1.5, "2024-01-02", "=a", ["a"], "ff", None]
    assert second == [None, "-inf", *[None] * 7]


def test_values_that_json_has_no_type_for(tmp_path):
    table = pa.table({"wait": [timedelta(seconds=90)], "points": [[1.5, float("nan")]]})
    written = json.loads(save(tmp_path / "t.jsonl", table).read_text())
    assert written == {"wait": "0:01:30", "points": [1.5, "NaN"]}


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.jsonl"])
def test_a_failed_run_leaves_the_earlier_file(tmp_path, name):
    def interrupted():
        with open_writer(tmp_path / name) as write:
            write(TYPED)
            raise KeyboardInterrupt

    (tmp_path / name).write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"must end in \.csv"):
        save(tmp_path / "t.xlsx", TYPED)


def test_periods_are_written_by_their_names(tmp_path):
    table = pa.table(pd.DataFrame({"q": pd.PeriodIndex(["2024Q1", None], freq="Q")}))
    assert save(tmp_path / "t.jsonl", table).read_text() == '{"q":"2024Q1"}\n{"q":null}\n'


@given(st.lists(st.text("'=+-@\t 1kg\"", min_size=1), min_size=1, max_size=8))
def test_our_csv_reads_back_as_it_was(read, tmp_path_factory, cells):
    cells = ["a", "b", "c", *cells]
    table = pa.table({"n": [*map(str, range(len(cells)))], "-x": cells, "m": ["7"] * len(cells)})
    back = read(save(tmp_path_factory.getbasetemp() / "back.csv", table))
    assert (back.columns, [row[1] for row in back.rows]) == (["n", "-x", "m"], cells)
