"""What every check is: plain data that was learned, a way to run, and words for a finding."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self, dataclass_transform

import numpy as np
from numpy.typing import NDArray

from isoforest._native._cells import Reader
from isoforest.checks.rules import NOTABLE, Rule
from isoforest.columns.cells import Cells, Floats
from isoforest.columns.column import Column

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample

Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]
Run = Callable[[Cells], Floats]


@dataclass_transform(kw_only_default=True, eq_default=False)
class _Fields:
    def __init_subclass__(cls) -> None:
        dataclass(cls, eq=False, repr=False, kw_only=True)


class Check(_Fields):
    """One question about a column's cells. Its fields are its saved state.

    It gives each row a score: 3 stands for one row in a thousand, 4 for one in ten thousand, and so
    on. A score above the model's bar is a finding. There are three ways to give it: a compiled
    `rule`, a `reader` of the cell's text, or a function of whole batches from `start`.
    """

    name: ClassVar[str]
    fault: ClassVar[str]  # a problem's first words, with places for {column}, {rows} and {cause}
    is_first: ClassVar[bool] = False  # whether other checks learn only from the cells it passes
    by_value: ClassVar[bool] = (
        False  # whether to accept one of its findings accepts that value only
    )
    is_of_cell: ClassVar[bool] = False  # whether a cell's value is all that its findings are about
    is_dated: ClassVar[bool] = False  # whether its problems are events, which no later table has
    needs_all_rows: ClassVar[bool] = False  # whether it is left out where rows are in partitions

    column: int

    @classmethod
    def fit(cls, sample: "Sample") -> Iterable[Self]:
        """Yield the checks of this kind that a table calls for."""
        return ()

    def rule(self, line: int) -> Rule:
        """Return the compiled loop to run. `line` holds what `reader` or `start` gave, if any."""
        return Rule("given", line)

    def reader(self, columns: Sequence[Column]) -> Reader | None:
        """Return what gives a number for each of the column's cells, from its text."""
        return None

    def start(self) -> Run:
        """Return what gives a number for each row of one table's batches, which come in order."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def suspects(self) -> Sequence[int]:
        """The columns that may be at fault when it objects, the likeliest first."""
        return (self.column,)

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        """Return the cell in words, and what to say after it."""
        return cells.words(column, row), ""

    def expected(self, cells: Cells, row: int, column: int) -> str | None:
        """Return what the cell should have held, if that can be said."""
        return None

    def causes(self, cells: Cells, rows: Ints) -> dict[str, Ints]:
        """Sort the rows of findings into problems, each under a word that survives a refit."""
        return {"": rows}


class Fault(Check):
    """A check whose objection is no matter of degree. Its findings always flag their rows."""

    score: float = NOTABLE + 2

    def rule(self, line: int) -> Rule:
        return Rule("equal", line, value=1.0, score=self.score)


class Feature(Check):
    """A check whose rule also gives a feature, which the whole-row detector may be shown."""

    def is_unusual(self, cells: Cells, row: int) -> bool:
        """Tell whether a cell is worth a word on its own, if it is short of a finding."""
        raise NotImplementedError
