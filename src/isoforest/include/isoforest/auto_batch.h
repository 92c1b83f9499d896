/* AutoDetector over many rows: scores, explanations, and the steps that fitting needs. */
#ifndef ISOFOREST_AUTO_BATCH_H
#define ISOFOREST_AUTO_BATCH_H

#include "auto.h"
#include "matrix.h"

typedef enum {
    ISF_AUTO_SCORE,   /* one number a row */
    ISF_AUTO_EXPLAIN, /* n_features numbers a row */
    ISF_AUTO_GROUP    /* one number a row: its group, or -1 */
} isf_auto_task;

/* Scales the d numbers of `shares` to add up to `total`, unless they are all 0. */
ISF_INLINE void isf_auto_share_out(double *shares, size_t d, double total) {
    double sum = 0.0;
    for (size_t j = 0; j < d; j++) sum += shares[j];
    if (sum > 0.0)
        for (size_t j = 0; j < d; j++) shares[j] *= total / sum;
}

/* Writes the square of each column's part in the distance to the nearest anchors. */
ISF_INLINE void isf_auto_blame_distance(const isf_auto *model, const int16_t *grid,
                                        const uint32_t *distances, double *out) {
    uint32_t nearest[ISF_AUTO_SETS], least[ISF_AUTO_SETS];
    for (uint32_t set = 0; set < ISF_AUTO_SETS; set++) nearest[set] = set, least[set] = UINT32_MAX;
    for (uint32_t first = 0; first < ISF_AUTO_ANCHORS; first += ISF_AUTO_SETS)
        for (uint32_t set = 0; set < ISF_AUTO_SETS; set++) {
            const uint32_t distance = (distances + first)[set];
            nearest[set] = distance < least[set] ? first + set : nearest[set];
            least[set] = distance < least[set] ? distance : least[set];
        }
    for (size_t j = 0; j < model->n_features; j++) {
        const int16_t *anchors = model->anchors + j * ISF_AUTO_ANCHORS;
        int gap = 0;
        for (int set = 0; set < ISF_AUTO_SETS; set++)
            gap += isf_auto_gap(grid[j], anchors[nearest[set]]);
        out[j] = (double)gap * gap;
    }
}

/* Shares each relation's misfit among its columns, and returns the sum of the misfits. A column
 * takes more for a larger coefficient and for a value further from its centre. */
ISF_INLINE double isf_auto_blame_misfit(const isf_auto *model, const float *values, double *out) {
    double total = 0.0, shares[ISF_AUTO_TERMS];
    memset(out, 0, model->n_features * sizeof *out);
    for (size_t j = 0; j < model->n_features; j++) {
        const float misfit = isf_auto_misfit(model, values, j);
        if (misfit == 0.0f) continue;
        const int32_t *terms = model->terms + j * ISF_AUTO_TERMS;
        const float *weights = model->weights + j * ISF_AUTO_TERMS;
        for (int t = 0; t < ISF_AUTO_TERMS; t++)
            shares[t] = fabsf(weights[t]) * (0.25 + fabsf(values[terms[t]]));
        isf_auto_share_out(shares, ISF_AUTO_TERMS, misfit);
        for (int t = 0; t < ISF_AUTO_TERMS; t++) out[terms[t]] += shares[t];
        total += misfit;
    }
    return total;
}

/* Shares a prepared row's score, if it is positive, among the columns. `spare` holds d numbers. */
ISF_INLINE void isf_auto_explain(const isf_auto *model, const float *values, const int16_t *grid,
                                 double *spare, double *out) {
    const size_t d = model->n_features;
    uint32_t distances[ISF_AUTO_ANCHORS];
    isf_auto_distances(model->anchors, d, grid, distances);
    const double distance = isf_auto_distance_points(model, distances);
    const double score = isf_auto_combine(model, values, distance);

    isf_auto_blame_distance(model, grid, distances, out);
    /* Never quite 0: a group can lift a row that earned no points, and distance says why. */
    isf_auto_share_out(out, d, distance > 1e-9 ? distance : 1e-9);
    const double misfit = isf_auto_blame_misfit(model, values, spare);
    isf_auto_share_out(spare, d, isf_auto_misfit_points(model, misfit));
    for (size_t j = 0; j < d; j++) out[j] += spare[j] + isf_auto_cell_points(model, values, j);
    isf_auto_share_out(out, d, score > 0.0 ? score : 0.0);
}

/* Does `task` for rows `start` to `stop` of x. `work` has room for 2 * n_features doubles. */
ISF_INLINE void isf_auto_run_body(const isf_auto *model, const isf_matrix *x, int64_t start,
                                  int64_t stop, isf_auto_task task, double *work, double *out) {
    const size_t d = model->n_features;
    float *values = (float *)(work + d);
    int16_t *grid = (int16_t *)(values + d);
    for (int64_t i = start; i < stop; i++) {
        for (size_t j = 0; j < d; j++) work[j] = isf_cell(x, i, (int64_t)j);
        if (task == ISF_AUTO_SCORE) {
            out[i] = isf_auto_score(model, work, values, grid);
            continue;
        }
        isf_auto_prepare(model, work, values, grid);
        if (task == ISF_AUTO_GROUP)
            out[i] = isf_auto_group(model, values);
        else
            isf_auto_explain(model, values, grid, work, out + i * d);
    }
}

/* Writes isf_auto_sum_of_nearest for each of n rows that are already on the grid. */
ISF_INLINE void isf_auto_nearest_body(const int16_t *anchors, const int16_t *grid, size_t n,
                                      size_t d, double *out) {
    uint32_t distances[ISF_AUTO_ANCHORS];
    for (size_t i = 0; i < n; i++) {
        isf_auto_distances(anchors, d, grid + i * d, distances);
        out[i] = (double)isf_auto_sum_of_nearest(distances);
    }
}

#define ISF_AUTO_KERNELS(name, target)                                                            \
    target static void isf_auto_run_##name(const isf_auto *model, const isf_matrix *x,            \
                                           int64_t start, int64_t stop, isf_auto_task task,       \
                                           double *work, double *out) {                           \
        isf_auto_run_body(model, x, start, stop, task, work, out);                                \
    }                                                                                             \
    target static void isf_auto_nearest_##name(const int16_t *anchors, const int16_t *grid,       \
                                               size_t n, size_t d, double *out) {                 \
        isf_auto_nearest_body(anchors, grid, n, d, out);                                          \
    }

ISF_AUTO_KERNELS(portable, )
ISF_AUTO_KERNELS(avx2, ISF_TARGET_AVX2)
ISF_AUTO_KERNELS(avx512, ISF_TARGET_AVX512)

typedef struct {
    void (*run)(const isf_auto *, const isf_matrix *, int64_t, int64_t, isf_auto_task, double *,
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
