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
    keys, parts = np.empty(0), np.empty(0, np.intp)
    cutoff, n_rows, n_head = 1.0, 0, min(n, HEAD_ROWS)

    def keep_lowest() -> None:
        nonlocal tables, keys, parts, cutoff
        if len(keys) > n:
            kept = np.sort(np.argpartition(keys, n)[:n])
            tables, keys, parts = [take(pa.concat_tables(tables), kept)], keys[kept], parts[kept]
            cutoff = keys.max()

    for table, part in source.batches():
        if n_rows < n_head:
            head.append(table.slice(0, n_head - n_rows))
        n_rows += len(table)
        drawn = rng.random(len(table))
        hopeful = np.flatnonzero(drawn < cutoff)
        tables.append(table if len(hopeful) == len(table) else take(table, hopeful))
        keys, parts = np.append(keys, drawn[hopeful]), np.append(parts, np.full(len(hopeful), part))
        if len(keys) > 2 * n:
            keep_lowest()
    if not n_rows:
        raise ValueError(f"{source.name} has no rows")
    keep_lowest()
    return Drawn(pa.concat_tables(tables).combine_chunks(), parts, n_rows, pa.concat_tables(head))


def key_stream(seed: int) -> np.random.Generator:
    """Return random keys for rows that have nothing to do with `default_rng(seed)`'s numbers.

    A generated table may have been drawn from those, and the lowest keys would then pick its
    lowest values.
    """
    return np.random.default_rng([seed, *b"row keys"])
