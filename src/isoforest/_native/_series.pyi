from typing import Any

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Ints = NDArray[np.int64]
_Records = NDArray[np.void]

FEWEST: int
SHORT: int
N_SEASONS: int
N_PARTS: int
N_CLOCKS: int
RHYTHM: np.dtype[np.void]
COURSE: np.dtype[np.void]
EVENT: np.dtype[np.void]

def local_times(clock: int, times: _Floats) -> _Floats: ...
def choose_power(values: _Floats, resolution: float) -> float: ...

class Readings:
    keys: _Floats
    starts: _Ints
    order: _Ints
    longest: int
    def __init__(
        self, entity: _Floats | None, time: _Floats, values: _Floats, earliest: float, latest: float
    ) -> None: ...

class Kernel:
    def __init__(
        self,
        keys: _Floats,
        rhythms: _Records,
        courses: _Records,
        sizes: NDArray[np.int32],
        floats: NDArray[np.float32],
        open_hours: _Floats,
        clock: int,
    ) -> None: ...
    def judge(
        self, readings: Readings, states: dict[float, bytearray] | None, until: float
    ) -> tuple[NDArray[Any], NDArray[np.int32], _Records]: ...

class Fitter:
    def __init__(self, readings: Readings) -> None: ...
    def rhythms(self, open_hours: _Floats) -> _Records: ...
    def courses(
        self, entities: _Ints, rhythms: _Records, clock: int, resolutions: _Floats, powers: _Floats
    ) -> tuple[_Records, NDArray[np.int32], NDArray[np.float32]]: ...
    def survey(self, kernel: Kernel, entities: _Ints, column: int, together: bool) -> None: ...
    def rehearse(
        self,
        kernel: Kernel,
        entities: _Ints,
        most: int,
        column: int,
        resolution: float,
        lowest: float,
    ) -> None: ...
