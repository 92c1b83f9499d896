/* The score of an AutoDetector that has learned from verdicts, for one row. */
#ifndef ISOFOREST_AUTO_LEARNED_H
#define ISOFOREST_AUTO_LEARNED_H

#include "auto.h"
#include "walk.h"

typedef struct {
    isf_auto plain;
    isf_walk trees; /* whose leaves hold the correction */
    double scale;   /* of the sum of a row's leaves */
} isf_auto_learned;

/* The room to work in is that of isf_auto_score, then that of isf_walk_score. */
ISF_INLINE double isf_auto_learned_score(const isf_auto_learned *model, const double *row,
                                         float *values, int16_t *grid, uint8_t *levels,
                                         double *slots) {
    const isf_matrix x = isf_single_row(row, model->trees.features.n_columns);
    int64_t sum;
    isf_walk_sum(&model->trees, &x, 0, 1, slots, &sum);
    return isf_auto_score(&model->plain, row, values, grid, levels) + (double)sum * model->scale;
}

#endif
