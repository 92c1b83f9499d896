cdef extern from "isoforest/cell_text.h" nogil:
    ctypedef struct isf_text:
        int size
        char at[1]

cdef enum:
    MOST_BLANK_WORDS = 8

cpdef bint is_missing(cell) except -1


cdef class Reader:
    cdef isf_text blank_words[MOST_BLANK_WORDS]  # the column's own ways to write "no value"
    cdef int n_blank_words

    cdef double from_text(self, const isf_text *text) noexcept nogil
    cdef double from_number(self, double number) noexcept nogil
    cdef double from_object(self, cell) except? -1
    cdef double from_utf8(self, const char *cell, size_t size) noexcept nogil
    cpdef double read(self, cell) except? -1
