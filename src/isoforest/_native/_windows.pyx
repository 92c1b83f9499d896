"""Summarises the events of windows.

An event is a record of 64-bit words: its time in microseconds, the bits of some floats, and some
hashes, of which a blank's is 0.
"""

import numpy as np

from libc.math cimport NAN, isfinite, sqrt
from libc.stdint cimport INT64_MAX, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

ctypedef const int64_t *Record

NO_TIME = INT64_MAX  # of an event whose time cannot be read, and of its window


cdef inline bint precedes(Record a, Record b, int n_words) noexcept nogil:
    cdef int k = 0
    while k < n_words - 1 and a[k] == b[k]:
        k += 1
    return a[k] < b[k]


cdef void sort(Record *events, int64_t n, int n_words, Record *spare) noexcept nogil:
    """Sort by the first `n_words` words. Ties keep their order."""
    cdef int64_t i, j, half = n // 2
    if n <= 16:
        for i in range(1, n):
            j = i
            while j and precedes(events[j], events[j - 1], n_words):
                events[j], events[j - 1], j = events[j - 1], events[j], j - 1
        return
    sort(events, half, n_words, spare)
    sort(events + half, n - half, n_words, spare)
    if precedes(events[half], events[half - 1], n_words):
        memcpy(spare, events, half * sizeof(Record))
        i, j = 0, half
        while i < half:
            if j < n and precedes(events[j], spare[i], n_words):
                events[i + j - half], j = events[j], j + 1
            else:
                events[i + j - half], i = spare[i], i + 1


cdef double total(const double *values, int64_t n) noexcept nogil:
    """Sum by halves, and in eight lanes. Saved models' scores depend on this very order."""
    cdef int64_t i, k, half = n // 16 * 8, whole = n // 8 * 8
    cdef double[8] a
    cdef double result = -0.0
    if n > 128:
        return total(values, half) + total(values + half, n - half)
    if whole:
        memcpy(a, values, sizeof(a))
        for i in range(8, whole, 8):
            for k in range(8):
                a[k] += values[i + k]
        result = ((a[0] + a[1]) + (a[2] + a[3])) + ((a[4] + a[5]) + (a[6] + a[7]))
    for i in range(whole, n):
        result += values[i]
    return result


cdef void measure_gaps(Record *events, int64_t n, double *gaps, double *out) noexcept nogil:
    """Write the mean and standard deviation of the seconds between sorted events."""
    cdef int64_t i
    if n < 2 or events[0][0] == INT64_MAX:
        out[0] = out[1] = NAN
        return
    for i in range(n - 1):
        gaps[i] = events[i + 1][0] - events[i][0]
    cdef double mean = total(gaps, n - 1) / (n - 1)
    for i in range(n - 1):
        gaps[i] = (gaps[i] - mean) * (gaps[i] - mean)
    out[0], out[1] = mean / 1e6, sqrt(total(gaps, n - 1) / (n - 1)) / 1e6


cdef void measure_number(
    Record *events, int64_t n, int word, double *values, double *out
) noexcept nogil:
    """Write the mean, least and greatest of the finite floats in one word."""
    cdef int64_t i, count = 0
    cdef double least = NAN, greatest = NAN
    for i in range(n):
        memcpy(&values[i], &events[i][word], sizeof(double))
        if isfinite(values[i]):
            count += 1
            least = least if least <= values[i] else values[i]
            greatest = greatest if greatest >= values[i] else values[i]
        else:
            values[i] = 0
    out[0] = (values[0] + total(values + 1, n - 1)) / count if count else NAN
    out[1], out[2] = least, greatest


cdef int64_t count_distinct(Record *events, int64_t n, int word, int64_t *slots) noexcept nogil:
    """Count the hashes in one word, other than the blank's. `slots` has room for 4 n."""
    cdef int64_t i, hashed, count = 0
    cdef uint64_t slot, mask = 1
    while mask < <uint64_t>(2 * n - 1):
        mask = 2 * mask + 1
    memset(slots, 0, (mask + 1) * sizeof(int64_t))
    for i in range(n):
        hashed = events[i][word]
        slot = <uint64_t>hashed >> 1 & mask
        while slots[slot] and slots[slot] != hashed:
            slot = (slot + 1) & mask
        count += slots[slot] != hashed
        slots[slot] = hashed
    return count


def order_by_window(const uint32_t[::1] windows):
    """Return the stable order of fewer than 2^32 events by their windows, and each one's count."""
    cdef int64_t i
    counts = np.zeros(int(np.max(windows)) + 1, np.int64)
    order = np.empty(windows.shape[0], np.uint32)
    cdef int64_t[::1] places = counts
    cdef uint32_t[::1] out = order
    with nogil:
        for i in range(windows.shape[0]):
            places[windows[i]] += 1
    places = counts.cumsum() - counts
    with nogil:
        for i in range(windows.shape[0]):
            out[places[windows[i]]] = i
            places[windows[i]] += 1
    return order, counts


def summarise(
    const int64_t[:, ::1] records, const int64_t[::1] counts, int n_numbers, bint ties_by_value
):
    """Return a row of measures for each window, whose events are the next `counts` of `records`.

    They are the count, the mean and standard deviation of the gaps, the mean, least and greatest
    of each float, and the number of different values of each hash. Floats are summed in the order
    of their events' times, and then of their values or else as they stand.
    """
    cdef int k, width = records.shape[1], n_words = 1 + n_numbers * ties_by_value
    sizes = np.asarray(counts)
    if sizes.min(initial=1) < 1 or sizes.sum() != len(records) or not 0 <= n_numbers < width:
        raise ValueError("the windows do not match their events")
    measures = np.empty((counts.shape[0], 2 + width + 2 * n_numbers))
    cdef double[:, ::1] out = measures
    cdef int64_t window, i, n, first = 0, most = sizes.max(initial=1)
    cdef int64_t[::1] places = np.empty(most, np.int64), spare = np.empty(4 * most, np.int64)
    cdef Record *events = <Record *>&places[0]
    with nogil:
        for window in range(counts.shape[0]):
            out[window, 0] = n = counts[window]
            for i in range(n):
                events[i] = &records[first + i, 0]
            first += n
            sort(events, n, n_words, <Record *>&spare[0])
            measure_gaps(events, n, <double *>&spare[0], &out[window, 1])
            for k in range(1, 1 + n_numbers):
                measure_number(events, n, k, <double *>&spare[0], &out[window, 3 * k])
            for k in range(1 + n_numbers, width):
                out[window, 2 + k + 2 * n_numbers] = count_distinct(events, n, k, &spare[0])
    return measures
