/* Counting the trees of a block in which rows share a cell, by comparing the rows directly. */
#ifndef ISOFOREST_LEAF_MATCH_H
#define ISOFOREST_LEAF_MATCH_H

#include <string.h>

#include "leaf_cells.h"

enum { ISF_QUERIES = 8 }; /* rows that are compared with the others at once */

/* A row's cells in a block, cut to 16 bits. That keeps apart up to 2^16 cells of a tree. */
typedef uint16_t isf_codes[ISF_BLOCK];

ISF_INLINE void isf_shorten(const int32_t *cells, uint16_t *codes) {
    ISF_KEEP_LOOP
    for (int t = 0; t < ISF_BLOCK; t++) codes[t] = (uint16_t)cells[t];
}

/* Set sums[q] to the number of codes that queries[q] shares with the n rows, for q below n_queries,
 * which is at most ISF_QUERIES. Both arrays have room for that many, and n is below 2^11. */
typedef void (*isf_match)(isf_codes *rows, int n, isf_codes *queries, int n_queries, int *sums);

static inline void isf_match_plain(isf_codes *rows, int n, isf_codes *queries, int n_queries,
                                   int *sums) {
    for (int q = 0; q < n_queries; q += 4) {
        isf_codes same[4] = {{0}};
        for (int k = 0; k < n; k++) {
            ISF_KEEP_LOOP
            for (int t = 0; t < ISF_BLOCK; t++)
                for (int j = 0; j < 4; j++) same[j][t] += rows[k][t] == queries[q + j][t];
        }
        for (int j = 0; j < 4; j++) {
            uint64_t words[4]; /* the product adds up a word's four counts in its top one */
            memcpy(words, same[j], sizeof words);
            const uint64_t total = words[0] + words[1] + words[2] + words[3];
            sums[q + j] = (int)(total * 0x0001000100010001u >> 48);
        }
    }
}

#if ISF_X86
#include <immintrin.h>

ISF_TARGET_AVX2 static inline void isf_match_avx2(isf_codes *rows, int n, isf_codes *queries,
                                                  int n_queries, int *sums) {
    for (int q = 0; q < n_queries; q += 4) {
        __m256i own[4], same[4];
        for (int j = 0; j < 4; j++) {
            own[j] = _mm256_loadu_si256((const __m256i *)queries[q + j]);
            same[j] = _mm256_setzero_si256();
        }
        for (int k = 0; k < n; k++) {
            const __m256i row = _mm256_loadu_si256((const __m256i *)rows[k]);
            for (int j = 0; j < 4; j++)
                same[j] = _mm256_sub_epi16(same[j], _mm256_cmpeq_epi16(row, own[j]));
        }
        const __m256i pairs = _mm256_hadd_epi16(_mm256_hadd_epi16(same[0], same[1]),
                                                _mm256_hadd_epi16(same[2], same[3]));
        const __m256i halves = _mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
        _mm_storeu_si128((__m128i *)(sums + q), _mm_add_epi32(_mm256_castsi256_si128(halves),
                                                              _mm256_extracti128_si256(halves, 1)));
    }
}

/* Two queries to a register. */
ISF_TARGET_AVX512 static inline void isf_match_avx512(isf_codes *rows, int n, isf_codes *queries,
                                                      int n_queries, int *sums) {
    if (n_queries <= 4) {
        isf_match_avx2(rows, n, queries, n_queries, sums);
        return;
    }
    const __m512i one = _mm512_set1_epi16(1);
    __m512i own[4], same[4];
    for (int j = 0; j < 4; j++) {
        own[j] = _mm512_inserti64x4(
            _mm512_castsi256_si512(_mm256_loadu_si256((const __m256i *)queries[j])),
            _mm256_loadu_si256((const __m256i *)queries[j + 4]), 1);
        same[j] = _mm512_setzero_si512();
    }
    for (int k = 0; k < n; k++) {
        const __m512i row = _mm512_broadcast_i64x4(_mm256_loadu_si256((const __m256i *)rows[k]));
        for (int j = 0; j < 4; j++)
            same[j] = _mm512_mask_add_epi16(same[j], _mm512_cmpeq_epi16_mask(row, own[j]), same[j],
                                            one);
    }
    for (int j = 0; j < 4; j++) same[j] = _mm512_madd_epi16(same[j], one);
    const __m512i low = _mm512_madd_epi16(_mm512_packs_epi32(same[0], same[1]), one);
    const __m512i high = _mm512_madd_epi16(_mm512_packs_epi32(same[2], same[3]), one);
    const __m512i halves = _mm512_madd_epi16(_mm512_packs_epi32(low, high), one);
    const __m512i sorted = _mm512_shuffle_i32x4(halves, halves, _MM_SHUFFLE(3, 1, 2, 0));
    _mm256_storeu_si256((__m256i *)sums, _mm256_add_epi32(_mm512_castsi512_si256(sorted),
                                                          _mm512_extracti64x4_epi64(sorted, 1)));
}
#else
#define isf_match_avx2 isf_match_plain
#define isf_match_avx512 isf_match_plain
#endif

#endif
