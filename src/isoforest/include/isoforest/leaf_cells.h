/* What the proximity kernels share. A cell is the set of rows in one leaf of one tree. */
#ifndef ISOFOREST_LEAF_CELLS_H
#define ISOFOREST_LEAF_CELLS_H

#include "cpu.h"

enum {
    ISF_BLOCK = 16, /* trees whose cells are stored together, one cache line for each row */
    ISF_AHEAD = 48  /* rows prefetched ahead: enough to cover a trip to main memory */
};

/* GCC unrolls a short loop before it tries to vectorise it, and then does that badly. */
#if defined(__GNUC__) && !defined(__clang__)
#define ISF_KEEP_LOOP _Pragma("GCC unroll 1")
#define ISF_UNROLL_BLOCK _Pragma("GCC unroll 16") /* for a loop around such a one */
#else
#define ISF_UNROLL_BLOCK
#define ISF_KEEP_LOOP
#endif

#endif
