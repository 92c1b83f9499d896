/* Sums of c(i, k)^2 over the rows k, where c(i, k) counts the trees in which i and k share a leaf.
 *
 * That sum equals, over all pairs of trees (s, t), the number of rows that share i's leaf in both.
 * So the rows of each leaf of s are tallied by their leaf in t, and each then reads its own tally:
 * the work does not depend on the size of the leaves. One pass pairs a tree s with a whole block
 * of trees t, whose cells for one row fill one cache line.
 */
#ifndef ISOFOREST_LEAF_PAIRS_H
#define ISOFOREST_LEAF_PAIRS_H

#include <string.h>

#include "leaf_cells.h"

enum { ISF_VECTORS = 4 }; /* vectors multiplied at once */

typedef struct {
    const int32_t *block;   /* (n_rows, ISF_BLOCK): each row's cell in each tree of the block */
    int width;              /* trees in the block: the last block may not be full */
    int32_t low, high;      /* the block's cells are low .. high - 1 */
    const int32_t *members; /* the rows of every cell, and ISF_AHEAD spare entries */
    const int64_t *start;   /* where each cell's rows begin in `members` */
    const int64_t *end;     /* where its reference rows end and its new rows begin */
    int32_t first, last;    /* the cells of the trees s are first .. last - 1 */
} isf_pass;

ISF_INLINE const int32_t *isf_cells_of(const isf_pass *pass, int64_t member) {
    ISF_PREFETCH(pass->block + (int64_t)pass->members[member + ISF_AHEAD] * ISF_BLOCK);
    return pass->block + (int64_t)pass->members[member] * ISF_BLOCK;
}

/* Zero the `size`-byte tallies that the members begin .. end - 1 have touched. */
ISF_INLINE void isf_clear_tallies(const isf_pass *pass, int width, int64_t begin, int64_t end,
                                  char *tally, size_t size) {
    const size_t span = (size_t)(pass->high - pass->low) * size;
    if (span < (size_t)(end - begin) * width * 32) {
        memset(tally + pass->low * size, 0, span);
        return;
    }
    for (int64_t j = begin; j < end; j++) {
        const int32_t *cells = pass->block + (int64_t)pass->members[j] * ISF_BLOCK;
        for (int t = 0; t < width; t++) memset(tally + cells[t] * size, 0, size);
    }
}

/* Add to out[i] how often a reference row shares i's leaf in both trees of a pair. The rows i are
 * the new rows if `for_new` is set, or else the reference rows. `tally` is zero before and after.
 * Cells of up to `few` (at most 64) rows compare them directly, which needs no tallies. */
ISF_INLINE void isf_count_pairs_of(const isf_pass *shared, int width, int few, int for_new,
                                   int32_t *tally, int64_t *out) {
    const isf_pass copy = *shared, *pass = &copy; /* so that no store can change it */
    for (int32_t cell = pass->first; cell < pass->last; cell++) {
        const int64_t begin = pass->start[cell], end = pass->end[cell];
        const int64_t from = for_new ? end : begin, to = pass->start[cell + 1];
        if (from == to) continue;
        if (end - begin <= few && width == ISF_BLOCK) {
            int32_t near[64][ISF_BLOCK];
            for (int64_t k = begin; k < end; k++)
                memcpy(near[k - begin], isf_cells_of(pass, k), sizeof *near);
            for (int64_t j = from; j < to; j++) {
                const int32_t *cells = isf_cells_of(pass, j);
                int32_t same[ISF_BLOCK] = {0}, sum = 0;
                for (int64_t k = 0; k < end - begin; k++) {
                    ISF_KEEP_LOOP
                    for (int t = 0; t < ISF_BLOCK; t++) same[t] += near[k][t] == cells[t];
                }
                for (int t = 0; t < ISF_BLOCK; t++) sum += same[t];
                out[pass->members[j]] += sum;
            }
            continue;
        }
        for (int64_t k = begin; k < end; k++) {
            uint64_t pairs[ISF_BLOCK / 2];
            memcpy(pairs, isf_cells_of(pass, k), sizeof pairs);
            if (width == ISF_BLOCK)
                for (int t = 0; t < ISF_BLOCK / 2; t++) tally[(uint32_t)pairs[t]]++, tally[pairs[t] >> 32]++;
            else for (int t = 0; t < width; t++) tally[isf_cells_of(pass, k)[t]]++;
        }
        for (int64_t j = from; j < to; j++) {
            const int32_t *cells = isf_cells_of(pass, j);
            uint32_t sum = 0;
            uint64_t pairs[ISF_BLOCK / 2];
            memcpy(pairs, cells, sizeof pairs);
            if (width == ISF_BLOCK)
                for (int t = 0; t < ISF_BLOCK / 2; t++) sum += tally[(uint32_t)pairs[t]] + tally[pairs[t] >> 32];
            else
            for (int t = 0; t < width; t++) sum += tally[cells[t]];
            out[pass->members[j]] += sum;
        }
        isf_clear_tallies(pass, width, begin, end, (char *)tally, sizeof *tally);
    }
}

/* The same with each row k counting as weights[k]. `weights` and `out` are (n_rows, ISF_VECTORS),
 * and `tally` is (n_cells, ISF_VECTORS). */
ISF_INLINE void isf_weigh_pairs_of(const isf_pass *shared, int width, const double *weights,
                                   double *tally, double *out) {
    const isf_pass copy = *shared, *pass = &copy;
    for (int32_t cell = pass->first; cell < pass->last; cell++) {
        const int64_t begin = pass->start[cell], end = pass->start[cell + 1];
        for (int64_t k = begin; k < end; k++) {
            const int32_t *cells = isf_cells_of(pass, k);
            double weight[ISF_VECTORS];
            ISF_PREFETCH(weights + (int64_t)pass->members[k + ISF_AHEAD] * ISF_VECTORS);
            memcpy(weight, weights + (int64_t)pass->members[k] * ISF_VECTORS, sizeof weight);
            for (int t = 0; t < width; t++) {
                double *sum = tally + (int64_t)cells[t] * ISF_VECTORS;
                ISF_KEEP_LOOP
                for (int v = 0; v < ISF_VECTORS; v++) sum[v] += weight[v];
            }
        }
        for (int64_t j = begin; j < end; j++) {
            const int32_t *cells = isf_cells_of(pass, j);
            double sum[ISF_VECTORS] = {0}, *total = out + (int64_t)pass->members[j] * ISF_VECTORS;
            ISF_PREFETCH(out + (int64_t)pass->members[j + ISF_AHEAD] * ISF_VECTORS);
            for (int t = 0; t < width; t++) {
                const double *part = tally + (int64_t)cells[t] * ISF_VECTORS;
                ISF_KEEP_LOOP
                for (int v = 0; v < ISF_VECTORS; v++) sum[v] += part[v];
            }
            for (int v = 0; v < ISF_VECTORS; v++) total[v] += sum[v];
        }
        isf_clear_tallies(pass, width, begin, end, (char *)tally, ISF_VECTORS * sizeof *tally);
    }
}

/* A full block gets loops of a fixed length. */
#define ISF_PAIR_KERNELS(level, target, few)                                                    \
    target static void isf_count_pairs_##level(const isf_pass *pass, int for_new,               \
                                               int32_t *tally, int64_t *out) {                  \
        if (pass->width == ISF_BLOCK)                                                           \
            isf_count_pairs_of(pass, ISF_BLOCK, few, for_new, tally, out);                      \
        else                                                                                    \
            isf_count_pairs_of(pass, pass->width, few, for_new, tally, out);                    \
    }                                                                                           \
    target static void isf_weigh_pairs_##level(const isf_pass *pass, const double *weights,     \
                                               double *tally, double *out) {                    \
        if (pass->width == ISF_BLOCK)                                                           \
            isf_weigh_pairs_of(pass, ISF_BLOCK, weights, tally, out);                           \
        else                                                                                    \
            isf_weigh_pairs_of(pass, pass->width, weights, tally, out);                         \
    }

ISF_PAIR_KERNELS(portable, , 12)
ISF_PAIR_KERNELS(avx2, ISF_TARGET_AVX2, 24)
ISF_PAIR_KERNELS(avx512, ISF_TARGET_AVX512, 40)

typedef struct {
    void (*count)(const isf_pass *, int, int32_t *, int64_t *);
    void (*weigh)(const isf_pass *, const double *, double *, double *);
} isf_pair_kernel;

/* Indexed by isf_level. */
static const isf_pair_kernel isf_pair_kernels[] = {
    {isf_count_pairs_portable, isf_weigh_pairs_portable},
    {isf_count_pairs_avx2, isf_weigh_pairs_avx2},
    {isf_count_pairs_avx512, isf_weigh_pairs_avx512},
};

#endif
