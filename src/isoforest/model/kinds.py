"""What a model file can hold, and the part of each kind that scoring needs."""

import os
from importlib import import_module
from math import isfinite
from typing import Any, NamedTuple

from isoforest.model.calibration import Calibration
from isoforest.model.file import read_file, refusing

TABLE = "TableModel"
# Each estimator that can be saved, with the module and the class of its `model_`.
KINDS = {
    "IsolationForest": ("forest", "Forest"),
    "AutoDetector": ("auto", "AutoModel"),
    "StreamingDetector": ("forest", "Forest"),
}


class Fitted(NamedTuple):
    """All that it takes to score and flag rows."""

    model: Any  # a Forest, an AutoModel or a TableModel
    threshold: float
    columns: tuple[str, ...] | None  # None for a model fitted on columns without names
    calibration: Calibration | None = None

    @property
    def is_table(self) -> bool:
        return hasattr(self.model, "encoding")


def fitted_of(source: Any) -> Fitted:
    """Return the scoring part of a model file, a fitted estimator or a table model."""
    if isinstance(source, Fitted):
        return source
    if isinstance(source, str | os.PathLike):
        kind, state = read_file(source)
        with refusing(source):
            return fitted_from_state(kind, state)
    if hasattr(source, "encoding") and hasattr(source, "detector"):
        return Fitted(source, source.threshold, tuple(source.columns), source.ordinary)
    if not any(base.__name__ in KINDS for base in type(source).__mro__) or (
        not hasattr(source, "save")
    ):
        raise TypeError(
            f"expected a path, a table model or isoforest's {' or '.join(KINDS)}, "
            f"not {type(source).__module__}.{type(source).__name__}"
        )
    if not hasattr(source, "threshold_"):
        raise ValueError(f"this {type(source).__name__} is not fitted yet")
    names = getattr(source, "feature_names_in_", None)
    columns = None if names is None else tuple(names)
    return Fitted(source.model_, float(source.threshold_), columns, source.calibration_)


def fitted_from_state(kind: str, state: dict[str, Any]) -> Fitted:
    """Rebuild the scoring part of a file's state, importing only the model that it holds."""
    if kind == TABLE:
        return fitted_of(_model_type("table", TABLE).from_state(state))
    if kind not in KINDS:
        raise ValueError(f"it holds a {kind!r}, which this isoforest does not know: upgrade it")
    model = _model_type(*KINDS[kind]).from_state(state["model"])
    threshold, names = state["threshold"], state["columns"]
    if type(threshold) is not float or not isfinite(threshold):
        raise ValueError("its threshold is not a finite number")
    calibration = state["calibration"] and Calibration.from_state(state["calibration"])
    if names is None:
        return Fitted(model, threshold, None, calibration)
    if type(names) is not list or len(names) != model.n_features or {*map(type, names)} != {str}:
        raise ValueError("its column names do not match its model")
    return Fitted(model, threshold, tuple(names), calibration)


def _model_type(module: str, name: str) -> Any:
    return getattr(import_module(f"isoforest.model.{module}"), name)
