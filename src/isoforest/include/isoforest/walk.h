/* The walk: scores a row by stepping down several trees at once, with no branches.
 *
 * It serves single rows and small batches. The tables are trusted: whoever
 * lays them out has checked the forest.
 */
#ifndef ISOFOREST_WALK_H
#define ISOFOREST_WALK_H

#include "exact_math.h"
#include "matrix.h"

/* Trees in flight: enough to hide a step's latency, few enough to stay in registers. */
enum { ISF_WALK_GROUP = 10 };

/* A node. A leaf leads back to itself, since no place is above its bar. */
typedef struct {
    uint32_t bar_low, bar_high; /* a value whose isf_place is above the bar goes right */
    uint32_t slot;              /* where that place is: 2 * axis, plus 1 if NaN goes right */
    uint32_t left;              /* the left child; the right one follows it */
} isf_step;

typedef struct {
    isf_features features;
    int64_t n_axes, n_groups; /* an axis is a feature that some node splits on */
    const int32_t *axis;      /* [n_axes] each axis's feature */
    const isf_step *steps;    /* every node, then one empty leaf to fill the last group */
    const int64_t *value;     /* each node's path length, in fixed point */
    const uint32_t *root;     /* [n_groups][ISF_WALK_GROUP] */
    const int32_t *height;    /* [n_groups] the height of the group's tallest tree */
    double typical;           /* the sum of `value` over the trees that scores 0.5 */
} isf_walk;

/* The anomaly score of a row whose leaf values add up to `sum`. */
ISF_INLINE double isf_score_of(double sum, double typical) {
    /* Trees of one row know nothing: both are then 0, and every row scores 0.5. */
    const double empty = typical == 0.0;
    return isf_exp2(-(sum + empty) / (typical + empty));
}

/* A value's place among all doubles. Whole numbers compare twice as fast. NaN is first or last. */
ISF_INLINE uint64_t isf_place(double value, uint32_t nan_right) {
    const uint64_t bits = isf_bits(value + 0.0); /* -0.0 + 0.0 is 0.0 */
    const uint64_t place = bits ^ ((0 - (bits >> 63)) | (uint64_t)1 << 63);
    return value == value ? place : 0 - (uint64_t)nan_right;
}

/* The child that a value with this place goes to. */
ISF_INLINE uint32_t isf_child(const isf_step *step, uint64_t place) {
    return step->left + (((uint64_t)step->bar_high << 32 | step->bar_low) < place);
}

/* The child that a loaded row goes to. */
ISF_INLINE uint32_t isf_walk_step(const isf_step *step, const double *slots) {
    uint64_t place;
    memcpy(&place, slots + step->slot, sizeof place);
    return isf_child(step, place);
}

/* Fills slots[2 * n_axes] with the bits of one row's places. */
ISF_INLINE void isf_walk_load(const isf_walk *w, const isf_matrix *x, int64_t row, double *slots) {
    for (int64_t a = 0; a < w->n_axes; a++) {
        const double value = isf_value(&w->features, x, row, w->axis[a]);
        const uint64_t left = isf_place(value, 0), right = left | (0 - (uint64_t)(left == 0));
        memcpy(slots + 2 * a, &left, sizeof left);
        memcpy(slots + 2 * a + 1, &right, sizeof right);
    }
}

/* The sum of the leaf values that a loaded row reaches in one group of trees. */
ISF_NOINLINE int64_t isf_walk_group(const isf_walk *w, int64_t group, const double *slots) {
    const isf_step *steps = w->steps;
    size_t at[ISF_WALK_GROUP];
    int64_t sum = 0;
    for (int t = 0; t < ISF_WALK_GROUP; t++) at[t] = w->root[group * ISF_WALK_GROUP + t];
    for (int32_t rest = w->height[group], run = 16; rest > 0; rest -= run, run = 4) {
        for (int32_t level = rest < run ? rest : run; level; level--)
            for (int t = 0; t < ISF_WALK_GROUP; t++) at[t] = isf_walk_step(steps + at[t], slots);
        if (rest > run) { /* in tall trees, most rows arrive early */
            int arrived = 1;
            for (int t = 0; t < ISF_WALK_GROUP; t++) arrived &= steps[at[t]].left == at[t];
            if (arrived) break;
        }
    }
    for (int t = 0; t < ISF_WALK_GROUP; t++) sum += w->value[at[t]];
    return sum;
}

/* Sums the leaf values for n rows from `first`. `slots` has room for 2 * n_axes doubles a row.
 * Rows are the inner loop, so that a group of large trees stays in cache for all of them. */
static inline void isf_walk_sum(const isf_walk *w, const isf_matrix *x, int64_t first, int64_t n,
                                double *slots, int64_t *sums) {
    const int64_t width = 2 * w->n_axes;
    for (int64_t r = 0; r < n; r++) {
        isf_walk_load(w, x, first + r, slots + r * width);
        sums[r] = 0;
    }
    for (int64_t group = 0; group < w->n_groups; group++)
        for (int64_t r = 0; r < n; r++) sums[r] += isf_walk_group(w, group, slots + r * width);
}

/* The anomaly score of one row of n_columns values. `slots` has room for 2 * n_axes doubles. */
static inline double isf_walk_score(const isf_walk *w, const double *row, double *slots) {
    const isf_matrix x = isf_single_row(row, w->features.n_columns);
    int64_t sum;
    isf_walk_sum(w, &x, 0, 1, slots, &sum);
    return isf_score_of((double)sum, w->typical);
}

#endif
