"""Grows isolation trees."""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

import numpy as np

from isoforest._matrix cimport (
    Features,
    Matrix,
    address,
    checked_address,
    isf_clamp,
    isf_features,
    isf_index,
    isf_load,
    isf_matrix,
    isf_stored,
    isf_value,
)
from isoforest._native._random cimport below, open_stream, uniform

cdef extern from "isoforest/cpu.h" nogil:
    void ISF_PREFETCH(const void* address)

cdef enum:
    BLIND_DRAWS = 8  # features tried before the constant ones are weeded out
    FETCHED_ROWS = 4  # for each split: a tree has about a split to every four rows

cdef struct Pending:  # a node that is yet to be split
    int32_t node, depth
    int32_t start, stop  # its place in Work.rows
    int32_t n_live  # any feature that varies among them is in candidates[:n_live]

cdef struct Span:  # one feature's values in one node
    double low, high  # leaving out NaN, and with infinity as the largest finite float
    int64_t n_missing

cdef struct Work:  # one thread's state
    isf_matrix x
    isf_features features
    uint64_t random
    int64_t n_cuts  # the random cuts that compete for each split
    int64_t max_depth
    int64_t* rows[2]  # [n_samples] the rows of the nodes at even depths, and at odd ones
    const int64_t* coming  # the next tree's rows, up to `last_coming`, that are yet to be fetched
    const int64_t* last_coming
    double* values  # [n_samples] the values last read
    int32_t* candidates  # the features that the tree may use
    int32_t* n_nonzero  # [n_columns] sparse only: zero, but while a node's values are counted
    Pending* stack
    const bint* cancelled
    # The tree being grown.
    int32_t* feature
    double* cut
    int32_t* left
    uint8_t* nan_right
    int32_t* count


cdef inline int64_t* rows_of(const Work* w, const Pending* p) noexcept nogil:
    return w.rows[p.depth & 1] + p.start


cdef inline void widen(Span* span, double value) noexcept nogil:
    span.low = value if value < span.low else span.low
    span.high = value if value > span.high else span.high
    span.n_missing += value != value


cdef inline Span read_feature(Work* w, const Pending* p, int64_t feature) noexcept nogil:
    """Copy a feature's values in a node to `w.values`."""
    cdef const int64_t* rows = rows_of(w, p)
    cdef double* values = w.values
    cdef int64_t i, n = p.stop - p.start, stride = w.x.row_stride
    cdef const char* column
    cdef bint is_float32 = w.x.is_float32
    # Two spans, because each minimum has to wait for the one before.
    cdef Span span = Span(INFINITY, -INFINITY, 0), other = span
    cdef double first, last = 0
    if w.x.indptr or feature >= w.x.n_columns:
        for i in range(n):
            values[i] = isf_value(&w.features, &w.x, rows[i], feature)
            widen(&span, values[i])
    else:
        column = w.x.data + feature * w.x.column_stride
        for i in range((n + 1) // 2):
            first = isf_load(column + rows[i] * stride, is_float32)
            last = isf_load(column + rows[n - 1 - i] * stride, is_float32)
            values[i], values[n - 1 - i] = first, last
            widen(&span, first)
            widen(&other, last)
        span.n_missing += other.n_missing - (n & (last != last))  # the middle row was read twice
        span.low, span.high = min(span.low, other.low), max(span.high, other.high)
    return Span(isf_clamp(span.low, DBL_MAX), isf_clamp(span.high, DBL_MAX), span.n_missing)


cdef inline bint can_split(Span span, const Pending* p) noexcept nogil:
    return span.low < span.high or 0 < span.n_missing < p.stop - p.start


cdef bint varies(Work* w, const Pending* p, int64_t feature) noexcept nogil:
    """`can_split`, but stopping at the first difference."""
    cdef const int64_t* rows = rows_of(w, p)
    cdef int64_t i, n = p.stop - p.start
    if w.x.indptr and feature < w.x.n_columns and w.n_nonzero[feature] < n:
        return w.n_nonzero[feature] > 0
    cdef double value, first = isf_clamp(isf_value(&w.features, &w.x, rows[0], feature), DBL_MAX)
    for i in range(1, n):
        value = isf_clamp(isf_value(&w.features, &w.x, rows[i], feature), DBL_MAX)
        if value != first and (value == value or first == first):
            return True
    return False


cdef void count_nonzero(Work* w, const Pending* p, int32_t step) noexcept nogil:
    cdef const isf_matrix* x = &w.x
    cdef int64_t row, at
    for row in rows_of(w, p)[: p.stop - p.start]:
        for at in range(isf_index(x, x.indptr, row), isf_index(x, x.indptr, row + 1)):
            w.n_nonzero[isf_index(x, x.indices, at)] += step * (isf_stored(x, at) != 0)


cdef void weed_constants(Work* w, Pending* p) noexcept nogil:
    """Narrow a node's live features, for its descendants too, to those that vary in it."""
    cdef int32_t i, feature, n_live = 0
    if w.x.indptr:
        count_nonzero(w, p, 1)
    for i in range(p.n_live):
        feature = w.candidates[i]
        if varies(w, p, feature):
            w.candidates[i], w.candidates[n_live] = w.candidates[n_live], feature
            n_live += 1
    if w.x.indptr:
        count_nonzero(w, p, -1)
    p.n_live = n_live


cdef inline int32_t draw_feature(Work* w, Pending* p, Span* span) noexcept nogil:
    """Draw and read one of the features that vary in a node. Return -1 if none does."""
    cdef int32_t at, feature, attempt = 0
    while p.n_live:
        at = <int32_t>below(&w.random, p.n_live)
        feature = w.candidates[at]
        span[0] = read_feature(w, p, feature)
        if can_split(span[0], p):
            return feature
        p.n_live -= 1
        w.candidates[at], w.candidates[p.n_live] = w.candidates[p.n_live], feature
        attempt += 1
        if attempt == BLIND_DRAWS:
            weed_constants(w, p)
    return -1


cdef inline double draw_cut(Work* w, Span span) noexcept nogil:
    """Draw a cut in (low, high], so that neither side is empty."""
    if not span.low < span.high:
        return -INFINITY  # only NaN differs: every number goes right
    cdef double share = uniform(&w.random), cut = span.low + share * (span.high - span.low)
    if span.high - span.low > DBL_MAX:
        cut = span.low * (1 - share) + span.high * share
    return cut if span.low < cut <= span.high else span.high


cdef double gap_at(const Work* w, int64_t n, Span span, double cut) noexcept nogil:
    """The empty stretch around a cut, as a share of the span of the values last read."""
    if cut == -INFINITY:
        return 1
    cdef double value, under = span.low, over = span.high
    cdef int64_t i
    for i in range(n):
        value = w.values[i]
        under = max(under, value if value < cut else span.low)
        over = min(over, value if value >= cut else span.high)
    if span.high - span.low > DBL_MAX:
        return (over / 2 - under / 2) / (span.high / 2 - span.low / 2)
    return (over - under) / (span.high - span.low)


cdef inline bint choose_split(Work* w, Pending* p, Span* span) noexcept nogil:
    """Set a node's feature and cut, and leave that feature's values in `w.values`."""
    cdef int32_t feature = -1
    cdef double cut, gap, widest = -1
    for _ in range(w.n_cuts):
        feature = draw_feature(w, p, span)
        if feature < 0:
            return False
        cut = draw_cut(w, span[0])
        gap = gap_at(w, p.stop - p.start, span[0], cut) if w.n_cuts > 1 else 0
        if gap > widest:
            widest, w.feature[p.node], w.cut[p.node] = gap, feature, cut
    if feature != w.feature[p.node]:
        span[0] = read_feature(w, p, w.feature[p.node])
    return True


cdef inline int32_t count_right(const Work* w, int64_t n, double cut) noexcept nogil:
    cdef int32_t n_right = 0
    cdef int64_t i
    for i in range(n):
        n_right += w.values[i] >= cut
    return n_right


cdef inline int32_t partition(Work* w, const Pending* p, double cut) noexcept nogil:
    """Hand the rows down from both ends, with no branches, and return how many go right."""
    cdef const int64_t* rows = rows_of(w, p)
    cdef int64_t* lower = w.rows[~p.depth & 1] + p.start
    cdef const double* values = w.values
    cdef int64_t i, row, n_right = 0, n = p.stop - p.start
    for i in range(n):
        row = rows[i]
        lower[i - n_right] = lower[n - 1 - n_right] = row
        n_right += values[i] >= cut
    return <int32_t>n_right


cdef inline int32_t divide(Work* w, const Pending* p, Span span) noexcept nogil:
    """Send a node's rows to its children, choose NaN's side, and return how many went right."""
    cdef int32_t i, n_right, n = p.stop - p.start
    cdef double cut = w.cut[p.node]
    # NaN goes where a random row with a value does, so that being missing is not itself strange.
    cdef double pick = uniform(&w.random) * (n - span.n_missing)
    if span.n_missing:
        w.nan_right[p.node] = cut > -INFINITY and pick < count_right(w, n, cut)
        if w.nan_right[p.node]:
            for i in range(n):
                w.values[i] = w.values[i] if w.values[i] < cut else cut
    n_right = partition(w, p, cut)
    if not span.n_missing:
        w.nan_right[p.node] = pick < n_right
    return n_right


cdef inline void add_leaf(Work* w, int32_t node, int32_t count) noexcept nogil:
    w.feature[node], w.cut[node], w.left[node], w.nan_right[node] = -1, 0, 0, 0
    w.count[node] = count


cdef inline void fetch_coming(Work* w) noexcept nogil:
    """Start loading a few of the next tree's rows, so that it does not wait for memory."""
    cdef const char* row
    if w.last_coming - w.coming >= FETCHED_ROWS:
        for _ in range(FETCHED_ROWS):
            row = w.x.data + w.coming[0] * w.x.row_stride
            ISF_PREFETCH(row)
            ISF_PREFETCH(row + (w.x.n_columns - 1) * w.x.column_stride)
            w.coming += 1


cdef int32_t grow_tree(Work* w, int32_t n_samples, int32_t n_candidates) noexcept nogil:
    """Grow a tree on `w.rows`, depth first, and return its number of nodes."""
    cdef Pending p
    cdef Span span = Span(0, 0, 0)
    cdef int32_t middle, n_nodes = 1, n_pending = n_samples > 1 and w.max_depth > 0
    cdef bint may_split
    add_leaf(w, 0, n_samples)
    w.stack[0] = Pending(0, 0, 0, n_samples, n_candidates)
    while n_pending and not w.cancelled[0]:
        n_pending -= 1
        p = w.stack[n_pending]
        fetch_coming(w)
        if not choose_split(w, &p, &span):
            continue
        middle = p.stop - divide(w, &p, span)
        w.left[p.node] = n_nodes
        add_leaf(w, n_nodes, middle - p.start)
        add_leaf(w, n_nodes + 1, p.stop - middle)
        may_split = p.depth + 1 < w.max_depth
        w.stack[n_pending] = Pending(n_nodes + 1, p.depth + 1, middle, p.stop, p.n_live)
        n_pending += may_split & (p.stop - middle > 1)
        w.stack[n_pending] = Pending(n_nodes, p.depth + 1, p.start, middle, p.n_live)
        n_pending += may_split & (middle - p.start > 1)
        n_nodes += 2
    return n_nodes


@cython.final
cdef class Grower:
    """Grows trees on one matrix. Any number of threads may call `grow` at once.

    Each split is the one with the widest gap among `n_cuts` random ones.
    """

    cdef Matrix X
    cdef Features features
    cdef uint64_t seed, purpose
    cdef int64_t max_depth, n_cuts
    cdef bint cancelled

    def __cinit__(
        self, Matrix X not None, Features features not None, seed, purpose, max_depth, n_cuts
    ):
        X.check_rows(0, 0, features.view.n_columns)
        if max_depth < 0 or n_cuts < 1:
            raise ValueError("max_depth must be 0 or more, and n_cuts 1 or more")
        self.X, self.features, self.seed, self.purpose = X, features, seed, purpose
        self.max_depth, self.n_cuts = min(max_depth, 2**31 - 1), n_cuts

    def cancel(self):
        """Make every running `grow` return soon, with unfinished trees."""
        self.cancelled = True

    def grow(self, int64_t first_tree, rows, candidates):
        """Grow a tree on each row of `rows`, and return their sizes and five node arrays.

        `candidates` has the features that each tree may use, or one row that serves them all.
        """
        cdef int64_t n_trees, n_samples, n_lists, n_candidates
        n_trees, n_samples = rows.shape
        n_lists, n_candidates = candidates.shape
        cdef const int64_t* drawn = <int64_t*>checked_address(rows, np.int64, rows.shape, "rows")
        cdef const int32_t* allowed = <int32_t*>checked_address(
            candidates, np.int32, (1 if n_lists == 1 else n_trees, n_candidates), "candidates"
        )
        if not 0 < n_samples < 2**30:
            raise ValueError(f"a tree takes 1 to 2**30 - 1 rows, not {n_samples}")
        self.X.check_rows(rows.min(), rows.max() + 1, self.features.view.n_columns)
        if candidates.min() < 0 or candidates.max() >= self.features.count:
            raise ValueError("candidates names a feature that does not exist")

        most = min(2 * n_samples, <int64_t>2 << min(self.max_depth, 31))
        sizes = np.empty(n_trees, np.int64)
        nodes = [np.empty(n_trees * most, dtype) for dtype in ("i4", "f8", "i4", "u1", "i4")]
        scratch = (
            np.empty(n_samples, np.int64),
            np.empty(n_samples, np.int64),
            np.empty(n_samples),
            np.empty(n_candidates, np.int32),
            np.zeros(self.X.view.n_columns if self.X.view.indptr else 0, np.int32),
            np.empty((min(self.max_depth, n_samples) + 2) * sizeof(Pending), np.uint8),
        )
        cdef Work w
        w.x, w.features, w.cancelled = self.X.view, self.features.view, &self.cancelled
        w.n_cuts, w.max_depth = self.n_cuts, self.max_depth
        w.rows[0], w.rows[1] = <int64_t*>address(scratch[0]), <int64_t*>address(scratch[1])
        w.values, w.candidates = <double*>address(scratch[2]), <int32_t*>address(scratch[3])
        w.n_nonzero, w.stack = <int32_t*>address(scratch[4]), <Pending*>address(scratch[5])
        w.feature, w.cut = <int32_t*>address(nodes[0]), <double*>address(nodes[1])
        w.left, w.nan_right = <int32_t*>address(nodes[2]), <uint8_t*>address(nodes[3])
        w.count = <int32_t*>address(nodes[4])
        cdef int64_t* size = <int64_t*>address(sizes)
        cdef bint narrow = not w.x.indptr and 0 <= w.x.n_columns * w.x.column_stride <= 128
        cdef int64_t t, n_nodes = 0
        with nogil:
            for t in range(n_trees):
                w.coming = drawn + (t + 1) * n_samples
                w.last_coming = w.coming + (n_samples if narrow and t + 1 < n_trees else 0)
                memcpy(w.rows[0], drawn + t * n_samples, n_samples * sizeof(int64_t))
                memcpy(
                    w.candidates, allowed + t % n_lists * n_candidates,
                    n_candidates * sizeof(int32_t),
                )
                w.random = open_stream(self.seed, self.purpose, first_tree + t)
                size[t] = grow_tree(&w, <int32_t>n_samples, <int32_t>n_candidates)
                w.feature += size[t]
                w.cut += size[t]
                w.left += size[t]
                w.nan_right += size[t]
                w.count += size[t]
                n_nodes += size[t]
        return sizes, [array[:n_nodes].copy() for array in nodes]
