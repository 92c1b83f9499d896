"""How well scores find the rows that a table's own column says are anomalies."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from isoforest.checks.check import Mask
from isoforest.columns.arrays import distinct_cells
from isoforest.columns.cells import Floats
from isoforest.columns.column import YES_OR_NO, category_key
from isoforest.columns.wording import listed, quote, share

REAL = {*YES_OR_NO[0], "real", "anomaly", "anomalous", "outlier", "fraud", "bad", "abnormal"}
FINE = {*YES_OR_NO[1], "fine", "normal", "inlier", "ok", "good"}
CURVE_POINTS = 300


@dataclass(frozen=True)
class Evaluation:
    """Scores held against known answers. Rows without an answer are left out.

    Attributes
    ----------
    n_real : int
        How many rows are real anomalies.
    average_precision : float
    precision_at : dict
        For some numbers of top rows, the share of them that are real.
    precision, recall : float
        The share of the outliers that are real, and of the real ones that are outliers.
    """

    n_real: int
    n_rows: int
    average_precision: float
    precision_at: dict[int, float]
    precision: float
    recall: float
    curve: Floats = field(repr=False)  # (2, n_points): recall and precision

    def __str__(self) -> str:
        tops = ", ".join(f"{share(it)} of the top {n:,}" for n, it in self.precision_at.items())
        return (
            f"{self.n_real:,} of {self.n_rows:,} rows are real anomalies: average precision "
            f"{self.average_precision:.3f}\nreal: {tops}\nthe threshold catches "
            f"{share(self.recall)} of them, and {share(self.precision)} of what it flags is real"
        )


class Answers:
    """Gathers a column of known answers, batch by batch."""

    def __init__(self, name: str) -> None:
        self.name, self._keys = name, {"": 0}
        self._codes: list[np.ndarray] = []
        self._scores: list[Floats] = []

    def add(self, table: pa.Table, scores: Floats) -> None:
        cells, places = distinct_cells(table[self.name])
        codes = [self._keys.setdefault(category_key(cell), len(self._keys)) for cell in cells]
        if len(self._keys) > 1 + len(REAL | FINE):
            self._refuse()
        self._codes.append(np.array(codes, np.uint8)[places])
        self._scores.append(scores)

    def evaluate(self, threshold: float) -> Evaluation:
        codes, scores = np.concatenate(self._codes), np.concatenate(self._scores)
        is_real, scores = self._are_real(np.bincount(codes))[codes][codes > 0], scores[codes > 0]
        order = np.argsort(-scores, kind="stable")
        found, n_real = is_real[order].cumsum(), int(is_real.sum())
        if not 0 < n_real < len(scores):
            self._refuse()
        ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))  # Ties are taken together.
        recall, precision = found[ends] / n_real, found[ends] / (ends + 1)
        sizes = sorted({min(n, len(scores)) for n in (10, 100, n_real)})
        n_flagged, n_caught = np.sum(scores > threshold), np.sum(is_real & (scores > threshold))
        drawn = np.unique(np.geomspace(1, len(ends), CURVE_POINTS).round().astype(np.intp)) - 1
        return Evaluation(
            n_real,
            len(scores),
            float(np.diff(recall, prepend=0) @ precision),
            {n: float(found[n - 1] / n) for n in sizes},
            float(n_caught / max(n_flagged, 1)),
            float(n_caught / n_real),
            np.array([recall[drawn], precision[drawn]]),
        )

    def _are_real(self, counts: np.ndarray) -> Mask:
        """Mark the answers that mean an anomaly: by their words, or else the rarer of two."""
        keys = set(self._keys) - {""}
        if keys == {"-1", "1"}:  # as scikit-learn writes them
            real = {"-1"}
        elif keys <= REAL | FINE:
            real = REAL
        elif len(keys) == 2:
            real = (
                keys - FINE if keys & FINE else {min(keys, key=lambda it: counts[self._keys[it]])}
            )
        else:
            self._refuse()
        return np.array([key in real for key in self._keys])

    def _refuse(self) -> None:
        found = listed(map(quote, filter(None, self._keys)), 5) or "none"
        raise ValueError(f"{self.name!r} should hold two answers, such as 1 and 0, but has {found}")
