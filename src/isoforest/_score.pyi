from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isoforest._layout import WalkTables
from isoforest._matrix import Matrix
from isoforest._nodes import Nodes

class Kernel:
    walk: WalkTables
    def __init__(self, nodes: Nodes, method: Literal["walk", "sliced"] | None = None) -> None: ...
    def chunk_rows(self, X: Matrix) -> int: ...
    def fill(
        self, X: Matrix, out: NDArray[np.float64], as_scores: bool, start: int, stop: int
    ) -> None: ...
    def score_small(self, matrix: Matrix) -> NDArray[np.float64] | None: ...
    def score_one(self, row: ArrayLike) -> float: ...
