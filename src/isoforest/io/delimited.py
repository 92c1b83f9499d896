"""CSV and its kin. Python's reader looks at the head and at odd lines; Arrow's does the bulk.

The file is cut into blocks here. Arrow's own stream loses the LF of a quoted CR LF that two blocks
share (apache/arrow issue 51368), fails on a long row, and reads dozens of blocks ahead.
"""

import codecs
import csv
import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from isoforest.columns.buffers import from_numpy, from_texts, scalar, take, to_numpy
from isoforest.columns.wording import counted
from isoforest.io.body import Body, initials
from isoforest.io.dialect import LONGEST_CELL, Dialect, find_dialect, settle_escapes
from isoforest.io.layout import HEAD_ROWS, find_layout
from isoforest.io.lines import FORMULA
from isoforest.io.looks import Row
from isoforest.io.overlap import map_two_at_once
from isoforest.io.reader import Piece, Reader, as_text, open_bytes
from isoforest.io.source import ReadOptions

_BLOCK_BYTES = 1 << 22
_SHORT, _LONG = 1, 2  # in the column that follows a grid's own, which is otherwise 0
_RAGGED = {
    _SHORT: "found {} with too few cells, and took the rest as blank",
    _LONG: "found {} with too many cells, and kept the surplus in the last column",
}
# How text is kept from a spreadsheet's eye: ="007" by banks, and '-2 kg by us and others.
_GUARDS = {"=": r'^="([^"]*)"$', "'": f"^'({FORMULA})"}


class _Block(NamedTuple):
    """Whole lines, the first of which is taken to start a row."""

    data: bytes
    done: float
    dialect: Dialect
    grid: pa.Table  # the rows that end in it
    n_lines: int  # that those take up
    rest: bytes  # the lines of a last row that ends within quotes


class DelimitedReader(Reader):
    """Gives every cell as text, as it is written, and an empty one as null."""

    is_text = True

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        with as_text(open_bytes(path)[0], options.encoding) as text:
            lines = list(islice(text, (options.header_row or 1) - 1))
            n_skipped = len(lines)
            lines += text.readlines(_BLOCK_BYTES // 2)[: 4 * HEAD_ROWS]
        if lines and "\0\0" in lines[0]:
            raise ValueError("it is not a text file")
        if lines and lines[0].count("\0") > len(lines[0]) / 3:
            raise UnicodeError  # UTF-16 with no byte order mark
        self._dialect = find_dialect(lines)
        head = islice(self._dialect.read(lines), n_skipped + HEAD_ROWS)
        self._layout = find_layout([[*map(_unguarded, row)] for row in head], options.header_row)
        self.schema, self.notes = self._layout.schema, self._layout.notes
        self.has_names = bool(self._layout.header_row)
        above = self._dialect.read(lines)
        deque(islice(above, self._layout.start), 0)
        self._lines_above = above.line_num
        self._bytes_above = len("".join(lines[: above.line_num]).encode())

    def pieces(self) -> Iterator[Piece]:
        layout, tally = self._layout, np.zeros(3, np.intp)
        body = Body(layout, self.options.header_row is not None)
        for grid, done in body.rows(self._grids()):
            if (marks := to_numpy(grid[-1])).any():
                tally += np.bincount(marks, minlength=3)
            columns = [grid[i] for i in layout.positions]
            for margin in (grid[i] for i in layout.margins):  # written in only far down
                if n_written := len(margin) - margin.null_count:
                    tally[_LONG] += n_written
                    separator = scalar(self._dialect.separator)
                    joined = pc.binary_join_element_wise(columns[-1], margin, separator)
                    columns[-1] = pc.coalesce(joined, columns[-1], margin)
            yield pa.Table.from_arrays(columns, schema=self.schema), done
        ragged = [it.format(counted(tally[k], "row")) for k, it in _RAGGED.items() if tally[k]]
        self.notes = [*layout.notes, *ragged, *body.notes]

    def _grids(self) -> Iterator[Piece]:
        """Parse blocks two at a time, and again if the one before turns out to end in a row."""
        dialect, rest, line = self._dialect, b"", self._lines_above + 1

        def parse(block: tuple[bytes, float]) -> _Block:
            return self._parse(*block, dialect)

        for block in map_two_at_once(parse, self._blocks()):
            data = rest + block.data
            if not dialect.backslashes and b"\\" in data and f"\\{dialect.quote}".encode() in data:
                dialect = settle_escapes(dialect, _lines(data)) if dialect.quote else dialect
            if rest or block.dialect != dialect:
                block = self._parse(data, block.done, dialect)
            rest = block.rest
            if block.n_lines > len(block.grid) and self._may_hide_rows(block.grid):
                _check_quotes(dialect, _lines(data[: len(data) - len(rest)]), line)
            line += block.n_lines
            if len(rest) > LONGEST_CELL:
                break
            yield block.grid, block.done
        if len(rest.splitlines()) > 1:
            raise ValueError(f"line {line:,} opens a quote ({dialect.quote}) and never closes it")
        if rest:
            yield self._to_grid([next(dialect.read([rest.decode().rstrip("\r\n")]))]), 1.0

    def _blocks(self) -> Iterator[tuple[bytes, float]]:
        """Yield the lines below the header, as UTF-8, and the share of the file that is done."""
        stream, raw = open_bytes(self.path)
        encoding, size = self.options.encoding, raw.size()
        with stream:
            blocks = iter(lambda: stream.read(_BLOCK_BYTES), b"")
            if encoding != "utf-8":
                blocks = map(str.encode, codecs.iterdecode(blocks, encoding))
            rest, n_above = b"", None
            for block in blocks:
                if n_above is None:
                    n_above = self._bytes_above + 3 * block.startswith(codecs.BOM_UTF8)
                start, n_above = min(n_above, len(block)), max(n_above - len(block), 0)
                end = block.rfind(b"\n", start) + 1 or block.rfind(b"\r", start, -1) + 1
                if end:
                    yield b"".join([rest, memoryview(block)[start:end]]), raw.tell() / size
                rest = block[end:] if end else rest + block[start:]
                if len(rest) > LONGEST_CELL:
                    raise ValueError("a line is over 64 MB long")
            if rest := rest.removesuffix(b"\x1a"):  # with which DOS ended a file
                yield rest if rest.endswith(b"\r") else rest + b"\n", 1.0

    def _parse(self, data: bytes, done: float, dialect: Dialect) -> _Block:
        if not data.isascii():
            data.decode()
        # A line is added. If it does not come out as a row of its own, it is within quotes.
        has_quotes = bool(dialect.quote) and dialect.quote.encode() in data
        added = f"{dialect.separator * (self._layout.width - 1)}x".encode()
        text = data + added if has_quotes else data
        if dialect.padded:
            rows = list(dialect.read(_lines(text)))
            grid, last = self._to_grid(rows), rows[-1]
        else:
            grid, last = self._parse_with_arrow(text, dialect, has_quotes)
        for initial, pattern in _GUARDS.items():
            for i, column in enumerate(grid.columns[:-1] if initial.encode() in data else ()):
                if ord(initial) in initials(column, np.arange(len(grid))):
                    bare = pc.replace_substring_regex(column, pattern, r"\1")
                    grid = grid.set_column(i, str(i), bare)
        if not has_quotes:
            return _Block(data, done, dialect, grid, len(grid), b"")
        n_open = max(len(",".join(last).encode().splitlines()) - 1, 0)
        rest = b"".join(data.splitlines(keepends=True)[-n_open:]) if n_open else b""
        n_lines = data.count(data[-1:], 0, len(data) - len(rest))
        return _Block(data, done, dialect, grid[:-1], n_lines, rest)

    def _parse_with_arrow(
        self, text: bytes, dialect: Dialect, has_quotes: bool
    ) -> tuple[pa.Table, Row]:
        """Return the grid, with the rows that Arrow refuses for their length, and its last row."""
        ragged: dict[int, Row] = {}
        plain = Dialect(dialect.separator, dialect.quote)

        def set_aside(row: pa.csv.InvalidRow) -> str:
            ragged[row.number - 1] = next(plain.read([row.text]), [])
            return "skip"

        text = dialect.doubled(text.decode()).encode() if dialect.backslashes else text
        names = [str(i) for i in range(self._layout.width)]
        grid = pa.csv.read_csv(
            pa.py_buffer(text),
            pa.csv.ReadOptions(column_names=names, block_size=len(text) + 1, use_threads=False),
            pa.csv.ParseOptions(
                delimiter=dialect.separator,
                quote_char=has_quotes and dialect.quote,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pa.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        n_sound = len(grid)
        last = ragged.get(n_sound + len(ragged) - 1)
        if last is None:
            last = [it[-1].as_py() or "" for it in grid.columns] if has_quotes else []
        grid = grid.append_column("ragged", from_numpy(np.zeros(n_sound, np.uint8)))
        if ragged:
            order = np.arange(len(ragged))
            order = np.insert(np.arange(n_sound), np.array([*ragged]) - order, n_sound + order)
            grid = take(pa.concat_tables([grid, self._to_grid([*ragged.values()])]), order)
        return grid, last

    def _to_grid(self, rows: Sequence[Row]) -> pa.Table:
        """Turn rows of any length into columns, losing no cell."""
        width, marks, mended = self._layout.width, np.zeros(len(rows), np.uint8), list(rows)
        for k, row in enumerate(rows):
            if len(row) > width and any(map(str.strip, row[width:])):
                marks[k] = _LONG
                mended[k] = [*row[: width - 1], self._dialect.separator.join(row[width - 1 :])]
            elif len(row) != width:
                marks[k] = _SHORT * (len(row) <= self._layout.positions[-1])
                mended[k] = [*row[:width], *[""] * (width - len(row))]
        columns = [from_texts([it or None for it in cells]) for cells in zip(*mended, strict=True)]
        return pa.table([*columns, from_numpy(marks)], [*map(str, range(width)), "ragged"])

    def _may_hide_rows(self, grid: pa.Table) -> bool:
        """Tell whether a cell could hold a row, as it would after a quote that was never closed."""
        counts = (pc.count_substring(it, self._dialect.separator) for it in grid.columns[:-1])
        return any((pc.max(it).as_py() or 0) >= self._layout.width - 1 for it in counts)


def _lines(data: bytes) -> list[str]:
    return io.StringIO(data.decode(), newline="").readlines()


def _unguarded(cell: str) -> str:
    return re.sub(_GUARDS[cell[0]], r"\1", cell) if cell[:1] in _GUARDS else cell


def _check_quotes(dialect: Dialect, lines: list[str], first: int) -> None:
    """Refuse a quote that spans lines and is closed by what opens another."""
    rows = dialect.read(lines, strict=True)
    while (before := rows.line_num) < len(lines):
        try:
            next(rows)
        except csv.Error:
            if rows.line_num > before + 1:
                raise ValueError(
                    f"line {first + before:,} opens a quote ({dialect.quote}) and never closes it"
                ) from None
