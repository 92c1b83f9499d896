from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t

from isoforest._matrix cimport isf_features, isf_matrix
from isoforest._native._nodes cimport Nodes


cdef extern from "isoforest/walk.h" nogil:
    enum:
        ISF_WALK_GROUP

    ctypedef struct isf_step:
        uint32_t bar_low, bar_high, slot, left

    ctypedef struct isf_walk:
        isf_features features
        int64_t n_axes, n_groups
        const int32_t* axis
        const isf_step* steps
        const int64_t* value
        const uint32_t* root
        const int32_t* height
        double typical

    double isf_score_of(double sum, double typical)
    uint64_t isf_place(double value, uint32_t nan_right)
    uint32_t isf_walk_step(const isf_step* step, const double* slots)
    void isf_walk_load(const isf_walk* w, const isf_matrix* x, int64_t row, double* slots)
    double isf_walk_score(const isf_walk* w, const double* row, double* slots)
    void isf_walk_sum(
        const isf_walk* w, const isf_matrix* x, int64_t first, int64_t n, double* slots,
        int64_t* sums,
    )


cdef extern from "isoforest/sliced.h" nogil:
    enum:
        ISF_BLOCK
        ISF_MAX_CUTS
        ISF_MAX_LEAVES
        ISF_TREE_GROUP
        ISF_PALETTE_LEAVES
        ISF_PALETTE_VALUES
        ISF_LIMB_BITS
        ISF_DIGITS
        ISF_DIGIT_LEVELS
        ISF_BY_LIMBS
        ISF_BY_DIGITS

    ctypedef struct isf_axis:
        int32_t feature, n_cuts, n_bits, n_low_bits, zero_rank, first_plane, first_set
        double centre, scale
        const double* cuts
        const float* pivots
        const void* pivot_digits

    ctypedef uint64_t isf_split

    ctypedef struct isf_palette:
        uint8_t* entry
        uint32_t** limb
        uint8_t** digit

    ctypedef struct isf_sliced:
        isf_features features
        const isf_walk* walk
        int64_t n_axes, n_planes, n_sets, n_trees, most_leaves
        const isf_axis* axes
        const int32_t* axis_of_column
        const isf_split* splits[2]
        const int64_t* first_split
        const int64_t* value
        const uint32_t* rest
        const isf_palette* palettes
        const uint8_t* has_palettes

    ctypedef int isf_sliced_kernel(
        const isf_sliced* forest, const isf_matrix* x, int64_t start, int64_t stop,
        double typical, double* out,
    ) noexcept

    isf_split isf_split_of(uint64_t high, uint64_t low, uint64_t slot)
    float isf_key(double value, double centre, double scale)
    void isf_key_digits(float key, int8_t* digit)
    isf_sliced_kernel* isf_sliced_for(int level)


cdef class WalkTables:
    cdef isf_walk view
    cdef Nodes nodes
    cdef readonly object axis, steps, root, height  # the arrays behind `view`


cdef class SlicedTables:
    cdef isf_sliced view
    cdef WalkTables walk
    cdef list arrays  # what `view` points into
    cdef readonly bint usable  # False for a forest past the kernel's limits
    cdef readonly int64_t n_splits  # that are sliced

    cdef void* allocate(self, int64_t n_bytes) except NULL
    cdef int choose_splits(self, int32_t* chosen) except -1
    cdef int sort_cuts(self, const int32_t* chosen, int32_t* rank) except -1
    cdef int place_axes(self) except -1
    cdef int order_splits(self, const int32_t* rank) except -1
    cdef int make_palettes(self) except -1
