"""Remembers which rows have been seen, in memory that does not grow with the table."""

import numpy as np

from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset


cdef extern from "isoforest/rules.h" nogil:
    uint64_t isf_mix(uint64_t x)
    uint64_t isf_value_bits(double x)
    void ISF_PREFETCH(const void *address)

cdef enum:
    SLOTS = 1 << 22  # in each of two tables, which take turns: the older is cleared for new rows
    TURN = 2_500_000
    AHEAD = 16

REACH = TURN  # a row is known for at least so many later ones


def hash_rows(const double[:, :] values, lines):
    """Return a hash of each row's values in some lines."""
    hashes = np.zeros(values.shape[1], np.uint64)
    cdef uint64_t[::1] out = hashes
    cdef Py_ssize_t i, line
    for line in lines:
        if not 0 <= line < values.shape[0]:
            raise ValueError("a check names a column that does not exist")
        with nogil:
            for i in range(values.shape[1]):
                out[i] = isf_mix(out[i] ^ isf_value_bits(values[line, i]))
    return hashes


cdef class Seen:
    """A hash picks a slot with its low bits, and is known there by its high ones."""

    cdef uint32_t *memory
    cdef Py_ssize_t n_rows, n_slots
    cdef object hashes  # all so far, while the tables are small, to fill larger ones from

    def __cinit__(self):
        self.hashes = np.empty(0, np.uint64)

    def __dealloc__(self):
        free(self.memory)

    def add(self, hashes):
        """Take in the next rows, and mark those that had been seen."""
        if self.n_slots == SLOTS:
            return self.insert(hashes)
        self.hashes = np.concatenate([self.hashes, hashes])
        if 2 * len(self.hashes) < self.n_slots:
            return self.insert(hashes)
        free(self.memory)
        self.n_rows, self.n_slots = 0, min(8 << int(len(self.hashes)).bit_length(), <int>SLOTS)
        self.memory = <uint32_t *>calloc(2 * self.n_slots, sizeof(uint32_t))  # paged in when used
        if not self.memory:
            self.n_slots = 0
            raise MemoryError
        marks = self.insert(self.hashes)
        self.hashes = None if self.n_slots == SLOTS else self.hashes
        return marks[len(marks) - len(hashes):]

    cdef insert(self, const uint64_t[::1] hashes):
        marks = np.zeros(hashes.shape[0], np.uint8)
        cdef unsigned char[::1] out = marks
        cdef uint32_t *new
        cdef uint32_t *old
        cdef uint32_t *slot
        cdef Py_ssize_t i, turn
        cdef size_t size = self.n_slots, last = size - 1
        with nogil:
            for i in range(hashes.shape[0]):
                turn = self.n_rows // TURN
                new, old = self.memory + turn % 2 * size, self.memory + (turn + 1) % 2 * size
                if turn > 1 and self.n_rows % TURN == 0:
                    memset(new, 0, size * sizeof(uint32_t))
                self.n_rows += 1
                if i + AHEAD < hashes.shape[0]:
                    ISF_PREFETCH(new + (hashes[i + AHEAD] & last))
                    ISF_PREFETCH((old if turn else new) + (hashes[i + AHEAD] & last))
                slot = find(new, last, hashes[i])
                out[i] = slot[0] != 0 or (turn > 0 and find(old, last, hashes[i])[0] != 0)
                slot[0] = mark(hashes[i])
        return marks.view(np.bool_)


cdef inline uint32_t mark(uint64_t hashed) noexcept nogil:
    return max(<uint32_t>(hashed >> 32), 1U)


cdef inline uint32_t *find(uint32_t *table, size_t last, uint64_t hashed) noexcept nogil:
    """Return the slot that holds a hash, or the empty one that would."""
    cdef size_t at = hashed & last
    while table[at] and table[at] != mark(hashed):
        at = (at + 1) & last
    return table + at
