"""Fitting and scoring on a Spark DataFrame, with the models that `detect` and `save` make."""

from collections.abc import Iterable, Iterator
from itertools import chain, count
from typing import Any

import numpy as np
import pyarrow as pa

from isoforest._extras import needs
from isoforest.columns.align import find_keys
from isoforest.detection.fitting import fit_drawn
from isoforest.detection.options import Options
from isoforest.detection.outputs import result_arrays
from isoforest.detection.reading import RESULT_COLUMNS
from isoforest.io.sampling import Drawn, sample_size
from isoforest.io.source import Batch
from isoforest.model.scoring import Scoring
from isoforest.model.table import TableModel
from isoforest.model.wrapping import as_table_model

with needs("spark"):
    from pyspark.sql import Column, DataFrame
    from pyspark.sql import functions as F

__all__ = ["fit", "score"]

_RESULT_TYPES = dict(zip(RESULT_COLUMNS, ("double", "boolean", "string"), strict=True))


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
        `method`, `contamination`, `label`, `day_first` and `decimal`, as in `isoforest.detect`.

    Returns
    -------
    TableModel
        For `score`, or to `save`. Its `notes` tell which columns were left out, and why.
    """
    _check_frame(df)
    if df.isStreaming:
        raise ValueError("a stream has no end to sample: fit on a table, then score the stream")
    ignore = [ignore] if isinstance(ignore, str) else list(ignore)
    total = df.count()
    share = min(sample_size(len(df.columns)) / max(total, 1), 1.0)
    wanted = df.withColumns({name: F.lit(0) for name in df.columns if name in ignore})
    rows = wanted.sample(share, seed).toArrow()
    drawn = Drawn(rows, np.zeros(len(rows), np.intp), total, rows)
    return fit_drawn(drawn, Options(ignore=ignore, seed=seed, **options)).model


def score(model: Any, df: DataFrame, *, reasons: bool = True) -> DataFrame:
    """Return `df` with the columns `anomaly_score`, `is_outlier` and `reason`.

    Like any transformation it is lazy, and it neither shuffles nor collects rows. The scores are
    those of the same model on one machine, to the bit.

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
    _check_frame(df)
    model = as_table_model(model, df.columns)
    names = [*filter(None, find_keys(model.encoding.columns, df.columns))]
    added = RESULT_COLUMNS if reasons else RESULT_COLUMNS[:2]
    shared = df.sparkSession.sparkContext.broadcast(model)

    def score_batches(batches: Iterator[pa.Array]) -> Iterator[pa.Array]:
        scoring = Scoring(shared.value, all_rows=False)
        for rows in batches:
            scored = scoring.score_batch(Batch(pa.Table.from_arrays(rows.flatten(), names)))
            arrays: Any = scored.scores, scored.is_outlier
            arrays = result_arrays(scored.explained()).values() if reasons else arrays
            yield pa.StructArray.from_arrays(list(arrays), added)

    # Only the model's columns cross to Python, and only the results cross back.
    schema = ", ".join(f"{name} {_RESULT_TYPES[name]}" for name in added)
    arrow_udf: Any = F.arrow_udf  # its declared types do not cover iterators
    result = arrow_udf(score_batches, schema)(F.struct(*map(_column, names)))
    suffix = _free_suffix(df.columns)
    return df.withColumns({name + suffix: result[name] for name in added})


def _check_frame(df: DataFrame) -> None:
    if not isinstance(df, DataFrame):
        raise TypeError(
            f"expected a PySpark DataFrame, not {type(df).__module__}.{type(df).__name__}: "
            "isoforest.detect takes other tables"
        )
    for name in df.columns:
        if df.columns.count(name) > 1:
            raise ValueError(f"two columns are named {name!r}: rename or drop one")


def _column(name: str) -> Column:
    """Return the column of this very name, in which a dot or a backtick is only text."""
    return F.col("`" + name.replace("`", "``") + "`")


def _free_suffix(columns: list[str]) -> str:
    """Return what the results' names need added to differ from `columns`, in any letter case."""
    taken = {name.lower() for name in columns}
    suffixes = chain([""], (f"_{n}" for n in count(2)))
    return next(s for s in suffixes if taken.isdisjoint(name + s for name in RESULT_COLUMNS))
