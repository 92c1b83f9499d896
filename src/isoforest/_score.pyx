"""Scores rows with whichever kernel is cheaper for the forest and the batch."""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.stdlib cimport free, malloc

import os

import numpy as np

from isoforest._native._cpu import kernel_level

from isoforest._native._layout cimport (
    ISF_BLOCK,
    ISF_WALK_GROUP,
    isf_score_of,
    isf_sliced_for,
    isf_walk,
    isf_walk_sum,
)
from isoforest._matrix cimport Matrix, address, checked_address, isf_single_row
from isoforest._native._nodes cimport Nodes

cdef object ndarray = np.ndarray
cdef object empty = np.empty
cdef object FLOAT64 = np.dtype(np.float64)

cdef enum:
    STACK_SLOTS = 512
    WALK_SLOTS = 1 << 15  # 256 kB of loaded rows
    WALK_ROWS = 2048
    MOST_SLICED = 2000  # splits of a tree, however large, in most forests

# Rough cycles, only to choose a kernel and a chunk size: the scores are the same either way.
cdef double STEP_COST = 3
cdef double[3] SPLIT_COST = [16, 9, 6]  # for a block, by instruction set
cdef double CHUNK_COST = 1e7
cdef double SUMS_ONLY = -1


@cython.binding(False)  # with the next line, makes a method cheaper to call
@cython.always_allow_keywords(False)
cdef class Kernel:
    """A forest laid out for scoring. `method` forces "walk" or, where it is usable, "sliced"."""

    def __cinit__(self, Nodes nodes not None, method=None):
        cdef int level = kernel_level()
        self.walk = WalkTables(nodes)
        self.run_sliced = isf_sliced_for(level)
        self.always_slice = method == "sliced"
        cdef int64_t group
        for group in range(self.walk.view.n_groups):
            self.walk_cost += STEP_COST * ISF_WALK_GROUP * (self.walk.view.height[group] + 1)
        cdef int64_t n_splits = min(nodes.n_splits, MOST_SLICED * nodes.n_trees)
        self.block_cost = (
            SPLIT_COST[level] * (n_splits + 20 * (nodes.n_trees + self.walk.view.n_axes))
        )
        if (method or os.environ.get("ISOFOREST_KERNEL")) == "walk":
            return
        if self.always_slice or self.block_cost < self.walk_cost * ISF_BLOCK:
            sliced = SlicedTables(self.walk)
            if sliced.usable:
                self.sliced = sliced

    cdef double row_cost(self, const isf_matrix* x) noexcept nogil:
        return self.walk_cost + self.walk.view.n_axes * (20 if x.indptr else 3)

    cdef int score(
        self, const isf_matrix* x, int64_t start, int64_t stop, double* out
    ) noexcept nogil:
        return self.run(x, start, stop, self.walk.view.typical, out)

    cdef int run(
        self, const isf_matrix* x, int64_t start, int64_t stop, double typical, double* out
    ) noexcept nogil:
        cdef int64_t middle = start  # rows before this are sliced, and the rest walked
        cdef int64_t ragged = (stop - start) % ISF_BLOCK
        if self.sliced is not None:
            middle = stop
            if ragged * self.row_cost(x) < self.block_cost and not self.always_slice:
                middle -= ragged
        if middle > start and self.run_sliced(&self.sliced.view, x, start, middle, typical, out):
            return -1
        return walk_rows(&self.walk.view, x, middle, stop, typical, out + (middle - start))

    def chunk_rows(self, Matrix X not None):
        """Return how many rows of `X` take some milliseconds."""
        cdef double cost = self.row_cost(&X.view)
        if self.sliced is not None:
            cost = self.block_cost / ISF_BLOCK + 100
            cost += 0 if X.view.indptr else 3 * self.walk.view.n_axes
        return max(<int64_t>(CHUNK_COST / cost) // WALK_ROWS, 1) * (
            WALK_ROWS if cost * WALK_ROWS < 30 * CHUNK_COST else ISF_BLOCK
        )

    def fill(self, Matrix X not None, out, bint as_scores, int64_t start, int64_t stop):
        """Write scores, or else summed fixed-point path lengths, to `out[start:stop]`."""
        X.check_rows(start, stop, self.walk.view.features.n_columns)
        cdef double* to = <double*>checked_address(out, FLOAT64, (X.view.n_rows,), "out")
        cdef double typical = self.walk.view.typical if as_scores else SUMS_ONLY
        cdef int failed
        with nogil:
            failed = self.run(&X.view, start, stop, typical, to + start)
        if failed:
            raise MemoryError

    def score_small(self, Matrix matrix not None):
        """Return the scores of a batch too small to be worth a thread, or None for any other."""
        cdef int64_t n_rows = matrix.view.n_rows
        if n_rows * self.row_cost(&matrix.view) > CHUNK_COST / 100:
            return None
        matrix.check_rows(0, n_rows, self.walk.view.features.n_columns)
        out = empty(n_rows)
        if self.score(&matrix.view, 0, n_rows, <double*>address(out)):
            raise MemoryError
        return out

    def score_of(self, double total):
        """Return the score of a row whose fixed-point path lengths add up to `total`."""
        return isf_score_of(total, self.walk.view.typical)

    def score_one(self, row):
        """Return the score of one row, a sequence of numbers. Keeps the GIL, being so short."""
        return isf_score_of(self.sum_of(row), self.walk.view.typical)

    def sum_one(self, row):
        """Return the sum of the values of one row's leaves."""
        return self.sum_of(row)

    cdef double sum_of(self, row) except? -1:
        if type(row) is not ndarray or row.dtype is not FLOAT64:
            row = np.asarray(row).astype(FLOAT64, casting="unsafe")
        cdef isf_matrix x = isf_single_row(NULL, self.walk.view.features.n_columns)
        cdef Py_buffer buffer
        cdef double total
        PyObject_GetBuffer(row, &buffer, PyBUF_STRIDES)
        try:
            if buffer.ndim != 1 or buffer.shape[0] != x.n_columns:
                raise ValueError(f"expected a row of {x.n_columns} values, not shape {row.shape}")
            x.data, x.column_stride = <const char*>buffer.buf, buffer.strides[0]
            if walk_rows(&self.walk.view, &x, 0, 1, SUMS_ONLY, &total):
                raise MemoryError
        finally:
            PyBuffer_Release(&buffer)
        return total


cdef int walk_rows(
    const isf_walk* walk, const isf_matrix* x, int64_t start, int64_t stop, double typical,
    double* out,
) noexcept nogil:
    cdef int64_t width = max(2 * walk.n_axes, 1)
    cdef int64_t r, n = min(stop - start, <int64_t>WALK_ROWS, max(WALK_SLOTS // width, 1))
    cdef int64_t[WALK_ROWS] sums
    cdef double[STACK_SLOTS] few
    cdef double* slots = few
    if n * width > STACK_SLOTS:
        slots = <double*>malloc(n * width * sizeof(double))
        if not slots:
            return -1
    while start < stop:
        n = min(n, stop - start)
        isf_walk_sum(walk, x, start, n, slots, sums)
        for r in range(n):
            out[r] = isf_score_of(sums[r], typical) if typical >= 0 else sums[r]
        start += n
        out += n
    if slots != &few[0]:
        free(slots)
    return 0
