/* The bit-sliced kernel for any processor: 16-byte vectors (SSE2, NEON), or plain words. */
#define ISA portable
#define TARGET
#define VECTOR_BYTES 16
#include "block.h"

ISF_INLINE int rank_strip(const isf_axis *a, const float *key, uint16_t *rank) {
    enum { SEARCHES = 8 }; /* side by side, to hide each one's latency */
    const float *pivots = a->pivots;
    const int n_bits = a->n_bits;
    int tied = 0;
    for (int r = 0; r < STRIP; r += SEARCHES) {
        size_t at[SEARCHES];
        UNROLL for (int i = 0; i < SEARCHES; i++) at[i] = 1;
        for (int level = 0; level < n_bits; level++)
            UNROLL for (int i = 0; i < SEARCHES; i++)
                at[i] = 2 * at[i] + (key[r + i] >= pivots[at[i]]);
        UNROLL for (int i = 0; i < SEARCHES; i++) {
            tied |= key[r + i] <= pivots[at[i]];
            /* The root's bit has risen to where the NaN flag goes. */
            rank[r + i] = (uint16_t)(at[i] - ((size_t)(key[r + i] == key[r + i]) << n_bits));
        }
    }
    return tied;
}

#include "kernel.h"
