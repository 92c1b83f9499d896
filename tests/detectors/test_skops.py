"""The detectors in skops, which is MLflow's default format."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import isoforest
from isoforest.proximity import UnsupervisedForest

skops = pytest.importorskip("skops.io")

NAMES = "ThreeSigma IndependentGaussian MultivariateGaussian Mahalanobis ChiSquare PCAOutliers"
NAMES += " LocalOutliers DBSCANOutliers MissingImportant StreamingDetector ProximityOutliers"


def carried(model):
    data = skops.dumps(model)
    return skops.loads(data, trusted=skops.get_untrusted_types(data=data))


@pytest.mark.parametrize("name", NAMES.split())
def test_a_detector_keeps_its_scores(name, rng):
    X, new = rng.normal(9, 1, (2, 60, 3))
    detector = getattr(isoforest, name)().fit(X, X[:, 0] > 9)
    assert_array_equal(carried(detector).decision_function(new), detector.decision_function(new))


@pytest.mark.parametrize("forest", [None, UnsupervisedForest()])
@pytest.mark.parametrize("labels", [None, ["a", "b", None] * 20])
def test_proximity_keeps_its_forest_and_labels(forest, labels, rng):
    X, new = 1e9 + rng.normal(size=(2, 60, 3))
    found = isoforest.ProximityOutliers(forest).fit(X, labels)
    assert_array_equal(carried(found).anomaly_score(new, labels), found.anomaly_score(new, labels))


def test_a_stream_goes_on(rng):
    X, new = rng.normal(size=(2, 100, 3))
    detector = isoforest.StreamingDetector(window_size=16).fit(X)
    copy = carried(detector)
    assert_array_equal(*(each.partial_fit(new).p_values(X) for each in (copy, detector)))
    assert copy.score_one(np.zeros(3)) == detector.score_one(np.zeros(3))
