"""CSV and its kin. Python's reader looks at the head and at odd lines; Arrow's does the bulk."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from isoforest.tables.reading.grid import GridReader
from isoforest.tables.reading.layout import HEAD_ROWS, common_width
from isoforest.tables.reading.reader import Piece, ReadOptions, as_text, open_bytes

# Arrow reads some dozens of blocks ahead, and a row must fit in one.
_BLOCK_BYTES = 1 << 21
# Where two split the rows equally well the earlier wins, since commas also occur in numbers.
_SEPARATORS = "\t;|,"


@dataclass(frozen=True)
class Dialect:
    """How a line is cut into cells."""

    separator: str
    quotes: bool = True  # whether a cell may be in quotes, or they are plain text
    padded: bool = False  # whether spaces follow the separator

    def read(self, lines: Iterable[str], *, strict: bool = False) -> Any:
        """Return a `csv.reader` of `lines`."""
        csv.field_size_limit(max(csv.field_size_limit(), _BLOCK_BYTES))
        return csv.reader(
            lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE,
            skipinitialspace=self.padded,
            strict=strict,
        )


class DelimitedReader(GridReader):
    """Gives every cell as text, exactly as written, and an empty one as null."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        with self._open_text() as text:
            lines = text.readlines(_BLOCK_BYTES)[: 4 * HEAD_ROWS]
        if lines and "\0\0" in lines[0]:
            raise ValueError("it is not a text file")
        self.dialect = _find_dialect(lines)
        self.separator = self.dialect.separator
        self._lay_out(list(islice(self.dialect.read(lines), HEAD_ROWS)))
        above = self.dialect.read(lines)
        deque(islice(above, self.layout.start), 0)
        self._lines_above = above.line_num
        self._ends_there = next(above, None) is None
        self._quotes_checked = False

    def _open_text(self) -> Any:
        return as_text(open_bytes(self.path)[0], self.options.encoding)

    def _grid(self) -> Iterator[Piece]:
        if self._ends_there:
            return
        stream, raw = open_bytes(self.path)
        size = raw.size()
        for grid in self._read_padded(stream) if self.dialect.padded else self._read(stream):
            if not self._quotes_checked and self._may_hide_rows(grid):
                self._check_quotes()
            yield grid, raw.tell() / size

    def _read_padded(self, stream: pa.NativeFile) -> Iterator[pa.Table]:
        text = as_text(stream, self.options.encoding)
        rows = islice(self.dialect.read(text), self.layout.start, None)
        while some := list(islice(rows, 8192)):
            yield self._to_grid(some)

    def _read(self, stream: pa.NativeFile) -> Iterator[pa.Table]:
        """Read with Arrow, putting the rows that it refuses for their length back in place."""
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
        for batch in batches:
            grid = pa.Table.from_batches([batch])
            places: list[int] = []
            texts = []
            while ragged and ragged[0][0] - first <= len(batch) + len(places):
                number, text = ragged.popleft()
                places.append(number - first - len(places))
                texts.append(text)
            if texts:
                order = np.insert(np.arange(len(batch)), places, len(batch) + np.arange(len(texts)))
                grid = pa.concat_tables([grid, self._parse(texts)]).take(order)
            first += len(grid)
            yield grid
        if ragged:
            yield self._parse([text for _, text in ragged])

    def _parse(self, texts: list[str]) -> pa.Table:
        return self._to_grid([next(self.dialect.read([text])) for text in texts])

    def _may_hide_rows(self, grid: pa.Table) -> bool:
        """Tell whether a cell spans lines, as it would after a quote that was never closed."""
        for column in grid.columns:
            for chunk in column.chunks:
                text = chunk.buffers()[2].to_pybytes()
                if b"\n" in text or b"\r" in text:
                    most = pc.max(pc.count_substring(chunk, self.separator)).as_py() or 0
                    if most >= self.layout.width - 1:
                        return True
        return False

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


def _find_dialect(lines: list[str]) -> Dialect:
    """Return the dialect that cuts the most of `lines` into the same number of cells."""
    if lines and (declared := re.match(r'"?sep=(.)"?\s*$', lines[0])):
        return Dialect(declared[1])
    best = max((_refine(mark, lines) for mark in _SEPARATORS), key=lambda it: _evenness(it, lines))
    if _evenness(best, lines) > 0.5:
        return best
    spaces = Dialect(" ", padded=True)
    numbers = all(re.fullmatch(r"[-+.\deE\s]*", line) for line in lines[1:])
    if numbers and _evenness(spaces, lines) > 0.9:
        return spaces
    return best if _evenness(best, lines) > 0.1 else Dialect("\x1f")  # One column: no separator.


def _refine(separator: str, lines: list[str]) -> Dialect:
    """Find out how a file with this separator would use spaces and quotes."""
    text = "".join(lines[:200])
    bare = re.sub(r'"[^"]*"', '""', text)
    padded = separator in ",;" and bare.count(separator + " ") > 0.9 * bare.count(separator)
    # Tab-separated files often leave quotes as they are: "Best" offer, 12" pipe.
    plain_quotes = separator == "\t" and re.search(r'(?m)(^|\t)"([^"\t\n]|"")*"[^"\t\r\n]', text)
    return Dialect(separator, not plain_quotes, padded)


def _evenness(dialect: Dialect, lines: list[str]) -> float:
    """Return the share of rows that `dialect` cuts as it cuts most, or 0 if it does not cut."""
    rows = [row for row in islice(dialect.read(lines), 200) if any(map(str.strip, row))]
    width = common_width(rows)
    if width < 2:
        return 0.0
    # One column of 1,5 and 2,25 is not two columns.
    if (
        len(rows[0]) == 1
        and width == 2
        and all(re.fullmatch(r"\W*\d[\d.,]*\s*", line) for line in lines[1:200])
    ):
        return 0.0
    return sum(len(row) == width for row in rows) / len(rows)
