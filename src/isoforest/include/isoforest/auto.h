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
    ISF_AUTO_SET_SIZE = 16,  /* anchors in a set */
    ISF_AUTO_MOST_SETS = 32, /* a model has so many sets, or a half or a quarter */
    ISF_AUTO_MOST_ANCHORS = ISF_AUTO_MOST_SETS * ISF_AUTO_SET_SIZE,
    ISF_AUTO_GRID = 256,       /* distances are measured on a grid with so many steps to 1 ... */
    ISF_AUTO_GRID_EDGE = 2047, /* ... which ends here, so that this many ... */
    ISF_AUTO_RUN = 16,         /* ... gaps add up in 16 bits */
    ISF_AUTO_LEVEL = 8,        /* a level is a byte, and this many grid steps from the next */
    ISF_AUTO_MIDDLE = 127,     /* the level of the centre; the highest is twice that */
    ISF_AUTO_CUTS = 8,         /* in a fern, so that it has ... */
    ISF_AUTO_CELLS = 256,      /* ... so many cells */
    ISF_AUTO_TERMS = 4,        /* columns in a relation */
    ISF_AUTO_BLOCK = 64        /* the most rows side by side */
};

/* A fitted model of d columns. All but the first three arrays is about squashed values. */
typedef struct {
    size_t n_features;             /* 1 to 2^20, so that a distance fits in 32 bits */
    size_t n_sets, n_ferns, n_groups;
    const double *centre;          /* (d) the value that squashes to 0 */
    const double *spread;          /* (d) half the usual deviation from it; positive */
    const double *skew;            /* (d) 8 * spread / centre for a column of amounts, or else 0 */
    const int16_t *anchors;        /* (d, SET_SIZE, n_sets) ordinary places, on the grid */
    const int32_t *step;           /* (1) rows and anchors keep to each LEVEL-th step, or each 1 */
    const int32_t *fern_columns;   /* (n_ferns, CUTS) all below d */
    const uint8_t *fern_cuts;      /* (n_ferns, CUTS) a higher level is a 1 in the cell's number */
    const uint8_t *fern_rarities;  /* (n_ferns, CELLS) higher where fewer rows fell */
    const double *scales;          /* (5) the usual distance, and the points for each unit more;
                                    * the same for the sum of rarities; the points for misfit */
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

ISF_INLINE int32_t isf_auto_bits(float x) {
    int32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

ISF_INLINE float isf_auto_from_bits(int32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Puts up to BLOCK values on their columns' common scale, an asinh: linear near the centre,
 * logarithmic far from it. A normal column comes out with a standard deviation of about 1/3. NaN
 * stays NaN. `step` is 1 for values of one column after another, and 0 for those of one column.
 * An amount is first divided by the root of its ratio to the centre, so that half the centre lies
 * as far out as twice it.
 *
 * Up to 2^40 it goes as isf_log does, and is within 2e-7 times one more than the result. It takes
 * several short loops, since one long chain of steps would leave the processor waiting. */
ISF_INLINE void isf_auto_squash(const double *x, const double *centre, const double *spread,
                                const double *skew, size_t step, size_t n, float *out) {
    const int32_t one = 0x3f800000, root_half = 0x3f3504f3, most = (127 + 40) << 23;
    double z[ISF_AUTO_BLOCK];
    float narrow[ISF_AUTO_BLOCK], e[ISF_AUTO_BLOCK], s[ISF_AUTO_BLOCK];
    int32_t is_far = 0;
    for (size_t i = 0; i < n; i++) {
        /* Halving first keeps the difference finite. */
        z[i] = (0.5 * x[i] - 0.5 * centre[i * step]) / spread[i * step] * 0.25;
        narrow[i] = (float)z[i];
    }
    if (step || skew[0] != 0)
        for (size_t i = 0; i < n; i++) {
            float ratio = 1.0f + (float)skew[i * step] * narrow[i];
            ratio = ratio > 1.0f / 4096 ? ratio : 1.0f / 4096;
            ratio = ratio < 4096.0f ? ratio : 4096.0f;
            z[i] *= 1.0f / sqrtf((float)skew[i * step] != 0 ? ratio : 1.0f);
            narrow[i] = (float)z[i];
        }
    for (size_t i = 0; i < n; i++) {
        int32_t bits = isf_auto_bits(narrow[i]) & INT32_MAX;
        const float size = isf_auto_from_bits(bits < most ? bits : most);
        is_far |= -(fabsf(narrow[i]) >= isf_auto_from_bits(most));
        bits = isf_auto_bits(size + sqrtf(size * size + 1.0f)) + (one - root_half);
        e[i] = (float)((bits >> 23) - 127) * (float)ISF_LN2;
        s[i] = isf_auto_from_bits((bits & 0x007fffff) + root_half);
    }
    for (size_t i = 0; i < n; i++) s[i] = (s[i] - 1.0f) / (s[i] + 1.0f);
    for (size_t i = 0; i < n; i++) {
        const float t = s[i] * s[i], sum = 2.0f + t * (2.0f / 3 + t * (2.0f / 5 + t * (2.0f / 7)));
        out[i] = copysignf(e[i] + s[i] * sum, narrow[i]) + (narrow[i] == narrow[i] ? 0.0f : NAN);
    }
    /* Further out, up to infinity, a double's upper bits stand in for its logarithm. */
    for (size_t i = 0; is_far && i < n; i++) {
        const int32_t beyond = (int32_t)(isf_bits(z[i]) >> 32 & INT32_MAX) - ((1023 + 40) << 20);
        if (beyond > 0) out[i] += copysignf((float)beyond * (float)(ISF_LN2 / (1 << 20)), out[i]);
    }
}

/* Squashes a row of d values. */
ISF_INLINE void isf_auto_squash_row(const double *row, const double *centre, const double *spread,
                                    const double *skew, size_t d, float *out) {
    for (size_t j = 0; j < d; j += ISF_AUTO_BLOCK) {
        const size_t n = d - j < ISF_AUTO_BLOCK ? d - j : (size_t)ISF_AUTO_BLOCK;
        isf_auto_squash(row + j, centre + j, spread + j, skew + j, 1, n, out + j);
    }
}

/* A squashed value, with a blank moved to the centre. */
ISF_INLINE float isf_auto_filled(float value) { return value == value ? value : 0.0f; }

/* A squashed value as a whole number from 0 to 2 * edge, with so many `steps` to 1. */
ISF_INLINE int32_t isf_auto_rounded(float value, float steps, int32_t edge) {
    /* A mask compiles to less here than isf_auto_filled does. */
    const float filled = isf_auto_from_bits(isf_auto_bits(value) & -(int32_t)(value == value));
    int32_t whole = (int32_t)(filled * steps + ((float)edge + 0.5f));
    whole = whole > 0 ? whole : 0;
    return whole < 2 * edge ? whole : 2 * edge;
}

ISF_INLINE uint8_t isf_auto_level(float value) {
    return (uint8_t)isf_auto_rounded(value, ISF_AUTO_GRID / ISF_AUTO_LEVEL, ISF_AUTO_MIDDLE);
}

/* Writes a row's squashed values, and their levels. */
ISF_INLINE void isf_auto_prepare(const isf_auto *model, const double *row, float *values,
                                 uint8_t *levels) {
    const size_t d = model->n_features;
    isf_auto_squash_row(row, model->centre, model->spread, model->skew, d, values);
    for (size_t j = 0; j < d; j++) levels[j] = isf_auto_level(values[j]);
}

/* Writes the nearest grid points to row 0 that the model uses. */
ISF_INLINE void isf_auto_on_grid(const isf_auto *model, const float *values, size_t n,
                                 int16_t *grid) {
    const int32_t step = model->step[0], edge = step == 1 ? ISF_AUTO_GRID_EDGE : ISF_AUTO_MIDDLE;
    const float steps = (float)(ISF_AUTO_GRID / step);
    for (size_t j = 0; j < model->n_features; j++)
        grid[j] = (int16_t)((isf_auto_rounded(values[j * n], steps, edge) - edge) * step);
}

/* The casts let a compiler keep to 16-bit lanes. */
ISF_INLINE uint16_t isf_auto_gap(int16_t a, int16_t b) { return (uint16_t)abs((int16_t)(a - b)); }

/* Writes the L1 distance, in grid steps, from a row to each anchor: (SET_SIZE, n_sets). */
ISF_INLINE void isf_auto_distances(const isf_auto *model, const int16_t *grid, uint32_t *out) {
    const size_t d = model->n_features, n_anchors = model->n_sets * ISF_AUTO_SET_SIZE;
    enum { TILE = 128 }; /* a tile's sums stay in registers */
    for (size_t first = 0; first < d; first += ISF_AUTO_RUN) {
        const size_t last = first + ISF_AUTO_RUN < d ? first + ISF_AUTO_RUN : d;
        for (size_t tile = 0; tile < n_anchors; tile += TILE) {
            const int16_t *column = model->anchors + first * n_anchors + tile;
            uint16_t sums[TILE];
            for (size_t k = 0; k < TILE; k++) sums[k] = isf_auto_gap(grid[first], column[k]);
            for (size_t j = first + 1; j < last; j++) {
                column += n_anchors;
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
ISF_INLINE double isf_auto_sum_of_nearest(const isf_auto *model, const uint32_t *distances) {
    enum { N = ISF_AUTO_MOST_SETS / 4 };
    uint64_t sum = 0;
    for (size_t first = 0; first < model->n_sets; first += N) {
        uint32_t least[N];
        memcpy(least, distances + first, sizeof least);
        for (size_t k = 1; k < ISF_AUTO_SET_SIZE; k++) {
            const uint32_t *next = distances + k * model->n_sets + first;
            ISF_AUTO_ONE_TURN;
            for (size_t s = 0; s < N; s++) least[s] = next[s] < least[s] ? next[s] : least[s];
        }
        for (size_t s = 0; s < N; s++) sum += least[s];
    }
    return (double)sum;
}

/* Writes the number of the cell of one fern that each row is in. The first cut is its top bit. */
ISF_INLINE void isf_auto_cells(const isf_auto *model, size_t fern, const uint8_t *levels, size_t n,
                               uint8_t *out) {
    const uint8_t *columns[ISF_AUTO_CUTS];
    uint8_t cuts[ISF_AUTO_CUTS];
    for (int k = 0; k < ISF_AUTO_CUTS; k++) {
        columns[k] = levels + model->fern_columns[fern * ISF_AUTO_CUTS + k] * n;
        cuts[k] = model->fern_cuts[fern * ISF_AUTO_CUTS + k];
    }
    for (size_t r = 0; r < n; r++) {
        uint8_t cell = 0;
        for (int k = 0; k < ISF_AUTO_CUTS; k++)
            cell = (uint8_t)(cell + cell + (columns[k][r] > cuts[k]));
        out[r] = cell;
    }
}

/* Writes each row's sum of the rarities of its cells. n_ferns is a multiple of 8. */
ISF_INLINE void isf_auto_rarities(const isf_auto *model, const uint8_t *levels, size_t n,
                                  int32_t *out) {
    for (size_t r = 0; r < n; r++) out[r] = 0;
    for (size_t first = 0; first < model->n_ferns; first += 8) {
        const uint8_t *rarities = model->fern_rarities + first * ISF_AUTO_CELLS;
        uint8_t cells[8][ISF_AUTO_BLOCK];
        for (size_t k = 0; k < 8; k++) isf_auto_cells(model, first + k, levels, n, cells[k]);
        for (size_t r = 0; r < n; r++) {
            int32_t sum = out[r];
            ISF_AUTO_ONE_TURN;
            for (size_t k = 0; k < 8; k++) sum += (rarities + k * ISF_AUTO_CELLS)[cells[k][r]];
            out[r] = sum;
        }
    }
}

/* The points for being in rare cells, raised most of the way to those for being far from the
 * anchors if that is more. They are negative for less than is usual. */
ISF_INLINE double isf_auto_isolation_points(const isf_auto *model, double nearest, int32_t rarity) {
    const double distance = nearest / (double)(model->n_sets * ISF_AUTO_GRID), *s = model->scales;
    const double far = (distance - s[0]) * s[1], rare = (rarity - s[2]) * s[3];
    const double both = rare + 0.8 * (far > rare ? far - rare : 0.0);
    return model->n_ferns ? both : far;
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
ISF_INLINE float isf_auto_misfit(const isf_auto *model, size_t j, int n_terms, const float *values,
                                 size_t n) {
    const int32_t *terms = model->terms + j * ISF_AUTO_TERMS;
    const float *weights = model->weights + j * ISF_AUTO_TERMS;
    float sum = weights[0] * values[terms[0] * n];
    for (int t = 1; t < n_terms; t++) sum += weights[t] * values[terms[t] * n];
    const float miss = isf_auto_positive(model->tolerances[j] - sum) +
                       isf_auto_positive(sum - model->tolerances[model->n_features + j]);
    return miss * miss;
}

/* Whether the terms of relation j after its first can be skipped, changing nothing. */
ISF_INLINE int isf_auto_is_alone(const isf_auto *model, size_t j) {
    const size_t first = j * ISF_AUTO_TERMS;
    for (size_t t = first + 1; t < first + ISF_AUTO_TERMS; t++)
        if (model->weights[t] != 0.0f || model->terms[t] != model->terms[first]) return 0;
    return 1;
}

/* The points for the sum of a row's misfits: they rise quickly at first, then steadily. */
ISF_INLINE double isf_auto_misfit_points(const isf_auto *model, double misfit) {
    const double miss = sqrt(misfit);
    return model->scales[4] * (isf_log(1.0 + miss) + 0.2 * miss);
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

/* Writes each row's score, from its squashed values and its points for isolation. */
ISF_INLINE void isf_auto_combine(const isf_auto *model, const float *values,
                                 const double *isolation, size_t n, double *out) {
    float cells[ISF_AUTO_BLOCK], misfit[ISF_AUTO_BLOCK];
    double points[ISF_AUTO_BLOCK];
    int groups[ISF_AUTO_BLOCK];
    for (size_t r = 0; r < n; r++) cells[r] = misfit[r] = 0.0f;
    for (size_t j = 0; j < model->n_features; j++) {
        ISF_AUTO_ONE_TURN;
        for (size_t r = 0; r < n; r++)
            cells[r] += isf_auto_cell_points(model, j, values[j * n + r]);
        if (n > 1 && isf_auto_is_alone(model, j))
            for (size_t r = 0; r < n; r++) misfit[r] += isf_auto_misfit(model, j, 1, values + r, n);
        else
            for (size_t r = 0; r < n; r++)
                misfit[r] += isf_auto_misfit(model, j, ISF_AUTO_TERMS, values + r, n);
    }
    for (size_t r = 0; r < n; r++) {
        const double faults = (double)cells[r] + isf_auto_misfit_points(model, (double)misfit[r]);
        /* Being very ordinary in most columns does not make up for a fault in the others. */
        const double discount = isolation[r] < 0.0 ? 1.0 + faults * faults : 1.0;
        points[r] = faults + isolation[r] / discount;
    }
    for (size_t r = 0; r < n; r++) out[r] = isf_auto_compress(points[r]);
    if (model->n_groups == 0) return;
    isf_auto_groups(model, values, n, groups);
    for (size_t r = 0; r < n; r++)
        if (groups[r] >= 0) out[r] = isf_auto_member_score(model, groups[r], out[r], cells[r]);
}

/* A prepared row's points for isolation. It also writes the row's `grid` and `distances`. */
ISF_INLINE double isf_auto_isolation(const isf_auto *model, const float *values,
                                     const uint8_t *levels, int16_t *grid, uint32_t *distances) {
    int32_t rarity;
    isf_auto_on_grid(model, values, 1, grid);
    isf_auto_distances(model, grid, distances);
    isf_auto_rarities(model, levels, 1, &rarity);
    return isf_auto_isolation_points(model, isf_auto_sum_of_nearest(model, distances), rarity);
}

/* The anomaly score of `row`: higher is stranger. `values`, `grid` and `levels` are room to work
 * in, for n_features numbers each. */
ISF_INLINE double isf_auto_score(const isf_auto *model, const double *row, float *values,
                                 int16_t *grid, uint8_t *levels) {
    uint32_t distances[ISF_AUTO_MOST_ANCHORS];
    double score;
    isf_auto_prepare(model, row, values, levels);
    const double isolation = isf_auto_isolation(model, values, levels, grid, distances);
    isf_auto_combine(model, values, &isolation, 1, &score);
    return score;
}

#endif
