"""AutoDetector on generated data: `python benchmarks/auto.py [finding floods reasons clean speed]`.

The peer is scikit-learn's IsolationForest. Everything runs on one thread.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from clean import CLEAN
from harness import best_time, duration, in_turns, print_machine, print_table, ratio
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from isoforest import AutoDetector

ROWS, SEEDS = 5000, range(5)
Rows = Iterator[list[object]]
Rng = np.random.Generator


def fitted(X: Any, seed: int = 0) -> AutoDetector:
    return AutoDetector(random_state=seed).fit(X)


def signs(rng: Rng, *shape: int) -> Any:
    return rng.choice([-1, 1], shape)


def far_in_two_columns(rng: Rng) -> tuple[Any, Any]:
    """2% of rows lie 4 to 6 sigma from the centre of the plane of two columns."""
    X, y = rng.normal(size=(ROWS, 52)), np.arange(ROWS) < 0.02 * ROWS
    angles = rng.uniform(0, 2 * np.pi, y.sum())
    X[y, :2] = rng.uniform(4, 6, (y.sum(), 1)) * np.c_[np.cos(angles), np.sin(angles)]
    return X, y


def broken_pair(rng: Rng, n_columns: int = 52) -> tuple[Any, Any]:
    """Two columns correlate at 0.95; in 2% of rows, 1 to 2 sigma out, they have opposite signs."""
    X, y = rng.normal(size=(ROWS, n_columns)), np.arange(ROWS) < 0.02 * ROWS
    X[y, 0] = rng.uniform(1, 2, y.sum()) * signs(rng, y.sum())
    X[:, 1] = np.where(y, -0.95, 0.95) * X[:, 0] + 0.31 * X[:, 1]
    return X, y


def flood(rng: Rng, share: float, n_columns: int = 10) -> tuple[Any, Any]:
    """A cluster a fifth as wide as the other rows, 6 sigma from them in a random direction."""
    X, y = rng.normal(size=(ROWS, n_columns)), np.arange(ROWS) < share * ROWS
    direction = rng.normal(size=n_columns)
    X[y] = 0.2 * X[y] + 6 * direction / np.linalg.norm(direction)
    return X, y


def flood_in_one_column(rng: Rng) -> tuple[Any, Any]:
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
    """A cell is the worst of 1 to 50 columns: of the mean over seeds, then of any one table."""
    sizes, widths = (50, 200, 1000, 100_000), (1, 2, 5, 20, 50)
    yield ["flagged (target 1%)", *(f"{n:,} rows" for n in sizes), "new rows with p < 0.01"]

    def shares(kind: str, n: int, width: int, seed: int) -> tuple[float, float]:
        X = CLEAN[kind](np.random.default_rng([n, width, seed]), (n + ROWS, width))
        detector = fitted(X[:n], seed)
        return np.mean(detector.predict(X[:n]) < 0), np.mean(detector.p_values(X[n:]) < 0.01)

    for kind in CLEAN:
        cells, rare = [], []
        for n in sizes:
            seeds = range(min(max(3000 // n, 2), 10))
            found = np.array([[shares(kind, n, w, seed) for seed in seeds] for w in widths])
            flagged, unlikely = found.transpose(2, 0, 1)
            cells.append(f"{flagged.mean(axis=1).max():.1%}, {flagged.max():.1%}")
            rare += [*unlikely.mean(axis=1)] if n >= 1000 else []
        yield [kind, *cells, f"{min(rare):.1%} to {max(rare):.1%}"]


def speed() -> Rows:
    yield ["table", "fit", "peer", "score", "peer", "explain"]
    for width in (10, 100):
        X = np.random.default_rng(0).normal(size=(100_000, width))
        ours, theirs = AutoDetector(random_state=0), IsolationForest(random_state=0)
        calls = [ours.fit, theirs.fit, ours.score_samples, theirs.score_samples]
        fit, peer_fit, score, peer_score = in_turns(partial(call, X) for call in calls)
        yield [
            f"{len(X):,} x {width}",
            duration(fit),
            f"{duration(peer_fit)} ({ratio(peer_fit, fit)})",
            duration(score),
            f"{duration(peer_score)} ({ratio(peer_score, score)})",
            duration(best_time(partial(ours.explain, X))),
        ]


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
