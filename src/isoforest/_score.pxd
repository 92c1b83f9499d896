# Scoring a forest from another extension, without the GIL. `Forest.kernel` is a `Kernel`.

from libc.stdint cimport int64_t

from isoforest._native._layout cimport SlicedTables, WalkTables, isf_sliced_kernel
from isoforest._matrix cimport isf_matrix


cdef class Kernel:
    cdef readonly WalkTables walk
    cdef SlicedTables sliced  # None if the walk always wins
    cdef isf_sliced_kernel* run_sliced
    cdef double walk_cost, block_cost  # estimated cycles to walk a row, and to slice a block
    cdef bint always_slice

    # Writes the anomaly scores of rows start to stop of `x` to out[0 : stop - start]. `x` must
    # have the forest's number of columns. Returns 0, or -1 if memory ran out. Thread-safe.
    cdef int score(
        self, const isf_matrix* x, int64_t start, int64_t stop, double* out
    ) noexcept nogil

    cdef int run(
        self, const isf_matrix* x, int64_t start, int64_t stop, double typical, double* out
    ) noexcept nogil
    cdef double sum_of(self, row) except? -1
    cdef double row_cost(self, const isf_matrix* x) noexcept nogil
