"""Excel and OpenDocument workbooks, through calamine."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date, datetime, time, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np
import pyarrow as pa
import python_calamine as calamine

from isoforest.columns.buffers import from_numpy, from_texts, to_numpy
from isoforest.columns.remarks import SHARE, Remarks
from isoforest.columns.wording import counted, listed
from isoforest.io import xlsx
from isoforest.io.body import Body
from isoforest.io.layout import HEAD_ROWS, find_layout
from isoforest.io.reader import Piece, Reader
from isoforest.io.schemas import decimal_mark, from_cells, spell, table_of
from isoforest.io.source import ReadOptions, batch_rows
from isoforest.io.spool import Spool, SpoolReader

Cells = list[Any]
Convert = Callable[[Cells], tuple[pa.Field, pa.Array]]

_LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[\$([^-\]]*)[^\]]*\]|\[[^\]]*\]|[_*].')
_DAY_0 = datetime(1899, 12, 31)


def read_workbook(path: Path, options: ReadOptions) -> Reader:
    """Read one sheet. Cells keep their types, and a formula gives the value last saved with it."""
    with _opened(path) as book:
        sheet, notes = _choose_sheet(book, options.sheet, _has_merges(path))
        head = list(islice(rows := _rows(sheet), (options.header_row or 0) + HEAD_ROWS))
        # One stray cell can make a sheet very wide, so a run of empty columns counts as one.
        is_used = [it.count(None) < len(it) for it in zip(*head, strict=True)]
        places = [i for i, it in enumerate(is_used) if it or (i and is_used[i - 1])]
        layout = find_layout([[_text(row[i]) for i in places] for row in head], options.header_row)
        body, head = Body(layout, options.header_row is not None), head[layout.start :]
        formats: dict[int, list[xlsx.Cell]] = {}
        with suppress(BadZipFile, LookupError, StopIteration, SyntaxError):  # as in other formats
            for cell in xlsx.first_cells(path, sheet.name):
                if cell.row >= layout.start:
                    formats.setdefault(cell.column - sheet.start[1], []).append(cell)
        converts = {
            i: _converter(field, [row[i] for row in head], formats.get(i, []))
            for field, i in zip(layout.schema, [places[k] for k in layout.positions], strict=True)
        }
        spool = Spool(_tables(chain(head, rows), places, body, converts))
    reader = SpoolReader(path, options, spool)
    reader.notes, reader.has_names = [*notes, *layout.notes, *body.notes], bool(layout.header_row)
    return reader


@contextmanager
def _opened(path: Path) -> Iterator[calamine.CalamineWorkbook]:
    try:
        with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
            yield book
    except calamine.PasswordError:
        raise ValueError("it has a password: save it without one") from None
    except BaseException as error:
        is_panic = type(error).__module__ == "pyo3_runtime"  # of Rust, which no module exports
        if not (is_panic or isinstance(error, calamine.CalamineError | OverflowError)):
            raise
        raise ValueError(f"it is not a sound workbook, or it has a password ({error})") from None


def _has_merges(path: Path) -> bool:
    """Tell whether calamine knows of merged cells in a workbook: in all but OpenDocument."""
    if not is_zipfile(path):
        return True
    with ZipFile(path) as package:
        return "content.xml" not in package.namelist()


def _choose_sheet(book: Any, asked: str | None, has_merges: bool) -> tuple[Any, list[str]]:
    """Return the sheet asked for, or the first visible one that is not just a few notes."""
    sheets = [it for it in book.sheets_metadata if it.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [it.name for it in sheets]
    if asked is not None:
        chosen = [name for name in names if name.casefold() == asked.casefold()]
        if not chosen:
            raise ValueError(f'it has no sheet "{asked}", only {", ".join(names)}')
    else:
        chosen = [it.name for it in sheets if it.visible == calamine.SheetVisibleEnum.Visible]
    if len(chosen := chosen or names) > 1:
        loaded = (book.get_sheet_by_name(name, load_merged_cells=False) for name in chosen)
        sizes = [sum(it != "" for row in one.to_python(nrows=200) for it in row) for one in loaded]
        chosen = [name for name, size in zip(chosen, sizes, strict=True) if 5 * size >= max(sizes)]
    if not chosen:
        raise ValueError("it is empty")
    others = listed(name for name in names if name != chosen[0] and asked is None)
    note = f'read the sheet "{chosen[0]}"; --sheet picks another: {others}'
    sheet = book.get_sheet_by_name(chosen[0], load_merged_cells=has_merges)
    return sheet, [note] if others else []


def _rows(sheet: Any) -> Iterator[Cells]:
    """Yield a sheet's rows, from its first used column. A cell that spans several is in each."""
    if sheet.start is None:
        return
    merged: dict[int, list[tuple[int, int]]] = {}
    with suppress(calamine.MergedCellsNotLoaded, calamine.MergedCellsNotSupported):
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            if bottom > top and sheet.start[1] <= left <= sheet.end[1]:
                merged.setdefault(top, []).append((left - sheet.start[1], bottom))
    spanning: list[tuple[int, int, Any]] = []
    for number, row in enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True)):
        spanning = [span for span in spanning if span[1] >= number]
        for i, _, value in spanning:
            row[i] = value if row[i] is None else row[i]
        spanning += [(i, last, row[i]) for i, last in merged.get(number, ())]
        yield row


def _value(cell: Any) -> Any:
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) <= 2**53 else cell
    return cell.value if type(cell) is calamine.CellError else None if cell == "" else cell


def _hours(cell: Any) -> Any:
    """Return a length of time that a format for times of day has made a day in January 1900."""
    if isinstance(cell, date) and (cell.year, cell.month) == (1900, 1):
        length = datetime.fromisoformat(cell.isoformat()) - _DAY_0
        return "24:00:00" if length == timedelta(1) else length  # which also ends a day
    return cell


def _text(cell: Any) -> str:
    return "" if cell is None else cell if type(cell) is str else str(_value(cell))


def _tables(
    rows: Iterator[Cells], places: list[int], body: Body, converts: Mapping[int, Convert]
) -> Iterator[pa.Table]:
    """Yield the table. `body` goes by the text at `places`, and rows' numbers find their cells."""
    waiting: dict[int, Cells] = {}
    known = [i for k, i in enumerate(places) if k not in body.layout.margins]
    n_outside = 0

    def grids() -> Iterator[Piece]:
        numbered, n_rows = enumerate(rows), batch_rows(places[-1]) // 16
        while some := dict(islice(numbered, n_rows)):
            waiting.update(some)
            columns = [from_texts([_text(row[i]) for row in some.values()]) for i in places]
            columns.append(from_numpy(np.array([*some])))
            yield pa.table(columns, [*map(str, range(len(columns)))]), 0.0

    yield table_of(convert([]) for convert in converts.values())
    for grid, _ in body.rows(grids()):
        kept = [*map(waiting.pop, to_numpy(grid[-1]).tolist())]
        cells = {i: [row[i] for row in kept] for i in known}
        n_outside += sum(len(row) - row.count(None) for row in kept)
        n_outside -= sum(len(it) - it.count(None) for it in cells.values())
        yield table_of(convert([*map(_value, cells[i])]) for i, convert in converts.items())
    if n_outside:
        body.notes.append(f"skipped {counted(n_outside, 'cell')} beside the table")


def _converter(field: pa.Field, head: Cells, formats: list[xlsx.Cell]) -> Convert:
    """Return what makes a column of cells, going by its first ones and their usual format."""
    codes = Counter(it.format.split(";")[0] for it in formats)
    code = max(codes, key=codes.__getitem__, default="")
    bare, unit = _LITERAL.sub("", code), "".join(chain(*_LITERAL.findall(code))).strip(" ()-")
    remarks = Remarks(unit=SHARE if "%" in bare else "" if bare.rstrip().endswith(",") else unit)
    if 2 * sum(it.is_unsaved for it in formats) > len(formats) and sum(map(bool, head)) < 3:
        remarks = Remarks("its formulas have no saved values: open and save it in a spreadsheet")
    elif "y" in bare.lower():  # for when calamine has not found the formats
        remarks = Remarks(hint="date")
    mark, n_digits = decimal_mark(head), 0 if code.strip("0") else len(code)
    is_text = mark == "," or n_digits > 1
    has_hours = any(type(it) is time for it in head) or bool(re.fullmatch("(?i)h+:m+(:s+)?", bare))

    def convert(cells: Cells) -> tuple[pa.Field, pa.Array]:
        if has_hours:
            cells = [*map(_hours, cells)]
        if is_text:
            cells = [
                spell(it, mark).zfill(n_digits) if type(it) in (int, float) else it for it in cells
            ]
        made, array = from_cells(field.name, cells)
        own = remarks._replace(decimal=mark) if is_text or made.metadata else remarks
        return own.on(field.with_type(made.type)), array

    return convert
