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

enum {
    ISF_VECTORS = 4, /* vectors multiplied at once */
    ISF_FEW = 40     /* the most rows that are compared directly */
};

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

/* Whether zeroing all the block's tallies costs less than visiting those of `n_rows` rows. */
ISF_INLINE int isf_few_tallies(const isf_pass *pass, int64_t n_rows) {
    return pass->high - pass->low < n_rows * ISF_BLOCK * 2;
}

/* Tally the members begin .. end - 1, and return the number that all their tallies count from.
 * Starting from a base above every earlier count spares a small cell the work of clearing. Members
 * from `end` to `to` add nothing, but their tallies are brought up to the base too. */
ISF_INLINE int32_t isf_tally_rows(const isf_pass *pass, int width, int64_t begin, int64_t end,
                                  int64_t to, int32_t *tally) {
    const int32_t base = (int32_t)(begin - pass->start[pass->first]);
    int32_t cells[ISF_BLOCK]; /* all read before the first store, which might alias them */
    if (isf_few_tallies(pass, end - begin)) {
        memset(tally + pass->low, 0, (size_t)(pass->high - pass->low) * sizeof *tally);
        for (int64_t k = begin; k < end; k++) {
            memcpy(cells, isf_cells_of(pass, k), sizeof cells);
            for (int t = 0; t < width; t++) tally[cells[t]]++;
        }
        return 0;
    }
    for (int64_t k = begin; k < to; k++) {
        memcpy(cells, isf_cells_of(pass, k), sizeof cells);
        for (int t = 0; t < width; t++)
            tally[cells[t]] = (tally[cells[t]] > base ? tally[cells[t]] : base) + (k < end);
    }
    return base;
}

/* In a cell of few rows, comparing them with one another is quicker than keeping tallies. */
ISF_INLINE void isf_compare_rows(const isf_pass *pass, int64_t begin, int64_t end, int64_t from,
                                 int64_t to, int64_t *out) {
    int32_t near[ISF_FEW][ISF_BLOCK];
    for (int64_t k = begin; k < end; k++)
        memcpy(near[k - begin], isf_cells_of(pass, k), sizeof *near);
    for (int64_t j = from; j < to; j += 2) { /* two rows share each load, and each wrong guess */
        const int64_t next = j + (j + 1 < to);
        int32_t one[ISF_BLOCK], two[ISF_BLOCK], same[ISF_BLOCK] = {0}, sum = 0;
        memcpy(one, isf_cells_of(pass, j), sizeof one);
        memcpy(two, isf_cells_of(pass, next), sizeof two);
        for (int64_t k = 0; k < end - begin; k++) {
            ISF_KEEP_LOOP
            for (int t = 0; t < ISF_BLOCK; t++) {
                same[t] = near[k][t] == one[t] ? same[t] + 1 : same[t];
                same[t] = near[k][t] == two[t] ? same[t] + 0x10000 : same[t];
            }
        }
        ISF_KEEP_LOOP
        for (int t = 0; t < ISF_BLOCK; t++) sum += same[t];
        out[pass->members[j]] += sum & 0xffff;
        out[pass->members[next]] += next > j ? sum >> 16 : 0;
    }
}

/* Add to out[i] how often a reference row shares i's leaf in both trees of a pair. The rows i are
 * the new rows if `for_new` is set, or else the reference rows. `tally` starts at zero, and the
 * trees s have under 2^31 members in all. Cells of up to `few` rows compare them directly. */
ISF_INLINE void isf_count_pairs_of(const isf_pass *shared, int width, int few, int for_new,
                                   int32_t *tally, int64_t *out) {
    const isf_pass copy = *shared, *pass = &copy; /* so that no store can change it */
    for (int32_t cell = pass->first; cell < pass->last; cell++) {
        const int64_t begin = pass->start[cell], end = pass->end[cell];
        const int64_t from = for_new ? end : begin, to = pass->start[cell + 1];
        if (from == to) continue;
        if (end - begin <= few && width == ISF_BLOCK) {
            isf_compare_rows(pass, begin, end, from, to, out);
            continue;
        }
        const int64_t base = isf_tally_rows(pass, width, begin, end, to, tally);
        for (int64_t j = from; j < to; j++) {
            const int32_t *cells = isf_cells_of(pass, j);
            int64_t sum = -base * width;
            for (int t = 0; t < width; t++) sum += tally[cells[t]];
            out[pass->members[j]] += sum;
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
ISF_PAIR_KERNELS(avx512, ISF_TARGET_AVX512, ISF_FEW)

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
