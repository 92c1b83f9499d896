"""CSV and its kin. Python's reader looks at the head and at odd lines; Arrow's does the bulk."""

import csv
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from isoforest.columns.buffers import take
from isoforest.io.dialect import find_dialect, settle_escapes
from isoforest.io.grid import GridReader
from isoforest.io.layout import HEAD_ROWS
from isoforest.io.overlap import ahead
from isoforest.io.reader import Piece, ReadOptions, as_text, open_bytes

_BLOCK_BYTES = 1 << 21  # Arrow reads some dozens of blocks ahead, and a row must fit in one.


class DelimitedReader(GridReader):
    """Gives every cell as text, exactly as written, and an empty one as null."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        with self._open_text() as text:
            lines = text.readlines(_BLOCK_BYTES)[: 4 * HEAD_ROWS]
        if lines and "\0\0" in lines[0]:
            raise ValueError("it is not a text file")
        self.dialect = find_dialect(lines)
        self.separator = self.dialect.separator
        self._lay_out(list(islice(self.dialect.read(lines), HEAD_ROWS)))
        above = self.dialect.read(lines)
        deque(islice(above, self.layout.start), 0)
        self._lines_above = above.line_num
        self._ends_there = next(above, None) is None
        self._quotes_checked = self._escapes_checked = False

    def _open_text(self) -> Any:
        return as_text(open_bytes(self.path)[0], self.options.encoding)

    def _grid(self) -> Iterator[Piece]:
        if self._ends_there:
            return
        for grid, done in self._pieces_of_grid():
            if not self._quotes_checked and self._may_hide_rows(grid):
                self._check_quotes()
            yield grid, done

    def _pieces_of_grid(self) -> Iterator[Piece]:
        """Read with Arrow as far as it can, which is usually to the end, and then with Python."""
        n_read = self.layout.start
        if not (self.dialect.padded or self.dialect.backslashes):
            stream, raw = open_bytes(self.path)
            try:
                tally = self._tally.copy()
                for grid in self._read_with_arrow(stream):
                    if self._turns_out_escaped(grid):
                        self._tally = tally  # as it was before these rows were misread
                        break
                    n_read += len(grid)
                    yield grid, raw.tell() / raw.size()
                    tally = self._tally.copy()
                else:
                    return
            except pa.ArrowInvalid as error:
                if "straddl" not in str(error):  # its word for a row that outgrows a block
                    raise
        stream, raw = open_bytes(self.path)
        with as_text(stream, self.options.encoding) as text:
            rows, size = [], 0
            for row in islice(self.dialect.read(text), n_read, None):
                rows.append(row)
                size += len(row) + len("".join(row))
                if size > _BLOCK_BYTES:
                    yield self._to_grid(rows), raw.tell() / raw.size()
                    rows, size = [], 0
        if rows:
            yield self._to_grid(rows), 1.0

    def _read_with_arrow(self, stream: pa.NativeFile) -> Iterator[pa.Table]:
        """Yield the rows, with those that Arrow refuses for their length put back in place."""
        ragged: deque[tuple[int, str]] = deque()

        def set_aside(row: pa.csv.InvalidRow) -> str:
            ragged.append((row.number, row.text))
            return "skip"

        names = [str(i) for i in range(self.layout.width)]
        batches = pa.csv.open_csv(
            stream,
            pa.csv.ReadOptions(
                column_names=names,
                skip_rows=self._lines_above,
                block_size=_BLOCK_BYTES,
                encoding=self.options.encoding,
                use_threads=False,  # With threads, refused rows come without their numbers.
            ),
            pa.csv.ParseOptions(
                delimiter=self.separator,
                quote_char=self.dialect.quotes and '"',
                newlines_in_values=self.dialect.quotes,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pa.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        first = self._lines_above + 1  # Arrow's number for the next row
        for batch in ahead(iter(batches)):
            grid = pa.Table.from_batches([batch])
            places: list[int] = []
            texts = []
            while ragged and ragged[0][0] - first <= len(batch) + len(places):
                number, text = ragged.popleft()
                places.append(number - first - len(places))
                texts.append(text)
            if texts:
                order = np.insert(np.arange(len(batch)), places, len(batch) + np.arange(len(texts)))
                grid = take(pa.concat_tables([grid, self._parse(texts)]), order)
            first += len(grid)
            yield grid
        if ragged:
            yield self._parse([text for _, text in ragged])

    def _parse(self, texts: list[str]) -> pa.Table:
        return self._to_grid([next(self.dialect.read([text])) for text in texts])

    def _turns_out_escaped(self, grid: pa.Table) -> bool:
        """Change the dialect if `grid` has the file's first \\", and that stands for a quote."""
        if self._escapes_checked or not any(_holds(it, b'\\"') for it in grid.columns):
            return False
        self.dialect, self._escapes_checked = settle_escapes(self.dialect, self._lines), True
        return self.dialect.backslashes

    def _lines(self) -> Iterator[str]:
        with self._open_text() as text:
            yield from text

    def _may_hide_rows(self, grid: pa.Table) -> bool:
        """Tell whether a cell spans lines, as it would after a quote that was never closed."""
        spanning = (it for it in grid.columns if _holds(it, b"\n") or _holds(it, b"\r"))
        counts = (pc.max(pc.count_substring(it, self.separator)).as_py() or 0 for it in spanning)
        return any(count >= self.layout.width - 1 for count in counts)

    def _check_quotes(self) -> None:
        with self._open_text() as text:
            rows = self.dialect.read(text, strict=True)
            while True:
                line = rows.line_num + 1
                try:
                    if next(rows, None) is None:
                        break
                except csv.Error:
                    if rows.line_num > line:
                        raise ValueError(
                            f'line {line:,} opens a quote (") and never closes it'
                        ) from None
        self._quotes_checked = True


def _holds(column: pa.ChunkedArray, text: bytes) -> bool:
    """Tell whether `text` is in the cells laid end to end, far sooner than a search of each."""
    joined = (chunk.buffers()[2].to_pybytes() for chunk in column.chunks)
    return any(text[:1] in cells and text in cells for cells in joined)
