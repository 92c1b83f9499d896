"""A model that scores rows as they stand in a table: an encoding, a detector and a threshold."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest.model.checks import Range
from isoforest.model.encoding import Encoding
from isoforest.model.file import PathName, write_file
from isoforest.model.floods import Flood

# The methods whose detector is plain data, and its class in the module of the same name.
SAVABLE = {"auto": "AutoModel", "forest": "Forest"}


@dataclass(frozen=True, eq=False, repr=False)
class TableModel:
    """What `detect` learned from a table. It matches columns by name, in any order.

    Attributes
    ----------
    method : str
        The detector's name.
    threshold : float
        Rows that score above this are outliers.
    left_out : dict
        The columns that play no part, and why.
    doubts : tuple of str
        The spellings that the table did not settle, and how they were read.
    """

    method: str
    encoding: Encoding
    detector: Any  # has score, score_one and explain, which take the encoding's features
    penalty_weight: float  # a row's score is the detector's, plus this times the row's penalty
    threshold: float
    left_out: Mapping[str, str] = field(default_factory=dict)
    doubts: tuple[str, ...] = ()
    floods: tuple[Flood, ...] = ()

    @property
    def columns(self) -> list[str]:
        """The names of the columns that a row needs."""
        return [column.name for column in self.encoding.columns]

    @property
    def optional(self) -> list[str]:
        """The names of the columns in which the fitted rows had blanks."""
        columns, blanks = self.encoding.columns, set()
        for check in self.encoding.checks:
            if isinstance(check, Range):
                share = check.blank_share
            else:
                code = getattr(columns[check.column], "blank", None)
                share = 0 if code is None else check.shares[:, code].max()
            if share > 0:
                blanks.add(check.column)
        return [columns[index].name for index in sorted(blanks)]

    @property
    def notes(self) -> tuple[str, ...]:
        """`left_out` and `doubts`, as lines to show."""
        return *(f"left out {name!r}: {why}" for name, why in self.left_out.items()), *self.doubts

    @property
    def has_groups(self) -> bool:
        """Whether the fitted rows held a large, tight group."""
        return bool(self.floods or getattr(self.detector, "n_groups", 0))

    def score(self, table: Any, n_jobs: int | None = None) -> NDArray[np.float64]:
        """Return the anomaly scores of a data frame, a dict of columns or a list of dicts."""
        return self.score_values(self.encoding.read(table), n_jobs)

    def score_values(
        self, values: NDArray[np.float64], n_jobs: int | None = None
    ) -> NDArray[np.float64]:
        """Return the anomaly scores of rows that the encoding's columns have already read."""
        if not values.size:
            return np.empty(0)
        features, _, penalties = self.encoding.encode(values)
        scores = self.detector.score(features, n_jobs)
        for flood, _ in self._strange_floods:
            scores = np.where(flood.holds(values), flood.settle(scores), scores)
        return scores + self.penalty_weight * self.excuse_floods(values, penalties)

    def excuse_floods(
        self, values: NDArray[np.float64], penalties: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Return `penalties`, having cleared what a flood's rows owe for being in it."""
        for flood, rest in self._strange_floods:
            rows = np.flatnonzero(flood.holds(values) & (penalties > 0))
            penalties[rows] = rest.encode(values[:, rows]).penalties if rest else 0.0
        return penalties

    @cached_property
    def _strange_floods(self) -> list[tuple[Flood, Encoding | None]]:
        """Each flood that sets its rows' scores, with the checks on the columns it leaves free."""
        return [
            (flood, self.encoding.without({trait.column for trait in flood.traits}))
            for flood in self.floods
            if flood.level is not None
        ]

    def score_one(self, row: Mapping[str, Any]) -> float:
        """Return the anomaly score of a dict of column values, to the bit as `score` gives it."""
        values = self.encoding.read_one(row)
        features, penalty = self.encoding.encode_one(values)
        score = self.detector.score_one(features)
        for flood, rest in self._strange_floods:
            if flood.holds(values):
                score, penalty = (
                    flood.settle(score),
                    rest.encode_one(values)[1] if rest and penalty else 0.0,
                )
        return score + self.penalty_weight * penalty

    def group_of(self, values: NDArray[np.float64]) -> NDArray[np.intp]:
        """Return the number of each row's tight group, or -1.

        `floods` have the first numbers, and the detector's own groups the next.
        """
        numbers = np.full(values.shape[1], -1)
        if n_own := getattr(self.detector, "n_groups", 0):
            covered = {own: k for k, flood in enumerate(self.floods) for own in flood.covers}
            renumbered = [covered.get(own, len(self.floods) + own) for own in range(n_own)]
            own = self.detector.group_of(self.encoding.encode(values).features)
            numbers = np.array([*renumbered, -1])[own]
        for number, flood in enumerate(self.floods):
            numbers[flood.holds(values)] = number
        return numbers

    def save(self, path: PathName) -> None:
        """Write the model to a file, for `isoforest.load`, `isoforest.Scorer` or the command line.

        The file holds no code, and opens in every later release. It is written whole or not at all.
        """
        write_file(path, type(self).__name__, self.to_state())

    def to_state(self) -> dict[str, Any]:
        """Return the model as arrays and JSON values."""
        if self.method not in SAVABLE:
            able = " or ".join(map(repr, SAVABLE))
            raise ValueError(f"a model of the method {self.method!r} cannot be saved: use {able}")
        return {
            "method": self.method,
            "encoding": self.encoding.to_state(),
            "detector": self.detector.to_state(),
            "penalty_weight": self.penalty_weight,
            "threshold": self.threshold,
            "left_out": [list(pair) for pair in self.left_out.items()],
            "doubts": list(self.doubts),
            "floods": [flood.to_state() for flood in self.floods],
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "TableModel":
        """Rebuild a model, or raise ValueError if `state` is not a sound one."""
        try:
            name = SAVABLE[state["method"]]
            detector_type = getattr(import_module(f"isoforest.model.{state['method']}"), name)
            encoding = Encoding.from_state(state["encoding"])
            model = cls(
                state["method"],
                encoding,
                detector_type.from_state(state["detector"]),
                float(state["penalty_weight"]),
                float(state["threshold"]),
                {str(name): str(why) for name, why in state["left_out"]},
                tuple(map(str, state["doubts"])),
                tuple(Flood.from_state(each, len(encoding.columns)) for each in state["floods"]),
            )
        except (TypeError, LookupError, OverflowError) as error:
            raise ValueError(f"the table model is not valid: {error!r}") from None
        if model.detector.n_features != model.encoding.n_features:
            raise ValueError("the table model's encoding and detector differ in width")
        if not isfinite(model.penalty_weight + model.threshold):
            raise ValueError("the table model's threshold or weight is not finite")
        return model

    def __repr__(self) -> str:
        return f"<TableModel: method {self.method!r} on {len(self.columns)} columns>"
