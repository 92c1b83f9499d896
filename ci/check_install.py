"""Uses an installed isoforest once in each main way, with only its core dependencies."""

import tempfile
from pathlib import Path

import numpy as np

import isoforest

SOURCE = Path(__file__).resolve().parents[1] / "src" / "isoforest"
INSTALLED = Path(isoforest.__file__).resolve().parent

isoforest.show_config()
assert INSTALLED != SOURCE, "this is the checkout, not an installed package"
for pattern in ("*.py", "*.pyi", "*.pxd", "py.typed", "include/*/*", "templates/*"):
    for file in SOURCE.rglob(pattern):
        assert (INSTALLED / file.relative_to(SOURCE)).is_file(), f"{file.name} is not installed"

X = np.random.default_rng(0).normal(size=(2000, 5))
X[7] = 9

for detector in (isoforest.IsolationForest(random_state=0), isoforest.AutoDetector(random_state=0)):
    scores = detector.fit(X).anomaly_score(X)
    assert scores.argmax() == 7
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.isf")
        detector.save(path)
        assert np.array_equal(isoforest.Scorer(path).score(X), scores)
        isoforest.export_c(detector, folder)

assert isoforest.ProximityOutliers(random_state=0).fit(X).outlier_scores_.argmax() == 7
assert isoforest.detect(X).scores.argmax() == 7
