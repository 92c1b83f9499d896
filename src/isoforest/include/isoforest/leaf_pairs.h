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

/* Bring the tallies of a row's cells up to `base`, and add `step` to each. */
typedef void (*isf_lift)(const int32_t *cells, int width, int32_t base, int step, int32_t *tally);
/* Return the sum of the tallies of a row's cells. */
typedef int64_t (*isf_total)(const int32_t *cells, int width, const int32_t *tally);

static inline void isf_lift_plain(const int32_t *cells, int width, int32_t base, int step,
                                   int32_t *tally) {
    int32_t own[ISF_BLOCK]; /* all read before the first store, which might alias them */
    memcpy(own, cells, sizeof own);
    if (base == 0 && step == 1)
        for (int t = 0; t < width; t++) tally[own[t]]++;
    else
        for (int t = 0; t < width; t++)
            tally[own[t]] = (tally[own[t]] > base ? tally[own[t]] : base) + step;
}

static inline int64_t isf_total_plain(const int32_t *cells, int width, const int32_t *tally) {
    int64_t sum = 0;
    for (int t = 0; t < width; t++) sum += tally[cells[t]];
    return sum;
}

#if ISF_X86
#include <immintrin.h>

/* A row's cells are in different trees, so no two lanes of the scatter collide. */
ISF_TARGET_AVX512 static inline void isf_lift_avx512(const int32_t *cells, int width, int32_t base,
                                                      int step, int32_t *tally) {
    const __mmask16 used = (__mmask16)((1 << width) - 1);
    const __m512i own = _mm512_load_si512(cells), floor = _mm512_set1_epi32(base);
    __m512i counts = _mm512_mask_i32gather_epi32(floor, used, own, tally, 4);
    counts = _mm512_add_epi32(_mm512_max_epi32(counts, floor), _mm512_set1_epi32(step));
    _mm512_mask_i32scatter_epi32(tally, used, own, counts, 4);
}

ISF_TARGET_AVX512 static inline int64_t isf_total_avx512(const int32_t *cells, int width,
                                                         const int32_t *tally) {
    const __m512i counts = _mm512_mask_i32gather_epi32(
        _mm512_setzero_si512(), (__mmask16)((1 << width) - 1), _mm512_load_si512(cells), tally, 4);
    const __m512i even = _mm512_maskz_mov_epi32(0x5555, counts), odd = _mm512_srli_epi64(counts, 32);
    return _mm512_reduce_add_epi64(_mm512_add_epi64(even, odd));
}
#else
#define isf_lift_avx512 isf_lift_plain
#define isf_total_avx512 isf_total_plain
#endif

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
ISF_INLINE void isf_count_pairs_of(const isf_pass *shared, int width, int few, isf_lift lift,
                                   isf_total total, int for_new, int32_t *tally, int64_t *out) {
    const isf_pass copy = *shared, *pass = &copy; /* so that no store can change it */
    for (int32_t cell = pass->first; cell < pass->last; cell++) {
        const int64_t begin = pass->start[cell], end = pass->end[cell];
        const int64_t from = for_new ? end : begin, to = pass->start[cell + 1];
        if (from == to) continue;
        if (end - begin <= few && width == ISF_BLOCK) {
            isf_compare_rows(pass, begin, end, from, to, out);
            continue;
        }
        /* Counting from a base above every earlier tally spares a small cell the clearing. */
        int32_t base = (int32_t)(begin - pass->start[pass->first]);
        if (isf_few_tallies(pass, end - begin)) {
            memset(tally + pass->low, 0, (size_t)(pass->high - pass->low) * sizeof *tally);
            base = 0;
        }
        for (int64_t k = begin; k < end; k++) lift(isf_cells_of(pass, k), width, base, 1, tally);
        for (int64_t j = end; j < to; j++) lift(isf_cells_of(pass, j), width, base, 0, tally);
        for (int64_t j = from; j < to; j++)
            out[pass->members[j]] +=
                total(isf_cells_of(pass, j), width, tally) - (int64_t)base * width;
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
#define ISF_PAIR_KERNELS(level, target, few, lift, total)                                       \
    target static void isf_count_pairs_##level(const isf_pass *pass, int for_new,               \
                                               int32_t *tally, int64_t *out) {                  \
        if (pass->width == ISF_BLOCK)                                                           \
            isf_count_pairs_of(pass, ISF_BLOCK, few, lift, total, for_new, tally, out);         \
        else                                                                                    \
            isf_count_pairs_of(pass, pass->width, few, lift, total, for_new, tally, out);       \
    }                                                                                           \
    target static void isf_weigh_pairs_##level(const isf_pass *pass, const double *weights,     \
                                               double *tally, double *out) {                    \
        if (pass->width == ISF_BLOCK)                                                           \
            isf_weigh_pairs_of(pass, ISF_BLOCK, weights, tally, out);                           \
        else                                                                                    \
            isf_weigh_pairs_of(pass, pass->width, weights, tally, out);                         \
    }

ISF_PAIR_KERNELS(portable, , 12, isf_lift_plain, isf_total_plain)
ISF_PAIR_KERNELS(avx2, ISF_TARGET_AVX2, 24, isf_lift_plain, isf_total_plain)
ISF_PAIR_KERNELS(avx512, ISF_TARGET_AVX512, ISF_FEW, isf_lift_avx512, isf_total_avx512)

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
