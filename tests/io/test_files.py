import pyarrow as pa
import pyarrow.parquet as pq
import pytest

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
    pq.write_table(pa.table({"a": pa.array(["x"], pa.string_view())}), tmp_path / "download")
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
