from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isoforest._matrix import Matrix

SETS: int
SET_SIZE: int
TERMS: int
GRID: int
GRID_EDGE: int
BLOCK: int
SCORE: int
EXPLAIN: int
GROUP: int

class Kernel:
    def __init__(self, arrays: dict[str, NDArray[Any]]) -> None: ...
    def run(
        self, X: Matrix, start: int, stop: int, task: int, out: NDArray[np.float64]
    ) -> None: ...
    def score_one(self, row: ArrayLike) -> float: ...

def squash(
    X: NDArray[np.float64], centre: NDArray[np.float64], spread: NDArray[np.float64]
) -> NDArray[np.float32]: ...
def on_grid(values: NDArray[np.float32]) -> NDArray[np.int16]: ...
def sum_of_nearest(grid: NDArray[np.int16], anchors: NDArray[np.int16]) -> NDArray[np.float64]: ...
