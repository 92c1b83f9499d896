import numpy as np
from numpy.typing import NDArray

NO_TIME: int

def summarise(
    records: NDArray[np.int64], counts: NDArray[np.int64], n_numbers: int, ties_by_value: bool
) -> NDArray[np.float64]: ...
