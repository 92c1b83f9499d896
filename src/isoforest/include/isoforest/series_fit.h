/* Fits a series: its rhythm, its transform, its shape, and how its level moves. */
#ifndef ISOFOREST_SERIES_FIT_H
#define ISOFOREST_SERIES_FIT_H

#include "series_seasons.h"

#define ISF_FEWEST 8 /* readings that are fitted. An entity with fewer is as good as unseen. */
/* Series of fewer readings share their transform, motion and limits. Longer ones know their own
 * better than they would from others, which may be unlike them. */
#define ISF_SHORT 128
/* The longest gap that is never a silence, in steps. Lower flags readings that merely got lost. */
#define ISF_SHORT_GAP 5.5
#define ISF_MOST_SPANS 8
#define ISF_MOST_LANDMARKS 128
#define ISF_MOST_FLOATS \
    (ISF_PATH * ISF_MOST_SLOTS + 2 * ISF_MOST_SPANS + ISF_MOST_LANDMARKS * (1 + ISF_TRAITS))

/* The ways in which a level may move. The first is to stay. */
#define ISF_MOTIONS 16
static const float ISF_GAINS[ISF_MOTIONS] = {0,   .03f, .07f, .15f, .3f, .5f, .75f, 1,
                                             .3f, .6f,  1,    .6f,  1,   .3f, .6f,  1};
static const float ISF_PULLS[ISF_MOTIONS] = {1,    1,    1,    1,    1,    1, 1, 1,
                                             .9f, .92f, .93f, .7f, .65f, 1, 1, 1};
static const float ISF_BENDS[ISF_MOTIONS] = {0, 0, 0, 0, 0, 0,    0,    0,
                                             0, 0, 0, 0, 0, .06f, .25f, .7f};

/* The rank, from the top, of the longest of `count` runs or gaps that is taken for a habit. */
ISF_INLINE int64_t isf_habit_rank(int64_t count) { return 4 + count / 500; }

/* Return 0 if the times are all the same. */
static int isf_fit_rhythm(isf_work *w, const double *open, isf_rhythm *r) {
    static const double round[] = {1,    2,    5,    10,    15,    20,    30,    60,
                                   120,  180,  300,  600,   900,   1200,  1800,  3600,
                                   7200, 10800, 14400, 21600, 28800, 43200, 86400, ISF_WEEK,
                                   ISF_MONTH, 3 * ISF_MONTH, 6 * ISF_MONTH, ISF_YEAR};
    double *gaps = w->spare;
    int64_t m = 0, near = 0;
    for (int64_t i = 1; i < w->n; i++) m += (gaps[m] = w->time[i] - w->time[i - 1]) > 1e-7;
    if (m == 0) return 0;
    const double short_gap = isf_quantile(gaps, m, 0.25);
    for (int64_t i = 0; i < m; i++) near += (gaps[near] = gaps[i]) < 1.75 * short_gap;
    r->first = w->time[0], r->last = w->time[w->n - 1], r->step = isf_median(gaps, near);
    for (size_t k = 0; k < sizeof round / sizeof *round; k++)
        if (fabs(r->step / round[k] - 1) < 0.04) r->step = round[k];

    /* The middle of the times around the circle of one step. A reading a little before midnight is
     * most likely the next day's, in another zone. */
    double phase = w->time[0] / r->step;
    m = w->n < 99 ? w->n : 99;
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t i = 0; i < m; i++) {
            const double turns = w->time[i * w->n / m] / r->step - phase;
            gaps[i] = turns - floor(turns + 0.5);
        }
        phase += isf_median(gaps, m);
    }
    phase -= floor(phase + 1.0 / 6);
    r->shift = r->step > 27 * ISF_DAY ? 3 * ISF_HOUR : (0.5 - phase) * r->step;

    m = w->n - 1;
    for (int64_t i = 0; i < m; i++) gaps[i] = -isf_gap(r, open, w->time[i], w->time[i + 1]);
    r->silence = isf_max(ISF_SHORT_GAP, -3 * isf_select(gaps, m, isf_habit_rank(m / 4) - 1));
    return 1;
}

/* The power that evens out the noise, from how much rougher high stretches are than low ones. */
static double isf_choose_power(isf_work *w, double resolution) {
    const int64_t m = w->n - 2 < 600 ? w->n - 2 : 600;
    double *level = w->y, *rough = w->rest, levels[2], roughs[2];
    for (int64_t k = 0; k < m; k++) {
        const double *v = w->value + (m < 600 ? k : k * 2654435761 % (w->n - 2));
        w->spare[k] = level[k] = (v[0] + v[1] + v[2]) / 3, rough[k] = fabs(v[0] - 2 * v[1] + v[2]);
    }
    const double cuts[2] = {isf_quantile(w->spare, m, 0.3), isf_quantile(w->spare, m, 0.7)};
    for (int high = 0; high < 2; high++) {
        int64_t count = 0;
        for (int64_t k = 0; k < m; k++) {
            w->spare[count] = rough[k];
            count += high ? level[k] >= cuts[1] : level[k] <= cuts[0];
        }
        roughs[high] = isf_quantile(w->spare, count, 0.6) + resolution;
    }
    for (int high = 0; high < 2; high++)
        levels[high] = isf_quantile(level, m, high ? 0.85 : 0.15) + resolution / 2;
    if (!(levels[0] > 0 && levels[1] > 1.25 * levels[0] && roughs[0] > 0) ||
        roughs[1] < (1 + 6 / sqrt((double)m)) * roughs[0])
        return 1;
    const double growth = isf_log(roughs[1] / roughs[0]) / isf_log(levels[1] / levels[0]);
    return growth < 0.25 ? 1 : growth < 0.7 ? 0.5 : 0;
}

static void isf_fit_transform(isf_work *w, double resolution, double power, isf_course *c) {
    int64_t negative = 0, positive = 0;
    for (int64_t i = 0; i < w->n; i++) {
        negative += w->value[i] < 0;
        positive += (w->spare[positive] = w->value[i]) > 0;
    }
    const double small = positive ? isf_quantile(w->spare, positive, 0.1) : 0;
    const double usual = positive ? isf_quantile(w->spare, positive, 0.5) : 0;
    c->lowest = 100 * negative <= w->n ? 0 : -ISF_HUGE;
    c->power = c->lowest < 0 || !positive ? 1
               : power >= 0               ? power
                                          : isf_choose_power(w, resolution);
    /* Where there are zeros, they must not lie far below everything else. */
    const int has_zeros = 100 * (w->n - positive) > w->n;
    c->knee = c->power == 0 ? isf_max(small * (has_zeros ? 2 : 0.2), resolution)
                            : isf_max(small * 0.1, 0.375 * resolution);
    c->knee = isf_max(c->knee, 1 / ISF_HUGE);
    const double from = 2 * positive < w->n ? 0 : usual;
    c->grain = isf_transform(c, from + resolution) - isf_transform(c, from);
    c->grain = isf_max(c->grain, 1e-9 * fabs(isf_transform(c, from ? from : c->median)));
    /* Where most values are the same and the rest are many, those set the scale of the noise. */
    const double median = isf_transform(c, c->median);
    int64_t others = 0;
    for (int64_t i = 0; i < w->n; i++) {
        w->y[i] = isf_transform(c, w->value[i]);
        others += (w->spare[others] = fabs(w->y[i] - median)) > 0;
    }
    if (2 * others < w->n && others >= 2 + w->n / 100)
        c->grain = isf_max(c->grain, 0.35 * isf_quantile(w->spare, others, 0.6));
}

/* The slope that most stretches of y agree on, if they do, and its standard error. A step or two
 * do not make one. */
static double isf_fit_slope(isf_work *w, double *error) {
    enum { MOST = 16 };
    const int64_t stretches = w->n / 2 < MOST ? w->n / 2 : MOST;
    double slopes[MOST], at = 0, level = 0;
    int64_t m = 0;
    for (int64_t k = 0; k < stretches; k++) {
        const int64_t start = k * w->n / stretches, count = (k + 1) * w->n / stretches - start;
        memcpy(w->spare, w->y + start, (size_t)count * sizeof(double));
        const double next = isf_median(w->spare, count);
        const double when = (w->time[start + (count - 1) / 2] + w->time[start + count / 2]) / 2;
        if (k && when > at) slopes[m++] = (next - level) / (when - at);
        at = when, level = next;
    }
    *error = 0;
    if (m < 3) return 0;
    const double middle = isf_median(slopes, m);
    for (int64_t k = 0; k < m; k++) slopes[k] -= middle;
    const double wild = isf_wild(slopes, m, 0, w->spare);
    double sum = 0, squares = 0;
    for (int64_t k = 0; k < m; k++) {
        const double tame = fabs(slopes[k]) <= wild ? slopes[k] : 0;
        sum += tame, squares += tame * tame;
    }
    const double slope = middle + sum / (double)m;
    const double unsure = sqrt(squares) / (double)(m - 1);
    if (!(fabs(slope) > (2 + 10 / (double)m) * unsure)) return 0;
    *error = unsure;
    return slope;
}

/* GCC would unroll a loop of 16 before it tries to vectorise it. */
#if defined(__GNUC__) && !defined(__clang__)
#define ISF_KEEP_LOOP _Pragma("GCC unroll 1")
#else
#define ISF_KEEP_LOOP
#endif

ISF_INLINE float isf_clipf(float x, float size) {
    x = x > -size ? x : -size;
    return x < size ? x : size;
}

/* Try every motion at once on y, and keep the one that forecasts best. Short series also heed, and
 * add to, `votes`: the sum of each motion's share of the loss in other short ones. */
static void isf_fit_motion(isf_work *w, double *votes, isf_course *c) {
    const int64_t n = w->n;
    for (int64_t i = 1; i < n; i++) w->rest[i - 1] = w->y[i] - w->y[i - 1];
    const double unit = isf_wild(w->rest, n - 1, c->grain, w->spare) + 1 / ISF_HUGE;
    memcpy(w->spare, w->y, 5 * sizeof(double));
    const float rate = (float)(1 / c->memory);
    /* Both are measured from the last reading, so that floats are precise enough. */
    float level[ISF_MOTIONS] = {0}, base[ISF_MOTIONS] = {0};
    float velocity[ISF_MOTIONS] = {0}, sum[ISF_MOTIONS] = {0}, count[ISF_MOTIONS] = {0};
    float total[ISF_MOTIONS] = {0}; /* of the errors since `sum` was 0 */
    /* As in isf_follow, in units of about four deviations. A step costs a fixed loss. */
    const float slack = (float)(ISF_SLACK / 4), enough = (float)(ISF_STEP_SUM / 4), cost = 1;
    float lately[ISF_MOTIONS] = {0}; /* added to the loss before it outgrows a float's precision */
    double loss[ISF_MOTIONS] = {0}, last = isf_median(w->spare, 5);
    for (int64_t i = 0; i < n; i++) {
        const float change = (float)isf_clip((w->y[i] - last) / unit, 1e4);
        const float early = 1 / (float)(i + 3), slow = early > rate ? early : rate;
        last = w->y[i];
        ISF_KEEP_LOOP
        for (int k = 0; k < ISF_MOTIONS; k++) {
            const float from = base[k] - change;
            const float forecast = from + ISF_PULLS[k] * (level[k] - base[k]) + velocity[k];
            const float tame = isf_clipf(-forecast, 1), moved = tame == -forecast ? tame : 0;
            const float next = sum[k] + tame, goes_on = sum[k] * next > 0 ? 1.f : 0.f;
            count[k] = goes_on * count[k] + 1, total[k] = goes_on * total[k] + tame;
            const float steps = fabsf(next) > enough ? 1.f : 0.f;
            const float mean = total[k] / count[k];
            const float jump = steps * (moved == 0 ? -forecast : (mean + tame) / 2);
            lately[k] += tame * tame + steps * (cost - mean * total[k]);
            const float gain = (1 - steps) * (ISF_GAINS[k] > slow ? ISF_GAINS[k] : slow);
            level[k] = forecast + gain * moved + jump;
            base[k] = from + slow * (forecast + moved - from) + jump;
            velocity[k] = 0.9f * velocity[k] + ISF_BENDS[k] * moved;
            sum[k] = (1 - steps) * (next - isf_clipf(next, slack));
        }
        for (int k = 0; k < ISF_MOTIONS && (i % 1024 == 0 || i + 1 == n); k++)
            loss[k] += lately[k], lately[k] = 0;
    }
    int best = 0;
    double least = INFINITY, all = 1 / ISF_HUGE, voters = 0;
    for (int k = 0; k < ISF_MOTIONS; k++) all += loss[k] = isf_max(loss[k], 0), voters += votes[k];
    const double heed = n < ISF_SHORT ? ISF_SHORT / (voters + 10) : 0; /* readings a vote */
    for (int k = 0; k < ISF_MOTIONS; k++) { /* each thing that moves must earn its place */
        const double charge = k == 0 ? 0 : ISF_PULLS[k] < 1 || ISF_BENDS[k] ? 10 : 3;
        const double charged = loss[k] / all * ((double)n + charge) + heed * votes[k];
        if (charged < least) least = charged, best = k;
        if (n < ISF_SHORT) votes[k] += loss[k] / all;
    }
    c->gain = isf_max(ISF_GAINS[best], rate), c->pull = ISF_PULLS[best], c->bend = ISF_BENDS[best];
    c->noise = unit * sqrt(loss[best] / (double)n) + 1 / ISF_HUGE;
    c->drift = c->pull < 1 ? 0 : c->gain * c->gain;
}

/* Find where the series starts from, by following its beginning backwards. */
static void isf_fit_start(isf_work *w, const isf_rhythm *rhythm, isf_course *c) {
    const int64_t from = (int64_t)isf_min((double)w->n, 2 * c->memory) - 1;
    const int64_t few = (int64_t)isf_min((double)from, isf_max(5, 1 / c->gain));
    memcpy(w->spare, w->y + from + 1 - few, (size_t)few * sizeof(double));
    isf_filter f = {.seen = c->count, .noise = 1};
    f.level = f.base = isf_median(w->spare, few);
    for (int64_t i = from; i > 0; i--) {
        const double steps = i < from ? isf_steps(rhythm, w->time[i], w->time[i + 1]) : 1;
        isf_follow(c, &f, w->y[i], steps, 1, 0);
    }
    const double forecast = isf_forecast(c, &f, 1);
    if (fabs(f.held) >= 2 && fabs(w->y[0] - f.other) < fabs(w->y[0] - forecast))
        isf_accept_step(&f);
    c->start[1] = -f.velocity, c->start[2] = f.base;
    c->start[0] = f.level + f.velocity * (1 + isf_coasting(f.stale + 1));
}

/* Follow y, leave each error in `rest`, and measure how errors grow with the horizon. */
static void isf_fit_errors(isf_work *w, const isf_rhythm *rhythm, isf_course *c) {
    enum { ORIGINS = 128 };
    double errors[ISF_HORIZONS + 1][ORIGINS], spare[ORIGINS];
    int64_t counts[ISF_HORIZONS + 1] = {0};
    const int64_t n = w->n, stride = (n / ORIGINS + 1) | 1;
    isf_filter f = isf_first_filter(c);
    for (int64_t i = 0, origin = 0; i < n; i++) {
        const double steps = i ? isf_steps(rhythm, w->time[i - 1], w->time[i]) : 1;
        const isf_sight sight = isf_follow(c, &f, w->y[i], steps, 1, 0);
        /* The readings that make a step count as ordinary errors, not as so many wild ones. */
        const int stepping = fabs(f.held) > 1 || (f.jump != 0 && f.away == 0);
        w->rest[i] = (stepping ? 1 : sight.views[ISF_ERROR]) * sight.unit;
        if (i < origin) continue;
        origin += stride;
        for (int64_t k = 0, lag = 1; k <= ISF_HORIZONS && 6 * lag <= n && i + lag < n;
             k++, lag *= 4)
            errors[k][counts[k]++] = w->y[i + lag] - isf_forecast(c, &f, (double)lag);
    }
    c->noise = isf_spread(w->rest, n, c->grain, w->spare) + 1 / ISF_HUGE;
    const double near = isf_max(isf_spread(errors[0], counts[0], c->grain, spare), c->noise);
    double added = 0, lag = 4;
    for (int k = 0; k < ISF_HORIZONS; k++, lag *= 4) {
        if (counts[k + 1]) {
            const double ratio = isf_spread(errors[k + 1], counts[k + 1], c->grain, spare) / near;
            const double before = added;
            added = isf_within(ratio * ratio - 1, added, ISF_HUGE);
            /* What still grows at the longest horizon is taken to go on growing. */
            if ((k + 1 == ISF_HORIZONS || !counts[k + 2]) && added > 1 + 2 * before)
                c->drift = isf_max(c->drift, isf_min(added / lag, 1));
        }
        c->wander[k] = added;
    }
    c->drift = isf_max(c->drift, (1 + added) / (c->memory * c->memory));
}

/* Fit all of a course but what isf_survey and isf_set_limits add. A negative `power` is chosen
 * here. Return how many `floats` were filled, of at most ISF_MOST_FLOATS. */
static int64_t isf_fit_course(isf_work *w, const isf_series *s, double resolution, double power,
                              double *votes, int32_t *sizes, float *floats) {
    isf_course *c = s->course;
    float (*tables)[ISF_MOST_SLOTS] = (float (*)[ISF_MOST_SLOTS])floats;
    const int64_t n = w->n;
    c->count = (double)n, c->since = w->time[0], w->step = s->rhythm->step;
    c->memory = isf_within(c->count / 16, 24, 1024);
    for (int64_t i = 0; i < n; i++) {
        w->local[i] = isf_local_time(s->clock, w->time[i]) + s->rhythm->shift;
        if (i) c->longest = isf_max(c->longest, w->time[i] - w->time[i - 1]);
    }
    memcpy(w->spare, w->value, (size_t)n * sizeof(double));
    c->median = isf_median(w->spare, n);
    isf_fit_transform(w, resolution, power, c);
    double freedom = isf_fit_seasons(w, ~0u, c->grain, sizes, tables), tallest = 0;
    unsigned found = 1u << ISF_DAILY;
    for (int season = 0; season < ISF_SEASONS; season++) {
        found |= (unsigned)(sizes[season] > 0) << season;
        for (int j = 0; j < sizes[season]; j++) tallest = isf_max(tallest, fabs(tables[season][j]));
    }
    /* Among few counts a run of zeros spoils the noise, but Poisson's law needs only the mean. */
    for (int64_t i = 0; i < n && n < ISF_SHORT && resolution == 1 && tallest == 0; i++)
        c->rate += w->value[i] / c->count;
    c->grain = isf_max(c->grain, 0.003 * tallest); /* a table is no more exact than that */
    double slope_error;
    c->slope = isf_fit_slope(w, &slope_error);
    for (int64_t i = 0; i < n; i++) w->spare[i] = w->y[i] -= isf_trend(s, w->time[i]);
    c->centre = isf_median(w->spare, n);
    isf_fit_motion(w, votes, c);
    isf_fit_start(w, s->rhythm, c);
    isf_fit_errors(w, s->rhythm, c);
    const double veer = slope_error * w->step / isf_max(c->noise, c->grain);
    c->veer = isf_min(veer * veer, ISF_HUGE);

    double mean = 0;
    for (int64_t i = 0; i < n; i++) mean += w->y[i] = isf_min(fabs(w->rest[i]) / c->noise, 10);
    if (c->noise > 0.35 * c->grain && mean > 0) {
        for (int64_t i = 0; i < n; i++) w->y[i] *= c->count / mean;
        freedom += isf_fit_seasons(w, found & ~(1u << ISF_DATE), 0.05, sizes + ISF_NOISE_SEASONS,
                                   tables + ISF_NOISE_SEASONS);
    }
    const double fitted = isf_min((freedom + 3) / c->count, 0.5);
    c->leak = sqrt((1 + fitted) / (1 - fitted));

    int64_t filled = 0;
    for (int part = 0; part < ISF_PATH; filled += sizes[part++])
        memmove(floats + filled, tables[part], (size_t)sizes[part] * sizeof(float));
    sizes[ISF_PATH] = 2 * (int32_t)isf_within(c->count / 32, 1, ISF_MOST_SPANS);
    sizes[ISF_LANDMARKS] = (1 + ISF_TRAITS) * (int32_t)isf_min(c->count / 24, ISF_MOST_LANDMARKS);
    const int64_t more = sizes[ISF_PATH] + sizes[ISF_LANDMARKS];
    memset(floats + filled, 0, (size_t)more * sizeof(float));
    return filled + more;
}

/* The course of an entity that has no past. */
static inline void isf_unseen_course(isf_course *c, double resolution, double lowest) {
    *c = (isf_course){.power = 1, .knee = 1, .lowest = lowest, .gain = 0.3, .pull = 1,
                      .memory = 24, .noise = 1, .grain = resolution, .leak = 1, .drift = 0.2};
}

#endif
