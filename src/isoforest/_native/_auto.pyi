from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isoforest._matrix import Matrix

MOST_SETS: int
SET_SIZE: int
TERMS: int
GRID: int
GRID_EDGE: int
LEVEL: int
MIDDLE: int
CUTS: int
CELLS: int
BLOCK: int
WORD: int
SCORE: int
EXPLAIN: int
GROUP: int
ISOLATION: int

class Kernel:
    def __init__(
        self, arrays: dict[str, NDArray[Any]], anchor_levels: NDArray[np.uint8] | None
    ) -> None: ...
    def run(
        self, X: Matrix, start: int, stop: int, task: int, out: NDArray[np.float64]
    ) -> None: ...
    def score_one(self, row: ArrayLike) -> float: ...
    def explain_one(self, row: ArrayLike) -> NDArray[np.float64]: ...

def squash(
    X: NDArray[np.float64],
    centre: NDArray[np.float64],
    spread: NDArray[np.float64],
    skew: NDArray[np.float64],
) -> NDArray[np.float32]: ...
def levels_of(values: NDArray[np.float32]) -> NDArray[np.uint8]: ...
def log(values: ArrayLike) -> NDArray[np.float64]: ...
def neighbours(levels: NDArray[np.uint8], count: int, size: int) -> NDArray[np.intp]: ...
