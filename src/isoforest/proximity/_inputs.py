"""Checking and converting leaves, bootstrap counts and labels."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isoforest._native._cells import is_missing

MAX_ROWS = 2**31 - 1


def as_leaves(leaves: ArrayLike, name: str = "leaves") -> NDArray[Any]:
    """Return (n_rows, n_trees) ids that are equal only when their bits are, seldom as a copy."""
    ids = np.asarray(leaves)
    if ids.ndim not in (2, 3) or not ids.size:
        raise ValueError(
            f"{name} must have the shape (n_rows, n_trees) of a forest's apply(X), with at least "
            f"one row and one tree, but has the shape {ids.shape}"
        )
    if ids.dtype.kind not in "biuf" or ids.itemsize > 8:
        raise ValueError(f"{name} must be integers or floats of up to 64 bits, not {ids.dtype}")
    if len(ids) > MAX_ROWS:
        raise ValueError(f"{name} has {len(ids):,} rows; the limit is {MAX_ROWS:,}")
    ids = ids.reshape(len(ids), -1)  # a booster has a tree for each round and class
    if ids.dtype.kind == "f":
        if np.isnan(ids.min()):
            raise ValueError(f"{name} contains NaN, but every row has a leaf in every tree")
        if np.signbit(ids).any():
            ids = ids + 0  # turns -0.0 into 0.0
    return np.require(ids, requirements="A")


def stack(reference: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
    """Return the reference rows' leaves followed by the new rows'."""
    if reference.shape[1] != new.shape[1]:
        raise ValueError(
            f"both sets of leaves must come from one forest, but one has {new.shape[1]} trees "
            f"and the other {reference.shape[1]}"
        )
    both = np.concatenate([reference, new])
    for part in reference, new:
        rounded = both.dtype.kind == "f" != part.dtype.kind
        if rounded and max(int(part.max()), -int(part.min())) > 2**53:
            raise ValueError(
                f"leaf ids this large cannot be compared between {new.dtype} and "
                f"{reference.dtype}: give both sets of leaves one type"
            )
    return both


def join(leaves: ArrayLike, other: ArrayLike | None) -> tuple[NDArray[Any], int]:
    """Return all leaves, those of the rows to compare with first, and how many those are."""
    ids = as_leaves(leaves)
    if other is None:
        return ids, len(ids)
    reference = as_leaves(other, "other")
    return stack(reference, ids), len(reference)


def as_inbag(inbag: ArrayLike, shape: tuple[int, ...]) -> NDArray[Any]:
    """Return how often each training row was drawn for each tree."""
    counts = np.asarray(inbag)
    if counts.shape != shape:
        raise ValueError(
            f"inbag must have the shape {shape} of the training rows' leaves, not {counts.shape}"
        )
    if counts.dtype.kind not in "biuf" or not 0 <= counts.min() <= counts.max() < np.inf:
        raise ValueError("inbag must count how often each row was drawn for each tree")
    if counts.all():
        raise ValueError("no row is ever out of bag: fit the forest with bootstrap=True")
    return counts


def as_count(value: int, name: str) -> int:
    """Return `value`, which must be a whole number above zero."""
    if not isinstance(value, Integral) or value < 1:
        raise ValueError(f"{name} must be a whole number of 1 or more, not {value!r}")
    return int(value)


def as_floor(min_proximity: float) -> float:
    """Return `min_proximity`, which must be a share."""
    if not 0 <= min_proximity <= 1:
        raise ValueError(f"min_proximity must be between 0 and 1, not {min_proximity}")
    return float(min_proximity)


def encode_labels(y: Any, n_rows: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the classes, sorted if they can be, and each row's position among them.

    Missing labels are one more class, the last. No labels at all are a single class, None.
    """
    if y is None:
        return np.array([None]), np.zeros(n_rows, np.intp)
    if isinstance(y, list | tuple) and len(set(map(type, y)) - {list}) > 1:
        labels = np.fromiter(y, object)  # NumPy would turn 1 and "1" into the same text
    elif isinstance(y, list | tuple) and y and isinstance(y[0], tuple):
        labels = np.fromiter(y, object)
    else:
        labels = np.asarray(y)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"y must have one label for each of {n_rows} rows, not {labels.shape}")
    labels = labels.ravel()
    if labels.dtype != object:
        return np.unique(labels, return_inverse=True)
    present = [label for label in dict.fromkeys(labels) if not is_missing(label)]
    try:
        present = sorted(present)
    except TypeError:
        present = sorted(present, key=repr)
    positions = {label: position for position, label in enumerate(present)}
    codes = np.fromiter((positions.get(label, len(present)) for label in labels), np.intp)
    return np.fromiter([*present, None], object)[: codes.max() + 1], codes
