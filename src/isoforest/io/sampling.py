"""A uniform sample of a table of unknown length, in one pass and bounded memory."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from isoforest.columns.buffers import take
from isoforest.io.source import Source

HEAD_ROWS = 20_000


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
    rng = key_stream(seed)
    tables: list[pa.Table] = []
    head: list[pa.Table] = []
    keys, places = np.empty(0), np.empty((2, 0), np.intp)  # each row's file and position
    cutoff, n_rows, n_head = 1.0, 0, min(n, HEAD_ROWS)

    def keep_lowest() -> None:
        nonlocal tables, keys, places, cutoff
        if len(keys) > n:
            kept = np.sort(np.argpartition(keys, n)[:n])
            tables, keys = [take(pa.concat_tables(tables), kept)], keys[kept]
            places, cutoff = places[:, kept], keys.max()

    for table, part in source.batches():
        if n_rows < n_head:
            head.append(table.slice(0, n_head - n_rows))
        drawn = rng.random(len(table))
        hopeful = np.flatnonzero(drawn < cutoff)
        tables.append(table if len(hopeful) == len(table) else take(table, hopeful))
        keys = np.append(keys, drawn[hopeful])
        places = np.append(places, [np.full(len(hopeful), part), n_rows + hopeful], axis=1)
        n_rows += len(table)
        if len(keys) > 2 * n:
            keep_lowest()
    if not n_rows:
        raise ValueError(f"{source.name} has no rows")
    keep_lowest()
    rows = pa.concat_tables(tables).combine_chunks()
    return Drawn(rows, places[0], n_rows, pa.concat_tables(head), places[1])


def key_stream(seed: int) -> np.random.Generator:
    """Return random keys for rows that have nothing to do with `default_rng(seed)`'s numbers.

    A generated table may have been drawn from those, and the lowest keys would then pick its
    lowest values.
    """
    return np.random.default_rng([seed, *b"row keys"])
