from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, int64_t


cdef extern from "isoforest/matrix.h" nogil:
    ctypedef struct isf_matrix:
        const char* data
        int64_t n_rows, n_columns
        int64_t row_stride, column_stride
        int is_float32
        const void* indptr
        const void* indices
        int has_int64_indices

    ctypedef struct isf_features:
        int64_t n_columns, n_terms
        const int32_t* column
        const double* centre
        const double* weight

    isf_matrix isf_single_row(const double* row, int64_t n_columns)
    double isf_load(const char* address, int is_float32)
    int64_t isf_index(const isf_matrix* x, const void* array, int64_t i)
    double isf_stored(const isf_matrix* x, int64_t i)
    double isf_clamp(double value, double limit)
    double isf_term(double value, double centre, double weight)
    double isf_cell(const isf_matrix* x, int64_t row, int64_t column)
    double isf_value(const isf_features* f, const isf_matrix* x, int64_t row, int64_t feature)


cdef class Matrix:
    cdef isf_matrix view
    cdef object arrays  # what `view` points into

    cdef void view_dense(self, X) except *
    cdef void view_sparse(self, X) except *
    cdef void check_rows(self, int64_t start, int64_t stop, int64_t n_columns) except *


cdef class Features:
    cdef isf_features view
    cdef object arrays  # what `view` points into
    cdef readonly int64_t count  # columns and projections together


cdef inline void* address(array) except? NULL:
    """The first byte of a C-contiguous array, which the caller keeps alive."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_C_CONTIGUOUS)
    cdef void* first = buffer.buf
    PyBuffer_Release(&buffer)
    return first


cdef void* checked_address(array, dtype, shape, name) except? NULL
