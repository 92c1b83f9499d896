from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

REACH: int

def hash_rows(values: NDArray[np.float64], lines: Iterable[int]) -> NDArray[np.uint64]: ...

class Seen:
    def add(self, hashes: NDArray[np.uint64]) -> NDArray[np.bool_]: ...
