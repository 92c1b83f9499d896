"""Reading the parameters that say what each tree draws."""

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array, check_random_state

_AUTO_SAMPLES = 256


def seed_from(random_state: Any) -> int:
    """Return the number that all the trees' random streams start from."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**32, dtype=np.uint32))


def sample_size(max_samples: int | float | str, n_rows: int) -> int:
    """Return how many rows a tree draws."""
    if isinstance(max_samples, str):
        return min(_AUTO_SAMPLES, n_rows)
    if not isinstance(max_samples, Integral):
        return max(int(max_samples * n_rows), 1)
    if max_samples > n_rows:
        warnings.warn(  # in scikit-learn's words, which users' filters match
            f"max_samples ({max_samples}) is greater than the total number of samples ({n_rows}). "
            "max_samples will be set to n_samples for estimation.",
            stacklevel=4,
        )
    return min(int(max_samples), n_rows)


def feature_count(max_features: int | float, n_features: int) -> int:
    """Return how many features a tree draws."""
    if not isinstance(max_features, Integral):
        return max(int(max_features * n_features), 1)
    if max_features > n_features:
        raise ValueError(f"max_features is {max_features}, but there are only {n_features}")
    return int(max_features)


def rows_with_weight(sample_weight: Any, n_rows: int) -> tuple[NDArray[np.int64] | None, Any]:
    """Return the rows of positive weight and their weights, or None if all weigh the same."""
    if sample_weight is None:
        return None, None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight,
        ensure_2d=False,
        dtype=np.float64,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows")
    if not weights.any():
        raise ValueError("sample_weight must have at least one non-zero weight")
    if weights.min() == weights.max():
        return None, None
    kept = np.flatnonzero(weights)
    return kept, weights[kept]
