"""Runs on real PySpark: in local mode, and through a local Connect server. See ci/spark.sh."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal, assert_equal

import isoforest

pytestmark = pytest.mark.engine

RESULTS = ["anomaly_score", "is_outlier", "reason"]
N_ROWS, PLANTED = 2000, 1234


@pytest.fixture(scope="module", params=["classic", "connect"])
def spark(request, tmp_path_factory):
    from pyspark.sql import SparkSession

    folder = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.master": "local[2]",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": 2,
        "spark.sql.session.timeZone": "America/New_York",
        "spark.sql.execution.arrow.maxRecordsPerBatch": 300,
        "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
        "spark.sql.warehouse.dir": str(folder),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        if request.param == "classic":
            with SparkSession.builder.config(map=settings).getOrCreate() as session:
                yield session
        else:
            patch.setenv("SPARK_CONNECT_MODE_ENABLED", "")  # to undo what the session leaves set
            patch.delenv("SPARK_CONNECT_MODE_ENABLED")
            with (
                connect_server(settings, folder) as address,
                SparkSession.Builder().remote(address).getOrCreate() as session,
            ):
                yield session


@contextmanager
def connect_server(settings, folder):
    """Run a server in a process of its own, so that the client has no JVM to fall back on."""
    import pyspark

    home = Path(pyspark.__file__).parent
    if not any(home.glob("jars/spark-connect*")):
        pytest.skip("this PySpark has no Connect server")
    pytest.importorskip("grpc_status", reason="needs pyspark[connect]")
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    binding = {"spark.connect.grpc.binding.address": host, "spark.connect.grpc.binding.port": port}
    command = [home / "bin" / "spark-submit"]
    command += [f"--conf={name}={value}" for name, value in (settings | binding).items()]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    log = folder / "server.log"
    with log.open("w") as out, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", str(home))
        server = subprocess.Popen(command, cwd=folder, stdout=out, stderr=out)
    try:
        while "Spark Connect server started" not in log.read_text():
            assert server.poll() is None, log.read_text()
            time.sleep(0.2)
        yield f"sc://{host}:{port}"
    finally:
        server.terminate()
        server.wait()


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
def frame(spark, tmp_path_factory):
    """Gives a table to Spark by way of Parquet, as every version can take it."""

    def read(table):
        path = tmp_path_factory.mktemp("frame") / "table.parquet"
        pq.write_table(pa.table(table), path)
        return spark.read.parquet(str(path))

    return read


@pytest.fixture(scope="module")
def orders(frame, table):
    from pyspark.sql import functions as F

    return frame(table).withColumn("wait", F.expr("wait * interval 0.000001 second")).cache()


@pytest.fixture(scope="module")
def model(orders):
    return isoforest.spark.fit(orders, ignore="id")


def collected(df):
    with TemporaryDirectory() as folder:
        df.write.parquet(f"{folder}/out")
        return pq.read_table(f"{folder}/out").sort_by("id")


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


def test_series_are_fitted_on_request_and_scored_by_entity(frame):
    from tests.detection.test_series import sensors

    def as_frame(readings):
        shuffled = readings.rename_axis("id").reset_index().sample(frac=1, random_state=0)
        return frame(shuffled.assign(at=shuffled["at"].astype(str))).repartition(3)

    assert not isoforest.spark.fit(as_frame(sensors())).series
    model = isoforest.spark.fit(as_frame(sensors()), time="at", ignore="id")
    later = sensors(10, start="2024-03-31", seed=1)
    later.loc[later.index[402:600:4], "heat"] += 4
    found = collected(isoforest.spark.score(model, as_frame(later)))
    assert_array_equal(found["anomaly_score"], model.score(later))
    assert found["reason"].to_pylist() == model.reasons(later)
    assert "expected" in found["reason"][402].as_py()


def test_every_reason_is_the_models_own_and_tells_times_in_utc(model, frame, table):
    placed = table["placed"].to_pylist()
    placed[7] = datetime(2031, 3, 1, 2, 30, tzinfo=UTC)
    table = table.set_column(table.column_names.index("placed"), "placed", pa.array(placed))
    table = table.set_column(table.column_names.index("wait"), "wait", pa.nulls(N_ROWS, "str"))
    model = model.with_contamination(0.3)
    reasons = collected(isoforest.spark.score(model, frame(table)))["reason"].to_pylist()
    assert reasons == model.reasons(table)
    assert "2031-03-01 02:30" in reasons[7]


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

    def keep(drawn, options):
        samples.append(drawn)
        return SimpleNamespace(model=None)

    monkeypatch.setattr("isoforest.spark.frames.fit_drawn", keep)
    for seed in (0, 0, 1):
        isoforest.spark.fit(df, ignore=["Secret"], seed=seed)
    first, again, other = (drawn.rows for drawn in samples)
    assert samples[0].n_rows == 400_000
    counts, _ = np.histogram(first["id"].to_numpy(), 40, (0, 400_000))
    assert counts == pytest.approx(np.full(40, 50_000 / 40), rel=0.12)
    assert not first["secret"].to_numpy().any()
    assert first["id"] == again["id"] != other["id"]


@pytest.mark.parametrize(
    ("name", "named"),
    [("IsolationForest", True), ("AutoDetector", False), ("StreamingDetector", True)],
)
def test_an_estimator_scores_as_it_does_locally(name, named, frame, rng, tmp_path):
    rows = pd.DataFrame(rng.normal(size=(700, 3)), columns=["a", "b", "id"]).sort_values("id")
    rows.iloc[::50, 1], rows.iloc[1:3, 0] = np.nan, [np.inf, -np.inf]
    X = rows if named else rows.to_numpy()
    estimator = getattr(isoforest, name)(random_state=0).fit(X)
    estimator.save(tmp_path / "model")
    df = frame((rows[["id", "b", "a"]] if named else rows).reset_index(drop=True))
    found = collected(isoforest.spark.score(tmp_path / "model", df))
    assert_array_equal(found["anomaly_score"], estimator.anomaly_score(X))
    assert_array_equal(found["is_outlier"], estimator.predict(X) == -1)


def test_rows_are_scored_once_never_shuffled_and_from_4_1_filtered_first(model, orders, capsys):
    from pyspark.sql import functions as F

    isoforest.spark.score(model, orders).where("id < 9").explain()
    plan = capsys.readouterr().out
    assert plan.count("ArrowEvalPython") + plan.count("MapInArrow") == 1
    assert "Exchange" not in plan
    if hasattr(F, "arrow_udf"):
        assert plan.index("ArrowEvalPython") < plan.index("Filter")


def test_whole_rows_cross_to_python_before_4_1(model, orders, table, monkeypatch):
    monkeypatch.delattr("pyspark.sql.functions.arrow_udf", raising=False)
    found = collected(isoforest.spark.score(model, orders))
    assert_equal(found.drop_columns(RESULTS).to_pydict(), collected(orders).to_pydict())
    assert found["reason"].to_pylist() == model.reasons(table)


def test_a_model_of_windows_takes_windows(frame, rng):
    log = pa.table({"user": rng.choice([*"abc"], 3000), "at": rng.uniform(0, 9000, 3000)})
    model = isoforest.detect(log, entity="user", time="at", every="5m", method="forest").model
    with pytest.raises(
        ValueError, match=r"isoforest\.windows for --entity user --time at --every 5m"
    ):
        isoforest.spark.score(model, frame(log))
    with pytest.raises(ValueError, match="not cut into windows on Spark"):
        isoforest.spark.fit(frame(log), time="at", every="5m")
    made = isoforest.windows(log, entity="user", time="at", every="5m")
    made = made.append_column("id", pa.array(range(len(made))))
    found = collected(isoforest.spark.score(model, frame(made)))
    assert_array_equal(found["anomaly_score"], model.score(made))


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
    with pytest.raises(ValueError, match="has no rows"):
        fit(orders.where("id < 0"))
    with pytest.raises(ValueError, match="did you mean 'city'"):
        fit(orders, ignore=["cty"])
    with pytest.raises(ValueError, match="'quantity'"):
        score(model, orders.drop("quantity"))
    with pytest.raises(ValueError, match="two columns are named 'city'"):
        score(model, orders.select("*", "city"))
    with pytest.raises(ValueError, match="2 columns without names"):
        score(isoforest.IsolationForest().fit(np.eye(2)), orders)


@pytest.fixture(scope="module")
def points():
    X = np.random.default_rng(0).normal(size=(600, 6))
    X[:, 2:] *= X[:, 2:] > 1  # so that some vectors are sparse
    X[77, 1], X[5, 0] = 40, np.nan
    return pd.DataFrame(X, columns=[*"abcdef"]).assign(id=range(len(X)))


def test_a_pipeline_of_vectors_is_saved_before_and_after_its_fit(points, frame, tmp_path):
    from pyspark.ml import Pipeline, PipelineModel
    from pyspark.ml.feature import VectorAssembler

    names, df = [*"abcdef"], frame(points)
    assembler = VectorAssembler(inputCols=names, outputCol="features", handleInvalid="keep")
    stage = isoforest.spark.IsolationForestEstimator(contamination=0.05).setSeed(3)
    Pipeline(stages=[assembler, stage]).save(str(tmp_path / "unfitted"))
    Pipeline.load(str(tmp_path / "unfitted")).fit(df).save(str(tmp_path / "fitted"))
    fitted = PipelineModel.load(str(tmp_path / "fitted"))
    scored = fitted.transform(df)
    assert scored.columns == [*df.columns, "features", *RESULTS, "prediction"]
    assert scored.orderBy("id").first().features.toArray().tolist() == [*points.iloc[0, :6]]

    expected = isoforest.detect(points[names], method="forest", contamination=0.05, seed=3)
    found = collected(scored.drop("features"))
    assert_array_equal(found["anomaly_score"], expected.scores)
    assert_array_equal(found["prediction"], expected.is_outlier.astype(float))
    assert found["reason"].to_pylist() == expected.model.reasons(points)
    assert_array_equal(fitted.stages[-1].model.score(points), expected.scores)
    assert len(fitted.stages[-1].explainParams()) < 1000


def test_a_stage_takes_named_columns_of_any_type(orders, table, tmp_path):
    names = ["unit.price", "city", "placed"]
    stage = isoforest.spark.IsolationForestEstimator(inputCols=names, reasonCol="")
    stage.setScoreCol("s").fit(orders, {stage.method: "auto"}).save(str(tmp_path / "stage"))
    fitted = isoforest.spark.IsolationForestModel.load(str(tmp_path / "stage"))
    assert (stage.getMethod(), fitted.getScoreCol()) == ("forest", "s")
    found = collected(fitted.transform(orders, {fitted.predictionCol: ""}))
    assert found.column_names == [*orders.columns, "s", "is_outlier"]
    assert_array_equal(found["s"], isoforest.detect(table.select(names)).model.score(table))


def test_a_stage_takes_a_fitted_forest_and_a_column_of_arrays(points, frame):
    X = points.to_numpy()[:, :6].copy()
    forest = isoforest.IsolationForest(n_estimators=7, random_state=0).fit(X)
    df = frame({"id": points["id"], "x": [None, *X[1:].tolist()]})
    X[0] = np.nan
    stage = isoforest.spark.IsolationForestModel(forest, featuresCol="x")
    assert_array_equal(collected(stage.transform(df))["anomaly_score"], forest.anomaly_score(X))
    with pytest.raises(Exception, match="expected vectors of 6 numbers, but one has 2"):
        stage.transform(df.selectExpr("array(1, 2) as x")).collect()


def test_a_stages_mistakes_are_named(points, frame):
    stage, df = isoforest.spark.IsolationForestEstimator, frame(points)
    with pytest.raises(ValueError, match="not both"):
        stage(featuresCol="a", inputCols=["b"]).fit(df)
    with pytest.raises(ValueError, match="holds no vectors"):
        stage(featuresCol="a").fit(df)
    with pytest.raises(ValueError, match="no column 'z'"):
        stage(inputCols=["z"]).fit(df)
    with pytest.raises(ValueError, match="already a column 'A': set another scoreCol"):
        stage(scoreCol="A").fit(df).transform(df)


def test_the_manual_runs(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[1] / "docs" / "clusters.md").read_text(encoding="utf-8")
    page = page.replace('"pipeline"', repr(str(tmp_path / "pipeline")))  # The JVM has not moved.
    namespace = {"spark": spark}
    for block in page.split("```py\n")[1:]:
        exec(block.split("```")[0], namespace)
    assert namespace["strangest"].id == 777
    assert namespace["flagged"].where("id = 777").count() == 1
