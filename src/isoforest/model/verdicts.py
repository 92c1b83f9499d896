"""What a table model keeps of its user's verdicts: hashes of judged rows, and accepted problems."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoforest._native._seen import hash_rows
from isoforest.checks.check import Mask
from isoforest.checks.range import Range
from isoforest.columns.cells import Cells, Floats
from isoforest.model.findings import Part, Scored

Hashes = NDArray[np.uint64]
WORTH_SAYING = 0.15  # of the way from the median score to the threshold
FURTHER = 1.5  # times as far from the usual as an accepted number, another is accepted too


def row_hashes(cells: Cells, with_ids: bool) -> Hashes:
    """Return what each row is known by, without the digits that a spreadsheet drops.

    Ids count only where nothing else tells rows apart, since a table may be numbered anew.
    """
    lines = [k for k, column in enumerate(cells.columns) if with_ids or column.is_needed]
    values = cells.values[lines]
    with np.errstate(over="ignore"):
        for line, k in zip(values, lines, strict=True):
            if cells.columns[k].kind == "number":
                line[:] = line.astype(np.float32)
            elif cells.columns[k].kind == "time":
                np.floor(line, line)
    return hash_rows(values, range(len(lines))) >> np.uint64(16)


def has_twins(cells: Cells) -> bool:
    """Tell whether more than a pair of rows differ only in their ids and text."""
    return bool(np.unique(row_hashes(cells, False), return_counts=True)[1].max() > 2)


class Verdicts(NamedTuple):
    real: Hashes
    fine: Hashes
    # By a problem's key: the values that are accepted, which is all of them if there are none.
    accepted: Mapping[str, Floats]
    threshold: float  # the model's, before it learned

    def apply(self, scored: Scored) -> Scored:
        """Clear the rows that are fine, or have only accepted findings, and flag the real ones."""
        model, hashes = scored.model, row_hashes(scored.cells, scored.model.has_twins)
        scored = scored.explained() if self.accepted else scored
        found, is_real = scored.findings, np.isin(hashes, self.real)
        is_fine = np.isin(hashes, self.fine)
        kept = ~is_fine[found.rows]
        parts = [it for it in scored.parts() if it.key in self.accepted] if self.accepted else []
        for part in parts:
            rows = part.rows[_is_accepted(scored, part, self.accepted[part.key])]
            kept[part.findings] &= ~np.isin(found.rows[part.findings], rows[~is_real[rows]])
        is_fine[np.setdiff1d(found.rows, found.rows[kept])] = True
        assert model.ordinary
        ordinary = min(model.ordinary.share_threshold(0.5), model.threshold)
        scores = np.where(is_fine, np.minimum(scored.scores, ordinary), scored.scores)
        scores[is_real] = np.maximum(scores[is_real], np.nextafter(model.threshold, np.inf))
        return replace(
            scored, scores=scores, findings=found.only(kept), accepted=[it.key for it in parts]
        )

    def remark(self, scored: Scored, row: int) -> list[str]:
        """Say what the verdicts did to a row's score, if that is worth saying."""
        model, cells = scored.model, scored.cells.take(np.array([row]))
        (identity,) = row_hashes(cells, model.has_twins)
        if identity in self.real or identity in self.fine:
            return [f"you judged it {'real' if identity in self.real else 'fine'}"]
        if not (model.is_savable and model.detector and len(self.real) + len(self.fine)):
            return []
        assert model.ordinary
        features = model.encoding.features_of(cells.values)
        moved = (model.detector.score(features) - model.unlearned.detector.score(features)).item()
        if abs(moved) <= WORTH_SAYING * (self.threshold - model.ordinary.share_threshold(0.5)):
            return []
        return [f"your verdicts on similar rows {'raised' if moved > 0 else 'lowered'} it"]

    def to_state(self) -> dict[str, Any]:
        accepted = [[key, values] for key, values in self.accepted.items()]
        return self._asdict() | {"accepted": accepted}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Verdicts":
        real, fine = (np.asarray(state[name], np.uint64).ravel() for name in ("real", "fine"))
        accepted = {str(key): np.asarray(it, np.float64).ravel() for key, it in state["accepted"]}
        return cls(real, fine, accepted, float(state["threshold"]))


def _is_accepted(scored: Scored, part: Part, accepted: Floats) -> Mask:
    """Mark a problem's rows that are like those accepted, so that a new fault in it still shows."""
    values = scored.cells.values[part.column, part.rows]
    if not len(accepted):
        return np.ones(len(values), bool)
    if isinstance(part.check, Range) and part.check.is_of_cell:
        middle = part.check.usual.mean()
        return np.abs(values - middle) <= FURTHER * np.abs(accepted - middle).max()
    return np.isin(values, accepted) | (np.isnan(values) & np.isnan(accepted).any())
