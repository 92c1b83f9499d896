from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest._matrix import Features, Matrix

class Grower:
    def __init__(
        self, X: Matrix, features: Features, seed: int, purpose: int, max_depth: int, n_cuts: int
    ) -> None: ...
    def cancel(self) -> None: ...
    def grow(
        self, first_tree: int, rows: NDArray[np.int64], candidates: NDArray[np.int32]
    ) -> tuple[NDArray[np.int64], list[NDArray[Any]]]: ...
