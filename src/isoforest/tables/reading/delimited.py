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

_BLOCK_BYTES = 1 << 21  # Arrow reads some dozens of blocks ahead, and a row must fit in one.
_LONGEST_CELL = 64 << 20
# Where two split the rows equally well the earlier wins, since commas also occur in numbers.
_SEPARATORS = "\t;|,"


@dataclass(frozen=True)
class Dialect:
    """How a line is cut into cells."""

    separator: str
    quotes: bool = True  # whether a cell may be in quotes, or they are plain text
    padded: bool = False  # whether spaces follow the separator
    backslashes: bool = False  # whether a quote within quotes is \", as Spark and MySQL write it

    def read(self, lines: Iterable[str], *, strict: bool = False) -> Any:
        """Return a `csv.reader` of `lines`."""
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        if self.backslashes:  # `escapechar` would also eat the backslashes of C:\temp and \N.
            lines = (re.sub(r'(\\\\)|\\(")', r"\1\2\2", line) for line in lines)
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
                for grid in self._read_with_arrow(stream):
                    n_read += len(grid)
                    yield grid, raw.tell() / raw.size()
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
    if _is_spaced(lines[:200]) and _evenness(spaces, lines[1:]) > 0.9:
        return spaces
    return best if _evenness(best, lines) > 0.1 else Dialect("\x1f")  # One column: no separator.


def _is_spaced(lines: list[str]) -> bool:
    """Tell whether spaces may separate cells, and are not just within those of one column."""
    if not lines or re.fullmatch(r"\w*\s*", lines[0]):  # one name, over the likes of 1 234
        return False
    # As NumPy's savetxt and R's write.table leave it: any text is in quotes.
    bare = (re.sub(r'"[^"]*"|NA|TRUE|FALSE', "", line) for line in lines[1:])
    if all(re.fullmatch(r"[-+.\deE\s]*", line) for line in bare):
        return True
    rows = [line.split() for line in lines if line.strip()]
    return (
        len(rows[0]) > 2
        and len({*map(len, rows)}) == 1
        and any(
            all(re.fullmatch(r"-?\d*\.\d+", cell) for cell in column[1:])
            for column in zip(*rows, strict=True)
        )
    )


def _refine(separator: str, lines: list[str]) -> Dialect:
    """Find out how a file with this separator would use spaces and quotes."""
    text = "".join(lines[:200])
    bare = re.sub(r'"[^"]*"', '""', text)
    padded = separator in ",;" and bare.count(separator + " ") > 0.9 * bare.count(separator)
    # Tab-separated files often leave quotes as they are: "Best" offer, 12" pipe.
    plain_quotes = separator == "\t" and re.search(r'(?m)(^|\t)"([^"\t\n]|"")*"[^"\t\r\n]', text)
    dialect = Dialect(separator, not plain_quotes, padded)
    escaping = Dialect(separator, True, padded, backslashes=True)
    escapes = any('\\"' in line for line in lines) and not _is_sound(dialect, lines)
    return escaping if escapes and _is_sound(escaping, lines) else dialect


def _is_sound(dialect: Dialect, lines: list[str]) -> bool:
    """Tell whether every cell in quotes ends at its closing quote. `lines` may end inside one."""
    try:
        deque(dialect.read(lines, strict=True), 0)
    except csv.Error as error:
        return "end of data" in str(error)
    return True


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
