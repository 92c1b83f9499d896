"""The Isolation Forest estimator."""

from isoforest.forest.estimator import IsolationForest

__all__ = ["IsolationForest"]
