/* Row sets, and the memory that one thread works in.
 *
 * The files in this folder are one kernel, compiled once per instruction set. Each .c file
 * defines ISA (a name), TARGET (a function attribute) and VECTOR_BYTES, includes this file, gives
 * the steps that need intrinsics, and includes kernel.h.
 */
#include <stdlib.h>

#include "isoforest/sliced.h"

/* Stages are never inlined and end in the instruction set's name, so that profiles show them. */
#define JOIN_(a, b) a##_##b
#define JOIN(a, b) JOIN_(a, b)
#define STAGE(name) JOIN(name, ISA)

#if defined(__GNUC__)
typedef uint64_t word __attribute__((vector_size(VECTOR_BYTES), may_alias));
#define UNROLL _Pragma("GCC unroll 16")
#define UNROLL_4 _Pragma("GCC unroll 4")
#define ROLLED _Pragma("GCC unroll 1")
#else
typedef uint64_t word;
#define UNROLL
#define UNROLL_4
#define ROLLED
#endif

enum {
    WORDS = ISF_SET_BYTES / sizeof(word),
    STRIP = 64,        /* rows ranked or summed side by side */
    BAND = 16,         /* rows read side by side: few enough for the processor to see them coming */
    HELD_COLUMNS = 64, /* kept for projections, which share them */
    DIGIT_TREES = 256  /* trees whose digits add up in 16 bits */
};

typedef struct { word w[WORDS]; } rowset;
typedef float strip_keys[STRIP];

/* A byte for each row of a block or, once transposed, a set for each bit of those bytes. */
typedef union {
    rowset plane[8];
    uint8_t byte[ISF_BLOCK];
} bytes;

typedef struct {
    double cell[STRIP];
    int64_t first, column; /* where they are from */
    int64_t is_large;      /* whether any is past MODEST */
    int64_t padding[5];    /* to a whole cache line */
} held_column;

typedef struct {
    bytes leaf[2][ISF_TREE_GROUP]; /* the low and high byte of each row's leaf number */
    int64_t sum[ISF_BLOCK];
    /* Sums of each digit of palettes' values. [0] adds two rows' bytes as one 16-bit number, and
     * [1] the odd row's alone, which gives the even row's too. */
    uint16_t digit_sums[ISF_DIGITS][2][ISF_BLOCK / 2];
    uint64_t walkers[ISF_TREE_GROUP * ISF_BLOCK]; /* see rest.h */
    uint8_t goes_on[ISF_TREE_GROUP * ISF_BLOCK];
    held_column held[HELD_COLUMNS]; /* column c is at c % HELD_COLUMNS */
    strip_keys *keys; /* [n_axes] */
    bytes *ranks;     /* [2][n_axes] the low and high byte of each row's rank */
    rowset *planes;   /* [n_planes] */
    rowset *sets;     /* [2][n_sets]: the second copy has NaN added to the high sets */
    rowset *slots;    /* [most_leaves + 8] */
    int64_t first;    /* the block's first row */
    int64_t n_rows;   /* at most ISF_BLOCK. Bits for rows past this mean nothing. */
} block;

/* Sets are written a word at a time, here and elsewhere: memset and struct copies may use narrower
 * stores, which a wide load has to wait for. */
TARGET ISF_INLINE void fill(rowset *set, int on) {
    const word none = {0};
    UNROLL for (int w = 0; w < WORDS; w++) set->w[w] = on ? ~none : none;
}

ISF_INLINE size_t leaf_of(const block *b, int tree, int64_t row, int n_bytes) {
    return b->leaf[0][tree].byte[row] | (n_bytes > 1 ? (size_t)b->leaf[1][tree].byte[row] << 8 : 0);
}

/* Turns bytes into planes, or planes into bytes: an 8 x 8 bit transpose at each byte position of
 * eight words, which become word w of eight sets. */
TARGET ISF_INLINE void store_transposed(word *v, rowset *sets, int w) {
    static const uint64_t mask[3] = {0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f};
    UNROLL for (int round = 0; round < 3; round++) {
        const int gap = 1 << round;
        UNROLL for (int i = 0; i < 8; i++) {
            if (i & gap) continue;
            const word swapped = ((v[i] >> gap) ^ v[i + gap]) & mask[round];
            v[i + gap] ^= swapped;
            v[i] ^= swapped << gap;
        }
    }
    UNROLL for (int i = 0; i < 8; i++) sets[i].w[w] = v[i];
}
