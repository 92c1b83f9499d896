"""Forest proximity beside SciPy's product of the one-hot leaf matrix. Takes about 8 minutes.

The forests are scikit-learn's, on 3 classes in 20 columns; fitting them is not timed. SciPy is
timed on a share of its row chunks where it would take minutes.
"""

import time
import tracemalloc
from collections.abc import Callable, Iterator

import numpy as np
from harness import best_time, duration, print_machine, print_table, ratio
from scipy.sparse import csr_array
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import RandomForestClassifier

from isoforest import ProximityOutliers, proximity

DEPTHS = {"depth 5": 5, "fully grown": None}
ROWS = 100_000
CHUNK = 100  # rows in each of SciPy's products


def once(call: Callable[[], object]) -> float:
    return best_time(call, seconds=0, repeats=1)


def one_hot(leaves: np.ndarray) -> csr_array:
    n, n_trees = leaves.shape
    columns = (leaves + np.arange(n_trees) * (leaves.max() + 1)).astype(np.int32).ravel()
    starts = np.arange(0, n * n_trees + 1, n_trees, dtype=np.int32)
    return csr_array((np.ones(len(columns), np.float32), columns, starts))


def scipy_time(leaves: np.ndarray, use: Callable[[csr_array], object], n_chunks: int) -> float:
    """Return the time to `use` every chunk of the counts, extrapolated from `n_chunks` of them."""
    start = time.perf_counter()
    rows = one_hot(leaves)
    columns = rows.T.tocsr()
    setup = time.perf_counter() - start
    firsts = np.linspace(0, len(leaves) - CHUNK, n_chunks).astype(int)
    seconds = once(lambda: [use(rows[at : at + CHUNK] @ columns) for at in firsts])
    return setup + seconds * len(leaves) / (n_chunks * CHUNK)


def scipy_scores(leaves: np.ndarray, y: np.ndarray) -> float:
    """Each class is multiplied by itself alone, which is a third of the whole product."""

    def squares(counts: csr_array) -> np.ndarray:
        return np.add.reduceat(counts.data**2, counts.indptr[:-1])

    return sum(scipy_time(leaves[y == label], squares, 3) for label in np.unique(y))


def scipy_neighbors(counts: csr_array) -> list[np.ndarray]:
    rows = np.split(counts.data, counts.indptr[1:-1])
    return [np.argpartition(-row, min(11, len(row) - 1))[:11].copy() for row in rows]


def jobs(leaves: np.ndarray, y: np.ndarray, many: np.ndarray) -> Iterator[tuple]:
    """Yield each job's name, SciPy's time, and our call, which takes `n_jobs`."""
    few = leaves[:10_000]
    yield (
        "outlier scores, 100,000 rows",
        scipy_scores(leaves, y),
        lambda n_jobs: proximity.outlier_scores(leaves, y, n_jobs=n_jobs),
    )
    yield (
        "dense matrix, 10,000 rows",
        scipy_time(few, lambda counts: counts.toarray() / np.float32(100), 100),
        lambda n_jobs: proximity.matrix(few, n_jobs=n_jobs),
    )
    yield (
        "10 neighbours, 100,000 rows",
        scipy_time(leaves, scipy_neighbors, 6),
        lambda n_jobs: proximity.neighbors(leaves, 10, n_jobs=n_jobs),
    )
    yield (
        "outlier scores, 20,000 rows, 500 trees",
        scipy_scores(many, y[: len(many)]),
        lambda n_jobs: proximity.outlier_scores(many, y[: len(many)], n_jobs=n_jobs),
    )


def beside_scipy(forests: dict, X: np.ndarray, y: np.ndarray) -> Iterator[tuple]:
    for name, forest in forests.items():
        leaves = forest.apply(X[:ROWS])
        many = fit(X[:20_000], y[:20_000], DEPTHS[name], 500).apply(X[:20_000])
        for job, theirs, call in jobs(leaves, y[:ROWS], many):
            one, two = (best_time(lambda f=call, n=n: f(n), 1.5, 1) for n in (1, 2))
            yield job, name, duration(theirs), duration(one), ratio(theirs, one), duration(two)
        one = once(lambda ids=leaves: proximity.embed(ids))
        yield "map, 100,000 rows", name, "", duration(one), "", ""


def at_a_million(forests: dict, X: np.ndarray, y: np.ndarray) -> Iterator[tuple]:
    for name, forest in forests.items():
        leaves = forest.apply(X)
        small = np.asfortranarray(leaves[:ROWS])
        before = best_time(lambda ids=small: proximity.outlier_scores(ids, y[:ROWS]), 0, 2)
        tracemalloc.start()  # the kernels take all their memory from NumPy, which reports to it
        seconds = once(lambda ids=leaves: proximity.outlier_scores(ids, y))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield name, duration(seconds), f"{seconds / before:.1f}x", f"{peak / 1e6:.0f} MB"


def wrong_labels() -> Iterator[tuple]:
    X, truth = load_digits(return_X_y=True)
    for name, forest in {"default": None, "fully grown": RandomForestClassifier()}.items():
        counts = []
        for seed in range(5):
            rng = np.random.default_rng(seed)
            flipped = rng.choice(len(X), round(0.03 * len(X)), replace=False)
            y = truth.copy()
            y[flipped] = (y[flipped] + rng.integers(1, 10, len(flipped))) % 10
            found = ProximityOutliers(forest, random_state=seed).fit(X, y)
            top = np.argsort(-found.outlier_scores_)[: len(flipped)]
            flagged = found.outlier_scores_ > found.threshold_
            named = found.closest_class_[flipped] == truth[flipped]
            hits = np.isin(top, flipped).sum()
            counts.append([len(flipped), hits, flagged.sum(), flagged[flipped].sum(), named.sum()])
        yield name, *(f"{mean:.0f}" for mean in np.mean(counts, axis=0))


def imputing(X: np.ndarray, y: np.ndarray) -> Iterator[tuple]:
    """A tenth of the cells are blank. The fit is that of a default forest to the whole table."""
    blank = np.random.default_rng(0).random(X.shape) < 0.1
    holed = np.where(blank, np.nan, X)
    start = time.process_time()
    RandomForestClassifier(random_state=0).fit(X, y)
    fitted = time.process_time()
    filled = proximity.impute(holed, y, random_state=0)
    seconds = time.process_time() - fitted
    guesses = filled, np.nanmedian(holed, axis=0)
    errors = (np.sqrt(np.mean((guess - X)[blank] ** 2)) for guess in guesses)
    yield duration(seconds), f"{seconds / (fitted - start):.1f}", *(f"{e:.2f}" for e in errors)


def fit(X: np.ndarray, y: np.ndarray, depth: int | None, n_trees: int) -> RandomForestClassifier:
    return RandomForestClassifier(n_trees, max_depth=depth, n_jobs=-1, random_state=0).fit(X, y)


def main() -> None:
    print_machine()
    X, y = make_classification(10 * ROWS, 20, n_informative=10, n_classes=3, random_state=0)
    forests = {name: fit(X[:ROWS], y[:ROWS], depth, 100) for name, depth in DEPTHS.items()}
    print_table(
        ["job", "trees", "SciPy (extrapolated past 10,000 rows)", "ours", "faster", "two threads"],
        beside_scipy(forests, X, y),
    )
    print_table(
        ["outlier scores, 1,000,000 rows", "time", "over 100,000 rows", "memory beyond the leaves"],
        at_a_million(forests, X, y),
    )
    print_table(
        ["impute, 100,000 rows", "in forest fits", "root mean square error", "the median's"],
        imputing(X[:ROWS], y[:ROWS]),
    )
    print_table(
        [
            "Digits, mean of 5 seeds",
            "flipped",
            "on top",
            "flagged",
            "of them flipped",
            "class named",
        ],
        wrong_labels(),
    )


if __name__ == "__main__":
    main()
