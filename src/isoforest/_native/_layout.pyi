import numpy as np
from numpy.typing import NDArray

from isoforest._native._nodes import Nodes

class WalkTables:
    axis: NDArray[np.int32]
    steps: NDArray[np.void]
    root: NDArray[np.uint32]
    height: NDArray[np.int32]
    def __init__(self, nodes: Nodes) -> None: ...

class SlicedTables:
    usable: bool
    def __init__(self, walk: WalkTables) -> None: ...
