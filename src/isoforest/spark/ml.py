"""A stage for pyspark.ml's Pipelines."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml import Estimator, Model
from pyspark.ml.functions import vector_to_array
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasFeaturesCol, HasInputCols, HasPredictionCol, HasSeed
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, UserDefinedType

from isoforest._files import temporary_path
from isoforest.columns.names import find_column
from isoforest.detection.fitting import fit_drawn
from isoforest.detection.options import Options
from isoforest.detection.reading import RESULT_COLUMNS
from isoforest.model.table import TableModel
from isoforest.model.wrapping import as_table_model
from isoforest.spark import frames


def _param(name: str, doc: str, convert: Any = TypeConverters.toString) -> Any:
    return Param(Params._dummy(), name, doc, convert)  # as Spark's guide to Params has it


class _Stage(
    HasFeaturesCol, HasInputCols, HasPredictionCol, DefaultParamsReadable, DefaultParamsWritable
):
    """The columns that both stages read and write."""

    scoreCol = _param("scoreCol", "the column for the anomaly score: higher is stranger")
    outlierCol = _param("outlierCol", "the column that is true for an outlier")
    reasonCol = _param("reasonCol", "the column for an outlier's reason")

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(scoreCol="anomaly_score", outlierCol="is_outlier", reasonCol="reason")

    def setParams(self, **params: Any) -> Self:
        """Set parameters by name."""
        return self._set(**params)

    def __getattr__(self, name: str) -> Any:
        """Give each parameter the getter and setter that Spark's stages have."""
        verb, param = name[:3], name[3:4].lower() + name[4:]
        if verb in ("get", "set") and isinstance(getattr(type(self), param, None), Param):
            if verb == "get":
                return partial(self.getOrDefault, param)
            return lambda value: self._set(**{param: value})
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _vector(self, df: DataFrame) -> str | None:
        """Return the name of the column of vectors, or None if columns are read by name."""
        frames.check_frame(df)
        if self.isSet("inputCols") and self.isSet("featuresCol"):
            raise ValueError("set featuresCol or inputCols, not both")
        name = self.getFeaturesCol()
        is_meant = self.isSet("featuresCol") or (name in df.columns and not self.isSet("inputCols"))
        return find_column(name, df.columns) if is_meant else None


class IsolationForestEstimator(_Stage, Estimator, HasSeed):
    """`isoforest.spark.fit` as a stage of a Pipeline. Its `fit` gives an `IsolationForestModel`.

    Parameters
    ----------
    featuresCol : str, default="features"
        A column of vectors or arrays of numbers.
    inputCols : list of str, optional
        In its place, columns of any type. With neither, a frame that has no "features" is taken
        whole.
    scoreCol, outlierCol, reasonCol, predictionCol : str
        The columns to add, or "" for none: "anomaly_score", "is_outlier", "reason", and
        "prediction", which is 1.0 for an outlier and otherwise 0.0.
    method : {"forest", "auto"}, default="forest"
        As in `isoforest.detect`.
    contamination : "auto" or float, default="auto"
        The share of rows to flag.
    seed : int, default=0
        The same seed, rows and partitions give the same model.
    """

    method = _param("method", 'the detector: "forest" or "auto"')
    contamination = _param("contamination", 'the share of rows to flag, or "auto"', None)

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(method="forest", contamination="auto", seed=0)
        self.setParams(**params)

    def _fit(self, df: DataFrame) -> "IsolationForestModel":
        options = {name: self.getOrDefault(name) for name in ("method", "contamination", "seed")}
        if (vector := self._vector(df)) is not None:
            model = _fit_vectors(df, vector, Options(**options))
        else:
            names = self.getInputCols() if self.isSet("inputCols") else df.columns
            names = [find_column(name, df.columns) for name in names]
            model = frames.fit(df.select(*map(frames.column, names)), **options)
        stage = self._copyValues(IsolationForestModel(model))
        return stage.setParams(**({"featuresCol": vector} if vector else {"inputCols": names}))


class IsolationForestModel(_Stage, Model):
    """A fitted stage. It is saved as a model file, which holds no code.

    Parameters
    ----------
    model : path, table model or fitted estimator
        Anything that `isoforest.spark.score` takes and that can be saved.
    **params
        The columns, as for `IsolationForestEstimator`.
    """

    modelFile = _param("modelFile", "the model's file, in Base64")

    def __init__(self, model: Any = None, **params: Any) -> None:
        super().__init__()
        self.setParams(**params)
        if model is not None:
            with temporary_path("model") as path:
                as_table_model(model).save(path)
                self._set(modelFile=b64encode(path.read_bytes()).decode())

    @property
    def model(self) -> TableModel:
        """The table model, to `save` for a `Scorer` or the command line."""
        with temporary_path("model") as path:
            path.write_bytes(b64decode(self.getOrDefault("modelFile")))
            return as_table_model(path)

    def explainParam(self, param: Any) -> str:
        words = super().explainParam(param)
        return words.partition(" (current")[0] if words.startswith("modelFile") else words

    def _transform(self, df: DataFrame) -> DataFrame:
        model, vector = self.model, self._vector(df)
        params = "scoreCol", "outlierCol", "reasonCol", "predictionCol"
        wanted = [*map(self.getOrDefault, params)]
        taken = [name.lower() for name in (*df.columns, *wanted)]
        for param, name in zip(params, wanted, strict=True):
            if name and taken.count(name.lower()) > 1:
                raise ValueError(f"there is already a column {name!r}: set another {param}")
        array, *names = frames.free_names(["array", *RESULT_COLUMNS], df)
        results = [*map(frames.column, names), frames.column(names[1]).cast("double")]
        names = names if wanted[2] else names[:2]
        if vector is None:
            scored = frames.with_results(model, df, frames.columns_for(model, df.columns), names)
        else:
            split = partial(_split, names=[it.column for it in model.readings])
            arrays = df.withColumn(array, _as_array(df, vector))
            scored = frames.with_results(model, arrays, [array], names, split)
        added = [it.alias(name) for it, name in zip(results, wanted, strict=True) if name]
        return scored.select(*map(frames.column, df.columns), *added)


def _fit_vectors(df: DataFrame, vector: str, options: Options) -> TableModel:
    """Fit a model to a column of vectors. Its elements keep any names that Spark has for them."""
    arrays = df.select(_as_array(df, vector).alias("array"))
    first = None if df.isStreaming else arrays.dropna().first()
    width = len(first[0]) if first else 0
    drawn = frames.draw(arrays, width, options.seed)
    if not width:
        raise ValueError(f"column {vector!r} is empty")
    described = df.schema[vector].metadata.get("ml_attr", {}).get("attrs", {}).values()
    known = {it["idx"]: it["name"] for kind in described for it in kind if "name" in it}
    known = known if len({*known.values()}) == width else {}
    names = [known.get(k, f"x{k}") for k in range(width)]
    rows = _split(drawn.rows, names)
    kinds = {name: "number" for name in names if pc.any(pc.is_finite(rows[name])).as_py()}
    return fit_drawn(drawn._replace(rows=rows, head=rows), replace(options, kinds=kinds)).model


def _as_array(df: DataFrame, name: str) -> Column:
    kind, cells = df.schema[name].dataType, frames.column(name)
    if isinstance(kind, UserDefinedType):
        return F.when(cells.isNotNull(), vector_to_array(cells))
    if not isinstance(kind, ArrayType):
        raise ValueError(f"column {name!r} holds no vectors: name it in inputCols")
    return cells.cast("array<double>")


def _split(table: pa.Table, names: Sequence[str]) -> pa.Table:
    """Return the elements of a table's one column of arrays, as columns."""
    for size in pc.unique(pc.list_value_length(table[0])).drop_null().to_pylist():
        if size != len(names):
            raise ValueError(f"expected vectors of {len(names)} numbers, but one has {size}")
    return pa.table([pc.list_element(table[0], k) for k in range(len(names))], names)
