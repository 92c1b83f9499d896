from typing import Any

import numpy as np
from numpy.typing import NDArray

class Matrix:
    def __init__(self, X: Any) -> None: ...
    @property
    def shape(self) -> tuple[int, int]: ...

class Features:
    count: int
    def __init__(
        self,
        n_columns: int,
        column: NDArray[np.int32],
        centre: NDArray[np.float64],
        weight: NDArray[np.float64],
    ) -> None: ...

def as_csr(X: Any) -> Any: ...
