"""Find the strange rows in data, and say why.

Names load on first use, so that a service which only scores never imports scikit-learn.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "AutoDetector": "detectors.auto.estimator",
    "ChiSquare": "detectors.chi_square",
    "DBSCANOutliers": "detectors.dbscan",
    "IndependentGaussian": "detectors.gaussian",
    "IsolationForest": "forest",
    "LocalOutliers": "detectors.local",
    "Mahalanobis": "detectors.mahalanobis",
    "MissingImportant": "detectors.missing",
    "MultivariateGaussian": "detectors.gaussian",
    "PCAOutliers": "detectors.pca",
    "ProximityOutliers": "proximity.estimator",
    "Scorer": "model.scorer",
    "StreamingDetector": "detectors.streaming",
    "TableDetector": "detection.estimator",
    "ThreeSigma": "detectors.three_sigma",
    "detect": "detection",
    "export_c": "model.export_c",
    "export_onnx": "model.export_onnx",
    "export_sql": "model.export_sql",
    "get_include": "_config",
    "load": "loading",
    "show_config": "_config",
    "windows": "timeseries.windows",
}
_SUBMODULES = ("plots", "proximity", "spark")

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*_HOMES, *_SUBMODULES]
