/* Row sets, and the memory that one thread works in.
 *
 * The files in this folder are one kernel, compiled once per instruction set. Each .c file
 * defines ISA (a name), TARGET (a function attribute) and VECTOR_BYTES, includes this file, gives
 * the steps that need intrinsics, and includes kernel.h.
 */
#include <stdlib.h>

#include "isoforest/sliced.h"
#include "isoforest/walk.h"

/* Stages are never inlined and end in the instruction set's name, so that profiles show them. */
#define JOIN_(a, b) a##_##b
#define JOIN(a, b) JOIN_(a, b)
#define STAGE(name) JOIN(name, ISA)

#if defined(__GNUC__)
typedef uint64_t word __attribute__((vector_size(VECTOR_BYTES), may_alias));
#define UNROLL _Pragma("GCC unroll 16")
#define UNROLL_4 _Pragma("GCC unroll 4")
#else
typedef uint64_t word;
#define UNROLL
#define UNROLL_4
#endif

enum {
    WORDS = ISF_SET_BYTES / sizeof(word),
    STRIP = 64, /* rows ranked or summed side by side */
    TILE = 16   /* axes read in one pass over a block's rows */
};

typedef struct { word w[WORDS]; } rowset;

/* A byte for each row of a block or, once transposed, a set for each bit of those bytes. */
typedef union {
    rowset plane[8];
    uint8_t byte[ISF_BLOCK];
} bytes;

typedef struct {
    bytes leaf[2][ISF_TREE_GROUP]; /* the low and high byte of each row's leaf number */
    float key[TILE][ISF_BLOCK + 16]; /* padded, or all the axes would share cache sets */
    uint16_t rank[ISF_BLOCK];
    int64_t sum[ISF_BLOCK];
    rowset *planes; /* [n_planes] */
    rowset *sets;   /* [2][n_sets]: the second copy has NaN added to the high sets */
    rowset *slots;  /* [most_leaves + 8] */
    int64_t first;  /* the block's first row */
    int64_t n_rows; /* at most ISF_BLOCK. Bits for rows past this mean nothing. */
} block;

/* Sets are written a word at a time, here and elsewhere: memset and struct copies may use narrower
 * stores, which a wide load has to wait for. */
TARGET ISF_INLINE void fill(rowset *set, int on) {
    const word none = {0};
    UNROLL for (int w = 0; w < WORDS; w++) set->w[w] = on ? ~none : none;
}

/* Turns bytes into planes, or planes into bytes: an 8 x 8 bit transpose at each byte position. */
TARGET ISF_INLINE void transpose(bytes *b) {
    static const uint64_t mask[3] = {0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f};
    for (int w = 0; w < WORDS; w++) {
        word v[8];
        UNROLL for (int i = 0; i < 8; i++) v[i] = b->plane[i].w[w];
        UNROLL for (int round = 0; round < 3; round++) {
            const int gap = 1 << round;
            UNROLL for (int i = 0; i < 8; i++) {
                if (i & gap) continue;
                const word swapped = ((v[i] >> gap) ^ v[i + gap]) & mask[round];
                v[i + gap] ^= swapped;
                v[i] ^= swapped << gap;
            }
        }
        UNROLL for (int i = 0; i < 8; i++) b->plane[i].w[w] = v[i];
    }
}
