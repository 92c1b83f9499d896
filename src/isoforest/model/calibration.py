"""How the scores of the fitted rows were spread, from which p-values and alert rates follow."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
KNOTS = 200


@dataclass(frozen=True, eq=False)
class Calibration:
    """Some of the fitted scores in rising order, with the share of rows that scored as high."""

    scores: Floats
    shares: Floats

    @classmethod
    def fit(cls, scores: Floats) -> Self:
        """Summarise the scores of a sample, which may hold outliers."""
        ordered = np.sort(scores)
        from_top = np.unique(np.geomspace(1, len(ordered), KNOTS).round().astype(np.intp))
        knots = np.unique(ordered[-from_top])
        return cls(knots, 1 - np.searchsorted(ordered, knots) / len(ordered))

    def p_values(self, scores: ArrayLike) -> Floats:
        """Return the chance that an ordinary row scores at least as high as each of `scores`."""
        return np.exp(np.interp(np.asarray(scores), self.scores, np.log(self.shares)))

    def threshold(self, p_value: float) -> float:
        """Return the score that an ordinary row exceeds with this chance."""
        return self.share_threshold(p_value)

    def default_threshold(self) -> float:
        """Return the score above which a row is too strange to be one of the ordinary tail."""
        median, high = self.share_threshold(0.5), self.share_threshold(0.1)
        return max(median + 3.0, high + 1.6 * (high - median))

    def share_threshold(self, share: float) -> float:
        """Return the score that this share of the fitted rows exceeded, outliers included."""
        return float(np.interp(-share, -self.shares, self.scores))

    def to_state(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(**state)
