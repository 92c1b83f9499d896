"""Sums over the rows that share leaves, in time that does not depend on the leaves' size.

c(i, k) is the number of trees in which rows i and k share a leaf; leaf_pairs.h has the method.
The index must have no rows left out.
"""

from libc.stdint cimport int32_t, int64_t

from isoforest._native._proximity_cells cimport AHEAD, BLOCK, PREFETCH, Cells

import numpy as np

from isoforest._native._cpu import kernel_level
from isoforest._native._proximity_cells import aligned_zeros
from isoforest._threads import run_chunks, thread_count

cdef extern from "isoforest/leaf_pairs.h" nogil:
    enum:
        ISF_VECTORS

    ctypedef struct isf_pass:
        const int32_t *block
        int width
        int32_t low, high, most_cells
        const int32_t *members
        const int64_t *start
        const int64_t *end
        int32_t first, last

    ctypedef struct isf_pair_kernel:
        void (*count)(const isf_pass *, int, int32_t *, int64_t *) noexcept nogil
        void (*weigh)(const isf_pass *, const double *, double *, double *) noexcept nogil

    const isf_pair_kernel isf_pair_kernels[]

VECTORS = ISF_VECTORS


def count_passes(Py_ssize_t n_trees):
    """Return how many times `squares` and `weigh_squares` go through the rows."""
    return sum(range(n_trees, 0, -BLOCK))


def squares(Cells cells, n_jobs=None):
    """Return the sum of c(i, k)^2 over reference rows k, for the new rows i, or all if none."""
    cdef int level = kernel_level()
    cdef bint for_new = cells.n_reference < cells.n_rows

    def work(Py_ssize_t block, Py_ssize_t start, Py_ssize_t stop):
        cdef isf_pass step = _pass(cells, block, start, stop)
        cdef int32_t[::1] tally = np.zeros(step.high, np.int32)
        cdef int64_t[::1] out = np.zeros(cells.n_rows, np.int64)
        with nogil:
            isf_pair_kernels[level].count(&step, for_new, &tally[0], &out[0])
        return np.asarray(out)

    return _sum_passes(cells, work, n_jobs)[cells.n_reference if for_new else 0 :]


def weigh_squares(Cells cells, vectors, n_jobs=None):
    """Return the sum of c(i, k)^2 vectors[k] over all rows k. `vectors` has VECTORS columns."""
    cdef int level = kernel_level()
    cdef double[:, ::1] weights = aligned_zeros((cells.n_rows, ISF_VECTORS), np.float64)
    np.copyto(np.asarray(weights), vectors)

    def work(Py_ssize_t block, Py_ssize_t start, Py_ssize_t stop):
        cdef isf_pass step = _pass(cells, block, start, stop)
        cdef double[:, ::1] tally = aligned_zeros((step.high, ISF_VECTORS), np.float64)
        cdef double[:, ::1] out = aligned_zeros((cells.n_rows, ISF_VECTORS), np.float64)
        with nogil:
            isf_pair_kernels[level].weigh(&step, &weights[0, 0], &tally[0, 0], &out[0, 0])
        return np.asarray(out)

    return _sum_passes(cells, work, n_jobs)


def weigh(Cells cells, vectors, n_jobs=None):
    """Return the sum of c(i, k) vectors[k] over reference rows k, for every row i."""
    cdef double[:, ::1] weights = aligned_zeros((cells.n_rows, ISF_VECTORS), np.float64)
    np.copyto(np.asarray(weights)[: cells.n_reference], vectors)

    def work(Py_ssize_t start, Py_ssize_t stop):
        cdef double[:, ::1] out = aligned_zeros((cells.n_rows, ISF_VECTORS), np.float64)
        cdef const int32_t *members = &cells.members[0]
        cdef const double *given = &weights[0, 0]
        cdef double *sums = &out[0, 0]
        cdef double[ISF_VECTORS] total
        cdef int64_t cell, at, v
        with nogil:
            for cell in range(cells.first[start], cells.first[stop]):
                for v in range(ISF_VECTORS):
                    total[v] = 0
                for at in range(cells.start[cell], cells.end[cell]):
                    PREFETCH(given + <int64_t>members[at + AHEAD] * ISF_VECTORS)
                    for v in range(ISF_VECTORS):
                        total[v] += given[<int64_t>members[at] * ISF_VECTORS + v]
                for at in range(cells.start[cell], cells.start[cell + 1]):
                    PREFETCH(sums + <int64_t>members[at + AHEAD] * ISF_VECTORS)
                    for v in range(ISF_VECTORS):
                        sums[<int64_t>members[at] * ISF_VECTORS + v] += total[v]
        return np.asarray(out)

    step = max(2**22 // cells.n_rows, BLOCK)
    jobs = [(at, min(at + step, cells.n_trees)) for at in range(0, cells.n_trees, step)]
    return _add_in_order(work, jobs, n_jobs)


cdef isf_pass _pass(Cells cells, Py_ssize_t block, Py_ssize_t start, Py_ssize_t stop):
    """Describe the pairs of the trees start .. stop - 1 with those of `block`."""
    cdef Py_ssize_t tree = block * BLOCK, width = min(<Py_ssize_t>BLOCK, cells.n_trees - tree)
    return isf_pass(
        block=&cells.blocks[block, 0, 0],
        width=<int>width,
        low=cells.first[tree],
        high=cells.first[tree + width],
        most_cells=np.diff(cells.first[tree : tree + width + 1]).max(),
        members=&cells.members[0],
        start=&cells.start[0],
        end=&cells.end[0],
        first=cells.first[start],
        last=cells.first[stop],
    )


def _sum_passes(Cells cells, work, n_jobs):
    """Add up `work(block, start, stop)` over all pairs of trees, taking each pair in one order."""
    step = max(2**22 // cells.n_rows, 1)  # trees in a job
    within, across = [], []
    for block in range(cells.blocks.shape[0]):
        later = min((block + 1) * BLOCK, cells.n_trees)
        for jobs, start, stop in (within, block * BLOCK, later), (across, later, cells.n_trees):
            jobs.extend([(block, at, min(at + step, stop)) for at in range(start, stop, step)])
    return _add_in_order(work, within, n_jobs) + 2 * _add_in_order(work, across, n_jobs)


def _add_in_order(work, jobs, n_jobs):
    """Sum `work(*job)` with few results held at once, and the same rounding for any `n_jobs`."""
    total, size = 0, 2 * thread_count(n_jobs)
    for at in range(0, len(jobs), size):
        wave = jobs[at : at + size]
        for part in run_chunks(lambda i, _: work(*wave[i]), len(wave), 1, n_jobs):
            total += part
    return total
