"""Readers for cells that stay text: their hashes, their formats, and how near two spellings are."""

from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport NAN
from libc.stdint cimport uint64_t
from libc.string cimport memcmp

from isoforest._native._cells cimport Reader, is_missing


cdef extern from "isoforest/cell_shape.h" nogil:
    enum:
        ISF_LONGEST_SHAPE
    void isf_trim(const char **cell, size_t *size)
    uint64_t isf_hash_text(const char *cell, size_t size)
    size_t isf_shape(const char *cell, size_t size, int level, char *out)
    bint isf_is_garbled(const char *cell, size_t size)

cdef enum:
    MOST_SHAPES = 32
    LONGEST_SPELLING = 255

Absent = object()  # the cell of a row that lacks the column, which is read as -1


cdef inline double as_fraction(uint64_t hashed) noexcept nogil:
    return <double>(hashed >> 16) / 281474976710656.0  # 2^48


cdef bytes utf8(cell):
    return (cell if isinstance(cell, str) else str(cell)).encode("utf-8", "backslashreplace")


def fingerprint(str text):
    """Return a 48-bit hash of `text` as a fraction from 0 up to 1. It is the same everywhere."""
    cdef bytes data = utf8(text)
    return as_fraction(isf_hash_text(data, len(data)))


def shape_of(str text, int level):
    """Return the format of `text` at one of the levels that cell_shape.h describes."""
    cdef char[ISF_LONGEST_SHAPE] shape
    cdef bytes data = utf8(text)
    cdef const char *cell = data
    cdef size_t size = len(data)
    isf_trim(&cell, &size)
    return (<char *>shape)[:isf_shape(cell, size, level, shape)].decode("latin-1")


cdef class TextReader(Reader):
    """Takes any cell by its trimmed text. A subclass gives `from_trimmed`."""

    cdef double from_trimmed(self, const char *cell, size_t size) noexcept nogil:
        return NAN

    cdef double from_utf8(self, const char *cell, size_t size) noexcept nogil:
        isf_trim(&cell, &size)
        return self.from_trimmed(cell, size) if size else NAN

    cpdef double read(self, cell) except? -1:
        cdef Py_ssize_t size
        cdef const char *text
        if type(cell) is str:
            try:
                text = PyUnicode_AsUTF8AndSize(cell, &size)
                return self.from_utf8(text, size)
            except UnicodeEncodeError:
                pass
        elif cell is Absent:
            return -1
        elif is_missing(cell):
            return NAN
        cdef bytes data = utf8(cell)
        return self.from_utf8(data, len(data))


cdef class HashReader(TextReader):
    """Gives a cell's `fingerprint`, or NaN for a blank."""

    cdef double from_trimmed(self, const char *cell, size_t size) noexcept nogil:
        return as_fraction(isf_hash_text(cell, size))


cdef class GarbleReader(TextReader):
    """Gives 1 for a cell that was decoded in the wrong encoding, and otherwise 0 or NaN."""

    cdef double from_trimmed(self, const char *cell, size_t size) noexcept nogil:
        return isf_is_garbled(cell, size)


cdef class ShapeReader(TextReader):
    """Gives 1 for a cell whose shape at some level is none of the usual, and otherwise 0 or NaN."""

    cdef list owners  # of the text that `shapes` points into
    cdef int n
    cdef int[MOST_SHAPES] levels  # equal ones are next to each other
    cdef const char *shapes[MOST_SHAPES]
    cdef size_t[MOST_SHAPES] sizes

    def __init__(self, levels, shapes):
        cdef bytes shape
        self.owners = [text.encode("latin-1") for text in shapes]
        if not len(levels) == len(shapes) <= MOST_SHAPES:
            raise ValueError("a format has too many shapes")
        for level, shape in zip(levels, self.owners):
            self.levels[self.n], self.sizes[self.n] = level, len(shape)
            self.shapes[self.n] = shape
            self.n += 1

    cdef double from_trimmed(self, const char *cell, size_t size) noexcept nogil:
        cdef char[ISF_LONGEST_SHAPE] shape
        cdef int level, k = 0
        cdef size_t length
        cdef bint is_usual
        while k < self.n:
            level, is_usual = self.levels[k], False
            length = isf_shape(cell, size, level, shape)
            while k < self.n and self.levels[k] == level:
                is_usual |= length == self.sizes[k] and not memcmp(shape, self.shapes[k], length)
                k += 1
            if not is_usual:
                return 1
        return 0


cdef object TRUE = object(), FALSE = object()


cdef class Memo(Reader):
    """Reads cells through a Python function, once for each text or count while it has room."""

    cdef object function
    cdef dict known

    def __init__(self, function):
        self.function, self.known = function, {}

    cpdef double read(self, cell) except? -1:
        key = cell
        if type(cell) is bool:
            key = TRUE if cell else FALSE  # or it would pass for that number
        elif type(cell) is str:
            if len(<str>cell) > LONGEST_SPELLING:
                return self.function(cell)
        elif cell is not None and type(cell) is not int:
            return self.function(cell)
        value = self.known.get(key)
        if value is None:
            if len(self.known) > 1 << 15:
                self.known.clear()
            value = self.known[key] = self.function(cell)
        return value


def edits(str a, str b, int most):
    """Count the insertions, deletions, changes and swaps that turn a into b, up to `most` + 1."""
    cdef Py_ssize_t n = len(a), m = len(b), i, j
    if abs(n - m) > most or max(n, m) > LONGEST_SPELLING:
        return most + 1
    cdef Py_UCS4[LONGEST_SPELLING] x, y
    cdef int[3][LONGEST_SPELLING + 1] costs  # the last three rows of the table
    cdef int cost, least
    cdef int *row
    cdef int *last
    for i in range(n):
        x[i] = a[i]
    for j in range(m):
        y[j] = b[j]
    for j in range(m + 1):
        costs[0][j] = j
    for i in range(1, n + 1):
        row, last = costs[i % 3], costs[(i + 2) % 3]
        least = row[0] = i
        for j in range(1, m + 1):
            cost = min(last[j] + 1, row[j - 1] + 1, last[j - 1] + (x[i - 1] != y[j - 1]))
            if i > 1 and j > 1 and x[i - 1] == y[j - 2] and x[i - 2] == y[j - 1]:
                cost = min(cost, costs[(i + 1) % 3][j - 2] + 1)
            row[j], least = cost, min(least, cost)
        if least > most:
            return most + 1
    return min(costs[n % 3][m], most + 1)
