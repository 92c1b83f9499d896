"""Standard scores that survive constant columns, large offsets and extreme magnitudes."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Standard scores stop here, so that sums of their squares stay finite.
LARGEST_Z = 1e100
_BLOCK_CELLS = 1 << 19


def blocks(X: NDArray[Any], width: int | None = None) -> Iterator[NDArray[Any]]:
    """Yield `X` a few megabytes at a time, for work that takes `width` numbers a row.

    Blocks are in row order, so that sums over them round alike whatever the layout of `X`.
    """
    step = max(_BLOCK_CELLS // (width or max(X.shape[1], 1)), 1)
    for start in range(0, len(X), step):
        yield np.ascontiguousarray(X[start : start + step])


def by_block(work: Callable[[Any], Floats], X: NDArray[Any], width: int | None = None) -> Floats:
    """Return `work(X)`, done a block of rows at a time to keep its temporaries small."""
    return np.concatenate([work(block) for block in blocks(X, width)])


def squared_norms(Z: Floats) -> Floats:
    """Return the sum of squares of each row."""
    Z = np.ascontiguousarray(Z)
    return np.einsum("ij,ij->i", Z, Z)


def row_products(Z: Floats, matrix: Floats) -> Floats:
    """Return `Z @ matrix`, a row at a time: a matrix product rounds a row by its place in `Z`."""
    return (Z[:, None] @ matrix)[:, 0]


def wild_cells(X: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the values so far out that they would swamp their column's standard deviation."""
    tenth = -(-(len(X) - 1) // 10)
    low, high = np.partition(X, [tenth, -1 - tenth], axis=0)[[tenth, -1 - tenth]]
    with np.errstate(over="ignore"):
        reach = np.where(high > low, 20 * (high - low), np.inf)
        return (low - reach > X) | (high + reach < X)


class Scaling:
    """Each column's mean and standard deviation, and the standard scores that they give.

    No column's deviation is taken to be less than the rounding error of its values. So in a
    constant column a new value scores enormously, and a slip in the last digit does not.

    Attributes
    ----------
    varies : ndarray of bool
        The columns that vary by more than rounding error.
    noise : ndarray
        Each column's rounding error, in standard deviations.
    """

    def __init__(self, X: NDArray[Any]) -> None:
        # Everything is held in units of a power of two near the column's largest value: dividing
        # by that is exact, and squares neither overflow nor vanish.
        largest = np.maximum(X.max(axis=0), -X.min(axis=0)).astype(np.float64)
        self._unit = np.ldexp(1.0, np.frexp(largest)[1] - 1)
        origin = X[0] / self._unit
        offset = sum((block / self._unit - origin).sum(axis=0) for block in blocks(X))
        self._centre = origin + offset / len(X)
        squares = sum(((block / self._unit - self._centre) ** 2).sum(axis=0) for block in blocks(X))
        spread = np.sqrt(squares / len(X))
        rounding = np.finfo(X.dtype).eps * np.maximum(largest / self._unit, 1)
        self._spread = np.maximum(spread, rounding)
        self.varies = spread > rounding
        self.noise = rounding / self._spread

    @property
    def mean(self) -> Floats:
        """Each column's mean."""
        return self._centre * self._unit

    @property
    def std(self) -> Floats:
        """Each column's standard deviation, which is 0 for a constant one."""
        return np.where(self.varies, self._spread * self._unit, 0.0)

    @property
    def log_volume(self) -> float:
        """The log of the product of the standard deviations that are not 0."""
        return float((np.log(self._spread) + np.log(self._unit))[self.varies].sum())

    def z_scores(self, X: NDArray[Any]) -> Floats:
        """Return how many standard deviations each value lies above its column's mean."""
        with np.errstate(over="ignore"):
            Z = np.divide(X, self._unit, order="C")
            Z -= self._centre
            Z /= self._spread
        constant = Z[:, ~self.varies]
        Z[:, ~self.varies] = np.where(np.abs(constant) <= 4, 0, constant)  # mere rounding error
        return np.clip(Z, -LARGEST_Z, LARGEST_Z, out=Z)
