"""isoforest.spark.score beside scikit-learn's IsolationForest in a pandas UDF, in local mode.

Each job reads the same Parquet folder and scores every row, into Spark's sink that keeps nothing.
Both sides get the same settings. All the jobs run twice, in turn, and the quicker run counts, since
the first round also starts the workers and warms the JVM. CPU time is summed over the processes of
each kind.

    python benchmarks/spark.py [ROWS]
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from operator import itemgetter

import numpy as np
import pandas as pd
import psutil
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


def clocks():
    """Return the wall time, and the CPU seconds of the JVM and of its Python workers."""
    java = python = 0.0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            times = child.cpu_times()
            if child.name() == "java":
                java += times.user + times.system
            else:  # with any workers that have ended
                python += sum(times[:4])
    return np.array([time.perf_counter(), java, python])


def measure(job, df):
    start = clocks()
    job(df).write.format("noop").mode("overwrite").save()
    return tuple(clocks() - start)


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
    rounds = [[measure(job, df) for job in jobs.values()] for _ in range(2)]
    for name, *runs in zip(jobs, *rounds, strict=True):
        wall, java, python = min(runs)
        peer = peer or (wall, java + python)
        cpu = duration(java), duration(python), ratio(peer[1], java + python)
        yield name, duration(wall), ratio(peer[0], wall), *cpu


if __name__ == "__main__":
    n_rows = int(sys.argv[1]) if sys.argv[1:] else 10_000_000
    print_machine()
    with tempfile.TemporaryDirectory() as folder, start_spark() as spark:
        columns = [F.randn(1000 * i).alias(name) for i, name in enumerate(NAMES)]
        spark.range(n_rows).select(*columns).write.parquet(f"{folder}/table")
        table = spark.read.parquet(f"{folder}/table")
        header = ["time", "faster", "CPU in the JVM", "in Python", "less CPU"]
        print_table([f"{n_rows:,} x {len(NAMES)}", *header], compare(spark, table))
