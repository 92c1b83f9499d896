from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

def is_missing(cell: object) -> bool: ...
def unit_of(cell: str, decimal: str) -> str | None: ...
def read_row(
    readers: list[Reader], keys: tuple[Any, ...], row: Any, out: NDArray[np.float64]
) -> bool: ...

class Reader:
    takes_numbers: bool
    def read_all(self, cells: Any, out: NDArray[np.float64]) -> None: ...
    def read(self, cell: object) -> float: ...
    def read_numbers(self, numbers: NDArray[np.float64], out: NDArray[np.float64]) -> None: ...
    def read_utf8(
        self, offsets: NDArray[Any], data: NDArray[np.uint8], out: NDArray[np.float64]
    ) -> None: ...

class NumberReader(Reader):
    def __init__(
        self,
        decimal: str,
        unit: str,
        blank_words: Sequence[str] = (),
        other_units: Sequence[tuple[str, float]] = (),
        lead: int = 0,
        dashes: bool = False,
    ) -> None: ...

class TimeReader(Reader):
    def __init__(
        self,
        day_first: bool | None,
        unix_time: bool = False,
        blank_words: Sequence[str] = (),
        strict: bool = False,
        words: Sequence[tuple[str, int]] = (),
        clock: int = 0,
        first_year: int = 1969,
        per_second: float = 0,
    ) -> None: ...
