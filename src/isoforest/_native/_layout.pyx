"""Lays a checked forest out as the tables of walk.h and sliced.h, which explain them."""

from libc.math cimport NAN, isfinite
from libc.string cimport memset

import numpy as np

from isoforest._matrix cimport address

STEP = np.dtype([("cut", np.float64), ("slot", np.uint32), ("left", np.uint32)])

cdef enum:
    MAX_SETS = 1 << 18  # 32 MB for each thread


cdef class WalkTables:
    def __cinit__(self, Nodes nodes not None):
        self.nodes = nodes
        # Zeroed memory costs nothing until it is touched, which matters with millions of features.
        self.axis_of_feature = np.zeros(nodes.features.count, np.int32)
        cdef int32_t* axis_of = <int32_t*>address(self.axis_of_feature)
        cdef int64_t tree, node, n_axes = 0
        self.axis = np.empty(min(nodes.n_splits, nodes.features.count), np.int32)
        cdef int32_t* axis = <int32_t*>address(self.axis)
        for node in range(nodes.n_nodes):
            if nodes.decides[node] & (axis_of[max(nodes.feature[node], 0)] == 0):
                axis_of[nodes.feature[node]] = 1
                axis[n_axes] = nodes.feature[node]
                n_axes += 1
                if n_axes == nodes.features.count:
                    break
        self.axis = np.sort(self.axis[:n_axes])
        self.axis_of_feature[self.axis] = np.arange(1, n_axes + 1)

        cdef int64_t n_groups = (nodes.n_trees + ISF_WALK_GROUP - 1) // ISF_WALK_GROUP
        self.steps = np.empty(nodes.n_nodes + 1, STEP)
        self.root = np.full(n_groups * ISF_WALK_GROUP, nodes.n_nodes, np.uint32)
        self.height = np.zeros(n_groups, np.int32)
        cdef isf_step* steps = <isf_step*>address(self.steps)
        cdef uint32_t* root = <uint32_t*>address(self.root)
        cdef int32_t* height = <int32_t*>address(self.height)
        steps[nodes.n_nodes] = isf_step(NAN, 0, nodes.n_nodes)
        for tree in range(nodes.n_trees):
            root[tree] = nodes.tree_start[tree]
            height[tree // ISF_WALK_GROUP] = max(height[tree // ISF_WALK_GROUP], nodes.height[tree])
            write_steps(nodes, root[tree], nodes.tree_start[tree + 1], axis_of, steps)
        self.view = isf_walk(
            nodes.features.view, n_axes, n_groups, <const int32_t*>address(self.axis),
            steps, nodes.value, root, height, nodes.typical,
        )


cdef void write_steps(
    Nodes nodes, uint32_t root, uint32_t stop, const int32_t* axis_of, isf_step* steps
) noexcept:
    """Write one tree, with masks: a branch between leaf and split could not be predicted."""
    cdef const double* cuts[2]
    cdef double unreachable = NAN
    cdef uint32_t node, mask, axis
    cuts[0] = &unreachable
    for node in range(root, stop):
        mask, cuts[1] = -<uint32_t>nodes.decides[node], nodes.cut + node
        axis = axis_of[nodes.feature[node] & mask] - 1
        steps[node].cut = cuts[mask & 1][0]
        steps[node].slot = (2 * axis + nodes.nan_right[node]) & mask
        steps[node].left = node + ((root + nodes.left[node] - node) & mask)


cdef class SlicedTables:
    def __cinit__(self, WalkTables walk not None):
        self.walk, self.arrays = walk, []
        self.view.features, self.view.n_axes = walk.view.features, walk.view.n_axes
        self.view.axis_of_column = <const int32_t*>address(walk.axis_of_feature)
        cdef isf_axis* axes = <isf_axis*>self.allocate(self.view.n_axes * sizeof(isf_axis))
        self.view.axes = axes
        ranks = np.empty(walk.nodes.n_nodes, np.int32)  # of each split's cut, on its axis
        cdef int32_t* rank = <int32_t*>address(ranks)
        self.usable = (
            self.sort_cuts(axes, rank)
            and self.place_axes(axes)
            and self.order_splits(rank)
            and self.make_palettes()
        )

    cdef void* allocate(self, int64_t n_bytes) except NULL:
        """Memory that starts on a cache line and lives as long as the tables."""
        array = np.empty(n_bytes + 64, np.uint8)
        self.arrays.append(array)
        cdef char* start = <char*>address(array)
        return start + (64 - <size_t>start % 64)

    cdef int sort_cuts(self, isf_axis* axes, int32_t* rank) except -1:
        """Give each axis its distinct cuts in order, and each split its rank among them."""
        cdef Nodes nodes = self.walk.nodes
        cdef const isf_step* steps = self.walk.view.steps
        # The splits alone. A leaf is written too, then overwritten.
        split_nodes = np.empty(nodes.n_splits + 1, np.int32)
        split_cuts = np.empty(nodes.n_splits + 1)
        cdef int32_t* split_node = <int32_t*>address(split_nodes)
        cdef double* split_cut = <double*>address(split_cuts)
        cdef int64_t node, i, n = 0
        for node in range(nodes.n_nodes):
            split_node[n], split_cut[n] = node, steps[node].cut
            n += steps[node].left != node

        memset(axes, 0, self.view.n_axes * sizeof(isf_axis))
        for i in range(n):
            axes[steps[split_node[i]].slot // 2].n_cuts += 1
        cdef double* cuts = <double*>self.allocate(n * sizeof(double))
        for i in range(self.view.n_axes):
            axes[i].feature, axes[i].cuts = self.walk.view.axis[i], cuts
            cuts += axes[i].n_cuts
            axes[i].n_cuts = 0

        ascending = split_cuts[:n].argsort()
        cdef const Py_ssize_t* order = <const Py_ssize_t*>address(ascending)
        cdef isf_axis* a
        cdef double cut
        for i in range(n):
            node, cut = split_node[order[i]], split_cut[order[i]]
            a = &axes[steps[node].slot // 2]
            if a.n_cuts == 0 or a.cuts[a.n_cuts - 1] < cut:
                if a.n_cuts == ISF_MAX_CUTS:
                    return False
                (<double*>a.cuts)[a.n_cuts] = cut
                a.n_cuts += 1
                a.zero_rank += cut <= 0
            rank[node] = a.n_cuts
        return True

    cdef int place_axes(self, isf_axis* axes) except -1:
        """Give each axis its digits, its planes and sets, and its search tree."""
        cdef int64_t i, n_pivots = 0
        cdef isf_axis* a
        for i in range(self.view.n_axes):
            a = &axes[i]
            while a.n_cuts >> a.n_bits:
                a.n_bits += 1
            a.n_low_bits = a.n_bits // 2
            a.first_plane, a.first_set = self.view.n_planes, self.view.n_sets
            self.view.n_planes += a.n_bits + 1
            self.view.n_sets += (1 << a.n_low_bits) + (1 << (a.n_bits - a.n_low_bits)) + 1
            n_pivots += 2 << a.n_bits
            if self.view.n_sets > MAX_SETS:
                return False
        # A vector load of the last search tree's top levels may reach past its end.
        cdef float* pivots = <float*>self.allocate(n_pivots * sizeof(float) + 64)
        for i in range(self.view.n_axes):
            plant_pivots(&axes[i], pivots)
            pivots += 2 << axes[i].n_bits
        return True

    cdef int order_splits(self, const int32_t* rank) except -1:
        """List each tree's splits breadth first, and its leaves' values by slot."""
        cdef Nodes nodes = self.walk.nodes
        cdef const isf_step* steps = self.walk.view.steps
        cdef int64_t n_trees = nodes.n_trees + ISF_TREE_GROUP - 1
        n_trees -= n_trees % ISF_TREE_GROUP
        cdef isf_split* splits = <isf_split*>self.allocate(nodes.n_splits * sizeof(isf_split))
        cdef int64_t* first_split = <int64_t*>self.allocate((n_trees + 1) * sizeof(int64_t))
        cdef int64_t* value = <int64_t*>self.allocate((nodes.n_splits + n_trees) * sizeof(int64_t))
        self.view.n_trees, self.view.splits = n_trees, splits
        self.view.first_split, self.view.value = first_split, value

        # Splits that wait their turn, as (node, slot). A leaf is written too, then overwritten.
        waiting = np.empty((min(nodes.n_splits, <int64_t>ISF_MAX_LEAVES) + 3, 2), np.uint32)
        cdef uint32_t* queue = <uint32_t*>address(waiting)
        cdef int64_t tree, head, tail, side
        cdef uint32_t node, child, slot, high
        cdef const isf_axis* a
        first_split[0] = 0
        for tree in range(n_trees):
            node = nodes.tree_start[tree] if tree < nodes.n_trees else nodes.n_nodes
            queue[0], queue[1], value[0] = node, 0, nodes.value[node]
            head, tail = 0, steps[node].left != node
            while head < tail:
                if tail >= ISF_MAX_LEAVES:
                    return False
                node, slot = queue[2 * head], queue[2 * head + 1]
                a = &self.view.axes[steps[node].slot // 2]
                high = a.first_set + (1 << a.n_low_bits) + (rank[node] >> a.n_low_bits)
                splits.high[0] = high * ISF_SET_BYTES
                splits.high[1] = (high + steps[node].slot % 2 * self.view.n_sets) * ISF_SET_BYTES
                splits.low = (a.first_set + (rank[node] & (1 << a.n_low_bits) - 1)) * ISF_SET_BYTES
                splits.slot = slot * ISF_SET_BYTES
                splits += 1
                head += 1
                for side in range(2):
                    child, slot = steps[node].left + side, head if side else slot
                    queue[2 * tail], queue[2 * tail + 1] = child, slot
                    value[slot] = nodes.value[child]
                    tail += steps[child].left != child
            first_split[tree + 1] = first_split[tree] + tail
            value += tail + 1
            self.view.most_leaves = max(self.view.most_leaves, tail + 1)
        return True

    cdef int make_palettes(self) except -1:
        cdef int64_t tree, first, n_trees = self.view.n_trees
        cdef isf_palette* palettes = <isf_palette*>self.allocate(n_trees * sizeof(isf_palette))
        cdef uint8_t* fits = <uint8_t*>self.allocate(n_trees // ISF_TREE_GROUP)
        memset(palettes, 0, n_trees * sizeof(isf_palette))
        memset(fits, 1, n_trees // ISF_TREE_GROUP)
        for tree in range(n_trees):
            first = self.view.first_split[tree]
            fits[tree // ISF_TREE_GROUP] &= fill_palette(
                self.view.value + first + tree,
                self.view.first_split[tree + 1] - first + 1,
                &palettes[tree],
            )
        self.view.palettes, self.view.has_palettes = palettes, fits
        return True


cdef void plant_pivots(isf_axis* a, float* pivots) noexcept:
    # Keys are finest around the middle cut, and scaled to keep clear of float32's limits.
    cdef double spread = a.cuts[a.n_cuts * 3 // 4] - a.cuts[a.n_cuts // 4]
    a.centre = a.cuts[a.n_cuts // 2] if isfinite(a.cuts[a.n_cuts // 2]) else 0
    a.scale = 1 / spread if 1e-300 < spread < 1e300 else 1
    a.pivots = pivots
    cdef int32_t rank, level, i, size = 1 << a.n_bits
    cdef float* reached = pivots + size
    for rank in range(size):
        reached[rank] = NAN
    for i in range(a.n_cuts):
        reached[i + 1] = isf_key(a.cuts[i], a.centre, a.scale)
    for level in range(a.n_bits):
        for i in range(1 << level):
            pivots[(1 << level) + i] = reached[(2 * i + 1) << (a.n_bits - 1 - level)]


cdef bint fill_palette(const int64_t* value, int64_t n_leaves, isf_palette* palette) noexcept:
    """Return False if the leaves do not fit."""
    if n_leaves > ISF_PALETTE_LEAVES:
        return False
    cdef int64_t[ISF_PALETTE_VALUES] distinct
    cdef uint8_t[256] seen  # a hash table of 1 + each value's entry
    cdef uint8_t at, n_values = 0
    cdef int64_t leaf
    memset(seen, 0, sizeof(seen))
    for leaf in range(n_leaves):
        at = (<unsigned long long>value[leaf] * 0x9E3779B97F4A7C15ULL) >> 56
        while seen[at] and distinct[seen[at] - 1] != value[leaf]:
            at += 1
        if not seen[at]:
            if n_values == ISF_PALETTE_VALUES or value[leaf] >> 2 * ISF_LIMB_BITS:
                return False
            distinct[n_values] = value[leaf]
            palette.limb[0][n_values] = value[leaf] & (1 << ISF_LIMB_BITS) - 1
            palette.limb[1][n_values] = value[leaf] >> ISF_LIMB_BITS
            n_values += 1
            seen[at] = n_values
        palette.entry[leaf] = seen[at] - 1
    return True
