/* How much of a row's AutoDetector score is due to each column. */
#ifndef ISOFOREST_AUTO_EXPLAIN_H
#define ISOFOREST_AUTO_EXPLAIN_H

#include "auto.h"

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
    const uint32_t n_sets = (uint32_t)model->n_sets, n_anchors = n_sets * ISF_AUTO_SET_SIZE;
    uint32_t nearest[ISF_AUTO_MOST_SETS], least[ISF_AUTO_MOST_SETS];
    for (uint32_t set = 0; set < n_sets; set++) nearest[set] = set, least[set] = UINT32_MAX;
    for (uint32_t first = 0; first < n_anchors; first += n_sets)
        for (uint32_t set = 0; set < n_sets; set++) {
            const uint32_t distance = (distances + first)[set];
            nearest[set] = distance < least[set] ? first + set : nearest[set];
            least[set] = distance < least[set] ? distance : least[set];
        }
    for (size_t j = 0; j < model->n_features; j++) {
        const int16_t *anchors = model->anchors + j * n_anchors;
        int gap = 0;
        for (uint32_t set = 0; set < n_sets; set++)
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
        const float misfit = isf_auto_misfit(model, j, ISF_AUTO_TERMS, values, 1);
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
ISF_INLINE void isf_auto_explain(const isf_auto *model, const float *values, const uint8_t *levels,
                                 int16_t *grid, double *spare, double *out) {
    const size_t d = model->n_features;
    uint32_t distances[ISF_AUTO_MOST_ANCHORS];
    const double isolation = isf_auto_isolation(model, values, levels, grid, distances);
    double score;
    isf_auto_combine(model, values, &isolation, 1, &score);
    if (score <= 0.0) {
        memset(out, 0, d * sizeof *out);
        return;
    }

    isf_auto_blame_distance(model, grid, distances, out);
    /* Never quite 0: a group can lift a row that earned no points, and distance says why. */
    isf_auto_share_out(out, d, isolation > 1e-9 ? isolation : 1e-9);
    const double misfit = isf_auto_blame_misfit(model, values, spare);
    isf_auto_share_out(spare, d, isf_auto_misfit_points(model, misfit));
    for (size_t j = 0; j < d; j++) out[j] += spare[j] + isf_auto_cell_points(model, j, values[j]);
    isf_auto_share_out(out, d, score);
}

#endif
