"""Credits each feature with how much its splits shortened a row's paths."""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np

from isoforest._native._layout cimport (
    ISF_WALK_GROUP,
    WalkTables,
    isf_step,
    isf_walk,
    isf_walk_load,
    isf_walk_step,
)
from isoforest._matrix cimport (
    Matrix,
    address,
    checked_address,
    isf_cell,
    isf_features,
    isf_matrix,
    isf_term,
)


cdef inline void follow_group(
    const isf_walk* w, int64_t group, const double* slots, uint64_t* gains
) noexcept nogil:
    """Walk as walk.h does, adding each step's drop in value to its slot. A leaf's step adds 0."""
    cdef const isf_step* steps = w.steps
    cdef const int64_t* value = w.value
    cdef size_t[ISF_WALK_GROUP] at
    cdef size_t child, slot
    cdef int32_t t
    for t in range(<int32_t>ISF_WALK_GROUP):
        at[t] = w.root[group * ISF_WALK_GROUP + t]
    for _ in range(w.height[group]):
        for t in range(<int32_t>ISF_WALK_GROUP):
            slot = steps[at[t]].slot
            child = isf_walk_step(steps + at[t], slots)
            gains[slot] += value[at[t]] - value[child]
            at[t] = child


cdef void share_among_terms(
    const isf_features* f, const isf_matrix* x, int64_t row, int64_t feature, double gain,
    double* blame,
) noexcept nogil:
    """Divide a projection's gain among its columns, by the size of their terms."""
    cdef int64_t t, first = (feature - f.n_columns) * f.n_terms
    cdef double size, total = 0
    for t in range(first, first + f.n_terms):
        size = isf_term(isf_cell(x, row, f.column[t]), f.centre[t], f.weight[t])
        if size != size:  # a missing value settled the split alone
            blame[f.column[t]] += gain
            return
        total += fabs(size)
    for t in range(first, first + f.n_terms):
        size = fabs(isf_term(isf_cell(x, row, f.column[t]), f.centre[t], f.weight[t]))
        blame[f.column[t]] += gain * (size / total if total > 0 else 1.0 / f.n_terms)


def add_blame(WalkTables walk not None, Matrix X not None, out, int64_t start, int64_t stop):
    """Add to `out[start:stop]` how much each feature's splits shortened each row's paths.

    A node's value is the path length expected of a row that has come that far, so a split is
    credited with the drop from the node to the child. The unit is the typical path length.
    """
    cdef const isf_walk* w = &walk.view
    cdef int64_t row, group, axis, n_columns = w.features.n_columns
    X.check_rows(start, stop, n_columns)
    cdef double* blame = <double*>checked_address(out, np.float64, X.shape, "out")
    scratch = np.zeros(2 * w.n_axes + 1), np.zeros(2 * w.n_axes + 1, np.uint64)
    cdef double* slots = <double*>address(scratch[0])
    cdef uint64_t* gains = <uint64_t*>address(scratch[1])  # signed, but free to wrap on the way
    cdef double gain, scale = 1 / w.typical if w.typical else 0
    with nogil:
        for row in range(start, stop):
            isf_walk_load(w, &X.view, row, slots)
            for group in range(w.n_groups):
                follow_group(w, group, slots, gains)
            for axis in range(w.n_axes):
                gain = <int64_t>(gains[2 * axis] + gains[2 * axis + 1]) * scale
                gains[2 * axis] = gains[2 * axis + 1] = 0
                if w.axis[axis] < n_columns:
                    blame[row * n_columns + w.axis[axis]] += gain
                elif gain:
                    share_among_terms(
                        &w.features, &X.view, row, w.axis[axis], gain, blame + row * n_columns
                    )
