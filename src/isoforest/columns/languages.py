"""Learns the words in a column of dates: another language's months, and what follows a time."""

import re
from collections import Counter
from functools import cache
from math import inf
from unicodedata import combining, normalize

from isoforest._extras import needs
from isoforest._native._cells import TimeReader
from isoforest.columns.units import MEANT

# Where two explain a column equally well, the earlier wins.
LANGUAGES = "de fr es it pt nl pl sv da nb fi cs sk hu ro el tr ru uk bg hr sl".split()  # noqa: SIM905
WORD = re.compile(r"[^\W\d_]+")
_AFTER_CLOCK = re.compile(r"\d[:.]\d\d(?: ?[ap]\.?m\.?)? ([^\W\d_]{2,5})\.?\s*$", re.IGNORECASE)
_FIGURES = re.compile(r"\d\D+\d|[^\W\d]\W{1,2}(19|20)\d\d(?!\d)")  # that any date with words has

Words = tuple[tuple[str, int], ...]


def learn_words(texts: list[str]) -> Words:
    """Return the `words` of a `TimeColumn` that reads more of `texts` than English does."""
    few = MEANT * len(texts)
    unread = _unread([it for it in texts if len(it) < 60 and _FIGURES.search(it)], {})
    # An unknown zone, or the likes of "Uhr".
    ends = Counter(match[1].lower() for match in map(_AFTER_CLOCK.search, unread) if match)
    words = {word: 0 for word, n in ends.items() if n > max(few, 2)}
    while len(unread := _unread(unread, words)) > few and _may_be_dates(unread, few):
        seen = {word.lower() for text in unread for word in WORD.findall(text)}
        best, fewest = words, len(unread) - few
        for code in LANGUAGES:
            tried = _with_contractions(_language(code), seen) | words
            if (n_left := len(_unread(unread, tried))) < fewest:
                best, fewest = tried, n_left
            if not fewest:
                break
        if best is words:
            break
        words = best
    return _in_every_case(words)


def _unread(texts: list[str], words: dict[str, int]) -> list[str]:
    readers = [TimeReader(it, strict=True, words=_in_every_case(words)) for it in (False, True)]
    return [text for text in texts if all(it.read(text) == inf for it in readers)]


def _may_be_dates(texts: list[str], few: float) -> bool:
    """Tell, without loading any language, whether the words of over `few` could be of dates."""
    found = [[it.lower() for it in WORD.findall(text) if len(it) > 1] for text in texts]
    vocabulary = Counter(word for words in found for word in words)
    usual = {word for word, n in vocabulary.items() if n > len(texts) / 50}
    some = [text for text, words in zip(texts, found, strict=True) if usual & {*words}]

    def is_date(text: str) -> bool:
        parts = WORD.split(text)
        months = (" ".join([*parts[:i], "jan", *parts[i:]]) for i in range(1, len(parts)))
        return len(_unread([" ".join(parts), *months], {})) < len(parts)

    return len(some) > few and 3 * sum(map(is_date, some[:10])) > len(some[:10])


@cache
def _language(code: str) -> dict[str, int]:
    """Return a language's months, and with 0 its weekdays and the other words of its dates."""
    with needs("cli"):
        from babel import Locale

    locale = Locale(code)
    patterns = [*locale.date_formats.values(), *locale.datetime_formats.values()]
    others = [quoted for it in patterns for quoted in re.findall(r"'(.*?)'", str(it))]
    months: list[tuple[str, int]] = []
    for context in "format", "stand-alone":
        for width in "wide", "abbreviated":
            others += locale.days[context][width].values()
            months += ((name, n) for n, name in locale.months[context][width].items())
    words = {word.lower(): 0 for text in others for word in WORD.findall(text)}
    words |= {max(found, key=len).lower(): n for it, n in months if (found := WORD.findall(it))}
    return {_without_accents(word): n for word, n in words.items()} | words


def _with_contractions(words: dict[str, int], seen: set[str]) -> dict[str, int]:
    """Add short forms that leave out letters, as a spreadsheet's "Mrz" for "März" does."""
    found = {}
    for word in (it for it in seen if len(it) == 3 and it not in words):
        pattern = re.compile(".?".join(word))
        if len(months := {n for name, n in words.items() if n and pattern.fullmatch(name)}) == 1:
            found[word] = months.pop()
    return words | found


def _without_accents(word: str) -> str:
    return "".join(letter for letter in normalize("NFD", word) if not combining(letter))


def _in_every_case(words: dict[str, int]) -> Words:
    """Spell out the cases of letters past ASCII, which a reader does not fold."""
    spelled = {
        case(word).encode().lower().decode(): n
        for word, n in words.items()
        for case in (str.lower, str.upper, str.capitalize)
    }
    return tuple(sorted(spelled.items(), key=lambda pair: (len(pair[0].encode()), pair[0])))
