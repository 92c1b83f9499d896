"""What the fitted table looked like, for comparing a later one with it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from isoforest.columns.cells import Floats
from isoforest.model.findings import Scored

SHARES = np.linspace(0.05, 0.95, 19)  # at which a column's values are kept
N_COMMON, COMMON_SHARE, COMMON_ROWS = 24, 0.02, 5


class Profile(NamedTuple):
    """Each array has a line for each column. Shares of values are among the filled cells."""

    n_rows: int
    blanks: Floats  # the share of rows
    knots: Floats  # (3, n_columns, 19): some values, and the shares below and up to each
    common: Floats  # (2, n_columns, 24): the commonest values, or NaN, and their shares
    findings: Mapping[str, float]  # the share of rows that have one, by problem
    moving: Sequence[int]  # the columns that are meant to change, as the month does

    @classmethod
    def fit(cls, scored: Scored, total_rows: int, moving: Sequence[int]) -> "Profile":
        columns, n_rows = scored.cells.columns, len(scored.scores)
        blanks = np.zeros(len(columns))
        knots = np.full((3, len(columns), len(SHARES)), np.nan)
        common = np.full((2, len(columns), N_COMMON), np.nan)
        for k, column in enumerate(columns):
            is_blank = column.is_blank(values := scored.cells.values[k])
            blanks[k], filled = is_blank.mean(), np.sort(values[np.isfinite(values) & ~is_blank])
            if column.kind == "number" and len(filled):
                at = filled[(SHARES * len(filled)).astype(np.intp)]
                places = (filled.searchsorted(at, side) / len(filled) for side in ("left", "right"))
                knots[:, k] = at, *places
            if column.kind in ("number", "category"):
                distinct, counts = np.unique(filled, return_counts=True)
                top = np.argsort(-counts, kind="stable")[:N_COMMON]
                top = top[counts[top] >= min(max(COMMON_SHARE * n_rows, COMMON_ROWS), len(filled))]
                common[:, k, : len(top)] = distinct[top], counts[top] / max(len(filled), 1)
        shares: Counter[str] = Counter()
        for part in scored.parts():
            # Both rows of a pair must be in a sample for a repeat to show there.
            thinning = total_rows / n_rows if part.check.needs_all_rows else 1
            shares[part.lasting_key] += len(part.rows) / n_rows * thinning  # type: ignore[assignment]
        return cls(n_rows, blanks, knots, common, dict(shares), moving)

    def to_state(self) -> dict[str, Any]:
        return self._asdict() | {"findings": [*map(list, self.findings.items())]}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Profile":
        blanks = np.asarray(state["blanks"], np.float64).ravel()
        knots = np.asarray(state["knots"], np.float64).reshape(3, len(blanks), len(SHARES))
        common = np.asarray(state["common"], np.float64).reshape(2, len(blanks), N_COMMON)
        findings = {str(key): float(share) for key, share in state["findings"]}
        return cls(
            max(int(state["n_rows"]), 1),
            blanks,
            knots,
            common,
            findings,
            [*map(int, state["moving"])],
        )
