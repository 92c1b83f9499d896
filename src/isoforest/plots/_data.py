"""Turning what users pass into columns, flags and samples."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array

# Floats (NaN for a blank), datetime64 (NaT), or objects for categories (None).
Column = NDArray[Any]
Columns = dict[str, Column]

MAX_DOTS = 10_000  # more only darken the picture


def read_columns(X: Any) -> Columns:
    """Return the columns of a data frame or an array by name. A float array is not copied."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        if 0 in frame.shape:
            raise ValueError(f"there is nothing to draw: X has shape {frame.shape}")
        return {str(series.name): _understood(series) for series in frame.iter_columns()}
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    matrix = check_array(
        X, dtype=[np.float64, np.float32], ensure_2d=False, ensure_all_finite=False
    )
    return {f"x{j}": column for j, column in enumerate(matrix.reshape(len(matrix), -1).T)}


def _understood(series: nw.Series[Any]) -> Column:
    if series.dtype.is_numeric():
        return series.cast(nw.Float64).to_numpy().astype(np.float64, copy=False)
    if series.dtype == nw.Duration:
        return series.to_numpy() / np.timedelta64(1, "s")
    if series.dtype == nw.Date:
        series = series.cast(nw.Datetime)
    if series.dtype == nw.Datetime:
        return series.dt.replace_time_zone(None).to_numpy()
    cells = zip(series.to_list(), series.is_null().to_list(), strict=True)
    return np.array([None if blank else str(cell) for cell, blank in cells], dtype=object)


def count_rows(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def as_matrix(columns: Columns) -> NDArray[np.float64]:
    """Return columns that must all hold numbers as one matrix."""
    for name, column in columns.items():
        if column.dtype.kind != "f":
            raise ValueError(f"this picture needs numbers, and column {name!r} holds none")
    return np.stack(list(columns.values()), axis=1, dtype=np.float64)


def as_numbers(column: Column) -> NDArray[np.float64]:
    """Return numbers as they are, times as seconds since 1970, and categories as their rarity."""
    if column.dtype.kind == "M":
        return (column.astype("datetime64[ms]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if column.dtype.kind == "f":
        return column.astype(np.float64, copy=False)
    counts = Counter(column)
    return np.log(len(column) / np.array([counts[cell] for cell in column]))


def choose(columns: Columns, features: Sequence[str | int] | str) -> list[str]:
    """Return the names of features that are given by name or by position."""
    names = list(columns)
    chosen = []
    for feature in [features] if isinstance(features, str) else features:
        if str(feature) in columns:
            chosen.append(str(feature))
        elif isinstance(feature, int | np.integer) and -len(names) <= feature < len(names):
            chosen.append(names[feature])
        else:
            known = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
            raise ValueError(f"X has no feature {feature!r}; it has {known}")
    return chosen


def read_flags(is_outlier: ArrayLike, n_rows: int) -> NDArray[np.bool_]:
    """Return booleans from booleans, from 0 and 1, or from `predict`'s 1 and -1."""
    flags = np.asarray(is_outlier)
    if flags.shape != (n_rows,):
        raise ValueError(f"is_outlier has shape {flags.shape}, but X has {n_rows} rows")
    if flags.dtype == bool:
        return flags
    if np.isin(flags, (-1, 1)).all():  # first, so that nothing but ones means no outliers
        return flags == -1
    if np.isin(flags, (0, 1)).all():
        return flags == 1
    raise ValueError("is_outlier must hold booleans, or -1 and 1 as predict returns them")


def read_scores(scores: ArrayLike, threshold: float) -> NDArray[np.float64]:
    values = np.asarray(scores, dtype=np.float64)
    if values.ndim != 1 or not values.size:
        raise ValueError(f"scores must hold one number for each row, not shape {values.shape}")
    if np.isnan(values).any() or np.isnan(threshold):
        raise ValueError("scores and threshold must not be NaN")
    return values


def thin(rows: NDArray[np.intp], limit: int = MAX_DOTS) -> NDArray[np.intp]:
    """Return at most `limit` of `rows`, drawn at random but always the same, in their order."""
    if len(rows) <= limit:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), limit, replace=False))]


def thin_middle(rows: NDArray[np.intp], values: NDArray[Any], limit: int) -> NDArray[np.intp]:
    """Return at most `limit` of `rows`, among which are those of the lowest and highest values."""
    if len(rows) <= limit:
        return rows
    ends = limit // 40
    low, middle, high = np.split(np.argpartition(values[rows], [ends, -ends]), [ends, -ends])
    return np.sort(rows[np.concatenate([low, thin(middle, limit - 2 * ends), high])])
