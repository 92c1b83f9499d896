from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest._matrix import Features

class Nodes:
    typical: float
    unit: float
    depths: NDArray[np.int32]
    values: NDArray[np.int64]
    heights: NDArray[np.int32]
    def __init__(self, forest: Any, features: Features) -> None: ...
