/* The bit-sliced kernel: scores a block of 512 rows at once, each row being one bit of a set.
 *
 * 1. Rank every value among the sorted cuts of its axis (a feature that some node splits on).
 * 2. Split the ranks into a high and a low digit, and make the set of rows at or above each digit.
 *    The rows that go right at cut (h, l) are then high[h + 1] | (high[h] & low[l]), so an axis
 *    needs about 2 sqrt(cuts) sets, and they stay in cache.
 * 3. Push the sets down each tree, turn the leaves' sets into a leaf number per row, and add up
 *    the leaves' values.
 * 4. Of a large tree, only the splits with the most rows are sliced. The few rows that go on below
 *    them are walked.
 *
 * This file has the tables. They are trusted: whoever lays them out has checked the forest.
 */
#ifndef ISOFOREST_SLICED_H
#define ISOFOREST_SLICED_H

#include "walk.h"

enum {
    ISF_BLOCK = 512,              /* rows in a block */
    ISF_SET_BYTES = ISF_BLOCK / 8, /* row r is bit r / 64 of byte r % 64 */
    ISF_MAX_CUTS = 32767,         /* on one axis: a rank and its NaN flag fill 16 bits */
    ISF_MAX_LEAVES = 32768,       /* in the sliced part of a tree */
    ISF_SET_BITS = 22,            /* in the offset of a set: see isf_split */
    ISF_TREE_GROUP = 8,           /* trees whose values are added in one pass */
    ISF_PALETTE_LEAVES = 128,     /* see isf_palette */
    ISF_PALETTE_VALUES = 32,
    ISF_LIMB_BITS = 28,
    ISF_DIGITS = 6,
    ISF_DIGIT_LEVELS = 7          /* of a search tree, that are also kept as digits */
};

/* The isf_key_digits of a run of 16 entries of a search tree. Where a level has several runs, each
 * after its first is XORed with the one before. */
typedef int8_t isf_pivot_digits[3][16];

/* A value's rank is the number of cuts at or below it. NaN has rank 0, and bit `n_bits` set. */
typedef struct {
    int32_t feature, n_cuts;
    int32_t n_bits, n_low_bits; /* in a rank, and in its low digit */
    int32_t zero_rank;          /* the rank of 0.0 */
    int32_t first_plane;        /* n_bits + 1 sets from here hold the bits of the rows' ranks */
    int32_t first_set;          /* 2^n_low_bits low sets, then 2^(the other bits) + 1 high sets */
    double centre, scale;       /* see isf_key */
    const double *cuts;         /* [n_cuts] ascending, distinct */
    /* [3 << n_bits] The cuts' keys, padded with +NaN, in three parts: a search tree with its root at
     * 1; by rank, the key of the highest cut that a value reaches; and from 2^level, for each level
     * below n_bits, 2^level evenly spaced entries of the second part. */
    const float *pivots;
    const isf_pivot_digits *pivot_digits; /* for the search tree's top levels */
} isf_axis;

/* A split. A tree's rows start in slot 0; its split j moves those that go right to slot j + 1,
 * so that in the end slot k holds leaf k. Its high set, its low set and the slot of the rows that
 * reach it are offsets in units of 8 bytes, packed so that one load gets them all. */
typedef uint64_t isf_split;

ISF_INLINE isf_split isf_split_of(uint64_t high, uint64_t low, uint64_t slot) {
    return (high | low << ISF_SET_BITS | slot << 2 * ISF_SET_BITS) * (ISF_SET_BYTES / 8);
}

/* A small tree's leaves have few distinct values, so their table fits in vector registers. */
typedef struct {
    uint8_t entry[ISF_PALETTE_LEAVES];    /* each leaf's place in `limb` */
    uint32_t limb[2][ISF_PALETTE_VALUES]; /* the values' low ISF_LIMB_BITS bits, and the rest */
    /* The same values by bytes. Whole path lengths, which need only the top byte, come last. */
    uint8_t digit[ISF_DIGITS][ISF_PALETTE_VALUES];
} isf_palette;

/* What a palette can be read by: its limbs, and its digits if its second half is all whole. */
enum { ISF_BY_LIMBS = 1, ISF_BY_DIGITS = 2 };

typedef struct {
    isf_features features;
    const isf_walk *walk;
    int64_t n_axes, n_planes, n_sets;
    int64_t n_trees;               /* padded with empty trees to a multiple of ISF_TREE_GROUP */
    int64_t most_leaves;           /* in any one tree */
    const isf_axis *axes;          /* by ascending feature */
    const int32_t *axis_of_column; /* [n_columns] 1 + the column's axis, or 0 */
    const isf_split *splits[2];    /* by tree, breadth first: for blocks without NaN, and with */
    const int64_t *first_split;    /* [n_trees + 1] */
    const int64_t *value;          /* leaf k of tree t is at first_split[t] + t + k */
    /* As `value`: for a leaf that is a split in `walk`, its node, and its value is 0. For any
     * other, 0, since a root is always sliced. NULL if all the splits are sliced. */
    const uint32_t *rest;
    const isf_palette *palettes;   /* [n_trees] */
    const uint8_t *has_palettes;   /* [n_trees / ISF_TREE_GROUP] the ways that suit all the group */
} isf_sliced;

/* A value's key, for ranking twice as many to a vector. Keys never reverse the order of two
 * values, so only a key that equals a cut's needs an exact look. */
ISF_INLINE float isf_key(double value, double centre, double scale) {
    return (float)((value - centre) * scale);
}

/* A key's first three bytes, the last first, as signed digits in the keys' order. The middle one is
 * never -128, so that it can lend to the last. */
ISF_INLINE void isf_key_digits(float key, int8_t *digit) {
    uint32_t bits;
    key += 0.0f; /* -0.0 + 0.0 is 0.0 */
    memcpy(&bits, &key, sizeof bits);
    bits = key != key ? UINT32_MAX : bits ^ ((0 - (bits >> 31)) | 1u << 31);
    if (!(bits & 0xff0000)) bits = (bits & 0xff000000) | 0x10000;
    for (int d = 0; d < 3; d++) digit[d] = (int8_t)((int)(bits >> (8 + 8 * d) & 255) - 128);
}

/* Writes to out[stop - start] the rows' summed leaf values or, unless `typical` is negative,
 * their anomaly scores (see isf_score_of). Returns 0, or -1 if memory ran out. */
typedef int isf_sliced_kernel(const isf_sliced *forest, const isf_matrix *x, int64_t start,
                              int64_t stop, double typical, double *out);

isf_sliced_kernel isf_sliced_portable;
#if ISF_X86
isf_sliced_kernel isf_sliced_avx2, isf_sliced_avx512;
#endif

static inline isf_sliced_kernel *isf_sliced_for(int level) {
#if ISF_X86
    if (level == ISF_AVX512) return isf_sliced_avx512;
    if (level == ISF_AVX2) return isf_sliced_avx2;
#endif
    (void)level;
    return isf_sliced_portable;
}

#endif
