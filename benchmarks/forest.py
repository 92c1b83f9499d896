"""The Isolation Forest beside its peers: `python benchmarks/forest.py [speed scaling memory ...]`.

Every forest has 100 trees and one thread unless a row says otherwise, and is called through its
public API. YDF and isotree join in if they are installed.
"""

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from harness import best_time, duration, in_turns, print_machine, print_table, ratio, run_measured
from scipy import sparse

import isoforest
from isoforest import IsolationForest
from isoforest._native._cpu import AVAILABLE
from isoforest._threads import thread_count

ROWS, SINGLE_ROWS = 100_000, 50
Scorer = Callable[[Any], Any]


def fit_ours(X: Any, psi: int) -> Scorer:
    return IsolationForest(max_samples=psi, random_state=0).fit(X).score_samples


def fit_sklearn(X: Any, psi: int) -> Scorer:
    from sklearn import ensemble

    return ensemble.IsolationForest(max_samples=psi, random_state=0).fit(X).score_samples


def fit_coniferest(X: Any, psi: int) -> Scorer:
    from coniferest.isoforest import IsolationForest as Conifer

    return Conifer(100, psi, n_jobs=1, random_seed=0).fit(X).score_samples


def fit_ydf(X: Any, psi: int) -> Scorer:
    import ydf

    ydf.verbose(0)
    learner = ydf.IsolationForestLearner(num_trees=100, subsample_count=psi, num_threads=1)
    model = learner.train({"x": X})
    return lambda rows: model.predict({"x": rows}, num_threads=1)


def fit_isotree(X: Any, psi: int) -> Scorer:
    import isotree

    options = {"ndim": 1, "missing_action": "fail", "nthreads": 1}
    return isotree.IsolationForest(psi, 100, **options).fit(X).predict


PEERS = {"scikit-learn": fit_sklearn, "coniferest": fit_coniferest}
PEERS |= {n: fit for n, fit in [("YDF", fit_ydf), ("isotree", fit_isotree)] if find_spec(n.lower())}
DENSE_ONLY = {"coniferest", "YDF"}


def normal(n_columns: int, n_rows: int = ROWS) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(n_rows, n_columns))


def scoring(fit: Callable[..., Scorer], X: Any, psi: int = 256) -> Callable[[], object]:
    return partial(fit(X, psi), X)


def single_rows(fit: Callable[..., Scorer], X: Any) -> Callable[[], object]:
    score, rows = fit(X, 256), np.split(X[:SINGLE_ROWS], SINGLE_ROWS)
    return lambda: [score(row) for row in rows]


def fitting(fit: Callable[..., Scorer], X: Any) -> Callable[[], object]:
    return partial(fit, X, 256)


def speed() -> None:
    def row(job: str, prepare: Callable[..., Any], X: Any, *more: int, n: int = 1) -> list[str]:
        peers = [name for name in PEERS if not (name in DENSE_ONLY and sparse.issparse(X))]
        calls = [prepare(fit, X, *more) for fit in (fit_ours, *map(PEERS.get, peers))]
        ours, *times = (seconds / n for seconds in in_turns(calls))
        cells = {p: f"{duration(t)} ({ratio(t, ours)})" for p, t in zip(peers, times, strict=True)}
        return [job, duration(ours), *(cells.get(name, "dense only") for name in PEERS)]

    def rows() -> Iterator[list[str]]:
        for width in (10, 100, 1000):
            yield row(f"score 100,000 x {width:,}", scoring, normal(width))
        X = sparse.random_array((ROWS, 10_000), density=0.001, format="csr", rng=0)
        yield row("score 100,000 x 10,000, 0.1% filled", scoring, X)
        yield row("score 100,000 x 10, 4,096 rows a tree", scoring, normal(10), 4096)
        yield row("score 100,000 x 10, all rows in each tree", scoring, normal(10), ROWS)
        yield row("score one row of 10", single_rows, normal(10), n=SINGLE_ROWS)
        yield row("fit on 100,000 x 10", fitting, normal(10))

    print_table(["job", "isoforest", *PEERS], rows())


def one_row() -> None:
    X, names = normal(10), list("abcdefghij")
    frame = pd.DataFrame(X, columns=names)
    plain, named = (IsolationForest(random_state=0).fit(table) for table in (X, frame))
    rows, frames = X[:SINGLE_ROWS], [frame.iloc[[row]] for row in range(SINGLE_ROWS)]

    def by_hand(row: pd.DataFrame) -> Any:
        assert list(row.columns) == names
        return plain.score_samples(row.to_numpy())

    def row(job: str, ours: Scorer, inputs: Any, peer: str, theirs: Scorer, same: Any) -> list[str]:
        calls = lambda: [*map(ours, inputs)], lambda: [*map(theirs, same)]
        mine, other = (seconds / SINGLE_ROWS for seconds in in_turns(calls))
        return [job, duration(mine), peer, f"{duration(other)} ({ratio(other, mine)})"]

    score_one, peer = isoforest.Scorer(plain).score_one, fit_coniferest(X, 256)
    table = [
        row("an array, by Scorer", score_one, [*rows], "coniferest", peer, [*rows[:, None]]),
        row("a DataFrame", named.score_samples, frames, "converted by hand", by_hand, frames),
    ]
    print_table(["one row of 10", "isoforest", "against", "its time"], table)


def kernels() -> None:
    def row(width: int) -> list[str]:
        X, calls = normal(width), []
        for kernel in AVAILABLE:
            with patch.dict(os.environ, ISOFOREST_KERNEL=kernel):  # a fit settles its kernel
                calls.append(scoring(fit_ours, X))
        *ours, read, theirs = in_turns([*calls, X.max, scoring(fit_sklearn, X)], rounds=3)
        cells = (f"{duration(t / ROWS)} ({ratio(theirs, t)})" for t in ours)
        return [f"{width:,}", *cells, duration(read / ROWS)]

    print_table(["columns", *AVAILABLE, "reading the row once"], map(row, (10, 100, 1000)))


def data() -> None:
    g, X = np.random.default_rng(1), normal(10)
    kinds = {
        "normal": (X, "random"),
        "heavy-tailed (Cauchy)": (g.standard_cauchy(X.shape), "random"),
        "whole numbers, 0 to 19": (g.integers(0, 20, X.shape).astype(float), "random"),
        "10% NaN": (np.where(g.random(X.shape) < 0.1, np.nan, X), "random"),
        "epoch seconds": (1.7e9 + 1e3 * X, "random"),
        "normal, float32": (X.astype(np.float32), "random"),
        "normal, Fortran order": (np.asfortranarray(X), "random"),
        "normal, gap splits": (X, "gap"),
        "normal, oblique splits": (X, "oblique"),
    }
    calls = {
        kind: partial(IsolationForest(split=split, random_state=0).fit(values).predict, values)
        for kind, (values, split) in kinds.items()
    }
    times = in_turns(calls.values(), 0.1, 10)
    rows = ((k, duration(t), f"{t / times[0]:.2f}") for k, t in zip(calls, times, strict=True))
    print_table(["100,000 x 10", "predict", "against normal"], rows)


def scaling() -> None:
    X = normal(10, 1_000_000)
    model = IsolationForest(random_state=0).fit(X)
    counts = [n for n in (1, 2, 4, 8, 16) if n <= thread_count(-1)]
    jobs = [(ROWS, 1)] + [(len(X), n) for n in counts]

    def per_row(n_rows: int, n_jobs: int) -> float:
        call = partial(model.set_params(n_jobs=n_jobs).score_samples, X[:n_rows])
        return best_time(call, 0.3) / n_rows

    times = np.min([[per_row(*job) for job in jobs] for _ in range(5)], axis=0)
    rows = (
        (f"{n_rows:,}", n_jobs, duration(t), f"{times[1] / t:.2f}x")
        for (n_rows, n_jobs), t in zip(jobs, times, strict=True)
    )
    print_table(["rows of 10", "threads", "per row", "against 1,000,000 on one thread"], rows)


def memory() -> None:
    def extra(dtype: str, order: str) -> str:
        shape = "(10**7, 10)" if order == "C" else "(10, 10**7)"
        setup = (
            "import numpy as np; from isoforest import IsolationForest\n"
            f"X = np.random.default_rng(0).random({shape}, '{dtype}'){'.T' * (order == 'F')}\n"
        )
        before = run_measured("-c", setup)[1]
        after = run_measured("-c", setup + "IsolationForest().fit(X).score_samples(X)")[1]
        return f"{after - before - 80:.0f} MB"

    rows = (
        (dtype, order, extra(dtype, order)) for dtype in ("float64", "float32") for order in "CF"
    )
    print_table(["10,000,000 x 10", "order", "peak memory beyond X and the 80 MB result"], rows)


def explain() -> None:
    import shap

    X = normal(20, 10_000)
    model = IsolationForest(random_state=0).fit(X)
    ours = best_time(partial(model.explain, X[:1000]))
    theirs = best_time(partial(shap.TreeExplainer(model.to_sklearn()).shap_values, X[:1000]))
    row = ("explain 1,000 x 20", duration(ours), f"{duration(theirs)} ({ratio(theirs, ours)})")
    print_table(["job", "isoforest", "SHAP's TreeExplainer, same trees"], [row])


if __name__ == "__main__":
    print_machine()
    parts = {
        part.__name__: part for part in (speed, one_row, kernels, data, scaling, memory, explain)
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
