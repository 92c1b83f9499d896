from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest._score import Kernel
from isoforest.model.forest import Forest

class Recent:
    keys: tuple[Any, ...]
    rows: NDArray[np.float64]
    window: int
    n_seen: int
    unknown: list[str] | None
    def __init__(
        self,
        keys: Iterable[Any],
        rows: NDArray[np.float64],
        n_seen: int,
        forest: Forest | None = None,
    ) -> None: ...
    def score_with(self, forest: Forest) -> Kernel: ...
    def room(self) -> int: ...
    def add(self, event: Any) -> bool: ...
    def extend(self, X: NDArray[Any]) -> bool: ...
    def score(self, event: Any) -> float: ...
