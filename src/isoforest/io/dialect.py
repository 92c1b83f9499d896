"""How the lines of a CSV file are cut into cells, and finding that out."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from isoforest.io.layout import common_width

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


def find_dialect(lines: list[str]) -> Dialect:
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
    has_any = any('\\"' in line for line in lines)
    return settle_escapes(dialect, lambda: lines) if has_any else dialect


def settle_escapes(dialect: Dialect, lines: Callable[[], Iterable[str]]) -> Dialect:
    """Take \\" for a quote only if the lines make sense that way alone."""
    escaping = replace(dialect, quotes=True, backslashes=True)
    return escaping if not _is_sound(dialect, lines()) and _is_sound(escaping, lines()) else dialect


def _is_sound(dialect: Dialect, lines: Iterable[str]) -> bool:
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
