"""AutoDetector's loops over rows. The arithmetic is in the auto*.h headers."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int16_t, int32_t, int64_t

from isoforest._matrix cimport Matrix, address, isf_matrix

import numpy as np

from isoforest._native._cpu import kernel_level

cdef extern from "isoforest/auto_batch.h" nogil:
    enum:
        ISF_AUTO_SETS
        ISF_AUTO_SET_SIZE
        ISF_AUTO_GRID
        ISF_AUTO_GRID_EDGE
        ISF_AUTO_TERMS
        ISF_AUTO_BLOCK

    ctypedef struct isf_auto:
        size_t n_features, n_groups
        const double *centre
        const double *spread
        const int16_t *anchors
        const double *calibration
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

    ctypedef struct isf_auto_kernel:
        void (*run)(
            const isf_auto *, const isf_matrix *, int64_t, int64_t, isf_auto_task, char *, double *
        ) noexcept nogil
        void (*nearest)(const int16_t *, const int16_t *, size_t, size_t, double *) noexcept nogil

    const isf_auto_kernel *isf_auto_kernels
    size_t isf_auto_work_size(size_t d, int64_t n_rows)
    float isf_auto_squash(double x, double centre, double spread)
    int16_t isf_auto_on_grid(float value)

SETS, SET_SIZE, TERMS = ISF_AUTO_SETS, ISF_AUTO_SET_SIZE, ISF_AUTO_TERMS
GRID, GRID_EDGE, BLOCK = ISF_AUTO_GRID, ISF_AUTO_GRID_EDGE, ISF_AUTO_BLOCK
SCORE, EXPLAIN, GROUP = ISF_AUTO_SCORE, ISF_AUTO_EXPLAIN, ISF_AUTO_GROUP


cdef class Kernel:
    """Runs a model. It trusts the arrays, which `AutoModel` has checked and never changes."""

    cdef isf_auto model
    cdef dict arrays  # keeps the memory that `model` points to
    cdef int row_level  # single rows have no time to look the instruction set up

    def __cinit__(self, dict arrays):
        self.arrays = arrays
        self.row_level = kernel_level()
        self.model.n_features = len(arrays["centre"])
        self.model.n_groups = len(arrays["group_scores"])
        self.model.centre = <const double *>address(arrays["centre"])
        self.model.spread = <const double *>address(arrays["spread"])
        self.model.anchors = <const int16_t *>address(arrays["anchors"])
        self.model.calibration = <const double *>address(arrays["calibration"])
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
        self._run(X, start, stop, task, kernel_level(), &flat[0])

    def score_one(self, row):
        """Return the score of one row, a sequence of numbers."""
        cdef double score
        row = np.asarray(row)
        if row.shape != (self.model.n_features,):
            raise ValueError(
                f"expected a row of {self.model.n_features} values, not shape {row.shape}"
            )
        self._run(Matrix(row[None]), 0, 1, ISF_AUTO_SCORE, self.row_level, &score)
        return score

    cdef void _run(
        self, Matrix X, int64_t start, int64_t stop, isf_auto_task task, int level, double *out
    ) except *:
        X.check_rows(start, stop, self.model.n_features)
        cdef size_t size = isf_auto_work_size(self.model.n_features, stop - start)
        cdef char *work = <char *>PyMem_Malloc(size)
        if not work:
            raise MemoryError
        with nogil:
            isf_auto_kernels[level].run(&self.model, &X.view, start, stop, task, work, out)
        PyMem_Free(work)


def squash(const double[:, ::1] X, const double[::1] centre, const double[::1] spread):
    """Return `X` as float32 on the scale common to all columns. NaN stays NaN."""
    cdef Py_ssize_t i, j
    if not X.shape[1] == centre.shape[0] == spread.shape[0]:
        raise ValueError("each column needs one centre and one spread")
    squashed = np.empty((X.shape[0], X.shape[1]), np.float32)
    cdef float[:, ::1] out = squashed
    with nogil:
        for i in range(X.shape[0]):
            for j in range(X.shape[1]):
                out[i, j] = isf_auto_squash(X[i, j], centre[j], spread[j])
    return squashed


def on_grid(const float[:, ::1] values):
    """Return the int16 grid points of squashed values, with 0 for NaN."""
    cdef Py_ssize_t i, j
    grid = np.empty((values.shape[0], values.shape[1]), np.int16)
    cdef int16_t[:, ::1] out = grid
    with nogil:
        for i in range(values.shape[0]):
            for j in range(values.shape[1]):
                out[i, j] = isf_auto_on_grid(values[i, j])
    return grid


def sum_of_nearest(const int16_t[:, ::1] grid, const int16_t[:, :, ::1] anchors):
    """Return, for each row, the sum over the sets of the grid steps to the nearest anchor."""
    cdef int level = kernel_level()
    if (anchors.shape[0], anchors.shape[1], anchors.shape[2]) != (grid.shape[1], SET_SIZE, SETS):
        raise ValueError("the anchors do not match the rows")
    sums = np.empty(grid.shape[0])
    cdef double[::1] out = sums
    with nogil:
        isf_auto_kernels[level].nearest(
            &anchors[0, 0, 0], &grid[0, 0], grid.shape[0], grid.shape[1], &out[0]
        )
    return sums
