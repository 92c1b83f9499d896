/* The loops that a table's checks run. checks/rules.py explains each rule and its fields.
 *
 * A rule gives each row a score, about minus the base-10 logarithm of the share of rows that are
 * as odd in that respect. A range and a lookup also give a feature, for the whole-row detector.
 */
#ifndef ISOFOREST_RULES_H
#define ISOFOREST_RULES_H

#include <float.h>
#include <stddef.h>

#include "cell_shape.h"
#include "exact_math.h"

enum {
    ISF_RULE_BLOCK = 256, /* the most rows at a time, so that every pass stays in the first cache */
    ISF_RULE_TERMS = 8
};

typedef enum {
    ISF_RANGE,
    ISF_CATEGORY,
    ISF_TIME_OF_DAY,
    ISF_DAY_OF_WEEK,
    ISF_EQUAL,
    ISF_MATCH,
    ISF_SUM,
    ISF_PRODUCT,
    ISF_GIVEN
} isf_rule_kind;

typedef struct {
    double edge, decade, jump;
} isf_tail;

typedef struct {
    isf_rule_kind kind;
    int line, since, group, gate; /* lines of the values; all but the first may be -1 */
    int n_groups, n_codes, n_terms;
    const double *first, *second; /* two tables of n_groups by n_codes */
    int terms[ISF_RULE_TERMS];    /* more lines */
    double weights[ISF_RULE_TERMS];
    isf_tail low, high;
    double knee, negative, stand_in, value, slack, score, wrap;
    double gate_value; /* a row is excused if whether its gate has this value ... */
    int gate_is;       /* ... equals this */
} isf_rule;

/* Like x near zero, and like its logarithm beyond the knee. */
ISF_INLINE double isf_squash(double x, double knee) {
    const double size = 1.0 + fabs(x) / knee;
    return copysign(isf_log(size < DBL_MAX ? size : DBL_MAX), x);
}

/* A value's bits, with one spelling of zero and of NaN. */
ISF_INLINE uint64_t isf_value_bits(double x) { return x == x ? isf_bits(x + 0.0) : 1; }

/* A 16-bit hash of a value: enough to compare it with another, and too little to give it back. */
ISF_INLINE double isf_tag(double x) { return (int)(isf_mix(isf_value_bits(x)) >> 48); }

/* A category's code as an index below n, whatever the input holds. */
ISF_INLINE int isf_code(double value, int n) {
    return value >= 0 && value < n ? (int)value : n - 1;
}

/* Which of n slots, each `width` seconds long and repeating, a time is in; n if it is no time. */
ISF_INLINE int isf_slot(double seconds, int64_t width, int n) {
    const double before_any = 604800.0 * 200000 + 3 * 86400; /* makes slot 0 start on a Monday */
    return fabs(seconds) < 1e11 ? (int)((int64_t)(seconds + before_any) / width % n) : n;
}

ISF_INLINE int isf_lookup_code(isf_rule_kind kind, double value, int n_codes) {
    if (kind == ISF_CATEGORY) return isf_code(value, n_codes);
    return kind == ISF_TIME_OF_DAY ? isf_slot(value, 1800, 48) : isf_slot(value, 86400, 7);
}

ISF_INLINE void isf_run_lookup(const isf_rule *rule, const double *x, const double *groups, int n,
                               double *feature, double *score) {
    for (int i = 0; i < n; i++) {
        const ptrdiff_t group = groups ? isf_code(groups[i], rule->n_groups) : 0;
        const ptrdiff_t at =
            group * rule->n_codes + isf_lookup_code(rule->kind, x[i], rule->n_codes);
        feature[i] = rule->first[at];
        score[i] = rule->second[at];
    }
}

ISF_INLINE void isf_run_range(const isf_rule *rule, const double *x, const double *groups, int n,
                              double *feature, double *score) {
    const isf_tail below = rule->low, above = rule->high;
    const double per_low = 1.0 / below.decade, per_high = 1.0 / above.decade;
    const double knee = rule->knee, negative = rule->negative, stand_in = rule->stand_in;
    const int as_is = rule->value != 0;
    double z[ISF_RULE_BLOCK];
    if (knee > 0)
        for (int i = 0; i < n; i++) z[i] = isf_squash(x[i], knee);
    else
        for (int i = 0; i < n; i++) z[i] = x[i];
    if (groups)
        for (int i = 0; i < n; i++) {
            const int group = isf_code(groups[i], rule->n_groups);
            z[i] = (z[i] - rule->first[group]) / rule->second[group];
        }
    for (int i = 0; i < n; i++) {
        const double under = below.edge - z[i], over = z[i] - above.edge;
        const double low = below.jump + under * per_low, high = above.jump + over * per_high;
        const double beyond = over > 0 ? high : under > 0 ? low : 0.0;
        const double least = x[i] < 0 ? negative : 0.0;
        const int is_number = fabs(x[i]) <= DBL_MAX;
        score[i] = !is_number ? 0.0 : beyond > least ? beyond : least;
        const double within = z[i] == z[i] ? z[i] : 0.0; /* NaN if its category has no range */
        feature[i] = !is_number && !as_is ? stand_in : groups ? within : x[i];
    }
}

ISF_INLINE void isf_run_equal(const isf_rule *rule, const double *x, int n, double *score) {
    const double value = rule->value, hit = rule->score;
    if (value != value)
        for (int i = 0; i < n; i++) score[i] = x[i] != x[i] ? hit : 0.0;
    else if (value > DBL_MAX)
        for (int i = 0; i < n; i++) score[i] = fabs(x[i]) > DBL_MAX ? hit : 0.0;
    else
        for (int i = 0; i < n; i++) score[i] = x[i] == value ? hit : 0.0;
}

ISF_INLINE void isf_run_match(const isf_rule *rule, const double *x, const double *groups, int n,
                              double *score) {
    for (int i = 0; i < n; i++) {
        const double tag = rule->first[isf_code(groups[i], rule->n_groups)];
        const int is_blank = x[i] != x[i] || x[i] == rule->stand_in;
        const int objects = rule->value ? is_blank : !is_blank && isf_tag(x[i]) != tag;
        score[i] = objects && tag >= 0 ? rule->score : 0.0;
    }
}

/* A blank or unreadable term makes the comparison false, and so breaks no equation. */
ISF_INLINE void isf_run_equation(const isf_rule *rule, const double *values, ptrdiff_t stride,
                                 int n, double *score) {
    const double *x = values + rule->line * stride, slack = rule->slack, hit = rule->score;
    double result[ISF_RULE_BLOCK], error[ISF_RULE_BLOCK];
    for (int i = 0; i < n; i++) result[i] = rule->value, error[i] = 0.0;
    for (int t = 0; t < rule->n_terms; t++) {
        const double *term = values + rule->terms[t] * stride, weight = rule->weights[t];
        if (rule->kind == ISF_SUM)
            for (int i = 0; i < n; i++)
                result[i] += weight * term[i], error[i] += 1e-6 * fabs(term[i]);
        else
            for (int i = 0; i < n; i++) {
                error[i] = error[i] * fabs(term[i]) + (weight + 1e-6 * fabs(term[i])) * fabs(result[i]);
                result[i] *= term[i];
            }
    }
    for (int i = 0; i < n; i++)
        score[i] = fabs(x[i] - result[i]) > slack + error[i] && fabs(x[i]) <= DBL_MAX ? hit : 0.0;
}

/* Runs a rule on n rows, whose lines are `stride` apart. Returns whether any scores above `bar`. */
ISF_INLINE int isf_run_rule_body(const isf_rule *rule, const double *values, ptrdiff_t stride,
                                 int n, double bar, double *feature, double *score) {
    const double *x = values + rule->line * stride;
    const double *groups = rule->group < 0 ? NULL : values + rule->group * stride;
    double gap[ISF_RULE_BLOCK];
    if (rule->since >= 0) {
        for (int i = 0; i < n; i++) gap[i] = x[i] - values[rule->since * stride + i];
        if (rule->wrap == rule->wrap)
            for (int i = 0; i < n; i++) gap[i] -= 86400 * floor((gap[i] - rule->wrap) / 86400);
        x = gap;
    }
    switch (rule->kind) {
    case ISF_RANGE: isf_run_range(rule, x, groups, n, feature, score); break;
    case ISF_EQUAL: isf_run_equal(rule, x, n, score); break;
    case ISF_MATCH: isf_run_match(rule, x, groups, n, score); break;
    case ISF_SUM:
    case ISF_PRODUCT: isf_run_equation(rule, values, stride, n, score); break;
    case ISF_GIVEN: memcpy(score, x, (size_t)n * sizeof *x); break;
    default: isf_run_lookup(rule, x, groups, n, feature, score);
    }
    if (rule->gate >= 0)
        for (int i = 0; i < n; i++)
            if ((values[rule->gate * stride + i] == rule->gate_value) == rule->gate_is) score[i] = 0;
    int64_t any = 0;
    for (int i = 0; i < n; i++) any |= score[i] > bar;
    return (int)any;
}

#define ISF_RULE_KERNEL(name, target)                                                             \
    target ISF_NOINLINE int isf_run_rule_##name(const isf_rule *rule, const double *values,       \
                                                ptrdiff_t stride, int n, double bar,              \
                                                double *feature, double *score) {                 \
        return isf_run_rule_body(rule, values, stride, n, bar, feature, score);                   \
    }

ISF_RULE_KERNEL(portable, )
ISF_RULE_KERNEL(avx2, ISF_TARGET_AVX2)

static inline int isf_run_rule(const isf_rule *rule, const double *values, ptrdiff_t stride, int n,
                               double bar, double *feature, double *score, int level) {
    if (n == 1) return isf_run_rule_body(rule, values, stride, 1, bar, feature, score);
    return (level >= ISF_AVX2 ? isf_run_rule_avx2 : isf_run_rule_portable)(rule, values, stride, n,
                                                                           bar, feature, score);
}

#endif
