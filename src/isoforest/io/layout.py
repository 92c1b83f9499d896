"""Where the table is in a grid of text: which rows are its title, header, units and footer."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from isoforest.columns.wording import counted
from isoforest.io.reader import unique_names

Row = Sequence[str]

HEAD_ROWS = 1000  # how many rows decide the layout
_MOST_TITLE_ROWS = 100

# Only the look of a cell matters here: enough to tell a value from a column's name.
_NUMBER = re.compile(r"\W{0,3}\d[\d\s.,']*([eE][+-]?\d+)?\W{0,3}( [^\W\d]{1,3})?")
_MOMENT = re.compile(r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d.*|\d{1,2}:\d\d.*|\w{3,9} \d{1,2}, \d{4}.*")
_NO_VALUE = re.compile(r"\W?|n/?a|nan|null|none|unknown|missing|#.*|-?inf\w*", re.IGNORECASE)
_NO_UNIT = re.compile(r"-*|[(\[].*[)\]]|units?:?", re.IGNORECASE)
_RULE = re.compile(r"[-=:+| ]*[-=]{3}[-=:+| ]*")
_TOTAL = re.compile(
    r"\W*((grand |sub-?)?totals?( général| general)?|sum|average|mean|summe|gesamt\w*|totaal"
    r"|totale|suma|合计|合計|总计|итого|всего)\W*",
    re.IGNORECASE,
)
_REMARK = re.compile(r"(```|[#*©]+ ).*|\D.*: .*|\W*\d+ (rows?|records?)\b.*|end of .*", re.I)


@dataclass(frozen=True)
class Layout:
    """The place of a table in a grid."""

    start: int  # the number of rows above the first row of data
    width: int  # the number of cells in a row
    header: Row | None  # as written, `width` cells long
    positions: list[int]  # which cells of a row are columns; the others are empty margins
    names: list[str]
    notes: list[str]


def find_layout(rows: Sequence[Row], header_row: int | None) -> Layout:
    """Find the table that starts in `rows`. `header_row` counts from 1, and 0 means none."""
    grid = [[cell.strip() for cell in row] for row in rows]
    if not any(map(any, grid)):
        raise ValueError("it is empty")
    if header_row and header_row > len(grid):
        raise ValueError(f"it has no row {header_row} to take the column names from")
    width = common_width(grid)
    kinds = _column_kinds(grid, width)
    at = _find_header(grid, width, kinds) if header_row is None else header_row - 1

    if at < 0:
        start = above = 0 if header_row == 0 else _first_data_row(grid, width, kinds) or 0
        header, names = None, [""] * width
    else:
        start, above = at + 1, at
        header = list(rows[at])
        if len(header) == width - 1 and all(row[-1] for row in grid[start:] if len(row) == width):
            header.insert(0, "")  # R writes no name for the column of row names.
        width = max(width, len(header))
        header += [""] * (width - len(header))
        names = [" ".join(name.split()) for name in header]

    notes = []
    if titles := [row for row in grid[:above] if any(row)]:
        notes.append(f"skipped {counted(len(titles), 'row')} above the table: {quoted(titles[0])}")
    if header is None:
        notes.append("no row names the columns, so they are column_1, column_2 and so on")
    elif start < len(grid) - 1 and _is_units(grid[start], kinds):
        notes.append(f"skipped the row under the column names: {quoted(grid[start])}")
        start += 1
    if header and header_row is None and _counts_up(grid[at]):
        notes.append(f"took {quoted(header)} for column names; --header-row 0 makes them data")

    used = {i for row in grid[start:] for i, cell in enumerate(row) if cell}
    positions = [i for i in range(width) if names[i] or i in used]
    return Layout(start, width, header, positions, unique_names(names[i] for i in positions), notes)


def common_width(rows: Sequence[Row]) -> int:
    """Return the number of cells that a row of the table has, going by the later rows."""
    lengths = [len(row) for row in rows if any(row)]
    counts = Counter(lengths[min(len(lengths) // 3, _MOST_TITLE_ROWS) :])
    return max(counts, key=lambda length: (counts[length], length), default=0)


def is_footer(row: Row) -> bool:
    """Tell whether one of a table's last rows is a total or a remark, and so not data."""
    first, *others = [cell.strip() for cell in row if cell.strip()]
    if len(row) == 1:
        return False
    if _TOTAL.fullmatch(first):
        return all(_kind(cell) == "number" or _NO_VALUE.fullmatch(cell) for cell in others)
    return not others and bool(row[0].strip()) and bool(_REMARK.fullmatch(first))


def quoted(row: Row) -> str:
    """Show the start of a row in a note."""
    text = ", ".join(cell.strip() for cell in row if cell.strip())
    return f'"{text}"' if len(text) <= 50 else f'"{text[:47]}..."'


def _kind(cell: str) -> str:
    return "moment" if _MOMENT.fullmatch(cell) else "number" if _NUMBER.fullmatch(cell) else "text"


def _column_kinds(grid: Sequence[Row], width: int) -> dict[int, str]:
    """Return the positions of the columns that hold numbers or moments, and which they hold."""
    rows = [row for row in grid if any(row)]
    body = rows[min(max(len(rows) // 3, 1), _MOST_TITLE_ROWS) :][:50]
    kinds = {}
    for i in range(width):
        cells = [row[i] for row in body if i < len(row) and not _NO_VALUE.fullmatch(row[i])]
        for kind, count in Counter(map(_kind, cells)).items():
            if kind != "text" and 2 * count > len(cells):
                kinds[i] = kind
    return kinds


def _find_header(grid: Sequence[Row], width: int, kinds: dict[int, str]) -> int:
    """Return the position of the row that names the columns, or -1 if none does."""
    first = _first_data_row(grid, width, kinds)
    full = _full_rows(grid, width)
    if first is None:
        return full[0] if full else next(i for i, row in enumerate(grid) if any(row))
    # Under a row that gives every column a name of its own, "Ann, 0" is data.
    named = any(len({*grid[i][1:width]} - {""}) == width - 1 for i in full if i == first - 1)
    if not named and _counts_up(grid[first]) and not any(map(_counts_up, grid[first + 1 :][:5])):
        return first

    def promise(i: int) -> tuple[bool, int, bool, int]:
        # The first cell always counts, because an index column often has no name.
        n_names = len({cell for cell in grid[i][1:width] if cell})
        fits = len(grid[i]) >= width - 1 and not _is_units(grid[i], {})
        return fits, n_names, i > 0 and not any(grid[i - 1]), -i

    return max((i for i in full if i < first), key=promise, default=-1)


def _full_rows(grid: Sequence[Row], width: int) -> list[int]:
    """Return the positions of the early rows that are too well filled to be a title."""
    uses = Counter(i for row in grid for i, cell in enumerate(row[:width]) if cell)
    most = max(uses.values(), default=0)
    n_columns = sum(2 * count >= most for count in uses.values())
    return [
        i
        for i, row in enumerate(grid[:_MOST_TITLE_ROWS])
        if 2 * sum(map(bool, row)) > n_columns or (len(row) == 2 and row[1] and not row[0])
    ]


def _first_data_row(grid: Sequence[Row], width: int, kinds: dict[int, str]) -> int | None:
    """Return the position of the first row that has values where the later rows have them."""
    for i in _full_rows(grid, width):
        cells = [(cell, kinds[j]) for j, cell in enumerate(grid[i]) if j in kinds]
        alike = [_kind(cell) == kind for cell, kind in cells if not _NO_VALUE.fullmatch(cell)]
        if 2 * sum(alike) > len(alike) and 2 * len(grid[i]) > width:
            return i
    return None


def _counts_up(row: Row) -> bool:
    """Tell whether a row's numbers are the names of columns: 0, 1, 2 or 2010, 2015, 2020."""
    cells = [cell for cell in row if _kind(cell) != "text"]
    if not cells or not all(cell.isdecimal() and len(cell) < 6 for cell in cells):
        return False
    numbers = [int(cell) for cell in cells]
    if all(1900 <= number <= 2100 for number in numbers):
        return numbers == sorted(set(numbers))
    return len(row) > 1 and numbers == list(range(len(numbers)))


def _is_units(row: Row, kinds: dict[int, str]) -> bool:
    """Tell whether a row holds units ("kg", "[m/s]") or a rule ("-----") in place of values."""
    if any(row) and all(_RULE.fullmatch(cell) for cell in row if cell):
        return True
    units = [cell for i, cell in enumerate(row) if i in kinds]
    return (
        len(row) > 1
        and all(_NO_UNIT.fullmatch(cell) for i, cell in enumerate(row) if i not in kinds)
        and all(_kind(cell) == "text" for cell in units)
        and any(
            cell not in "-?." and (len(cell) == 1 or not _NO_VALUE.fullmatch(cell))
            for cell in units
        )
    )
