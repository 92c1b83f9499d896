from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest.model.forest import Forest

def fenced(
    forest: Forest, projection: int, margins: NDArray[np.float64], outer: int, inner: int
) -> tuple[NDArray[np.int64], list[NDArray[Any]]]: ...
def fence_terms(
    rows: NDArray[np.float64],
    before: NDArray[np.float64],
    signs: NDArray[np.float64],
    n_ahead: float,
) -> tuple[NDArray[np.int32], NDArray[np.float64], NDArray[np.float64]]: ...
