"""Matching the column names that a user types, or a model holds, with those of a table."""

import re
from collections.abc import Collection, Sequence
from unicodedata import normalize

from isoforest.columns.wording import listed


def find_column(name: str, columns: Collection[str]) -> str:
    """Return the column called `name`, or raise an error that suggests one."""
    if name in (matches := match_columns([name], columns)):
        return matches[name]
    from difflib import get_close_matches  # which a service should not wait for

    close = get_close_matches(name, columns, 1)
    hint = f"did you mean {close[0]!r}?" if close else f"it has {listed(map(repr, columns), 30)}"
    raise ValueError(f"the table has no column {name!r}: {hint}")


def match_columns(names: Sequence[str], columns: Collection[str]) -> dict[str, str]:
    """Pair those `names` that have one with their column: "order_id" finds "Order ID"."""
    matches = {name: name for name in names if name in columns}
    if len(matches) < len(names):
        spare: dict[str, list[str]] = {}
        for column in columns:
            if column not in matches:
                spare.setdefault(_plain(column), []).append(column)
        for name in names:
            if name not in matches and len(spare.get(_plain(name), ())) == 1:
                matches[name] = spare[_plain(name)].pop()
    return matches


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", normalize("NFKC", name).casefold())


def words_of(name: str) -> str:
    """Return a column's name as words in lower case."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_\W]+(?<!#)", " ", name).lower().strip()
