"""How the lines of a CSV file are cut into cells, and finding that out."""

import csv
import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from isoforest.io.looks import common_width

LONGEST_CELL = 64 << 20
# Where two split the rows equally well the earlier wins, since commas also occur in numbers.
_SEPARATORS = "\x01\t;|,^~"  # The first is Hive's.
_STRAY_QUOTE = re.compile(r'[,;|\t]"|"[,;|\t]')


@dataclass(frozen=True)
class Dialect:
    """How a line is cut into cells."""

    separator: str
    quote: str = '"'  # what a cell may be within, or "" if quotes are plain text
    padded: bool = False  # whether spaces follow the separator
    backslashes: bool = False  # whether a quote within quotes is \", as Spark and MySQL write it

    def read(self, lines: Iterable[str], *, strict: bool = False) -> Any:
        """Return a `csv.reader` of `lines`."""
        csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_CELL))
        return csv.reader(
            map(self.doubled, lines) if self.backslashes else lines,
            delimiter=self.separator,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=self.padded,
            strict=strict,
        )

    def doubled(self, text: str) -> str:
        """Write \\" as "". `escapechar` would also eat the backslashes of C:\\temp and \\N."""
        return re.sub(rf"(\\\\)|\\({self.quote})", r"\1\2\2", text)


def find_dialect(lines: list[str]) -> Dialect:
    """Return the dialect that cuts the most of `lines` into the same number of cells."""
    if lines and (declared := re.match(r'"?sep=(.)"?\s*$', lines[0])):
        return Dialect(declared[1])
    text = "".join(lines[:200])
    tried = {
        it: _evenness(it, lines) for it in (_refine(m, lines) for m in _SEPARATORS if m in text)
    }
    best = max(tried, key=tried.__getitem__, default=Dialect(","))
    if tried.get(best, 0) > 0.5:
        return best
    spaces = Dialect(" ", padded=True)
    if _is_spaced(lines[:200]) and _evenness(spaces, lines[1:]) > 0.9:
        return spaces
    return best if tried.get(best, 0) > 0.1 else Dialect("\x1f")  # One column: no separator.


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
    text, edge = "".join(lines[:200]), re.escape(separator)
    start, end = rf"(?<![^{edge}\r\n]) ?", rf"(?![^{edge}\r\n])"
    rest, n_double = re.subn(rf'{start}"[^"\r\n]*"{end}', "", text)
    single = re.findall(rf"{start}'(?:[^'\\\r\n]|\\.|'')*'{end}", rest)
    # Most lines have them, or one guards a separator; but we too put one before a formula.
    guards = any(separator in it[:-2] and not re.match(" ?'[-+=@']", it) for it in single)
    is_single = len(single) > n_double and (2 * len(single) >= len(lines[:200]) or guards)
    quote = "'" if is_single else '"'
    bare = re.sub(f"{quote}[^{quote}]*{quote}", "", text)
    padded = separator in ",;" and bare.count(separator + " ") > 0.9 * bare.count(separator)
    # Tab-separated files often leave quotes as they are: "Best" offer, 12" pipe.
    if separator == "\x01" or (
        separator == "\t" and re.search(r'(?m)(^|\t)"([^"\t\n]|"")*"[^"\t\r\n]', text)
    ):
        quote = ""
    dialect = Dialect(separator, quote, padded)
    has_any = any("\\" + (quote or '"') in line for line in lines)
    return settle_escapes(dialect, lines) if has_any else dialect


def settle_escapes(dialect: Dialect, lines: list[str]) -> Dialect:
    """Take \\" for a quote only if the lines make sense that way alone."""
    escaping = replace(dialect, quote=dialect.quote or '"', backslashes=True)
    return escaping if not _is_sound(dialect, lines) and _is_sound(escaping, lines) else dialect


def _is_sound(dialect: Dialect, lines: list[str]) -> bool:
    """Tell whether every cell in quotes ends at its closing quote. `lines` may end inside one."""
    rows = dialect.read([*lines, "\n"], strict=True)
    try:
        deque(rows, 0)
    except csv.Error:
        return rows.line_num > len(lines)
    return True


def _evenness(dialect: Dialect, lines: list[str]) -> float:
    """Return the share of rows that `dialect` cuts as it cuts most, or 0 if it does not cut."""
    rows = [row for row in islice(dialect.read(lines), 200) if any(map(str.strip, row))]
    width = common_width(rows)
    if width < 2:
        return 0.0
    # One column of 1,5 and 2,25 is not two columns.
    are_numbers = (re.fullmatch(r"\W*\d[\d.,]*\s*", line) for line in lines[1:200])
    if len(rows[0]) == 1 and width == 2 and all(are_numbers):
        return 0.0
    # A cut within another dialect's quotes leaves half of them in a cell.
    whole = (
        row
        for row in rows
        if not any(cell.count('"') % 2 and _STRAY_QUOTE.search(cell) for cell in row if '"' in cell)
    )
    longest = max(map(len, rows[:3]))  # Rows may leave off their last blanks.
    return sum(1 if len(it) == width else 0.4 * (1 < len(it) <= longest) for it in whole) / len(
        rows
    )
