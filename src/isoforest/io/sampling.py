"""A uniform sample of a table of unknown length, in one pass and bounded memory."""

from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from isoforest.columns.buffers import take
from isoforest.io.source import Source

HEAD_ROWS = 20_000
_MOST_HELD = 3  # times the sample's rows, before those that have since lost are dropped


class Drawn(NamedTuple):
    """What is known of a table without holding all of it."""

    rows: pa.Table  # drawn uniformly, in the table's order
    parts: NDArray[np.intp]  # the file that each of them is from
    n_rows: int  # of the whole table
    head: pa.Table  # its first rows, which show what neighbours have in common
    positions: NDArray[np.intp] | None = None  # of `rows` in the table, if that is known


def sample_size(n_columns: int) -> int:
    """Return how many rows to fit on: enough to know what is rare, within bounded memory."""
    return min(max(5_000_000 // max(n_columns, 1), 2_000), 50_000)


def sample_rows(source: Source, n: int, seed: int) -> Drawn:
    """Draw `n` rows uniformly from `source`.

    Every row draws a random key and the `n` lowest keys win. So the sample depends on the seed
    and the rows' order alone, not on the file's format or on where its batches end.
    """
    rng, source.is_read_again = key_stream(seed), True
    head: list[pa.Table] = []
    hopeful: list[Any] = []  # of each batch: some rows, their keys, their positions, and the file
    lowest, cutoff = np.empty(0), 1.0  # the `n` lowest keys so far, and the highest of those
    n_rows, n_held, n_head = 0, 0, min(n, HEAD_ROWS)

    def sift(table: pa.Table, keys: NDArray[Any], positions: NDArray[Any], part: int) -> Any:
        kept = np.flatnonzero(keys <= cutoff)
        rows = table if len(kept) == len(keys) else take(table, kept)
        return rows, keys[kept], positions[kept], part

    for table, part in source.batches():
        if n_rows < n_head:
            head.append(table.slice(0, n_head - n_rows))
        n_rows += len(table)
        keys = rng.random(len(table))
        if len(lowest := np.append(lowest, keys[keys <= cutoff])) > n:
            lowest = np.partition(lowest, n - 1)[:n]
            cutoff = lowest[-1]
        hopeful.append(sift(table, keys, np.arange(n_rows - len(table), n_rows), part))
        if (n_held := n_held + len(hopeful[-1][0])) > _MOST_HELD * n:
            hopeful, n_held = [it for it in starmap(sift, hopeful) if len(it[0])], n
    if not n_rows:
        raise ValueError(f"{source.name} has no rows")
    tables, _, positions, parts = zip(*starmap(sift, hopeful), strict=True)
    rows = pa.concat_tables(tables).combine_chunks()
    files = np.repeat(parts, [*map(len, tables)])
    return Drawn(rows, files, n_rows, pa.concat_tables(head), np.concatenate(positions))


def key_stream(seed: int) -> np.random.Generator:
    """Return random keys for rows that have nothing to do with `default_rng(seed)`'s numbers.

    A generated table may have been drawn from those, and the lowest keys would then pick its
    lowest values.
    """
    return np.random.default_rng([seed, *b"row keys"])
