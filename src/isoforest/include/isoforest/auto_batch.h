/* AutoDetector over many rows, compiled for each instruction set. */
#ifndef ISOFOREST_AUTO_BATCH_H
#define ISOFOREST_AUTO_BATCH_H

#include "auto_explain.h"
#include "matrix.h"

typedef enum {
    ISF_AUTO_SCORE,   /* one number a row */
    ISF_AUTO_EXPLAIN, /* n_features numbers a row */
    ISF_AUTO_GROUP    /* one number a row: its group, or -1 */
} isf_auto_task;

enum { ISF_AUTO_FEWEST = 32 }; /* fewer rows than this are quicker one by one than in a block */

/* The bytes of work space that isf_auto_run needs for so many rows. */
static inline size_t isf_auto_work_size(size_t d, int64_t n_rows) {
    const size_t n = n_rows < ISF_AUTO_FEWEST ? 1 : ISF_AUTO_BLOCK;
    return d * (sizeof(double) + n * (sizeof(float) + sizeof(int16_t))) + 64;
}

/* Copies column j of n rows of x, and pads it to a block. */
ISF_INLINE void isf_auto_read_column(const isf_matrix *x, int64_t first, int64_t n, int64_t j,
                                     double *out) {
    const int64_t step = x->row_stride;
    const char *cell = x->data + first * step + j * x->column_stride;
    if (x->indptr)
        for (int64_t r = 0; r < n; r++) out[r] = isf_sparse_cell(x, first + r, j);
    else if (x->is_float32)
        for (int64_t r = 0; r < n; r++) out[r] = isf_load(cell + r * step, 1);
    else
        for (int64_t r = 0; r < n; r++) out[r] = isf_load(cell + r * step, 0);
    for (int64_t r = n; r < ISF_AUTO_BLOCK; r++) out[r] = 0.0;
}

/* isf_auto_prepare for a block of n rows. */
ISF_INLINE void isf_auto_prepare_block(const isf_auto *model, const isf_matrix *x, int64_t first,
                                       int64_t n, float *values, int16_t *grid) {
    double column[ISF_AUTO_BLOCK];
    for (size_t j = 0; j < model->n_features; j++) {
        const double centre = model->centre[j], spread = model->spread[j];
        isf_auto_read_column(x, first, n, (int64_t)j, column);
        for (size_t r = 0; r < ISF_AUTO_BLOCK; r++)
            values[j * ISF_AUTO_BLOCK + r] = isf_auto_squash(column[r], centre, spread);
    }
    for (size_t i = 0; i < model->n_features * ISF_AUTO_BLOCK; i++)
        grid[i] = isf_auto_on_grid(values[i]);
}

/* Writes, for each row of a block, the sum over 1 to RUN columns of the greater of its grid point
 * and an anchor's. */
ISF_INLINE void isf_auto_sum_of_greater(const int16_t *anchor, const int16_t *grid, size_t d,
                                        int16_t *sums) {
    int16_t a = anchor[0];
    for (size_t r = 0; r < ISF_AUTO_BLOCK; r++) sums[r] = grid[r] > a ? grid[r] : a;
    for (size_t j = 1; j < d; j++) {
        ISF_AUTO_ONE_TURN;
        a = anchor[j * ISF_AUTO_ANCHORS];
        grid += ISF_AUTO_BLOCK;
        for (size_t r = 0; r < ISF_AUTO_BLOCK; r++) sums[r] += grid[r] > a ? grid[r] : a;
    }
}

/* Adds to each row of a block its least distance to the anchors of a set, over at most RUN columns.
 * As |a - b| = 2 max(a, b) - a - b, a gap takes two instructions where it would take three. */
ISF_INLINE void isf_auto_add_least_narrow(const int16_t *anchors, const int32_t *anchor_sums,
                                          const int16_t *grid, const int32_t *row_sums, size_t d,
                                          double *out) {
    enum { N = ISF_AUTO_BLOCK };
    uint16_t least[N], own[N];
    for (size_t r = 0; r < N; r++) least[r] = UINT16_MAX, own[r] = (uint16_t)row_sums[r];
    for (size_t k = 0; k < ISF_AUTO_ANCHORS; k += ISF_AUTO_SETS) {
        int16_t sums[N];
        isf_auto_sum_of_greater(anchors + k, grid, d, sums);
        const uint16_t other = (uint16_t)anchor_sums[k];
        for (size_t r = 0; r < N; r++) {
            const uint16_t distance = (uint16_t)(2 * sums[r] - other - own[r]);
            least[r] = distance < least[r] ? distance : least[r];
        }
    }
    for (size_t r = 0; r < N; r++) out[r] += least[r];
}

/* The same for any number of columns, in 32 bits. */
ISF_INLINE void isf_auto_add_least_wide(const int16_t *anchors, const int32_t *anchor_sums,
                                        const int16_t *grid, const int32_t *row_sums, size_t d,
                                        double *out) {
    enum { N = ISF_AUTO_BLOCK, RUN = ISF_AUTO_RUN };
    uint32_t least[N];
    for (size_t r = 0; r < N; r++) least[r] = UINT32_MAX;
    for (size_t k = 0; k < ISF_AUTO_ANCHORS; k += ISF_AUTO_SETS) {
        int32_t totals[N];
        int16_t sums[N];
        isf_auto_sum_of_greater(anchors + k, grid, RUN, sums);
        for (size_t r = 0; r < N; r++) totals[r] = sums[r];
        for (size_t j = RUN; j < d; j += RUN) {
            const int16_t *anchor = anchors + j * ISF_AUTO_ANCHORS + k;
            isf_auto_sum_of_greater(anchor, grid + j * N, d - j < RUN ? d - j : RUN, sums);
            for (size_t r = 0; r < N; r++) totals[r] += sums[r];
        }
        for (size_t r = 0; r < N; r++) {
            const uint32_t distance = 2u * totals[r] - anchor_sums[k] - row_sums[r];
            least[r] = distance < least[r] ? distance : least[r];
        }
    }
    for (size_t r = 0; r < N; r++) out[r] += least[r];
}

/* Writes isf_auto_sum_of_nearest for each row of a block. */
ISF_INLINE void isf_auto_nearest_block(const int16_t *anchors, const int16_t *grid, size_t d,
                                       double *out) {
    enum { N = ISF_AUTO_BLOCK };
    int32_t anchor_sums[ISF_AUTO_ANCHORS] = {0}, row_sums[N] = {0};
    for (size_t j = 0; j < d; j++) {
        for (size_t k = 0; k < ISF_AUTO_ANCHORS; k++)
            anchor_sums[k] += anchors[j * ISF_AUTO_ANCHORS + k];
        for (size_t r = 0; r < N; r++) row_sums[r] += grid[j * N + r];
    }
    for (size_t r = 0; r < N; r++) out[r] = 0.0;
    for (size_t set = 0; set < ISF_AUTO_SETS; set++)
        if (d <= ISF_AUTO_RUN)
            isf_auto_add_least_narrow(anchors + set, anchor_sums + set, grid, row_sums, d, out);
        else
            isf_auto_add_least_wide(anchors + set, anchor_sums + set, grid, row_sums, d, out);
}

/* Writes the score or the group of the n rows of x from `first`, n being at most a block. */
ISF_INLINE void isf_auto_run_block(const isf_auto *model, const isf_matrix *x, int64_t first,
                                   int64_t n, isf_auto_task task, float *values, double *out) {
    int16_t *grid = (int16_t *)(values + model->n_features * ISF_AUTO_BLOCK);
    isf_auto_prepare_block(model, x, first, n, values, grid);
    if (task == ISF_AUTO_GROUP) {
        int groups[ISF_AUTO_BLOCK];
        isf_auto_groups(model, values, ISF_AUTO_BLOCK, groups);
        for (int64_t r = 0; r < n; r++) out[r] = groups[r];
    } else {
        double nearest[ISF_AUTO_BLOCK], scores[ISF_AUTO_BLOCK];
        isf_auto_nearest_block(model->anchors, grid, model->n_features, nearest);
        isf_auto_combine(model, values, nearest, ISF_AUTO_BLOCK, scores);
        memcpy(out, scores, (size_t)n * sizeof *out);
    }
}

/* Does `task` for rows `start` to `stop` of x. `work` has isf_auto_work_size bytes. */
ISF_INLINE void isf_auto_run(const isf_auto *model, const isf_matrix *x, int64_t start,
                             int64_t stop, isf_auto_task task, char *work, double *out) {
    const size_t d = model->n_features;
    work += -(uintptr_t)work % 64; /* so that no vector spans two cache lines */
    int64_t i = start;
    for (; task != ISF_AUTO_EXPLAIN && stop - i >= ISF_AUTO_FEWEST; i += ISF_AUTO_BLOCK) {
        const int64_t n = stop - i < ISF_AUTO_BLOCK ? stop - i : ISF_AUTO_BLOCK;
        isf_auto_run_block(model, x, i, n, task, (float *)work, out + i);
    }
    double *row = (double *)work;
    float *values = (float *)(row + d);
    int16_t *grid = (int16_t *)(values + d);
    for (int group; i < stop; i++) {
        for (size_t j = 0; j < d; j++) row[j] = isf_cell(x, i, (int64_t)j);
        if (task == ISF_AUTO_SCORE) {
            out[i] = isf_auto_score(model, row, values, grid);
            continue;
        }
        isf_auto_prepare(model, row, values, grid);
        if (task == ISF_AUTO_EXPLAIN) {
            isf_auto_explain(model, values, grid, row, out + i * d);
        } else {
            isf_auto_groups(model, values, 1, &group);
            out[i] = group;
        }
    }
}

/* Writes isf_auto_sum_of_nearest for each of n rows that are already on the grid. */
ISF_INLINE void isf_auto_nearest(const int16_t *anchors, const int16_t *grid, size_t n, size_t d,
                                 double *out) {
    uint32_t distances[ISF_AUTO_ANCHORS];
    for (size_t i = 0; i < n; i++) {
        isf_auto_distances(anchors, d, grid + i * d, distances);
        out[i] = (double)isf_auto_sum_of_nearest(distances);
    }
}

#define ISF_AUTO_KERNELS(name, target)                                                            \
    target static void isf_auto_run_##name(const isf_auto *model, const isf_matrix *x,            \
                                           int64_t start, int64_t stop, isf_auto_task task,       \
                                           char *work, double *out) {                             \
        isf_auto_run(model, x, start, stop, task, work, out);                                     \
    }                                                                                             \
    target static void isf_auto_nearest_##name(const int16_t *anchors, const int16_t *grid,       \
                                               size_t n, size_t d, double *out) {                 \
        isf_auto_nearest(anchors, grid, n, d, out);                                               \
    }

ISF_AUTO_KERNELS(portable, )
ISF_AUTO_KERNELS(avx2, ISF_TARGET_AVX2)
ISF_AUTO_KERNELS(avx512, ISF_TARGET_AVX512)

typedef struct {
    void (*run)(const isf_auto *, const isf_matrix *, int64_t, int64_t, isf_auto_task, char *,
                double *);
    void (*nearest)(const int16_t *, const int16_t *, size_t, size_t, double *);
} isf_auto_kernel;

/* Indexed by isf_level. */
static const isf_auto_kernel isf_auto_kernels[] = {
    {isf_auto_run_portable, isf_auto_nearest_portable},
    {isf_auto_run_avx2, isf_auto_nearest_avx2},
    {isf_auto_run_avx512, isf_auto_nearest_avx512},
};

#endif
