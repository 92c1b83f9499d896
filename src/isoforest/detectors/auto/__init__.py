"""The recommended detector. docs/auto.md explains the method."""

from isoforest.detectors.auto.estimator import AutoDetector

__all__ = ["AutoDetector"]
