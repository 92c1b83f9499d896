"""Regroups more rows than memory holds, by way of a temporary file."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from isoforest._files import temporary_path

Records = NDArray[np.int64]


def partitions(batches: Iterable[tuple[Records, NDArray[np.int64]]], n: int) -> Iterator[Records]:
    """Yield all the records of `batches` in up to `n` parts, none empty.

    Each batch is a matrix of records and a key for each. Records with equal keys come out in
    the same part, in the order in which they went in.
    """
    if n == 1:
        yield np.concatenate([records for records, _ in batches])
        return
    with temporary_path("records") as path, path.open("w+b") as file:
        runs = []  # for each batch, the byte at which each part's records start, and the end
        for records, keys in batches:
            # Multiplying by 2^64 / golden ratio spreads keys that are evenly spaced.
            spread = keys.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
            parts = (spread * np.uint64(n) >> np.uint64(32)).astype(np.min_scalar_type(n))
            order = np.argsort(parts, kind="stable")  # a radix sort
            width = records.shape[1]
            runs.append(file.tell() + 8 * width * np.searchsorted(parts[order], np.arange(n + 1)))
            file.write(records.take(order, axis=0).data)
        for part in range(n):
            sizes = [starts[part + 1] - starts[part] for starts in runs]
            data = np.empty(sum(sizes), np.uint8)
            for starts, piece in zip(runs, np.split(data, np.cumsum(sizes[:-1])), strict=True):
                file.seek(starts[part])
                file.readinto(piece.data)
            if len(data):
                yield data.view(np.int64).reshape(-1, width)
