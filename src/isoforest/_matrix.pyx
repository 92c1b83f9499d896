"""Checked views of the caller's arrays, as the kernels read them."""

from cpython.buffer cimport PyBUF_STRIDES

import numpy as np

cdef object ndarray = np.ndarray
cdef object FLOAT32 = np.dtype(np.float32)
cdef object FLOAT64 = np.dtype(np.float64)


cdef void* checked_address(array, dtype, shape, name) except? NULL:
    """The first byte of `array`, once it is known to be laid out as the kernels expect."""
    if not (
        isinstance(array, ndarray)
        and array.dtype == dtype
        and array.shape == shape
        and array.flags.c_contiguous
        and array.flags.aligned
    ):
        raise ValueError(f"{name} must be a contiguous {np.dtype(dtype)} array of shape {shape}")
    return address(array)


cdef as_floats(values):
    if type(values) is not ndarray:
        values = np.asarray(values)
    dtype = values.dtype
    if dtype is FLOAT64 or dtype is FLOAT32 or dtype == FLOAT64 or dtype == FLOAT32:
        return values
    if dtype.kind == "c":
        raise ValueError("complex numbers cannot be scored")
    return values.astype(FLOAT64)


cdef class Matrix:
    """A dense or sparse matrix.

    A float32 or float64 array in any layout is read in place, and so is a CSR matrix with sorted
    rows. Other types are copied to float64, and other sparse formats to CSR.
    """

    def __cinit__(self, X):
        if type(X) is not ndarray and hasattr(X, "tocsr"):
            self.view_sparse(X)
        else:
            self.view_dense(X)

    @property
    def shape(self):
        return self.view.n_rows, self.view.n_columns

    cdef void view_dense(self, X) except *:
        cdef Py_buffer buffer
        self.arrays = X = as_floats(X)
        PyObject_GetBuffer(X, &buffer, PyBUF_STRIDES)
        try:
            if buffer.ndim != 2:
                raise ValueError(f"expected rows and columns, but X has shape {X.shape}")
            self.view.data = <const char*>buffer.buf
            self.view.n_rows, self.view.n_columns = buffer.shape[0], buffer.shape[1]
            self.view.row_stride, self.view.column_stride = buffer.strides[0], buffer.strides[1]
            self.view.is_float32 = buffer.itemsize == 4
        finally:
            PyBuffer_Release(&buffer)

    cdef void view_sparse(self, X) except *:
        X = as_csr(X)
        index_type = np.result_type(X.indptr, X.indices, np.int32)
        data = np.ascontiguousarray(as_floats(X.data))
        indptr = np.require(X.indptr, index_type, "CA")
        indices = np.require(X.indices, index_type, "CA")
        self.arrays = data, indptr, indices
        self.view.n_rows, self.view.n_columns = X.shape
        self.view.data, self.view.is_float32 = <const char*>address(data), data.itemsize == 4
        self.view.indptr, self.view.indices = address(indptr), address(indices)
        self.view.has_int64_indices = indices.itemsize == 8

    cdef void check_rows(self, int64_t start, int64_t stop, int64_t n_columns) except *:
        if self.view.n_columns != n_columns:
            raise ValueError(f"X has {self.view.n_columns} features, but {n_columns} are expected")
        if not 0 <= start <= stop <= self.view.n_rows:
            raise ValueError(f"X has no rows {start} to {stop}")


def as_csr(X):
    """Return a sparse matrix as CSR with sorted, distinct columns, leaving `X` as it is."""
    if X.format in ("csr", "csc"):
        check_compressed(X)  # SciPy's conversions trust the indices, as our kernels do
    X = X.tocsr()
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


cdef check_compressed(X):
    n_major, n_minor = X.shape if X.format == "csr" else X.shape[::-1]
    indptr = X.indptr
    if (
        len(indptr) != n_major + 1
        or indptr[0] != 0
        or indptr[n_major] > min(len(X.indices), len(X.data))
        or (indptr[1:] < indptr[:n_major]).any()
    ):
        raise ValueError("the sparse matrix is corrupt: its indptr does not fit its data")
    used = X.indices[: indptr[n_major]]
    if len(used) and (used.min() < 0 or used.max() >= n_minor):
        raise ValueError("the sparse matrix is corrupt: it has indices outside its shape")


cdef class Features:
    """What trees split on: `n_columns` columns, then any number of projections of them."""

    def __cinit__(self, n_columns, column, centre, weight):
        shape = np.shape(column)
        if len(shape) != 2 or shape[1] < 1:
            raise ValueError("projections must be a matrix with a column for each term")
        if type(n_columns) is not int or not 0 < n_columns < 2**31 - shape[0]:
            raise ValueError(f"a forest takes 1 to 2**31 - 1 features, not {n_columns!r}")
        self.arrays = column, centre, weight
        self.view.n_columns, self.view.n_terms = n_columns, shape[1]
        self.view.column = <const int32_t*>checked_address(column, np.int32, shape, "column")
        self.view.centre = <const double*>checked_address(centre, FLOAT64, shape, "centre")
        self.view.weight = <const double*>checked_address(weight, FLOAT64, shape, "weight")
        self.count = n_columns + shape[0]
        if shape[0] and (column.min() < 0 or column.max() >= n_columns):
            raise ValueError("a projection names a column that does not exist")
        if shape[0] and not (np.isfinite(centre).all() and np.isfinite(weight).all()):
            raise ValueError("a projection's centres and weights must be finite")
