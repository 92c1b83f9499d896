/* AutoDetector's score for one row. docs/auto.md explains the method.
 *
 * Every sum runs in a fixed order, so compile with -ffp-contract=off for the same bits everywhere.
 */
#ifndef ISOFOREST_AUTO_H
#define ISOFOREST_AUTO_H

#include <float.h>
#include <stddef.h>

#include "exact_math.h"

enum {
    ISF_AUTO_SETS = 32,     /* sets of anchor rows */
    ISF_AUTO_SET_SIZE = 16, /* anchors in each */
    ISF_AUTO_TERMS = 4      /* columns in a relation */
};

/* A fitted model of d columns. All but `centre` and `spread` is about squashed values. */
typedef struct {
    size_t n_features;
    size_t n_groups;
    const double *centre;          /* (d) the value that squashes to 0 */
    const double *spread;          /* (d) half the usual deviation from it; positive */
    const float *anchors;          /* (SET_SIZE, d, SETS) ordinary rows */
    const double *calibration;     /* (3) usual distance, points per distance, points per misfit */
    const float *limits;           /* (2, d) the lowest and highest values that cost nothing */
    const float *slopes;           /* (2, d) points per unit beyond each limit */
    const float *blank_points;     /* (d) what a NaN costs */
    const int32_t *terms;          /* (d, TERMS) the columns of each relation, all below d */
    const float *weights;          /* (d, TERMS) their coefficients */
    const float *tolerances;       /* (2, d) the lowest and highest sums that fit each relation */
    const float *group_centres;    /* (n_groups, d) */
    const float *group_weights;    /* (n_groups, d) inverse half-axes of each group's ellipsoid */
    const double *group_scores;    /* (n_groups, 2) the lowest and highest score of a member */
} isf_auto;

/* Puts x on its column's common scale: linear near the centre, logarithmic far from it. A normal
 * column comes out with a standard deviation of about 1/3. NaN stays NaN. Halving first keeps the
 * difference finite. */
ISF_INLINE float isf_auto_squash(double x, double centre, double spread) {
    double z = (0.5 * x - 0.5 * centre) / spread * 0.25;
    z = z > -DBL_MAX ? z : -DBL_MAX;
    z = z < DBL_MAX ? z : DBL_MAX;
    const double squashed = isf_asinh(z);
    return (float)(x == x ? squashed : x);
}

/* Squashes a row into `values`, and into `filled` with each blank moved to the centre. */
ISF_INLINE void isf_auto_prepare(const isf_auto *model, const double *row, float *values,
                                 float *filled) {
    const size_t d = model->n_features;
    for (size_t j = 0; j < d; j++)
        values[j] = isf_auto_squash(row[j], model->centre[j], model->spread[j]);
    for (size_t j = 0; j < d; j++) filled[j] = values[j] == values[j] ? values[j] : 0.0f;
}

/* Writes the L1 distance from a row to one anchor of each set; `anchors` is (d, SETS). */
ISF_INLINE void isf_auto_distances(const float *anchors, size_t d, const float *filled,
                                   float *out) {
    for (int set = 0; set < ISF_AUTO_SETS; set++) out[set] = 0.0f;
    for (size_t j = 0; j < d; j++)
        for (int set = 0; set < ISF_AUTO_SETS; set++)
            out[set] += fabsf(filled[j] - anchors[j * ISF_AUTO_SETS + set]);
}

/* Writes the L1 distance from a row to the nearest anchor of each set. */
ISF_INLINE void isf_auto_nearest(const float *anchors, size_t d, const float *filled, float *out) {
    float distances[ISF_AUTO_SETS];
    for (int set = 0; set < ISF_AUTO_SETS; set++) out[set] = FLT_MAX;
    for (size_t k = 0; k < ISF_AUTO_SET_SIZE; k++) {
        isf_auto_distances(anchors + k * d * ISF_AUTO_SETS, d, filled, distances);
        for (int set = 0; set < ISF_AUTO_SETS; set++)
            out[set] = distances[set] < out[set] ? distances[set] : out[set];
    }
}

/* The points for being far from ordinary rows, negative for a row nearer than is usual.
 * Overwrites `nearest`, adding its halves together until one number is left. */
ISF_INLINE double isf_auto_distance_points(const isf_auto *model, float *nearest) {
    for (int half = ISF_AUTO_SETS / 2; half; half /= 2)
        for (int set = 0; set < half; set++) nearest[set] += nearest[set + half];
    return ((double)nearest[0] / ISF_AUTO_SETS - model->calibration[0]) * model->calibration[1];
}

/* x if it is positive, else 0, also for NaN. */
ISF_INLINE float isf_auto_positive(float x) { return x > 0.0f ? x : 0.0f; }

/* The points for a value beyond the limits of column j, or for a blank there. */
ISF_INLINE float isf_auto_cell_points(const isf_auto *model, const float *values, size_t j) {
    const size_t d = model->n_features;
    const float below = isf_auto_positive(model->limits[j] - values[j]) * model->slopes[j];
    const float above = isf_auto_positive(values[j] - model->limits[d + j]) * model->slopes[d + j];
    return values[j] == values[j] ? below + above : model->blank_points[j];
}

/* The square of how far relation j is from holding; 0 if any of its values is blank. */
ISF_INLINE float isf_auto_misfit(const isf_auto *model, const float *values, size_t j) {
    float sum = 0.0f;
    for (size_t t = j * ISF_AUTO_TERMS; t < (j + 1) * ISF_AUTO_TERMS; t++)
        sum += model->weights[t] * values[model->terms[t]];
    const float miss = isf_auto_positive(model->tolerances[j] - sum) +
                       isf_auto_positive(sum - model->tolerances[model->n_features + j]);
    return miss * miss;
}

/* The points for the sum of a row's misfits. */
ISF_INLINE double isf_auto_misfit_points(const isf_auto *model, double misfit) {
    return misfit > 0.0 ? model->calibration[2] * isf_log(1.0 + sqrt(misfit)) : 0.0;
}

/* The first tight group that holds a row, or -1. */
ISF_INLINE int isf_auto_group(const isf_auto *model, const float *filled) {
    const size_t d = model->n_features;
    for (size_t group = 0; group < model->n_groups; group++) {
        const float *centre = model->group_centres + group * d;
        const float *weights = model->group_weights + group * d;
        float sum = 0.0f;
        for (size_t j = 0; j < d; j++) {
            const float gap = (filled[j] - centre[j]) * weights[j];
            sum += gap * gap;
        }
        if (sum <= 1.0f) return (int)group;
    }
    return -1;
}

/* Turns points into a score: the same while they are few, logarithmic when they are many. */
ISF_INLINE double isf_auto_compress(double points) { return 4.0 * isf_asinh(0.25 * points); }

/* The score of a prepared row, given what isf_auto_nearest wrote for it. */
ISF_INLINE double isf_auto_combine(const isf_auto *model, const float *values, const float *filled,
                                   float *nearest) {
    double cells = 0.0, blanks = 0.0, misfit = 0.0;
    for (size_t j = 0; j < model->n_features; j++) {
        cells += isf_auto_cell_points(model, values, j);
        misfit += isf_auto_misfit(model, values, j);
    }
    const double score = isf_auto_compress(isf_auto_distance_points(model, nearest) + cells +
                                           isf_auto_misfit_points(model, misfit));
    const int group = isf_auto_group(model, filled);
    if (group < 0) return score;

    /* A group is found with its blanks filled in, so belonging to it does not excuse one. */
    for (size_t j = 0; j < model->n_features; j++)
        if (values[j] != values[j]) blanks += model->blank_points[j];
    const double lowest = model->group_scores[2 * group];
    const double highest = model->group_scores[2 * group + 1] + isf_auto_compress(blanks);
    return score < lowest ? lowest : score > highest ? highest : score;
}

/* The anomaly score of `row`: higher is stranger. `work` has room for 2 * n_features floats. */
ISF_INLINE double isf_auto_score(const isf_auto *model, const double *row, float *work) {
    float nearest[ISF_AUTO_SETS];
    float *values = work, *filled = work + model->n_features;
    isf_auto_prepare(model, row, values, filled);
    isf_auto_nearest(model->anchors, model->n_features, filled, nearest);
    return isf_auto_combine(model, values, filled, nearest);
}

#endif
