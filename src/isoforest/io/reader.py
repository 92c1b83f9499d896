"""What the readers of every format share."""

import io
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from isoforest.io.source import ReadOptions

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_MARKS = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh\d1AY&SY", "zstd": rb"\(\xb5/\xfd"}

_BATCH_BYTES = 32 << 20

# Some rows, and the share of the file that has been read.
Piece = tuple[pa.Table, float]


class Reader(ABC):
    """One file. Opening it finds its `schema`; nothing stays open between calls."""

    schema: pa.Schema
    is_text = False  # whether it is slow to read again
    has_names = True  # whether the columns' names are the file's own

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        self.options = options
        self.notes: list[str] = []

    @abstractmethod
    def pieces(self) -> Iterator[Piece]:
        """Yield every row, in order."""


def joined(pieces: Iterable[Piece], most: int) -> Iterator[Piece]:
    """Yield pieces joined or cut into batches of about `most` rows, none of them empty."""
    waiting: list[pa.Table] = []
    n_rows = n_bytes = 0
    for piece, done in pieces:
        for start in range(0, len(piece), 2 * most):
            waiting.append(piece.slice(start, 2 * most))
            n_rows, n_bytes = n_rows + len(waiting[-1]), n_bytes + piece.get_total_buffer_size()
            if 2 * n_rows > most or n_bytes > _BATCH_BYTES:
                yield pa.concat_tables(waiting).combine_chunks(), done
                waiting, n_rows, n_bytes = [], 0, 0
    if waiting:
        yield pa.concat_tables(waiting).combine_chunks(), 1.0


def format_suffix(path: Path) -> str:
    """Return the suffix that names a file's format: ".csv" for "Orders.CSV.gz"."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()


def open_file(path: Path, mode: str = "r") -> pa.NativeFile:
    """Open a file for Arrow, which takes a name that is not UTF-8 only as bytes."""
    return pa.OSFile(os.fsencode(path), mode)


def open_bytes(path: Path) -> tuple[pa.NativeFile, pa.NativeFile]:
    """Return a file's uncompressed bytes, and the file under them, whose position is progress."""
    raw = open_file(path)
    start = raw.read(10)
    raw.seek(0)
    compression = next((name for name, mark in _MARKS.items() if re.match(mark, start)), None)
    return pa.input_stream(raw, compression=compression), raw


def as_text(stream: pa.NativeFile, encoding: str) -> io.TextIOWrapper:
    """Decode `stream`, without a byte order mark, leaving its line ends as they are."""
    return io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")


def unique_names(names: Iterable[str]) -> list[str]:
    """Name the unnamed columns by their position, and number the repeats of a name."""
    given = [name or f"column_{position}" for position, name in enumerate(names, 1)]
    taken, unique = set(given), {}
    for name in given:
        choice, repeat = name, 1
        while choice in unique or (repeat > 1 and choice in taken):
            repeat += 1
            choice = f"{name}_{repeat}"
        unique[choice] = name
    return list(unique)
