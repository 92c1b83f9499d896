/* The checks that a table model makes of each row. model/checks.py explains their fields.
 *
 * A check gives a row a feature, for the detector, and a surprise: about minus the base-10
 * logarithm of the share of rows that are as odd in that respect.
 */
#ifndef ISOFOREST_CHECKS_H
#define ISOFOREST_CHECKS_H

#include <float.h>
#include <stddef.h>

#include "exact_math.h"

#define ISF_CHECK_BLOCK 256 /* rows at a time, so that every pass stays in the first cache */

typedef enum { ISF_RANGE, ISF_CATEGORY, ISF_TIME_OF_DAY, ISF_DAY_OF_WEEK } isf_check_kind;

typedef struct {
    double edge, decade, jump;
} isf_tail;

typedef struct {
    isf_check_kind kind;
    int column, since, group; /* columns of the table; `since` and `group` may be -1 */
    int n_groups, n_codes;
    const double *centres, *scales;     /* a range's, by group */
    const double *features, *surprises; /* a lookup's, by group and code */
    isf_tail low, high;
    double knee, negative, blank, unreadable, stand_in;
} isf_check;

/* Like x near zero, and like its logarithm beyond the knee. */
ISF_INLINE double isf_squash(double x, double knee) {
    const double size = 1.0 + fabs(x) / knee;
    return copysign(isf_log(size < DBL_MAX ? size : DBL_MAX), x);
}

/* A category's code as an index below n, whatever the input holds. */
ISF_INLINE int isf_code(double value, int n) {
    return value >= 0 && value < n ? (int)value : n - 1;
}

/* Which of n slots, each `width` seconds long and repeating, a time is in; n if it is no time. */
ISF_INLINE int isf_slot(double seconds, int64_t width, int n) {
    const double before_any = 604800.0 * 200000 + 3 * 86400; /* makes slot 0 start on a Monday */
    return fabs(seconds) < 1e11 ? (int)((int64_t)(seconds + before_any) / width % n) : n;
}

ISF_INLINE int isf_lookup_code(isf_check_kind kind, double value, int n_codes) {
    if (kind == ISF_CATEGORY) return isf_code(value, n_codes);
    return kind == ISF_TIME_OF_DAY ? isf_slot(value, 1800, 48) : isf_slot(value, 86400, 7);
}

ISF_INLINE void isf_run_lookup(const isf_check *check, const double *x, const double *groups, int n,
                               double *feature, double *surprise) {
    for (int i = 0; i < n; i++) {
        const ptrdiff_t group = groups ? isf_code(groups[i], check->n_groups) : 0;
        const ptrdiff_t at =
            group * check->n_codes + isf_lookup_code(check->kind, x[i], check->n_codes);
        feature[i] = check->features[at];
        surprise[i] = check->surprises[at];
    }
}

ISF_INLINE void isf_run_range(const isf_check *check, const double *x, const double *groups, int n,
                              double *feature, double *surprise) {
    const isf_check c = *check;
    const double per_low = 1.0 / c.low.decade, per_high = 1.0 / c.high.decade;
    double z[ISF_CHECK_BLOCK];
    if (c.knee > 0)
        for (int i = 0; i < n; i++) z[i] = isf_squash(x[i], c.knee);
    else
        memcpy(z, x, (size_t)n * sizeof *z);
    if (groups)
        for (int i = 0; i < n; i++) {
            const int group = isf_code(groups[i], c.n_groups);
            z[i] = (z[i] - c.centres[group]) / c.scales[group];
        }
    for (int i = 0; i < n; i++) {
        const double below = c.low.edge - z[i], above = z[i] - c.high.edge;
        const double low = c.low.jump + below * per_low, high = c.high.jump + above * per_high;
        const double beyond = above > 0 ? high : below > 0 ? low : 0.0;
        const double least = x[i] < 0 ? c.negative : 0.0;
        const double absent = x[i] == x[i] ? c.unreadable : c.blank;
        const int is_number = fabs(x[i]) <= DBL_MAX;
        surprise[i] = !is_number ? absent : beyond > least ? beyond : least;
        const double within = z[i] == z[i] ? z[i] : 0.0; /* NaN if its category has no range */
        feature[i] = !is_number ? c.stand_in : groups ? within : x[i];
    }
}

/* Rows to check, and where the results go. Each matrix holds one column or check after another. */
typedef struct {
    const isf_check *checks;
    int n_checks, n_features; /* the first n_features checks give features */
    double notable;           /* the surprise from which a row pays a penalty */
    ptrdiff_t n_rows;
    const double *values;
    double *features;
    double *surprises; /* may be NULL */
    double *penalties; /* log(1 + how far the row's greatest surprise is above `notable`) */
} isf_check_job;

ISF_INLINE void isf_run_checks_body(const isf_check_job *job) {
    const ptrdiff_t rows = job->n_rows;
    double gap[ISF_CHECK_BLOCK], spare[2][ISF_CHECK_BLOCK], worst[ISF_CHECK_BLOCK];
    for (ptrdiff_t start = 0; start < rows; start += ISF_CHECK_BLOCK) {
        const int n = rows - start < ISF_CHECK_BLOCK ? (int)(rows - start) : ISF_CHECK_BLOCK;
        const double *values = job->values + start;
        for (int i = 0; i < n; i++) worst[i] = job->notable;
        for (int k = 0; k < job->n_checks; k++) {
            const isf_check *check = job->checks + k;
            const double *x = values + check->column * rows;
            const double *groups = check->group < 0 ? NULL : values + check->group * rows;
            double *feature = k < job->n_features ? job->features + k * rows + start : spare[0];
            double *surprise = job->surprises ? job->surprises + k * rows + start : spare[1];
            if (check->since >= 0) {
                for (int i = 0; i < n; i++) gap[i] = x[i] - values[check->since * rows + i];
                x = gap;
            }
            if (check->kind == ISF_RANGE) isf_run_range(check, x, groups, n, feature, surprise);
            else isf_run_lookup(check, x, groups, n, feature, surprise);
            for (int i = 0; i < n; i++) worst[i] = surprise[i] > worst[i] ? surprise[i] : worst[i];
        }
        for (int i = 0; i < n; i++)
            job->penalties[start + i] =
                worst[i] > job->notable ? isf_squash(worst[i] - job->notable, 1.0) : 0.0;
    }
}

ISF_NOINLINE void isf_run_checks_portable(const isf_check_job *job) { isf_run_checks_body(job); }

ISF_TARGET_AVX2 ISF_NOINLINE void isf_run_checks_avx2(const isf_check_job *job) {
    isf_run_checks_body(job);
}

static inline void isf_run_checks(const isf_check_job *job, int level) {
    if (level >= ISF_AVX2) isf_run_checks_avx2(job);
    else isf_run_checks_portable(job);
}

#endif
