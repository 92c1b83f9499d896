"""Tells a log's cells apart: entities exactly, and other values by a hash of their category."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from isoforest._native._codes import Codes, hash_cells, is_trimmed
from isoforest.columns.arrays import distinct_cells, is_text
from isoforest.columns.buffers import Array, from_numpy, from_texts, take, to_numpy, whole
from isoforest.columns.column import category_key

Ints = NDArray[np.int64]

_NOT_ASCII = 2  # what `hash_cells` gives for such a category


class Entities:
    """Numbers a log's entities as they come. Case counts, but surrounding spaces do not."""

    def __init__(self, name: str) -> None:
        self.name, self._codes = name, Codes()
        self._firsts: list[pa.Array] = []  # the first cell of each, in the log's own type

    def codes(self, cells: Array) -> Ints:
        """Return the number of each cell's entity."""
        cells = whole(cells)
        if pa.types.is_nested(cells.type):
            raise ValueError(f"column {self.name!r} holds lists or records, not entities")
        plain = _trimmed(cells)
        starts, stops, data = _bytes_of(plain)
        codes, new = self._codes.encode(starts, stops, data)
        if len(new):
            shown = plain if is_text(cells.type) else cells
            self._firsts.append(shown.take(with_blanks(new, starts[new] == stops[new])))
        return codes

    def in_order(self) -> tuple[pa.Array, Ints]:
        """Return the entities, sorted with a blank last, and each number's place among them."""
        entities = pa.concat_arrays(pa.chunked_array(self._firsts).unify_dictionaries().chunks)
        order = to_numpy(pc.array_sort_indices(_trimmed(entities))).astype(np.int64)
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        return take(entities, order), places

    def doubts(self) -> list[str]:
        """Return a note if two of the entities may be spellings of one."""
        cells = whole(pa.chunked_array(map(_trimmed, self._firsts)))
        hashes = category_hashes(cells)
        rising = np.sort(hashes)
        for twice in rising[1:][rising[1:] == rising[:-1]][:1]:
            one, other = take(cells, np.flatnonzero(hashes == twice)[:2]).to_pylist()
            return [
                f"{self.name!r} has values that differ only by case or spelling, such as {one!r} "
                f"and {other!r}: each is taken as an entity of its own"
            ]
        return []


def category_hashes(cells: Array) -> Ints:
    """Return a hash for each cell, the same for all spellings of a category. A blank's is 0."""
    cells = _plain(whole(cells))
    if pa.types.is_nested(cells.type):
        hashes = np.full(len(cells), _NOT_ASCII, np.int64)
    else:
        hashes = hash_cells(*_bytes_of(cells), is_text(cells.type))
    if len(left := np.flatnonzero(hashes == _NOT_ASCII)):
        distinct, places = distinct_cells(take(cells, left))
        keys = from_texts([*map(category_key, distinct)])
        hashes[left] = hash_cells(*_bytes_of(keys), False)[places]
    return hashes


def with_blanks(values: NDArray[np.generic], is_blank: NDArray[np.bool_]) -> pa.Array:
    """Return numbers as a column in which some are null."""
    filled, array = from_numpy(~is_blank), from_numpy(values)
    return pa.Array.from_buffers(array.type, len(array), [filled.buffers()[1], array.buffers()[1]])


def _plain(cells: pa.Array) -> pa.Array:
    """Return a column in a type whose cells lie in its buffers as bytes."""
    if pa.types.is_dictionary(cells.type):
        return _plain(cells.dictionary_decode())
    if isinstance(cells.type, pa.BaseExtensionType):
        return _plain(cells.storage)
    return cells.cast(pa.uint8()) if cells.type in (pa.bool_(), pa.null()) else cells


def _trimmed(cells: pa.Array) -> pa.Array:
    cells = _plain(cells)
    if is_text(cells.type) and not is_trimmed(*_bytes_of(cells)):
        return pc.utf8_trim_whitespace(cells)
    return cells


def _bytes_of(cells: pa.Array) -> tuple[Ints, Ints, NDArray[np.uint8]]:
    """Return where each cell of a plain column starts and stops in some bytes. A blank has none."""
    n, first = len(cells) + 1, cells.offset
    _, *ends, data = cells.buffers()
    if ends:
        is_large = cells.type in (pa.large_string(), pa.large_binary())
        offsets = np.frombuffer(ends[0], np.int64 if is_large else np.int32, first + n)[first:]
    else:
        offsets = np.arange(first, first + n) * cells.type.byte_width
    offsets = offsets.astype(np.int64, copy=False)
    starts, stops = offsets[:-1], offsets[1:]
    if cells.null_count or pa.types.is_floating(cells.type):
        stops = np.where(to_numpy(cells.is_null(nan_is_null=True)), starts, stops)
    return starts, stops, np.frombuffer(data or b"\0", np.uint8)
