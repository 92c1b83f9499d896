cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from isoforest._native._proximity_cells cimport Cells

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


@cython.final
cdef class Tiles:
    cdef Cells cells
    cdef const isf_tile_kernel *kernel
    cdef readonly Py_ssize_t n_queries
    cdef Py_ssize_t first_query, n_tiles
    cdef bint out_of_bag
    cdef int32_t[::1] set_of  # (n_cells,): each cell's set, or 0 for a small cell
    cdef uint8_t[:, :, ::1] rows  # (n_tiles, n_sets, 64): the rows of each large cell
    cdef uint8_t[:, :, ::1] reach  # (n_tiles / TILE, n_sets, 64): the tiles it has rows in
    cdef uint8_t[:, :, ::1] kept  # (n_tiles, 1 + n_trees, 64): the rows each tree leaves in


@cython.final
cdef class Row:
    cdef Tiles tiles
    cdef Cells cells
    cdef const isf_tile_kernel *kernel
    cdef Py_ssize_t query  # its row in the index
    # Its small cells; its large ones and its trees, as sets padded to whole groups.
    cdef int32_t[::1] small, sets, trees
    cdef Py_ssize_t n_small, n_sets, n_trees
    cdef Py_ssize_t n_members  # of its small cells
    cdef int32_t[:, ::1] partial  # (n_tiles, TILE): the counts from its small cells
    cdef uint8_t[:, ::1] reached  # (n_trees + 1, n_tiles): 1 where such a count rose above a level
    cdef int32_t[::1] peak  # the highest of those counts in each tile
    cdef int32_t[::1] bound  # no complete count in a tile is higher
    # (TILE,) each: the latest tile's complete counts, and how many trees each is out of.
    cdef int32_t[::1] counts, totals, zeros

    cdef void load(self, Py_ssize_t query) noexcept nogil
    cdef int32_t finish(self, Py_ssize_t tile) noexcept nogil
    cdef int shares(self, Py_ssize_t tile, float floor, float *out) noexcept nogil
    cdef void _list_cells(self) noexcept nogil
    cdef void _count_small(self) noexcept nogil
    cdef void _find_peaks(self) noexcept nogil
    cdef void _clear(self) noexcept nogil
