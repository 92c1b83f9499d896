/* Judges one reading of a series from its past. */
#ifndef ISOFOREST_SERIES_JUDGE_H
#define ISOFOREST_SERIES_JUDGE_H

#include "series.h"

#define ISF_FLAGGED 3.0
#define ISF_JUST_FLAGGED 3.001
#define ISF_MOST_SURPRISE 30.0
/* So many ordinary readings end an event. More join separate faults, and fewer split one. */
#define ISF_LULL 3
/* The steps for which a landmark is part of the present, and so no precedent. */
#define ISF_PRESENT 64
/* The share of the fitted span that has too little past, and so takes precedents from later too. */
#define ISF_BEGINNING 0.15

/* The novelty up to which a moment is commonplace. Its precedents are then not searched. */
#define ISF_COMMONPLACE 1.5
/* The novelty that adds 1 to a reading's weight. Lower flags more firsts that are only chance. */
#define ISF_NOVEL 2.8
/* The least share of its limit that a first counts for if it is plain to the eye. Higher finds more
 * in series whose limits are wide, and flags more of a heavy tail's records. */
#define ISF_PLAIN 0.7

typedef enum { ISF_SPIKE, ISF_DIP, ISF_STEP, ISF_STUCK, ISF_SILENCE, ISF_MISSED_PEAK } isf_kind;

typedef struct {
    float surprise, expected, low, high;
} isf_verdict;

/* All that is carried from one reading of a series to the next. It starts as zeros. */
typedef struct {
    isf_filter filter, before; /* now, and when the run of repeats began */
    isf_repeats run;
    isf_verdict last;
    double means[ISF_MEANS];
    double odd_since, odd_count; /* the start and the readings of the event under way */
    int lull;                    /* ordinary readings that it would still take to end that */
    int started;
} isf_track;

/* A flagged reading. */
typedef struct {
    int64_t at; /* among the entity's rows */
    isf_kind kind;
    double repeats;         /* of its value in a row, if they are what is odd */
    double since, count;    /* the start of its event, and the readings so far */
    double home, deviation; /* what it was judged against, without the shape */
} isf_mark;

/* How far the present moment is from the ordinary, and from every unusual one before it. */
ISF_INLINE double isf_novelty(const isf_series *s, double time, const double *traits) {
    const isf_course *c = s->course;
    const double common = ISF_COMMONPLACE * ISF_COMMONPLACE;
    const double now = (time - c->since) / s->rhythm->step;
    /* At the beginning, being the first says little. */
    const int early = time - c->since < ISF_BEGINNING * (c->end.time - c->since);
    const double scale = early ? 0.25 : 1;
    double least = scale * isf_apart(traits, ISF_ORDINARY);
    const float *mark = s->parts[ISF_LANDMARKS];
    for (int left = s->sizes[ISF_LANDMARKS]; left > ISF_TRAITS && least > common;) {
        if (mark[0] < now - ISF_PRESENT || (early && mark[0] > now + ISF_PRESENT))
            least = isf_min(least, scale * isf_apart(traits, mark));
        mark += 1 + ISF_TRAITS, left -= 1 + ISF_TRAITS;
    }
    return sqrt(isf_within(least, common, ISF_HUGE));
}

/* What a reading's distance is multiplied by: less than 1 if the series has been there before, and
 * more if it is far from all that it has done. That takes hindsight, because after the fitted span
 * a series that grows or wanders is always somewhere new. */
ISF_INLINE double isf_weight(const isf_course *c, double novelty, int fitted) {
    const double weight = c->familiar + novelty * novelty / (ISF_NOVEL * ISF_NOVEL);
    return c->count > 0 ? isf_min(weight, 1 + fitted * c->boost) : 1;
}

/* The surprise of a reading that goes `excess` times as far as its limit. Being `unusual`, which
 * is novelty beyond the commonplace, ranks it higher but never takes it across ISF_FLAGGED. */
ISF_INLINE float isf_surprise(double excess, double unusual) {
    if (!(excess > 1)) {
        const double lift = unusual / (unusual + ISF_COMMONPLACE) * isf_min(4 * excess, 1);
        return (float)(ISF_FLAGGED * isf_within(excess + (1 - excess) * lift, 0, 1));
    }
    const double more = isf_log(isf_min(excess, ISF_HUGE)) + unusual;
    return (float)(ISF_JUST_FLAGGED + more / (1 + more / (ISF_MOST_SURPRISE - ISF_JUST_FLAGGED)));
}

ISF_INLINE void isf_expect(const isf_course *c, double centre, double deviation, isf_verdict *v) {
    if (c->power == 0) deviation = isf_min(deviation, 1.5); /* or a band would reach the stars */
    v->expected = (float)isf_restore(c, centre);
    v->low = (float)isf_restore(c, centre - c->band[0] * deviation);
    v->high = (float)isf_restore(c, centre + c->band[1] * deviation);
}

ISF_INLINE int isf_is_fitted(const isf_series *s, double time) {
    return s->course->count > 0 && time <= s->rhythm->last;
}

/* Where to take up a series at `time`, with no reading just before it to go by. */
static isf_filter isf_resume(const isf_series *s, double time) {
    const isf_course *c = s->course;
    if (c->count > 0 && time > c->end.time) return c->end;
    isf_filter f = isf_first_filter(c);
    const int spans = s->sizes[ISF_PATH] / 2;
    if (spans && time > c->since) {
        const double place = isf_within((time - c->since) / (c->end.time - c->since), 0, 1);
        const float *span = s->parts[ISF_PATH] + 2 * isf_slot(place, spans);
        const double reach = span[1] / isf_max(c->noise, 0.35 * c->grain);
        f.time = time, f.level = f.base = c->centre + span[0], f.velocity = 0;
        f.doubt = isf_min(reach * reach / 4, ISF_HUGE);
    }
    return f;
}

/* How far a reading goes by each way of judging it, as a multiple of the limit. */
typedef struct {
    double alone, stepped, swelled, stuck;
    double lingering; /* the sum or the swell, whether or not this reading adds to it */
} isf_excess;

/* The sum and the swell remember, so they speak only against a reading that adds to them. */
ISF_INLINE isf_excess isf_measure(const isf_course *c, const isf_track *track,
                                  const isf_sight *sight, double y, int fitted) {
    double by[ISF_VIEWS];
    for (int k = 0; k < ISF_VIEWS; k++) {
        /* Swells are few, so the fit has seen least of how far they go. */
        const double leak = fitted ? 1 : k == ISF_SWELL ? 1.5 : c->leak;
        by[k] = fabs(sight->views[k]) / (leak * c->limits[k][sight->views[k] > 0]);
    }
    const double along = sight->views[ISF_ERROR] * copysign(1, sight->views[ISF_SUM]);
    const double swell = track->filter.swell;
    return (isf_excess){
        .alone = by[ISF_ERROR],
        .stepped = along > ISF_SLACK ? by[ISF_SUM] : 0,
        .swelled = (y - sight->base) * swell > swell * swell ? by[ISF_SWELL] : 0,
        .stuck = track->run.weight / c->stuck[isf_is_idle(c, track->run.value)],
        .lingering = isf_max(by[ISF_SUM], by[ISF_SWELL]),
    };
}

/* Make the track ready for a reading. Return whether it had to be begun anew. */
ISF_INLINE int isf_prepare(const isf_series *s, isf_track *track, double time, double value) {
    const isf_course *c = s->course;
    const double gap = time - track->filter.time;
    if (!track->started || (isf_is_fitted(s, time) && (gap < 0 || gap > c->longest))) {
        *track = (isf_track){.filter = isf_resume(s, time), .started = 1};
        return 1;
    }
    const isf_repeats *run = &track->run;
    if (run->count == 1 && value == run->value) track->before = track->filter;
    /* A source that was stuck told nothing in that time. */
    if (run->count > 1 && value != run->value && run->weight > c->stuck[isf_is_idle(c, run->value)])
        track->filter = track->before;
    return 0;
}

/* Begin, continue or wind down the event under way. */
ISF_INLINE void isf_count_odd(isf_track *track, double time, int flagged, const isf_excess *by) {
    if (flagged && !track->lull) track->odd_since = time, track->odd_count = 0;
    track->odd_count += 1;
    if (flagged) track->lull = ISF_LULL;
    else if (track->lull && by->lingering < 0.7) track->lull--;
    if (by->stuck > 1 && track->run.start < track->odd_since)
        track->odd_since = track->run.start, track->odd_count = track->run.count;
}

/* Judge one reading into `track->last`. Fill in `mark`, which matters if it is flagged. */
ISF_INLINE void isf_judge_reading(const isf_series *s, isf_track *track, double time, double value,
                                  isf_mark *mark) {
    const isf_course *c = s->course;
    const int fitted = isf_is_fitted(s, time), first = isf_prepare(s, track, time, value);
    double loudness, traits[ISF_TRAITS];
    const double shape = isf_shape(s, time, &loudness), y = isf_transform(c, value) - shape;
    const isf_sight sight = isf_read(s, &track->filter, &track->run, time, value, shape, loudness);
    if (c->count == 0 && track->filter.seen <= ISF_WARM_UP) {
        track->last = (isf_verdict){0, NAN, NAN, NAN};
        return;
    }
    const isf_excess by = isf_measure(c, track, &sight, y, fitted);
    const double together = isf_max(by.stepped, by.swelled);

    const double error = value - isf_restore(c, shape + sight.forecast);
    const double remainder = value - isf_restore(c, shape + c->centre);
    isf_traits(c, value, error, remainder, first, track->means, traits);
    const double novelty = isf_novelty(s, time, traits);
    /* Novelty outlasts its cause, so it does not count against a reading on its way back. */
    const int boosted = fitted && (remainder * error > error * error / 2 ||
                                   by.swelled > isf_max(by.alone, by.stepped));
    const double plain = boosted && novelty > ISF_NOVEL && fabs(traits[1]) > 3 ? ISF_PLAIN : 0;
    const double single = isf_max(by.alone, plain);
    const double odd = isf_max(single, together) * isf_weight(c, novelty, boosted);
    const double excess = isf_max(odd, isf_min(by.stuck, 2));
    const double unusual = fitted || excess > 1 ? novelty - ISF_COMMONPLACE : 0;
    track->last.surprise = isf_surprise(excess, unusual);
    isf_count_odd(track, time, excess > 1, &by);

    const int is_step = odd > 1 && together > single && by.alone < 1;
    const double season = shape - isf_trend(s, time), fall = sight.forecast - y;
    mark->kind = is_step                              ? ISF_STEP
                 : fall < 0                           ? ISF_SPIKE
                 : fabs(fall - season) < 0.4 * season ? ISF_MISSED_PEAK
                                                      : ISF_DIP;
    mark->repeats = by.stuck > 1 ? track->run.count : 0;
    mark->since = track->odd_since, mark->count = track->odd_count;
    mark->home = mark->repeats && isf_is_idle(c, value) ? track->run.base
                 : !is_step                             ? sight.forecast
                 : by.stepped > by.swelled              ? sight.home
                                                        : sight.base;
    mark->deviation = (fitted ? 1 : c->leak) * (is_step ? sight.unit : sight.deviation);
    isf_expect(c, shape + mark->home, mark->deviation, &track->last);
}

#endif
