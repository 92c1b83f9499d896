"""Moves a frame's rows to a model, in ways that Spark 3.5 and Spark Connect both have."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, count
from typing import Any

import numpy as np
import pyarrow as pa

from isoforest._extras import needs
from isoforest.checks.rules import NONE
from isoforest.columns.align import find_keys
from isoforest.columns.buffers import from_numpy
from isoforest.detection.fitting import fit_drawn, fit_source
from isoforest.detection.options import Options
from isoforest.detection.outputs import result_arrays
from isoforest.detection.reading import RESULT_COLUMNS
from isoforest.io.sampling import Drawn, sample_size
from isoforest.io.schemas import tamed
from isoforest.io.source import Batch, open_table
from isoforest.model.scoring import Scoring
from isoforest.model.table import TableModel
from isoforest.model.wrapping import as_table_model
from isoforest.timeseries.timeline import MOST_CELLS

with needs("spark"):
    from pyspark.sql import Column, DataFrame
    from pyspark.sql import functions as F
    from pyspark.sql.types import BooleanType, DoubleType, StringType, StructField, StructType

_RESULT_TYPES = dict(zip(RESULT_COLUMNS, (DoubleType(), BooleanType(), StringType()), strict=True))


def fit(
    df: DataFrame, *, ignore: str | Iterable[str] = (), seed: int = 0, **options: Any
) -> TableModel:
    """Fit a model to a uniform sample of all of `df`. Only that sample reaches the driver.

    Parameters
    ----------
    df : pyspark.sql.DataFrame
        Columns of any type, understood as `isoforest.detect` understands them. It is read twice:
        to count its rows, and to draw about 50,000 of them.
    ignore : collection of str
        Columns to leave out. Their values are not collected.
    seed : int, default=0
        The same seed, rows and partitions give the same model.
    **options
        `method`, `contamination`, `label`, `kinds`, `by`, `day_first` and `decimal`, as in
        `isoforest.detect`. Series are fitted only if `time` or `entity` asks for them, and then
        the driver collects every row.

    Returns
    -------
    TableModel
        For `score`, or to `save`. Its `notes` tell which columns were left out, and why.
    """
    check_frame(df)
    fitting = Options(ignore=ignore, seed=seed, **options).naming(df.columns)
    if fitting.every:
        raise ValueError(
            "a log is not cut into windows on Spark: write it to Parquet for isoforest.detect"
        )
    wanted = df.withColumns(dict.fromkeys(fitting.ignore, F.lit(0))) if fitting.ignore else df
    if fitting.time or fitting.entity:
        return fit_source(open_table(draw(wanted, 0, seed).rows), fitting)[1].model
    return fit_drawn(draw(wanted, len(df.columns), seed), fitting).model


def score(model: Any, df: DataFrame, *, reasons: bool = True) -> DataFrame:
    """Return `df` with the columns `anomaly_score`, `is_outlier` and `reason`.

    Like any transformation it is lazy, and it neither shuffles nor collects rows. The scores are
    those of the same model on one machine, to the bit, except that repeats of a row or a key are
    not sought. Only a model of series shuffles rows, to bring each entity's together; it cannot
    tell that one has fallen silent for good while others go on.

    Parameters
    ----------
    model : path, table model or fitted estimator
        What `fit` returned, anything else that has a `save` method, or a file that `save` wrote.
        Only the driver reads the file.
    df : pyspark.sql.DataFrame
        A table or a stream. Columns are matched by name, or by position for an estimator that was
        fitted without names. If it has one of the new names, each of them gains "_2".
    reasons : bool, default=True
        Whether to add `reason`, which is null except for outliers.

    Returns
    -------
    pyspark.sql.DataFrame
        Every row and column of `df`, and then the new columns.
    """
    check_frame(df)
    model = as_table_model(model, df.columns)
    names = free_names(RESULT_COLUMNS, df)[: 3 if reasons else 2]
    return with_results(model, df, columns_for(model, df.columns), names)


def draw(df: DataFrame, n_columns: int, seed: int) -> Drawn:
    """Collect a uniform sample of the size that suits so many columns, or with 0 every row."""
    if df.isStreaming:
        raise ValueError("a stream has no end to sample: fit on a table, then score the stream")
    total = df.count()
    if not n_columns and total * len(df.columns) > MOST_CELLS:
        raise ValueError(f"series are fitted on the driver, to at most {MOST_CELLS:,} cells")
    share = min(sample_size(n_columns) / max(total, 1), 1.0) if n_columns else 1.0
    packed = _map_in_arrow(df.sample(fraction=share, seed=seed), _packed, "stream binary").collect()
    tables = [pa.ipc.open_stream(row.stream).read_all() for row in packed]
    if not tables:
        raise ValueError("the frame has no rows")
    rows = _tidied(pa.concat_tables(tables).combine_chunks().rename_columns(df.columns))
    return Drawn(rows, np.zeros(len(rows), np.intp), total, rows)


def columns_for(model: TableModel, columns: Sequence[str]) -> list[str]:
    """Return those of a frame's `columns` that a model reads."""
    if model.windows and not model.windows.made(columns):
        raise ValueError(
            "the model scores windows, and a log is not cut into them on Spark: give it a frame "
            f"of isoforest.windows for {model.windows.options}, or the log to model.score"
        )
    return [*filter(None, find_keys(model.encoding.columns, columns))]


def with_results(
    model: TableModel,
    df: DataFrame,
    read: Sequence[str],
    names: Sequence[str],
    prepare: Callable[[pa.Table], pa.Table] | None = None,
) -> DataFrame:
    """Add the first two or three results under `names`. `prepare` is given the columns `read`."""
    kinds: Mapping[str, Any] = dict(zip(names, _RESULT_TYPES.values(), strict=False))
    fields = [StructField(name, kind) for name, kind in kinds.items()]

    def results(scoring: Scoring, arrays: list[pa.Array]) -> list[pa.Array]:
        table = _tidied(pa.table(arrays, read))
        scored = scoring.score_batch(Batch(prepare(table) if prepare else table))
        if len(names) == len(RESULT_COLUMNS):
            return [*result_arrays(scored.explained()).values()]
        return [from_numpy(scored.scores), from_numpy(scored.is_outlier)]

    if model.series:
        df = _by_entity(df, model)

    def score_structs(batches: Iterator[pa.Array]) -> Iterator[pa.Array]:
        scoring = Scoring(model, all_rows=False)
        for rows in batches:
            yield pa.StructArray.from_arrays(results(scoring, rows.flatten()), names)

    # From Spark 4.1 only the model's columns cross to Python, and filters still run first.
    if (arrow_udf := getattr(F, "arrow_udf", None)) and not model.series:
        found = arrow_udf(score_structs, StructType(fields))(F.struct(*map(column, read)))
        return df.withColumns({name: found[name] for name in names})
    places, schema = [*map(df.columns.index, read)], StructType([*df.schema, *fields])

    def score_rows(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        scoring = Scoring(model, all_rows=False)
        for rows in _joined(batches) if model.series else batches:
            added = results(scoring, [*map(rows.column, places)])
            yield pa.record_batch([*rows.columns, *added], schema.names)

    return _map_in_arrow(df, score_rows, schema)


def check_frame(df: DataFrame) -> None:
    """Refuse all but a Spark frame whose columns have names of their own."""
    if not hasattr(type(df), "mapInArrow"):  # In 3.5, Connect's frames are of an unrelated class.
        raise TypeError(
            f"expected a PySpark DataFrame, not {type(df).__module__}.{type(df).__name__}: "
            "isoforest.detect takes other tables"
        )
    names = df.columns
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"two columns are named {name!r}: rename or drop one")


def column(name: str) -> Column:
    """Return the column of this very name, in which a dot or a backtick is only text."""
    return F.col("`" + name.replace("`", "``") + "`")


def free_names(names: Sequence[str], df: DataFrame) -> list[str]:
    """Return `names` with the one suffix that sets them apart from a frame's, in any case."""
    taken = {name.lower() for name in df.columns}
    suffixes = chain([""], (f"_{n}" for n in count(2)))
    choices = ([name + suffix for name in names] for suffix in suffixes)
    return next(filter(taken.isdisjoint, choices))


def _map_in_arrow(df: DataFrame, function: Any, schema: StructType | str) -> DataFrame:
    """Number the columns first, since `mapInArrow` takes a dot or a backtick for syntax."""
    return df.toDF(*(f"c{k}" for k in range(len(df.columns)))).mapInArrow(function, schema)


def _by_entity(df: DataFrame, model: TableModel) -> DataFrame:
    """Return a frame with all the rows of each series in one partition."""
    assert model.series
    entity = model.series.layout.entity
    name = None if entity == NONE else find_keys(model.encoding.columns, df.columns)[entity]
    if name is None:
        return df.repartition(1)
    return df.repartition(F.regexp_replace(F.lower(column(name).cast("string")), r"\s|\.0?", ""))


def _joined(batches: Iterable[pa.RecordBatch]) -> list[pa.RecordBatch]:
    every = list(batches)
    return pa.Table.from_batches(every).combine_chunks().to_batches() if every else []


def _packed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Turn each batch into one cell, since Spark 3.5 cannot collect Arrow."""
    for batch in batches:
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), batch.schema) as stream:
            stream.write(batch)
        yield pa.record_batch({"stream": [sink.getvalue().to_pybytes()]})


def _tidied(table: pa.Table) -> pa.Table:
    """Return Spark's rows in the pipeline's types, with timestamps in UTC."""
    utc = pa.timestamp("us", "UTC")
    columns = [it.cast(utc) if getattr(it.type, "tz", None) else it for it in table.columns]
    return tamed(pa.table(columns, table.column_names))
