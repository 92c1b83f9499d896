"""Runs the exported expression in each database that it is written for."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import isoforest
from tests.model.fitted import FORESTS, NAMES, fitted, probe_rows, scores_of

AWKWARD = ['p0"); DROP TABLE t; --', "a `b` 'c'.d", "größe\\ /* %s", "select"]


def table_of(X, names, types=("float64",) * 4):
    """Number the rows of `X`. Every other NaN becomes NULL."""
    even = np.arange(len(X)) % 2 == 0
    columns = [
        pa.array(values, mask=np.isnan(values) & even).cast(kind)
        for values, kind in zip(X.T, types, strict=True)
    ]
    return pa.table([np.arange(len(X)), *columns], ["row_id", *names])


@pytest.fixture(scope="module")
def duckdb_(tmp_path_factory):
    path = tmp_path_factory.mktemp("duckdb") / "t.parquet"

    def run(table, query):
        pq.write_table(table, path)
        with duckdb.connect(config={"threads": 1}) as connection:
            connection.read_parquet(str(path)).create_view("t")
            return [score for (score,) in connection.sql(query).fetchall()]

    return run


@pytest.fixture(scope="module")
def postgres():
    """A server of its own, which listens only on a socket in its own folder."""
    found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    if os.name == "nt" or not any(found):
        pytest.skip("needs PostgreSQL's server")
    programs = Path(next(filter(None, found))).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    environment = {"PATH": os.environ["PATH"], "PGCLIENTENCODING": "UTF8"}

    with tempfile.TemporaryDirectory() as folder:

        def call(program, *arguments, text=None):
            options = {"cwd": folder, "env": environment, "user": user, "encoding": "utf-8"}
            return subprocess.check_output([programs / program, *arguments], input=text, **options)

        def run(table, query):
            kinds = {"double": "float8", "float": "float4", "int64": "bigint"}
            columns = ", ".join(
                '"{}" {}'.format(f.name.replace('"', '""'), kinds.get(str(f.type), "numeric"))
                for f in table.schema
            )
            rows = zip(*table.to_pydict().values(), strict=True)
            cells = "\n".join("\t".join(map(str, row)) for row in rows)
            script = f"CREATE TEMP TABLE t ({columns});\nCOPY t FROM STDIN NULL 'None';\n"
            client = ["-qtAX", "-v", "ON_ERROR_STOP=1", "-h", folder, "-U", "test", "postgres"]
            return [
                *map(float, call("psql", *client, text=f"{script}{cells}\n\\.\n{query}").split())
            ]

        if user:
            shutil.chown(folder, user)
        call("initdb", "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync")
        settings = f"-c listen_addresses='' -k {folder} -F"
        call("pg_ctl", "start", "-D", "data", "-l", "log", "-o", settings)
        try:
            yield run
        finally:
            call("pg_ctl", "stop", "-D", "data", "-m", "immediate")


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    folder = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.master": "local[1]",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": False,
        "spark.sql.warehouse.dir": str(folder),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with SparkSession.builder.config(map=settings).getOrCreate() as session:

            def run(table, query):
                pq.write_table(table, folder / "t.parquet")
                session.read.parquet(str(folder / "t.parquet")).createOrReplaceTempView("t")
                return [score for (score,) in session.sql(query).collect()]

            yield run


@pytest.fixture(params=["duckdb", "postgres", pytest.param("spark", marks=pytest.mark.engine)])
def scores_in_sql(request):
    run = request.getfixturevalue("duckdb_" if request.param == "duckdb" else request.param)

    def scores(model, table, **options):
        score = isoforest.export_sql(model, request.param, **options)
        return run(table, f"SELECT {score} FROM t ORDER BY row_id")

    return scores


@pytest.mark.parametrize("name", [*FORESTS, "stream"])
def test_a_database_gives_our_scores(scores_in_sql, name):
    forest = fitted(name)
    cuts = forest.model_.cut[:300, None].repeat(4, axis=1)  # ties, and the floats next to them
    X = np.vstack([probe_rows(), cuts, np.nextafter(cuts, -np.inf)])
    scores = scores_in_sql(forest, table_of(X, AWKWARD), columns=AWKWARD)
    assert_allclose(scores, scores_of(forest, X), rtol=1e-15)


@pytest.mark.parametrize("split", ["random", "oblique"])
def test_a_forest_with_verdicts_on_columns_of_other_types(scores_in_sql, rng, split):
    X = np.c_[rng.integers(-9, 9, (300, 3)) / [1, 4, 8], np.where(rng.random(300) < 0.9, 1, np.nan)]
    forest = isoforest.IsolationForest(n_estimators=40, split=split, random_state=0).fit(X)
    forest.learn(X[:20], X[:20, 0] > 0)
    table = table_of(X, ["x0", "x1", "x2", "x3"], ["int64", "float32", pa.decimal128(9, 3), "f8"])
    assert_allclose(scores_in_sql(forest, table), forest.anomaly_score(X), rtol=1e-15)


def test_nan_is_blank_in_a_file_whose_statistics_leave_it_out(scores_in_sql):
    X = np.tile([[0, 0, 0, 1.7e9], [np.nan] * 4], (2, 1))
    scores = scores_in_sql(fitted("named"), table_of(X, NAMES))
    assert_allclose(scores, scores_of(fitted("named"), X), rtol=1e-15)


def test_a_saved_forest_knows_its_columns(duckdb_, tmp_path):
    fitted("named").save(tmp_path / "model.isf")
    query = f"SELECT {isoforest.export_sql(tmp_path / 'model.isf')} FROM t ORDER BY row_id"
    scores = duckdb_(table_of(probe_rows()[:, ::-1], NAMES[::-1]), query)
    assert_allclose(scores, scores_of(fitted("named"), probe_rows()), rtol=1e-15)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("auto", {}, "only an IsolationForest"),
        ("table forest", {}, "only an IsolationForest"),
        ("plain", {"dialect": "oracle"}, "duckdb, postgres, spark, not 'oracle'"),
        ("plain", {"columns": "abcd"}, "list of 4 names"),
        ("plain", {"columns": [*"abcA"]}, "cannot tell 'A'"),
        ("plain", {"columns": [*"abc", ""]}, "named ''"),
        ("plain", {"columns": [*"abc", "${x}"], "dialect": "spark"}, r"named '\$"),
    ],
)
def test_what_sql_cannot_hold_is_refused(name, options, message):
    with pytest.raises(ValueError, match=message):
        isoforest.export_sql(fitted(name), **options)
