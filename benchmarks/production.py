"""A saved model in a service: single rows, batches, start-up and endurance, beside the peers."""

import os
import pickle
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import compress
from pathlib import Path

import coniferest.isoforest
import numpy as np
import onnxruntime
import pandas as pd
import psutil
from harness import best_time, duration, print_machine, print_table, ratio, run_measured
from orders import order_table
from sklearn import ensemble
from tables import their_pipeline

import isoforest

X = np.random.default_rng(0).normal(size=(100_000, 10))
BATCH_SIZES = 1, 2, 5, 10, 30, 100, 300, 1_000, 10_000, 100_000
N_THREADS, N_CALLS = 8, 10_000_000

Score = Callable[..., object]


def save_models(folder: Path) -> pd.DataFrame:
    isoforest.IsolationForest(random_state=0).fit(X).save(folder / "forest.isf")
    isoforest.AutoDetector(random_state=0).fit(X).save(folder / "auto.isf")
    table = order_table(5_000)[0]
    isoforest.detect(table).model.save(folder / "table.isf")
    return table


def make_peers(folder: Path) -> dict[str, Score]:
    """Each has 100 trees of 256 rows, and one thread. onnxruntime runs our export."""
    theirs = ensemble.IsolationForest(random_state=0).fit(X)
    (folder / "forest.pickle").write_bytes(pickle.dumps(theirs))
    conifer = coniferest.isoforest.IsolationForest(100, 256, n_jobs=1, random_seed=0).fit(X)
    isoforest.export_onnx(folder / "forest.isf", folder / "forest.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "forest.onnx", options)
    return {
        "coniferest": conifer.score_samples,
        "onnxruntime": lambda rows: session.run(["anomaly_score"], {"X": rows}),
        "scikit-learn": theirs.score_samples,
    }


def latency(score: Score, rows: Sequence[object], seconds: float = 2.0) -> np.ndarray:
    """Return p50 and p99 of one call, each on another row. The clock's own cost is included."""
    clock, times = time.perf_counter, []
    deadline = clock() + seconds
    while clock() < deadline:
        row = rows[len(times) % len(rows)]
        start = clock()
        score(row)
        times.append(clock() - start)
    return np.percentile(times, [50, 99])


def latency_rows(calls: dict[str, tuple[Score, Sequence[object]]]) -> Iterator[list[str]]:
    """The first call is the one that the others are compared with."""
    ours = None
    for name, call in calls.items():
        p50, p99 = latency(*call)
        yield [name, duration(p50), duration(p99), ratio(p50, ours) if ours else ""]
        ours = ours or p50


def batch_row(scorer: isoforest.Scorer, peers: dict[str, Score], n_rows: int) -> list[str]:
    def timed(score: Score) -> float:  # on other rows each time, so that no branch is learned
        batches = X[: max(n_rows, 2_000) // n_rows * n_rows].reshape(-1, n_rows, X.shape[1])
        batches = batches[:5] if score is peers["scikit-learn"] else batches
        return best_time(lambda: [score(batch) for batch in batches], 0.3) / len(batches)

    ours, theirs = timed(scorer.score), map(timed, peers.values())
    return [f"{n_rows:,}", duration(ours), *(f"{duration(t)} ({ratio(t, ours)})" for t in theirs)]


def start_up_rows(folder: Path) -> Iterator[list[str]]:
    # The first round leaves bytecode for every module, as an installer would have.
    os.environ.update(PYTHONPYCACHEPREFIX=str(folder / "bytecode"), PYTHONDONTWRITEBYTECODE="")
    ours = "import isoforest; s = isoforest.Scorer({!r}); s.score_one({})".format
    programs = {
        "import numpy": "import numpy",
        "IsolationForest": ours(str(folder / "forest.isf"), "[0.0] * 10"),
        "AutoDetector": ours(str(folder / "auto.isf"), "[0.0] * 10"),
        "table model": ours(str(folder / "table.isf"), "dict.fromkeys(s.columns, '1')"),
        "scikit-learn, from a pickle": f"import pickle; f = open({str(folder / 'forest.pickle')!r},"
        "'rb'); pickle.load(f).score_samples([[0.0] * 10])",
    }
    rounds = [[run_measured("-c", code) for code in programs.values()] for _ in range(9)]
    least = np.min(rounds, axis=0)
    for name, (seconds, megabytes) in zip(programs, least, strict=True):
        yield [name, duration(seconds), f"{seconds / least[0, 0]:.2f}x", f"{megabytes:.0f} MB"]


def endurance_row(name: str, scorer: isoforest.Scorer, rows: list, n_calls: int) -> list[str]:
    expected, process = scorer.score(rows), psutil.Process()

    def count_wrong(_: int) -> int:
        return np.count_nonzero(np.fromiter(map(scorer.score_one, rows), float) != expected)

    with ThreadPoolExecutor(N_THREADS) as pool:

        def run(n_calls: int) -> int:
            passes = range(n_calls // len(rows) // N_THREADS)
            return sum(pool.map(lambda _: sum(map(count_wrong, passes)), range(N_THREADS)))

        run(n_calls // 25)  # so that every thread has its stack and its arena
        before = process.memory_info().rss
        n_wrong = run(n_calls)
        growth = process.memory_info().rss - before
    return [name, f"{n_calls:,}", str(n_wrong), f"{growth / 1e3:.0f} kB"]


def main(folder: Path) -> None:
    print_machine()
    table, peers = save_models(folder), make_peers(folder)
    forest, auto, tabular = (
        isoforest.Scorer(folder / f"{name}.isf") for name in ("forest", "auto", "table")
    )
    rows, records = list(X[:5_000]), table.astype({"ordered_at": str}).to_dict("records")

    calls = {"Scorer, IsolationForest": (forest.score_one, rows)}
    calls |= {name: (score, [row[None] for row in rows]) for name, score in peers.items()}
    calls |= {"Scorer, AutoDetector": (auto.score_one, rows)}
    print_table(["one array row", "p50", "p99", "p50 over the first"], latency_rows(calls))

    pipeline = their_pipeline(table)
    outliers = [*compress(records, tabular.is_outlier(records))]
    calls = {
        "Scorer": (tabular.score_one, records),
        "its reason, for an outlier": (tabular.reason_one, outliers),
        "scikit-learn pipeline": (lambda row: pipeline.score_samples(pd.DataFrame([row])), records),
    }
    print_table(["one dict of 15 columns", "p50", "p99", "p50 over the first"], latency_rows(calls))
    print_table(["rows", "Scorer", *peers], map(partial(batch_row, forest, peers), BATCH_SIZES))
    print_table(["start, load, score a row", "time", "over NumPy", "peak"], start_up_rows(folder))
    runs = [
        ("IsolationForest", forest, rows, N_CALLS),
        ("AutoDetector", auto, rows, N_CALLS // 10),
        ("table model", tabular, records, N_CALLS // 10),
    ]
    header = [f"from {N_THREADS} threads", "calls", "wrong scores", "memory growth"]
    print_table(header, (endurance_row(*run) for run in runs))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
