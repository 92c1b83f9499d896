/* The bit-sliced kernel for any processor: 16-byte vectors (SSE2, NEON), or plain words. */
#define ISA portable
#define TARGET
#define VECTOR_BYTES 16
#include "block.h"
#if defined(__AARCH64EL__)
#define HAS_SEARCH_TOP
#include "neon.h"
#endif

ISF_INLINE uint64_t rank_strip(const isf_axis *a, const float *key, uint8_t *low, uint8_t *high) {
    enum { SEARCHES = 8 }; /* side by side, to hide each one's latency */
    const float *pivots = a->pivots;
    const int n_bits = a->n_bits;
    uint64_t tied = 0;
    int n_top = 0;
#ifdef HAS_SEARCH_TOP
    n_top = n_bits < ISF_DIGIT_LEVELS ? n_bits : ISF_DIGIT_LEVELS;
    tied = search_top(a, n_top, key, low);
    if (n_top == n_bits) return tied;
#endif
    for (int r = 0; r < STRIP; r += SEARCHES) {
        size_t at[SEARCHES];
        UNROLL for (int i = 0; i < SEARCHES; i++) at[i] = n_top ? low[r + i] | 1u << n_top : 1;
        for (int level = n_top; level < n_bits; level++)
            UNROLL for (int i = 0; i < SEARCHES; i++)
                at[i] = 2 * at[i] + (key[r + i] >= pivots[at[i]]);
        UNROLL for (int i = 0; i < SEARCHES; i++) {
            tied |= (uint64_t)(key[r + i] <= pivots[at[i]]) << (r + i);
            /* The root's bit has risen to where the NaN flag goes. */
            const size_t rank = at[i] - ((size_t)(key[r + i] == key[r + i]) << n_bits);
            low[r + i] = (uint8_t)rank, high[r + i] = (uint8_t)(rank >> 8);
        }
    }
    return tied;
}

#include "kernel.h"
