"""`detect`, and the steps it is made of, for callers that read and write batches themselves."""

from isoforest.detection.fitting import fit_table, sample_size
from isoforest.detection.methods import METHODS
from isoforest.detection.result import Result, detect
from isoforest.detection.scan import Scan, TopRow
from isoforest.detection.scoring import Scored, score_batch
from isoforest.detection.wrapping import wrap_detector

__all__ = [
    "METHODS",
    "Result",
    "Scan",
    "Scored",
    "TopRow",
    "detect",
    "fit_table",
    "sample_size",
    "score_batch",
    "wrap_detector",
]
