"""A uniform sample of a table of unknown length, in one pass and bounded memory."""

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from isoforest.tables.source import Frame, Source


def sample_rows(source: Source, n: int, seed: int) -> tuple[Frame, int]:
    """Return `n` rows drawn uniformly from `source`, in input order, and how many rows it has.

    Every row draws a random key and the `n` lowest keys win. So the sample depends on the seed
    and the rows' order alone, not on the file's format or on where its batches end.
    """
    rng = key_stream(seed)
    frames: list[Frame] = []
    keys: list[NDArray[np.float64]] = []
    cutoff, n_rows = 1.0, 0
    for batch in source.batches():
        n_rows += len(batch)
        drawn = rng.random(len(batch))
        hopeful = np.flatnonzero(drawn < cutoff)
        frames.append(batch if len(hopeful) == len(batch) else batch[hopeful])
        keys.append(drawn[hopeful])
        if sum(map(len, keys)) > 2 * n:
            frames, keys = _lowest(frames, keys, n)
            cutoff = keys[0].max()
    if not n_rows:
        raise ValueError(f"{source.name} has no rows")
    return _lowest(frames, keys, n)[0][0], n_rows


def key_stream(seed: int) -> np.random.Generator:
    """Return random keys for rows that have nothing to do with `default_rng(seed)`'s numbers.

    A generated table may have been drawn from those, and the lowest keys would then pick its
    lowest values.
    """
    return np.random.default_rng([seed, *b"row keys"])


def _lowest(
    frames: list[Frame], keys: list[NDArray[np.float64]], n: int
) -> tuple[list[Frame], list[NDArray[np.float64]]]:
    frame, joined = nw.concat(frames), np.concatenate(keys)
    if len(joined) <= n:
        return [frame], [joined]
    kept = np.sort(np.argpartition(joined, n)[:n])
    return [frame[kept]], [joined[kept]]
