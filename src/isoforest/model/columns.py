"""How each kind of column turns its cells into floats."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from isoforest._native._cells import NumberReader, Reader, TimeReader, is_missing

YES_OR_NO = (("true", "yes", "y", "t", "1"), ("false", "no", "n", "f", "0"))


def category_key(cell: object) -> str:
    """Return what is left of a category once its spelling is set aside. A blank gives ""."""
    if not isinstance(cell, str):
        if is_missing(cell):
            return ""
        cell = str(cell)
    key = " ".join(normalize("NFKC", cell).casefold().split())
    key = key.rstrip(". ") or key
    # Whole numbers gain ".0" in a column that pandas has found a blank in.
    return key[:-2] if key.endswith(".0") and key[:-2].lstrip("-").isdigit() else key


@dataclass(frozen=True)
class NumberColumn:
    """Numbers. A blank is read as NaN, and an unreadable cell as infinity."""

    kind: ClassVar[str] = "number"
    name: str
    decimal: str = "."
    unit: str = ""

    @property
    def reader(self) -> Reader:
        return NumberReader(self.decimal, self.unit)


@dataclass(frozen=True)
class TimeColumn:
    """Dates and times, as seconds since 1970 in UTC. Blank and unreadable as for numbers."""

    kind: ClassVar[str] = "time"
    name: str
    day_first: bool | None = None  # None if unknown, and then 03/04/2024 is unreadable
    unix: bool = False  # whether a number counts from 1970 even if it looks like a date

    @property
    def reader(self) -> Reader:
        return TimeReader(self.day_first, self.unix)


@dataclass(frozen=True)
class CategoryColumn:
    """Categories, as their place in `categories`. An unseen one comes after the last."""

    kind: ClassVar[str] = "category"
    name: str
    categories: list[str]  # each in its commonest spelling; "" is the blank

    @cached_property
    def codes(self) -> dict[str, float]:
        """The code of each category's key."""
        codes = {category_key(text): float(code) for code, text in enumerate(self.categories)}
        if is_yes_or_no(codes):
            for words in YES_OR_NO:
                for code in [codes[word] for word in words if word in codes][:1]:
                    codes = dict.fromkeys(words, code) | codes
        return codes

    @property
    def blank(self) -> int | None:
        """The code of a blank, if the column had any."""
        return int(self.codes[""]) if "" in self.codes else None

    @cached_property
    def _spelled(self) -> dict[str, float]:
        """The code of each category as it is usually spelled, which saves making its key."""
        return {text: self.codes[category_key(text)] for text in self.categories}

    def read(self, cell: object) -> float:
        if type(cell) is str and cell in self._spelled:
            return self._spelled[cell]
        return self.codes.get(category_key(cell), float(len(self.categories)))


Column = NumberColumn | TimeColumn | CategoryColumn
COLUMN_TYPES = {type_.kind: type_ for type_ in (NumberColumn, TimeColumn, CategoryColumn)}


def is_yes_or_no(keys: Iterable[str]) -> bool:
    """Return whether categories with these keys are all ways to write true, false or blank."""
    return set(keys) <= {"", *YES_OR_NO[0], *YES_OR_NO[1]}


def cell_reader(column: Column) -> Callable[[Any], float]:
    """Return the function that reads one cell of `column`."""
    return column.read if isinstance(column, CategoryColumn) else column.reader.read


def read_cells(column: Column, cells: Any, out: NDArray[np.float64]) -> None:
    """Read a list or a NumPy array of cells into `out`."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf":
        if isinstance(column, CategoryColumn):
            distinct, places = np.unique(cells, return_inverse=True)
            out[:] = np.array([column.read(cell) for cell in distinct.tolist()])[places]
        else:
            column.reader.read_numbers(cells.astype(np.float64, copy=False), out)
    else:
        out[:] = np.fromiter(map(cell_reader(column), cells), np.float64, len(out))
