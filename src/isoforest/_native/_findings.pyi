from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Ints = NDArray[np.intp]

class Blame:
    def __init__(
        self, suspects: Sequence[Sequence[int]], ranks: Sequence[int], n_columns: int
    ) -> None: ...
    def settle(
        self, rows: _Ints, checks: _Ints, scores: _Floats
    ) -> tuple[_Ints, _Ints, _Ints, _Floats]: ...

def strongest(shares: _Floats, most: int, least: float) -> tuple[_Ints, _Ints]: ...
