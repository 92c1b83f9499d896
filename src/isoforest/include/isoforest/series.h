/* What is known of a series, and how its expected value follows it from reading to reading.
 * docs/series.md explains the method.
 *
 * A reading is transformed, and its trend and seasons, together its shape, are taken off. What is
 * left is followed by a quick level and a slow base. The records that are saved hold only
 * doubles, so that they are rows of a matrix. No value in them is used as an index.
 */
#ifndef ISOFOREST_SERIES_H
#define ISOFOREST_SERIES_H

#include "exact_math.h"
#include "series_calendar.h"

/* A reading this many deviations off is held aside. Lower keeps more odd readings out of the
 * level, but follows a lively series worse. */
#define ISF_GATE 4.0
/* So many held in a row are the new level. Higher flags more of a lasting step. */
#define ISF_PATIENCE 8
/* What the cumulative sum of errors forgets at each reading, and the sum that makes a step, both in
 * deviations. Lower finds smaller steps, and takes more of a slow swell for one. */
#define ISF_SLACK 0.75
#define ISF_STEP_SUM 14.0
/* The readings of an unseen entity that pass unjudged. Fewer leave its noise badly known. */
#define ISF_WARM_UP 12
/* The readings over which the noise is tracked. Fewer follow bursts, but blur the limits. */
#define ISF_NOISE_MEMORY 32.0
#define ISF_HUGE 1e30 /* values are clamped to this, so that squares and floats stay finite */

#define ISF_HORIZONS 6 /* 4, 16, 64... steps ahead */
#define ISF_MEANS 4    /* running: of the last 4, 16 and 64 or so values, and of 16 remainders */
#define ISF_TRAITS (3 + ISF_MEANS) /* a moment's error, remainder and value, and those means */
static const double ISF_RATES[ISF_MEANS] = {2.0 / 5, 2.0 / 17, 2.0 / 65, 2.0 / 17};

/* The ways to look at a reading: by its own error, and by the filter's `sum` and `swell`. */
enum { ISF_ERROR, ISF_SUM, ISF_SWELL, ISF_VIEWS };

/* A series' floats come in parts of these kinds, in this order, each as long as its size says. */
enum {
    ISF_NOISE_SEASONS = ISF_SEASONS, /* after the seasons of the value come those of its noise */
    ISF_PATH = 2 * ISF_SEASONS,      /* the middle and reach of the level, in equal spans of time */
    ISF_LANDMARKS,                   /* unusual moments: when, in steps, and then the traits */
    ISF_PARTS
};

/* When one entity's readings come. */
typedef struct {
    double first, last; /* the fitted span */
    double step;        /* the usual seconds between two readings */
    double shift;       /* added to a time, puts a reading in the middle of its step */
    double silence;     /* the longest gap that is not flagged, in steps */
} isf_rhythm;

/* Where a series has got to. */
typedef struct {
    double time;            /* of the last reading */
    double seen;            /* how many there have been */
    double level, velocity; /* quick to follow */
    double base;            /* slow to follow */
    double noise;           /* the recent noise, as a multiple of the fitted */
    double doubt;           /* of the level, beyond the usual, as a multiple of the variance */
    double stale;           /* steps from the last reading that was not held to the last of all */
    double held;            /* readings held in a row, negative if below */
    double sum;             /* of the errors in deviations, since it was last 0 */
    double home, anchor;    /* the forecast and the base then */
    double other, agreeing; /* the level that those readings suggest, and how many of them do */
    double swell;           /* the mean distance of the last 16 or so readings from the base */
    double jump, away;      /* the last step taken, while it may be undone, and the steps since */
} isf_filter;

/* What was fitted to one column of one entity. */
typedef struct {
    double count;       /* of fitted readings; 0 if all must be learned on the way */
    double power, knee; /* the transform: 1 for none, 0.5 for a root, 0 for a logarithm */
    double lowest;      /* 0 if values are not negative, else -ISF_HUGE */
    double slope;       /* of the trend, in a second */
    double centre;      /* of what the shape leaves */
    double gain, bend;  /* the shares of an error that go to the level and the velocity */
    double pull;        /* the share of the level's distance from the base that outlasts a step */
    double memory;      /* of the base, in steps */
    double noise;       /* the deviation of an error one step ahead */
    double grain;       /* the least change that the values can show, transformed */
    double leak;        /* how much larger errors are on readings that were not fitted */
    double longest;     /* the longest fitted gap, in seconds */
    double wander[ISF_HORIZONS]; /* the variance that a horizon adds, as a multiple of noise^2 */
    double drift;                /* the least that each step adds */
    double veer;                 /* the same, by the square of the steps, for the trend's error */
    double band[2];              /* below and above, in deviations */
    double limits[ISF_VIEWS][2]; /* how far a view goes below and above before it is flagged */
    double stuck[2];             /* the same for the weight of a run of repeats, and of zeros */
    double weights[ISF_TRAITS];  /* one over each trait's spread */
    double median;               /* of the values */
    double rate;                 /* the mean of a few counts with no season, or else 0 */
    double familiar;             /* the weight of a reading that has a precedent */
    double boost;                /* the most that novelty adds to a reading's weight */
    double start[3];             /* the level, velocity and base before the first reading */
    double since;                /* the time of that reading */
    isf_filter end;
} isf_course;

/* A course, with all that it refers to. */
typedef struct {
    const isf_rhythm *rhythm;
    isf_course *course;
    const int32_t *sizes; /* ISF_PARTS of them */
    const float *parts[ISF_PARTS];
    int clock, n_tables, tables[ISF_PATH]; /* the seasons that it has */
} isf_series;

/* What a reading looks like from its past. */
typedef struct {
    double forecast, base, home; /* without the shape */
    double unit, deviation;  /* of an error one step ahead, and of this one */
    double views[ISF_VIEWS]; /* in deviations */
} isf_sight;

/* The run of equal values that the last reading ends. */
typedef struct {
    double value, count, start;
    double weight; /* the evidence that the source is stuck */
    double base;   /* when the run began */
} isf_repeats;

ISF_INLINE double isf_min(double a, double b) { return a < b ? a : b; }
ISF_INLINE double isf_max(double a, double b) { return a > b ? a : b; }
ISF_INLINE double isf_within(double x, double low, double high) {
    return isf_min(isf_max(x, low), high);
}
ISF_INLINE double isf_clip(double x, double size) { return isf_within(x, -size, size); }
ISF_INLINE double isf_exp(double x) { return isf_exp2(x * (1 / ISF_LN2)); }

static inline void isf_bind(isf_series *s, const int32_t *sizes, const float *floats) {
    s->sizes = sizes, s->n_tables = 0;
    for (int part = 0; part < ISF_PARTS; floats += sizes[part++]) {
        s->parts[part] = floats;
        if (sizes[part] && part < ISF_PATH) s->tables[s->n_tables++] = part;
    }
}

/* Each transform is odd, keeps 0 at 0, and is nearly straight up to the knee. */
ISF_INLINE double isf_transform(const isf_course *c, double x) {
    if (c->power == 1) return x;
    if (c->power == 0) return isf_asinh(x / c->knee);
    return copysign(sqrt(fabs(x) + c->knee) - sqrt(c->knee), x);
}

ISF_INLINE double isf_restore(const isf_course *c, double y) {
    if (c->power == 0) {
        const double grown = isf_exp(y);
        y = 0.5 * c->knee * (grown - 1 / grown);
    } else if (c->power != 1) {
        y *= fabs(y) + 2 * sqrt(c->knee);
    }
    return isf_within(y, c->lowest, ISF_HUGE);
}

ISF_INLINE double isf_trend(const isf_series *s, double time) {
    return s->course->slope * (time - s->course->since);
}

/* The trend and seasons at a time, and in `loudness` the noise then, as a multiple of the usual. */
ISF_INLINE double isf_shape(const isf_series *s, double time, double *loudness) {
    const double local = isf_local_time(s->clock, time) + s->rhythm->shift;
    double sums[2] = {isf_trend(s, time), 1};
    for (int i = 0; i < s->n_tables; i++) {
        const int part = s->tables[i], of_noise = part >= ISF_NOISE_SEASONS;
        sums[of_noise] += isf_season_at(part - of_noise * ISF_NOISE_SEASONS, s->parts[part],
                                        s->sizes[part], s->rhythm->step, local);
    }
    /* A quiet hour's noise is known too roughly to be trusted all the way to 0. */
    *loudness = sums[1] < 1 ? 0.2 + 0.8 * isf_max(sums[1], 0) : sums[1];
    return sums[0];
}

/* The whole steps between two times, and at least one. */
ISF_INLINE double isf_steps(const isf_rhythm *rhythm, double from, double to) {
    const double steps = fabs(to - from) / rhythm->step;
    return steps < 1.5 ? 1 : (double)(int64_t)isf_min(steps + 0.5, 1e15);
}

/* The variance of an error so many steps ahead, as a multiple of that one step ahead. */
ISF_INLINE double isf_widening(const isf_course *c, double steps) {
    if (steps <= 1) return 1;
    double from = 1, added = 0;
    for (int k = 0; k < ISF_HORIZONS && steps > from; k++, from *= 4)
        added += (c->wander[k] - added) * isf_min((steps - from) / (3 * from), 1);
    return 1 + isf_max(added, c->drift * (steps - 1)) + c->veer * (steps - 1) * (steps - 1);
}

/* How many steps of its velocity a level covers: the velocity fades over about ten. */
ISF_INLINE double isf_coasting(double steps) { return steps > 1 ? steps / (0.9 + 0.1 * steps) : 1; }

ISF_INLINE double isf_forecast(const isf_course *c, const isf_filter *f, double steps) {
    const double pull = steps > 1 && c->pull < 1 ? isf_exp(steps * isf_log(c->pull)) : c->pull;
    return f->base + pull * (f->level - f->base) + f->velocity * isf_coasting(steps);
}

/* For how many steps a series may be away from its level and still be said to come back. */
ISF_INLINE double isf_longest_visit(const isf_course *c) { return isf_max(c->count / 6, 64); }

static inline isf_filter isf_first_filter(const isf_course *c) {
    isf_filter f = {.time = c->since, .seen = c->count, .noise = c->count > 0};
    f.level = c->start[0], f.velocity = c->start[1], f.base = c->start[2];
    return f;
}

/* Take the level that the latest readings suggest for the new one. */
static inline void isf_accept_step(isf_filter *f) {
    f->jump = f->other - f->home, f->away = 0;
    f->base = f->anchor + f->jump, f->level = f->other;
    f->held = f->sum = f->swell = f->stale = f->doubt = 0;
}

/* Going back, at once or by degrees, is the end of a step and not another. Return the widening
 * that `y` deserves if it has just come back, or else 0. */
static inline double isf_come_back(const isf_course *c, isf_filter *f, double y, isf_sight *sight) {
    const double widening = isf_widening(c, f->away + ISF_PATIENCE), error = y - sight->forecast;
    const double near = isf_min(ISF_GATE * sight->unit * sqrt(widening), fabs(f->jump) / 2);
    const double pull = -copysign(1, f->jump) * (error / sight->unit + f->sum);
    if (fabs(error + f->jump) < near && pull > ISF_GATE) {
        f->level -= f->jump, f->base -= f->jump, sight->forecast -= f->jump;
        f->jump = f->sum = f->swell = f->held = 0;
        return widening;
    }
    if (c->pull < 1 && (f->base - f->level) / f->jump > 0.5) f->base -= f->jump, f->jump = 0;
    if (f->away > isf_longest_visit(c)) f->jump = 0;
    return 0;
}

/* Add an error to the cumulative sum, and `y` to the level that the sum speaks for. */
ISF_INLINE void isf_add_error(const isf_course *c, isf_filter *f, double y,
                              const isf_sight *sight) {
    const double z = sight->views[ISF_ERROR], before = f->sum;
    if (f->held != 0 && z * copysign(1, f->held) < ISF_SLACK * 2) f->sum = 0; /* only a spike */
    /* A held reading repeats the last one's error, which a quick level would have made up. */
    const double sum = f->sum + isf_clip(z, ISF_GATE) * (f->held * z > 0 ? 1 - c->gain : 1);
    const int fresh = f->sum * sum <= 0;
    f->sum = sum - isf_clip(sum, ISF_SLACK);
    if (fresh || (f->held == 0 && fabs(z) > ISF_GATE && fabs(before) < ISF_GATE))
        f->home = sight->forecast, f->anchor = f->base;
    if (fresh || fabs(y - f->other) > ISF_GATE * sight->deviation) f->agreeing = 0;
    f->agreeing += 1;
    f->other += isf_max(c->gain, 1 / f->agreeing) * (y - f->other);
}

/* Look at `y`, a reading without its shape that comes `steps` after the last, and move on to it.
 * A `frozen` reading repeats several before it, and so says nothing of the noise. */
ISF_INLINE isf_sight isf_follow(const isf_course *c, isf_filter *f, double y, double steps,
                                double loudness, int frozen) {
    const int warming = c->count == 0 && f->seen < ISF_WARM_UP;
    if (f->seen == 0) f->level = f->base = y, steps = 1;
    const double usual = c->noise * loudness, ahead = steps + f->stale;
    const double recent = c->count > 0 ? 0.25 + 0.75 * f->noise : f->noise;
    const double least = isf_max(0.35 * c->grain, 1e-12 * fabs(f->base) + 1 / ISF_HUGE);
    isf_sight sight = {.forecast = isf_forecast(c, f, ahead),
                       .unit = isf_max(usual * recent, least)};
    double widening = isf_widening(c, ahead) + f->doubt;
    if (f->jump != 0)
        f->away += steps, widening = isf_max(widening, isf_come_back(c, f, y, &sight));

    const double root = widening > 1 ? sqrt(widening) : 1, error = y - sight.forecast;
    sight.deviation = sight.unit * root, sight.base = f->base;
    sight.views[ISF_ERROR] = error / sight.deviation;
    if (!warming) isf_add_error(c, f, y, &sight);
    sight.views[ISF_SUM] = f->sum, sight.home = f->home;

    const double tame = warming ? error : isf_clip(error, ISF_GATE * sight.deviation);
    /* The mean of 16 independent errors has a quarter of their deviation. */
    const double distance = warming ? 0 : (sight.forecast + tame - f->base) / (loudness * root);
    f->swell += (distance - f->swell) * ISF_RATES[1];
    sight.views[ISF_SWELL] = 4 * f->swell / isf_max(c->noise, least);
    if (tame == error) {
        const double memory = isf_min(c->memory, f->seen + 1);
        f->base += isf_max(steps / (memory + steps - 1), f->doubt / widening) * (y - f->base);
        f->level = y - (1 - c->gain) / widening * error;
        f->velocity = f->velocity * 0.9 / (0.8 + 0.2 * ahead) + c->bend * error / ahead;
        f->held = f->stale = f->doubt = 0;
    } else {
        f->held = (f->held * error > 0 ? f->held : 0) + copysign(1, error), f->stale = ahead;
    }
    if (f->seen > 0 && (warming || !frozen) && fabs(f->held) < 2) {
        const double size = 1.25 * fabs(tame) / (root * usual); /* a mean size, as a deviation */
        f->noise += (size - f->noise) / isf_min(f->seen + c->count * 4, ISF_NOISE_MEMORY);
    }
    f->seen += 1;
    if (fabs(f->held) >= ISF_PATIENCE ||
        (fabs(f->sum) > ISF_STEP_SUM && f->agreeing >= ISF_PATIENCE))
        isf_accept_step(f);
    return sight;
}

ISF_INLINE int isf_is_idle(const isf_course *c, double value) {
    return value == 0 && c->lowest == 0;
}

/* Follow a reading, and add it to the run of repeats. A repeat weighs 1, but a zero among values
 * that cannot be negative weighs what speaks against it: nothing, at night or in a sparse count. */
ISF_INLINE isf_sight isf_read(const isf_series *s, isf_filter *f, isf_repeats *run, double time,
                              double value, double shape, double loudness) {
    const isf_course *c = s->course;
    if (run->count == 0 || value != run->value) *run = (isf_repeats){value, 0, time, 0, 0};
    run->count += 1;
    const double steps = isf_steps(s->rhythm, f->time, time);
    const double y = isf_transform(c, value) - shape;
    const isf_sight sight = isf_follow(c, f, y, steps, loudness, run->count > 3);
    f->time = time;
    if (run->count == 1) {
        run->base = isf_min(sight.base, sight.forecast);
        if (c->count > 0) run->base = isf_min(run->base, c->centre);
    }
    if (isf_is_idle(c, value)) {
        const double z = isf_max(shape + run->base, 0) / sight.unit;
        run->weight += isf_min(isf_max(z * z / (2 * isf_widening(c, run->count)), c->rate), 4);
    } else {
        run->weight = run->count - 1;
    }
    return sight;
}

/* Describe the present moment in the column's own units, in which people see it. `means` are
 * carried from reading to reading, and are begun by the `first`. */
ISF_INLINE void isf_traits(const isf_course *c, double value, double error, double remainder,
                           int first, double *means, double *traits) {
    traits[0] = error, traits[1] = remainder, traits[2] = value - c->median;
    for (int k = 0; k < ISF_MEANS; k++) {
        const double now = traits[k + 1 < ISF_MEANS ? 2 : 1];
        if (first) means[k] = now - error;
        traits[3 + k] = means[k] += ISF_RATES[k] * (now - means[k]);
    }
    for (int k = 0; k < ISF_TRAITS; k++) traits[k] *= c->weights[k];
}

static const float ISF_ORDINARY[1 + ISF_TRAITS] = {0}; /* a landmark that every series has */

/* The squared distance between weighted traits and a landmark's. */
ISF_INLINE double isf_apart(const double *traits, const float *landmark) {
    double sum = 0;
    for (int k = 0; k < ISF_TRAITS; k++)
        sum += (traits[k] - landmark[1 + k]) * (traits[k] - landmark[1 + k]);
    return sum;
}

/* The steps in which readings were due between two times. */
static inline double isf_gap(const isf_rhythm *rhythm, const double *open, double from, double to) {
    const double steps = (to - from) / rhythm->step;
    if (steps < 1.5) return steps;
    const double skipped = isf_may_skip_hour(from) ? ISF_HOUR : 0;
    return (isf_open_time(open, to) - isf_open_time(open, from) - skipped) / rhythm->step;
}

#endif
