"""Find the person whose measurements are each ordinary, but do not go together."""

import numpy as np

from isoforest import Mahalanobis, ThreeSigma

rng = np.random.default_rng(1)

# Schoolchildren: the older are taller, and the taller are heavier.
age = rng.uniform(6, 16, 300)
height = 80 + 5.8 * age + rng.normal(0, 4, 300)
weight = 0.75 * height - 68 + rng.normal(0, 3, 300)
children = np.column_stack([height, weight, age])
TALL_AND_LIGHT, TALL_FOR_AGE = 100, 200
children[TALL_AND_LIGHT] = 165, 30, 14.5
children[TALL_FOR_AGE] = 160, 52, 7.5


def show_flagged(title: str, X: np.ndarray) -> list[int]:
    detector = Mahalanobis().fit(X)
    distances = detector.anomaly_score(X)
    rows = np.flatnonzero(detector.predict(X) == -1).tolist()
    print(f"{title} (cut at distance {detector.threshold_:.1f}):")
    for row in rows:
        cm, kg, years = children[row]
        print(f"  row {row}: {cm:.0f} cm, {kg:.0f} kg, age {years:.1f}: {distances[row]:.1f}")
    return rows


one_at_a_time = np.flatnonzero(ThreeSigma().fit_predict(children) == -1).tolist()
print("Beyond three sigma in any one column:", one_at_a_time or "nobody")
by_two = show_flagged("Height and weight", children[:, :2])
by_three = show_flagged("Height, weight and age", children)

assert not one_at_a_time
assert by_two == [TALL_AND_LIGHT]
assert by_three == [TALL_AND_LIGHT, TALL_FOR_AGE]
