"""From all that is below a header, a piece at a time, to the rows of its table."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from isoforest.columns.buffers import Array, from_numpy, take, utf8_of, whole
from isoforest.columns.wording import counted
from isoforest.io.layout import LOOK_AHEAD, Layout, two_tables
from isoforest.io.looks import Row, quoted
from isoforest.io.reader import Piece

Ints = NDArray[np.intp]

_MOST_CLOSING_ROWS = 200
_MOST_SUSPECTS = 30  # places in one piece where another table is looked for
_STARTS_VALUE = np.isin(np.arange(256), list(b"0123456789+-.($"))


class _Rows(NamedTuple):
    grid: pa.Table
    numbers: Ints  # in the whole grid, from 1
    gaps: NDArray[np.bool_]  # whether an empty row is above each
    done: float

    def part(self, start: int, stop: int | None = None) -> "_Rows":
        some = slice(start, stop)
        return _Rows(self.grid[some], self.numbers[some], self.gaps[some], self.done)

    def then(self, more: "_Rows") -> "_Rows":
        grid = pa.concat_tables([self.grid, more.grid])
        return _Rows(
            grid, np.r_[self.numbers, more.numbers], np.r_[self.gaps, more.gaps], more.done
        )


class Body:
    """One pass, which drops what is between and below a table's rows and notes all that it drops.

    A grid has the layout's columns, of text or null. Any after those are only carried along.
    """

    def __init__(self, layout: Layout, is_told: bool) -> None:
        self.layout, self.notes = layout, list[str]()
        self._is_told = is_told  # whether the user said which table
        self._own = sorted([*layout.positions, *layout.margins])
        self._top = {self._key(row) for row in layout.top}
        self._n_seen, self._n_empty, self._n_repeats, self._in_gap = layout.start, 0, 0, False

    def rows(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        """Yield the table's rows. Each piece waits for the next, which may show it to be last."""
        coming = _long_enough(self._without_filling(*piece) for piece in pieces)
        if (held := next(coming, None)) is None:
            return
        n_rows, other = 0, None
        for new in coming:
            if len(new.grid) < _MOST_CLOSING_ROWS:  # which only the last is
                held = held.then(new)
            elif (other := self._other_table(held, new)) is not None:
                held = held.then(new)
                break
            else:
                n_rows += len(held.grid)
                yield held.grid, held.done
                held = new
        else:
            other = self._other_table(held, held.part(0, 0))
        below: list[str] = []
        if other is not None:
            below.append(self._tell_of(held.part(other), coming, n_rows + other))
            held = held.part(0, other)
        last = held.part(cut := max(len(held.grid) - _MOST_CLOSING_ROWS, 0))
        texts = self._texts(last.grid)
        end = self.layout.shape.n_data_rows(texts, last.gaps.tolist())
        if closing := texts[end:]:
            many = counted(len(closing), "closing row") if closing[1:] else "a closing row"
            below.insert(0, f"skipped {many}: {' and '.join(map(quoted, closing[:3]))}")
        tallies = {"with nothing in any cell": self._n_empty}
        tallies["repeating the column names or the title"] = self._n_repeats
        self.notes = [f"skipped {counted(n, 'row')} {it}" for it, n in tallies.items() if n] + below
        yield held.grid[: cut + end], 1.0

    def _without_filling(self, grid: pa.Table, done: float) -> _Rows:
        """Drop empty rows, and the header where a new page or a joined file repeats it."""
        rows, is_empty = np.arange(len(grid)), np.ones(len(grid), bool)
        for place, i in enumerate(self._own):
            cells = [key[place][:1] for key in self._top]
            allowed = np.zeros(256, bool)
            allowed[
                [(it.encode() or b"\0")[0] for cell in cells for it in (cell, cell.upper())]
            ] = True
            allowed[[0, 0xEF]] = True  # nothing, or a byte order mark
            found = initials(grid[i], rows)
            rows, is_empty = rows[allowed[found]], (is_empty & (found == 0))[allowed[found]]
            if not len(rows):
                break
        empty, others = rows[is_empty], rows[~is_empty]
        texts = self._texts(take(grid, others)) if len(others) else []
        repeats = others[[self._key(row) in self._top for row in texts]]
        numbers = self._n_seen + 1 + np.arange(len(grid))
        gaps = np.zeros(len(grid) + 1, bool)
        gaps[0], gaps[empty + 1] = self._in_gap, True
        self._n_seen, self._in_gap = self._n_seen + len(grid), bool(gaps[-1])
        self._n_empty, self._n_repeats = self._n_empty + len(empty), self._n_repeats + len(repeats)
        if 4 * len(empty) > len(grid) > 20:  # where rows are spaced out, a gap means nothing
            gaps[:] = False
        if not len(empty) + len(repeats):
            return _Rows(grid, numbers, gaps[:-1], done)
        keep = np.ones(len(grid), bool)
        keep[empty] = keep[repeats] = False
        return _Rows(grid.filter(from_numpy(keep)), numbers[keep], gaps[:-1][keep], done)

    def _other_table(self, held: _Rows, following: _Rows) -> int | None:
        """Return the place in `held` where another table starts, if one does."""
        shape, rows = self.layout.shape, np.arange(len(held.grid))
        typed = [i for i in shape.usual if i in shape.kinds]
        for i in typed:
            rows = rows[~_STARTS_VALUE[initials(held.grid[i], rows)]] if len(rows) else rows
        wordy = rows[np.diff(rows, prepend=-2) > 1][:_MOST_SUSPECTS] if typed else rows[:0]
        grid = pa.concat_tables([held.grid, following.grid[:LOOK_AHEAD]])
        for k in np.union1d(wordy, np.flatnonzero(held.gaps)[-_MOST_SUSPECTS:]).tolist():
            texts, names = self._texts(grid[k : k + LOOK_AHEAD]), self.layout.schema.names
            is_first = held.numbers[k] <= self.layout.start + 2
            if not is_first and shape.starts_another(texts, bool(held.gaps[k]), names):
                return k
        return None

    def _tell_of(self, other: _Rows, more: Iterable[_Rows], n_ours: int) -> str:
        """Return a note on a second table, or raise ValueError if it may be the one meant."""
        texts = self._texts(other.grid[:LOOK_AHEAD])
        at = next(k for k, row in enumerate(texts) if sum(map(bool, row)) > 1)
        n_rows, number = len(other.grid) + sum(len(it.grid) for it in more), other.numbers[at]
        if n_rows > n_ours and not self._is_told:
            raise two_tables(self.layout.header_row, number, texts[at])
        return (
            f"skipped {counted(n_rows, 'row')} of another table, {quoted(texts[at])}; "
            f"--header-row {number} reads it"
        )

    def _texts(self, grid: pa.Table) -> list[Row]:
        """Return rows as stripped text, without what stands beside the table."""
        columns = [[""] * len(grid)] * self.layout.width
        for i in self._own:
            columns[i] = [(it or "").strip() for it in grid[i].to_pylist()]
        return list(zip(*columns, strict=True))

    def _key(self, row: Row) -> tuple[str, ...]:
        cells = [row[i].removeprefix("\ufeff").strip('"') for i in self._own]
        return tuple(map(str.lower, cells)) if len(cells) > 1 else tuple(cells)


def _long_enough(pieces: Iterable[_Rows]) -> Iterator[_Rows]:
    waiting = None
    for piece in pieces:
        waiting = piece if waiting is None else waiting.then(piece)
        if len(waiting.grid) >= _MOST_CLOSING_ROWS:
            yield waiting
            waiting = None
    if waiting is not None:
        yield waiting


def initials(column: Array, rows: Ints) -> NDArray[np.uint8]:
    """Return the first byte, after any spaces, of some cells of text. A blank gives 0."""
    is_all = len(rows) == len(column)
    cells = whole(column if is_all else take(column, rows))
    for is_trimmed in False, True:
        offsets, data = utf8_of(pc.ascii_ltrim_whitespace(cells) if is_trimmed else cells)
        found = data.take(offsets[:-1], mode="clip") if len(data) else np.zeros(len(rows), np.uint8)
        found[offsets[1:] == offsets[:-1]] = 0
        if not np.any((found > 0) & (found <= 32)):
            break
    return found
