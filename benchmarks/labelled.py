"""Labelled data for the benchmarks of quality, in halves: one was tuned on, and one never."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

# AutoDetector's constants were chosen on these: every second name of each source, from the first.
TUNED_SETS = {
    *("annthyroid", "campaign", "cover", "glass", "internetads", "letter", "mammography"),
    *("optdigits", "pendigits", "skin", "spambase", "vowels", "wbc"),
}
TUNED_TABLES = {
    *("australian", "bands", "bupa", "contraceptive", "german", "heart", "ionosphere"),
    *("led7digit", "magic", "marketing", "movement_libras", "optdigits", "phoneme", "ring"),
    *("satimage", "sonar", "splice", "texture", "titanic", "vehicle", "wdbc", "wisconsin"),
}
TASK_ROWS, TASK_CLASSES, ANOMALY_SHARE = 3000, 3, 0.05
FEWEST_ORDINARY, FEWEST_ANOMALIES = 80, 5


class Task(NamedTuple):
    name: str  # tasks that come from one table share it
    X: Any
    y: Any  # true for an anomaly
    is_tuned: bool


def labelled_sets(folder: Path, most_rows: int) -> Iterator[Task]:
    """Yield random rows of ADBench's .npz files."""
    for path in sorted(folder.glob("*.npz")):
        with np.load(path) as data:
            rows = np.random.default_rng(0).permutation(len(data["y"]))[:most_rows]
            X, y = data["X"][rows].astype(np.float64), data["y"][rows] > 0
        yield Task(path.stem, _varying(X), y, path.stem in TUNED_SETS)


def class_tasks(folder: Path) -> Iterator[Task]:
    """Yield tasks from KEEL's .dat files, which have the class last. Text becomes codes."""
    for path in sorted(folder.glob("*.dat")):
        table = pd.read_csv(path, header=None, comment="@", skipinitialspace=True)
        for name in table.select_dtypes(exclude="number"):
            table[name] = pd.factorize(table[name], sort=True)[0]
        cells = table.to_numpy(np.float64)
        for X, y in _one_against_the_rest(cells[:, :-1], cells[:, -1]):
            yield Task(path.stem, X, y, path.stem in TUNED_TABLES)


def _one_against_the_rest(X: Any, classes: Any) -> Iterator[tuple[Any, Any]]:
    """Put a few rows of a class among the other classes, and a few of those among that class."""
    rng, names = np.random.default_rng(0), np.unique(classes)
    for name in rng.permutation(names)[:TASK_CLASSES]:
        for is_odd in [classes == name, classes != name][: len(names) - 1]:
            ordinary = rng.permutation(np.flatnonzero(~is_odd))[:TASK_ROWS]
            n_odd = max(round(ANOMALY_SHARE * len(ordinary)), FEWEST_ANOMALIES)
            odd = rng.permutation(np.flatnonzero(is_odd))[:n_odd]
            if len(ordinary) >= FEWEST_ORDINARY and len(odd) >= FEWEST_ANOMALIES:
                rows = rng.permutation(np.r_[ordinary, odd])
                yield _varying(X[rows]), is_odd[rows]


def _varying(X: Any) -> Any:
    return np.ascontiguousarray(X[:, np.ptp(X, axis=0) > 0])
