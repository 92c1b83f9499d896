"""From a grid of text, as a CSV file or a sheet is, to the rows of the table in it."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from isoforest.columns.buffers import from_numpy, from_texts, no_rows, scalar, take, to_numpy
from isoforest.columns.wording import counted
from isoforest.io.layout import Row, find_layout, is_footer, quoted
from isoforest.io.reader import Piece, Reader

_MOST_FOOTER_ROWS = 10

_EMPTY = "skipped {} with nothing in any cell"
_REPEAT = "skipped {} repeating the column names"
_SHORT = "found {} with too few cells, and took the rest as blank"
_LONG = "found {} with too many cells, and kept the surplus in the last column"


class GridReader(Reader):
    """A reader that drops what is around and between a table's rows, and notes all it drops."""

    separator = ","

    def _lay_out(self, head: Sequence[Row]) -> None:
        self.layout = find_layout(head, self.options.header_row)
        self.schema = pa.schema((name, pa.string()) for name in self.layout.names)
        self.notes = list(self.layout.notes)
        self._tally: Counter[str] = Counter()
        # Where "Total" or "Average" starts many a row it is a value, also in the last one.
        labels = Counter(map(_label, head))
        self._usual_labels = {label for label, count in labels.items() if count > 1}

    @abstractmethod
    def _grid(self) -> Iterator[Piece]:
        """Yield the grid from the layout's first row of data on, in columns of text or null."""

    def pieces(self) -> Iterator[Piece]:
        self._tally.clear()
        last = no_rows(self.schema)  # held back, until it is known whether it is the footer
        for grid, done in self._grid():
            table = pa.concat_tables([last, self._columns(self._data_rows(grid))])
            cut = max(len(table) - _MOST_FOOTER_ROWS, 0)
            last = table.slice(cut)
            yield table.slice(0, cut), done

        rows = [[cell or "" for cell in row.values()] for row in last.to_pylist()]
        footer: list[str] = []
        while rows and is_footer(rows[-1]) and _label(rows[-1]) not in self._usual_labels:
            footer.insert(0, f"skipped a closing row: {quoted(rows.pop())}")
        tallies = [note.format(counted(n, "row")) for note, n in self._tally.items() if n]
        self.notes = [*self.layout.notes, *tallies, *footer]
        yield last.slice(0, len(rows)), 1.0

    def _to_grid(self, rows: Sequence[Row]) -> pa.Table:
        """Turn rows of any length into columns, losing no cell."""
        width = self.layout.width
        columns = zip(*(row if len(row) == width else self._mend(row) for row in rows), strict=True)
        return pa.table(
            {
                str(i): from_texts([cell or None for cell in column])
                for i, column in enumerate(columns)
            }
        )

    def _mend(self, row: Row) -> Row:
        width = self.layout.width
        if any(cell.strip() for cell in row[width:]):
            self._tally[_LONG] += 1
            return [*row[: width - 1], self.separator.join(row[width - 1 :])]
        if (
            len(row) <= self.layout.positions[-1]
            and any(map(str.strip, row))
            and not is_footer([*row, ""])
        ):
            self._tally[_SHORT] += 1
        return [*row[:width], *[""] * (width - len(row))]

    def _data_rows(self, grid: pa.Table) -> pa.Table:
        """Drop empty rows, and the header where joining files has repeated it."""
        empty = _rows_equal(grid, [""] * self.layout.width)
        repeats = _rows_equal(grid, self.layout.header) if self.layout.header else empty[:0]
        if not len(empty) + len(repeats):
            return grid
        self._tally[_EMPTY] += len(empty)
        self._tally[_REPEAT] += len(repeats)
        keep = np.ones(len(grid), bool)
        keep[empty] = keep[repeats] = False
        return grid.filter(from_numpy(keep))

    def _columns(self, grid: pa.Table) -> pa.Table:
        """Drop the margins. Anything written far down in one joins the last column."""
        columns = [grid[i] for i in self.layout.positions]
        for i in sorted(set(range(self.layout.width)) - set(self.layout.positions)):
            margin = grid[i]
            if n_written := len(margin) - margin.null_count:
                self._tally[_LONG] += n_written
                joined = pc.binary_join_element_wise(columns[-1], margin, scalar(self.separator))
                columns[-1] = pc.coalesce(joined, columns[-1], margin)
        return pa.table(columns, schema=self.schema)


def _label(row: Row) -> str:
    return next(filter(None, map(str.strip, row)), "")


def _rows_equal(grid: pa.Table, row: Row) -> NDArray[np.intp]:
    """Return the positions of the rows that equal `row`, but for spaces around their cells."""
    found = np.arange(len(grid))
    for column, cell in zip(grid.columns, row, strict=True):
        cells = column if len(found) == len(grid) else take(column, found)
        same = pc.ascii_trim_whitespace(cells.fill_null(scalar("")))
        found = found[to_numpy(pc.equal(same, scalar(cell.strip())))]
        if not len(found):
            break
    return found
