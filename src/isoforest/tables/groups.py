"""Describes a group of rows by the columns that set it apart."""

import numpy as np
from numpy.typing import NDArray

from isoforest.model.columns import CategoryColumn, Column
from isoforest.model.encoding import Encoding
from isoforest.tables.wording import category, date, number_range, span

MOST_TRAITS = 3


def describe_group(
    encoding: Encoding, values: NDArray[np.float64], is_member: NDArray[np.bool_]
) -> str:
    """Name what the members among some rows have in common, and few other rows have."""
    if not is_member.any():
        return "too few of its rows were sampled to describe it"
    traits = [
        _trait(column, each, is_member)
        for column, each in zip(encoding.columns, values, strict=True)
    ]
    ranked = sorted(traits, key=lambda trait: -trait[0])[:MOST_TRAITS]
    return (
        "; ".join(words for strength, words in ranked if strength >= ranked[0][0] / 2)
        or ranked[0][1]
    )


def _trait(
    column: Column, values: NDArray[np.float64], is_member: NDArray[np.bool_]
) -> tuple[float, str]:
    """Return how much commoner the members' usual values are among them, and words for them."""
    ours = values[is_member]
    known = ours[np.isfinite(ours)]
    if isinstance(column, CategoryColumn):
        code = int(np.bincount(ours.astype(np.intp)).argmax())
        alike = values == code
        words = category(column.categories[code]) if code < len(column.categories) else "unseen"
    elif len(known) < len(ours) / 2:
        alike, words = ~np.isfinite(values), "blank"
    else:
        low, high = np.quantile(known, [0.025, 0.975], method="nearest").tolist()
        alike = (low <= values) & (values <= high)
        is_time = column.kind == "time"
        words = span(date(low), date(high)) if is_time else number_range(low, high)
    elsewhere = alike[~is_member].sum() / max((~is_member).sum(), 1)
    return float(alike[is_member].mean() - elsewhere), f"{column.name} {words}"
