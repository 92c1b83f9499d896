"""Text that was decoded in the wrong encoding."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Self

from isoforest._native._cells import Reader
from isoforest._native._text import GarbleReader, Memo
from isoforest.checks.check import Fault
from isoforest.columns.cells import Cells
from isoforest.columns.column import Column
from isoforest.columns.wording import quote

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample


class Garbled(Fault):
    """Only columns with letters beyond ASCII are checked, which spares most tables the time."""

    name, fault, is_first = "garbled", "{column} has a broken encoding in {rows}", True
    is_of_cell = True

    @classmethod
    def fit(cls, sample: "Sample") -> Iterator[Self]:
        for k in sample.of("category", "id", "text"):
            if not all(map(str.isascii, sample.spellings(k))):
                yield cls(column=k)

    def reader(self, columns: Sequence[Column]) -> Reader:
        reader = GarbleReader()
        return Memo(reader.read) if columns[self.column].kind == "category" else reader

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        mended = self.expected(cells, row, column)
        return cells.words(column, row), f": probably {quote(mended)}" if mended else " (garbled)"

    def expected(self, cells: Cells, row: int, column: int) -> str | None:
        try:
            return str(cells.cell(column, row)).strip().encode("cp1252").decode()
        except UnicodeError:
            return None
