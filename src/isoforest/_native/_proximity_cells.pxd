from libc.stdint cimport int32_t, int64_t

cdef extern from "isoforest/leaf_cells.h":
    void PREFETCH "ISF_PREFETCH_L1"(const void *) nogil

    enum:
        BLOCK "ISF_BLOCK"
        AHEAD "ISF_AHEAD"


cdef class Cells:
    cdef readonly Py_ssize_t n_rows
    cdef readonly Py_ssize_t n_reference  # the first rows; those after them are new rows
    cdef readonly Py_ssize_t n_trees
    cdef readonly Py_ssize_t n_cells
    # (n_blocks, n_rows, BLOCK): the cell of row i in tree t is [t // BLOCK, i, t % BLOCK].
    cdef int32_t[:, :, ::1] blocks
    # (n_trees + 1,): each tree's first cell. That one is for the rows left out of the tree, and
    # makes no rows close.
    cdef int32_t[::1] first
    cdef int32_t[::1] members  # (n_trees * n_rows + AHEAD,): the rows of each cell, ascending
    cdef int64_t[::1] start  # (n_cells + 1,): where each cell's rows begin in `members`
    cdef int64_t[::1] end  # (n_cells,): where its reference rows end, and its new rows begin

    cdef void _write_block(self, Py_ssize_t block) noexcept nogil
    cdef void _list_members(self, Py_ssize_t tree, int32_t[::1] column) noexcept nogil
