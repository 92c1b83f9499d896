"""The forest's definition in slow, obvious Python, and data that is hard on it."""

import math

import numpy as np
from hypothesis import strategies as st

BIG = np.finfo(np.float64).max
AWKWARD = [0.0, -0.0, 1.0, np.nextafter(1.0, 2), 5e-324, -5e-324, 1e308, -1e308, np.inf, -np.inf]
COLUMNS = {
    "normal": lambda g, n: g.normal(size=n),
    "heavy": lambda g, n: g.standard_cauchy(n) ** 3,
    "ties": lambda g, n: g.integers(-2, 3, n) * 1.0,
    "constant": lambda g, n: np.full(n, 7.0),
    "timestamps": lambda g, n: 1.7e9 + g.integers(0, 50, n),
    "two scales": lambda g, n: g.normal(size=n) + 1e12 * (g.random(n) < 0.3),
    "denormal": lambda g, n: g.integers(-9, 9, n) * 5e-324,
    "awkward": lambda g, n: g.choice(AWKWARD, n),
    "mostly zero": lambda g, n: np.where(g.random(n) < 0.1, g.normal(size=n), 0.0),
}


@st.composite
def tables(draw, rows=(1, 2, 3, 17, 70, 300), kinds=tuple(COLUMNS)):
    g = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(st.sampled_from(rows))
    chosen = draw(st.lists(st.sampled_from(kinds), min_size=1, max_size=20))
    X = np.column_stack([COLUMNS[kind](g, n) for kind in chosen])
    X[g.random(X.shape) < draw(st.sampled_from([0, 0, 0.02, 0.4]))] = np.nan
    return X


def average_path(n):
    if n <= 2:
        return float(n == 2)
    return 2 * (math.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n


def value_of(forest, row, feature):
    if feature < forest.n_features:
        return float(row[feature])
    p, total = forest.projections, 0.0
    at = feature - forest.n_features
    for column, centre, weight in zip(p.column[at], p.centre[at], p.weight[at], strict=True):
        with np.errstate(over="ignore"):
            total += np.clip((np.clip(row[column], -BIG, BIG) - centre) * weight, -1e300, 1e300)
    return total


def path(forest, tree, row, height_limit=None):
    """The nodes that a row passes, numbered through the whole forest."""
    root = int(forest.tree_start[tree])
    nodes = [root]
    while forest.feature[nodes[-1]] >= 0 and len(nodes) - 1 != height_limit:
        node = nodes[-1]
        value = value_of(forest, row, forest.feature[node])
        right = forest.nan_right[node] if math.isnan(value) else value >= forest.cut[node]
        nodes.append(root + int(forest.left[node]) + int(right))
    return nodes


def path_length(forest, X, height_limit=None):
    lengths = np.zeros(len(X))
    for i, row in enumerate(np.asarray(X, np.float64)):
        for tree in range(forest.n_trees):
            nodes = path(forest, tree, row, height_limit)
            lengths[i] += len(nodes) - 1 + average_path(forest.count[nodes[-1]])
    return lengths / forest.n_trees


def score(forest, X):
    typical = average_path(forest.n_samples)
    return 2 ** -(path_length(forest, X) / typical) if typical else np.full(len(X), 0.5)
