"""Follows rows down the trees one node at a time: to which leaf, and by which path."""

from libc.stdint cimport int32_t, int64_t

import numpy as np

from isoforest._matrix cimport Matrix, checked_address, isf_matrix, isf_value
from isoforest._native._nodes cimport Nodes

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
