"""Excel workbooks. openpyxl is slower than the calamine readers, but those lose error cells."""

import re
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
from openpyxl.styles.numbers import is_datetime
from openpyxl.utils import range_boundaries

from isoforest.io.grid import GridReader
from isoforest.io.layout import HEAD_ROWS
from isoforest.io.reader import Piece, ReadOptions

# For a row where merged cells start: the position of each one, and the last row that it covers.
Merged = dict[int, list[tuple[int, int]]]


class WorkbookReader(GridReader):
    """Gives the cells of one sheet as text, and a formula as the value last saved with it."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        with self._open() as book:
            self._sheet = self._choose_sheet(book)
            self._merged = _merged_cells(book[self._sheet])
            head = list(islice(_rows(book[self._sheet], self._merged), HEAD_ROWS))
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
            sheet.title: sum(sum(map(bool, row)) for row in islice(_rows(sheet, {}), 200))
            for sheet in book.worksheets
            if sheet.sheet_state == "visible"
        }
        return next(name for name, n in n_cells.items() if 5 * n >= max(n_cells.values()))

    def _grid(self) -> Iterator[Piece]:
        with self._open() as book:
            sheet, width = book[self._sheet], self.layout.width
            n_rows, done = sheet.max_row or 1, 0
            rows = islice(_rows(sheet, self._merged), self.layout.start, None)
            while some := [row + [""] * (width - len(row)) for row in islice(rows, 2048)]:
                done += len(some)
                yield self._to_grid(some), min(done / n_rows, 1.0)


def _merged_cells(sheet: Any) -> Merged:
    """Find the cells that span rows. Reading as a stream, openpyxl does not tell of them."""
    merged: Merged = {}
    with sheet._get_source() as xml:
        block = b""
        while more := xml.read(1 << 20):
            block = block[block.rfind(b">") + 1 :] + more
            for cells in re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"[^<>]*>', block):
                left, top, _, bottom = range_boundaries(cells.decode())
                merged.setdefault(top, []).append((left - 1, bottom))
    return merged


def _rows(sheet: Any, merged: Merged) -> Iterator[list[str]]:
    """Yield a sheet's rows. A cell that spans several is in each of them."""
    sheet.reset_dimensions()  # Some programs state too small a size, which would cut rows off.
    spanning: list[tuple[int, int, str]] = []
    for number, cells in enumerate(sheet.iter_rows(), 1):
        row = [_text(cell) for cell in cells]
        spanning = [span for span in spanning if span[1] >= number]
        for i, _, text in spanning:
            row += [""] * (i + 1 - len(row))
            row[i] = row[i] or text
        spanning += [(i, last, row[i]) for i, last in merged.get(number, ()) if i < len(row)]
        yield row


def _text(cell: Any) -> str:
    """Return a cell's exact value, as a bare date or with leading zeros if it is shown so."""
    value = cell.value
    if isinstance(value, datetime):
        if value.time() == time() and is_datetime(cell.number_format.lower()) == "date":
            value = value.date()
    elif type(value) is int and value >= 0 and not cell.number_format.strip("0"):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value)
