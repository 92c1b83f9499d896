"""A fence: two splits at the top of a tree, on a sum that is large if any column is far out."""

from libc.math cimport INFINITY, fabs, isfinite
from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np

cdef double MOST_BLANKS = 0.1  # of a column that is used: a blank in any hides the whole sum
cdef double FLAT = 1e-6  # of a constant: the change that is more than rounding to float32
cdef double LEAST_RANGE = 1e-300


def fence_terms(
    const double[:, ::1] rows, const double[::1] before, const double[::1] signs, double n_ahead
):
    """Return the columns, centres and weights of a projection that puts `rows` within -1 to 1.

    A column has room to go on moving for `n_ahead` windows as it did within this one, or since the
    centre `before` it, which may be NaN. So neither a trend nor the end of a burst is fenced out.
    """
    cdef Py_ssize_t i, j, n = rows.shape[0], width = rows.shape[1], used = 0
    if not signs.shape[0] == before.shape[0] == width:
        raise ValueError("each column needs a sign and an earlier centre")
    terms = np.arange(width, dtype=np.int32), np.zeros(width), np.zeros(width)
    cdef int32_t[::1] column = terms[0]
    cdef double[::1] centre = terms[1], weight = terms[2]
    cdef double value, low, high, mean, drift, half, total, reach = 1
    cdef double[2] sums, counts  # of each half of the window
    cdef bint late
    with nogil:
        for j in range(width):
            low, high = INFINITY, -INFINITY
            sums[0] = sums[1] = counts[0] = counts[1] = 0
            for i in range(n):
                value, late = rows[i, j], 2 * i >= n
                if isfinite(value):
                    low, high = min(low, value), max(high, value)
                    sums[late] += value
                    counts[late] += 1
            mean = low if low == high else (sums[0] + sums[1]) / (counts[0] + counts[1])
            drift = 0 if low == high else 2 * fabs(sums[1] / counts[1] - sums[0] / counts[0])
            if fabs(mean - before[j]) > drift:
                drift = fabs(mean - before[j])
            half = FLAT * fabs(mean) if low == high else max(high - mean, mean - low)
            half += n_ahead * drift
            if counts[0] + counts[1] >= (1 - MOST_BLANKS) * n and isfinite(half):
                centre[j], weight[j] = mean, signs[j] / max(half, LEAST_RANGE)
                used = j
        for j in range(width):
            if not weight[j]:
                column[j], centre[j] = <int32_t>used, centre[used]
        for i in range(n):
            total = 0
            for j in range(width):
                total += (rows[i, column[j]] - centre[j]) * weight[j]
            if isfinite(total):
                reach = max(reach, fabs(total))
        for j in range(width):
            weight[j] /= reach
    return terms


def fenced(forest, int32_t projection, const double[::1] margins, int32_t outer, int32_t inner):
    """Return a forest's `tree_start` and node arrays, with a fence before each tree.

    The trees take turns at the `margins`, and a blank passes. The splits count `outer` and `inner`
    rows. A tree begins: the low split, its leaf, the high split, the old root, its leaf.
    """
    cdef const int64_t[::1] starts = forest.tree_start
    cdef const int32_t[::1] old_feature = forest.feature, old_left = forest.left
    cdef const int32_t[::1] old_count = forest.count
    cdef const double[::1] old_cut = forest.cut
    cdef const uint8_t[::1] old_nan_right = forest.nan_right
    cdef Py_ssize_t tree, old, at, root, n_trees = starts.shape[0] - 1
    arrays = [np.zeros(starts[n_trees] + 4 * n_trees, t) for t in ("i4", "f8", "i4", "u1", "i4")]
    cdef int32_t[::1] feature = arrays[0], left = arrays[2], count = arrays[4]
    cdef double[::1] cut = arrays[1]
    cdef uint8_t[::1] nan_right = arrays[3]
    for tree in range(n_trees):
        root = starts[tree] + 4 * tree
        feature[root] = feature[root + 2] = projection
        cut[root + 2] = margins[tree % margins.shape[0]]
        cut[root], left[root], nan_right[root], count[root] = -cut[root + 2], 1, 1, outer
        left[root + 2], count[root + 2] = 3, inner
        feature[root + 1] = feature[root + 4] = -1
        count[root + 1] = count[root + 4] = 1
        for old in range(starts[tree], starts[tree + 1]):
            at = old + 4 * tree + 3 + (old > starts[tree])
            feature[at], cut[at], left[at] = old_feature[old], old_cut[old], old_left[old] + 4
            nan_right[at], count[at] = old_nan_right[old], old_count[old]
    return forest.tree_start + 4 * np.arange(n_trees + 1), arrays
