/* AutoDetector's score for one row. docs/auto.md explains the method.
 *
 * A function that takes `n` works on so many rows side by side: column j of row r is at j * n + r.
 * Callers pass a constant, 1 for a single row, so that the loops over r vectorise or vanish.
 *
 * Every sum runs in a fixed order, so compile with -ffp-contract=off for the same bits everywhere.
 */
#ifndef ISOFOREST_AUTO_H
#define ISOFOREST_AUTO_H

#include <float.h>
#include <stdlib.h>

#include "exact_math.h"

/* Keeps GCC from merging two turns of the loop around it, which spoils the vector loop within. */
#if defined(__GNUC__)
#define ISF_AUTO_ONE_TURN __asm__ volatile("")
#else
#define ISF_AUTO_ONE_TURN
#endif

enum {
    ISF_AUTO_SETS = 32,     /* sets of anchor rows */
    ISF_AUTO_SET_SIZE = 16, /* anchors in each */
    ISF_AUTO_ANCHORS = ISF_AUTO_SETS * ISF_AUTO_SET_SIZE,
    ISF_AUTO_GRID = 256,       /* distances are measured on a grid with so many steps to 1 ... */
    ISF_AUTO_GRID_EDGE = 2047, /* ... which ends here, so that this many ... */
    ISF_AUTO_RUN = 16,         /* ... gaps add up in 16 bits */
    ISF_AUTO_TERMS = 4,        /* columns in a relation */
    ISF_AUTO_BLOCK = 128       /* the most rows side by side */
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

/* asinh of 0 to 2^40, to within 2e-7 times one more than the result. It goes as isf_log does. */
ISF_INLINE float isf_auto_asinh(float x) {
    const uint32_t one = 0x3f800000, root_half = 0x3f3504f3;
    float m = x + sqrtf(x * x + 1.0f);
    uint32_t bits;
    memcpy(&bits, &m, sizeof bits);
    bits += one - root_half;
    const float e = (float)((int32_t)(bits >> 23) - 127);
    bits = (bits & 0x007fffff) + root_half;
    memcpy(&m, &bits, sizeof m);
    const float s = (m - 1.0f) / (m + 1.0f), z = s * s;
    return e * (float)ISF_LN2 + s * (2.0f + z * (2.0f / 3 + z * (2.0f / 5 + z * (2.0f / 7))));
}

/* Puts x on its column's common scale: linear near the centre, logarithmic far from it. A normal
 * column comes out with a standard deviation of about 1/3. NaN stays NaN. Halving first keeps the
 * difference finite. */
ISF_INLINE float isf_auto_squash(double x, double centre, double spread) {
    const double z = (0.5 * x - 0.5 * centre) / spread * 0.25;
    const float narrow = (float)z, size = fabsf(narrow), most = 1099511627776.0f; /* 2^40 */
    /* Further out, up to infinity, a double's upper bits stand in for its logarithm. */
    const int32_t beyond = (int32_t)(isf_bits(z) >> 32 & 0x7fffffff) - ((1023 + 40) << 20);
    const float rest = (float)(beyond > 0 ? beyond : 0) * (float)(ISF_LN2 / (1 << 20));
    return copysignf(isf_auto_asinh(size < most ? size : most) + rest, narrow) +
           (narrow == narrow ? 0.0f : NAN);
}

/* A squashed value, with a blank moved to the centre. */
ISF_INLINE float isf_auto_filled(float value) { return value == value ? value : 0.0f; }

/* The nearest grid point to a squashed value. */
ISF_INLINE int16_t isf_auto_on_grid(float value) {
    const float edge = (float)ISF_AUTO_GRID_EDGE;
    float steps = isf_auto_filled(value) * (float)ISF_AUTO_GRID;
    steps = steps > -edge ? steps : -edge;
    steps = steps < edge ? steps : edge;
    return (int16_t)((int32_t)(steps + (edge + 0.5f)) - ISF_AUTO_GRID_EDGE);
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
    enum { TILE = 128 }; /* a tile's sums stay in registers */
    for (size_t first = 0; first < d; first += ISF_AUTO_RUN) {
        const size_t last = first + ISF_AUTO_RUN < d ? first + ISF_AUTO_RUN : d;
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

/* The points for a sum of nearest distances, negative for a row nearer than is usual. */
ISF_INLINE double isf_auto_distance_points(const isf_auto *model, double nearest) {
    const double distance = nearest / (double)(ISF_AUTO_SETS * ISF_AUTO_GRID);
    return (distance - model->calibration[0]) * model->calibration[1];
}

/* x if it is positive, else 0, also for NaN. */
ISF_INLINE float isf_auto_positive(float x) { return x > 0.0f ? x : 0.0f; }

/* The points for a value beyond the limits of column j, or for a blank there. */
ISF_INLINE float isf_auto_cell_points(const isf_auto *model, size_t j, float value) {
    const size_t d = model->n_features;
    const float below = isf_auto_positive(model->limits[j] - value) * model->slopes[j];
    const float above = isf_auto_positive(value - model->limits[d + j]) * model->slopes[d + j];
    const float blank = model->blank_points[j];
    return value == value ? below + above : blank;
}

/* The square of how far relation j is from holding in row 0; 0 if any of its values is blank. */
ISF_INLINE float isf_auto_misfit(const isf_auto *model, size_t j, const float *values, size_t n) {
    const int32_t *terms = model->terms + j * ISF_AUTO_TERMS;
    const float *weights = model->weights + j * ISF_AUTO_TERMS;
    float sum = weights[0] * values[terms[0] * n];
    for (int t = 1; t < ISF_AUTO_TERMS; t++) sum += weights[t] * values[terms[t] * n];
    const float miss = isf_auto_positive(model->tolerances[j] - sum) +
                       isf_auto_positive(sum - model->tolerances[model->n_features + j]);
    return miss * miss;
}

/* The points for the sum of a row's misfits: they rise quickly at first, then steadily. */
ISF_INLINE double isf_auto_misfit_points(const isf_auto *model, double misfit) {
    const double miss = sqrt(misfit);
    return model->calibration[2] * (isf_log(1.0 + miss) + 0.2 * miss);
}

/* Writes, for each row, the first tight group that holds it, or -1. */
ISF_INLINE void isf_auto_groups(const isf_auto *model, const float *values, size_t n, int *out) {
    const size_t d = model->n_features;
    float sums[ISF_AUTO_BLOCK];
    for (size_t r = 0; r < n; r++) out[r] = -1;
    for (size_t group = model->n_groups; group-- > 0;) {
        for (size_t r = 0; r < n; r++) sums[r] = 0.0f;
        for (size_t j = 0; j < d; j++) {
            ISF_AUTO_ONE_TURN;
            const float centre = model->group_centres[group * d + j];
            const float weight = model->group_weights[group * d + j];
            for (size_t r = 0; r < n; r++) {
                const float gap = (isf_auto_filled(values[j * n + r]) - centre) * weight;
                sums[r] += gap * gap;
            }
        }
        for (size_t r = 0; r < n; r++) out[r] = sums[r] <= 1.0f ? (int)group : out[r];
    }
}

/* Turns points into a score: the same while they are few, logarithmic when they are many. */
ISF_INLINE double isf_auto_compress(double points) { return 4.0 * isf_asinh(0.25 * points); }

/* Brings a member's score within its group's bounds, which excuse no wild value or rare blank. */
ISF_INLINE double isf_auto_member_score(const isf_auto *model, int group, double score,
                                        float cells) {
    const double *bounds = model->group_scores + 2 * group;
    const double highest = bounds[1] + (cells > 0.0f ? isf_auto_compress((double)cells) : 0.0);
    const double bounded = score < bounds[0] ? bounds[0] : score > highest ? highest : score;
    return bounded + 1e-4 * (score - bounded); /* so that members keep their order */
}

/* Writes each row's score, from its squashed values and its sum of nearest distances. */
ISF_INLINE void isf_auto_combine(const isf_auto *model, const float *values, const double *nearest,
                                 size_t n, double *out) {
    float cells[ISF_AUTO_BLOCK], misfit[ISF_AUTO_BLOCK];
    double points[ISF_AUTO_BLOCK];
    int groups[ISF_AUTO_BLOCK];
    for (size_t r = 0; r < n; r++) cells[r] = misfit[r] = 0.0f;
    for (size_t j = 0; j < model->n_features; j++) {
        ISF_AUTO_ONE_TURN;
        for (size_t r = 0; r < n; r++) {
            cells[r] += isf_auto_cell_points(model, j, values[j * n + r]);
            misfit[r] += isf_auto_misfit(model, j, values + r, n);
        }
    }
    for (size_t r = 0; r < n; r++) {
        const double faults = (double)cells[r] + isf_auto_misfit_points(model, (double)misfit[r]);
        const double distance = isf_auto_distance_points(model, nearest[r]);
        /* Being very ordinary in most columns does not make up for a fault in the others. */
        const double discount = distance < 0.0 ? 1.0 + faults * faults : 1.0;
        points[r] = faults + distance / discount;
    }
    for (size_t r = 0; r < n; r++) out[r] = isf_auto_compress(points[r]);
    if (model->n_groups == 0) return;
    isf_auto_groups(model, values, n, groups);
    for (size_t r = 0; r < n; r++)
        if (groups[r] >= 0) out[r] = isf_auto_member_score(model, groups[r], out[r], cells[r]);
}

/* The anomaly score of `row`: higher is stranger. `values` and `grid` are room to work in, for
 * n_features numbers each. */
ISF_INLINE double isf_auto_score(const isf_auto *model, const double *row, float *values,
                                 int16_t *grid) {
    uint32_t distances[ISF_AUTO_ANCHORS];
    double score;
    isf_auto_prepare(model, row, values, grid);
    isf_auto_distances(model->anchors, model->n_features, grid, distances);
    const double nearest = (double)isf_auto_sum_of_nearest(distances);
    isf_auto_combine(model, values, &nearest, 1, &score);
    return score;
}

#endif
