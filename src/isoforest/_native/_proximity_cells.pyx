"""The index behind every proximity: each row's cells, and each cell's rows.

A cell is the set of rows in one leaf of one tree.
"""

from libc.stdint cimport INT32_MAX, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

import numpy as np

from isoforest._threads import run_chunks

ctypedef fused leaf_id:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


def aligned_zeros(shape, dtype):
    """Return zeros that begin on a cache line."""
    size = np.prod(shape, dtype=np.int64) * np.dtype(dtype).itemsize
    spare = np.zeros(size + 64, np.uint8)
    skip = -spare.ctypes.data % 64
    return spare[skip : skip + size].view(dtype).reshape(shape)


cdef class Cells:
    """An index of `leaves[rows]`, whose ids are equal when their bits are.

    The first `n_reference` of `rows` are those that others are compared with. `left_out` marks,
    for each of them in turn, the trees in which it is close to no row.
    """

    def __init__(self, leaves, rows, n_reference, left_out=None, n_jobs=None):
        self.n_rows, self.n_reference, self.n_trees = len(rows), n_reference, leaves.shape[1]
        ids = leaves.view(f"u{leaves.itemsize}")
        members = np.zeros(self.n_trees * self.n_rows + AHEAD, np.int32)
        self.members = members
        # Until they are listed, the members' room holds each tree's own numbers for its leaves.
        numbers = members[: self.n_trees * self.n_rows].reshape(self.n_trees, self.n_rows)
        chunk = BLOCK * max(2**16 // self.n_rows, 1)

        def number(start, stop):
            skipped = None if left_out is None else left_out[:, start:stop].view(np.uint8)
            return _number_leaves(ids[:, start:stop], rows, skipped, numbers[start:stop])

        first = np.cumsum(np.concatenate([[0], *run_chunks(number, self.n_trees, chunk, n_jobs)]))
        self.n_cells = first[self.n_trees]
        if self.n_cells > INT32_MAX:
            raise ValueError(f"the forest has {self.n_cells:,} leaves; the limit is {INT32_MAX:,}")
        self.first = first.astype(np.int32)
        n_blocks = (self.n_trees + BLOCK - 1) // BLOCK
        self.blocks = aligned_zeros((n_blocks, self.n_rows, BLOCK), np.int32)
        self.start = np.zeros(self.n_cells + 1, np.int64)
        self.start[self.n_cells] = self.n_trees * self.n_rows
        self.end = self.start[1:] if n_reference == self.n_rows else np.zeros(self.n_cells, "i8")
        run_chunks(self._fill, self.n_trees, chunk, n_jobs)

    def of_rows(self):
        """Return each row's cell in each tree, as a new (n_rows, n_trees) array."""
        return np.hstack(np.asarray(self.blocks))[:, : self.n_trees]

    def fingerprints(self):
        """Return for each row a 64-bit hash of all its cells."""
        cells = np.asarray(self.blocks).view(np.uint32)
        factors = np.random.default_rng(0).integers(0, 2**64, (len(cells), BLOCK), np.uint64)
        return np.einsum("bit,bt->i", cells, factors)

    def sizes(self):
        """Return how many reference rows each cell makes close to one another."""
        sizes = np.subtract(self.end, self.start[: self.n_cells])
        sizes[self.first[: self.n_trees]] = 0
        return sizes

    def _fill(self, Py_ssize_t start, Py_ssize_t stop):
        cdef int32_t[::1] column = np.empty(self.n_rows, np.int32)
        cdef Py_ssize_t tree
        with nogil:
            for tree in range(start, stop):
                if tree % BLOCK == 0:
                    self._write_block(tree // BLOCK)
                self._list_members(tree, column)

    cdef void _write_block(self, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t row, lane, n = self.n_rows, tree = block * BLOCK
        cdef Py_ssize_t width = min(<Py_ssize_t>BLOCK, self.n_trees - tree)
        cdef const int32_t *numbers = &self.members[tree * n]
        cdef const int32_t *first = &self.first[tree]
        cdef int32_t *cells = &self.blocks[block, 0, 0]
        for row in range(n):
            for lane in range(width):
                cells[row * BLOCK + lane] = first[lane] + numbers[lane * n + row]

    cdef void _list_members(self, Py_ssize_t tree, int32_t[::1] column) noexcept nogil:
        """Sort the rows by their cell: count, then fill each cell from its back."""
        cdef Py_ssize_t row, cell, n = self.n_rows, first = self.first[tree]
        cdef Py_ssize_t n_cells = self.first[tree + 1] - first
        cdef int64_t position = tree * n
        cdef int64_t *start = &self.start[first]
        cdef int32_t *members = &self.members[0]
        memcpy(&column[0], members + position, n * sizeof(int32_t))
        for row in range(n):
            start[column[row]] += 1
        for cell in range(n_cells):
            position += start[cell]
            start[cell] = position
        for row in range(n - 1, -1, -1):
            start[column[row]] -= 1
            members[start[column[row]]] = <int32_t>row
            if row == self.n_reference:
                memcpy(&self.end[first], start, n_cells * sizeof(int64_t))


def _number_leaves(
    const leaf_id[:, :] ids,
    const Py_ssize_t[::1] rows,
    const uint8_t[:, :] left_out,
    int32_t[:, ::1] numbers,
):
    """Number each tree's leaves from 1, with 0 for rows left out. Return how many numbers."""
    cdef Py_ssize_t tree, row, n = rows.shape[0]
    cdef Py_ssize_t n_marked = 0 if left_out is None else left_out.shape[0]
    cdef int bits = int(2 * n).bit_length()
    cdef uint64_t[::1] keys = np.empty(n, np.uint64)
    cdef int32_t[::1] table = np.zeros(2 ** int(bits), np.int32)
    cdef uint32_t[::1] slots = np.empty(n + 1, np.uint32)
    cdef uint64_t[::1] known = np.empty(n + 1, np.uint64)
    cdef int64_t[::1] totals = np.empty(ids.shape[1], np.int64)
    cdef uint64_t key, slot, mask = (<uint64_t>1 << bits) - 1
    cdef int32_t number, count
    with nogil:
        for tree in range(ids.shape[1]):
            for row in range(n):  # a loop of its own, so that the cache misses overlap
                keys[row] = ids[rows[row], tree]
            count = 0
            for row in range(n):
                key = keys[row]
                slot = _hash(key) >> (64 - bits)
                while table[slot] and known[table[slot]] != key:
                    slot = (slot + 1) & mask
                if not table[slot]:
                    count += 1
                    table[slot], known[count], slots[count] = count, key, <uint32_t>slot
                numbers[tree, row] = table[slot]
            for row in range(n_marked):
                numbers[tree, row] *= not left_out[row, tree]
            for number in range(1, count + 1):
                table[slots[number]] = 0
            totals[tree] = count + 1
    return np.asarray(totals)


cdef inline uint64_t _hash(uint64_t key) noexcept nogil:
    """Fibonacci hashing, after folding in the top half, which is where a float keeps its digits."""
    return (key ^ (key >> 32)) * 0x9E3779B97F4A7C15ULL
