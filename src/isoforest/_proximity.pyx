"""Whole rows of the proximity matrix, one at a time and a tile of 512 columns at a time.

c(i, k) is the number of trees in which rows i and k share a leaf. A small cell adds to it from
its list of members. A large one is kept as a set of bits in each tile, and adds only to the tiles
that are asked for. Before that, each tile gets an upper bound on its counts, so that most tiles
can be passed over where only the closest rows matter.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from isoforest._proximity_cells cimport BLOCK, Cells

import numpy as np

from isoforest._cpu import kernel_level
from isoforest._proximity_cells import aligned_zeros
from isoforest._threads import run_chunks

cdef extern from "isoforest/leaf_tiles.h" nogil:
    enum:
        TILE "ISF_TILE"
        GROUP "ISF_GROUP"

    void ISF_PREFETCH(const void *)

    ctypedef struct isf_tile_kernel:
        int32_t (*add_sets)(
            const uint8_t *, const int32_t *, int64_t, const int32_t *, int32_t *
        ) noexcept nogil
        int (*select)(const int32_t *, int32_t, int32_t *) noexcept nogil
        uint64_t (*squares)(const int32_t *) noexcept nogil
        void (*shares)(const int32_t *, const int32_t *, int, float, float *) noexcept nogil

    const isf_tile_kernel isf_tile_kernels[]

ctypedef fused index_t:
    int32_t
    int64_t

TILE_ROWS = TILE


def large_cells(Cells cells, sizes):
    """Return the cells that average over one row a tile, up to 16 bytes of sets per leaf id."""
    large = np.flatnonzero(sizes > max(cells.n_reference // TILE, 8))
    return np.sort(large[np.argsort(-sizes[large], kind="stable")[: 128 * cells.n_trees]])


@cython.final
cdef class Tiles:
    """The large cells of an index as sets of bits. Set 0 of each table is empty.

    The queries are the index's new rows, or else all its rows. With `out_of_bag`, a count is taken
    as a share of the trees that leave out neither row, and not of all trees.
    """

    cdef Cells cells
    cdef const isf_tile_kernel *kernel
    cdef readonly Py_ssize_t n_queries
    cdef Py_ssize_t first_query, n_tiles
    cdef bint out_of_bag
    cdef int32_t[::1] set_of  # (n_cells,): each cell's set, or 0 for a small cell
    cdef uint8_t[:, :, ::1] rows  # (n_tiles, n_sets, 64): the rows of each large cell
    cdef uint8_t[:, :, ::1] reach  # (n_tiles / TILE, n_sets, 64): the tiles it has rows in
    cdef uint8_t[:, :, ::1] kept  # (n_tiles, 1 + n_trees, 64): the rows each tree leaves in

    def __init__(self, Cells cells, bint out_of_bag=False):
        cdef int level = kernel_level()
        self.cells, self.kernel, self.out_of_bag = cells, &isf_tile_kernels[level], out_of_bag
        self.first_query = cells.n_reference % cells.n_rows
        self.n_queries = cells.n_rows - self.first_query
        self.n_tiles = (cells.n_reference + TILE - 1) // TILE
        large = large_cells(cells, cells.sizes())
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
cdef class _Row:
    """One query's counts: the scratch space of one thread."""

    cdef Tiles tiles
    cdef Cells cells
    cdef const isf_tile_kernel *kernel
    cdef Py_ssize_t query  # its row in the index
    # Its small cells; its large ones and its trees, as sets padded to whole groups.
    cdef int32_t[::1] small, sets, trees
    cdef Py_ssize_t n_small, n_sets, n_trees
    cdef Py_ssize_t n_members  # of its small cells
    cdef int32_t[:, ::1] partial  # (n_tiles, TILE): the counts from its small cells
    cdef int32_t[::1] peak  # the highest of those in each tile
    cdef int32_t[::1] bound  # no complete count in a tile is higher
    # (TILE,) each: the latest tile's complete counts, and how many trees each is out of.
    cdef int32_t[::1] counts, totals, zeros

    def __init__(self, Tiles tiles):
        n_trees = tiles.cells.n_trees
        self.tiles, self.cells, self.kernel = tiles, tiles.cells, tiles.kernel
        self.small, self.sets, self.trees = np.zeros((3, n_trees + GROUP), np.int32)
        self.partial = aligned_zeros((tiles.n_tiles, TILE), np.int32)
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
        cdef int32_t *peak = &self.peak[0]
        cdef Py_ssize_t i, at, start, end
        cdef uint32_t row
        cdef int32_t count
        self.n_members = 0
        for i in range(self.n_small):
            start, end = self.cells.start[self.small[i]], self.cells.end[self.small[i]]
            self.n_members += end - start
            ISF_PREFETCH(members + start)
        for i in range(self.n_small):
            for at in range(self.cells.start[self.small[i]], self.cells.end[self.small[i]]):
                row = members[at]
                count = partial[row] + 1
                partial[row] = count
                peak[row // TILE] = max(peak[row // TILE], count)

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
        memset(&self.peak[0], 0, self.tiles.n_tiles * sizeof(int32_t))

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


def dense(Tiles tiles, const Py_ssize_t[::1] queries, float floor, float[:, ::1] out):
    """Write each query's proximities to its own row of `out`, which must be zero."""
    cdef _Row row = _Row(tiles)
    cdef Py_ssize_t i, tile
    with nogil:
        for i in range(queries.shape[0]):
            row.load(queries[i])
            for tile in range(tiles.n_tiles):
                row.shares(tile, floor, &out[queries[i], tile * TILE])


def count_nonzero(Tiles tiles, const Py_ssize_t[::1] queries, float floor):
    """Return how many entries `sparse` would write for each query."""
    cdef _Row row = _Row(tiles)
    cdef int64_t[::1] out = np.empty(queries.shape[0], np.int64)
    cdef float shares[TILE]
    cdef Py_ssize_t i, tile
    cdef int k, count
    with nogil:
        for i in range(queries.shape[0]):
            row.load(queries[i])
            count = 0
            for tile in range(tiles.n_tiles):
                for k in range(row.shares(tile, floor, shares)):
                    count += shares[k] > 0
            out[i] = count
    return np.asarray(out)


def sparse(
    Tiles tiles,
    const Py_ssize_t[::1] queries,
    float floor,
    const Py_ssize_t[::1] names,
    const index_t[::1] starts,
    index_t[::1] columns,
    float[::1] values,
):
    """Write each query's nonzero proximities from `starts[query]` on, with their rows' `names`."""
    cdef _Row row = _Row(tiles)
    cdef float shares[TILE]
    cdef int32_t found[TILE]
    cdef Py_ssize_t i, tile, at
    cdef int k
    with nogil:
        for i in range(queries.shape[0]):
            row.load(queries[i])
            at = starts[queries[i]]
            for tile in range(tiles.n_tiles):
                if not row.shares(tile, floor, shares):
                    continue
                for k in range(row.kernel.select(&row.counts[0], 1, found)):
                    if shares[found[k]] > 0:
                        columns[at] = <index_t>names[tile * TILE + found[k]]
                        values[at] = shares[found[k]]
                        at += 1


def squares(Tiles tiles, const Py_ssize_t[::1] queries):
    """Return each query's sum of squared proximities."""
    cdef _Row row = _Row(tiles)
    cdef Py_ssize_t i, tile, k, total, n_trees = tiles.cells.n_trees
    cdef double[::1] out = np.zeros(queries.shape[0])
    # The squared counts for each denominator. As integers, they add up alike in any order.
    cdef uint64_t[::1] sums = np.zeros(n_trees + 1, np.uint64)
    cdef const int32_t *counts
    with nogil:
        for i in range(queries.shape[0]):
            row.load(queries[i])
            for tile in range(tiles.n_tiles):
                if not row.bound[tile]:
                    continue
                row.finish(tile)
                counts = &row.counts[0]
                if not tiles.out_of_bag:
                    sums[n_trees] += row.kernel.squares(counts)
                    continue
                for k in range(TILE):
                    sums[row.totals[k]] += <uint64_t>counts[k] * <uint64_t>counts[k]
            for total in range(1 if tiles.out_of_bag else n_trees, n_trees + 1):
                out[i] += sums[total] / <double>(total * total)
                sums[total] = 0
    return np.asarray(out)


def nearest(
    Tiles tiles,
    const Py_ssize_t[::1] queries,
    const Py_ssize_t[::1] names,
    const Py_ssize_t[::1] lowest,
    int64_t[:, ::1] indices,
    double[:, ::1] proximities,
):
    """Write each query's closest other rows, the closest first and among equals the lowest name.

    `names` has the caller's number for each row of the index, and `lowest` the least of them in
    each tile. A query's results go to the row of the outputs that its name gives.
    """
    cdef _Row row = _Row(tiles)
    cdef Py_ssize_t i, j, tile, own, k = indices.shape[1], n_trees = tiles.cells.n_trees
    cdef int32_t[::1] order = np.empty(tiles.n_tiles, np.int32)
    cdef int32_t[::1] places = np.empty(n_trees + 2, np.int32)
    cdef int64_t[::1] best = np.empty(k, np.int64)  # a heap of keys with the worst on top
    cdef int32_t found[TILE]
    cdef int32_t bound, floor
    cdef int at
    cdef Py_ssize_t other
    cdef int64_t key
    with nogil:
        for i in range(queries.shape[0]):
            row.load(queries[i])
            _order_by_bound(&row.bound[0], order, places)
            best[:] = 0
            for j in range(tiles.n_tiles):
                tile = order[j]
                bound = row.bound[tile]
                if bound < best[0] >> 32:
                    break
                if _key(bound, lowest[tile]) < best[0]:
                    continue
                floor = row.finish(tile)
                if _key(floor, lowest[tile]) < best[0]:
                    continue
                # Lowering the floor by steps spares the heap most of the first tile.
                while j == 0 and floor and row.kernel.select(&row.counts[0], floor, found) <= k:
                    floor = floor * 3 // 4
                floor = floor if j == 0 else <int32_t>(best[0] >> 32)
                for at in range(row.kernel.select(&row.counts[0], floor, found)):
                    other = tile * TILE + found[at]
                    if other < tiles.cells.n_reference and other != row.query:
                        key = _key(row.counts[found[at]], names[other])
                        if key > best[0]:
                            _replace_worst(&best[0], k, key)
            own = names[row.query]
            for j in range(k - 1, -1, -1):
                indices[own, j] = <uint32_t>~best[0]
                proximities[own, j] = (best[0] >> 32) / <double>n_trees
                _replace_worst(&best[0], j, best[j])


cdef inline int64_t _key(int64_t count, Py_ssize_t name) noexcept nogil:
    """Return a positive number that is higher for a better neighbour."""
    return count << 32 | <uint32_t>~name


cdef inline void _replace_worst(int64_t *heap, Py_ssize_t size, int64_t key) noexcept nogil:
    cdef Py_ssize_t at = 0, child = 1
    while child < size:
        child += child + 1 < size and heap[child + 1] < heap[child]
        if key <= heap[child]:
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = key


cdef void _order_by_bound(
    const int32_t *bound, int32_t[::1] order, int32_t[::1] places
) noexcept nogil:
    """List the tiles from the highest bound down, by a counting sort."""
    cdef Py_ssize_t tile, level
    places[:] = 0
    for tile in range(order.shape[0]):
        places[bound[tile]] += 1
    for level in range(places.shape[0] - 2, -1, -1):
        places[level] += places[level + 1]
    for tile in range(order.shape[0] - 1, -1, -1):
        places[bound[tile]] -= 1
        order[places[bound[tile]]] = <int32_t>tile
