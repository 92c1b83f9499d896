"""What is made of whole rows of the proximity matrix: the matrix, sums, and nearest neighbours."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from isoforest._native._proximity_rows cimport TILE, Row, Tiles

import numpy as np

ctypedef fused index_t:
    int32_t
    int64_t


def dense(Tiles tiles, const Py_ssize_t[::1] queries, float floor, float[:, ::1] out):
    """Write each query's proximities to its own row of `out`, which must be zero."""
    cdef Row row = Row(tiles)
    cdef Py_ssize_t i, tile
    with nogil:
        for i in range(queries.shape[0]):
            row.load(queries[i])
            for tile in range(tiles.n_tiles):
                row.shares(tile, floor, &out[queries[i], tile * TILE])


def count_nonzero(Tiles tiles, const Py_ssize_t[::1] queries, float floor):
    """Return how many entries `sparse` would write for each query."""
    cdef Row row = Row(tiles)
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
    cdef Row row = Row(tiles)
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
    cdef Row row = Row(tiles)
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
    cdef Row row = Row(tiles)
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
