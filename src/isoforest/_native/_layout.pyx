"""Lays a checked forest out as the tables of walk.h and sliced.h, which explain them."""

from libc.math cimport NAN, fabs, isfinite
from libc.stdint cimport UINT32_MAX
from libc.string cimport memset

import numpy as np

from isoforest._matrix cimport address

STEP = np.dtype([(name, np.uint32) for name in ("bar_low", "bar_high", "slot", "left")])

ctypedef int8_t[3][16] Run  # an isf_pivot_digits

cdef enum:
    MAX_SETS = 1 << 18  # 32 MB for each thread. Twice so many fit an isf_split.
    LEAST_SAVED = 300  # splits in a tree: slicing so many costs as much as looking for rows to walk

# A split that a smaller share of the rows reach is walked in less time than it is sliced.
cdef double RAREST_SLICED = 5e-4


cdef class WalkTables:
    def __cinit__(self, Nodes nodes not None):
        self.nodes = nodes
        # Zeroed memory costs nothing until it is touched, which matters with millions of features.
        axis_of_feature = np.zeros(nodes.features.count, np.int32)  # 1 + its axis, or 0
        cdef int32_t* axis_of = <int32_t*>address(axis_of_feature)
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
        axis_of_feature[self.axis] = np.arange(1, n_axes + 1)

        cdef int64_t n_groups = (nodes.n_trees + ISF_WALK_GROUP - 1) // ISF_WALK_GROUP
        self.steps = np.empty(nodes.n_nodes + 1, STEP)
        self.root = np.full(n_groups * ISF_WALK_GROUP, nodes.n_nodes, np.uint32)
        self.height = np.zeros(n_groups, np.int32)
        cdef isf_step* steps = <isf_step*>address(self.steps)
        cdef uint32_t* root = <uint32_t*>address(self.root)
        cdef int32_t* height = <int32_t*>address(self.height)
        steps[nodes.n_nodes] = isf_step(UINT32_MAX, UINT32_MAX, 0, nodes.n_nodes)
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
    cdef const uint8_t* decides = nodes.decides
    cdef const uint8_t* nan_right = nodes.nan_right
    cdef const int32_t* feature = nodes.feature
    cdef const int32_t* left = nodes.left
    cdef const double* cut = nodes.cut
    cdef uint32_t node, mask, axis
    cdef uint64_t bar
    for node in range(root, stop):
        mask, bar = -<uint32_t>decides[node], isf_place(cut[node], 0) - 1
        axis = axis_of[feature[node] & mask] - 1
        steps[node].bar_low, steps[node].bar_high = <uint32_t>bar | ~mask, (bar >> 32) | ~mask
        steps[node].slot = (2 * axis + nan_right[node]) & mask
        steps[node].left = node + ((root + left[node] - node) & mask)


cdef class SlicedTables:
    def __cinit__(self, WalkTables walk not None):
        self.walk, self.arrays = walk, []
        self.view.features, self.view.walk = walk.view.features, &walk.view
        scratch = np.empty(walk.nodes.n_splits + 1, np.int32), np.zeros(len(walk.steps), np.int32)
        cdef int32_t* chosen = <int32_t*>address(scratch[0])  # the splits to slice
        cdef int32_t* rank = <int32_t*>address(scratch[1])  # of each one's cut; 0 in other nodes
        self.usable = (
            self.choose_splits(chosen)
            and self.sort_cuts(chosen, rank)
            and self.place_axes()
            and self.order_splits(rank)
            and self.make_palettes()
        )

    cdef void* allocate(self, int64_t n_bytes) except NULL:
        """Memory that starts on a cache line and lives as long as the tables."""
        array = np.empty(n_bytes + 64, np.uint8)
        self.arrays.append(array)
        cdef char* start = <char*>address(array)
        return start + (64 - <size_t>start % 64)

    cdef int choose_splits(self, int32_t* chosen) except -1:
        """List the deciding splits or, where that saves enough, those that many rows reach."""
        cdef Nodes nodes = self.walk.nodes
        cdef const uint8_t* decides = nodes.decides
        cdef const int32_t* count = nodes.count
        cdef int64_t tree, root, node, n
        cdef int32_t too_few
        cdef double rarest
        for rarest in (RAREST_SLICED, 0):
            n = 0
            for tree in range(nodes.n_trees):
                root = nodes.tree_start[tree]
                too_few = <int32_t>(count[root] * rarest)
                for node in range(root, nodes.tree_start[tree + 1]):
                    chosen[n] = node  # any other is written too, then overwritten
                    n += decides[node] & (count[node] > too_few)
            if n == nodes.n_splits or nodes.n_splits - n > LEAST_SAVED * nodes.n_trees:
                break
        self.n_splits = n
        return True

    cdef int sort_cuts(self, const int32_t* chosen, int32_t* rank) except -1:
        """Find the axes, give each its distinct cuts in order, and each split its cut's rank."""
        cdef Nodes nodes = self.walk.nodes
        cdef const isf_walk* walk = &self.walk.view
        cdef int64_t node, i, n = self.n_splits
        cdef isf_axis* axes = <isf_axis*>self.allocate(walk.n_axes * sizeof(isf_axis))
        cdef double* cuts = <double*>self.allocate(n * sizeof(double))
        self.arrays.append(np.zeros(nodes.features.count, np.int32))
        cdef int32_t* axis_of = <int32_t*>address(self.arrays[len(self.arrays) - 1])
        self.view.axes, self.view.axis_of_column = axes, axis_of
        split_cuts = np.empty(n)
        cdef double* split_cut = <double*>address(split_cuts)
        for i in range(n):
            split_cut[i] = nodes.cut[chosen[i]]
            axis_of[nodes.feature[chosen[i]]] += 1  # for now, how many cuts it has
        memset(axes, 0, walk.n_axes * sizeof(isf_axis))
        cdef int32_t feature
        for feature in walk.axis[: walk.n_axes]:
            if axis_of[feature]:
                axes[self.view.n_axes].feature, axes[self.view.n_axes].cuts = feature, cuts
                cuts += axis_of[feature]
                self.view.n_axes += 1
                axis_of[feature] = self.view.n_axes

        ascending = split_cuts.argsort()
        cdef const Py_ssize_t* order = <const Py_ssize_t*>address(ascending)
        cdef isf_axis* a
        cdef double cut
        for i in range(n):
            node, cut = chosen[order[i]], split_cut[order[i]]
            a = &axes[axis_of[nodes.feature[node]] - 1]
            if a.n_cuts == 0 or a.cuts[a.n_cuts - 1] < cut:
                if a.n_cuts == ISF_MAX_CUTS:
                    return False
                (<double*>a.cuts)[a.n_cuts] = cut
                a.n_cuts += 1
                a.zero_rank += cut <= 0
            rank[node] = a.n_cuts
        return True

    cdef int place_axes(self) except -1:
        """Give each axis its digits, its planes and sets, and its search tree."""
        cdef isf_axis* axes = <isf_axis*>self.view.axes
        cdef int64_t i, n_pivots = 0, n_runs = 0
        cdef isf_axis* a
        for i in range(self.view.n_axes):
            a = &axes[i]
            while a.n_cuts >> a.n_bits:
                a.n_bits += 1
            a.n_low_bits = a.n_bits // 2
            a.first_plane, a.first_set = self.view.n_planes, self.view.n_sets
            self.view.n_planes += a.n_bits + 1
            self.view.n_sets += (1 << a.n_low_bits) + (1 << (a.n_bits - a.n_low_bits)) + 1
            n_pivots += 3 << a.n_bits
            n_runs += digit_runs(a)
            if self.view.n_sets > MAX_SETS:
                return False
        # A vector load of the last search tree's top levels may reach past its end.
        cdef float* pivots = <float*>self.allocate(n_pivots * sizeof(float) + 64)
        cdef Run* runs = <Run*>self.allocate(n_runs * sizeof(Run))
        for i in range(self.view.n_axes):
            plant_pivots(&axes[i], pivots)
            plant_digits(&axes[i], runs)
            runs += digit_runs(&axes[i])
            pivots += 3 << axes[i].n_bits
        return True

    cdef int order_splits(self, const int32_t* rank) except -1:
        """List each tree's splits breadth first, and its leaves' values by slot."""
        cdef Nodes nodes = self.walk.nodes
        cdef const isf_step* steps = self.walk.view.steps
        cdef int64_t n_trees = nodes.n_trees + ISF_TREE_GROUP - 1
        n_trees -= n_trees % ISF_TREE_GROUP
        cdef int64_t n_leaves = self.n_splits + n_trees
        cdef isf_split* splits = <isf_split*>self.allocate(2 * self.n_splits * sizeof(isf_split))
        cdef int64_t* first_split = <int64_t*>self.allocate((n_trees + 1) * sizeof(int64_t))
        cdef int64_t* value = <int64_t*>self.allocate(n_leaves * sizeof(int64_t))
        cdef uint32_t* rest = <uint32_t*>self.allocate(n_leaves * sizeof(uint32_t))
        self.view.n_trees = n_trees
        self.view.splits[0], self.view.splits[1] = splits, splits + self.n_splits
        self.view.first_split, self.view.value = first_split, value
        self.view.rest = rest if self.n_splits < nodes.n_splits else NULL

        # Splits that wait their turn, as (node, slot). A leaf is written too, then overwritten.
        waiting = np.empty((min(self.n_splits, <int64_t>ISF_MAX_LEAVES) + 3, 2), np.uint32)
        cdef uint32_t* queue = <uint32_t*>address(waiting)
        cdef int64_t tree, head, tail, side
        cdef uint32_t node, child, slot, high, low
        cdef const isf_axis* a
        first_split[0] = 0
        for tree in range(n_trees):
            node = nodes.tree_start[tree] if tree < nodes.n_trees else nodes.n_nodes
            queue[0], queue[1], rest[0] = node, 0, node
            head, tail = 0, rank[node] != 0
            while head < tail:
                if tail >= ISF_MAX_LEAVES:
                    return False
                node, slot = queue[2 * head], queue[2 * head + 1]
                a = &self.view.axes[self.view.axis_of_column[nodes.feature[node]] - 1]
                high = a.first_set + (1 << a.n_low_bits) + (rank[node] >> a.n_low_bits)
                low = a.first_set + (rank[node] & (1 << a.n_low_bits) - 1)
                splits[0] = isf_split_of(high, low, slot)
                high += steps[node].slot % 2 * self.view.n_sets
                splits[self.n_splits] = isf_split_of(high, low, slot)
                splits += 1
                head += 1
                for side in range(2):
                    child, slot = steps[node].left + side, head if side else slot
                    queue[2 * tail], queue[2 * tail + 1], rest[slot] = child, slot, child
                    tail += rank[child] != 0
            for slot in range(tail + 1):
                node = rest[slot]
                value[slot] = nodes.value[node] if steps[node].left == node else 0
                rest[slot] = 0 if steps[node].left == node else node
            first_split[tree + 1] = first_split[tree] + tail
            value += tail + 1
            rest += tail + 1
            self.view.most_leaves = max(self.view.most_leaves, tail + 1)
        return True

    cdef int make_palettes(self) except -1:
        cdef int64_t tree, first, n_trees = self.view.n_trees
        cdef isf_palette* palettes = <isf_palette*>self.allocate(n_trees * sizeof(isf_palette))
        cdef uint8_t* fits = <uint8_t*>self.allocate(n_trees // ISF_TREE_GROUP)
        memset(palettes, 0, n_trees * sizeof(isf_palette))
        memset(fits, ISF_BY_LIMBS | ISF_BY_DIGITS, n_trees // ISF_TREE_GROUP)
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
        reached[rank] = fabs(NAN)
    for i in range(a.n_cuts):
        reached[i + 1] = isf_key(a.cuts[i], a.centre, a.scale)
    for level in range(a.n_bits):
        for i in range(1 << level):
            pivots[(1 << level) + i] = reached[(2 * i + 1) << (a.n_bits - 1 - level)]
            reached[size + (1 << level) + i] = reached[i << (a.n_bits - level)]


cdef inline int32_t digit_runs(const isf_axis* a) noexcept:
    return ((1 << min(a.n_bits, <int32_t>ISF_DIGIT_LEVELS)) + 15) // 16


cdef void plant_digits(isf_axis* a, Run* runs) noexcept:
    cdef int8_t[3] digit
    cdef int32_t at, run, d, n_runs = digit_runs(a)
    a.pivot_digits = runs
    for at in range(16 * n_runs):
        isf_key_digits(a.pivots[at] if 0 < at < 1 << a.n_bits else NAN, digit)
        for d in range(3):
            runs[at // 16][d][at % 16] = digit[d]
    for run in range(n_runs - 1, 0, -1):
        if run & (run - 1):  # a level starts at a power of two
            for at in range(3 * 16):
                runs[run][at // 16][at % 16] ^= runs[run - 1][at // 16][at % 16]


cdef uint8_t fill_palette(const int64_t* value, int64_t n_leaves, isf_palette* palette) noexcept:
    """Return the ways in which it can be read, or 0 if the leaves do not fit."""
    if n_leaves > ISF_PALETTE_LEAVES:
        return 0
    cdef int64_t[ISF_PALETTE_VALUES] distinct
    cdef uint8_t[256] seen  # a hash table of 1 + each value's entry
    cdef uint8_t at, entry, n_fractions = 0, n_whole = 0
    cdef int64_t leaf, digit
    memset(seen, 0, sizeof(seen))
    for leaf in range(n_leaves):
        at = (<unsigned long long>value[leaf] * 0x9E3779B97F4A7C15ULL) >> 56
        while seen[at] and distinct[seen[at] - 1] != value[leaf]:
            at += 1
        if not seen[at]:
            if n_fractions + n_whole == ISF_PALETTE_VALUES or value[leaf] >> 8 * ISF_DIGITS:
                return 0
            if value[leaf] & (<int64_t>1 << 8 * (ISF_DIGITS - 1)) - 1:
                entry = n_fractions
                n_fractions += 1
            else:
                n_whole += 1
                entry = ISF_PALETTE_VALUES - n_whole
            seen[at], distinct[entry] = entry + 1, value[leaf]
            palette.limb[0][entry] = value[leaf] & (1 << ISF_LIMB_BITS) - 1
            palette.limb[1][entry] = value[leaf] >> ISF_LIMB_BITS
            for digit in range(<int64_t>ISF_DIGITS):
                palette.digit[digit][entry] = value[leaf] >> 8 * digit & 255
        palette.entry[leaf] = seen[at] - 1
    return ISF_BY_LIMBS | ISF_BY_DIGITS * (2 * n_fractions <= ISF_PALETTE_VALUES)
