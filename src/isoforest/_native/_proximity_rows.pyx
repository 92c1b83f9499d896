"""Whole rows of the proximity matrix, one at a time and a tile of 512 columns at a time.

c(i, k) is the number of trees in which rows i and k share a leaf. A small cell adds to it from
its list of members. A large one is kept as a set of bits in each tile, and adds only to the tiles
that are asked for. Before that, each tile gets an upper bound on its counts, so that most tiles
can be passed over where only the closest rows matter.
"""

cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memchr, memset

from isoforest._native._proximity_cells cimport BLOCK, Cells

import numpy as np

from isoforest._native._cpu import kernel_level
from isoforest._native._proximity_cells import aligned_zeros
from isoforest._threads import run_chunks

TILE_ROWS = TILE


def large_cells(Cells cells, sizes, bint whole_rows):
    """Return the cells that are quicker as sets, up to 16 bytes of sets for each leaf id.

    A set costs as much as eight members in each tile that is counted. Unless `whole_rows` are
    wanted, that is about one tile in eight.
    """
    large = np.flatnonzero(sizes > max(cells.n_reference * (8 if whole_rows else 1) // TILE, 8))
    return np.sort(large[np.argsort(-sizes[large], kind="stable")[: 128 * cells.n_trees]])


@cython.final
cdef class Tiles:
    """The large cells of an index as sets of bits. Set 0 of each table is empty.

    The queries are the index's new rows, or else all its rows. With `out_of_bag`, a count is taken
    as a share of the trees that leave out neither row, and not of all trees. `whole_rows` says
    that few tiles will be passed over, which changes only the speed.
    """

    def __init__(self, Cells cells, bint out_of_bag=False, bint whole_rows=False):
        cdef int level = kernel_level()
        self.cells, self.kernel, self.out_of_bag = cells, &isf_tile_kernels[level], out_of_bag
        self.first_query = cells.n_reference % cells.n_rows
        self.n_queries = cells.n_rows - self.first_query
        self.n_tiles = (cells.n_reference + TILE - 1) // TILE
        large = large_cells(cells, cells.sizes(), whole_rows)
        set_of = np.zeros(cells.n_cells, np.int32)
        set_of[large] = np.arange(1, len(large) + 1)
        self.set_of = set_of
        self.rows = aligned_zeros((self.n_tiles, len(large) + 1, 64), np.uint8)
        self.reach = aligned_zeros((self.n_tiles // TILE + 1, len(large) + 1, 64), np.uint8)
        self.kept = aligned_zeros((self.n_tiles, 1 + out_of_bag * cells.n_trees, 64), np.uint8)
        run_chunks(self._fill, cells.n_trees, max(2**22 // cells.n_reference, 1))

    def _fill(self, Py_ssize_t start, Py_ssize_t stop):
        cdef Cells cells = self.cells
        cdef Py_ssize_t tree, cell, at
        cdef int32_t row
        with nogil:
            for tree in range(start, stop):
                for cell in range(cells.first[tree] + 1, cells.first[tree + 1]):
                    if self.out_of_bag:
                        for at in range(cells.start[cell], cells.end[cell]):
                            _insert(self.kept, tree + 1, cells.members[at])
                    if self.set_of[cell]:
                        for at in range(cells.start[cell], cells.end[cell]):
                            row = cells.members[at]
                            _insert(self.rows, self.set_of[cell], row)
                            _insert(self.reach, self.set_of[cell], row // TILE)


cdef inline void _insert(uint8_t[:, :, ::1] table, Py_ssize_t which, size_t item) noexcept nogil:
    table[item // TILE, which, item % 64] |= 1 << (item % TILE // 64)


@cython.final
cdef class Row:
    """One query's counts: the scratch space of one thread."""

    def __init__(self, Tiles tiles):
        n_trees = tiles.cells.n_trees
        self.tiles, self.cells, self.kernel = tiles, tiles.cells, tiles.kernel
        self.small, self.sets, self.trees = np.zeros((3, n_trees + GROUP), np.int32)
        self.partial = aligned_zeros((tiles.n_tiles, TILE), np.int32)
        self.reached = np.zeros((n_trees + 1, tiles.n_tiles), np.uint8)
        self.peak, self.bound = aligned_zeros((2, tiles.reach.shape[0] * TILE), np.int32)
        self.counts, self.totals, self.zeros = aligned_zeros((3, TILE), np.int32)
        self.totals[:] = n_trees

    cdef void load(self, Py_ssize_t query) noexcept nogil:
        """Move on to `query`: count its small cells, and bound each tile."""
        cdef Py_ssize_t part
        self._clear()
        self.query = self.tiles.first_query + query
        self._list_cells()
        self._count_small()
        self._find_peaks()
        for part in range(self.tiles.reach.shape[0]):
            self.kernel.add_sets(
                &self.tiles.reach[part, 0, 0],
                &self.sets[0],
                self.n_sets,
                &self.peak[part * TILE],
                &self.bound[part * TILE],
            )
        if not self.tiles.first_query:
            self.bound[query // TILE] = <int32_t>self.cells.n_trees

    cdef void _list_cells(self) noexcept nogil:
        cdef Py_ssize_t tree, n_small = 0, n_sets = 0, n_trees = 0
        cdef const int32_t *first = &self.cells.first[0]
        cdef const int32_t *set_of = &self.tiles.set_of[0]
        cdef int32_t *small = &self.small[0]
        cdef int32_t *sets = &self.sets[0]
        cdef int32_t *trees = &self.trees[0]
        cdef int32_t cell
        for tree in range(self.cells.n_trees):
            cell = self.cells.blocks[tree // BLOCK, self.query, tree % BLOCK]
            small[n_trees], trees[n_trees] = cell, <int32_t>tree + 1
            n_trees += cell != first[tree]
            ISF_PREFETCH(set_of + cell)
            ISF_PREFETCH(&self.cells.start[cell])
        for tree in range(n_trees):
            cell = small[tree]
            small[n_small], sets[n_sets] = cell, set_of[cell]
            n_small += set_of[cell] == 0
            n_sets += set_of[cell] != 0
        self.n_small, self.n_sets, self.n_trees = n_small, _pad(sets, n_sets), _pad(trees, n_trees)

    cdef void _count_small(self) noexcept nogil:
        cdef const int32_t *members = &self.cells.members[0]
        cdef int32_t *partial = &self.partial[0, 0]
        cdef uint8_t *reached = &self.reached[0, 0]
        cdef Py_ssize_t i, at, start, end, count, n_tiles = self.tiles.n_tiles
        cdef uint32_t row
        self.n_members = 0
        for i in range(self.n_small):
            start, end = self.cells.start[self.small[i]], self.cells.end[self.small[i]]
            self.n_members += end - start
            for at in range(start, min(end, start + 128), 16):
                ISF_PREFETCH(members + at)
        for i in range(self.n_small):
            for at in range(self.cells.start[self.small[i]], self.cells.end[self.small[i]]):
                row = members[at]
                count = partial[row]
                partial[row] = <int32_t>count + 1
                # A running maximum would make each row of a tile wait for the one before it.
                reached[count * n_tiles + row // TILE] = 1

    cdef void _find_peaks(self) noexcept nogil:
        """Count the levels that each tile has `reached`, and clear them."""
        cdef uint8_t *level = &self.reached[0, 0]
        cdef int32_t *peak = &self.peak[0]
        cdef Py_ssize_t tile, n_tiles = self.tiles.n_tiles
        memset(peak, 0, n_tiles * sizeof(int32_t))
        while memchr(level, 1, n_tiles):
            for tile in range(n_tiles):
                peak[tile] += level[tile]
            memset(level, 0, n_tiles)
            level += n_tiles

    cdef void _clear(self) noexcept nogil:
        cdef const int32_t *members = &self.cells.members[0]
        cdef int32_t *partial = &self.partial[0, 0]
        cdef Py_ssize_t i, at
        if self.n_members < 32 * self.tiles.n_tiles:  # a tile is cleared in 32 stores
            for i in range(self.n_small):
                for at in range(self.cells.start[self.small[i]], self.cells.end[self.small[i]]):
                    partial[members[at]] = 0
        else:
            for i in range(self.tiles.n_tiles):
                if self.peak[i]:
                    memset(partial + i * TILE, 0, TILE * sizeof(int32_t))

    cdef int32_t finish(self, Py_ssize_t tile) noexcept nogil:
        """Set `counts` and `totals` to those of a tile, and return its highest count."""
        cdef int32_t peak = self.kernel.add_sets(
            &self.tiles.rows[tile, 0, 0],
            &self.sets[0],
            self.n_sets,
            &self.partial[tile, 0] if self.peak[tile] else &self.zeros[0],
            &self.counts[0],
        )
        if self.tiles.out_of_bag:
            self.kernel.add_sets(
                &self.tiles.kept[tile, 0, 0],
                &self.trees[0],
                self.n_trees,
                &self.zeros[0],
                &self.totals[0],
            )
            # A row is itself, even if every tree leaves it out.
            if not self.tiles.first_query and self.query // TILE == tile:
                self.counts[self.query % TILE] = self.totals[self.query % TILE] = 1
        return peak

    cdef int shares(self, Py_ssize_t tile, float floor, float *out) noexcept nogil:
        """Write a tile's proximities, 0 below `floor`, and return how many: none if all are 0."""
        cdef int width = <int>min(<Py_ssize_t>TILE, self.tiles.cells.n_reference - tile * TILE)
        cdef float most = <float>self.bound[tile] / <float>self.tiles.cells.n_trees
        if most == 0 or (most < floor and not self.tiles.out_of_bag):
            return 0
        self.finish(tile)
        self.kernel.shares(&self.counts[0], &self.totals[0], width, floor, out)
        return width


cdef inline Py_ssize_t _pad(int32_t *sets, Py_ssize_t n) noexcept nogil:
    memset(sets + n, 0, GROUP * sizeof(int32_t))
    return (n + GROUP - 1) // GROUP * GROUP
