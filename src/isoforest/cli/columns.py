"""Matching the column names that a user types, or a model holds, with those of a table."""

import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from unicodedata import normalize


def find_column(name: str, columns: Collection[str]) -> str:
    """Return the column called `name`, or raise an error that suggests one."""
    if name in (matches := match_columns([name], columns)):
        return matches[name]
    close = get_close_matches(name, columns, 1)
    some = ", ".join(list(columns)[:30]) + (", ..." if len(columns) > 30 else "")
    hint = f'did you mean "{close[0]}"?' if close else f"the columns are {some}"
    raise ValueError(f'there is no column "{name}": {hint}')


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


def renames(names: Sequence[str], columns: Collection[str]) -> dict[str, str]:
    """Return the name, of `names`, that each column spelled another way should take."""
    return {column: it for it, column in match_columns(names, columns).items() if column != it}


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", normalize("NFKC", name).casefold())
