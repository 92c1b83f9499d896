from libc.stdint cimport int32_t, int64_t, uint8_t

from isoforest._matrix cimport Features


cdef class Nodes:
    cdef Features features
    cdef int64_t n_trees, n_nodes
    cdef int64_t n_splits  # that decide
    # Forest's arrays, explained there.
    cdef const int64_t* tree_start
    cdef const int32_t* feature
    cdef const double* cut
    cdef const int32_t* left
    cdef const uint8_t* nan_right
    cdef const int32_t* count
    # Derived from them.
    cdef int32_t* depth  # [n_nodes] -1 for a node that nothing leads to
    cdef int64_t* value  # [n_nodes] depth + c(count) in fixed point, unless verdicts have set it
    cdef uint8_t* decides  # [n_nodes] 1 for a split below which some value differs from its own
    cdef int32_t* height  # [n_trees]
    cdef readonly double typical  # n_trees * c(n_samples), in fixed point
    cdef readonly double unit  # what a path length of 1 in every tree adds up to
    cdef readonly object depths, values, heights  # the arrays behind the pointers above
    cdef object deciding
    cdef object arrays

    cdef double measure_tree(self, int64_t tree, const int64_t* given) except -1
    cdef void find_deciding(self, int64_t tree) noexcept
