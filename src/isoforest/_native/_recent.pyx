"""Reads, keeps and scores a stream's events one at a time, with no array made for any of them."""

cimport cython
from cpython.dict cimport PyDict_Next
from cpython.float cimport PyFloat_AsDouble
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.ref cimport PyObject
from cpython.tuple cimport PyTuple_GetItem
from libc.math cimport NAN
from libc.stdint cimport int64_t
from libc.string cimport memcpy

import numpy as np

from isoforest._native._cells import is_missing

from isoforest._matrix cimport address, isf_matrix, isf_single_row
from isoforest._score cimport Kernel

cdef object ndarray = np.ndarray


@cython.final
@cython.binding(False)  # with the next line, makes a method cheaper to call
@cython.always_allow_keywords(False)
cdef class Recent:
    """The last two windows of a stream: event i is in `rows[i % len(rows)]`.

    `keys` are the columns' keys in an event that is a dict: all names, or all positions.
    """

    cdef readonly tuple keys
    cdef readonly object rows
    cdef readonly int64_t window, n_seen
    cdef readonly list unknown  # the keys of the event last read that are no column's, as names
    cdef int64_t width
    cdef double* cells
    cdef object forest
    cdef Kernel kernel

    def __cinit__(self, keys, rows, int64_t n_seen, forest=None):
        self.keys, self.rows, self.n_seen = tuple(keys), np.array(rows, float, order="C"), n_seen
        self.window, self.width = len(self.rows) // 2, len(self.keys)
        if self.rows.shape != (2 * self.window, self.width) or not self.rows.size or n_seen < 0:
            raise ValueError("the recent events are not two windows of the detector's columns")
        self.cells = <double*>address(self.rows)
        if forest is not None:
            self.score_with(forest)

    def __reduce__(self):
        return Recent, (self.keys, self.rows, self.n_seen, self.forest)

    def score_with(self, forest):
        """Let `score` use `forest` from now on, and return the kernel that was laid out for it."""
        if forest.n_features != self.width:
            raise ValueError("the forest and the events differ in width")
        # The bit-sliced tables would take longer to lay out than a window takes to walk.
        self.forest, self.kernel = forest, Kernel(forest.nodes, "walk")
        return self.kernel

    cpdef int64_t room(self) noexcept:
        """Return how many more events it takes to reach the next checkpoint.

        These are the end of each window and, within the first, each power of two.
        """
        cdef int64_t power = 1
        if self.n_seen >= self.window:
            return self.window - self.n_seen % self.window
        while power <= self.n_seen:
            power *= 2
        return min(power, self.window) - self.n_seen

    def add(self, event):
        """Keep one event, or none of a bad one. Return whether that reached a checkpoint.

        An event with `unknown` keys is not kept either, and gives True.
        """
        self.unknown = None
        cdef double* row = self.read(event)
        if self.unknown is not None:
            PyMem_Free(row)
            return True
        cdef bint reached = self.room() == 1
        cdef int64_t at = self.n_seen % (2 * self.window)
        memcpy(self.cells + at * self.width, row, self.width * sizeof(double))
        PyMem_Free(row)
        self.n_seen += 1
        return reached

    def extend(self, X):
        """Keep up to `room()` rows. Return whether they reached a checkpoint."""
        cdef int64_t at = self.n_seen % (2 * self.window), room = self.room()
        self.rows[at : at + min(len(X), room)] = X
        self.n_seen += len(X)
        return len(X) == room

    def score(self, event):
        """Return the anomaly score of one event."""
        if self.kernel is None:
            raise ValueError("there is no forest to score with yet")
        cdef double score
        cdef double* row = self.read(event)
        cdef isf_matrix x = isf_single_row(row, self.width)
        cdef int failed = self.kernel.score(&x, 0, 1, &score)
        PyMem_Free(row)
        if failed:
            raise MemoryError
        return score

    cdef double* read(self, event) except NULL:
        """Return an event's numbers, for the caller to free."""
        cdef double* row = <double*>PyMem_Malloc(self.width * sizeof(double))
        if not row:
            raise MemoryError
        try:
            if type(event) is dict:
                if not self.read_in_order(event, row):
                    self.read_dict(event, row)
            elif type(event) is ndarray:
                self.read_values(event.tolist(), row)
            elif hasattr(event, "_asdict") and isinstance(self.keys[0], str):
                self.read_dict(dict(event._asdict()), row)
            elif hasattr(event, "keys"):
                self.read_dict(dict(event), row)
            else:
                self.read_values(event, row)
        except BaseException:
            PyMem_Free(row)
            raise
        return row

    cdef bint read_in_order(self, dict event, double* row) except -1:
        """Read the usual dict, with just our keys in our order. Return False for any other."""
        cdef Py_ssize_t i, place = 0
        cdef PyObject* next_key
        cdef PyObject* next_value
        for i in range(self.width):
            if not PyDict_Next(event, &place, &next_key, &next_value):
                return False
            if next_key == PyTuple_GetItem(self.keys, i) and type(<object>next_value) is float:
                row[i] = PyFloat_AsDouble(<object>next_value)  # no reference need be counted
                continue
            key, value = <object>next_key, <object>next_value
            if key != self.keys[i]:
                return False
            row[i] = number(value, key)
        return len(event) == self.width

    cdef int read_dict(self, dict event, double* row) except -1:
        cdef int64_t i, n_found = 0
        for i in range(self.width):
            key = self.keys[i]
            value = event.get(key)
            row[i] = number(value, key)
            n_found += value is not None or key in event
        if n_found == len(event):
            return 0
        named = isinstance(self.keys[0], str)
        if named and not all([isinstance(key, str) for key in event]):
            return self.read_dict({str(key): value for key, value in event.items()}, row)
        if not named and not n_found:
            raise ValueError("the stream's columns have no names: give a list")
        known = set(self.keys)
        unknown = [key for key in event if key not in known]
        for key in unknown:
            number(event[key], key)
        self.unknown = [str(key) for key in unknown]
        return 0

    cdef int read_values(self, values, double* row) except -1:
        if len(values) != self.width:
            raise ValueError(f"expected an event of {self.width} values, not {len(values)}")
        cdef int64_t i
        for i in range(self.width):
            row[i] = number(values[i], self.keys[i])
        return 0


cdef inline double number(value, key) except? -1:
    if type(value) is float:  # entering a `try` would take longer than reading it
        return PyFloat_AsDouble(value)
    if value is None:
        return NAN
    try:
        return <double>value
    except (TypeError, OverflowError):
        if np.ndim(value) == 0 and is_missing(value):
            return NAN
        raise ValueError(f"column {key!r} takes numbers, not {value!r:.60}") from None
