"""How each kind of column turns its cells into floats."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar
from unicodedata import normalize

from isoforest._native._cells import NumberReader, Reader, TimeReader, is_missing
from isoforest._native._text import HashReader, Memo, fingerprint

# A longer hash would tell a phone number from all others, and a shorter one mix categories up.
SHORT_HASH = 1 << 26
ABSENT = -1.0  # the value of an id or a text in a table that lacks its column
HOUR, DAY, WEEK, YEAR = 3600, 86400, 604800, 31556952  # seconds
YES_OR_NO = (("true", "yes", "y", "t", "1"), ("false", "no", "n", "f", "0"))


def category_key(cell: object) -> str:
    """Return what is left of a category once its spelling is set aside. A blank gives ""."""
    if not isinstance(cell, str):
        if is_missing(cell):
            return ""
        cell = str(cell)
    key = " ".join(normalize("NFKC", cell).casefold().split())
    key = key.rstrip(". ") or key
    # Whole numbers gain ".0" in a column that pandas has found a blank in.
    return key[:-2] if key.endswith(".0") and key[:-2].lstrip("-").isdigit() else key


def short_hash(key: str) -> int:
    """Return what a model keeps of a category that might name someone."""
    return int(fingerprint(key) * SHORT_HASH)


@dataclass(frozen=True)
class Column:
    """A column's name, and how its cells are written."""

    kind: ClassVar[str]
    is_needed: ClassVar[bool] = True  # whether a row must have it to be scored
    name: str

    @cached_property
    def reader(self) -> Reader:
        raise NotImplementedError

    def is_blank(self, values: Any) -> Any:
        """Tell which of its values, or whether one, stands for a blank."""
        return (values != values) | (values == self.reader.read(None))

    def to_state(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self)}

    def __reduce__(self) -> tuple[Any, ...]:
        return column_from_state, (self.to_state(),)


@dataclass(frozen=True)
class NumberColumn(Column):
    """Numbers. A blank is read as NaN, and an unreadable cell as infinity.

    A model file may lack a field, so what its default reads must never change.
    """

    kind: ClassVar[str] = "number"
    decimal: str = "."
    unit: str = ""
    blank_words: tuple[str, ...] = ()  # the column's own ways to write "no value"
    other_units: tuple[tuple[str, float], ...] = ()  # and how many of `unit` each is
    lead: int = 0  # in a column of durations, the seconds in each of the 26 of "26:30"
    dashes: bool = False  # whether "$ -" is 0, as accountants write it
    shares: bool = False  # whether percentages are too large to come typed and all below 1

    @cached_property
    def reader(self) -> Reader:
        return NumberReader(
            self.decimal, self.unit, self.blank_words, self.other_units, self.lead, self.dashes
        )


@dataclass(frozen=True)
class TimeColumn(Column):
    """Dates and times, as seconds since 1970 in UTC. Blank and unreadable as for numbers."""

    kind: ClassVar[str] = "time"
    day_first: bool | None = None  # None if unknown, and then 03/04/2024 is unreadable
    unix: bool = False  # whether a number counts from 1970 even if it looks like a date
    blank_words: tuple[str, ...] = ()
    strict: bool = False  # whether "PST" counts, and a stray word makes a cell unreadable
    words: tuple[tuple[str, int], ...] = ()  # months, and with 0 others to allow; shortest first
    clock: int = 0  # 4 if the number 930 is half past nine, and 6 if 93000 is
    first_year: int = 1969  # of the hundred that two digits stand for
    per_second: float = 0  # what `unix` counts in, or 0 if each number's size tells

    @cached_property
    def reader(self) -> Reader:
        style = self.strict, self.words, self.clock, self.first_year, self.per_second
        return TimeReader(self.day_first, self.unix, self.blank_words, *style)


@dataclass(frozen=True)
class CategoryColumn(Column):
    """Categories, as their place in `categories`.

    An unseen one comes after the last, with its fingerprint as a fraction to tell it from others.
    """

    kind: ClassVar[str] = "category"
    categories: tuple[str | int, ...]  # each in its commonest spelling, or its short hash

    @cached_property
    def keys(self) -> list[str | int]:
        return [category_key(it) if isinstance(it, str) else it for it in self.categories]

    @cached_property
    def codes(self) -> dict[str | int, float]:
        """The code of each category's key or short hash."""
        codes = {key: float(code) for code, key in enumerate(self.keys)}
        if is_yes_or_no(codes):
            for words in YES_OR_NO:
                for code in [codes[word] for word in words if word in codes][:1]:
                    codes = dict.fromkeys(words, code) | codes
        return codes

    @property
    def blank(self) -> int | None:
        """The code of a blank, if the column had any."""
        return int(self.codes[""]) if "" in self.codes else None

    def text(self, value: float) -> str | None:
        """Return the spelling of the category with this value, if it was kept."""
        found = self.categories[int(value)] if 0 <= value < len(self.categories) else None
        return found if isinstance(found, str) else None

    @cached_property
    def reader(self) -> Reader:
        return Memo(self._code)

    def _code(self, cell: object) -> float:
        key = category_key(cell)
        if (code := self.codes.get(key)) is not None:
            return code
        return self.codes.get(short_hash(key), len(self.categories) + fingerprint(key) / 2)


@dataclass(frozen=True)
class IdColumn(Column):
    """Values that name a row or a thing, as their fingerprints. A blank is read as NaN."""

    kind: ClassVar[str] = "id"
    is_needed: ClassVar[bool] = False

    @cached_property
    def reader(self) -> Reader:
        return HashReader()


@dataclass(frozen=True)
class TextColumn(IdColumn):
    """Free text, which is read as ids are."""

    kind: ClassVar[str] = "text"


KINDS = {it.kind: it for it in (NumberColumn, CategoryColumn, TimeColumn, IdColumn, TextColumn)}


def is_yes_or_no(keys: Iterable[object]) -> bool:
    """Return whether categories with these keys are all ways to write true, false or blank."""
    return set(keys) <= {"", *YES_OR_NO[0], *YES_OR_NO[1]}


def column_from_state(state: Mapping[str, Any]) -> Column:
    """Rebuild a column from its `to_state`."""
    fields: Any = {key: _frozen(it) for key, it in state.items()}
    column: Column = KINDS[fields.pop("kind")](**fields)
    if type(column.name) is not str or {*map(type, fields.get("categories", ()))} - {str, int}:
        raise ValueError("a name is not text")
    return column


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
