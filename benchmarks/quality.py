"""How often each detector is right: `python benchmarks/quality.py [--each] [NAME ...]`.

Each detector, with its defaults, is fitted without labels on each labelled set in
../shared/data/dev (from ADBench), and scores the same rows. A set is cut to 100,000 random rows,
and loses its constant columns. A figure is the mean over the sets.
"""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from harness import SHARED, print_table
from sklearn import ensemble
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

import isoforest

MOST_ROWS = 100_000
NEIGHBOUR_ROWS = 20_000  # the neighbour methods take time quadratic in the rows
FOLDER = SHARED / "data" / "dev"
Method = Callable[[Any], tuple[Any, Any]]  # from rows to their scores and flags


def estimator(kind: Any, **options: Any) -> Method:
    def run(X: Any) -> tuple[Any, Any]:
        detector = kind(**options)
        if "random_state" in detector.get_params():
            detector.set_params(random_state=0)
        margins = detector.fit(X).decision_function(X)
        return -margins, margins < 0

    return run


def detect(X: Any) -> tuple[Any, Any]:
    result = isoforest.detect(X)
    return result.scores, result.is_outlier


def chi_square(X: Any) -> tuple[Any, Any]:
    """It needs positive means, so a column with negative values is moved up to start at 0."""
    return estimator(isoforest.ChiSquare)(X - np.minimum(X.min(axis=0), 0))


def pyod(name: str, X: Any) -> tuple[Any, Any]:
    detector = getattr(import_module(f"pyod.models.{name.lower()}"), name)().fit(X)
    return detector.decision_scores_, detector.labels_


METHODS: dict[str, Method] = {
    "AutoDetector": estimator(isoforest.AutoDetector),
    "detect": detect,
    "IsolationForest": estimator(isoforest.IsolationForest),
    "gap": estimator(isoforest.IsolationForest, split="gap"),
    "oblique": estimator(isoforest.IsolationForest, split="oblique"),
    "ThreeSigma": estimator(isoforest.ThreeSigma),
    "IndependentGaussian": estimator(isoforest.IndependentGaussian),
    "MultivariateGaussian": estimator(isoforest.MultivariateGaussian),
    "Mahalanobis": estimator(isoforest.Mahalanobis),
    "ChiSquare": chi_square,
    "PCAOutliers": estimator(isoforest.PCAOutliers),
    "LocalOutliers": estimator(isoforest.LocalOutliers),
    "DBSCANOutliers": estimator(isoforest.DBSCANOutliers),
    "scikit-learn": estimator(ensemble.IsolationForest),
    **{name: partial(pyod, name) for name in ("KNN", "ECOD", "COPOD")},
}
NEIGHBOUR_METHODS = {"LocalOutliers", "DBSCANOutliers", "KNN"}
TITLES = {
    "gap": 'IsolationForest(split="gap")',
    "oblique": 'IsolationForest(split="oblique")',
    "scikit-learn": "scikit-learn's IsolationForest",
    **{name: f"PyOD's {name}" for name in ("KNN", "ECOD", "COPOD")},
}


def labelled_sets(most_rows: int) -> Iterator[tuple[str, Any, Any]]:
    for path in sorted(FOLDER.glob("*.npz")):
        with np.load(path) as data:
            rows = np.random.default_rng(0).permutation(len(data["y"]))[:most_rows]
            X, y = data["X"][rows].astype(np.float64), data["y"][rows]
        yield path.stem, X[:, np.ptp(X, axis=0) > 0], y


def measure(names: list[str], each: bool) -> Iterator[list[str]]:
    for name in names:
        sampled = name in NEIGHBOUR_METHODS
        figures = {}
        for data, X, y in labelled_sets(NEIGHBOUR_ROWS if sampled else MOST_ROWS):
            scores, flags = METHODS[name](X)
            ranking = roc_auc_score(y, scores), average_precision_score(y, scores)
            figures[data] = [*ranking, f1_score(y, flags), np.mean(flags)]
        title = TITLES.get(name, name) + (" *" if sampled else "")
        lines = {f"{title} on {data}": figures[data] for data in figures if each}
        lines[title] = list(np.mean(list(figures.values()), axis=0))
        for line, (*measures, share) in lines.items():
            yield [line, *(f"{figure:.3f}" for figure in measures), f"{share:.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"among {', '.join(METHODS)}")
    parser.add_argument("--each", action="store_true", help="also print each set's figures")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(METHODS):
        parser.error(f"no such detector: {', '.join(sorted(unknown))}")
    if not any(FOLDER.glob("*.npz")):
        sys.exit(f"No labelled sets: put ADBench's .npz files, with arrays X and y, in {FOLDER}")

    names = arguments.names or list(METHODS)
    warnings.filterwarnings("ignore", message=".*form a tight group")
    header = ["detector", "ROC AUC", "average precision", "F1", "flagged"]
    print_table(header, measure(names, arguments.each))
    if NEIGHBOUR_METHODS & set(names):
        print(f"\n* on at most {NEIGHBOUR_ROWS:,} random rows of each set")


if __name__ == "__main__":
    main()
