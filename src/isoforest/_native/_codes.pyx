"""Tells cells apart by their bytes. Cell i is `data[starts[i] : stops[i]]`, and blank if empty."""

import os

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy


cdef extern from "isoforest/rules.h" nogil:
    uint64_t isf_mix(uint64_t x)
    void ISF_PREFETCH(const void *address)

cdef enum:
    AHEAD = 16  # cells

# Strangers write a log, and must not be able to choose cells whose hashes meet.
cdef uint64_t SEED = int.from_bytes(os.urandom(8))


cdef inline uint64_t hash_bytes(const uint8_t *cell, int64_t size) noexcept nogil:
    cdef uint64_t word, hashed = SEED ^ size
    cdef int64_t i
    if size >= 8:
        for i in range(0, size - 8, 8):
            memcpy(&word, cell + i, 8)
            hashed = isf_mix(hashed ^ word)
        memcpy(&word, cell + size - 8, 8)
    else:
        word = 0
        for i in range(size):
            word = word << 8 | cell[i]
    return isf_mix(isf_mix(hashed) ^ word)


cdef inline bint same_bytes(const uint8_t *a, const uint8_t *b, int64_t size) noexcept nogil:
    if 8 <= size <= 16:  # which the compiler compares in place
        return not (memcmp(a, b, 8) or memcmp(a + size - 8, b + size - 8, 8))
    return not memcmp(a, b, size)


cdef int64_t total_size(const int64_t[:] starts, const int64_t[:] stops, int64_t end) except -1:
    cdef int64_t i, total = 0
    if starts.shape[0] != stops.shape[0]:
        raise ValueError("each cell needs a start and a stop")
    for i in range(starts.shape[0]):
        if not 0 <= starts[i] <= stops[i] <= end:
            raise ValueError("a cell lies outside the column's bytes")
        total += stops[i] - starts[i]
    return total


cdef grown(array, int64_t used, int64_t needed):
    if needed <= len(array):
        return array
    larger = np.empty(needed + len(array), array.dtype)
    larger[:used] = array[:used]
    return larger


cdef class Codes:
    """Numbers distinct cells from 0 as they come, over any number of batches."""

    cdef uint64_t[::1] slots  # the high half of a hash and 1 + its code, or 0; half full at most
    cdef object offsets, data  # of the cell that has each code
    cdef int64_t n

    def __init__(self):
        self.slots = np.zeros(1, np.uint64)
        self.offsets, self.data = np.zeros(1, np.int64), np.empty(1, np.uint8)

    def __len__(self):
        return self.n

    def joined(self):
        """Return the distinct cells end to end, in the order of their codes."""
        return self.data[: self.offsets[self.n]]

    def encode(self, const int64_t[:] starts, const int64_t[:] stops, const uint8_t[::1] data):
        """Return each cell's code, and the positions of the cells that took new ones."""
        cdef int64_t i, size, code, known = self.n, n = self.n
        self.make_room(starts.shape[0], total_size(starts, stops, data.shape[0]))
        codes, news = np.empty(starts.shape[0], np.int64), np.empty(starts.shape[0], np.int64)
        cdef int64_t[::1] out = codes, firsts = news, offsets = self.offsets
        cdef uint8_t[::1] kept = self.data
        cdef uint64_t[::1] slots = self.slots
        cdef uint64_t tag, slot, mask = slots.shape[0] - 1
        cdef const uint8_t *cell
        with nogil:
            for i in range(starts.shape[0]):
                out[i] = hash_bytes(&data[starts[i]], stops[i] - starts[i]) >> 32
            for i in range(starts.shape[0]):
                if i + AHEAD < starts.shape[0]:
                    ISF_PREFETCH(&slots[out[i + AHEAD] & mask])
                cell, size, tag = &data[starts[i]], stops[i] - starts[i], out[i]
                slot = tag & mask
                while slots[slot]:
                    code = (slots[slot] & 0xFFFFFFFFu) - 1
                    if (
                        slots[slot] >> 32 == tag
                        and offsets[code + 1] - offsets[code] == size
                        and same_bytes(&kept[offsets[code]], cell, size)
                    ):
                        break
                    slot = (slot + 1) & mask
                else:
                    code, n = n, n + 1
                    memcpy(&kept[offsets[code]], cell, size)
                    offsets[n], slots[slot] = offsets[code] + size, tag << 32 | n
                    firsts[code - known] = i
                out[i] = code
        self.n = n
        return codes, news[: n - known]

    cdef make_room(self, int64_t n_cells, int64_t n_bytes):
        cdef int64_t i, most = self.n + n_cells, used = self.offsets[self.n]
        if most >= 0x7FFFFFFF:
            raise ValueError("there are too many different values to number")
        self.offsets = grown(self.offsets, self.n + 1, most + 1)
        self.data = grown(self.data, used, used + n_bytes)
        if 2 * most <= self.slots.shape[0]:
            return
        cdef uint64_t[::1] slots = np.zeros(2 << (<object>most).bit_length(), np.uint64)
        cdef uint64_t slot, mask = slots.shape[0] - 1
        for i in range(self.slots.shape[0]):
            if self.slots[i]:
                slot = self.slots[i] >> 32 & mask
                while slots[slot]:
                    slot = (slot + 1) & mask
                slots[slot] = self.slots[i]
        self.slots = slots


def is_trimmed(const int64_t[:] starts, const int64_t[:] stops, const uint8_t[::1] data):
    """Tell whether every cell that is not blank starts and ends in ASCII other than a space."""
    cdef int64_t i
    total_size(starts, stops, data.shape[0])
    for i in range(starts.shape[0]):
        if starts[i] < stops[i]:
            if not (32 < data[starts[i]] < 128 and 32 < data[stops[i] - 1] < 128):
                return False
    return True


cdef inline int64_t ascii_key(const uint8_t *cell, int64_t size, uint8_t *key) noexcept nogil:
    """Write the `category_key` of a text and return its size, or -1 unless the text is ASCII."""
    cdef int64_t i, end, n = 0
    cdef uint8_t c
    for i in range(size):
        c = cell[i]
        if c >= 128:
            return -1
        if c > 32 or not (c >= 28 or 9 <= c <= 13):
            key[n], n = c | 32 * (c"A" <= c <= c"Z"), n + 1
        elif n and key[n - 1] != c" ":
            key[n], n = c" ", n + 1
    if n and key[n - 1] == c" ":
        n -= 1
    end = n
    while end and (key[end - 1] == c"." or key[end - 1] == c" "):
        end -= 1
    n = end or n
    if n > 2 and key[n - 1] == c"0" and key[n - 2] == c"." and key[n - 3] != c"-":
        i = 0
        while key[i] == c"-":
            i += 1
        while c"0" <= key[i] <= c"9":
            i += 1
        return i if i == n - 2 else n
    return n


def hash_cells(
    const int64_t[:] starts, const int64_t[:] stops, const uint8_t[::1] data, bint as_categories
):
    """Return each cell's hash, which is odd, or 0 for a blank. It holds for this process only.

    With `as_categories` it is the hash of a text's `category_key`, or 2 if the text is not ASCII.
    """
    cdef int64_t i, size, total = total_size(starts, stops, data.shape[0])
    hashes = np.empty(starts.shape[0], np.uint64)
    cdef uint64_t[::1] out = hashes
    cdef uint8_t[::1] key = np.empty(total * as_categories + 1, np.uint8)
    cdef const uint8_t *cell
    with nogil:
        for i in range(starts.shape[0]):
            cell, size = &data[starts[i]], stops[i] - starts[i]
            if as_categories:
                cell, size = &key[0], ascii_key(cell, size, &key[0])
            out[i] = hash_bytes(cell, size) | 1 if size > 0 else 2 if size else 0
    return hashes.view(np.int64)
