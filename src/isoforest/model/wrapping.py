"""Lets a detector that was fitted on a matrix score and explain a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from isoforest.checks.range import AsIs
from isoforest.columns.column import NumberColumn
from isoforest.model.encoding import Encoding
from isoforest.model.forest import Forest
from isoforest.model.kinds import fitted_of
from isoforest.model.table import Reading, TableModel


def as_table_model(source: Any, columns: Sequence[str] | None = None) -> TableModel:
    """Return a model file, a fitted estimator or a table model as a table model.

    A detector that was fitted without names takes the table's `columns` in order, or x0, x1, ...
    """
    fitted = fitted_of(source)
    if fitted.is_table:
        return fitted.model
    width = fitted.model.n_features
    names = fitted.columns or columns or [f"x{i}" for i in range(width)]
    if len(names) != width:
        raise ValueError(
            f"the model was fitted on {width} column{'s' * (width > 1)} without names, "
            f"so the table must have just those, but it has {len(names)}"
        )
    checks = [AsIs(column=k, usual=np.full((2, 1), np.nan)) for k in range(width)]
    return TableModel(
        "forest" if isinstance(fitted.model, Forest) else "auto",
        Encoding([*map(NumberColumn, names)], checks, width),
        fitted.model,
        0.0,
        fitted.threshold,
        tuple(Reading(name, "number", "the detector takes numbers") for name in names),
        ordinary=fitted.calibration,
        fitted=fitted.calibration,
    )
