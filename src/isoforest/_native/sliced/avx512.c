/* The bit-sliced kernel for AVX-512. */
#include "isoforest/cpu.h"
#if ISF_X86

#define ISA avx512
#define TARGET ISF_TARGET_AVX512
#define VECTOR_BYTES 64
#define PALETTES ISF_BY_LIMBS
#include "block.h"
#include "x86.h"

/* Picks `high` in the lanes where bit `bit` of `at` is set. */
TARGET ISF_INLINE __m512 choose(__m512 low, __m512 high, __m512i at, int bit) {
    return _mm512_mask_blend_ps(_mm512_test_epi32_mask(at, _mm512_set1_epi32(1 << bit)), low, high);
}

TARGET ISF_INLINE __m512 look_up_32(const float *table, __m512i at) {
    return _mm512_permutex2var_ps(_mm512_loadu_ps(table), at, _mm512_loadu_ps(table + 16));
}

TARGET ISF_INLINE __m512 look_up_64(const float *table, __m512i at) {
    return choose(look_up_32(table, at), look_up_32(table + 32, at), at, 5);
}

/* table[at] for a table of 2^level entries: from registers while that beats a gather. */
TARGET ISF_INLINE __m512 look_up(const float *table, __m512i at, int level) {
    if (level == 0) return _mm512_set1_ps(*table);
    if (level <= 4) return _mm512_permutexvar_ps(at, _mm512_loadu_ps(table));
    if (level == 5) return look_up_32(table, at);
    if (level == 6) return look_up_64(table, at);
    if (level == 7) return choose(look_up_64(table, at), look_up_64(table + 64, at), at, 6);
    return _mm512_i32gather_ps(at, table, 4);
}

enum { VECTORS = STRIP / 16 };

TARGET ISF_INLINE void descend(const float *pivots, int level, const __m512 *keys, __m512i *at,
                               __m512 *reached) {
    UNROLL for (int v = 0; v < VECTORS; v++) {
        const __m512 pivot = look_up(pivots + ((size_t)1 << level), at[v], level);
        const __mmask16 right = _mm512_cmp_ps_mask(keys[v], pivot, _CMP_GE_OQ);
        const __m512i left = _mm512_add_epi32(at[v], at[v]);
        reached[v] = _mm512_mask_mov_ps(reached[v], right, pivot);
        at[v] = _mm512_mask_add_epi32(left, right, left, _mm512_set1_epi32(1));
    }
}

TARGET ISF_INLINE uint64_t rank_strip(const isf_axis *a, const float *key, uint8_t *low,
                                      uint8_t *high) {
    const int n_bits = a->n_bits;
    __m512 keys[VECTORS], reached[VECTORS];
    __m512i at[VECTORS];
    uint64_t tied = 0;
    UNROLL for (int v = 0; v < VECTORS; v++) {
        keys[v] = _mm512_loadu_ps(key + 16 * v);
        reached[v] = _mm512_set1_ps(NAN);
        at[v] = _mm512_setzero_si512();
    }
    UNROLL for (int level = 0; level < 8; level++)
        if (level < n_bits) descend(a->pivots, level, keys, at, reached);
    for (int level = 8; level < n_bits; level++) descend(a->pivots, level, keys, at, reached);
    UNROLL for (int v = 0; v < VECTORS; v++) {
        const __mmask16 nan = _mm512_cmp_ps_mask(keys[v], keys[v], _CMP_UNORD_Q);
        const __m512i flagged = _mm512_mask_mov_epi32(at[v], nan, _mm512_set1_epi32(1 << n_bits));
        _mm_storeu_si128((__m128i *)low + v, _mm512_cvtepi32_epi8(flagged));
        if (n_bits >= 8)
            _mm_storeu_si128((__m128i *)high + v,
                             _mm512_cvtepi32_epi8(_mm512_srli_epi32(flagged, 8)));
        tied |= (uint64_t)_mm512_cmp_ps_mask(keys[v], reached[v], _CMP_EQ_OQ) << 16 * v;
    }
    return tied;
}

TARGET ISF_INLINE void add_limbs(int64_t *sum, __m256i low, __m256i high) {
    const __m512i shifted = _mm512_slli_epi64(_mm512_cvtepu32_epi64(high), ISF_LIMB_BITS);
    const __m512i value = _mm512_add_epi64(_mm512_cvtepu32_epi64(low), shifted);
    _mm512_storeu_si512(sum, _mm512_add_epi64(_mm512_loadu_si512(sum), value));
}

/* A limb leaves four bits spare, so a group's sum fits in 32. */
TARGET ISF_NOINLINE void STAGE(add_palettes)(const isf_sliced *f, int64_t first_tree, block *b) {
    const isf_palette *palettes = f->palettes + first_tree;
    /* Deals a strip's bytes out so that byte v of each 32-bit lane belongs to vector v. */
    const __m512i lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    const __m512i deal = _mm512_add_epi32(_mm512_mullo_epi32(lanes, _mm512_set1_epi32(0x01010101)),
                                          _mm512_set1_epi32(0x30201000));
    for (int64_t first = 0; first < b->n_rows; first += STRIP) {
        __m512i sum[2][VECTORS];
        UNROLL for (int v = 0; v < VECTORS; v++) sum[0][v] = sum[1][v] = _mm512_setzero_si512();
        for (int t = 0; t < ISF_TREE_GROUP; t++) {
            const isf_palette *p = palettes + t;
            const __m512i leaf =
                _mm512_permutexvar_epi8(deal, _mm512_loadu_si512(b->leaf[0][t].byte + first));
            const __m512i entry = _mm512_permutex2var_epi8(_mm512_loadu_si512(p->entry), leaf,
                                                           _mm512_loadu_si512(p->entry + 64));
            UNROLL for (int v = 0; v < VECTORS; v++)
                UNROLL for (int limb = 0; limb < 2; limb++) {
                    const __m512i value = _mm512_permutex2var_epi32(
                        _mm512_loadu_si512(p->limb[limb]), _mm512_srli_epi32(entry, 8 * v),
                        _mm512_loadu_si512(p->limb[limb] + 16));
                    sum[limb][v] = _mm512_add_epi32(sum[limb][v], value);
                }
        }
        UNROLL for (int v = 0; v < VECTORS; v++) {
            int64_t *to = b->sum + first + 16 * v;
            add_limbs(to, _mm512_castsi512_si256(sum[0][v]), _mm512_castsi512_si256(sum[1][v]));
            add_limbs(to + 8, _mm512_extracti64x4_epi64(sum[0][v], 1),
                      _mm512_extracti64x4_epi64(sum[1][v], 1));
        }
    }
}

#include "kernel.h"
#endif
