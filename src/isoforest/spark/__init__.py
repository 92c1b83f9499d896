"""Fitting and scoring on a Spark DataFrame, with the models that `detect` and `save` make."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from isoforest.spark.frames import fit, score

if TYPE_CHECKING:
    from isoforest.spark.ml import IsolationForestEstimator, IsolationForestModel

__all__ = ["IsolationForestEstimator", "IsolationForestModel", "fit", "score"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.ml"), name)  # which workers should not wait for
