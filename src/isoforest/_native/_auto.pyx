"""AutoDetector's loops over rows. The arithmetic is in the auto*.h headers."""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport INT32_MAX, int16_t, int32_t, int64_t, uint8_t
from libc.stdlib cimport abs

from isoforest._matrix cimport Matrix, address, isf_matrix, isf_single_row

import numpy as np

from isoforest._native._cpu import kernel_level

cdef extern from "isoforest/auto_batch.h" nogil:
    enum:
        ISF_AUTO_SET_SIZE
        ISF_AUTO_MOST_SETS
        ISF_AUTO_GRID
        ISF_AUTO_GRID_EDGE
        ISF_AUTO_LEVEL
        ISF_AUTO_MIDDLE
        ISF_AUTO_CUTS
        ISF_AUTO_CELLS
        ISF_AUTO_TERMS
        ISF_AUTO_BLOCK
        ISF_AUTO_WORD

    ctypedef struct isf_auto:
        size_t n_features, n_sets, n_ferns, n_groups
        const double *centre
        const double *spread
        const double *skew
        const int16_t *anchors
        const int32_t *step
        const int32_t *fern_columns
        const uint8_t *fern_cuts
        const uint8_t *fern_rarities
        const double *scales
        const float *limits
        const float *slopes
        const float *blank_points
        const int32_t *terms
        const float *weights
        const float *tolerances
        const float *group_centres
        const float *group_weights
        const double *group_scores

    ctypedef enum isf_auto_task:
        ISF_AUTO_SCORE
        ISF_AUTO_EXPLAIN
        ISF_AUTO_GROUP
        ISF_AUTO_ISOLATION

    ctypedef struct isf_auto_job:
        const isf_auto *model
        const uint8_t *anchor_levels
        const isf_matrix *x
        int64_t start, stop
        isf_auto_task task
        char *work
        double *out

    void (*isf_auto_kernels[3])(const isf_auto_job *) noexcept nogil
    size_t isf_auto_work_size(size_t d, int64_t n_rows)
    void isf_auto_squash_row(
        const double *row, const double *centre, const double *spread, const double *skew,
        size_t d, float *out
    )
    uint8_t isf_auto_level(float value)

cdef extern from "isoforest/exact_math.h" nogil:
    double isf_log(double x)

SET_SIZE, MOST_SETS, TERMS = ISF_AUTO_SET_SIZE, ISF_AUTO_MOST_SETS, ISF_AUTO_TERMS
GRID, GRID_EDGE, LEVEL, MIDDLE = ISF_AUTO_GRID, ISF_AUTO_GRID_EDGE, ISF_AUTO_LEVEL, ISF_AUTO_MIDDLE
CUTS, CELLS, BLOCK, WORD = ISF_AUTO_CUTS, ISF_AUTO_CELLS, ISF_AUTO_BLOCK, ISF_AUTO_WORD
SCORE, EXPLAIN = ISF_AUTO_SCORE, ISF_AUTO_EXPLAIN
GROUP, ISOLATION = ISF_AUTO_GROUP, ISF_AUTO_ISOLATION

cdef object ndarray = np.ndarray
cdef object empty = np.empty
cdef object FLOAT64 = np.dtype(np.float64)


cdef class Kernel:
    """Runs a model. It trusts the arrays, which `AutoModel` has checked and never changes."""

    cdef isf_auto model
    cdef const uint8_t *anchor_levels
    cdef tuple arrays  # keeps the memory that those point to
    cdef int row_level  # single rows have no time to look the instruction set up

    def __cinit__(self, dict arrays, anchor_levels):
        self.arrays = arrays, anchor_levels
        self.row_level = kernel_level()
        if anchor_levels is not None:
            self.anchor_levels = <const uint8_t *>address(anchor_levels)
        self.model.n_features, _, self.model.n_sets = arrays["anchors"].shape
        self.model.n_ferns = len(arrays["fern_cuts"])
        self.model.n_groups = len(arrays["group_scores"])
        self.model.centre = <const double *>address(arrays["centre"])
        self.model.spread = <const double *>address(arrays["spread"])
        self.model.skew = <const double *>address(arrays["skew"])
        self.model.anchors = <const int16_t *>address(arrays["anchors"])
        self.model.step = <const int32_t *>address(arrays["step"])
        self.model.fern_columns = <const int32_t *>address(arrays["fern_columns"])
        self.model.fern_cuts = <const uint8_t *>address(arrays["fern_cuts"])
        self.model.fern_rarities = <const uint8_t *>address(arrays["fern_rarities"])
        self.model.scales = <const double *>address(arrays["scales"])
        self.model.limits = <const float *>address(arrays["limits"])
        self.model.slopes = <const float *>address(arrays["slopes"])
        self.model.blank_points = <const float *>address(arrays["blank_points"])
        self.model.terms = <const int32_t *>address(arrays["terms"])
        self.model.weights = <const float *>address(arrays["weights"])
        self.model.tolerances = <const float *>address(arrays["tolerances"])
        self.model.group_centres = <const float *>address(arrays["group_centres"])
        self.model.group_weights = <const float *>address(arrays["group_weights"])
        self.model.group_scores = <const double *>address(arrays["group_scores"])

    def run(self, Matrix X not None, int64_t start, int64_t stop, isf_auto_task task, out):
        """Do `task` for rows `start` to `stop`, writing those rows of the float64 `out`."""
        cdef double[::1] flat = out.reshape(-1)
        cdef int64_t width = self.model.n_features if task == ISF_AUTO_EXPLAIN else 1
        if flat.shape[0] != X.view.n_rows * width:
            raise ValueError("the output does not match the rows")
        X.check_rows(start, stop, self.model.n_features)
        cdef int level = kernel_level()
        cdef isf_auto_job job = self.job(&X.view, start, stop, task, &flat[0])
        with nogil:
            isf_auto_kernels[level](&job)
        PyMem_Free(job.work)

    def score_one(self, row):
        """Return the score of one row, a sequence of numbers."""
        cdef double score
        self.run_one(row, ISF_AUTO_SCORE, &score)
        return score

    def explain_one(self, row):
        """Return each feature's share of one row's score."""
        out = empty(self.model.n_features)
        self.run_one(row, ISF_AUTO_EXPLAIN, <double *>address(out))
        return out

    cdef int run_one(self, row, isf_auto_task task, double *out) except -1:
        """Keeps the GIL, being so short."""
        if type(row) is not ndarray or row.dtype is not FLOAT64:
            row = np.asarray(row).astype(FLOAT64, casting="unsafe")
        cdef isf_matrix x = isf_single_row(NULL, self.model.n_features)
        cdef isf_auto_job job
        cdef Py_buffer buffer
        PyObject_GetBuffer(row, &buffer, PyBUF_STRIDES)
        try:
            if buffer.ndim != 1 or buffer.shape[0] != x.n_columns:
                raise ValueError(f"expected a row of {x.n_columns} values, not shape {row.shape}")
            x.data, x.column_stride = <const char *>buffer.buf, buffer.strides[0]
            job = self.job(&x, 0, 1, task, out)
            isf_auto_kernels[self.row_level](&job)
            PyMem_Free(job.work)
        finally:
            PyBuffer_Release(&buffer)
        return 0

    cdef isf_auto_job job(
        self, const isf_matrix *x, int64_t start, int64_t stop, isf_auto_task task, double *out
    ) except *:
        """Return a job whose `work` the caller must free."""
        cdef char *work = <char *>PyMem_Malloc(
            isf_auto_work_size(self.model.n_features, stop - start)
        )
        if not work:
            raise MemoryError
        return isf_auto_job(&self.model, self.anchor_levels, x, start, stop, task, work, out)


def squash(
    const double[:, ::1] X, const double[::1] centre, const double[::1] spread,
    const double[::1] skew
):
    """Return `X` as float32 on the scale common to all columns. NaN stays NaN."""
    cdef Py_ssize_t i
    if not X.shape[1] == centre.shape[0] == spread.shape[0] == skew.shape[0]:
        raise ValueError("each column needs one centre, spread and skew")
    squashed = np.empty((X.shape[0], X.shape[1]), np.float32)
    cdef float[:, ::1] out = squashed
    with nogil:
        for i in range(X.shape[0]):
            isf_auto_squash_row(&X[i, 0], &centre[0], &spread[0], &skew[0], X.shape[1], &out[i, 0])
    return squashed


def levels_of(values):
    """Return the level of each squashed value, with the middle one for NaN."""
    cdef const float[::1] flat = np.ascontiguousarray(values, np.float32).reshape(-1)
    levels = np.empty(flat.shape[0], np.uint8)
    cdef uint8_t[::1] out = levels
    cdef Py_ssize_t i
    with nogil:
        for i in range(flat.shape[0]):
            out[i] = isf_auto_level(flat[i])
    return levels.reshape(np.shape(values))


def log(values):
    """Return the logarithms of positive numbers, with the same bits on every platform."""
    logs = np.array(values, np.float64, order="C")
    cdef double[::1] flat = logs.reshape(-1)
    cdef Py_ssize_t i
    for i in range(flat.shape[0]):
        flat[i] = isf_log(flat[i])
    return logs


def neighbours(const uint8_t[:, ::1] levels, Py_ssize_t count, Py_ssize_t size):
    """Return (count, size) rows, none twice: each time the first free row, then its nearest."""
    cdef Py_ssize_t n = levels.shape[0], d = levels.shape[1], seed = 0, party, i, j, k, best
    if min(count, size, d) < 1 or count * size > n:
        raise ValueError("there are too few rows")
    parties = np.empty((count, size), np.intp)
    cdef Py_ssize_t[:, ::1] out = parties
    cdef int32_t[::1] distances = np.zeros(n, np.int32)  # INT32_MAX once a row is taken
    cdef int32_t distance
    cdef const uint8_t *own
    cdef const uint8_t *other
    with nogil:
        for party in range(count):
            while distances[seed] == INT32_MAX:
                seed += 1
            own = &levels[seed, 0]
            for i in range(seed, n):
                if distances[i] != INT32_MAX:
                    other, distance = &levels[i, 0], 0
                    for j in range(d):
                        distance += abs(own[j] - other[j])
                    distances[i] = distance
            for k in range(size):
                best, distance = seed, distances[seed]
                for i in range(seed, n):
                    if distances[i] < distance:
                        best, distance = i, distances[i]
                out[party, k], distances[best] = best, INT32_MAX
    return parties
