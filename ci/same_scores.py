"""Checks that another processor or compiler gives the same scores, to the bit.

Run `same_scores.py record FOLDER` on one, then `same_scores.py compare FOLDER KERNEL` on the
other, where KERNEL is the one that it should pick by itself.
"""

import sys
from pathlib import Path

import numpy as np

import isoforest
from isoforest._native._cpu import AVAILABLE

FORESTS = {
    "random": {},
    "gap": {"split": "gap", "n_estimators": 30},
    "oblique": {"split": "oblique", "n_estimators": 30},
    "deep": {"max_samples": 2000, "max_features": 0.5, "n_estimators": 10},
}


def make_rows() -> np.ndarray:
    """Return columns of many kinds, with outliers and blanks. The last block is a ragged one."""
    rng = np.random.default_rng(0)
    X = rng.standard_t(4, size=(3000, 8))
    X[:, 1] = np.exp(X[:, 1].clip(-20, 20))
    X[:, 2] = X[:, 2].round()
    X[:, 3] = 2 * X[:, 0] - X[:, 4] + X[:, 3] / 100
    X[:, 5] *= 1e-30
    X[:, 6] = 1e9 + X[:, 6]
    X[rng.random(X.shape) < 0.01] = np.nan
    return X


def results(folder: Path) -> dict[str, np.ndarray]:
    X = np.load(folder / "rows.npy")
    found = {}
    for name, options in FORESTS.items():
        forest = isoforest.IsolationForest(random_state=0, **options).fit(X)
        found[f"{name} forest, grown here"] = forest.anomaly_score(X)
    for path in sorted(folder.glob("*.isf")):
        scorer = isoforest.Scorer(path)
        found[f"{path.stem}, float64"] = scorer.score(X)
        found[f"{path.stem}, float32"] = scorer.score(X.astype(np.float32))
        found[f"{path.stem}, row by row"] = np.array([scorer.score_one(row) for row in X[:200]])
        found[f"{path.stem}, explained"] = isoforest.load(path).explain(X[:200])
    return found


def record(folder: Path) -> None:
    X = make_rows()
    np.save(folder / "rows.npy", X)
    isoforest.IsolationForest(random_state=1).fit(X).save(folder / "saved forest.isf")
    isoforest.AutoDetector(random_state=1).fit(X).save(folder / "saved AutoDetector.isf")
    np.savez(folder / "results.npz", **results(folder))


def compare(folder: Path, kernel: str) -> None:
    isoforest.show_config()
    assert AVAILABLE[-1] == kernel, f"expected the {kernel} kernel"
    found = results(folder)
    with np.load(folder / "results.npz") as recorded:
        different = [name for name in recorded if recorded[name].tobytes() != found[name].tobytes()]
    assert not different, f"these differ: {different}"
    print(f"{len(found)} results are the same to the bit")


if __name__ == "__main__":
    action, folder, *rest = sys.argv[1:]
    {"record": record, "compare": compare}[action](Path(folder), *rest)
