import os
import shutil
import sqlite3
import subprocess
import tempfile
import traceback
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from typer.testing import CliRunner

import isoforest
from isoforest.cli.app import app
from isoforest.io import databases
from isoforest.io.source import open_table

ROWS = [(k % 7, 900.5 if k == 40 else 20 + k % 11 / 4, "AB"[k % 2]) for k in range(200)]
TABLE = pa.table([*zip(*ROWS, strict=True)], ["n", "price", "shop"])
CREATE = [
    'CREATE TABLE "my ""sales""" (n INTEGER, price DOUBLE PRECISION, shop TEXT)',
    f'INSERT INTO "my ""sales""" VALUES {str(ROWS)[1:-1]}',
]
SALES = '"my ""sales"""'
PASSWORD = "s3cr@t/w#rd%?"


def execute(path, *statements):
    connect = sqlite3.connect if path.stem == "sqlite" else duckdb.connect
    with closing(connect(path)) as database:
        for statement in statements:
            database.execute(statement)
        database.commit()
    return path


@pytest.fixture(params=["sqlite", "duck"])
def file(request, tmp_path):
    (folder := tmp_path / "a b#%20").mkdir()
    return execute(folder / f"{request.param}.db", *CREATE)


def test_the_only_table_or_a_query(read, file):
    np.testing.assert_array_equal(isoforest.detect(file).scores, isoforest.detect(TABLE).scores)
    table = read(file, query=f"SELECT n, n FROM {SALES} WHERE price > 100;")
    assert (table.columns, table.rows) == (["n", "n_2"], [[5, 5]])
    with pytest.raises(ValueError, match="has no rows"):
        isoforest.detect(file, query=f"SELECT * FROM {SALES} WHERE n < 0")
    with pytest.raises(ValueError, match=r"several tables \(.*staff.*--query"):
        read(execute(file, "CREATE TABLE staff (n INTEGER)"))


def test_every_pass_sees_the_same_rows(file):
    source = open_table(file, query=f"SELECT * FROM {SALES} ORDER BY random()")
    first = [*source.batches()]
    execute(file, f"DELETE FROM {SALES}")
    assert [*source.batches()] == first


def test_a_query_changes_nothing(read, file, tmp_path):
    before, other = file.read_bytes(), tmp_path / "other"
    for query in (
        f"DELETE FROM {SALES}",
        f"SELECT 1; DROP TABLE {SALES}",
        f"VACUUM INTO '{other}'",
        f"COPY {SALES} TO '{other}'",
        "SELECT nothing_of_the_kind",
    ):
        with pytest.raises(ValueError, match=r"cannot read .*\.db: [^\n]+$"):
            read(file, query=query)
    assert (file.read_bytes(), other.exists()) == (before, False)


def test_a_damaged_file_is_named_and_text_takes_no_query(read, file):
    with pytest.raises(ValueError, match=r"cannot read .*cut\.db"):
        read(file.read_bytes()[:5000], "cut.db")
    with pytest.raises(ValueError, match="takes no query"):
        read("a\n1\n", query="SELECT 1")


def test_sqlites_cells_may_be_of_any_type(read, tmp_path, monkeypatch):
    monkeypatch.setattr(databases, "batch_rows", lambda n_columns: 16)
    values = "(1, NULL, 1), (2, NULL, 2), (2.5, 7, 'n/a'), (3, 8, 2.125)"
    path = execute(
        tmp_path / "sqlite.db", "CREATE TABLE t (a, b, c)", f"INSERT INTO t VALUES {values}"
    )
    assert read(path).rows == [[1, None, "1"], [2, None, "2"], [2.5, 7, "n/a"], [3, 8, "2.125"]]


def test_a_delta_table_is_its_current_version(read, tmp_path):
    deltalake = pytest.importorskip("deltalake")
    deltalake.write_deltalake(tmp_path, TABLE, partition_by=["shop"])
    deltalake.DeltaTable(tmp_path).delete("price > 100")
    table = read(tmp_path)
    assert sorted(map(tuple, table.rows)) == sorted(row for row in ROWS if row[1] < 100)
    assert read(tmp_path).rows == table.rows
    next((tmp_path / "shop=B").iterdir()).unlink()
    with pytest.raises(ValueError, match="cannot read"):
        read(tmp_path)


@pytest.mark.parametrize(
    "address", ["mysql://ann:{}@db/shop", "host=db password={}", "ann:{}@db/shop"]
)
def test_an_address_that_is_not_read_is_not_quoted(address):
    with pytest.raises((ValueError, OSError)) as error:
        open_table(address.format("hunter2"))
    assert "hunter2" not in str(error.value)


@pytest.fixture(scope="module")
def postgres():
    """Starts a server on a socket in a folder of its own, and gives the URL for a password."""
    dbapi = pytest.importorskip("adbc_driver_postgresql.dbapi")
    places = [os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    initdb = shutil.which("initdb", path=os.pathsep.join(places))
    if os.name == "nt" or not initdb:
        pytest.skip("needs PostgreSQL's initdb and pg_ctl, and Unix sockets")
    with tempfile.TemporaryDirectory() as folder:  # whose path is short enough for a socket
        user = "nobody" if os.getuid() == 0 else None  # The server refuses to run as root.
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run(
            "initdb",
            "-U",
            "ann",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "--no-sync",
            "-E",
            "UTF8",
        )
        run("pg_ctl", "-w", "-l", "log", "-o", f"-k {folder} -c listen_addresses=''", "start")
        try:
            url = f"postgresql://ann:{{}}@/postgres?host={folder}&port=5432".format
            with dbapi.connect(url(databases._escape(PASSWORD)), autocommit=True) as database:
                for statement in CREATE:
                    with database.cursor() as cursor:
                        cursor.execute(statement)
            yield url
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")


def test_postgres_gives_the_only_table_or_a_query(postgres):
    url = postgres(PASSWORD)
    np.testing.assert_array_equal(isoforest.detect(url).scores, isoforest.detect(TABLE).scores)
    key = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    query = f"SELECT 2.345 AS a, '{key}'::uuid, interval '30h', '5%' LIKE '5%', '{{}}'::jsonb; "
    (batch,) = open_table(url, query=query).batches()
    assert [*batch.table.to_pylist()[0].values()] == ["2.345", key, timedelta(hours=30), True, "{}"]
    odd = "SELECT 12.5::money, 'infinity'::date, '10.0.0.1'::inet, NULL::timestamp"
    assert [*next(open_table(url, query=odd).batches()).table.to_pylist()[0].values()] == [
        "12.50",
        date(9999, 12, 31),
        "10.0.0.1/32",
        None,
    ]
    mixed = f"SELECT (2 + n / 8.0)::numeric(5, 3) AS a, n || ',5' AS b FROM {SALES} -- all"
    assert [it.decimal for it in isoforest.detect(url, query=mixed).model.encoding.columns] == [
        ".",
        ",",
    ]


def test_postgres_is_only_read(postgres):
    for query in (
        f"DELETE FROM {SALES}",
        f"WITH gone AS (DELETE FROM {SALES} RETURNING *) SELECT * FROM gone",
        f"SELECT 1) AS a; COMMIT; DELETE FROM {SALES}; SELECT * FROM (SELECT 1",
        f"SELECT * FROM {SALES} FOR UPDATE",
    ):
        with pytest.raises(ValueError, match="cannot read postgres"):
            open_table(postgres(PASSWORD), query=query)
    assert len(isoforest.detect(postgres(PASSWORD)).scores) == len(ROWS)


def test_the_password_is_shown_and_kept_nowhere(postgres, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outputs = ["--save", "a.isf", "--report", "a.html", "-o", "a.csv"]
    done = CliRunner().invoke(app, ["detect", postgres(PASSWORD), *outputs])
    assert "postgres: 1 outlier" in done.output
    shown = done.output.encode() + b"".join(file.read_bytes() for file in tmp_path.iterdir())
    in_settings = postgres("").replace("ann:@", "ann@") + "&password="
    assert open_table(in_settings + PASSWORD).columns == TABLE.column_names
    for url in (
        postgres("s3cr@t-wrong"),
        postgres("s3cr%zz"),
        in_settings + "s3cr&t",
        postgres(PASSWORD) + "&x=1",
    ):
        with pytest.raises(ValueError, match="cannot read postgres") as error:
            isoforest.detect(url)
        shown += "".join(traceback.format_exception(error.value)).encode()
    assert b"s3cr" not in shown
