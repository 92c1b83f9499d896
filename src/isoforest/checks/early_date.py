"""A date far before the others of its own table, as one typed with last year's number is."""

from isoforest.checks.check import Ints
from isoforest.checks.late_date import LateDate
from isoforest.columns import wording
from isoforest.columns.cells import Cells


class EarlyDate(LateDate):
    """The same check with time running backward, so last year's whole file is not early."""

    name, sign = "early_date", -1
    decades = 8  # The past has long tails, such as old cases that are still open.

    def expected(self, cells: Cells, row: int, column: int) -> str:
        return f"from about {wording.date(-cells.details[self][row])}"

    def causes(self, cells: Cells, rows: Ints) -> dict[str, Ints]:
        return {"early": rows}
