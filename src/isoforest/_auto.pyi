from typing import Any

import numpy as np
from numpy.typing import NDArray

SETS: int
SET_SIZE: int
TERMS: int
SCORE: int
EXPLAIN: int
GROUP: int

class Kernel:
    def __init__(self, arrays: dict[str, NDArray[Any]]) -> None: ...
    def run(self, X: NDArray[np.floating], task: int, out: NDArray[np.float64]) -> None: ...
    def score_one(self, row: NDArray[np.floating]) -> float: ...

def squash(
    X: NDArray[np.float64], centre: NDArray[np.float64], spread: NDArray[np.float64]
) -> NDArray[np.float32]: ...
def nearest(rows: NDArray[np.float32], anchors: NDArray[np.float32]) -> NDArray[np.float32]: ...
