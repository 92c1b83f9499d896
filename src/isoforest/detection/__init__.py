"""`detect`: fitting a table model, and summing up what it finds."""

from isoforest.detection.api import detect
from isoforest.detection.problems import Problem
from isoforest.detection.result import Result

__all__ = ["Problem", "Result", "detect"]
