"""What the checks of how rare a value is have in common."""

from isoforest.checks.check import Feature
from isoforest.checks.rules import Rule
from isoforest.columns import wording
from isoforest.columns.cells import Cells, Floats

UNUSUAL = 1.3  # the score of one row in twenty


class Lookup(Feature):
    """Looks a value's code up in its tables."""

    tables: Floats  # (3, n_groups, n_codes): features, scores, and shares of the fitted rows
    n_rows: int  # that were fitted

    def rule(self, line: int) -> Rule:
        return Rule("category", self.column, tables=self.tables[:2])

    def place(self, cells: Cells, row: int) -> tuple[int, int]:
        """Return a row's group and code."""
        return 0, int(cells.values.item(self.column, row))

    def is_unusual(self, cells: Cells, row: int) -> bool:
        return self.tables.item(1, *self.place(cells, row)) >= UNUSUAL

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        share = wording.share_of_rows(self.tables.item(2, *self.place(cells, row)), self.n_rows)
        return cells.words(column, row), f" ({share})"
