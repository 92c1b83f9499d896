"""What cells and rows of text look like: enough to tell a table's values from what is near."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile, groupby

Row = Sequence[str]

MOST_TITLE_ROWS = 100
NO_VALUE = re.compile(r"\W?|\.\.+|n/?a|nan|null|none|unknown|missing|#.*|-?inf\w*|\\n", re.I)
_NUMBER = re.compile(r"\W{0,3}\d[\d\s.,']*([eE][+-]?\d+)?\W{0,3}( [^\W\d]{1,3})?")
_MOMENT = re.compile(
    r"\d{1,4}[-/. ]{1,2}\w{1,11}[-/., ]{1,2}\d.*|\d+:\d\d.*|\w{3,9} \d{1,2}, \d{4}.*"
    r"|\d\d[A-Z]{3}\d\d[\d:. ]*"
)
_TOTAL = re.compile(
    r"\W*((grand |sub-?)?totals?( général| general)?|sum|average|mean|summe|gesamt\w*|totaal"
    r"|totale|suma|合计|合計|总计|итого|всего)\W*",
    re.IGNORECASE,
)
_STATISTIC = re.compile(r"(?i)(min|max)(imum)?|median|avg|count|n|std.*|sd|(closing )?balance:?")
_REMARK = re.compile(r"(```|[#*©]+ ).*|\D.*: .*|\W*\d+ (rows?|records?)\b.*|end of .*", re.I)


class Shape:
    """What the rows of a table have in common, going by its first `rows`, which are stripped.

    Attributes
    ----------
    kinds : dict
        The positions of the columns that hold numbers or moments, and which they hold.
    usual : list of int
        The positions of the columns that most rows fill.
    """

    def __init__(self, rows: Sequence[Row], positions: Sequence[int]) -> None:
        self._rows, self._body = rows, typical_rows(rows)[:50]
        self._counts: dict[int, Counter[str]] = {}
        self.kinds, self.usual = {}, []
        for i in positions:
            cells = [row[i] for row in self._body if i < len(row) and row[i]]
            self.usual += [i] * (2 * len(cells) > len(self._body))
            if kind := common_kind(cells):
                self.kinds[i] = kind

    def knows(self, i: int, cell: str) -> bool:
        """Tell whether several rows have this cell in this column."""
        if i not in self._counts:
            self._counts[i] = Counter(row[i] for row in self._rows if i < len(row))
        return self._counts[i][cell] > 1

    def repeats(self, i: int) -> bool:
        """Tell whether a column holds the same few words again and again."""
        return all(self.knows(i, row[i]) for row in self._body if i < len(row))

    def fits(self, row: Row) -> bool:
        """Tell whether a row could well be one of the table's."""
        filled = [i for i in self.usual if i < len(row) and row[i]]
        if not filled or self._is_total(row, _TOTAL) or self._is_total(row, _STATISTIC):
            return False
        words = [i for i in filled if i not in self.kinds]
        if len(filled) > 1 and words and all(self.knows(i, row[i]) for i in words):
            return True
        n_typed = sum(i in self.kinds for i in self.usual)
        n_right = sum(kind_of(row[i]) == self.kinds.get(i) for i in filled)
        is_alike = 2 * n_right > n_typed or (
            2 * n_right == n_typed  # and the rest are blank
            and n_right + len(words) == len(filled)
            and not (self._is_wordy(row) or (n_typed and any(map(self.repeats, words))))
        )
        return is_alike and 2 * len(filled) > len(self.usual)

    def n_data_rows(self, rows: Sequence[Row], gaps: Sequence[bool]) -> int:
        """Count a table's last `rows` up to its totals and notes. `gaps`: which follow a gap."""
        end = len(rows)
        for start in reversed([i for i, gap in enumerate(gaps) if gap]):
            if len(self.usual) < 2 or 2 * sum(map(self.fits, rows[start:end])) >= end - start:
                break
            end = start
        while end and len(rows[0]) > 1 and self._closes(rows[end - 1]):
            end -= 1
        return end

    def starts_another(self, rows: Sequence[Row], after_gap: bool, header: Row) -> bool:
        """Tell whether some rows are the names and first rows of another table, after any title."""
        skipped = list(dropwhile(lambda row: after_gap and sum(map(bool, row)) < 2, rows))
        if len(skipped) < 3 or len(rows) - len(skipped) > 3:
            return False
        names, below = {i: it for i, it in enumerate(skipped[0]) if it}, skipped[1:]
        has_years = after_gap and len(names) > 3 and counts_up(skipped[0])
        if len(set(names.values())) < max(len(names), 2) or not (
            has_years or all(map(is_name, names.values()))
        ):
            return False
        columns = {i: [row[i] for row in below if i < len(row)] for i in names}
        if any(self.knows(i, name) or name in columns[i] for i, name in names.items()):
            return False
        shared = {it.casefold() for it in names.values()} & {it.casefold() for it in header}
        is_over_values = any(map(common_kind, columns.values())) or all(
            0 < 3 * len(set(cells)) < len(cells) for cells in columns.values()
        )
        is_unlike = 2 * sum(map(self.fits, below)) <= len(below)
        return 2 * len(shared) > len(names) or after_gap + is_over_values + is_unlike >= 2

    def _is_total(self, row: Row, labels: re.Pattern[str]) -> bool:
        i, label = next((i, cell) for i, cell in enumerate(row) if cell)
        # Where "Total" or "Average" starts many a row it is a value, also in the last one.
        return (
            bool(labels.fullmatch(label))
            and not self.knows(i, label)
            and all(kind_of(it) == "number" or NO_VALUE.fullmatch(it) for it in row[i + 1 :])
        )

    def _closes(self, row: Row) -> bool:
        """Tell whether a last row, with no gap above it, is a total or a remark."""
        if self._is_total(row, _TOTAL):
            return True
        if row[0] and not any(row[1:]) and _REMARK.fullmatch(row[0]):
            return not self.knows(0, row[0])
        has_values = any(kind_of(cell) != "text" for cell in row[1:])
        return not (has_values or self.fits(row)) and self._is_wordy(row)

    def _is_wordy(self, row: Row) -> bool:
        """Tell whether a row has a sentence where the others have a word or a number."""
        for i, cell in enumerate(row):
            lengths = sorted(len(it[i].split()) if i < len(it) else 0 for it in self._body)
            if lengths and len(cell.split()) > max(lengths[len(lengths) * 4 // 5], 1) + 1:
                return True
        return False


def longest_run(rows: Sequence[Row]) -> range:
    """Return the places of the most rows that have no empty one among them."""
    runs = (
        [*it] for is_filled, it in groupby(range(len(rows)), lambda i: any(rows[i])) if is_filled
    )
    longest = max(runs, key=len, default=None)
    return range(longest[0], longest[-1] + 1) if longest else range(0)


def typical_rows(rows: Sequence[Row]) -> list[Row]:
    """Return some rows from below any title and above any notes."""
    filled, run = [row for row in rows if any(row)], longest_run(rows)
    filled = [rows[i] for i in run] if 3 * len(run) > len(filled) > 12 else filled
    return filled[min(max(len(filled) // 3, len(filled) > 1), MOST_TITLE_ROWS) :][:100]


def common_width(rows: Sequence[Row]) -> int:
    """Return the number of cells that a row of the table has."""
    counts = Counter(map(len, typical_rows(rows)))
    return max(counts, key=lambda length: (counts[length], length), default=0)


def kind_of(cell: str) -> str:
    return "moment" if _MOMENT.fullmatch(cell) else "number" if _NUMBER.fullmatch(cell) else "text"


def common_kind(cells: Sequence[str]) -> str | None:
    """Return "number" or "moment" if most of the cells that hold anything are one."""
    kinds = Counter(kind_of(cell) for cell in cells if not NO_VALUE.fullmatch(cell))
    return next((it for it in ("number", "moment") if 2 * kinds[it] > kinds.total()), None)


def is_name(cell: str) -> bool:
    """Tell whether a cell could name a column: it is neither a value nor a misspelt one."""
    is_wordy = sum(map(str.isalpha, cell)) >= sum(map(str.isdigit, cell)) or cell[0].isalpha()
    return is_wordy and kind_of(cell) == "text" and not NO_VALUE.fullmatch(cell.replace("%", "pc"))


def are_years(cells: Sequence[str]) -> bool:
    return bool(cells) and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells)


def counts_up(row: Row) -> bool:
    """Tell whether a row's numbers are the names of columns: 0, 1, 2 or 2010, 2015, 2020."""
    cells = [cell for cell in row if kind_of(cell) != "text"]
    if are_years(cells):
        return cells == sorted(set(cells)) or (
            len(cells) > 2 and cells == sorted(set(cells), reverse=True)
        )
    return len(row) > 1 and bool(cells) and cells == [*map(str, range(len(cells)))]


def quoted(row: Row) -> str:
    """Show the start of a row in a note."""
    text = ", ".join(cell.strip() for cell in row if cell.strip())
    return f'"{text}"' if len(text) <= 50 else f'"{text[:47]}..."'
