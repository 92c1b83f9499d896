import numpy as np
from numpy.typing import NDArray

from isoforest._matrix import Matrix
from isoforest._native._layout import WalkTables

def add_blame(
    walk: WalkTables, X: Matrix, out: NDArray[np.float64], start: int, stop: int
) -> None: ...
