"""What turns a table's rows into a detector's features: its columns, and the checks on them."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoforest._native._checks import Checker
from isoforest.model.checks import NONE, NOTABLE, SLOTS, Check, Lookup, Range
from isoforest.model.columns import COLUMN_TYPES, CategoryColumn, Column, cell_reader, read_cells


class Encoded(NamedTuple):
    features: NDArray[np.float64]  # (n_rows, n_features)
    surprises: NDArray[np.float64]  # (n_rows, n_checks), or None unless asked for
    penalties: NDArray[np.float64]  # (n_rows,): 0 unless some surprise is notable


class Encoding:
    """Columns and checks, learned from `n_rows` rows. The first `n_features` checks give features.

    A row pays a penalty if its greatest surprise is above `notable`.
    Reading rows gives their values: a matrix of shape (n_columns, n_rows), which `encode` takes.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        checks: Sequence[Check],
        n_features: int,
        n_rows: int,
        notable: float = NOTABLE,
    ) -> None:
        self.columns, self.checks = tuple(columns), tuple(checks)
        self.n_features, self.n_rows, self.notable = n_features, n_rows, notable
        if not 0 < n_features <= len(checks):
            raise ValueError(f"{len(checks)} checks cannot give {n_features} features")
        if not 0 < notable < np.inf:
            raise ValueError(f"{notable} cannot be the least notable surprise")
        for check in checks:
            _verify(check, self.columns)
        self._readers = [(column.name, cell_reader(column)) for column in columns]
        self._checker = Checker(self.checks, len(columns), n_features, self.notable)

    def require(self, names: Collection[str]) -> None:
        """Raise ValueError unless every column is among `names`."""
        missing = [repr(column.name) for column in self.columns if column.name not in names]
        if missing:
            many = "s" if len(missing) > 1 else ""
            raise ValueError(f"the model needs the missing column{many} {', '.join(missing)}")

    def read(self, table: Any) -> NDArray[np.float64]:
        """Return the values of a list of dicts, a dict of columns, or a data frame."""
        if isinstance(table, Sequence):
            return np.array([self.read_one(row) for row in table]).reshape(-1, len(self.columns)).T
        if isinstance(table, np.ndarray) and not table.dtype.names:
            table = {f"x{i}": cells for i, cells in enumerate(np.atleast_2d(table.T))}
        names: Any = getattr(table, "column_names", getattr(table, "columns", table))
        if isinstance(table, np.ndarray):
            names = table.dtype.names
        keys = {str(name): name for name in names}
        self.require(keys)
        cells = [table[keys[column.name]] for column in self.columns]
        if len({len(each) for each in cells}) > 1:
            raise ValueError("the columns differ in length")
        values = np.empty((len(cells), len(cells[0])))
        for column, each, out in zip(self.columns, cells, values, strict=True):
            read_cells(column, each if isinstance(each, Sequence) else np.asarray(each), out)
        return values

    def encode(self, values: NDArray[np.float64], *, surprises: bool = False) -> Encoded:
        """Run every check on some rows' values."""
        return Encoded(*self._checker.run(np.ascontiguousarray(values), surprises))

    def encode_one(self, values: list[float]) -> tuple[NDArray[np.float64], float]:
        """Return one row's features and penalty."""
        return self._checker.run_one(values)

    def read_one(self, row: Mapping[str, Any]) -> list[float]:
        """Return the values of a dict."""
        try:
            return [read(row[name]) for name, read in self._readers]
        except KeyError:
            self.require(row)
            raise
        except (TypeError, IndexError):
            found = type(row).__name__
            raise ValueError(f"a row must map column names to values, but is a {found}") from None

    def without(self, columns: Collection[int]) -> "Encoding | None":
        """Return the checks on all but some columns, if any, for their penalties alone."""
        checks = [check for check in self.checks if check.column not in columns]
        return Encoding(self.columns, checks, 1, self.n_rows, self.notable) if checks else None

    def reading(self, columns: Sequence[Column]) -> "Encoding":
        """Return the same checks, on `columns` that differ only in how cells are spelled."""
        twin = copy(self)
        twin.columns = tuple(columns)
        twin._readers = [(column.name, cell_reader(column)) for column in columns]
        return twin

    def to_state(self) -> dict[str, Any]:
        packed = [check.pack() for check in self.checks]
        return {
            "columns": [{"kind": column.kind, **asdict(column)} for column in self.columns],
            "checks": [
                {"kind": c.kind, "column": c.column, "since": c.since, "group": c.group}
                for c in self.checks
            ],
            "floats": np.concatenate(packed),
            "ends": np.cumsum([len(floats) for floats in packed], dtype=np.int64),
            "n_features": self.n_features,
            "n_rows": self.n_rows,
            "notable": self.notable,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Encoding":
        """Rebuild an encoding, or raise ValueError if `state` is not a sound one."""
        try:
            columns = [_column(**fields) for fields in state["columns"]]
            floats = np.array(state["floats"]).astype(np.float64, casting="equiv")
            *pieces, _ = np.split(floats.ravel(), state["ends"])
            checks = [
                _check(columns, piece, **fields)
                for fields, piece in zip(state["checks"], pieces, strict=True)
            ]
            n_rows, notable = int(state["n_rows"]), float(state["notable"])
            return cls(columns, checks, state["n_features"], n_rows, notable)
        except (TypeError, LookupError, ArithmeticError, ValueError) as error:
            raise ValueError(f"the table encoding is not valid: {error!r}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.to_state(),)


def count_codes(columns: Sequence[Column], kind: str, index: int) -> int:
    """Return how many codes a lookup of this kind has for a column. No column has one."""
    if kind != "category":
        return SLOTS[kind] + 1
    if index == NONE:
        return 1
    column = columns[index]
    if not isinstance(column, CategoryColumn):
        raise ValueError(f"{column.name!r} is not a column of categories")
    return len(column.categories) + 1


def _verify(check: Check, columns: Sequence[Column]) -> None:
    """Refuse a check that would send the kernel outside its arrays."""
    indices = check.column, check.since, check.group
    in_bounds = all(type(index) is int and NONE <= index < len(columns) for index in indices)
    if not in_bounds or check.column == NONE:
        raise ValueError("a check names a column that does not exist")
    shape: tuple[int, ...] = (count_codes(columns, "category", check.group),)
    if isinstance(check, Range):
        tables = check.centres, check.scales
    else:
        tables = check.features, check.surprises
        shape += (count_codes(columns, check.kind, check.column),)
    if any(table.shape != shape or not table.flags.c_contiguous for table in tables):
        raise ValueError("a check's tables do not match its columns")


def _column(kind: str, **fields: Any) -> Column:
    column = COLUMN_TYPES[kind](**fields)
    if not all(type(text) is str for text in [column.name, *fields.get("categories", [])]):
        raise ValueError("a name is not text")
    return column


def _check(
    columns: Sequence[Column],
    floats: NDArray[np.float64],
    kind: str,
    column: int,
    since: int,
    group: int,
) -> Check:
    if kind == Range.kind:
        return Range.unpack(column, since, group, floats)
    tables = floats.reshape(3, -1, count_codes(columns, kind, column))
    if not np.isfinite(tables[1:]).all():
        raise ValueError("a lookup's tables are not finite")
    return Lookup(kind, column, group, *tables)
