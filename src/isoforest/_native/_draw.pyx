"""Random draws, a row of them for each tree. A row depends on the seed, purpose and tree alone."""

from libc.stdint cimport int64_t, uint8_t, uint64_t

import numpy as np

from isoforest._matrix cimport address
from isoforest._native._random cimport below, open_stream, uniform


def draw_uniform(uint64_t seed, uint64_t purpose, trees, int64_t k):
    """Return `k` numbers in [0, 1) for each of the `trees`, a range."""
    out = np.empty((len(trees), k))
    cdef double* drawn = <double*>address(out)
    cdef int64_t t, i, first = trees.start, n_trees = len(trees)
    cdef uint64_t state
    with nogil:
        for t in range(n_trees):
            state = open_stream(seed, purpose, first + t)
            for i in range(k):
                drawn[t * k + i] = uniform(&state)
    return out


def draw_distinct(uint64_t seed, uint64_t purpose, trees, int64_t k, int64_t n):
    """Return `k` different whole numbers below `n` for each tree, by Floyd's method."""
    if not 0 <= k <= n:
        raise ValueError(f"cannot draw {k} different items out of {n}")
    out, bits = np.empty((len(trees), k), np.int64), np.zeros(n // 8 + 1, np.uint8)
    cdef int64_t* drawn = <int64_t*>address(out)
    cdef uint8_t* taken = <uint8_t*>address(bits)
    cdef int64_t t, i, item, first = trees.start, n_trees = len(trees)
    cdef uint64_t state
    with nogil:
        for t in range(n_trees):
            state = open_stream(seed, purpose, first + t)
            for i in range(k):
                item = below(&state, n - k + i + 1)
                if taken[item >> 3] >> (item & 7) & 1:
                    item = n - k + i
                taken[item >> 3] |= 1 << (item & 7)
                drawn[i] = item
            for i in range(k):
                taken[drawn[i] >> 3] = 0
            drawn += k
    return out
