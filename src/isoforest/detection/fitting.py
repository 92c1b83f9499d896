"""Fits a TableModel to a sample of a table."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from difflib import get_close_matches
from numbers import Integral, Real

import numpy as np

from isoforest.detection.methods import METHODS, fit_detector
from isoforest.detection.recipe import fit_default
from isoforest.model.table import TableModel
from isoforest.model.threshold import contamination_threshold
from isoforest.tables.encoding import Style, learn_encoding
from isoforest.tables.meaning import Meaning, learn_columns, learn_label
from isoforest.tables.source import Frame

RESULT_COLUMNS = ("anomaly_score", "is_outlier", "reason")
FEWEST_ROWS = 3


def sample_size(n_columns: int) -> int:
    """Return how many rows to fit on: enough to know what is rare, within bounded memory."""
    return min(max(5_000_000 // max(n_columns, 1), 2_000), 50_000)


def fit_table(
    sample: Frame,
    total_rows: int | None = None,
    *,
    method: str = "auto",
    contamination: float | str = "auto",
    ignore: str | Iterable[str] = (),
    label: str | None = None,
    seed: int = 0,
    n_jobs: int | None = -1,
    day_first: bool | None = None,
    decimal: str | None = None,
) -> TableModel:
    """Fit a model to a uniform `sample` of `total_rows` rows, with the options of `detect`."""
    method = "proximity" if method == "auto" and label is not None else method
    _check_options(method, contamination, label, decimal)
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise ValueError(f"seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}")
    spec, total_rows = METHODS[method], total_rows or len(sample)
    ignored = [str(name) for name in ([ignore] if isinstance(ignore, str) else ignore)]
    label = None if label is None else str(label)
    _check_names(sample.columns, ignored if label is None else [*ignored, label])
    if len(sample) < FEWEST_ROWS:
        raise ValueError(f"it takes {FEWEST_ROWS} rows to tell what is usual, not {len(sample)}")
    if spec.most_rows and len(sample) > spec.most_rows:
        kept = np.random.default_rng(seed).choice(len(sample), spec.most_rows, replace=False)
        sample = sample[np.sort(kept)]

    skipped = dict.fromkeys(ignored, "it is ignored")
    if set(RESULT_COLUMNS) <= set(sample.columns):
        skipped |= dict.fromkeys(RESULT_COLUMNS, "it is the result of an earlier run")
    meaning = learn_columns(
        sample, total_rows, {*skipped, label}, day_first=day_first, decimal=decimal
    )
    meaning.left_out |= skipped
    _check_usable(meaning)
    by_class, target = spec.style is Style.CODES, None
    if label is not None:
        column, target = learn_label(sample.get_column(label), as_classes=by_class)
        if by_class:
            meaning.columns.append(column)
            meaning.values.append(target)

    values = np.array(meaning.values)
    if method == "auto":
        model = fit_default(meaning.columns, values, seed)
    else:
        encoding = learn_encoding(meaning.columns, values, spec.style, label_last=by_class)
        features = encoding.encode(values).features
        detector, threshold = fit_detector(method, features, target, seed, n_jobs)
        model = TableModel(method, encoding, detector, 0.0, threshold)
    model = replace(model, left_out=meaning.left_out, doubts=tuple(meaning.doubts))
    if isinstance(contamination, str):
        return model
    scores = model.score_values(values, n_jobs)
    return replace(model, threshold=contamination_threshold(scores, contamination))


def _check_options(
    method: str, contamination: float | str, label: str | None, decimal: str | None
) -> None:
    if method not in METHODS:
        raise ValueError(f"there is no method {method!r}: choose from {', '.join(METHODS)}")
    if METHODS[method].needs_label and label is None:
        raise ValueError(f"the method {method!r} needs a label column")
    if label is not None and not METHODS[method].needs_label:
        raise ValueError(f"the method {method!r} has no use for a label: ignore {label!r} instead")
    is_share = isinstance(contamination, Real) and 0 <= contamination <= 0.5
    if contamination != "auto" and not is_share:
        raise ValueError(f'contamination must be "auto" or from 0 to 0.5, not {contamination!r}')
    if decimal not in (None, ".", ","):
        raise ValueError(f'decimal must be "." or ",", not {decimal!r}')


def _check_names(columns: Collection[str], names: Iterable[str]) -> None:
    for name in names:
        if name not in columns:
            near = get_close_matches(name, columns, 1)
            hint = f"did you mean {near[0]!r}?" if near else f"it has {_listed(map(repr, columns))}"
            raise ValueError(f"the table has no column {name!r}: {hint}")


def _check_usable(meaning: Meaning) -> None:
    if not meaning.columns:
        whys = _listed(f"{name!r} ({why})" for name, why in meaning.left_out.items())
        raise ValueError(
            "the table has no column of numbers, dates or categories to look at"
            + (f": left out {whys}" if whys else "")
        )


def _listed(items: Iterable[str], most: int = 12) -> str:
    listed = list(items)
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more
