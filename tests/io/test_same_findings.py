"""One table gives the same findings, whatever holds it."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from hypothesis import given, settings
from hypothesis import strategies as st

import isoforest
from isoforest.io.writing import open_writer

START = np.datetime64("2024-01-01", "us")
MAKERS = {
    "price": lambda rng, n: rng.lognormal(3, 0.4, n).round(2),
    "weight": lambda rng, n: rng.normal(2, 0.3, n).round(3),
    "change": lambda rng, n: rng.integers(-40, 40, n),
    "row": lambda rng, n: 1000 + np.arange(n),
    "zip": lambda rng, n: rng.choice([10115, 20095, 80331], n),
    "shop": lambda rng, n: rng.choice(["Leeds", "Köln, Nord", 'the "Mall"', "-none-"], n),
    "code": lambda rng, n: np.array([f"INV-{it}" for it in rng.integers(1e5, 1e6, n)]),
    "paid": lambda rng, n: rng.random(n) < 0.7,
    "at": lambda rng, n: START + rng.integers(0, 10**7, n).astype("m8[s]"),
    "born": lambda rng, n: START.astype("M8[D]") - rng.integers(7000, 20_000, n),
}


def generated(names, seed, n=120):
    """Returns a table with a wild price, and a blank in each of some other columns."""
    rng = np.random.default_rng(seed)
    columns = {name: MAKERS[name](rng, n) for name in dict.fromkeys([*names, "price"])}
    columns["price"][rng.integers(n)] = 9000.5
    blanks = {name: np.arange(n) == rng.integers(1, 2 * n) for name in columns if name != "price"}
    return pa.table({name: pa.array(it, mask=blanks.get(name)) for name, it in columns.items()})


def holders(table, folder):
    frame, polars = table.to_pandas(), pl.from_arrow(table)
    yield from (frame, polars, duckdb.connect().from_arrow(table))

    def by_duckdb(path):
        duckdb.connect().from_arrow(table).write_csv(str(path))

    def by_sqlite(path):
        with closing(sqlite3.connect(path)) as database:
            frame.astype({it: "str" for it in ("paid", "born") if it in frame}).replace(
                ["None", "nan"], None
            ).to_sql("t", database, index=False)

    def by_us(path):
        with open_writer(path) as write:
            write(table)

    writers = {
        "pandas.csv": lambda path: frame.to_csv(path, index=False),
        "german.csv": lambda path: frame.to_csv(path, index=False, sep=";", decimal=","),
        "pandas.xlsx": lambda path: frame.to_excel(path, index=False),
        "polars.csv": polars.write_csv,
        "polars.jsonl": polars.write_ndjson,
        "polars.parquet": polars.write_parquet,
        "arrow.csv": lambda path: pa.csv.write_csv(table, path),
        "arrow.parquet": lambda path: pq.write_table(table, path),
        "duckdb.csv": by_duckdb,
        "sqlite.db": by_sqlite,
        "ours.csv": by_us,
    }
    for name, write in writers.items():
        write(folder / name)
        yield folder / name


def outcome(table):
    result = isoforest.detect(table, n_jobs=1)
    found = pa.table(result.findings()).select(["row", "column", "check", "score"])
    return [it.kind for it in result.model.readings], found.to_pylist(), result.scores.tolist()


@settings(max_examples=8)
@given(st.lists(st.sampled_from([*MAKERS]), min_size=3, unique=True), st.integers(0, 999))
def test_every_holder_gives_the_same_findings(tmp_path_factory, names, seed):
    table = generated(names, seed)
    expected = outcome(table)
    assert "price" in [finding["column"] for finding in expected[1]]
    for holder in holders(table, tmp_path_factory.mktemp("holders")):
        assert outcome(holder) == expected, holder
