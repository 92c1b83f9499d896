"""Reading a mixed table from each kind of file, against pandas, and memory at ten times the rows.

Usage: python benchmarks/reading.py [SCALE]

Our time covers finding the layout, drawing a sample, inferring the columns and turning every cell
into its value. pandas is told which column holds times. SCALE shrinks every table, as in 0.1.
"""

import csv
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from harness import duration, print_machine, print_table, ratio, run_measured
from orders import order_table

from isoforest.columns.align import Alignment
from isoforest.columns.inference import infer_columns
from isoforest.io.sampling import sample_rows, sample_size
from isoforest.io.source import open_table

TWO_PASSES = """
import sys
from isoforest.io.sampling import sample_rows
from isoforest.io.source import open_table

source = open_table(sys.argv[1])
assert sample_rows(source, 50_000, 0).n_rows == sum(len(it.table) for it in source.batches())
"""


def to_sqlite(table: pd.DataFrame, path: Path) -> None:
    with closing(sqlite3.connect(path)) as database:
        table.to_sql("orders", database, index=False, if_exists="append")


def from_sqlite(path: Path) -> pd.DataFrame:
    with closing(sqlite3.connect(path)) as database:
        return pd.read_sql("SELECT * FROM orders", database)


# For each file: its share of the rows, how to write it, and how pandas reads it.
FILES = {
    "plain.csv": (1, lambda it, path: it.to_csv(path, index=False), pd.read_csv),
    "quoted.csv": (
        1,
        lambda it, path: it.to_csv(path, index=False, quoting=csv.QUOTE_ALL),
        pd.read_csv,
    ),
    "orders.parquet": (1, pd.DataFrame.to_parquet, pd.read_parquet),
    "orders.jsonl": (
        0.2,
        lambda it, path: it.to_json(path, orient="records", lines=True, date_format="iso"),
        lambda path: pd.read_json(path, lines=True),
    ),
    "sqlite.db": (0.2, to_sqlite, from_sqlite),
    "orders.xlsx": (
        0.03,
        lambda it, path: it.to_excel(path, index=False),
        partial(pd.read_excel, engine="openpyxl"),
    ),
}


def read(path: Path) -> None:
    source = open_table(path)
    drawn = sample_rows(source, sample_size(len(source.columns)), 0)
    columns = [it for it, _ in infer_columns(drawn.rows, drawn.n_rows).columns.values() if it]
    alignment = Alignment(columns)
    for table, part in source.batches():
        alignment.read([table[column.name] for column in columns], part, 1)


def processor_times(*calls: Callable[[], object]) -> list[float]:
    """Return each call's least time on all cores together, in three turns."""

    def seconds(call: Callable[[], object]) -> float:
        start = time.process_time()
        call()
        return time.process_time() - start

    return [*map(min, zip(*([*map(seconds, calls)] for _ in range(3)), strict=True))]


def speed(orders: pd.DataFrame, path: Path) -> list[str]:
    share, write, by_pandas = FILES[path.name]
    write(rows := orders[: round(share * len(orders))], path)
    ours, theirs = processor_times(
        lambda: read(path), lambda: pd.to_datetime(by_pandas(path)["ordered_at"])
    )
    return [path.name, f"{len(rows):,}", duration(ours), duration(theirs), ratio(theirs, ours)]


def memory(orders: pd.DataFrame, folder: Path) -> Iterator[list[str]]:
    header, body = (folder / "plain.csv").read_bytes().split(b"\n", 1)

    def add_csv(path: Path) -> None:
        with path.open("ab") as file:
            file.write(body if file.tell() else header + b"\n" + body)

    def add_part(path: Path) -> None:
        path.mkdir(exist_ok=True)
        orders.to_parquet(path / f"{len([*path.iterdir()])}.parquet")

    some = orders[: len(orders) // 5]
    for name, add, n_rows in (
        ("long.csv", add_csv, len(orders)),
        ("parts", add_part, len(orders)),
        ("long.db", lambda path: to_sqlite(some, path), len(some)),
    ):
        peaks = []
        for more in 1, 9:
            for _ in range(more):
                add(folder / name)
            peaks.append(f"{run_measured('-c', TWO_PASSES, str(folder / name))[1]:,.0f} MB")
        yield [name, f"{n_rows:,}", *peaks]


def main(scale: float) -> None:
    print_machine()
    orders = order_table(round(1_000_000 * scale))[0]
    with TemporaryDirectory() as folder:
        print_table(
            ["15 columns", "rows", "processor time", "pandas", "faster by"],
            (speed(orders, Path(folder, name)) for name in FILES),
        )
        print_table(
            ["sample, then read again", "rows", "peak memory", "at ten times the rows"],
            memory(orders, Path(folder)),
        )


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
