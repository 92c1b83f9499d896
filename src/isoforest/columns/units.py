"""Learns the unit of a column of numbers, and which others it may be written in."""

import re
from collections import Counter
from collections.abc import Mapping

from isoforest._native._cells import unit_of

Units = tuple[str, tuple[tuple[str, float], ...]]  # a unit, and how many of it each other is

MEANT = 0.05  # what this share of a column's cells have is a way of writing, and no slip
# "%", "°c", "kg", "km/h", "m2" or "us$", but not the rest of "10-20" or "12 High St, Leeds".
UNIT = re.compile(r"[^\d.,:/+\-#]{1,11}([/.][^\W\d]{0,4})?[23]?")
CURRENCY = re.compile(
    r"[a-z]{0,2}[$£¥€₹₩₽₺₪]|usd|eur|gbp|jpy|cny|chf|cad|aud|inr|sek|nok|dkk|pln|czk|huf|brl|mxn"
    r"|zar|nzd|sgd|hkd|zł|kč|kr\.?|rs\.?"
)
# For each quantity its systems of units, each with its spellings and its size. A column that keeps
# to one system takes no other, so that "12 lb" among kilograms is found.
QUANTITIES = (
    (
        {"µg mcg": 1e-6, "mg": 1e-3, "g gr gram": 1, "kg kilo kilogram": 1e3, "t tonne": 1e6},
        {"oz ounce": 28.349523125, "lb pound": 453.59237},
    ),
    (
        {"nm": 1e-9, "µm": 1e-6, "mm": 1e-3, "cm": 0.01, "m metre meter": 1, "km kilometre": 1e3},
        {"in inch inches": 0.0254, "ft foot feet": 0.3048, "yd yard": 0.9144, "mi mile": 1609.344},
    ),
    ({"ml": 1e-3, "cl": 0.01, "dl": 0.1, "l litre liter": 1, "hl": 100},),
    (
        {"ns": 1e-9, "µs μs us": 1e-6, "ms": 1e-3, "s sec second": 1, "min m minute": 60}
        | {"h hr hour": 3600, "d day": 86400, "wk week": 604800},
        {"mo month": 2629800, "y yr year": 31557600},
    ),
    (
        {"b byte": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12}
        | {"kib": 2**10, "mib": 2**20, "gib": 2**30, "tib": 2**40},
    ),
    ({"bps": 1, "kbps": 1e3, "mbps": 1e6, "gbps": 1e9},),
    ({"w": 1, "kw": 1e3, "mw": 1e6, "gw": 1e9},),
    ({"wh": 1, "kwh": 1e3, "mwh": 1e6, "gwh": 1e9},),
    ({"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9},),
    ({"km/h kph": 1, "m/s": 3.6}, {"mph": 1.609344}),
)
MULTIPLES = {"k": 1e3, "m": 1e6, "mn": 1e6, "million": 1e6, "b": 1e9, "bn": 1e9, "g": 1e9}
MULTIPLES |= {"billion": 1e9, "t": 1e12}


def learn_units(texts: list[str], decimal: str) -> Units:
    """Return the unit or currency that many cells carry. The letters of "A12" are neither."""
    counts: Counter[str] = Counter()
    for text, count in Counter(texts).items():
        unit = unit_of(text, decimal)
        if unit and UNIT.fullmatch(unit):
            counts[unit] += count * (not text.lstrip()[:1].isalpha() or bool(CURRENCY.match(unit)))
    if not (common := [unit for unit, n in counts.most_common() if n > MEANT * len(texts)]):
        return "", ()
    common[1:] = [unit for unit in common[1:] if counts[unit] > 2]
    unit, others = _of_amounts(common) or (common[0], _of_quantity(common, counts))
    if sum(counts[it] for it in {unit, *others}) < len(texts) / 5 and unit == common[0]:
        return "", ()
    return unit, tuple((it, float(size)) for it, size in others.items() if it != unit)


def _of_amounts(common: list[str]) -> tuple[str, Mapping[str, float]] | None:
    """Return the units of the likes of "$1.2k" and "80.00 DR", or of several currencies."""
    if all(map(CURRENCY.fullmatch, common)):
        return common[0], dict.fromkeys(common, 1)
    currency = match[0] if (match := CURRENCY.match(common[0])) else ""
    ends = {unit.removeprefix(currency) for unit in common} - {""}
    if ends <= {"cr", "dr"}:  # Where only credits are marked, the rest are debits.
        sizes: Mapping[str, float] = {"cr": 1, "dr": -1} if "dr" in ends else {"cr": -1}
    elif ends <= set(MULTIPLES) and (currency or "k" in ends or len(ends - {"g", "t"}) > 1):
        sizes = MULTIPLES
    else:
        return None
    return currency, {currency + end: size for end, size in sizes.items()}


def _of_quantity(common: list[str], seen: Counter[str]) -> dict[str, float]:
    """Return the units that measure what the commonest does, and its other spellings."""
    main, stems = _stem(common[0]), {_stem(unit) for unit in common}
    quantities = [
        [{name: size for names, size in system.items() for name in names.split()} for system in it]
        for it in QUANTITIES
        if any(main in names.split() for system in it for names in system)
    ]
    # "m" is a minute among seconds, and otherwise a metre.
    systems = max(quantities, key=lambda it: sum(len(stems & {*s}) for s in it), default=[])
    sizes = {main: 1.0}
    for system in systems:
        sizes |= system if stems & {*system} else {}
    found = sizes | {unit: sizes[_stem(unit)] for unit in seen if _stem(unit) in sizes}
    return {unit: size / sizes[main] for unit, size in found.items()}


def _stem(unit: str) -> str:
    """Return a unit without a final period, or the "s" of a plural."""
    return re.sub(r"(?<=\w\w)(?<!bp)(?<!che)s$", "", unit.rstrip("."))
