"""Which of a grid's first rows name its columns."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from isoforest.io.looks import (
    MOST_TITLE_ROWS,
    NO_VALUE,
    Row,
    Shape,
    are_years,
    counts_up,
    is_name,
    kind_of,
)

_MOST_ROWS = 4  # of one header
_NO_UNIT = re.compile(r"-*|[(\[].*[)\]]|units?:?", re.IGNORECASE)
_RULE = re.compile(r"[-=:+| ]*[-=]{3}[-=:+| ]*")
_TYPE = re.compile(
    r"(?i)<?(u?int|float|double|dbl|num|real|dec|str|text|(var)?char|chr|bool|date|time)\w*[>(]?.*"
)


class Header(NamedTuple):
    rows: list[int]  # whose cells make up the names, from the top; none if there is no header
    start: int  # the first row of data


def find_header(rows: Sequence[Row], grid: Sequence[Row], width: int, shape: Shape) -> Header:
    """Find the header among `rows`. `grid` is the same, with its cells stripped."""
    full = _full_rows(grid, width)
    first = _first_data_row(grid, full, width, shape)
    # A title has spaces after its commas, where the row below has none.
    prose = {i for i in full if _is_prose(rows[i]) and not any(map(_is_prose, rows[i + 1 : i + 3]))}
    if first is None:
        fitting = (i for i in full[:3] if i not in prose)
        at = next(fitting, full[0] if full else next(i for i, row in enumerate(grid) if any(row)))
        return under(at, grid, shape, prose)
    # Under a row that gives every column a name of its own, "Ann, 0" is data.
    named = first - 1 in set(full) - prose and _n_names(grid[first - 1][:width]) == width - 1
    if not named and counts_up(grid[first]) and not any(map(counts_up, grid[first + 1 :][:5])):
        below = [*grid[first + 1 : first + 2], ()][0]
        is_title = _n_names(below) == width - 1 and _holds_names(below, shape) and all(below)
        return under(first + is_title, grid, shape, prose)

    def promise(i: int) -> tuple[bool, int, bool, bool, int]:
        fits = len(grid[i]) >= width - 1 and not _is_units(grid[i], {})
        is_exact = len(grid[i]) == width and i not in prose
        return fits, _n_names(grid[i][:width]), is_exact, i > 0 and not any(grid[i - 1]), -i

    if above := [i for i in full if i < first and (len(grid[i]) >= width or _are_names(grid[i]))]:
        return under(max(above, key=promise), grid, shape, prose)
    # Only some columns of a header with groups have a name in its first row.
    if first and _is_years(grid, first) and _n_names(grid[first - 1]):
        return Header([first - 1, first], first + 1)
    for some in ([*range(first - n, first)] for n in (3, 2) if n <= first):
        are_names = all(any(grid[i]) and _are_names(grid[i]) for i in some)
        if are_names and _n_names(joined_names([grid[i] for i in some])) >= width - 1 > 1:
            return Header(some, first)
    return Header([], first)


def under(at: int, grid: Sequence[Row], shape: Shape, titles: set[int] | None = None) -> Header:
    """Return the header of which row `at` is a part. Without `titles`, it starts there."""
    rows, start = [at], at + 1

    def lack(some: list[int]) -> int:
        names = joined_names([grid[i] for i in some])
        return len(set(shape.usual) - {0}) - _n_names(names)

    while start < min(at + _MOST_ROWS, len(grid) - 1) and any(row := grid[start]):
        is_wanted = lack([*rows, start]) < lack(rows) and not _is_rule(row)
        if is_wanted and (_is_years(grid, start) or _holds_names(row, shape)):
            rows.append(start)
        elif len(rows) > 1 and not any(map(min, row, joined_names([grid[i] for i in rows]))):
            rows.append(start)  # where pandas puts the names of its index
        elif _is_units(row, shape.kinds):
            pass
        elif not _holds_names(row, shape) or not _is_surely_no_data(row, shape):
            break
        elif sum(map(len, row)) < 20 * len(row) and not all(map(_TYPE.fullmatch, row)):
            rows.append(start)  # but not descriptions or types
        start += 1
    while titles is not None and rows[0] and len(rows) < _MOST_ROWS:
        row = grid[above := rows[0] - 1]
        is_title = above in titles or not any(row[1:]) or row[0].endswith(":")
        is_short = len(row) < len(grid[at]) - 1
        if is_title or is_short or not _are_names(row) or lack([above, *rows]) >= lack(rows):
            break
        rows.insert(0, above)
    return Header(rows, start)


def joined_names(rows: Sequence[Row]) -> list[str]:
    """Return the names that some rows give. One over a group of columns is a part of each name."""
    width = max(map(len, rows))
    parts = [[" ".join(it.split()) for it in row] + [""] * (width - len(row)) for row in rows]
    for depth, row in enumerate(parts[:-1]):
        for i in range(1, width):
            is_within = all(above[i] == above[i - 1] for above in parts[:depth])
            if (
                not row[i]
                and is_within
                and all(any(it[k] for it in parts[depth + 1 :]) for k in (i - 1, i))
            ):
                row[i] = row[i - 1]
    return [" ".join(dict.fromkeys(filter(None, column))) for column in zip(*parts, strict=True)]


def _n_names(row: Row) -> int:
    """Count the different names. The first does not count, since an index often has none."""
    return len({*row[1:]} - {""})


def _are_names(row: Row) -> bool:
    return all(kind_of(cell) == "text" or are_years([cell]) for cell in row) or counts_up(row)


def _is_prose(row: Row) -> bool:
    return any(row[1:]) and all(cell[:1] in ("", " ") for cell in row[1:]) and row[0][-1:] != " "


def _full_rows(grid: Sequence[Row], width: int) -> list[int]:
    """Return the positions of the early rows that are too well filled to be a title."""
    uses = Counter(i for row in grid for i, cell in enumerate(row[:width]) if cell)
    most = max(uses.values(), default=0)
    n_columns = sum(2 * count >= most for count in uses.values())
    return [
        i
        for i, row in enumerate(grid[:MOST_TITLE_ROWS])
        if 2 * sum(map(bool, row)) > n_columns or (len(row) == 2 and row[1] and not row[0])
    ]


def _first_data_row(grid: Sequence[Row], full: list[int], width: int, shape: Shape) -> int | None:
    """Return the position of the first row that has values where the later rows have them."""
    for i in full:
        cells = [(cell, shape.kinds[j]) for j, cell in enumerate(grid[i]) if j in shape.kinds]
        alike = [kind_of(cell) == kind for cell, kind in cells if not NO_VALUE.fullmatch(cell)]
        if 2 * sum(alike) > len(alike) and 2 * len(grid[i]) > width:
            return i
    return None


def _is_years(grid: Sequence[Row], i: int) -> bool:
    """Tell whether a row has years where the next has other values."""
    ours, next_ones = ([it for it in row if kind_of(it) != "text"] for row in [*grid[i:], []][:2])
    return len(ours) > 1 and are_years(ours) and not are_years(next_ones)


def _holds_names(row: Row, shape: Shape) -> bool:
    cells = {i: cell for i, cell in enumerate(row) if cell}
    is_over_values = any(i in shape.kinds for i in cells)
    return is_over_values and all(is_name(it) and not shape.knows(i, it) for i, it in cells.items())


def _is_surely_no_data(row: Row, shape: Shape) -> bool:
    """Tell a row of names from a first row of data that has a word in place of its number."""
    filled = [i for i in shape.usual if i < len(row) and row[i]]
    words = {row[i] for i in filled if i in shape.kinds}
    return len(words) > 1 or any(shape.repeats(i) for i in filled if i not in shape.kinds)


def _is_rule(row: Row) -> bool:
    return any(row) and all(_RULE.fullmatch(cell) for cell in row if cell)


def _is_units(row: Row, kinds: dict[int, str]) -> bool:
    """Tell whether a row holds units ("kg", "[m/s]") or a rule ("-----") in place of values."""
    units = [cell for i, cell in enumerate(row) if i in kinds]
    return _is_rule(row) or (
        len(row) > 1
        and all(_NO_UNIT.fullmatch(cell) for i, cell in enumerate(row) if i not in kinds)
        and all(kind_of(cell) == "text" for cell in units)
        and any(it not in "-?." and (len(it) == 1 or is_name(it)) for it in units)
    )
