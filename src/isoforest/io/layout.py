"""Where the table is in a grid of text, going by the grid's first rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import pyarrow as pa

from isoforest.columns.remarks import Remarks
from isoforest.columns.wording import counted
from isoforest.io.header import Header, find_header, joined_names, under
from isoforest.io.looks import Row, Shape, common_width, counts_up, longest_run, quoted
from isoforest.io.reader import unique_names

HEAD_ROWS = 1000  # how many rows decide the layout
LOOK_AHEAD = 25  # how many rows tell whether another table has started


@dataclass(frozen=True)
class Layout:
    """The place of a table in a grid."""

    start: int  # the number of rows above the first row of data
    width: int  # the number of cells in a row
    top: list[Row]  # the header and titles, which may come again on each page; `width` cells long
    positions: list[int]  # which cells of a row are columns
    margins: list[int]  # which are empty in the first rows; the rest hold something else
    schema: pa.Schema  # of the columns, as text
    header_row: int  # the first row of names, from 1, or 0 if there is none
    shape: Shape
    notes: list[str]


def find_layout(rows: Sequence[Row], header_row: int | None) -> Layout:
    """Find the table that starts in `rows`. `header_row` counts from 1, and 0 means none."""
    grid = [[cell.strip() for cell in row] for row in rows]
    if not any(map(any, grid)):
        raise ValueError("it is empty")
    if header_row and header_row > len(grid):
        raise ValueError(f"it has no row {header_row} to take the column names from")
    if header_row and not any(grid[header_row - 1]):
        raise ValueError(f"its row {header_row} is empty, so it names no columns")
    # What is above a header that was given says nothing of its table.
    ours = grid[header_row - 1 :] if header_row else grid
    width = common_width(ours)
    shape = Shape(ours, range(width))
    if header_row is None:
        header, start = find_header(rows, _below_summary(grid, shape), width, shape)
        run = longest_run(above := grid[: header[0]] if header else [])
        if len(run) > LOOK_AHEAD and len(Shape(above, range(common_width(above))).usual) > 2:
            raise two_tables(find_layout(above, None).header_row, header[0] + 1, grid[header[0]])
    else:
        header, start = under(header_row - 1, grid, shape) if header_row else Header([], 0)

    names = joined_names([grid[i] for i in header]) if header else []
    last = [row[-1] for row in grid[start:] if len(row) == width > 0]
    if len(names) == width - 1 > 0 and all(last):
        names.insert(0, "")  # R writes no name for the column of row names.
    width = max(width, len(names))
    names += [""] * (width - len(names))
    body = _body([[*row[:width], *[""] * (width - len(row))] for row in grid[start:]], shape, names)
    filled = [[k for k, row in enumerate(body) if row[i]] for i in range(width)]
    margins = [i for i in range(width) if not (names[i] or filled[i])]
    aside = _aside(names, filled, bool(header))
    positions = sorted(set(range(width)) - {*margins, *aside})

    notes = _notes(grid, Header(header, start), header_row is None)
    if aside:
        cells = next(filter(any, ([row[i] for i in aside] for row in [names, *body])))
        notes.append(f"skipped {counted(len(aside), 'column')} beside the table: {quoted(cells)}")
    fields = [pa.field(it, pa.string()) for it in unique_names(names[i] for i in positions)]
    if header and not names[positions[0]]:
        fields[0] = Remarks(hint="index").on(fields[0])
    top: list[Row] = [[*it[:width], *[""] * (width - len(it))] for it in grid[:start] if any(it)]
    shape = Shape(body, positions)
    at = header[0] + 1 if header else 0
    return Layout(start, width, top, positions, margins, pa.schema(fields), at, shape, notes)


def two_tables(first: int, second: int, names: Row) -> ValueError:
    """Return the error for a grid in which either table may be meant."""
    return ValueError(
        f"it holds a second table, {quoted(names)}: choose one with "
        f"--header-row {first} or --header-row {second}"
    )


def _below_summary(grid: Sequence[Row], shape: Shape) -> Sequence[Row]:
    """Blank out a small table above the main one, such as a bank statement starts with."""
    start, stop = (run := longest_run(grid)).start, run.stop
    n_above, rows = sum(map(any, grid[:start])), grid[start : start + LOOK_AHEAD]
    is_small = 1 < n_above <= min(LOOK_AHEAD, (stop - start) / 3)
    is_own = is_small and shape.starts_another(rows, True, [])
    return [*[()] * start, *grid[start:]] if is_own else grid


def _notes(grid: Sequence[Row], header: Header, is_guessed: bool) -> list[str]:
    rows, start = header
    notes = []
    if titles := [row for row in grid[: rows[0] if rows else start] if any(row)]:
        notes.append(f"skipped {counted(len(titles), 'row')} above the table: {quoted(titles[0])}")
    if not rows:
        return [*notes, "no row names the columns, so they are column_1, column_2 and so on"]
    if len(rows) > 1:
        names = joined_names([grid[i] for i in rows])
        notes.append(f"joined {len(rows)} rows into the column names {quoted(names)}")
    elif is_guessed and counts_up(grid[rows[0]]):
        names = list(grid[rows[0]])
        notes.append(f"took {quoted(names)} for column names; --header-row 0 makes them data")
    skipped = (grid[i] for i in range(rows[0], start) if i not in rows)
    return notes + [f"skipped the row under the column names: {quoted(row)}" for row in skipped]


def _body(rows: Sequence[Row], shape: Shape, names: Row) -> Sequence[Row]:
    """Return those of the first rows that are the table's, and not what is below it."""
    gaps = [k > 0 and not any(rows[k - 1]) for k, row in enumerate(rows) if any(row)]
    rows = [row for row in rows if any(row)]
    starts = (k for k, gap in enumerate(gaps) if gap)
    end = next(
        (k for k in starts if shape.starts_another(rows[k : k + LOOK_AHEAD], True, names)), None
    )
    return rows[: shape.n_data_rows(rows[:end], gaps[:end])] or rows


def _aside(names: Row, filled: list[list[int]], has_names: bool) -> list[int]:
    """Return the columns of a legend or another table at the side, which end before it does."""
    runs = groupby(range(len(names)), lambda i: bool(names[i] or filled[i]))
    blocks = [list(columns) for is_used, columns in runs if is_used]
    main = max(blocks, key=lambda block: sum(len(filled[i]) for i in block), default=[])
    if has_names and (named := [i for i in main if names[i]]):
        blocks.append([i for i in main if i > named[-1]])

    def end(block: list[int]) -> int:
        return max((filled[i][-1] + 1 for i in block if filled[i]), default=0)

    limit = min(0.8 * end(main), end(main) - 5)
    return [i for it in blocks if it is not main and end(it) < limit for i in it]
