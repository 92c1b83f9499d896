"""isoforest.spark.score beside scikit-learn's IsolationForest in a pandas UDF, in local mode.

Each job reads the same Parquet folder and scores every row, into Spark's sink that keeps nothing.
Both sides get the same settings, a broadcast model, and a small run first to start their workers.

    python benchmarks/spark.py [ROWS]
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from operator import itemgetter

import pandas as pd
from harness import duration, print_machine, print_table, ratio
from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from sklearn.ensemble import IsolationForest

import isoforest

NAMES = [f"x{i}" for i in range(10)]


def start_spark():
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {
        "spark.master": "local[*]",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.log.level": "ERROR",
    }
    return SparkSession.builder.config(map=settings).getOrCreate()


def in_pandas_udf(spark, function):
    """Return a job that adds `function` of each batch as a column."""
    shared = spark.sparkContext.broadcast(function)

    @F.pandas_udf("double")
    def udf(batches: Iterator[pd.DataFrame]) -> Iterator[pd.Series]:
        for batch in batches:
            yield pd.Series(shared.value(batch.to_numpy()))

    return lambda df: df.withColumn("score", udf(F.struct(*NAMES)))


def seconds(job, df):
    start = time.perf_counter()
    job(df).write.format("noop").mode("overwrite").save()
    return time.perf_counter() - start


def compare(spark, df):
    sample = df.limit(50_000).toPandas().to_numpy()
    forest, auto = (isoforest.spark.fit(df, method=method) for method in ("forest", "auto"))
    jobs = {
        "scikit-learn in a pandas UDF": in_pandas_udf(
            spark, IsolationForest(random_state=0).fit(sample).score_samples
        ),
        "forest": lambda df: isoforest.spark.score(forest, df, reasons=False),
        "forest, with reasons": lambda df: isoforest.spark.score(forest, df),
        "auto": lambda df: isoforest.spark.score(auto, df, reasons=False),
        "auto, with reasons (the default)": lambda df: isoforest.spark.score(auto, df),
        "a pandas UDF that scores nothing": in_pandas_udf(spark, itemgetter((..., 0))),
    }
    peer = None
    for name, job in jobs.items():
        seconds(job, df.sample(0.05, 0))
        taken = seconds(job, df)
        peer = peer or taken
        yield name, duration(taken), ratio(peer, taken)


if __name__ == "__main__":
    n_rows = int(sys.argv[1]) if sys.argv[1:] else 10_000_000
    print_machine()
    with tempfile.TemporaryDirectory() as folder, start_spark() as spark:
        columns = [F.randn(1000 * i).alias(name) for i, name in enumerate(NAMES)]
        spark.range(n_rows).select(*columns).write.parquet(f"{folder}/table")
        table = spark.read.parquet(f"{folder}/table")
        print_table([f"{n_rows:,} x {len(NAMES)}", "time", "faster"], compare(spark, table))
