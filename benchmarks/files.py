"""From file to file: a mixed CSV against pandas and scikit-learn, and Parquet past memory.

Usage: python benchmarks/files.py [SCALE]

SCALE shrinks every table, as in 0.1. At full size this takes several minutes and 9 GB of
temporary disk space.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import duration, print_machine, print_table, ratio, run_measured
from orders import order_table

# What the owner of the table would write. It gives no reasons.
SCRIPT = """
import sys
import pandas as pd
from sklearn.ensemble import IsolationForest

table = pd.read_csv(sys.argv[1], keep_default_na=False, na_values=[""])
when = pd.to_datetime(table["ordered_at"])
X = table.drop(columns=["order_id", "customer", "ordered_at", "note"])
X = pd.get_dummies(X.assign(hour=when.dt.hour, weekday=when.dt.day_of_week))
X = X.fillna(X.median())
forest = IsolationForest(random_state=0, n_jobs=-1).fit(X)
table["anomaly_score"] = -forest.score_samples(X)
table["is_outlier"] = table["anomaly_score"] > -forest.offset_
table.to_parquet(sys.argv[2])
"""

COPY = """
import sys
from isoforest.io.source import open_table
from isoforest.io.writing import open_writer

with open_writer(sys.argv[2]) as write:
    for batch in open_table(sys.argv[1]).batches():
        write(batch.table)
"""


def measure(*arguments: object, repeats: int = 1) -> tuple[float, float]:
    return min(run_measured(*map(str, arguments)) for _ in range(repeats))


def mixed_csv(folder: Path, n_rows: int) -> Iterator[list[str]]:
    orders, out = folder / "orders.csv", folder / "out.parquet"
    order_table(n_rows)[0].to_csv(orders, index=False)
    theirs, their_peak = measure("-c", SCRIPT, orders, out, repeats=2)
    yield ["pandas and scikit-learn", duration(theirs), f"{their_peak:,.0f} MB", ""]
    ours, peak = measure("-m", "isoforest", "detect", orders, "--output", out, repeats=2)
    yield ["isoforest detect", duration(ours), f"{peak:,.0f} MB", ratio(theirs, ours)]


def write_numbers(path: Path, n_rows: int) -> None:
    rng, names = np.random.default_rng(0), [f"x{i}" for i in range(10)]
    with pq.ParquetWriter(path, pa.schema(dict.fromkeys(names, pa.float64()))) as writer:
        for start in range(0, n_rows, 1_000_000):
            columns = rng.normal(size=(10, min(1_000_000, n_rows - start)))
            writer.write_table(pa.table(list(columns), names=names))


def big_parquet(folder: Path, n_rows: int) -> Iterator[list[str]]:
    numbers, model, out = folder / "numbers.parquet", folder / "model.isf", folder / "out.parquet"
    detect = ["-m", "isoforest", "detect", numbers, "--output", out]
    jobs = {
        "copy": ["-c", COPY, numbers, out],
        "detect": [*detect, "--save", model],
        "detect --method forest": [*detect, "--method", "forest"],
        "score": ["-m", "isoforest", "score", model, numbers, "--output", out],
    }
    for n in (n_rows // 10, n_rows):
        write_numbers(numbers, n)
        seconds = {}
        for job, arguments in jobs.items():
            out.unlink(missing_ok=True)
            seconds[job], peak = measure(*arguments)
            against_copy = f"{seconds[job] / seconds['copy']:.2f}x"
            yield [f"{n:,}", job, duration(seconds[job]), against_copy, f"{peak:,.0f} MB"]


def main(scale: float) -> None:
    print_machine()
    with TemporaryDirectory() as folder:
        n_rows = round(1_000_000 * scale)
        print_table(
            [f"{n_rows:,} x 15 CSV to scored Parquet", "time", "peak memory", "faster by"],
            mixed_csv(Path(folder), n_rows),
        )
        print_table(
            ["rows x 10, Parquet to Parquet", "job", "time", "against the copy", "peak memory"],
            big_parquet(Path(folder), 50 * n_rows),
        )


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
