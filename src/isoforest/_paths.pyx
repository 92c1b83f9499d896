"""Follows rows down the trees one node at a time: which leaf, by which path, and why."""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

import numpy as np

from isoforest._matrix cimport (
    Matrix,
    checked_address,
    isf_cell,
    isf_features,
    isf_matrix,
    isf_term,
    isf_value,
)
from isoforest._nodes cimport Nodes

cdef enum:
    GROUP = 8  # trees followed side by side, so that their cache misses overlap


cdef inline int64_t next_node(
    Nodes nodes, const isf_matrix* x, int64_t row, int64_t root, int64_t node
) noexcept nogil:
    cdef double value = isf_value(&nodes.features.view, x, row, nodes.feature[node])
    cdef bint right = (value >= nodes.cut[node]) | ((value != value) & nodes.nan_right[node])
    return root + nodes.left[node] + right


def find_leaves(Nodes nodes not None, Matrix X not None, out, int64_t start, int64_t stop):
    """Write each row's leaf in each tree, counted from the tree's root, to `out[start:stop]`."""
    X.check_rows(start, stop, nodes.features.view.n_columns)
    cdef int64_t* leaves = <int64_t*>checked_address(
        out, np.int64, (X.view.n_rows, nodes.n_trees), "out"
    )
    cdef isf_matrix x = X.view
    cdef int64_t[GROUP] at
    cdef int64_t row, group, first, t, n
    cdef bint moved
    with nogil:
        for group in range((nodes.n_trees + GROUP - 1) // GROUP):
            first = group * GROUP
            n = min(<int64_t>GROUP, nodes.n_trees - first)
            for row in range(start, stop):
                for t in range(n):
                    at[t] = nodes.tree_start[first + t]
                moved = True
                while moved:
                    moved = False
                    for t in range(n):
                        if nodes.feature[at[t]] >= 0:
                            at[t] = next_node(nodes, &x, row, nodes.tree_start[first + t], at[t])
                            moved = True
                for t in range(n):
                    leaves[row * nodes.n_trees + first + t] = at[t] - nodes.tree_start[first + t]


def list_paths(Nodes nodes not None, Matrix X not None, indptr, out, int64_t start, int64_t stop):
    """Write the nodes that each row passes to `out[indptr[row]:indptr[row + 1]]`, which fits."""
    X.check_rows(start, stop, nodes.features.view.n_columns)
    cdef const int64_t* first = <const int64_t*>checked_address(
        indptr, np.int64, (X.view.n_rows + 1,), "indptr"
    )
    cdef int32_t* passed = <int32_t*>checked_address(out, np.int32, (first[X.view.n_rows],), "out")
    cdef int64_t row, tree, node, at
    with nogil:
        for row in range(start, stop):
            tree, node = 0, 0
            for at in range(first[row], first[row + 1]):
                passed[at] = <int32_t>node
                if nodes.feature[node] >= 0:
                    node = next_node(nodes, &X.view, row, nodes.tree_start[tree], node)
                elif tree + 1 < nodes.n_trees:
                    tree += 1
                    node = nodes.tree_start[tree]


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


def add_blame(Nodes nodes not None, Matrix X not None, out, int64_t start, int64_t stop):
    """Add to `out[start:stop]` how much each feature's splits shortened each row's paths.

    A node's value is the path length expected of a row that has come that far, so a split is
    credited with the drop from the node to the child. The unit is the typical path length.
    """
    cdef const isf_features* f = &nodes.features.view
    X.check_rows(start, stop, f.n_columns)
    cdef double* blame = <double*>checked_address(out, np.float64, X.shape, "out")
    cdef double gain, scale = 1 / nodes.typical if nodes.typical else 0
    cdef isf_matrix x = X.view
    cdef int64_t row, tree, root, node, child
    with nogil:
        for row in range(start, stop):
            for tree in range(nodes.n_trees):
                node = root = nodes.tree_start[tree]
                while nodes.feature[node] >= 0:
                    child = next_node(nodes, &x, row, root, node)
                    gain = (nodes.value[node] - nodes.value[child]) * scale
                    if nodes.feature[node] < f.n_columns:
                        blame[row * f.n_columns + nodes.feature[node]] += gain
                    else:
                        share_among_terms(
                            f, &x, row, nodes.feature[node], gain, blame + row * f.n_columns
                        )
                    node = child
