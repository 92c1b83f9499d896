import numpy as np
from numpy.typing import NDArray

from isoforest._native._proximity_cells import Cells

TILE_ROWS: int

def large_cells(cells: Cells, sizes: NDArray[np.int64], whole_rows: bool) -> NDArray[np.intp]: ...

class Tiles:
    n_queries: int
    def __init__(
        self, cells: Cells, out_of_bag: bool = False, whole_rows: bool = False
    ) -> None: ...
