/* Learns how far a series goes in the ordinary run of things, and what it has done before.
 *
 * Limits come from the extremes of blocks of readings. A few faults, however long or large, spoil
 * few blocks, while spikes that come in a quarter of them are the series' habit.
 */
#ifndef ISOFOREST_SERIES_LIMITS_H
#define ISOFOREST_SERIES_LIMITS_H

#include <stdlib.h>

#include "series_fit.h"

/* The chance that an ordinary reading passes a limit, on one side. A run's is lower, because it
 * flags several readings when it does. Higher finds fainter faults, and more that are none. */
#define ISF_READING_CHANCE 1e-4
#define ISF_RUN_CHANCE 2e-5
#define ISF_BAND_CHANCE 0.01
/* The readings that it takes to judge swells. Fewer hold too few to show how far they go. */
#define ISF_SWELLS_FROM 512
/* The weights of a run of repeats, and of zeros, that are never flagged. Lower finds a stuck source
 * sooner, and more that only paused. */
#define ISF_FEW_REPEATS 4.5
#define ISF_FEW_ZEROS 11.0
/* The most that novelty adds to a reading's weight, in a lone series of so many readings. Shorter
 * or more series get less, for they are full of firsts. More flags more that are only chance. */
#define ISF_BOOST 2.0
#define ISF_LONG 3000.0

/* The extremes of the readings of one series, or of many short ones end to end. */
typedef struct {
    int64_t block, room; /* readings in a block, and how many blocks there is room for */
    int64_t n, n_runs;
    double grain;     /* the sum, over the readings, of the grain in deviations */
    double sizes[3];  /* the sums of the powers 0, 1 and 2 of the ordinary errors' sizes */
    double *extremes; /* by view, side and block */
    double *runs[2];  /* the weight of each run of repeats, and of zeros, negated */
    double *steps;    /* the size of each step in deviations, negated */
    int64_t n_weighed[2], n_steps;
} isf_gauge;

/* Make room for up to n readings. Return 0 if there is none. The caller frees `extremes`. */
static int isf_open_gauge(isf_gauge *g, int64_t n) {
    *g = (isf_gauge){.block = (int64_t)(sqrt((double)n) / 2) + 1};
    g->room = n / g->block + 1;
    const int64_t steps = n / ISF_PATIENCE + 1;
    g->extremes = malloc((size_t)(2 * ISF_VIEWS * g->room + 2 * (n + 1) + steps) * sizeof(double));
    if (!g->extremes) return 0;
    for (int64_t i = 0; i < 2 * ISF_VIEWS * g->room; i++) g->extremes[i] = -ISF_HUGE;
    g->runs[0] = g->extremes + 2 * ISF_VIEWS * g->room, g->runs[1] = g->runs[0] + n + 1;
    g->steps = g->runs[1] + n + 1;
    return 1;
}

/* Follow the readings in `w`, and add them to the gauge. Leave each one's error in `y`, its
 * remainder in `rest`, its distance from the base in `spare`, and the level after it in `local`. */
static isf_filter isf_gauge_series(isf_work *w, const isf_series *s, isf_gauge *g) {
    const isf_course *c = s->course;
    isf_filter f = isf_first_filter(c);
    isf_repeats run = {0};
    for (int64_t i = 0; i < w->n; i++) {
        const double value = w->value[i];
        double loudness;
        const double shape = isf_shape(s, w->time[i], &loudness);
        const isf_sight sight = isf_read(s, &f, &run, w->time[i], value, shape, loudness);
        w->y[i] = value - isf_restore(c, shape + sight.forecast);
        w->rest[i] = value - isf_restore(c, shape + c->centre);
        w->local[i] = f.level, w->spare[i] = isf_transform(c, value) - shape - sight.base;
        if (i + 1 == w->n || w->value[i + 1] != value) {
            const int idle = isf_is_idle(c, value);
            /* A run that is most of the series, and still going, might go on for ever. */
            if (i + 1 == w->n && 2 * run.count > w->n) run.weight *= 1e9;
            if (run.weight > 0) g->runs[idle][g->n_weighed[idle]++] = -run.weight;
            g->n_runs++;
        }
        if (c->count == 0 && f.seen <= ISF_WARM_UP) continue;
        double *extreme = g->extremes + g->n++ / g->block;
        for (int k = 0; k < ISF_VIEWS; k++, extreme += 2 * g->room) {
            extreme[0] = isf_max(extreme[0], -sight.views[k]);
            extreme[g->room] = isf_max(extreme[g->room], sight.views[k]);
        }
        const double size = fabs(sight.views[ISF_ERROR]);
        if (size < ISF_GATE) g->sizes[0] += 1, g->sizes[1] += size, g->sizes[2] += size * size;
        g->grain += c->grain / sight.unit;
        if (f.jump != 0 && f.away == 0) g->steps[g->n_steps++] = -fabs(f.jump) / sight.unit;
    }
    return f;
}

/* About how many deviations a normal variable exceeds with this small chance. */
static double isf_normal_limit(double chance) {
    const double twice = -2 * isf_log(chance);
    return sqrt(twice - isf_log(6.283 * (twice - 2.5)));
}

/* The value that a reading exceeds with this chance, by a generalised Pareto tail through the
 * quartiles of the blocks' extremes. It is never lighter than an exponential one. */
static double isf_tail_limit(double *extremes, int64_t blocks, double block, double grain,
                             double chance, double peaked) {
    if (blocks < 4) return 0;
    /* Faults that stand well clear of the rest must not shift the quartiles. */
    const double clear = 2.2 * isf_max(isf_quantile(extremes, blocks, 0.75), 2);
    int64_t ordinary = 0;
    for (int64_t i = 0; i < blocks; i++) {
        const double each = extremes[i];
        extremes[i] = extremes[ordinary], extremes[ordinary] = each, ordinary += each < clear;
    }
    blocks = ordinary;
    const double low = isf_quantile(extremes, blocks, 0.25);
    const double high = isf_quantile(extremes, blocks, 0.75);
    const double at_low = 1.386 / block, at_high = 0.288 / block; /* a reading's chances */
    const double rise = isf_max((high - low) / 1.572, 0.45 * grain); /* while they fall by e */
    const double further = isf_log(at_high / chance);
    if (further <= 0) return high + rise * further;
    /* The tail is heavy if it rises faster here than it did on the way from the middle. */
    const double way = isf_log(0.5 / isf_min(at_low, 0.25));
    const double faster = rise * way / (0.75 * isf_max(low, 1));
    const double steepening = isf_log(isf_max(faster, 1)) / (way / 2 + 0.8);
    const double heavy = isf_within(peaked + isf_min(steepening, peaked), 1e-3, 0.3);
    return high + rise * (isf_exp(heavy * further) - 1) / heavy;
}

/* Raise a limit until few blocks' extremes lie near it. Faults stand clear of what is ordinary,
 * while a tail that is heavier than was thought runs on through the limit. */
static double isf_clear_limit(const double *extremes, int64_t blocks, double limit) {
    for (;; limit *= 1.15) {
        int64_t under = 0, over = 0;
        for (int64_t i = 0; i < blocks; i++) {
            under += extremes[i] > 0.75 * limit && extremes[i] <= limit;
            over += extremes[i] > limit && extremes[i] < limit / 0.75;
        }
        if (over < 2 + blocks / 200 || under < 3 || 2 * under < over)
            return isf_min(limit, ISF_HUGE);
    }
}

/* Set the limits of each view, and the band. */
static void isf_limit_views(isf_gauge *g, double shared, isf_course *c) {
    const double n = isf_max((double)g->n, ISF_FEWEST), unsure = 1 + 8 / n;
    const double grain = g->grain / n, block = (double)g->block;
    const int64_t blocks = g->n / g->block;
    /* A normal error's mean size is 0.8 of its root mean square; for Student's t with 3 degrees of
     * freedom, it is 0.74. */
    const double ratio = g->sizes[1] / sqrt(g->sizes[0] * g->sizes[2] + 1 / ISF_HUGE);
    const double peaked = isf_within(5 * (0.795 - ratio), 0, 0.3);
    for (int k = 0; k < ISF_VIEWS; k++) {
        const int alone = k == ISF_ERROR;
        const double chance = (alone ? ISF_READING_CHANCE : ISF_RUN_CHANCE) / shared;
        /* No limit is nearer than where normal errors would be ten times rarer still. */
        const double of_sum = -isf_log(chance / 10) / (2 * ISF_SLACK) * (1 + 2 * peaked);
        const double least = k == ISF_SUM ? of_sum : isf_normal_limit(chance / 10);
        for (int side = 0; side < 2; side++) {
            double *extremes = g->extremes + (2 * k + side) * g->room;
            double limit = isf_tail_limit(extremes, blocks, block, grain, chance, alone * peaked);
            limit = isf_clear_limit(extremes, blocks, isf_max(limit, least) * unsure);
            /* A series that mostly stands still has a habit of moving after only a few times. */
            if (alone && 2 * g->n_runs < g->n && blocks > 8) {
                const double habit = isf_select(extremes, blocks, blocks - 4 - blocks / 30);
                limit = isf_within(1.3 * habit, limit, ISF_HUGE);
            }
            c->limits[k][side] = k == ISF_SWELL && c->count < ISF_SWELLS_FROM ? ISF_HUGE : limit;
            if (!alone) continue;
            const double band = isf_tail_limit(extremes, blocks, block, 0, ISF_BAND_CHANCE, 0);
            c->band[side] = isf_within(band, 2, 0.6 * limit);
        }
    }
    /* What happens twice is likelier to be habit where tails are heavy. Lower weights quieten
     * recurring spikes, and miss more of a fault that strikes again. */
    const double *limits = c->limits[ISF_ERROR];
    c->familiar = isf_within(3 / isf_max(limits[0], limits[1]), 0.3, 0.75);
}

/* Where steps are a habit, as of a machine that is switched on and off, allow for one. */
static void isf_allow_steps(isf_gauge *g, isf_course *c) {
    const int64_t often = isf_habit_rank(g->n);
    if (g->n_steps < often) return;
    const double size = -isf_select(g->steps, g->n_steps, often - 1);
    for (int side = 0; side < 2; side++) {
        c->limits[ISF_ERROR][side] = isf_max(c->limits[ISF_ERROR][side], 1.5 * size);
        c->limits[ISF_SUM][side] = isf_max(c->limits[ISF_SUM][side], ISF_PATIENCE * ISF_GATE);
        c->limits[ISF_SWELL][side] += 3 * ISF_GATE;
    }
}

/* The weights of runs fall off exponentially. Set the weight that one series in 200 reaches. */
static void isf_limit_runs(isf_gauge *g, double shared, isf_course *c) {
    const int64_t habit = isf_habit_rank(g->n_runs), few = (g->n_runs + 3) / 4;
    const int64_t rank = habit < few ? habit : few;
    for (int idle = 0; idle < 2; idle++) {
        c->stuck[idle] = ISF_HUGE;
        if (g->n_runs < 3) continue;
        const int64_t count = g->n_weighed[idle];
        const double usual = count < rank ? 0 : -isf_select(g->runs[idle], count, rank - 1);
        const double runs = (double)g->n_runs, rarest = isf_min(200 * runs, 1e6) * shared;
        const double limit = (usual + 1) * isf_log(rarest) / isf_log(runs / (double)rank);
        c->stuck[idle] = isf_max(limit, idle ? ISF_FEW_ZEROS : ISF_FEW_REPEATS);
    }
}

/* Set all limits, so that `n_columns` together flag about as much as two would. */
static void isf_set_limits(isf_gauge *g, int n_columns, isf_course *c) {
    const double shared = isf_max(n_columns / 2.0, 1);
    isf_limit_views(g, shared, c);
    isf_allow_steps(g, c);
    isf_limit_runs(g, shared, c);
}

static inline void isf_share_limits(const isf_course *source, isf_course *c) {
    c->familiar = source->familiar;
    memcpy(c->band, source->band, sizeof c->band);
    memcpy(c->limits, source->limits, sizeof c->limits);
    memcpy(c->stuck, source->stuck, sizeof c->stuck);
}

/* Note between what the level moved in each span of time, for rows that come with no past. */
static void isf_note_path(const isf_work *w, const isf_series *s, float *path) {
    const isf_course *c = s->course;
    const int spans = s->sizes[ISF_PATH] / 2;
    const double length = (c->end.time - c->since) / spans;
    int64_t i = 0;
    for (int k = 0; k < spans; k++) {
        double low = w->local[i ? i - 1 : 0], high = low;
        for (; i < w->n && (k + 1 == spans || w->time[i] < c->since + (k + 1) * length); i++)
            low = isf_min(low, w->local[i]), high = isf_max(high, w->local[i]);
        path[2 * k] = (float)((low + high) / 2 - c->centre);
        path[2 * k + 1] = (float)((high - low) / 2);
    }
}

/* Note the first of each kind of moment that the series has had. When there is no more room, the
 * later of the two most alike goes, and kinds become that much wider. */
static void isf_note_landmarks(const isf_work *w, const isf_series *s, float *out) {
    enum { WIDTH = 1 + ISF_TRAITS };
    isf_course *c = s->course;
    double traits[ISF_TRAITS], squares[ISF_TRAITS] = {0}, means[ISF_MEANS] = {0};
    for (int k = 0; k < ISF_TRAITS; k++) c->weights[k] = 1;
    for (int64_t i = 0; i < w->n; i++) {
        isf_traits(c, w->value[i], w->y[i], w->rest[i], i == 0, means, traits);
        for (int k = 0; k < ISF_TRAITS; k++) squares[k] += traits[k] * traits[k];
    }
    for (int k = 0; k < ISF_TRAITS; k++) /* the error is in the remainder too, so it counts less */
        c->weights[k] = (k ? 1 : 0.5) / (sqrt(squares[k] / c->count) + 1 / ISF_HUGE);

    const int room = s->sizes[ISF_LANDMARKS] / WIDTH;
    float marks[ISF_MOST_LANDMARKS + 1][WIDTH] = {{0}};
    double width = 1, nearest[ISF_MOST_LANDMARKS + 1]; /* squared; to the nearest earlier one */
    int count = 0, last = 0;
    for (int64_t i = 0; i < w->n && room; i++) {
        isf_traits(c, w->value[i], w->y[i], w->rest[i], i == 0, means, traits);
        double least = isf_apart(traits, ISF_ORDINARY);
        if (least <= width || (last < count && isf_apart(traits, marks[last]) <= width)) continue;
        for (int m = 0; m < count; m++) {
            const double apart = isf_apart(traits, marks[m]);
            if (apart < least) least = apart, last = m;
        }
        if (least <= width) continue;
        /* Rounded, so that the model holds no reading. */
        marks[count][0] = (float)(8 * floor((w->time[i] - c->since) / s->rhythm->step / 8));
        for (int k = 0; k < ISF_TRAITS; k++)
            marks[count][1 + k] = (float)floor(4 * traits[k] + 0.5) / 4;
        nearest[count++] = least;
        if (count <= room) continue;
        int worst = 0;
        for (int m = 1; m < count; m++) worst = nearest[m] <= nearest[worst] ? m : worst;
        width = isf_max(width, nearest[worst]), count--;
        memmove(marks + worst, marks + worst + 1, (size_t)(count - worst) * sizeof *marks);
        memmove(nearest + worst, nearest + worst + 1, (size_t)(count - worst) * sizeof *nearest);
    }
    for (int m = count; m < room; m++) memset(marks[m], 0, sizeof *marks);
    memcpy(out, marks, (size_t)room * sizeof *marks);
}

/* The kurtosis about 0 of x, with wild values drawn in so that a few faults do not raise it. */
static double isf_kurtosis(const double *x, int64_t n, double grain) {
    double sample[ISF_SAMPLE], squares = 0, fourths = 0;
    const double wild = 1.5 * isf_wild(x, n, grain, sample) + 1 / ISF_HUGE;
    for (int64_t i = 0; i < n; i++) {
        const double tame = isf_clip(x[i] / wild, 1);
        squares += tame * tame, fourths += tame * tame * tame * tame;
    }
    return (double)n * fourths / (squares * squares + 1 / ISF_HUGE);
}

/* Add a fitted series to the gauge, and note where it went and where it ended. */
static void isf_survey(isf_work *w, const isf_series *s, double n_series, isf_gauge *g) {
    isf_course *c = s->course;
    c->end = isf_gauge_series(w, s, g);
    /* Normal distances have a kurtosis of 3, and no first among them is more than chance. */
    const double unruly = isf_within(isf_kurtosis(w->spare, w->n, c->grain) - 3.3, 0.1, 1);
    const double length = isf_min(c->count / ISF_LONG, 1);
    c->boost = ISF_BOOST * unruly * length * length / n_series;
    isf_note_path(w, s, (float *)s->parts[ISF_PATH]);
    isf_note_landmarks(w, s, (float *)s->parts[ISF_LANDMARKS]);
}

#endif
