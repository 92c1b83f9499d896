import errno
import os
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import isoforest
from isoforest.io import files, spool
from isoforest.io.sampling import sample_rows
from isoforest.io.source import open_table


def test_a_folder_is_one_table(read, tmp_path):
    (tmp_path / "1.csv").write_text("a,b\n1,x\n2,y\n")
    (tmp_path / "2.csv").write_text("b;a\nz;3\nw;4\nTotal;7\n")
    for name in ("README.md", "_SUCCESS", ".3.csv.partial"):
        (tmp_path / name).write_text("no table")
    table = read(tmp_path)
    assert table.rows == [["1", "x"], ["2", "y"], ["3", "z"], ["4", "w"]]
    assert "README.md" in table.notes
    assert "2.csv: skipped a closing row" in table.notes


def test_partitions_become_columns_and_types_widen(read, tmp_path):
    for folder, values in [("city=New%20York", [1]), ("city=Oslo", [2.5]), ("city=Rome", [None])]:
        (tmp_path / folder).mkdir()
        pq.write_table(pa.table({"x": values}), tmp_path / folder / "part.parquet")
    table = read(tmp_path)
    assert table.columns == ["x", "city"]
    assert table.rows == [[1.0, "New York"], [2.5, "Oslo"], [None, "Rome"]]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "holds no CSV"),
        ({"1.csv": "a\n1\n", "2.jsonl": '{"a": 1}'}, "both CSV and JSON Lines"),
        ({"1.csv": "a,b\n1,2\n", "2.csv": "a,c\n1,2\n"}, 'only one has a column "b"'),
    ],
)
def test_a_folder_that_is_not_one_table_is_refused(tmp_path, files, cause):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=cause):
        open_table(tmp_path)


@pytest.mark.parametrize("name", ["x.parquet", "x.xlsx", "x.xls", "x.jsonl", "x.csv", "x.csv.gz"])
@pytest.mark.parametrize("content", [b"", b"\0\0\1\2 not a table"])
def test_an_unreadable_file_is_named(read, name, content):
    with pytest.raises(ValueError, match=f"cannot read .*{name}: "):
        read(content, name)


def test_the_content_outranks_the_name(read, tmp_path):
    pl.DataFrame({"a": ["x"]}).write_parquet(tmp_path / "download")
    assert next(open_table(tmp_path / "download").batches()).table[0][0].as_py() == "x"
    assert read('{"a": 1, "b": 2}\n', "server.log").rows == [[1, 2]]
    assert read("PAR1,PAR2\n1,2\n").rows == [["1", "2"]]
    assert read("a,b").rows == []


def test_batches_are_bounded_and_report_progress_on_every_pass(tmp_path):
    pq.write_table(pa.table({"n": range(300_000)}), tmp_path / "n.parquet")
    table, shares = open_table(tmp_path / "n.parquet"), []
    table.progress = lambda done, total: shares.append(round(done / total, 1))
    for _ in range(2):
        assert [len(batch) for batch, _ in table.batches()] == [131_072, 131_072, 37_856]
    assert shares == [0.4, 0.9, 1.0] * 2


def test_files_are_read_in_counting_order(read, tmp_path):
    for n in 10, 9, 100:
        (tmp_path / f"part{n}.csv").write_text(f"n\n{n}\n")
    assert read(tmp_path).rows == [["9"], ["10"], ["100"]]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (Decimal("1.10"), 150_000, ["1.10", "150000"]),
        (2**60 + 1, 1.5, [str(2**60 + 1), "1.5"]),
        (pa.scalar(2**63 + 1, pa.uint64()), 1, [str(2**63 + 1), "1"]),
        (date(2024, 1, 2), datetime(2024, 1, 2, 3), [datetime(2024, 1, 2, h) for h in (0, 3)]),
        (True, "yes", ["true", "yes"]),
        ([1], "x", ["[1]", "x"]),
        (pa.array(["a"]).dictionary_encode()[0], "b", ["a", "b"]),
        (pa.array(["a"]).dictionary_encode()[0], None, ["a", None]),
    ],
)
def test_parts_of_different_types_lose_no_value(read, tmp_path, first, second, expected):
    for name, cell in ("1.parquet", first), ("2.parquet", second):
        pq.write_table(pa.table({"x": pa.repeat(cell, 1)}), tmp_path / name)
    assert read(tmp_path).rows == [[cell] for cell in expected]


def test_parts_with_their_own_categories_and_indexes(tmp_path, rng):
    for part in range(3):
        shops = pd.Categorical([f"shop {20 * part + i % 100}" for i in range(400)])
        table = pd.DataFrame({"x": rng.normal(size=400), "shop": shops})
        (table.sample(frac=1, random_state=0) if part else table).to_parquet(
            tmp_path / f"{part}.pq"
        )
    assert isoforest.detect(tmp_path).model.columns == ["x", "shop"]
    assert "pandas stored" in str(isoforest.detect(tmp_path / "1.pq").notes)


def test_sparks_times_do_not_wrap_round(read, tmp_path):
    times = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2024, 1, 2, 3, 4, 5, 6)]
    settings = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table({"until": times}), tmp_path / "a.parquet", **settings)
    assert read(tmp_path / "a.parquet").rows == [[it] for it in times]


def test_parts_may_spell_the_names_otherwise_or_lack_them(read, tmp_path):
    for name, text in (
        ("1", "Shop,Unit Price\nA,1\n"),
        ("2", "unit_price,shop\n2,B\n"),
        ("3", "C,3\nD,4"),
    ):
        (tmp_path / f"00000{name}_0").write_text(text)
    assert read(tmp_path).rows == [["A", "1"], ["B", "2"], ["C", "3"], ["D", "4"]]


def test_each_file_has_its_own_decimal_mark_and_order_of_dates(tmp_path, rng):
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=900)})
    table["price"] = rng.normal(50, 5, 900).round(2)
    (folder := tmp_path / "parts").mkdir()
    table[:600].to_csv(folder / "1.csv", index=False, date_format="%m/%d/%Y")
    table[600:].to_csv(folder / "2.csv", index=False, date_format="%d/%m/%Y", sep=";", decimal=",")
    np.testing.assert_array_equal(isoforest.detect(folder).scores, isoforest.detect(table).scores)


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_links_are_followed_and_nothing_is_read_twice(read, tmp_path):
    for folder in "table/_year=2024", "archive":
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "a.csv").write_text("n\n1\n")
    for link, target in ("_year=2023", "archive"), ("latest", "table/_year=2024"), ("up", "table"):
        (tmp_path / "table" / link).symlink_to(tmp_path / target)
    table = read(tmp_path / "table")
    assert table.rows == [["1", "2023"], ["1", "2024"]]
    assert "skipped latest" in table.notes
    (tmp_path / "table/gone").symlink_to(tmp_path / "nowhere")
    with pytest.raises(ValueError, match="link to nothing"):
        read(tmp_path / "table")


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("snapshot/snapshot-1", "Paimon"),
        ("_delta_log/0.json", "Delta Lake"),
    ],
)
def test_no_folder_in_or_around_a_table_with_versions_is_read_as_files(tmp_path, log, name):
    for file in log, "data/year=2024/a.parquet":
        (tmp_path / "t" / file).parent.mkdir(parents=True)
        (tmp_path / "t" / file).write_text("{}")
    for folder in "", "t/data", "t/data/year=2024", *["t"] * (name != "Delta Lake"):
        with pytest.raises(ValueError, match=name):
            open_table(tmp_path / folder)


def test_a_file_of_another_kind_is_named_for_what_it_is(read):
    assert read("a\tb\n1\t2\n", "export.xls").rows == [["1", "2"]]
    for content, kind in (b"<html><table>", "web page"), (b"$FL2@(#)", "SPSS"), (b"%PDF-1", "PDF"):
        with pytest.raises(ValueError, match=kind):
            read(content, "export.xls")


@pytest.mark.parametrize("room", ["enough", "past the limit", "a full disk"])
def test_parsed_text_is_kept_for_the_next_pass_if_there_is_room(tmp_path, monkeypatch, room):
    def fail(shelf, table):
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(spool, "_MEMORY_BYTES", 100)
    monkeypatch.setattr(files, "_KEPT_BYTES", 100 if room == "past the limit" else 10**6)
    if room == "a full disk":
        monkeypatch.setattr(spool.Shelf, "add", fail)
    (tmp_path / "a.csv").write_text("n\n" + "1\n" * 500)
    source = open_table(tmp_path / "a.csv")
    assert sample_rows(source, 10, 0).n_rows == 500
    (tmp_path / "a.csv").write_text("n\n" + "2\n" * 500)
    (batch,) = source.batches()
    assert batch.table["n"].to_pylist() == ["1" if room == "enough" else "2"] * 500
