import numpy as np
from numpy.typing import NDArray

NO_TIME: int

def order_by_window(
    windows: NDArray[np.uint32],
) -> tuple[NDArray[np.uint32], NDArray[np.int64]]: ...
def summarise(
    records: NDArray[np.int64], counts: NDArray[np.int64], n_numbers: int, ties_by_value: bool
) -> NDArray[np.float64]: ...
