"""What the whole-row detector objects to, in the words of the check that gave it the feature."""

from math import isfinite

from isoforest.checks.check import Check, Feature
from isoforest.columns.cells import Cells


class WholeRow(Check):
    name, fault = "whole_row", "{column} is unusual, alone or with other columns, in {rows}"

    feature: Feature

    def is_alone(self, cells: Cells, row: int) -> bool:
        """Tell whether the cell is odd whatever the rest of the row holds."""
        is_number = isfinite(cells.values.item(self.column, row))
        return not is_number or self.feature.is_unusual(cells, row)

    def context(self, cells: Cells, row: int) -> str:
        """Return the group that the detector saw the cell within, if any."""
        group = getattr(self.feature, "group", None)
        return "" if group is None else f" for {cells.fact(group, row)}"

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        return self.feature.describe(cells, row, column)

    def expected(self, cells: Cells, row: int, column: int) -> str | None:
        return self.feature.expected(cells, row, column) if self.is_alone(cells, row) else None
