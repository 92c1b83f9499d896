"""Draw the pictures in docs/images: python docs/make_images.py"""

import io
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot
from PIL import Image
from sklearn.datasets import load_wine, make_blobs, make_moons

from isoforest import AutoDetector, IsolationForest, plots

IMAGES = Path(__file__).parent / "images"


def save(figure, name, dpi=100):
    """Save a figure with a small palette, which takes a third of the bytes."""
    drawn = io.BytesIO()
    figure.savefig(drawn, dpi=dpi)
    image = Image.open(drawn).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    image.save(IMAGES / f"{name}.png", optimize=True)


def side_by_side(height=4.0, widths=(1, 1)):
    return pyplot.subplots(
        1, len(widths), figsize=(10.5, height), width_ratios=widths, layout="constrained"
    )


def pumps():
    """Return readings from 30 sensors on pumps that run in three ways, with 45 faults."""
    rng = np.random.default_rng(0)
    states, _ = make_blobs(3000, centers=[(-2.5, -1), (2.5, -1.5), (0.5, 3)], random_state=0)
    readings = states @ rng.normal(size=(2, 30)) + 2 * rng.normal(size=(3000, 30))
    readings /= readings.std(axis=0)
    for sensor, count in enumerate([14, 11, 9, 7, 4]):
        faulty = rng.choice(3000, count, replace=False)
        size = 4 + rng.exponential(2, count)
        for step, share in enumerate([1, 0.65, 0.6]):  # a fault also upsets two other sensors
            readings[faulty, (sensor + step) % 5] += share * size
    named = ["pressure", "vibration", "current", "flow", "noise"]
    table = pd.DataFrame(readings, columns=named + [f"sensor {j}" for j in range(6, 31)])
    table[named] = table[named] * [12, 0.4, 1.5, 8, 2] + [140, 3, 21, 60, 70]
    return table


def draw_readme(table, detector):
    figure, (left, right) = side_by_side(4.4, (1.4, 1))
    scores = detector.anomaly_score(table)
    parts = detector.explain(table)
    plots.outlier_map(table, scores, detector.threshold_, contributions=parts, ax=left)
    left.set_title("3,000 rows of 30 columns", color="#26303b", size=10, weight="bold")
    plots.contributions(detector, table, ax=right)
    save(figure, "readme", dpi=140)


def draw_scores(table, detector):
    figure = pyplot.figure(figsize=(10.5, 4.2), layout="constrained")
    flags = detector.predict(table)
    left, right = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2, projection="3d")
    plots.score_histogram(detector.anomaly_score(table), detector.threshold_, ax=left)
    plots.scatter(table, flags, ax=right)
    save(figure, "scores")


def draw_distributions():
    wine = load_wine(as_frame=True).data
    flags = AutoDetector(contamination=0.03, random_state=0).fit_predict(wine)
    save(plots.distributions(wine, flags, features=range(6)), "distributions")


def draw_forest():
    rng = np.random.default_rng(0)
    centres = [(-2, -2), (2, 2), (5, -3)]
    X, _ = make_blobs(
        [200, 200, 20], centers=centres, cluster_std=[0.6, 0.6, 0.05], shuffle=False, random_state=0
    )
    X = np.vstack([X, [-4, 4]])
    new = np.vstack([rng.normal(2, 0.6, (8, 2)), rng.uniform(-4, 5, (8, 2))])
    forest = IsolationForest(random_state=0).fit(X)
    figure, (left, right) = side_by_side(widths=(1.2, 1))
    plots.score_contours(forest, X, new=new, ax=left)
    plots.height_limits(forest, X, rows=[420, 400], ax=right)
    save(figure, "forest")


def draw_dbscan():
    X, _ = make_moons(400, noise=0.09, random_state=0)
    save(plots.dbscan_grid(X, eps=[0.15, 0.2, 0.3], min_samples=[4, 10]), "dbscan")


def main():
    table = pumps()
    detector = AutoDetector(contamination=0.015, random_state=0).fit(table)
    draw_readme(table, detector)
    draw_scores(table, detector)
    draw_distributions()
    draw_forest()
    draw_dbscan()


if __name__ == "__main__":
    main()
