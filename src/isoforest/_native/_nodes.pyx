"""Checks a forest's arrays, and works out each node's depth and path length.

Every kernel reads a forest through `Nodes`, and relies on these checks instead of its own.
"""

from libc.math cimport fabs

import numpy as np

from isoforest._matrix cimport address, checked_address

cdef extern from "isoforest/exact_math.h" nogil:
    double isf_log(double x)

# Path lengths are whole multiples of 2**-40, so that their sum does not depend on its order.
cdef double ONE = 2.0**40
cdef double EULER_GAMMA = 0.5772156649015329


cdef int64_t compute_rest(int64_t n) noexcept nogil:
    """c(n) in fixed point: the path length that a tree of n rows would add, on average."""
    if n <= 2:
        return <int64_t>ONE * (n == 2)
    return <int64_t>((2 * (isf_log(n - 1.0) + EULER_GAMMA) - 2 * (n - 1.0) / n) * ONE + 0.5)


cdef int64_t[257] SMALL_RESTS = [compute_rest(n) for n in range(257)]


cdef inline int64_t rest(int64_t n) noexcept nogil:
    return SMALL_RESTS[n] if n < 257 else compute_rest(n)


cdef class Nodes:
    """A checked view of a `Forest`."""

    def __cinit__(self, forest, Features features not None):
        self.features = features
        self.n_trees, self.n_nodes = np.size(forest.tree_start) - 1, np.size(forest.feature)
        if self.n_trees < 1 or self.n_nodes >= 2**31:
            raise ValueError("a forest needs at least one tree, and fewer than 2**31 nodes")
        if type(forest.n_samples) is not int or not 0 < forest.n_samples < 2**31:
            raise ValueError(f"a tree takes 1 to 2**31 - 1 rows, not {forest.n_samples!r}")
        self.arrays = (
            forest.tree_start, forest.feature, forest.cut,
            forest.left, forest.nan_right, forest.count,
        )
        shape = (self.n_nodes,)
        self.tree_start = <const int64_t*>checked_address(
            forest.tree_start, np.int64, (self.n_trees + 1,), "tree_start"
        )
        self.feature = <const int32_t*>checked_address(forest.feature, np.int32, shape, "feature")
        self.cut = <const double*>checked_address(forest.cut, np.float64, shape, "cut")
        self.left = <const int32_t*>checked_address(forest.left, np.int32, shape, "left")
        self.nan_right = <const uint8_t*>checked_address(
            forest.nan_right, np.uint8, shape, "nan_right"
        )
        self.count = <const int32_t*>checked_address(forest.count, np.int32, shape, "count")
        cdef const int64_t* given = NULL
        if forest.value is not None:
            given = <const int64_t*>checked_address(forest.value, np.int64, shape, "value")

        self.depths = np.full(self.n_nodes, -1, np.int32)
        self.values = np.zeros(self.n_nodes + 1, np.int64)  # the walk's padding needs a last 0
        self.deciding = np.zeros(self.n_nodes, np.uint8)
        self.heights = np.zeros(self.n_trees, np.int32)
        self.depth = <int32_t*>address(self.depths)
        self.value = <int64_t*>address(self.values)
        self.decides = <uint8_t*>address(self.deciding)
        self.height = <int32_t*>address(self.heights)

        if self.tree_start[0] != 0 or self.tree_start[self.n_trees] != self.n_nodes:
            raise ValueError("tree_start must run from 0 to the number of nodes")
        cdef double longest = 0
        cdef int64_t tree
        for tree in range(self.n_trees):
            longest += self.measure_tree(tree, given)
            self.find_deciding(tree)
        if longest * ONE >= 2.0**63:
            raise ValueError("the forest is too large: its paths may add up to 2**23 steps")
        self.unit = self.n_trees * ONE
        self.typical = <double>self.n_trees * rest(forest.n_samples)

    cdef double measure_tree(self, int64_t tree, const int64_t* given) except -1:
        """Check one tree, fill in what derives from it, and return its longest path length."""
        cdef int64_t root = self.tree_start[tree], stop = self.tree_start[tree + 1]
        cdef int64_t node, child
        cdef double longest = 0
        cdef int32_t depth, height = 0
        if not root < stop <= self.n_nodes:
            raise ValueError(f"tree_start gives tree {tree} no nodes, or nodes that do not exist")
        self.depth[root] = 0
        for node in range(root, stop):
            depth = self.depth[node]
            if not -1 <= self.feature[node] < self.features.count:
                raise ValueError(f"node {node} splits on a feature that does not exist")
            if self.count[node] < 1 or self.nan_right[node] > 1 or depth >= 1 << 22:
                raise ValueError(f"node {node} has an impossible count, depth or NaN direction")
            if depth < 0:
                continue
            self.value[node] = (
                given[node] if given else depth * <int64_t>ONE + rest(self.count[node])
            )
            longest, height = max(longest, fabs(self.value[node])), max(height, depth)
            if self.feature[node] < 0:
                continue
            child = root + self.left[node]
            if not node < child < stop - 1 or self.depth[child] >= 0 or self.depth[child + 1] >= 0:
                raise ValueError(f"node {node} has children that do not exist or are not its own")
            if not self.cut[node] <= 1.7976931348623157e308:
                raise ValueError(f"node {node} has the cut {self.cut[node]}")
            self.depth[child] = self.depth[child + 1] = depth + 1
        self.height[tree] = height
        return longest / ONE

    cdef void find_deciding(self, int64_t tree) noexcept:
        """Mark the splits that scoring needs. As c(2) is 1, one that parts two rows is none."""
        cdef int64_t node, child, root = self.tree_start[tree], n_splits = 0
        cdef const int64_t* value = self.value
        cdef uint8_t* decides = self.decides
        cdef bint is_split
        for node in range(self.tree_start[tree + 1] - 1, root - 1, -1):
            # No branch, as it could not be predicted. A leaf looks at the root, to no effect.
            is_split = (self.feature[node] >= 0) & (self.depth[node] >= 0)
            child = root + self.left[node] * is_split
            decides[node] = is_split & (
                decides[child] | (value[child] != value[node])
                | decides[child + is_split] | (value[child + is_split] != value[node])
            )
            n_splits += decides[node]
        self.n_splits += n_splits
