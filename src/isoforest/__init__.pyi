# The names that __init__.py loads on first use, for editors, type encodings and the API reference.

from isoforest import plots as plots
from isoforest import proximity as proximity
from isoforest import spark as spark
from isoforest._config import get_include as get_include
from isoforest._config import show_config as show_config
from isoforest.detection import detect as detect
from isoforest.detection.estimator import TableDetector as TableDetector
from isoforest.detectors.auto.estimator import AutoDetector as AutoDetector
from isoforest.detectors.chi_square import ChiSquare as ChiSquare
from isoforest.detectors.dbscan import DBSCANOutliers as DBSCANOutliers
from isoforest.detectors.gaussian import IndependentGaussian as IndependentGaussian
from isoforest.detectors.gaussian import MultivariateGaussian as MultivariateGaussian
from isoforest.detectors.local import LocalOutliers as LocalOutliers
from isoforest.detectors.mahalanobis import Mahalanobis as Mahalanobis
from isoforest.detectors.missing import MissingImportant as MissingImportant
from isoforest.detectors.pca import PCAOutliers as PCAOutliers
from isoforest.detectors.streaming import StreamingDetector as StreamingDetector
from isoforest.detectors.three_sigma import ThreeSigma as ThreeSigma
from isoforest.forest import IsolationForest as IsolationForest
from isoforest.loading import load as load
from isoforest.model.export_c import export_c as export_c
from isoforest.model.export_onnx import export_onnx as export_onnx
from isoforest.model.export_sql import export_sql as export_sql
from isoforest.model.scorer import Scorer as Scorer
from isoforest.proximity.estimator import ProximityOutliers as ProximityOutliers
from isoforest.timeseries.windows import windows as windows

__version__: str
