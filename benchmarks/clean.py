"""Kinds of matrix with nothing wrong in them."""

from collections.abc import Callable
from typing import Any

import numpy as np

Rng = np.random.Generator


def with_first_column(draw: Callable[[Rng, int], Any]) -> Callable[[Rng, tuple[int, int]], Any]:
    return lambda rng, size: np.c_[draw(rng, size[0]), rng.normal(size=size)[:, 1:]]


def correlated(rng: Rng, size: tuple[int, int]) -> Any:
    return rng.normal(size=size) / 3 + rng.normal(size=(size[0], 1))


CLEAN: dict[str, Callable[[Rng, tuple[int, int]], Any]] = {
    "normal": lambda rng, size: rng.normal(size=size),
    "uniform": lambda rng, size: rng.random(size),
    "exponential": lambda rng, size: rng.exponential(size=size),
    "lognormal": lambda rng, size: rng.lognormal(size=size),
    "correlated": correlated,
    "counts": lambda rng, size: 1.0 * rng.poisson(np.geomspace(0.5, 20, size[1]), size),
    "mostly zero": lambda rng, size: rng.exponential(size=size) * (rng.random(size) < 0.1),
    "yes or no": lambda rng, size: 1.0 * (rng.random(size) < np.geomspace(0.05, 0.5, size[1])),
    "three states": with_first_column(
        lambda rng, n: rng.choice([0, 80, 100], n, p=[0.1, 0.3, 0.6])
    ),
    "rain": with_first_column(lambda rng, n: rng.gamma(0.8, 5, n) * (rng.random(n) < 0.15)),
    "lognormal and correlated": lambda rng, size: np.exp(0.7 * correlated(rng, size)),
}
