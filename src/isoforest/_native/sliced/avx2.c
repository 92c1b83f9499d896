/* The bit-sliced kernel for AVX2. Its gathers are slow, so it looks tables up a byte at a time. */
#include "isoforest/cpu.h"
#if ISF_X86

#define ISA avx2
#define TARGET ISF_TARGET_AVX2
#define VECTOR_BYTES 32
#include "block.h"
#include "x86.h"

typedef __m256i vector;
#define ALL(byte) _mm256_set1_epi8((char)(byte))
#define AND _mm256_and_si256
#define OR _mm256_or_si256
#define XOR _mm256_xor_si256
#define UNLESS _mm256_andnot_si256
#define ADD _mm256_add_epi8
#define SUBTRACT _mm256_sub_epi8
#define SAME _mm256_cmpeq_epi8
#define ABOVE _mm256_cmpgt_epi8
#define LOOK_UP _mm256_shuffle_epi8
#define ADD_PAIRS _mm256_add_epi16
#define ODD_BYTES(pairs) _mm256_srli_epi16(pairs, 8)

TARGET ISF_INLINE __m256i table_of(const void *sixteen_bytes) {
    return _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)sixteen_bytes));
}

#include "digits.h"

/* Each half of its vectors has four keys of every eight. */
TARGET ISF_INLINE search start_search(const float *key) {
    static const int8_t by_byte[16] = {1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15, 0, 4, 8, 12};
    __m256 v[4];
    UNROLL for (int i = 0; i < 4; i++) {
        const __m256 keys = _mm256_add_ps(_mm256_loadu_ps(key + 8 * i), _mm256_setzero_ps());
        v[i] = _mm256_castsi256_ps(LOOK_UP(_mm256_castps_si256(keys), table_of(by_byte)));
    }
    transpose_fours(v);
    return search_of(_mm256_castps_si256(v[0]), _mm256_castps_si256(v[1]),
                     _mm256_castps_si256(v[2]));
}

/* Takes eight keys down two levels, by loading each one's three pivots together. Returns ties. */
TARGET ISF_INLINE uint64_t descend_two(const float *table, const float *key, uint16_t *rank) {
    const __m256 keys = _mm256_loadu_ps(key);
    __m256 pivots[4], tied = _mm256_setzero_ps();
    __m256i passed = _mm256_setzero_si256();
    UNROLL for (int i = 0; i < 4; i++)
        pivots[i] = _mm256_set_m128(_mm_loadu_ps(table + 4 * (size_t)rank[i + 4]),
                                    _mm_loadu_ps(table + 4 * (size_t)rank[i]));
    transpose_fours(pivots);
    UNROLL for (int i = 1; i < 4; i++) {
        const __m256 reaches = _mm256_cmp_ps(keys, pivots[i], _CMP_GE_OQ);
        passed = _mm256_sub_epi32(passed, _mm256_castps_si256(reaches));
        tied = _mm256_or_ps(tied, _mm256_cmp_ps(keys, pivots[i], _CMP_EQ_OQ));
    }
    const __m128i before = _mm_slli_epi16(_mm_loadu_si128((__m128i *)rank), 2);
    const __m128i steps =
        _mm_packus_epi32(_mm256_castsi256_si128(passed), _mm256_extracti128_si256(passed, 1));
    _mm_storeu_si128((__m128i *)rank, _mm_add_epi16(before, steps));
    return (uint64_t)_mm256_movemask_ps(tied);
}

/* Takes ranks of `n_top` bits, with their NaN flag, down the rest of the search tree. */
TARGET ISF_INLINE uint64_t finish_search(const isf_axis *a, int n_top, const float *key,
                                         uint8_t *low, uint8_t *high) {
    const int n_bits = a->n_bits;
    const float *reached = a->pivots + ((size_t)1 << n_bits), *spaced = reached + (1 << n_bits);
    uint16_t rank[STRIP];
    uint64_t tied = 0;
    for (int r = 0; r < STRIP; r++) rank[r] = low[r] & ((1 << n_top) - 1);
    for (int level = n_top + 2; level <= n_bits; level += 2) {
        const float *table = level == n_bits ? reached : spaced + (1 << level);
        UNROLL for (int r = 0; r < STRIP; r += 8)
            tied |= descend_two(table, key + r, rank + r) << r;
    }
    for (int r = 0; r < STRIP; r++) rank[r] |= low[r] >> n_top ? 1 << n_bits : 0;
    for (int r = 0; r < STRIP; r++) low[r] = (uint8_t)rank[r];
    for (int r = 0; r < STRIP; r++) high[r] = (uint8_t)(rank[r] >> 8);
    return tied;
}

TARGET ISF_INLINE uint64_t rank_strip(const isf_axis *a, const float *key, uint8_t *low,
                                      uint8_t *high) {
    const int n_bits = a->n_bits, n_top = n_bits <= ISF_DIGIT_LEVELS ? n_bits : 6 - n_bits % 2;
    const __m256i in_order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7), flag = ALL(1 << n_top);
    search s[2] = {start_search(key), start_search(key + 32)};
    uint64_t in_doubt = 0;
    UNROLL for (int level = 0; level < ISF_DIGIT_LEVELS; level++) {
        if (level >= n_top) break;
        UNROLL for (int i = 0; i < 2; i++) descend(a->pivot_digits, level, s + i);
    }
    UNROLL for (int i = 0; i < 2; i++) {
        /* The root's bit has risen to where the NaN flag goes. */
        const __m256i ranks = XOR(UNLESS(s[i].is_nan, s[i].at), flag);
        const __m256i doubts =
            _mm256_permutevar8x32_epi32(UNLESS(s[i].is_nan, s[i].in_doubt), in_order);
        _mm256_storeu_si256((__m256i *)low + i, _mm256_permutevar8x32_epi32(ranks, in_order));
        in_doubt |= (uint64_t)(uint32_t)_mm256_movemask_epi8(doubts) << 32 * i;
    }
    return n_top == n_bits ? in_doubt : in_doubt | finish_search(a, n_top, key, low, high);
}

#include "kernel.h"
#endif
