"""Excel workbooks. openpyxl is slower than the calamine readers, but those lose error cells."""

import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import openpyxl

from isoforest.tables.reading.grid import GridReader
from isoforest.tables.reading.layout import HEAD_ROWS
from isoforest.tables.reading.reader import Piece, ReadOptions


class WorkbookReader(GridReader):
    """Gives the cells of one sheet as text, and a formula as the value last saved with it."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        with self._open() as book:
            self._sheet = self._choose_sheet(book)
            head = list(islice(_rows(book[self._sheet]), HEAD_ROWS))
            others = [sheet.title for sheet in book.worksheets if sheet.title != self._sheet]
        width = max(map(len, head), default=0)
        self._lay_out([row + [""] * (width - len(row)) for row in head])
        if others and options.sheet is None:
            note = f'read the sheet "{self._sheet}"; --sheet picks another: {", ".join(others)}'
            self.layout.notes.insert(0, note)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        # It warns of styles and extensions that it would lose on saving, which we never do.
        warnings.filterwarnings("ignore", module="openpyxl")
        with self.path.open("rb") as file:
            try:
                yield openpyxl.load_workbook(file, read_only=True, data_only=True)
            except (BadZipFile, KeyError, zlib.error):
                raise ValueError("it is not a sound xlsx workbook, or it has a password") from None

    def _choose_sheet(self, book: Any) -> str:
        """Return the sheet asked for, or the first visible one that is not just a few notes."""
        names = [sheet.title for sheet in book.worksheets]
        if self.options.sheet is not None:
            for name in names:
                if name.casefold() == self.options.sheet.casefold():
                    return name
            raise ValueError(f'it has no sheet "{self.options.sheet}", only {", ".join(names)}')
        n_cells = {
            sheet.title: sum(sum(map(bool, row)) for row in islice(_rows(sheet), 200))
            for sheet in book.worksheets
            if sheet.sheet_state == "visible"
        }
        return next(name for name, n in n_cells.items() if 5 * n >= max(n_cells.values()))

    def _grid(self) -> Iterator[Piece]:
        with self._open() as book:
            sheet, width = book[self._sheet], self.layout.width
            n_rows, done = sheet.max_row or 1, 0
            rows = islice(_rows(sheet), self.layout.start, None)
            while some := [row + [""] * (width - len(row)) for row in islice(rows, 2048)]:
                done += len(some)
                yield self._to_grid(some), min(done / n_rows, 1.0)


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs state too small a size, which would cut rows off.
    for values in sheet.iter_rows(values_only=True):
        yield [_text(value) for value in values]


def _text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return "" if value is None else str(value)
