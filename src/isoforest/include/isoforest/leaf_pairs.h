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
#include "leaf_match.h"

enum {
    ISF_VECTORS = 4, /* vectors multiplied at once */
    ISF_SOON = 6,    /* rows ahead whose tallies are prefetched, once their cells have arrived */
    ISF_FEW = 80     /* the most rows in a cell that is compared directly */
};

typedef struct {
    const int32_t *block;   /* (n_rows, ISF_BLOCK): each row's cell in each tree of the block */
    int width;              /* trees in the block: the last block may not be full */
    int32_t low, high;      /* the block's cells are low .. high - 1 */
    int32_t most_cells;     /* in one tree of the block; they have consecutive numbers */
    const int32_t *members; /* the rows of every cell, and ISF_AHEAD spare entries */
    const int64_t *start;   /* where each cell's rows begin in `members` */
    const int64_t *end;     /* where its reference rows end and its new rows begin */
    int32_t first, last;    /* the cells of the trees s are first .. last - 1 */
} isf_pass;

ISF_INLINE const int32_t *isf_cells_of(const isf_pass *pass, int64_t member) {
    ISF_PREFETCH_L1(pass->block + (int64_t)pass->members[member + ISF_AHEAD] * ISF_BLOCK);
    return pass->block + (int64_t)pass->members[member] * ISF_BLOCK;
}

/* Whether zeroing all the block's tallies costs less than visiting those of `n_rows` rows. */
ISF_INLINE int isf_few_tallies(const isf_pass *pass, int64_t n_rows) {
    return pass->high - pass->low < n_rows * ISF_BLOCK * 2;
}

/* Bring the tallies of a row's cells up to `base`, and add `step` to each. */
ISF_INLINE void isf_lift(const int32_t *cells, int width, int32_t base, int step, int32_t *tally) {
    if (base == 0 && step == 1)
        for (int t = 0; t < width; t++) tally[cells[t]]++;
    else
        for (int t = 0; t < width; t++)
            tally[cells[t]] = (tally[cells[t]] > base ? tally[cells[t]] : base) + step;
}

/* Return the sum of the tallies of a row's cells, each less `base`. It must be below 2^32. */
ISF_INLINE uint32_t isf_total(const int32_t *cells, int width, int32_t base, const int32_t *tally) {
    uint32_t sum = 0;
    for (int t = 0; t < width; t++) sum += (uint32_t)tally[cells[t]];
    return sum - (uint32_t)base * (uint32_t)width;
}

/* In a cell of few rows, comparing them with one another is quicker than keeping tallies. */
ISF_INLINE void isf_compare_rows(const isf_pass *pass, isf_match match, int64_t begin, int64_t end,
                                 int64_t from, int64_t to, isf_codes *rows, int64_t *out) {
    const int n = (int)(end - begin);
    for (int k = 0; k < n; k++) {
        ISF_PREFETCH_L1(out + pass->members[begin + k + ISF_AHEAD]);
        isf_shorten(isf_cells_of(pass, begin + k), rows[k]);
    }
    for (int64_t j = from; j < to; j += ISF_QUERIES) {
        const int n_queries = (int)(to - j < ISF_QUERIES ? to - j : ISF_QUERIES);
        isf_codes *queries = rows + (j < end ? j - begin : n);
        int sums[ISF_QUERIES];
        if (j >= end)
            for (int q = 0; q < n_queries; q++) isf_shorten(isf_cells_of(pass, j + q), queries[q]);
        match(rows, n, queries, n_queries, sums);
        for (int q = 0; q < n_queries; q++) out[pass->members[j + q]] += sums[q];
    }
}

/* Add to out[i] how often a reference row shares i's leaf in both trees of a pair. The rows i are
 * the new rows if `for_new` is set, or else the reference rows. `tally` starts at zero, and the
 * trees s have under 2^31 members in all. Cells of up to `few` rows compare them directly. */
ISF_INLINE void isf_count_pairs_of(const isf_pass *shared, int width, int few, isf_match match,
                                   int for_new, int32_t *tally, int64_t *out) {
    const isf_pass copy = *shared, *pass = &copy; /* so that no store can change it */
    isf_codes rows[ISF_FEW + ISF_QUERIES] = {{0}};
    if (width < ISF_BLOCK || pass->most_cells > 1 << 16) few = -1;
    for (int32_t cell = pass->first; cell < pass->last; cell++) {
        const int64_t begin = pass->start[cell], end = pass->end[cell];
        const int64_t from = for_new ? end : begin, to = pass->start[cell + 1];
        if (from == to) continue;
        if (to - begin == 1 && !for_new) {
            out[pass->members[begin]] += width;
            continue;
        }
        if (end - begin <= few) {
            isf_compare_rows(pass, match, begin, end, from, to, rows, out);
            continue;
        }
        /* Counting from a base above every earlier tally spares a small cell the clearing. */
        int32_t base = (int32_t)(begin - pass->start[pass->first]);
        if (isf_few_tallies(pass, end - begin)) {
            memset(tally + pass->low, 0, (size_t)(pass->high - pass->low) * sizeof *tally);
            base = 0;
        }
        for (int64_t k = begin; k < end; k++)
            isf_lift(isf_cells_of(pass, k), width, base, 1, tally);
        for (int64_t j = end; j < to; j++) isf_lift(isf_cells_of(pass, j), width, base, 0, tally);
        for (int64_t j = from; j < to; j++) {
            ISF_PREFETCH_L1(out + pass->members[j + ISF_AHEAD]);
            out[pass->members[j]] += isf_total(isf_cells_of(pass, j), width, base, tally);
        }
    }
}

/* The same with each row k counting as weights[k]. `weights` and `out` are (n_rows, ISF_VECTORS),
 * and `tally` is (n_cells, ISF_VECTORS). */
ISF_INLINE void isf_weigh_pairs_of(const isf_pass *shared, int width, const double *weights,
                                   double *tally, double *out) {
    const isf_pass copy = *shared, *pass = &copy;
    const size_t size = ISF_VECTORS * sizeof *tally;
    for (int32_t cell = pass->first; cell < pass->last; cell++) {
        const int64_t begin = pass->start[cell], end = pass->start[cell + 1];
        for (int64_t k = begin; k < end; k++) {
            const int32_t *cells = isf_cells_of(pass, k);
            double weight[ISF_VECTORS];
            ISF_PREFETCH_L1(weights + (int64_t)pass->members[k + ISF_AHEAD] * ISF_VECTORS);
            memcpy(weight, weights + (int64_t)pass->members[k] * ISF_VECTORS, sizeof weight);
            const int32_t *soon = pass->block + (int64_t)pass->members[k + ISF_SOON] * ISF_BLOCK;
            for (int t = 0; t < width; t++) ISF_PREFETCH_L1(tally + (int64_t)soon[t] * ISF_VECTORS);
            ISF_UNROLL_BLOCK
            for (int t = 0; t < width; t++) {
                double *sum = tally + (int64_t)cells[t] * ISF_VECTORS;
                ISF_KEEP_LOOP
                for (int v = 0; v < ISF_VECTORS; v++) sum[v] += weight[v];
            }
        }
        for (int64_t j = begin; j < end; j++) {
            const int32_t *cells = isf_cells_of(pass, j);
            double sum[ISF_VECTORS] = {0}, *total = out + (int64_t)pass->members[j] * ISF_VECTORS;
            ISF_PREFETCH_L1(out + (int64_t)pass->members[j + ISF_AHEAD] * ISF_VECTORS);
            ISF_UNROLL_BLOCK
            for (int t = 0; t < width; t++) {
                const double *part = tally + (int64_t)cells[t] * ISF_VECTORS;
                ISF_KEEP_LOOP
                for (int v = 0; v < ISF_VECTORS; v++) sum[v] += part[v];
            }
            for (int v = 0; v < ISF_VECTORS; v++) total[v] += sum[v];
        }
        if (isf_few_tallies(pass, end - begin)) {
            memset(tally + (int64_t)pass->low * ISF_VECTORS, 0, (pass->high - pass->low) * size);
            continue;
        }
        for (int64_t k = begin; k < end; k++) {
            const int32_t *cells = pass->block + (int64_t)pass->members[k] * ISF_BLOCK;
            for (int t = 0; t < width; t++)
                memset(tally + (int64_t)cells[t] * ISF_VECTORS, 0, size);
        }
    }
}

/* A full block gets loops of a fixed length. */
#define ISF_PAIR_KERNELS(level, target, few, match)                                             \
    target static void isf_count_pairs_##level(const isf_pass *pass, int for_new,               \
                                               int32_t *tally, int64_t *out) {                  \
        if (pass->width == ISF_BLOCK)                                                           \
            isf_count_pairs_of(pass, ISF_BLOCK, few, match, for_new, tally, out);               \
        else                                                                                    \
            isf_count_pairs_of(pass, pass->width, few, match, for_new, tally, out);             \
    }                                                                                           \
    target static void isf_weigh_pairs_##level(const isf_pass *pass, const double *weights,     \
                                               double *tally, double *out) {                    \
        if (pass->width == ISF_BLOCK)                                                           \
            isf_weigh_pairs_of(pass, ISF_BLOCK, weights, tally, out);                           \
        else                                                                                    \
            isf_weigh_pairs_of(pass, pass->width, weights, tally, out);                         \
    }

ISF_PAIR_KERNELS(portable, , 24, isf_match_plain)
ISF_PAIR_KERNELS(avx2, ISF_TARGET_AVX2, 48, isf_match_avx2)
ISF_PAIR_KERNELS(avx512, ISF_TARGET_AVX512, ISF_FEW, isf_match_avx512)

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
