import numpy as np
from numpy.typing import NDArray

from isoforest._native._nodes import Nodes

class Solver:
    def __init__(
        self,
        nodes: Nodes,
        passed: NDArray[np.int32],
        indptr: NDArray[np.int64],
        real: NDArray[np.bool_],
        wanted: NDArray[np.float64],
        noise: float,
        most_pull: float,
    ) -> None: ...
    def sweep(self) -> float: ...
    def mean_miss(self, real: bool) -> float: ...
    def totals(self) -> NDArray[np.float64]: ...
