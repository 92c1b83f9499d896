from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]: ...

class Cells:
    n_rows: int
    n_reference: int
    n_trees: int
    n_cells: int
    def __init__(
        self,
        leaves: NDArray[Any],
        rows: NDArray[np.intp],
        n_reference: int,
        left_out: NDArray[np.bool_] | None = None,
        n_jobs: int | None = None,
    ) -> None: ...
    def of_rows(self) -> NDArray[np.int32]: ...
    def fingerprints(self) -> NDArray[np.uint64]: ...
    def sizes(self) -> NDArray[np.int64]: ...
