import numpy as np
from numpy.typing import NDArray

from isoforest._native._proximity_cells import Cells

class Votes:
    def __init__(self, cells: Cells, codes: NDArray[np.intp]) -> None: ...
    def winners(self, rows: NDArray[np.intp]) -> NDArray[np.intp]: ...
