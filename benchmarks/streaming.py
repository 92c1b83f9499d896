"""StreamingDetector beside River's HalfSpaceTrees, each with its defaults, one event at a time.

Every event is scored and then learned, as a dict, in the order of its data set. HalfSpaceTrees
needs to be told each column's range, so both get columns already scaled to [0, 1], and the scaling
is not timed. The AUC leaves out the first `WARM_UP` events.

    python benchmarks/streaming.py [SEEDS]
"""

import sys
import time

import numpy as np
from harness import SHARED, duration, print_machine, print_table, ratio
from river.anomaly import HalfSpaceTrees
from sklearn.metrics import roc_auc_score

from isoforest import StreamingDetector

WARM_UP = 250  # HalfSpaceTrees scores nothing in its first window
TURN = 5000  # events; the two take turns, so that a slow spell of the machine falls on both
N_EVENTS, N_COLUMNS = 50_000, 6


def drifting(kind):
    """Three clusters that move, and 1% of events pushed 4 to 8 deviations off in any direction."""
    rng = np.random.default_rng(0)
    progress = np.linspace(0, 1, N_EVENTS, endpoint=False)
    layouts = rng.normal(0, 3, (5, 3, N_COLUMNS))[:, rng.integers(0, 3, N_EVENTS)]
    if kind == "gradual":
        X = layouts[0] + progress[:, None] * (layouts[1] - layouts[0])
    else:
        X = layouts[(progress * 5).astype(int) * (kind == "abrupt"), np.arange(N_EVENTS)]
    X = X + rng.normal(size=X.shape)
    y = rng.random(N_EVENTS) < (0.002 if kind == "bursts" else 0.01)
    push = rng.normal(size=X.shape)
    push *= rng.uniform(4, 8, (N_EVENTS, 1)) / np.linalg.norm(push, axis=1, keepdims=True)
    X[y] += push[y]
    if kind == "bursts":  # 400 events in a row, all alike
        for start in range(5_000, N_EVENTS, 9_100):
            X[start : start + 400] = X[start] + push[start] + rng.normal(0, 0.3, (400, N_COLUMNS))
            y[start : start + 400] = True
    return X, y


def streams():
    for name in ("shuttle", "smtp", "cover"):
        if (path := SHARED / "data" / "dev" / f"{name}.npz").exists():
            with np.load(path) as data:
                yield name, data["X"].astype(float), data["y"]
    yield "gradual drift", *drifting("gradual")
    yield "four abrupt changes", *drifting("abrupt")
    yield "bursts of anomalies", *drifting("bursts")


def run(detectors, events, y):
    """Return each detector's CPU seconds for an event, and its AUC."""
    seconds, scores = np.zeros(len(detectors)), [[] for _ in detectors]
    for first in range(0, len(events), TURN):
        turn = events[first : first + TURN]
        for i, detector in enumerate(detectors):
            found, start = scores[i], time.process_time()
            for event in turn:
                found.append(detector.score_one(event))
                detector.learn_one(event)
            seconds[i] += time.process_time() - start
    aucs = [roc_auc_score(y[WARM_UP:], found[WARM_UP:]) for found in scores]
    return np.c_[seconds / len(events), aucs]


def compare(name, X, y, seeds):
    names = [f"x{i}" for i in range(X.shape[1])]
    scaled = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    events = [dict(zip(names, row, strict=True)) for row in scaled.tolist()]
    pairs = ((StreamingDetector(random_state=s), HalfSpaceTrees(seed=s)) for s in seeds)
    ours, river = np.mean([run(pair, events, y) for pair in pairs], axis=0)
    times = duration(ours[0]), duration(river[0]), ratio(river[0], ours[0])
    return name, f"{len(X):,} x {len(names)}", *times, f"{ours[1]:.3f}", f"{river[1]:.3f}"


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 3)
    print_machine()
    print_table(
        ["stream", "size", "ours, an event", "River", "faster", "our AUC", "River's AUC"],
        (compare(*stream, seeds) for stream in streams()),
    )
