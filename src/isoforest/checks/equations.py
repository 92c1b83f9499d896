"""The search for sums and products among a table's numbers."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from isoforest.checks.check import Ints, Mask
from isoforest.checks.rules import Excuse
from isoforest.checks.sample import MOST_PARTNERS, Sample
from isoforest.columns.cells import Floats

SURE, SURE_IF_EXCUSED = 0.9, 0.98  # the share of rows in which an equation must hold
FEWEST_ROWS = 20  # in which it must hold, and not for a term being 0 or 1
TRIAL_ROWS, MOST_TERMS, MOST_EQUATIONS = 64, 7, 4  # the last for each column
CENTS = 1e-6  # a relative error that is only that of floats; rules.h allows as much


class Equation(NamedTuple):
    column: int
    terms: tuple[int, ...]
    signs: tuple[float, ...] = ()  # of a sum's terms
    factor: float = 0.0  # of a product, or 0 for a sum


def find_equations(sample: Sample) -> Iterator[dict[str, Any]]:
    """Yield the fields of a check for each equation. Only nearby columns are tried together."""
    searched = sample.sound[:, sample.search].clip(-1e100, 1e100)
    numbers = [k for k in sample.of("number") if _varies(searched[k, :500])]
    places = {k: _places(searched[k, :200]) for k in numbers} if len(numbers) > 1 else {}
    # A whole number is taken for exact, as a count is.
    rounding = {k: 0.501 * 10.0**-n if n else 0.0 for k, n in places.items()}
    found: list[set[int]] = []
    for start in range(0, max(len(places) - MOST_PARTNERS // 2, min(len(places), 1)), 15):
        near = numbers[start : start + MOST_PARTNERS]
        for equation in _candidates(searched[near, :400], np.array([rounding[k] for k in near])):
            column, *terms = (near[k] for k in (equation.column, *equation.terms))
            is_new = not any(it <= {column, *terms} or it >= {column, *terms} for it in found)
            if is_new and sum(column in known for known in found) < MOST_EQUATIONS:
                equation = equation._replace(column=column, terms=tuple(terms))
                if fields := _tested(sample, equation, rounding):
                    found.append({column, *terms})
                    yield fields | {"places": places[column]}


def _varies(values: Floats) -> bool:
    return len(np.unique(values[~np.isnan(values)])) > 1


def _places(values: Floats) -> int:
    """Return how many decimal places nearly all of some numbers have, or 9 for more."""
    scaled = np.abs(values[~np.isnan(values)]) * 10.0 ** np.arange(9)[:, np.newaxis]
    is_round = np.abs(scaled - scaled.round()) <= 1e-7 * np.minimum(scaled, 1e4) + 1e-9
    return int(np.argmax(np.append(is_round.sum(1) >= 0.98 * scaled.shape[1], True)))


def _candidates(values: Floats, rounding: Floats) -> Iterator[Equation]:
    """Yield the equations that hold in most of a few rows: the short ones, and then longer sums."""
    x, n = values[:, :TRIAL_ROWS], len(values)
    a, b = np.array([*combinations(range(n), 2)]).T
    size = np.abs(x)
    sums, products = x[a] + x[b], x[a] * x[b]
    sum_slack = (rounding[a] + rounding[b])[:, np.newaxis] + CENTS * (size[a] + size[b])
    product_slack = rounding[a, np.newaxis] * size[b] + rounding[b, np.newaxis] * size[a]
    product_slack += CENTS * np.abs(products)
    is_known = ~np.isnan(sums)
    for c in reversed(range(n)):  # A total tends to stand after its terms.
        enough = np.maximum(np.count_nonzero(is_known & ~np.isnan(x[c]), axis=1) / 2, 5)
        for factor, results, slack in (
            (0.0, sums, sum_slack),
            (1.0, products, product_slack),
            (0.01, products / 100, product_slack / 100),
        ):
            holds = np.count_nonzero(np.abs(results - x[c]) <= slack + rounding[c], axis=1)
            for pair in np.flatnonzero((holds >= enough) & (a != c) & (b != c))[:50]:
                i, j = int(a[pair]), int(b[pair])
                if factor or c > j:
                    yield Equation(c, (i, j), () if factor else (1.0, 1.0), factor)
                else:  # The last of the three is likeliest to be worked out from the others.
                    yield Equation(j, (c, i), (1.0, -1.0))
    yield from _rates(x, a, b)
    complete = values[:, ~np.isnan(values).any(0)][:, : 2 * TRIAL_ROWS]
    for c in reversed(range(n if n > 3 and complete.shape[1] >= FEWEST_ROWS else 0)):
        yield from _long_sum(complete, c, rounding)


def _rates(x: Floats, a: Ints, b: Ints) -> Iterator[Equation]:
    """Yield the pairs of columns, of those in `a` and `b`, that keep one ratio."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.sort(x[b] / x[a], axis=1)
        middles = ratios[np.arange(len(a)), np.maximum(np.isfinite(ratios).sum(1) - 1, 0) // 2]
        is_steady = np.mean(np.abs(ratios / middles[:, np.newaxis] - 1) < 0.01, axis=1) > 0.4
    for i, j, ratio in zip(a[is_steady], b[is_steady], middles[is_steady], strict=True):
        # A rate such as 0.2 or 1.19, whichever way round it is, and not a measured one.
        for column, term, rate in (j, i, ratio), (i, j, 1 / ratio):
            yield Equation(column, (term,), factor=float(f"{rate:.3g}"))


def _long_sum(x: Floats, column: int, rounding: Floats) -> Iterator[Equation]:
    """Take from a column, one at a time, whichever other leaves it least spread."""
    left, terms, signs, best = x[column], list[int](), list[float](), np.inf
    n_kept = int(SURE * x.shape[1])  # since a few rows may be wrong
    while len(terms) < MOST_TERMS:
        trials = np.concatenate([left - x, left + x])
        ordered = np.sort(trials, axis=1)
        losses = np.sort(np.abs(ordered - ordered[:, [x.shape[1] // 2]]), axis=1)[:, :n_kept].sum(1)
        losses.reshape(2, -1)[:, [column, *terms]] = np.inf
        if not losses.min() < 0.95 * best:
            return
        choice, best = int(losses.argmin()), losses.min()
        left = trials[choice]
        terms.append(choice % len(x))
        signs.append(1.0 if choice < len(x) else -1.0)
        slack = rounding[[column, *terms]].sum() + CENTS * np.abs(x[terms]).sum(0)
        if len(terms) > 2 and np.mean(np.abs(left) <= slack) > 0.5:
            yield Equation(column, tuple(terms), tuple(signs))


def _tested(sample: Sample, it: Equation, rounding: dict[int, float]) -> dict[str, Any] | None:
    """Return a check's fields, if an equation holds in the whole sample but where it is excused."""
    total, *terms = sample.sound[[it.column, *it.terms]].clip(-1e100, 1e100)
    weights, slack = it.signs or tuple(rounding[k] for k in it.terms), rounding[it.column]
    result, error = np.full(len(total), it.factor), np.zeros(len(total))
    for term, weight in zip(terms, weights, strict=True):
        if it.factor:
            error = error * np.abs(term) + (weight + CENTS * np.abs(term)) * np.abs(result)
            result *= term
        else:
            result, error = result + weight * term, error + CENTS * np.abs(term)
    slack += 0.0 if it.factor else sum(rounding[k] for k in it.terms)
    miss, is_known = np.abs(total - result), ~np.isnan(total + result)
    breaks = miss > slack + error
    # Where a term is 0 or 1, or all are lost in the rounding, it holds for another reason.
    is_telling = is_known & (np.abs(total) > 20 * (slack + error))
    if len(terms) <= 2:
        is_telling &= np.all([term != (1 if it.factor else 0) for term in terms], axis=0)
    if len(np.unique(total[is_telling][:200])) < 5:
        return None

    def holds(rows: Mask) -> bool:
        n_rows = np.count_nonzero(rows)
        return bool(n_rows >= FEWEST_ROWS and (rows & breaks).sum() <= (1 - least) * n_rows)

    if breaks.sum() > is_known.sum() / 2:
        return None
    excuse = sample.excuse(breaks, [it.column, *it.terms]) or Excuse()
    least = SURE if excuse == Excuse() else SURE_IF_EXCUSED
    if excuse != Excuse():
        is_known &= (sample.values[excuse.column] == excuse.value) != excuse.has_it
    if not (holds(is_known) and holds(is_known & is_telling)):
        return None
    shape = {"column": it.column, "terms": it.terms, "weights": weights, "factor": it.factor}
    return shape | {"slack": slack, "excuse": excuse}
