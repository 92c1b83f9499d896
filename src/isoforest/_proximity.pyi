import numpy as np
from numpy.typing import NDArray

from isoforest._native._proximity_rows import Tiles

def dense(
    tiles: Tiles, queries: NDArray[np.intp], floor: float, out: NDArray[np.float32]
) -> None: ...
def count_nonzero(tiles: Tiles, queries: NDArray[np.intp], floor: float) -> NDArray[np.int64]: ...
def sparse(
    tiles: Tiles,
    queries: NDArray[np.intp],
    floor: float,
    names: NDArray[np.intp],
    starts: NDArray[np.signedinteger],
    columns: NDArray[np.signedinteger],
    values: NDArray[np.float32],
) -> None: ...
def squares(tiles: Tiles, queries: NDArray[np.intp]) -> NDArray[np.float64]: ...
def nearest(
    tiles: Tiles,
    queries: NDArray[np.intp],
    names: NDArray[np.intp],
    lowest: NDArray[np.intp],
    indices: NDArray[np.int64],
    proximities: NDArray[np.float64],
) -> None: ...
