"""A table's columns and checks, which turn its rows into features and findings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from isoforest._native._cells import Reader, read_row
from isoforest._native._findings import Blame
from isoforest._native._rules import Rules
from isoforest.checks import CHECKS
from isoforest.checks.check import Check, Feature
from isoforest.checks.rules import NOTABLE
from isoforest.checks.state import checks_from_state, checks_to_state
from isoforest.columns.align import Alignment, find_keys
from isoforest.columns.cells import Floats
from isoforest.columns.column import ABSENT, Column, column_from_state

RANKS = {name: rank for rank, name in enumerate(CHECKS)}


class Encoding:
    """The first `n_features` checks feed the detector. A score above `notable` is a finding.

    Rows are read into a matrix with a line for each column, then one for each check that has a
    reader, and last one for each check that runs on whole batches.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        checks: Sequence[Check],
        n_features: int,
        notable: float = NOTABLE,
    ) -> None:
        self.columns, self.checks = tuple(columns), tuple(checks)
        self.n_features, self.notable = n_features, notable
        if not 0 < notable < np.inf:
            raise ValueError(f"{notable} cannot be the least score of a finding")
        ranks = [RANKS.get(check.name, 0) for check in checks]
        self.blame = Blame([check.suspects for check in checks], ranks, len(columns))
        readers = {check: reader for check in checks if (reader := check.reader(columns))}
        self.batch_checks = [check for check in checks if type(check).start is not Check.start]
        self.lines = {it: k for k, it in enumerate([*readers, *self.batch_checks], len(columns))}
        self.n_lines = len(columns) + len(self.lines)
        rules = [check.rule(self.lines.get(check, check.column)) for check in checks]
        self.rules = Rules(rules, self.n_lines, n_features, notable)

        self._extras = [(check.column, reader) for check, reader in readers.items()]
        self._readers: list[Reader] = [it.reader for it in columns] + [*readers.values()]
        self._empty_row = np.where(np.arange(self.n_lines) < len(columns), ABSENT, 0.0)
        self._keys: dict[tuple[Any, ...], tuple[Any, ...]] = {}

    @property
    def features(self) -> list[Feature]:
        return [check for check in self.checks[: self.n_features] if isinstance(check, Feature)]

    def alignment(self) -> Alignment:
        """Return what reads the batches of one table."""
        return Alignment(self.columns, self._extras, len(self.batch_checks))

    def keys_of(self, row: Mapping[Any, Any]) -> tuple[Any, ...]:
        """Return the key in `row` of each column, and then of each further reader's column."""
        if (keys := self._keys.get(names := tuple(row))) is None:
            found = find_keys(self.columns, names)
            keys = (*found, *(found[k] for k, _ in self._extras))
            self._keys = {names: keys, **self._keys} if len(self._keys) < 100 else {names: keys}
        return keys

    def read_one(self, row: Mapping[Any, Any]) -> Floats | None:
        """Return the lines of one row, or None if a cell is unreadable in the fitted spelling."""
        values = self._empty_row.copy()
        return values if read_row(self._readers, self.keys_of(row), row, values) else None

    def features_of(self, values: Floats) -> Floats:
        """Return the detector's matrix for some rows, of which only the columns' lines count."""
        lines = np.zeros((self.n_lines, values.shape[1]))
        lines[: len(self.columns)] = values[: len(self.columns)]
        return self.rules.run(lines, 0, values.shape[1])[0]

    def to_state(self) -> dict[str, Any]:
        columns = [column.to_state() for column in self.columns]
        counts = {"n_features": self.n_features, "notable": self.notable}
        return {"columns": columns, **checks_to_state(self.checks), **counts}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Encoding":
        columns = [*map(column_from_state, state["columns"])]
        return cls(columns, checks_from_state(state), state["n_features"], float(state["notable"]))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.columns, self.checks, self.n_features, self.notable)
