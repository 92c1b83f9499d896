"""Novelty detection: learn what is normal from clean data, then judge rows that come later."""

import numpy as np

from isoforest import IsolationForest

rng = np.random.default_rng(0)


def two_blobs(n: int) -> np.ndarray:
    return rng.normal(scale=0.3, size=(n, 2)) + np.where(np.arange(n)[:, None] % 2, 2, -2)


forest = IsolationForest(random_state=0).fit(two_blobs(200))

regular, scattered = two_blobs(40), rng.uniform(-4, 4, size=(20, 2))
false_alarms = np.count_nonzero(forest.predict(regular) == -1)
caught = np.count_nonzero(forest.predict(scattered) == -1)
print(f"false alarms: {false_alarms} of 40 regular points")
print(f"caught: {caught} of 20 scattered points")
