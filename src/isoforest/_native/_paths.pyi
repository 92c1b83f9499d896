import numpy as np
from numpy.typing import NDArray

from isoforest._matrix import Matrix
from isoforest._native._nodes import Nodes

def find_leaves(nodes: Nodes, X: Matrix, out: NDArray[np.int64], start: int, stop: int) -> None: ...
def list_paths(
    nodes: Nodes,
    X: Matrix,
    indptr: NDArray[np.int64],
    out: NDArray[np.int32],
    start: int,
    stop: int,
) -> None: ...
