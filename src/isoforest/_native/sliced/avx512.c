/* The bit-sliced kernel for AVX-512. */
#include "isoforest/cpu.h"
#if ISF_X86

#define ISA avx512
#define TARGET ISF_TARGET_AVX512
#define VECTOR_BYTES 64
#define PALETTES ISF_BY_LIMBS
#include "block.h"
#include "x86.h"

enum {
    VECTORS = STRIP / 16,
    REGISTER_LEVELS = 10, /* of a search tree: past these, a gather is quicker */
    ANY_NAN = 0x81,       /* classes of float, for _mm512_fpclass_ps_mask */
    INFINITE = 0x18
};

/* table[at] for a table of 2^level entries. */
TARGET ISF_INLINE __m512 look_up(const float *table, __m512i at, int level) {
    if (level == 0) return _mm512_set1_ps(*table);
    if (level <= 4) return _mm512_permutexvar_ps(at, _mm512_loadu_ps(table));
    if (level >= REGISTER_LEVELS) return _mm512_i32gather_ps(at, table, 4);
    /* Runs of 32 entries meet two by two, and a higher bit of `at` picks one of each pair. */
    __m512 waiting[REGISTER_LEVELS], found = _mm512_setzero_ps();
    UNROLL for (int run = 0; run < 1 << (level - 5); run++, table += 32) {
        int bit = 0;
        found = _mm512_permutex2var_ps(_mm512_loadu_ps(table), at, _mm512_loadu_ps(table + 16));
        UNROLL for (; run >> bit & 1; bit++) {
            const __mmask16 is_later = _mm512_test_epi32_mask(at, _mm512_set1_epi32(32 << bit));
            found = _mm512_mask_blend_ps(is_later, waiting[bit], found);
        }
        waiting[bit] = found;
    }
    return found;
}

/* Goes down a level, by the sign of each key's gap to its pivot: a mask would take twice as long
 * to arrive. The NaN that pads a tree is positive, and a tie leaves 0 in `least`. */
TARGET ISF_INLINE void descend(const float *pivots, int level, const __m512 *keys, __m512i *at,
                               __m512i *least) {
    UNROLL for (int v = 0; v < VECTORS; v++) {
        const __m512 pivot = look_up(pivots + ((size_t)1 << level), at[v], level);
        const __m512i gap = _mm512_castps_si512(_mm512_sub_ps(pivot, keys[v]));
        at[v] = _mm512_shldi_epi32(at[v], gap, 1);
        least[v] = level ? _mm512_min_epu32(least[v], gap) : gap;
    }
}

TARGET ISF_INLINE uint64_t rank_strip(const isf_axis *a, const float *key, uint8_t *low,
                                      uint8_t *high) {
    /* The first byte of each of 32 ranks, and then the second. */
    static const uint8_t by_byte[64] = {
        0, 4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44, 48, 52, 56, 60,
        64, 68, 72, 76, 80, 84, 88, 92, 96, 100, 104, 108, 112, 116, 120, 124,
        1, 5, 9, 13, 17, 21, 25, 29, 33, 37, 41, 45, 49, 53, 57, 61,
        65, 69, 73, 77, 81, 85, 89, 93, 97, 101, 105, 109, 113, 117, 121, 125};
    const int n_bits = a->n_bits;
    __m512 keys[VECTORS];
    __m512i at[VECTORS], least[VECTORS];
    uint64_t in_doubt = 0;
    UNROLL for (int v = 0; v < VECTORS; v++)
        keys[v] = _mm512_loadu_ps(key + 16 * v), at[v] = _mm512_setzero_si512();
    descend(a->pivots, 0, keys, at, least);
    UNROLL for (int level = 1; level < REGISTER_LEVELS; level++) {
        if (level >= n_bits) break;
        descend(a->pivots, level, keys, at, least);
    }
    for (int level = REGISTER_LEVELS; level < n_bits; level++)
        descend(a->pivots, level, keys, at, least);

    /* Most strips have no tie, and only finite keys. */
    const __m512 sum =
        _mm512_add_ps(_mm512_add_ps(keys[0], keys[1]), _mm512_add_ps(keys[2], keys[3]));
    const __m512i lowest = _mm512_min_epu32(_mm512_min_epu32(least[0], least[1]),
                                            _mm512_min_epu32(least[2], least[3]));
    if (_mm512_testn_epi32_mask(lowest, lowest) | _mm512_fpclass_ps_mask(sum, ANY_NAN | INFINITE))
        UNROLL for (int v = 0; v < VECTORS; v++) {
            const __mmask16 is_nan = _mm512_fpclass_ps_mask(keys[v], ANY_NAN);
            const uint64_t is_tied = _mm512_testn_epi32_mask(least[v], least[v]);
            at[v] = _mm512_mask_mov_epi32(at[v], is_nan, _mm512_set1_epi32(1 << n_bits));
            in_doubt |= (is_tied | _mm512_fpclass_ps_mask(keys[v], INFINITE)) << 16 * v;
        }
    const __m512i first = _mm512_permutex2var_epi8(at[0], _mm512_loadu_si512(by_byte), at[1]);
    const __m512i second = _mm512_permutex2var_epi8(at[2], _mm512_loadu_si512(by_byte), at[3]);
    _mm512_storeu_si512(low, _mm512_shuffle_i64x2(first, second, 0x44));
    if (n_bits >= 8) _mm512_storeu_si512(high, _mm512_shuffle_i64x2(first, second, 0xee));
    return in_doubt;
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
