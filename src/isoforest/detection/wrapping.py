"""Lets a detector that was fitted on a matrix score a table."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest.model.checks import Range, Tail
from isoforest.model.columns import NumberColumn
from isoforest.model.encoding import Encoded, Encoding
from isoforest.model.forest import Forest
from isoforest.model.kinds import fitted_of
from isoforest.model.table import TableModel


def wrap_detector(source: Any, columns: Sequence[str] | None = None) -> TableModel:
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
    method = "forest" if isinstance(fitted.model, Forest) else "auto"
    return TableModel(method, _Numbers(names), fitted.model, 0.0, fitted.threshold)


class _Numbers(Encoding):
    """Passes numbers on as they are. A cell that is no number counts as infinite."""

    def __init__(self, names: Sequence[str]) -> None:
        ends = Tail(-np.inf, 1.0, 0.0), Tail(np.inf, 1.0, 0.0)
        checks = [Range(k, *ends, (np.nan, np.nan), blank_share=np.nan) for k in range(len(names))]
        super().__init__([NumberColumn(name) for name in names], checks, len(names), 0)

    def encode(self, values: NDArray[np.float64], *, surprises: bool = False) -> Encoded:
        largest = sys.float_info.max  # which detectors take infinity for
        return super().encode(values.clip(-largest, largest), surprises=surprises)

    def encode_one(self, values: list[float]) -> tuple[NDArray[np.float64], float]:
        return np.array(values), 0.0

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ([column.name for column in self.columns],)
