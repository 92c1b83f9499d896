/* AutoDetector's score for one row. docs/auto.md explains the method.
 *
 * Every sum runs in a fixed order, so compile with -ffp-contract=off for the same bits everywhere.
 */
#ifndef ISOFOREST_AUTO_H
#define ISOFOREST_AUTO_H

#include <float.h>
#include <stdlib.h>

#include "exact_math.h"

enum {
    ISF_AUTO_SETS = 32,     /* sets of anchor rows */
    ISF_AUTO_SET_SIZE = 16, /* anchors in each */
    ISF_AUTO_ANCHORS = ISF_AUTO_SETS * ISF_AUTO_SET_SIZE,
    ISF_AUTO_GRID = 256,       /* distances are measured on a grid with so many steps to 1 ... */
    ISF_AUTO_GRID_EDGE = 2047, /* ... which ends here, so that 16 gaps add up in 16 bits */
    ISF_AUTO_TERMS = 4         /* columns in a relation */
};

/* A fitted model of d columns. All but `centre` and `spread` is about squashed values. */
typedef struct {
    size_t n_features;             /* 1 to 2^20, so that a distance fits in 32 bits */
    size_t n_groups;
    const double *centre;          /* (d) the value that squashes to 0 */
    const double *spread;          /* (d) half the usual deviation from it; positive */
    const int16_t *anchors;        /* (d, SET_SIZE, SETS) ordinary rows, on the grid */
    const double *calibration;     /* (3) usual distance, points per distance, points per misfit */
    const float *limits;           /* (2, d) the lowest and highest values that cost nothing */
    const float *slopes;           /* (2, d) points per unit beyond each limit */
    const float *blank_points;     /* (d) what a NaN costs */
    const int32_t *terms;          /* (d, TERMS) the columns of each relation, all below d */
    const float *weights;          /* (d, TERMS) their coefficients */
    const float *tolerances;       /* (2, d) the lowest and highest sums that fit each relation */
    const float *group_centres;    /* (n_groups, d) */
    const float *group_weights;    /* (n_groups, d) inverse half-axes of each group's ellipsoid */
    const double *group_scores;    /* (n_groups, 2) the bounds of a member's score */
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

/* A squashed value, with a blank moved to the centre. */
ISF_INLINE float isf_auto_filled(float value) { return value == value ? value : 0.0f; }

/* The nearest grid point to a squashed value; a tie goes up. */
ISF_INLINE int16_t isf_auto_on_grid(float value) {
    const double edge = ISF_AUTO_GRID_EDGE;
    double steps = isf_auto_filled(value) * ISF_AUTO_GRID;
    steps = steps > -edge ? steps : -edge;
    steps = steps < edge ? steps : edge;
    return (int16_t)((int32_t)(steps + (edge + 0.5)) - ISF_AUTO_GRID_EDGE);
}

/* Writes a row's squashed values, and their grid points. */
ISF_INLINE void isf_auto_prepare(const isf_auto *model, const double *row, float *values,
                                 int16_t *grid) {
    const size_t d = model->n_features;
    for (size_t j = 0; j < d; j++)
        values[j] = isf_auto_squash(row[j], model->centre[j], model->spread[j]);
    for (size_t j = 0; j < d; j++) grid[j] = isf_auto_on_grid(values[j]);
}

/* The casts let a compiler keep to 16-bit lanes. */
ISF_INLINE uint16_t isf_auto_gap(int16_t a, int16_t b) { return (uint16_t)abs((int16_t)(a - b)); }

/* Writes the L1 distance, in grid steps, from a row to each anchor: (SET_SIZE, SETS). */
ISF_INLINE void isf_auto_distances(const int16_t *anchors, size_t d, const int16_t *grid,
                                   uint32_t *out) {
    enum { COLUMNS = 16, TILE = 128 }; /* a tile's sums stay in registers */
    for (size_t first = 0; first < d; first += COLUMNS) {
        const size_t last = first + COLUMNS < d ? first + COLUMNS : d;
        for (size_t tile = 0; tile < ISF_AUTO_ANCHORS; tile += TILE) {
            const int16_t *column = anchors + first * ISF_AUTO_ANCHORS + tile;
            uint16_t sums[TILE];
            for (size_t k = 0; k < TILE; k++) sums[k] = isf_auto_gap(grid[first], column[k]);
            for (size_t j = first + 1; j < last; j++) {
                column += ISF_AUTO_ANCHORS;
                for (size_t k = 0; k < TILE; k++) sums[k] += isf_auto_gap(grid[j], column[k]);
            }
            if (first == 0)
                for (size_t k = 0; k < TILE; k++) out[tile + k] = sums[k];
            else
                for (size_t k = 0; k < TILE; k++) out[tile + k] += sums[k];
        }
    }
}

/* The sum over the sets of the least distance in each. */
ISF_INLINE uint64_t isf_auto_sum_of_nearest(const uint32_t *distances) {
    uint64_t sum = 0;
    for (int set = 0; set < ISF_AUTO_SETS; set++) {
        uint32_t least = distances[set];
        for (int k = 1; k < ISF_AUTO_SET_SIZE; k++) {
            const uint32_t distance = distances[k * ISF_AUTO_SETS + set];
            least = distance < least ? distance : least;
        }
        sum += least;
    }
    return sum;
}

/* The points for being far from ordinary rows, negative for a row nearer than is usual. */
ISF_INLINE double isf_auto_distance_points(const isf_auto *model, const uint32_t *distances) {
    const double steps = (double)isf_auto_sum_of_nearest(distances) / ISF_AUTO_SETS;
    return (steps / ISF_AUTO_GRID - model->calibration[0]) * model->calibration[1];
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
ISF_INLINE int isf_auto_group(const isf_auto *model, const float *values) {
    const size_t d = model->n_features;
    for (size_t group = 0; group < model->n_groups; group++) {
        const float *centre = model->group_centres + group * d;
        const float *weights = model->group_weights + group * d;
        float sum = 0.0f;
        for (size_t j = 0; j < d; j++) {
            const float gap = (isf_auto_filled(values[j]) - centre[j]) * weights[j];
            sum += gap * gap;
        }
        if (sum <= 1.0f) return (int)group;
    }
    return -1;
}

/* Turns points into a score: the same while they are few, logarithmic when they are many. */
ISF_INLINE double isf_auto_compress(double points) { return 4.0 * isf_asinh(0.25 * points); }

/* The score of a row, from its squashed values and its points for distance. */
ISF_INLINE double isf_auto_combine(const isf_auto *model, const float *values, double distance) {
    double cells = 0.0, misfit = 0.0;
    for (size_t j = 0; j < model->n_features; j++) {
        cells += isf_auto_cell_points(model, values, j);
        misfit += isf_auto_misfit(model, values, j);
    }
    const double points = distance + cells + isf_auto_misfit_points(model, misfit);
    const double score = isf_auto_compress(points);
    const int group = isf_auto_group(model, values);
    if (group < 0) return score;

    /* Belonging to a group does not excuse a wild value or a rare blank. */
    const double lowest = model->group_scores[2 * group];
    const double highest = model->group_scores[2 * group + 1] + isf_auto_compress(cells);
    const double bounded = score < lowest ? lowest : score > highest ? highest : score;
    return bounded + 1e-4 * (score - bounded); /* so that members keep their order */
}

/* The anomaly score of `row`: higher is stranger. `values` and `grid` are room to work in, for
 * n_features numbers each. */
ISF_INLINE double isf_auto_score(const isf_auto *model, const double *row, float *values,
                                 int16_t *grid) {
    uint32_t distances[ISF_AUTO_ANCHORS];
    isf_auto_prepare(model, row, values, grid);
    isf_auto_distances(model->anchors, model->n_features, grid, distances);
    return isf_auto_combine(model, values, isf_auto_distance_points(model, distances));
}

#endif
