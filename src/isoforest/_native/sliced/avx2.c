/* The bit-sliced kernel for AVX2. */
#include "isoforest/cpu.h"
#if ISF_X86
#include <immintrin.h>

#define ISA avx2
#define TARGET ISF_TARGET_AVX2
#define VECTOR_BYTES 32
#include "block.h"

/* Picks `high` in the lanes where bit `bit` of `at` is set. */
TARGET ISF_INLINE __m256 choose(__m256 low, __m256 high, __m256i at, int bit) {
    return _mm256_blendv_ps(low, high, _mm256_castsi256_ps(_mm256_slli_epi32(at, 31 - bit)));
}

TARGET ISF_INLINE __m256 look_up_8(const float *table, __m256i at) {
    return _mm256_permutevar8x32_ps(_mm256_loadu_ps(table), at);
}

TARGET ISF_INLINE __m256 look_up_16(const float *table, __m256i at) {
    return choose(look_up_8(table, at), look_up_8(table + 8, at), at, 3);
}

/* table[at] for a table of 2^level entries: from registers while that beats a gather. */
TARGET ISF_INLINE __m256 look_up(const float *table, __m256i at, int level) {
    if (level == 0) return _mm256_broadcast_ss(table);
    if (level <= 2) return _mm256_permutevar_ps(_mm256_broadcast_ps((const __m128 *)table), at);
    if (level == 3) return look_up_8(table, at);
    if (level == 4) return look_up_16(table, at);
    if (level == 5) return choose(look_up_16(table, at), look_up_16(table + 16, at), at, 4);
    return _mm256_i32gather_ps(table, at, 4);
}

enum { VECTORS = STRIP / 8 };

TARGET ISF_INLINE void descend(const float *pivots, int level, const float *key, __m256i *at,
                               __m256 *tied) {
    UNROLL for (int v = 0; v < VECTORS; v++) {
        const __m256 keys = _mm256_loadu_ps(key + 8 * v);
        const __m256 pivot = look_up(pivots + ((size_t)1 << level), at[v], level);
        const __m256i right = _mm256_castps_si256(_mm256_cmp_ps(keys, pivot, _CMP_GE_OQ));
        *tied = _mm256_or_ps(*tied, _mm256_cmp_ps(keys, pivot, _CMP_EQ_OQ));
        at[v] = _mm256_sub_epi32(_mm256_add_epi32(at[v], at[v]), right);
    }
}

TARGET ISF_INLINE int rank_strip(const isf_axis *a, const float *key, uint16_t *rank) {
    const int n_bits = a->n_bits;
    const __m256i nan_flag = _mm256_set1_epi32(1 << n_bits);
    __m256i at[VECTORS];
    __m256 tied = _mm256_setzero_ps();
    UNROLL for (int v = 0; v < VECTORS; v++) at[v] = _mm256_setzero_si256();
    UNROLL for (int level = 0; level < 6; level++)
        if (level < n_bits) descend(a->pivots, level, key, at, &tied);
    for (int level = 6; level < n_bits; level++) descend(a->pivots, level, key, at, &tied);
    UNROLL for (int v = 0; v < VECTORS; v++) {
        const __m256 keys = _mm256_loadu_ps(key + 8 * v);
        const __m256i nan = _mm256_castps_si256(_mm256_cmp_ps(keys, keys, _CMP_UNORD_Q));
        at[v] = _mm256_or_si256(at[v], _mm256_and_si256(nan, nan_flag));
    }
    UNROLL for (int v = 0; v < VECTORS; v += 2) {
        const __m256i interleaved = _mm256_packus_epi32(at[v], at[v + 1]);
        _mm256_storeu_si256((__m256i *)(rank + 8 * v), _mm256_permute4x64_epi64(interleaved, 0xd8));
    }
    return _mm256_movemask_ps(tied);
}

#include "kernel.h"
#endif
