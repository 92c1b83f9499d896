"""AutoDetector on generated data: `python benchmarks/auto.py [finding floods reasons clean speed]`.

The peer is scikit-learn's IsolationForest. Everything runs on one thread.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from harness import best_time, duration, print_machine, print_table, ratio
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from isoforest import AutoDetector

ROWS, SEEDS = 5000, range(5)
Rows = Iterator[list[object]]


def fitted(X: Any, seed: int = 0) -> AutoDetector:
    return AutoDetector(random_state=seed).fit(X)


def signs(rng: np.random.Generator, *shape: int) -> Any:
    return rng.choice([-1, 1], shape)


def far_in_two_columns(rng: np.random.Generator) -> tuple[Any, Any]:
    """2% of rows lie 4 to 6 sigma from the centre of the plane of two columns."""
    X, y = rng.normal(size=(ROWS, 52)), np.arange(ROWS) < 0.02 * ROWS
    angles = rng.uniform(0, 2 * np.pi, y.sum())
    X[y, :2] = rng.uniform(4, 6, (y.sum(), 1)) * np.c_[np.cos(angles), np.sin(angles)]
    return X, y


def broken_pair(rng: np.random.Generator, n_columns: int = 52) -> tuple[Any, Any]:
    """Two columns correlate at 0.95; in 2% of rows, 1 to 2 sigma out, they have opposite signs."""
    X, y = rng.normal(size=(ROWS, n_columns)), np.arange(ROWS) < 0.02 * ROWS
    X[y, 0] = rng.uniform(1, 2, y.sum()) * signs(rng, y.sum())
    X[:, 1] = np.where(y, -0.95, 0.95) * X[:, 0] + 0.31 * X[:, 1]
    return X, y


def flood(rng: np.random.Generator, share: float, n_columns: int = 10) -> tuple[Any, Any]:
    """A cluster a fifth as wide as the other rows, 6 sigma from them in a random direction."""
    X, y = rng.normal(size=(ROWS, n_columns)), np.arange(ROWS) < share * ROWS
    direction = rng.normal(size=n_columns)
    X[y] = 0.2 * X[y] + 6 * direction / np.linalg.norm(direction)
    return X, y


def flood_in_one_column(rng: np.random.Generator) -> tuple[Any, Any]:
    X, y = rng.normal(size=(ROWS, 50)), np.arange(ROWS) < 0.1 * ROWS
    X[y, 0] = 0.2 * X[y, 0] + 6
    return X, y


def finding() -> Rows:
    yield ["anomalies", "target AUC", "AUC", "peer's AUC", "of them flagged"]
    cases: list[tuple[str, float, Callable[..., tuple[Any, Any]]]] = [
        ("2% at 4 to 6 sigma in 2 of 52 columns", 0.92, far_in_two_columns),
        ("a broken correlation in 2 of 52 columns", 0.95, broken_pair),
        ("a cluster of 10%, tight in 1 of 50 columns", 0.98, flood_in_one_column),
    ]
    for share in (0.05, 0.1, 0.15):
        for width in (2, 10, 50):
            make = partial(flood, share=share, n_columns=width)
            cases.append((f"a tight cluster of {share:.0%}, {width} columns", 0.98, make))
    for name, target, make_case in cases:
        figures = []
        for seed in SEEDS:
            X, y = make_case(np.random.default_rng(seed))
            ours, theirs = fitted(X, seed), IsolationForest(random_state=seed).fit(X)
            aucs = [roc_auc_score(y, -each.score_samples(X)) for each in (ours, theirs)]
            figures.append([*aucs, np.mean(ours.predict(X[y]) == -1)])
        auc, peer, found = np.mean(figures, axis=0)
        yield [name, target, f"{auc:.3f}", f"{peer:.3f}", f"{found:.0%}"]


def floods() -> Rows:
    yield ["flood", "AUC", "peer's AUC", "of it in groups_", "flagged after a quiet period"]
    for share in (0.2, 0.3, 0.4, 0.9):
        figures = []
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            X, y = flood(rng, share)
            ours, theirs = fitted(X, seed), IsolationForest(random_state=seed).fit(X)
            aucs = [roc_auc_score(y, -each.score_samples(X)) for each in (ours, theirs)]
            reported = sum(y[group.rows].sum() for group in ours.groups_) / y.sum()
            later = fitted(rng.normal(size=X.shape), seed).predict(X[y]) == -1
            figures.append([*aucs, reported, later.mean()])
        auc, peer, *shares = np.mean(figures, axis=0)
        yield [f"{share:.0%} of rows", f"{auc:.3f}", f"{peer:.3f}", *(f"{s:.0%}" for s in shares)]


def reasons() -> Rows:
    yield ["planted among 20 columns", "target", "rows explained rightly"]
    single, pair = [], []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        X, columns = rng.normal(size=(ROWS, 20)), rng.integers(20, size=100)
        X[np.arange(100), columns] = rng.uniform(4, 6, 100) * signs(rng, 100)
        single.append(fitted(X, seed).explain(X[:100]).argmax(axis=1) == columns)
        X, y = broken_pair(rng, 20)
        first = np.argsort(-fitted(X, seed).explain(X[y]))[:, :3]
        pair.append((first < 2).sum(axis=1) == 2)
    yield ["a value at 4 to 6 sigma is named first", "95%", f"{np.mean(single):.1%}"]
    yield ["a broken pair is among the first three", "80%", f"{np.mean(pair):.1%}"]


def clean() -> Rows:
    sizes, widths = (50, 200, 1000, 10_000, 100_000), (1, 2, 5, 10, 20, 50)
    yield ["most flagged, over 1 to 50 columns", "target", *(f"{n:,} rows" for n in sizes)]
    rng = np.random.default_rng(0)
    kinds: list[tuple[str, str, Callable[..., Any]]] = [
        ("normal", "2%", rng.normal),
        ("uniform", "2%", rng.uniform),
        ("exponential", "5%", rng.exponential),
        ("lognormal", "5%", rng.lognormal),
        (
            "correlated",
            "5%",
            lambda size: rng.normal(size=size) / 3 + rng.normal(size=(size[0], 1)),
        ),
    ]

    def flagged(draw: Callable[..., Any], n: int, width: int) -> float:
        tables = [draw(size=(n, width)) for _ in range(max(1, 1000 // n))]
        return float(np.mean([fitted(X).predict(X) == -1 for X in tables]))

    for name, target, draw in kinds:
        yield [name, target, *(f"{max(flagged(draw, n, w) for w in widths):.1%}" for n in sizes)]


def speed() -> Rows:
    yield ["table", "fit", "peer", "score", "peer", "times faster", "explain"]
    for width in (10, 100):
        for n in (100_000, 1_000_000):
            X = np.random.default_rng(0).normal(size=(n, width))
            ours, theirs = AutoDetector(random_state=0), IsolationForest(random_state=0)
            calls = [ours.fit, theirs.fit, ours.score_samples, theirs.score_samples, ours.explain]
            times = [best_time(partial(call, X), repeats=1) for call in calls]
            cells = [duration(time) for time in times]
            yield [f"{n:,} x {width}", *cells[:4], ratio(times[3], times[2]), cells[4]]


def main() -> None:
    tables = {table.__name__: table for table in (finding, floods, reasons, clean, speed)}
    if unknown := set(sys.argv[1:]) - set(tables):
        sys.exit(f"no such table: {', '.join(sorted(unknown))}. Choose among {', '.join(tables)}.")
    warnings.filterwarnings("ignore", message=".*form a tight group")
    print_machine()
    for name in sys.argv[1:] or tables:
        rows = tables[name]()
        print_table([str(cell) for cell in next(rows)], rows)


if __name__ == "__main__":
    main()
