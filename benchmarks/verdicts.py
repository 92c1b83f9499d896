"""Learning from verdicts, beside coniferest: `python benchmarks/verdicts.py [review labels speed]`.

A detector is fitted on half of a labelled set. Ten times over, a reviewer judges the five strangest
rows not yet seen, and the detector learns. "Found" is the share of the findable anomalies among
those 50 rows, and average precision (AP) and F1 are of the other half. The sets are the .npz files
in ../shared/data/dev, or in $SETS. The constants were chosen on every second one.
"""

import os
import sys
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from coniferest.aadforest import AADForest
from coniferest.label import Label
from coniferest.pineforest import PineForest
from harness import SHARED, duration, in_turns, print_machine, print_table, ratio
from sklearn.metrics import average_precision_score, f1_score

from isoforest import AutoDetector, IsolationForest

ROUNDS, ROWS_A_ROUND, MOST_ROWS, MOST_COLUMNS = 10, 5, 6000, 200
OURS = {kind.__name__: kind for kind in (IsolationForest, AutoDetector) if hasattr(kind, "learn")}


class Conifer:
    """One of coniferest's forests, with our methods."""

    def __init__(self, kind: type, random_state: int) -> None:
        self.forest = kind(random_seed=random_state, n_jobs=1)

    def fit(self, X: np.ndarray) -> "Conifer":
        self.X = X
        self.forest.fit(X)
        return self

    def learn(self, X: np.ndarray, real: np.ndarray) -> None:
        self.forest.fit_known(self.X, X, np.where(real, Label.ANOMALY, Label.REGULAR))

    def anomaly_score(self, X: np.ndarray) -> np.ndarray:
        return -self.forest.score_samples(X)


PEERS = {kind.__name__: partial(Conifer, kind) for kind in (AADForest, PineForest)}


def labelled_sets() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for path in sorted(Path(os.environ.get("SETS", SHARED / "data/dev")).glob("*.npz")):
        with np.load(path) as data:
            rows = np.random.default_rng(0).permutation(len(data["y"]))[:MOST_ROWS]
            X, y = np.ascontiguousarray(data["X"][rows, :MOST_COLUMNS], "f8"), data["y"][rows] > 0
        if len(y) >= 300 and min(half.sum() for half in np.array_split(y, 2)) >= 3:
            yield X, y


def judge(detector: Any, X: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    f1 = f1_score(y, detector.predict(X) < 0) if hasattr(detector, "predict") else np.nan
    return average_precision_score(y, detector.anomaly_score(X)), f1


def reviewed(
    kind: Callable[..., Any], X: np.ndarray, y: np.ndarray, wrong: float | None
) -> tuple[float, ...]:
    """Return found, AP and F1, when the share `wrong` of verdicts is wrong. None gives none."""
    (X, new_X), (y, new_y) = np.array_split(X, 2), np.array_split(y, 2)
    said = y ^ (np.random.default_rng(1).random(len(y)) < (wrong or 0))
    detector, seen = kind(random_state=0).fit(X), np.zeros(0, int)
    for _ in range(ROUNDS):
        scores = detector.anomaly_score(X)
        scores[seen] = -np.inf
        seen = np.r_[seen, np.argsort(-scores, kind="stable")[:ROWS_A_ROUND]]
        if wrong is not None:
            detector.learn(X[seen], said[seen])
    return y[seen].sum() / min(len(seen), y.sum()), *judge(detector, new_X, new_y)


def review() -> None:
    sets = list(labelled_sets())

    def rows() -> Iterator[list[str]]:
        for name, kind in (OURS | PEERS).items():
            none = np.array([reviewed(kind, X, y, None) for X, y in sets])
            for label, wrong in {"none": None, "right": 0.0, "a tenth wrong": 0.1}.items():
                runs = (
                    none if wrong is None else np.array([reviewed(kind, *s, wrong) for s in sets])
                )
                (found, precision, f1), unseen = runs.mean(axis=0), runs[1::2].mean(axis=0)
                yield [
                    name,
                    label,
                    *(f"{figure:.3f}".replace("nan", "") for figure in (found, precision, f1)),
                    f"{unseen[0]:.3f}, {unseen[1]:.3f}",
                    "" if wrong is None else f"{np.sum(runs[:, 1] >= none[:, 1])} of {len(sets)}",
                ]

    header = ["found", "AP", "F1", "found, AP on the sets not tuned on", "AP no worse than none"]
    print_table(["detector", "50 verdicts", *header], rows())


def labels() -> None:
    sets = [(X, y) for X, y in labelled_sets() if len(y) == MOST_ROWS]
    half, counts = MOST_ROWS // 2, (0, 100, 300, 1000, 3000)

    def cell(kind: Callable[..., Any], n: int) -> str:
        def learned(X: np.ndarray, y: np.ndarray) -> tuple[float, float]:
            detector = kind(random_state=0).fit(X[:half]).learn(X[:n], y[:n])
            return judge(detector, X[half:], y[half:])

        return "{:.3f}, {:.3f}".format(*np.mean([learned(X, y) for X, y in sets], axis=0))

    rows = ([name, *(cell(kind, n) for n in counts)] for name, kind in OURS.items())
    print_table([f"AP, F1 on {len(sets)} sets, by random rows labelled", *map(str, counts)], rows)


def speed() -> None:
    X = np.random.default_rng(0).normal(size=(100_000, 10))
    fitted_on, real = X[: MOST_ROWS // 2], X[:, 0] > 1
    peer = PEERS["AADForest"](random_state=0).fit(fitted_on)

    def row(name: str) -> list[str]:
        before = OURS[name](random_state=0).fit(fitted_on)
        after, seen = deepcopy(before), before.top(fitted_on, 50)
        learning = (partial(each.learn, X[seen], real[seen]) for each in (after, peer))
        ours, theirs = in_turns(learning)
        plain, learned = in_turns(partial(each.anomaly_score, X) for each in (before, after))
        (many,) = in_turns([partial(after.learn, X[:5000], real[:5000])])
        against = f"{duration(theirs)} ({ratio(theirs, ours)})"
        return [name, duration(ours), against, duration(many), f"{learned / plain:.2f}"]

    header = ["learn 50", "AADForest", "learn 5,000", "time to score after 50, against before"]
    print_table(["detector", *header], map(row, OURS))


if __name__ == "__main__":
    print_machine()
    parts = {part.__name__: part for part in (review, labels, speed)}
    for name in sys.argv[1:] or parts:
        parts[name]()
