/* Counting, for a tile of 512 rows at once, how many of a list of row sets each row is in.
 *
 * A set is 64 bytes, in which row r is bit r / 64 of byte r % 64. The counts are kept as eight bit
 * planes, so that adding a set takes about two logical operations for the whole tile.
 */
#ifndef ISOFOREST_LEAF_TILES_H
#define ISOFOREST_LEAF_TILES_H

#include "leaf_cells.h"

enum {
    ISF_TILE = 512,   /* rows in a tile */
    ISF_WORDS = 8,    /* 64-bit words in a set */
    ISF_GROUP = 16,   /* sets added in one step */
    ISF_ROUND = 240,  /* whole groups that eight planes can count */
    ISF_STRETCH = 32  /* counts that a search passes over at once */
};

/* Add the bits a and b to *plane, and return the carry. */
ISF_INLINE uint64_t isf_carry(uint64_t *plane, uint64_t a, uint64_t b) {
    const uint64_t before = *plane, after = before ^ a ^ b;
    *plane = after;
    return (a & b) | (~after & (a | b));
}

/* Add word w of four sets to the two lowest planes, and return the carry. */
ISF_INLINE uint64_t isf_add_four(uint64_t *ones, uint64_t *twos, const uint64_t *const *sets,
                                 int w) {
    const uint64_t a = isf_carry(ones, sets[0][w], sets[1][w]);
    const uint64_t b = isf_carry(ones, sets[2][w], sets[3][w]);
    return isf_carry(twos, a, b);
}

ISF_INLINE void isf_add_group(uint64_t (*__restrict planes)[ISF_WORDS],
                              const uint64_t *const *sets) {
    ISF_KEEP_LOOP
    for (int w = 0; w < ISF_WORDS; w++) {
        uint64_t ones = planes[0][w], twos = planes[1][w], fours = planes[2][w];
        const uint64_t a = isf_add_four(&ones, &twos, sets, w);
        const uint64_t b = isf_add_four(&ones, &twos, sets + 4, w);
        const uint64_t low = isf_carry(&fours, a, b);
        const uint64_t c = isf_add_four(&ones, &twos, sets + 8, w);
        const uint64_t d = isf_add_four(&ones, &twos, sets + 12, w);
        const uint64_t high = isf_carry(&fours, c, d);
        uint64_t carry = isf_carry(&planes[3][w], low, high);
        for (int p = 4; p < 8; p++) carry = isf_carry(&planes[p][w], carry, 0);
        planes[0][w] = ones, planes[1][w] = twos, planes[2][w] = fours;
    }
}

/* One of the three steps that swap the index of the plane with that of the bit in each byte. */
ISF_INLINE void isf_swap_bits(uint64_t (*planes)[ISF_WORDS], int step, uint64_t mask) {
    for (int p = 0; p < 8; p++) {
        if (p & step) continue;
        ISF_KEEP_LOOP
        for (int w = 0; w < ISF_WORDS; w++) {
            const uint64_t moved = (planes[p][w] >> step ^ planes[p + step][w]) & mask;
            planes[p + step][w] ^= moved;
            planes[p][w] ^= moved << step;
        }
    }
}

/* Set counts[r] to before[r] plus the number of the sets table[chosen[0 .. n - 1]] that hold row r,
 * and return the highest. `n` is a multiple of ISF_GROUP: the caller pads with an empty set. */
ISF_INLINE int32_t isf_add_sets_of(const uint8_t *table, const int32_t *chosen, int64_t n,
                                   const int32_t *before, int32_t *counts) {
    int32_t peak = 0;
    for (int64_t done = 0; done == 0 || done < n; done += ISF_ROUND, before = counts) {
        uint64_t planes[8][ISF_WORDS] = {{0}};
        for (int64_t at = done; at < n && at < done + ISF_ROUND; at += ISF_GROUP) {
            const uint64_t *sets[ISF_GROUP];
            for (int j = 0; j < ISF_GROUP; j++)
                sets[j] = (const uint64_t *)table + (int64_t)chosen[at + j] * ISF_WORDS;
            isf_add_group(planes, sets);
        }
        isf_swap_bits(planes, 1, 0x5555555555555555u);
        isf_swap_bits(planes, 2, 0x3333333333333333u);
        isf_swap_bits(planes, 4, 0x0f0f0f0f0f0f0f0fu);
        for (int r = 0; r < ISF_TILE; r++) {
            const int32_t count = before[r] + ((const uint8_t *)planes)[r];
            counts[r] = count;
            peak = count > peak ? count : peak;
        }
    }
    return peak;
}

/* List the rows whose count is at least `floor`, and return how many there are. */
ISF_INLINE int isf_select_of(const int32_t *counts, int32_t floor, int32_t *rows) {
    int n = 0;
    for (int from = 0; from < ISF_TILE; from += ISF_STRETCH) {
        int32_t below = -1;
        ISF_KEEP_LOOP
        for (int r = 0; r < ISF_STRETCH; r++) below &= counts[from + r] - floor;
        if (below < 0) continue;
        for (int r = from; r < from + ISF_STRETCH; r++) {
            rows[n] = r;
            n += counts[r] >= floor;
        }
    }
    return n;
}

ISF_INLINE uint64_t isf_squares_of(const int32_t *counts) {
    uint64_t sum = 0;
    for (int r = 0; r < ISF_TILE; r++) sum += (uint64_t)(uint32_t)counts[r] * (uint32_t)counts[r];
    return sum;
}

/* Write the first n of counts / totals, with 0 for 0 / 0 and for shares below `floor`. */
ISF_INLINE void isf_shares_of(const int32_t *counts, const int32_t *totals, int n, float floor,
                              float *out) {
    for (int r = 0; r < n; r++) {
        const float share = (float)counts[r] / (float)(totals[r] + !totals[r]);
        out[r] = share >= floor ? share : 0.0f;
    }
}

#define ISF_TILE_KERNELS(level, target)                                                         \
    target static int32_t isf_add_sets_##level(const uint8_t *table, const int32_t *chosen,     \
                                               int64_t n, const int32_t *before,                \
                                               int32_t *counts) {                               \
        return isf_add_sets_of(table, chosen, n, before, counts);                               \
    }                                                                                           \
    target static int isf_select_##level(const int32_t *counts, int32_t floor, int32_t *rows) { \
        return isf_select_of(counts, floor, rows);                                              \
    }                                                                                           \
    target static uint64_t isf_squares_##level(const int32_t *counts) {                         \
        return isf_squares_of(counts);                                                          \
    }                                                                                           \
    target static void isf_shares_##level(const int32_t *counts, const int32_t *totals, int n,  \
                                          float floor, float *out) {                            \
        isf_shares_of(counts, totals, n, floor, out);                                           \
    }

ISF_TILE_KERNELS(portable, )
ISF_TILE_KERNELS(avx2, ISF_TARGET_AVX2)
ISF_TILE_KERNELS(avx512, ISF_TARGET_AVX512)

typedef struct {
    int32_t (*add_sets)(const uint8_t *, const int32_t *, int64_t, const int32_t *, int32_t *);
    int (*select)(const int32_t *, int32_t, int32_t *);
    uint64_t (*squares)(const int32_t *);
    void (*shares)(const int32_t *, const int32_t *, int, float, float *);
} isf_tile_kernel;

/* Indexed by isf_level. */
static const isf_tile_kernel isf_tile_kernels[] = {
    {isf_add_sets_portable, isf_select_portable, isf_squares_portable, isf_shares_portable},
    {isf_add_sets_avx2, isf_select_avx2, isf_squares_avx2, isf_shares_avx2},
    {isf_add_sets_avx512, isf_select_avx512, isf_squares_avx512, isf_shares_avx512},
};

#endif
