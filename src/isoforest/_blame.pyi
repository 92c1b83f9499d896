import numpy as np
from numpy.typing import NDArray

from isoforest._layout import WalkTables
from isoforest._matrix import Matrix

def add_blame(
    walk: WalkTables, X: Matrix, out: NDArray[np.float64], start: int, stop: int
) -> None: ...
