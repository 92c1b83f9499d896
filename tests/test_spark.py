"""Runs on real PySpark, in local mode. ci/spark.sh installs it."""

import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal, assert_equal

import isoforest

pytestmark = pytest.mark.engine

RESULTS = ["anomaly_score", "is_outlier", "reason"]
N_ROWS, PLANTED = 2000, 1234


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    settings = {
        "spark.master": "local[2]",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.sql.shuffle.partitions": 2,
        "spark.sql.session.timeZone": "America/New_York",
        "spark.sql.execution.arrow.maxRecordsPerBatch": 300,
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with SparkSession.builder.config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture(scope="module")
def table():
    """Orders with nulls in every kind of column, awkward names, and one absurd price."""
    rng = np.random.default_rng(0)
    start = datetime(2025, 3, 1, 9, tzinfo=UTC)
    times = [
        start + timedelta(int(rng.integers(60)), rng.uniform(0, 30_000)) for _ in range(N_ROWS)
    ]
    price = rng.lognormal(3, 0.3, N_ROWS)
    price[PLANTED], price[:3] = 1e6, np.nan
    columns = {
        "unit.price": price,
        "odd `name`": rng.normal(size=N_ROWS).astype(np.float32),
        "quantity": rng.integers(1, 9, N_ROWS),
        "tax": [Decimal(int(cents)) / 100 for cents in rng.integers(100, 900, N_ROWS)],
        "weight": [f"{kilos:.1f} kg" for kilos in rng.normal(12, 2, N_ROWS)],
        "city": rng.choice(["Paris", " paris", "Oslo", "Lima"], N_ROWS),
        "gift": rng.random(N_ROWS) < 0.3,
        "placed": times,
        "local": [time.replace(tzinfo=None) for time in times[::-1]],
        "due": [date(2025, 6, 1) + timedelta(int(days)) for days in rng.integers(0, 90, N_ROWS)],
        "wait": [timedelta(hours=int(hours)) for hours in rng.integers(1, 4, N_ROWS)],
        "tags": [["a", "b"][: i % 3] for i in range(N_ROWS)],
        "box": [{"side": i % 4} for i in range(N_ROWS)],
        "raw": [rng.bytes(4) for _ in range(N_ROWS)],
    }
    kept = np.arange(N_ROWS) == PLANTED
    blanked = {
        name: pa.array(cells, mask=(rng.random(N_ROWS) < 0.03) & ~kept)
        for name, cells in columns.items()
    }
    return pa.table({"id": np.arange(N_ROWS), **blanked})


@pytest.fixture(scope="module")
def orders(spark, table):
    from pyspark.sql.pandas.types import from_arrow_schema

    # Left to itself, Spark would move the times that have no zone into the session's.
    schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
    return spark.createDataFrame(table, schema).cache()


@pytest.fixture(scope="module")
def model(orders):
    return isoforest.spark.fit(orders, ignore="id")


def collected(df):
    return df.toArrow().sort_by("id")


def test_a_small_frame_gives_what_detect_gives(model, orders, table):
    expected = isoforest.detect(table, ignore=["id"])
    found = collected(isoforest.spark.score(model, orders))
    assert model.notes == expected.model.notes
    assert_equal(found.drop_columns(RESULTS).to_pydict(), collected(orders).to_pydict())
    assert_array_equal(found["anomaly_score"], expected.scores)
    assert_array_equal(found["is_outlier"], expected.is_outlier)
    assert_array_equal(found["reason"].is_valid(), expected.is_outlier)
    top = expected.top(int(expected.is_outlier.sum()))
    assert found["reason"].take(top["id"]).to_pylist() == top["reason"].to_pylist()
    assert "unit.price" in found["reason"][PLANTED].as_py()


def test_empty_and_skewed_partitions_give_the_same_scores(model, orders, table, tmp_path):
    from pyspark.sql import functions as F

    skewed = orders.repartition(6, F.least("id", F.lit(2)))
    sizes = [row["count"] for row in skewed.groupBy(F.spark_partition_id()).count().collect()]
    assert len(sizes) < 6
    assert max(sizes) >= N_ROWS - 2
    model.save(tmp_path / "model")
    scored = isoforest.spark.score(tmp_path / "model", skewed, reasons=False)
    assert scored.columns == [*orders.columns, *RESULTS[:2]]
    assert_array_equal(collected(scored)["anomaly_score"], model.score(table))
    assert isoforest.spark.score(model, orders.where("id < 0")).collect() == []


def test_a_batch_of_only_nulls_is_scored(model, orders):
    blank = orders.sparkSession.range(1).join(orders.where("id < 0"), "id", "left")
    (row,) = isoforest.spark.score(model, blank).collect()
    assert row.anomaly_score == model.score_one(dict.fromkeys(model.columns))


def test_fit_collects_only_a_sample_and_draws_it_from_every_partition(spark, monkeypatch):
    from pyspark.sql import functions as F

    # Sorted, with nine tenths of the rows in one partition.
    df = spark.range(0, 360_000, 1, 1).union(spark.range(360_000, 400_000, 1, 4))
    df = df.withColumn("secret", F.col("id") + 1)
    samples = []
    monkeypatch.setattr(isoforest.spark, "fit_table", lambda *given, **_: samples.append(given))
    for seed in (0, 0, 1):
        isoforest.spark.fit(df, ignore=["secret"], seed=seed)
    (first, total), (again, _), (other, _) = samples
    assert total == 400_000
    counts, _ = np.histogram(first["id"].to_numpy(), 40, (0, total))
    assert counts == pytest.approx(np.full(40, 50_000 / 40), rel=0.12)
    assert first["secret"].max() == 0
    assert first["id"].to_list() == again["id"].to_list() != other["id"].to_list()


@pytest.mark.parametrize(
    ("name", "named"),
    [("IsolationForest", True), ("AutoDetector", False), ("StreamingDetector", True)],
)
def test_an_estimator_scores_as_it_does_locally(name, named, spark, rng, tmp_path):
    frame = pd.DataFrame(rng.normal(size=(700, 3)), columns=["a", "b", "c"])
    frame.iloc[::50, 1], frame.iloc[1:3, 2] = np.nan, [np.inf, -np.inf]
    X = frame if named else frame.to_numpy()
    estimator = getattr(isoforest, name)(random_state=0).fit(X)
    estimator.save(tmp_path / "model")
    df = spark.createDataFrame(frame[["c", "b", "a"]] if named else frame)
    found = isoforest.spark.score(tmp_path / "model", df).toArrow()
    assert_array_equal(found["anomaly_score"], estimator.anomaly_score(X))
    assert_array_equal(found["is_outlier"], estimator.predict(X) == -1)


def test_rows_are_filtered_first_scored_once_and_never_shuffled(model, orders, capsys):
    isoforest.spark.score(model, orders).where("id < 9").explain()
    plan = capsys.readouterr().out
    assert plan.count("ArrowEvalPython") == 1
    assert plan.index("ArrowEvalPython") < plan.index("Filter")
    assert "Exchange" not in plan


def test_no_column_is_overwritten(model, orders):
    df = orders.withColumnRenamed("id", "Reason")
    assert isoforest.spark.score(model, df).columns == df.columns + [f"{n}_2" for n in RESULTS]


def test_a_stream_is_scored(model, orders, table, spark, tmp_path):
    orders.write.parquet(str(tmp_path / "in"))
    stream = spark.readStream.schema(orders.schema).parquet(str(tmp_path / "in"))
    with pytest.raises(ValueError, match="fit on a table"):
        isoforest.spark.fit(stream)
    writer = isoforest.spark.score(model, stream).writeStream.trigger(availableNow=True)
    query = writer.start(str(tmp_path / "out"), checkpointLocation=str(tmp_path / "progress"))
    assert query.awaitTermination(300)
    found = collected(spark.read.parquet(str(tmp_path / "out")))
    assert_array_equal(found["anomaly_score"], model.score(table))


def test_mistakes_are_named_at_once(model, orders, table):
    fit, score = isoforest.spark.fit, isoforest.spark.score
    with pytest.raises(TypeError, match="PySpark DataFrame"):
        fit(table)
    with pytest.raises(ValueError, match="rows to tell what is usual, not 0"):
        fit(orders.where("id < 0"))
    with pytest.raises(ValueError, match="did you mean 'city'"):
        fit(orders, ignore=["cty"])
    with pytest.raises(ValueError, match="'quantity'"):
        score(model, orders.drop("quantity"))
    with pytest.raises(ValueError, match="two columns are named 'city'"):
        score(model, orders.select("*", "city"))
    with pytest.raises(ValueError, match="2 columns without names"):
        score(isoforest.IsolationForest().fit(np.eye(2)), orders)


def test_the_manual_runs(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[1] / "docs" / "clusters.md").read_text(encoding="utf-8")
    namespace = {"spark": spark}
    for block in page.split("```py\n")[1:]:
        exec(block.split("```")[0], namespace)
    assert namespace["strangest"].id == 777
