from typing import Any

import numpy as np
from numpy.typing import NDArray

KINDS: tuple[str, ...]

def squash(values: NDArray[np.float64], knee: float) -> NDArray[np.float64]: ...
def lookup_codes(kind: str, values: NDArray[np.float64], n_codes: int) -> NDArray[np.intc]: ...

class Checker:
    def __init__(
        self, checks: tuple[Any, ...], n_columns: int, n_features: int, notable: float
    ) -> None: ...
    def run(
        self, values: NDArray[np.float64], with_surprises: bool
    ) -> tuple[NDArray[np.float64], Any, NDArray[np.float64]]: ...
    def run_one(self, values: list[float]) -> tuple[NDArray[np.float64], float]: ...
