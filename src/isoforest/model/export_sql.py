"""A forest as one SQL expression."""

import sys
from collections.abc import Callable, Sequence
from math import isinf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoforest.model.forest import TERM_LIMIT, Forest, Projections
from isoforest.model.kinds import fitted_of

_MOST = sys.float_info.max


def export_sql(model: Any, dialect: str = "duckdb", *, columns: Sequence[str] | None = None) -> str:
    """Return an SQL expression for a forest's anomaly score, to put in a SELECT.

    It reads numeric columns, in which NULL and NaN are blanks. Its value is `anomaly_score`, but
    for the rounding of the database's POWER. In PostgreSQL, first `SET jit = off`: compiling the
    trees takes longer than it saves.

    Parameters
    ----------
    model : IsolationForest or path
        A fitted forest, or a file that one was saved to.
    dialect : "duckdb", "postgres" or "spark", default="duckdb"
        The database that is to run it.
    columns : list of str, optional
        The table's name for each feature. By default those that `fit` saw, or x0, x1 and so on.

    Returns
    -------
    str

    Raises
    ------
    ValueError
        For an AutoDetector or a table model, or names that the database would misread.

    Examples
    --------
    >>> import duckdb, isoforest
    >>> forest = isoforest.IsolationForest(n_estimators=10).fit([[1], [2], [3], [50]])
    >>> score = isoforest.export_sql(forest, columns=["price"])
    >>> duckdb.sql(f"SELECT price FROM (VALUES (2), (60)) t(price) WHERE {score} > 0.5").fetchall()
    [(60,)]
    """
    if dialect not in _DIALECTS:
        raise ValueError(f"dialect must be one of {', '.join(_DIALECTS)}, not {dialect!r}")
    fitted, words = fitted_of(model), _DIALECTS[dialect]
    forest = fitted.model
    if not isinstance(forest, Forest):
        raise ValueError("only an IsolationForest can be exported to SQL")
    if columns is None:
        columns = fitted.columns or [f"x{i}" for i in range(forest.n_features)]
    if isinstance(columns, str) or len(columns) != forest.n_features:
        raise ValueError(f"columns must be a list of {forest.n_features} names")
    total = words.total(forest, [*map(words.cell.format, _quoted(columns, dialect))])
    typical = forest.nodes.typical
    return f"POWER(2e0, {total} / {_number(-typical)})" if typical else "POWER(2e0, -1)"


def _quoted(names: Sequence[str], dialect: str) -> list[str]:
    words, seen = _DIALECTS[dialect], set()
    for name in names:
        if not isinstance(name, str) or not name or any(text in name for text in words.unsafe):
            raise ValueError(f"{dialect} cannot have a column named {name!r}: give other columns")
        if (key := name.lower() if words.ignores_case else name) in seen:
            raise ValueError(f"{dialect} cannot tell {name!r} from another: give other columns")
        seen.add(key)
    mark = words.quote
    return [mark + name.replace(mark, 2 * mark) + mark for name in names]


def _number(value: float) -> str:
    """Write a float. Without an exponent it would be read as a decimal."""
    if isinf(value):
        return f"'{'-' * (value < 0)}Infinity'::float8"
    text = repr(float(value))
    return text if "e" in text else f"{text.removesuffix('.0')}e0"


def _sum_of_cases(forest: Forest, cells: list[str]) -> str:
    """Return the sum of the leaves' values, with a CASE for each tree."""
    prefix = "p"  # which no column's name starts with
    while any(f'"{prefix}' in cell.lower() for cell in cells):
        prefix += "_"
    aliases = [f"{prefix}{i}" for i in range(len(forest.projections))]
    terms = [_case(forest, tree, [*cells, *aliases]) for tree in range(forest.n_trees)]
    # In pairs, since parsers limit an expression's depth. Whole numbers add up alike in any order.
    while len(terms) > 1:
        terms = [f"({' + '.join(terms[at : at + 2])})" for at in range(0, len(terms), 2)]
    if not aliases:
        return f"({terms[0]})::float8"
    named = map(" AS ".join, zip(_projections(forest.projections, cells), aliases, strict=True))
    # OFFSET keeps PostgreSQL from working a projection out again at each split.
    return f"(SELECT {terms[0]} FROM (SELECT {', '.join(named)} OFFSET 0) AS {prefix})::float8"


def _case(forest: Forest, tree: int, features: list[str]) -> str:
    """Return the value of a row's leaf.

    NaN counts as the greatest number, and a comparison with NULL as false. So a split asks, with
    `<` or `<=`, whether a row goes the way that blanks do not, and both kinds reach ELSE.
    """
    own = slice(*forest.tree_start[tree : tree + 2])
    arrays = forest.feature, forest.cut, forest.left, forest.nan_right, forest.nodes.depths
    nodes = [*zip(*(array[own].tolist() for array in arrays), strict=True)]
    text = dict(enumerate(map(_number, forest.nodes.values[own].tolist())))
    for node, (feature, cut, left, nan_right, depth) in reversed([*enumerate(nodes)]):
        if feature < 0 or depth < 0:
            continue
        then, otherwise = text.pop(left + 1 - nan_right), text.pop(left + nan_right)
        value = features[feature]
        test = f"{value} < {_number(cut)}" if nan_right else f"-{value} <= {_number(-cut)}"
        rest = otherwise[5:] if otherwise.startswith("CASE ") else f"ELSE {otherwise} END"
        text[node] = then if then == otherwise else f"CASE WHEN {test} THEN {then} {rest}"
    return text[0]


def _projections(projections: Projections, cells: list[str]) -> list[str]:
    """Return each projection, bounded as isf_term has it. PostgreSQL raises on an overflow."""

    def term(column: int, centre: float, weight: float) -> str:
        cell = f"NULLIF({cells[column]}, 'NaN'::float8)"
        reach, beyond = TERM_LIMIT / abs(weight) if weight else _MOST, ""
        for sign, test in (1, ">"), (-1, "<"):
            edge = sign * min(sign * centre + reach, _MOST)
            limit = min(max((sign * _MOST - centre) * weight, -TERM_LIMIT), TERM_LIMIT)
            beyond += f"WHEN {cell} {test} {_number(edge)} THEN {_number(limit)} "
        return f"CASE {beyond}ELSE ({cell} - {_number(centre)}) * {_number(weight)} END"

    rows = zip(*(array.tolist() for array in vars(projections).values()), strict=True)
    return [" + ".join(map(term, *row)) for row in rows]


def _sum_by_walking(forest: Forest, cells: list[str]) -> str:
    """As `_sum_of_cases`, but as walk.h goes, in Spark's arrays. CASEs take it minutes to plan."""
    walk, projections = forest.kernel.walk, forest.projections
    axes = walk.axis if len(walk.axis) else np.zeros(1, int)  # a leaf reads the first

    def table(values: NDArray[Any], kind: str = "INT") -> str:
        listed = ",".join(map(repr, values.ravel().tolist()))
        return f"CAST(split('{listed}', ',') AS ARRAY<{kind}>)"

    def using(name: str, value: str, body: str) -> str:
        return f"transform(array({value}), {name} -> {body})[0]"

    def clamp(values: str, limit: float) -> str:
        bounded = f"least(greatest(v, {_number(-limit)}), {_number(limit)})"
        return f"transform({values}, v -> IF(v IS NULL, v, {bounded}))"

    values = f"array({', '.join(cells[axis] for axis in axes if axis < len(cells))})"
    if len(oblique := axes[axes >= len(cells)] - len(cells)):
        centre, weight = table(projections.centre, "DOUBLE"), table(projections.weight, "DOUBLE")
        terms = (
            f"transform({table(projections.column)}, (c, t) -> (x[c] - {centre}[t]) * {weight}[t])"
        )
        terms = using("x", clamp(f"array({', '.join(cells)})", _MOST), clamp(terms, TERM_LIMIT))
        n_terms = projections.column.shape[1]
        total = " + ".join(f"t[{n_terms} * p + {term}]" for term in range(n_terms))
        projected = using("t", terms, f"transform({table(oblique)}, p -> {total})")
        values = f"concat({values}, {projected})"
    slots = f"flatten(transform({values}, v -> array(v, coalesce(v, double('inf')))))"
    slot, left = table(walk.steps["slot"]), table(walk.steps["left"])
    stays = walk.steps["left"][:-1] == np.arange(len(forest.cut))
    cut = np.where(stays, np.nan, forest.cut)  # NaN counts as the greatest number
    step = f"{left}[n] + IF(x[{slot}[n]] >= {table(cut, 'DOUBLE')}[n], 1, 0)"
    leaf = f"aggregate(array_repeat(0, {walk.height.max()}), root, (n, i) -> {step})"
    value = f"{table(forest.nodes.values, 'BIGINT')}[{leaf}]"
    roots = table(forest.tree_start[:-1])
    return using("x", slots, f"aggregate({roots}, 0L, (total, root) -> total + {value})")


class _Dialect(NamedTuple):
    total: Callable[[Forest, list[str]], str]
    cell: str  # reads a column as a float
    quote: str = '"'  # around a name
    ignores_case: bool = True  # in a quoted name
    unsafe: tuple[str, ...] = ("\0",)  # in a name, even a quoted one


_DIALECTS = {
    # It settles comparisons by a Parquet file's range of values, which leaves NaN out.
    "duckdb": _Dialect(_sum_of_cases, "IF(isnan({0}::float8), NULL, {0}::float8)"),
    "postgres": _Dialect(_sum_of_cases, "{}::float8", ignores_case=False),
    # It fills in ${variables} before it parses.
    "spark": _Dialect(_sum_by_walking, "nanvl(double({}), NULL)", "`", unsafe=("\0", "${")),
}
