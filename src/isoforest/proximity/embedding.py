"""A map of the rows: classical multidimensional scaling of 1 - proximity."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isoforest._native import _proximity_pairs
from isoforest._native._proximity_cells import Cells
from isoforest._native._proximity_pairs import VECTORS
from isoforest.proximity._inputs import as_count, as_leaves
from isoforest.proximity._memory import free_memory, require_memory
from isoforest.proximity._schedule import by_likeness
from isoforest.proximity.pairwise import matrix

Floats = NDArray[np.float64]
Product = Callable[[Floats], Floats]

_DIRECT_ROWS = 500  # up to here, decomposing the whole matrix is as quick as iterating
_TOLERANCE = 1e-6  # of a residual, as a share of the largest eigenvalue
_GAIN = 1e-2  # the share of a residual that a search on the guide leaves
_MAX_BLOCKS = 16  # in the basis, before it is cut back to its better half
_MAX_STEPS = 300


def embed(leaves: ArrayLike, n_components: int = 2, *, n_jobs: int | None = None) -> Floats:
    """Return coordinates in which the distance between rows is near 1 - their proximity.

    These are the points of R's `MDSplot`, found without forming the matrix.

    Parameters
    ----------
    leaves : array of shape (n_rows, n_trees)
        Each row's leaf in each tree, from any forest's `apply(X)`.
    n_components : int, default=2
        The number of coordinates.
    n_jobs : int, optional
        The number of threads; -1 is one for each core.

    Returns
    -------
    array of shape (n_rows, n_components)
        The columns have falling variance, and each one's largest magnitude is positive. Columns
        beyond the dimensions that the rows span are 0.
    """
    ids = as_leaves(leaves)
    (n, n_trees), k = ids.shape, as_count(n_components, "n_components")
    if k > n:
        raise ValueError(f"n_components is {k}, but there are only {n} rows")
    block = -(-k // VECTORS) * VECTORS
    rows = by_likeness(ids, np.arange(n))
    direct = n <= max(_DIRECT_ROWS, 2 * _MAX_BLOCKS * block)
    matrix_bytes, basis_bytes = 40 * n * n, 48 * n * _MAX_BLOCKS * block
    what = f"{k:,} components of {n:,} rows"
    require_memory(matrix_bytes if direct else basis_bytes, what, "lower n_components")
    start = np.random.default_rng(0).standard_normal((n, block))
    # With a great many trees, the matrix is quicker than their pairs.
    if direct or (n <= 8 * n_trees and matrix_bytes < free_memory()):
        shares = np.rint(matrix(ids[rows], n_jobs=n_jobs).astype(np.float64) * n_trees) / n_trees
        inner = _centered(_centered(shares - shares**2 / 2).T)
        if direct:
            values, vectors = (part[..., : -k - 1 : -1] for part in np.linalg.eigh(inner))
        else:
            values, vectors = _top_eigenpairs(inner.__matmul__, start, k)
    else:
        cells = Cells(ids, rows, n, n_jobs=n_jobs)
        # The proximities themselves are a close guide, and their product costs little.
        guide, product = (partial(_product, cells, squared, n_jobs) for squared in (False, True))
        _, start = _top_eigenpairs(guide, start, k, _GAIN)
        values, vectors = _top_eigenpairs(product, start, k, guide=guide)

    points = np.empty((n, k))
    points[rows] = vectors[:, :k] * np.sqrt(np.where(values[:k] > 1e-12 * n, values[:k], 0))
    return points * np.sign(points[abs(points).argmax(axis=0), np.arange(k)])


def _centered(vectors: Floats) -> Floats:
    return vectors - vectors.mean(axis=0)


def _product(cells: Cells, squared: bool, n_jobs: int | None, vectors: Floats) -> Floats:
    """Multiply by J (P - P*P/2) J, where J centres; without `squared`, by J P J."""
    parts = []
    for part in np.hsplit(_centered(vectors), vectors.shape[1] // VECTORS):
        parts.append(_proximity_pairs.weigh(cells, part, n_jobs) / cells.n_trees)
        if squared:
            parts[-1] -= _proximity_pairs.weigh_squares(cells, part, n_jobs) / cells.n_trees**2 / 2
    return _centered(np.hstack(parts))


def _blend(basis: Floats, images: Floats, guide: Product, scale: float, vectors: Floats) -> Floats:
    """Multiply by the symmetric matrix that has these `images`, and elsewhere is the guide."""
    along = basis.T @ vectors
    rest = vectors - basis @ along
    guessed = scale * guide(rest)
    return guessed + images @ along + basis @ (images.T @ rest - basis.T @ guessed)


def _top_eigenpairs(
    product: Product,
    start: Floats,
    k: int,
    tolerance: float = _TOLERANCE,
    guide: Product | None = None,
) -> tuple[Floats, Floats]:
    """Return as many of the highest eigenpairs as `start` has columns, the first `k` converged.

    This is block Lanczos with thick restarts. SciPy's ARPACK takes one vector at a time, whereas a
    product costs us the same for a whole block. With a `guide`, which is cheap and nearly in
    proportion to `product`, each new block is the answer that it and the basis together give.
    """
    n, block = start.shape
    basis, images = (np.empty((n, _MAX_BLOCKS * block), order="F") for _ in range(2))
    size, fresh, before = 0, start, 0.0
    for _ in range(_MAX_STEPS):
        for _ in range(3):  # again, because a residual that was nearly 0 leaves only rounding
            fresh = np.linalg.qr(fresh - basis[:, :size] @ (basis[:, :size].T @ fresh))[0]
        basis[:, size : size + block], images[:, size : size + block] = fresh, product(fresh)
        size += block
        values, mix = (a[..., ::-1] for a in np.linalg.eigh(basis[:, :size].T @ images[:, :size]))
        vectors = basis[:, :size] @ mix[:, :block]
        fresh = images[:, :size] @ mix[:, :block] - vectors * values[:block]
        error = np.linalg.norm(fresh[:, :k], axis=0).max() / max(values[0], 1e-6)
        if error <= tolerance:
            return values[:block], vectors
        if guide:
            if size == block:
                scale = values[:block].sum() / np.vdot(vectors, guide(vectors))
            blend = partial(_blend, basis[:, :size], images[:, :size], guide, scale)
            estimates, fresh = _top_eigenpairs(blend, vectors, k, max(error * _GAIN, tolerance / 2))
            # Each step gains about as much as the last, so no product need check the final one.
            if 2 * error * max(error, before * _GAIN) <= tolerance * before:
                return estimates, fresh
            before = error
        if size == basis.shape[1]:
            size //= 2
            basis[:, :size], images[:, :size] = basis @ mix[:, :size], images @ mix[:, :size]
    warnings.warn("many axes are almost equally good, so this map is approximate", stacklevel=3)
    return values[:block], vectors
