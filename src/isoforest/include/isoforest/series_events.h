/* Takes a series' rows through isf_judge_reading, and gathers the flagged ones into events. */
#ifndef ISOFOREST_SERIES_EVENTS_H
#define ISOFOREST_SERIES_EVENTS_H

#include <stdlib.h>

#include "series_judge.h"

/* timeseries/judging.py describes the fields. */
typedef struct {
    int64_t row, column, kind, readings, lasting;
    double entity, start, end, value, expected, low, high, surprise, step;
} isf_event;

typedef struct {
    void *items;
    int64_t count, room;
} isf_list;

/* One column of one entity's rows, in time order, and where the answers go. */
typedef struct {
    int64_t n, column;
    double entity;
    const int64_t *rows;
    const double *time, *value;
    float *surprise, *expected, *low, *high; /* by row */
    int32_t *event;
    isf_list marks, events;
} isf_job;

/* Return a new last item, or NULL if there is no memory. */
static void *isf_append(isf_list *list, size_t size) {
    if (list->count == list->room) {
        void *grown = realloc(list->items, (size_t)(2 * list->room + 16) * size);
        if (!grown) return NULL;
        list->items = grown, list->room = 2 * list->room + 16;
    }
    return (char *)list->items + (size_t)list->count++ * size;
}

ISF_INLINE void isf_write(isf_job *job, int64_t at, isf_verdict verdict) {
    const int64_t row = job->rows[at];
    job->surprise[row] = verdict.surprise, job->expected[row] = verdict.expected;
    job->low[row] = verdict.low, job->high[row] = verdict.high;
}

/* Take a flag back, but keep the reading's rank among those that are treated so. */
ISF_INLINE void isf_excuse(float *surprise) {
    *surprise = (float)(ISF_FLAGGED - 1 / (*surprise - ISF_FLAGGED + 1));
}

/* How far a reading is from `home`, without its shape. */
static double isf_offset(const isf_series *s, const isf_job *job, int64_t at, double home) {
    double loudness;
    return isf_transform(s->course, job->value[at]) - isf_shape(s, job->time[at], &loudness) - home;
}

/* Walk from `at` towards `stop`, which is left out, while readings are nearer `size` from home than
 * home. Return the last of them, and say whether the readings beyond it were seen to be home. */
static int64_t isf_extent(const isf_series *s, const isf_job *job, int64_t at, int64_t stop,
                          double home, double size, int *ended) {
    const int64_t way = stop > at ? 1 : -1;
    double lead = 0; /* of home, since the last reading */
    int64_t last = at;
    for (at += way; at != stop && lead < 3; at += way) {
        if (!isfinite(job->value[at])) continue;
        lead += isf_clip(0.5 - isf_offset(s, job, at, home) / size, 0.75);
        if (lead < 0) lead = 0, last = at;
    }
    *ended = lead >= 3 || (at == job->n && lead >= 0.75);
    return last;
}

/* Return where a step of `size`, begun at `head`, was undone within the longest visit, or -1. Take
 * back the flags of the marks from `*next` on that merely follow it home. */
static int64_t isf_way_back(const isf_series *s, isf_job *job, const isf_mark *head, double size,
                            int64_t *next) {
    isf_mark *marks = job->marks.items;
    const double visit = isf_longest_visit(s->course);
    const double ahead = isf_min((double)head->at + visit + 1, (double)job->n);
    int ended;
    const int64_t last = isf_extent(s, job, head->at, (int64_t)ahead, head->home, size, &ended);
    if (!ended) return -1;
    const double until = job->time[last] + 2 * ISF_PATIENCE * s->rhythm->step;
    const int64_t first = *next;
    while (*next < job->marks.count && marks[*next].since <= until && marks[*next].repeats == 0 &&
           isf_is_fitted(s, job->time[marks[*next].at]))
        ++*next;
    const int64_t stop = *next;
    for (int64_t m = stop - 1; m >= first; m--) {
        const isf_mark mark = marks[m];
        if (fabs(isf_offset(s, job, mark.at, head->home)) < fabs(mark.home - head->home)) {
            isf_excuse(job->surprise + job->rows[mark.at]);
        } else { /* something new, which stays for later */
            marks[--*next] = mark;
        }
    }
    for (int64_t m = *next; m < stop; m++) {
        const int goes_on = m > *next && marks[m].at <= marks[m - 1].at + ISF_LULL;
        marks[m].since = goes_on ? marks[m - 1].since : job->time[marks[m].at];
        marks[m].count = goes_on ? marks[m - 1].count + 1 : 1;
    }
    return last;
}

/* Make an event of the marks from `first` on that belong together, in rows after `*done`. Within
 * the fitted span, hindsight flags all of a stretch that came back, and only the start of one that
 * did not. Return the next mark, or -1 if there is no memory. */
static int64_t isf_gather(const isf_series *s, isf_job *job, int64_t first, int64_t *done) {
    const isf_course *c = s->course;
    const isf_mark *marks = job->marks.items, *head = marks + first;
    int64_t next = first, kinds[ISF_MISSED_PEAK + 1] = {0};
    double size = 0, repeats = 0;
    for (; next < job->marks.count && marks[next].since <= job->time[head->at] &&
           (next == first || marks[next].count > 1); next++) {
        kinds[marks[next].kind]++, repeats = isf_max(repeats, marks[next].repeats);
        if (next - first < ISF_PATIENCE) size += isf_offset(s, job, marks[next].at, head->home);
    }
    const int64_t n_marks = next - first;
    size /= (double)(n_marks < ISF_PATIENCE ? n_marks : ISF_PATIENCE);
    const isf_mark *tail = marks + next - 1;
    int64_t from = head->at, to = tail->at, undone = -1;
    int ended = 1;
    isf_kind kind = 2 * kinds[ISF_MISSED_PEAK] > n_marks ? ISF_MISSED_PEAK
                    : size > 0                           ? ISF_SPIKE
                                                         : ISF_DIP;
    if (repeats > 0.7 * tail->count) {
        kind = ISF_STUCK;
        while (from - 1 > *done && job->time[from - 1] >= tail->since) from--;
    } else if (size != 0 && (kinds[ISF_STEP] || tail->count >= ISF_PATIENCE / 2)) {
        /* A series that wanders as far as the step cannot be seen to come back from it. */
        double longest = isf_min(isf_longest_visit(c), (double)job->n);
        while (c->gain > 0.25 && longest > 2 * ISF_PATIENCE &&
               2 * head->deviation * sqrt(isf_widening(c, longest) - 1) > fabs(size))
            longest *= 0.75;
        const int64_t visit = (int64_t)longest;
        const int64_t back = from - visit - 1 > *done ? from - visit - 1 : *done;
        const int64_t ahead = from + visit + 1 < job->n ? from + visit + 1 : job->n;
        /* A stretch at the usual level lies between two visits, and is none itself. */
        const double away = head->home - c->centre;
        const int is_visit = c->gain > 0.25 || fabs(away + size) > fabs(away) / 2;
        if (head->kind == ISF_STEP && is_visit)
            from = isf_extent(s, job, from, back, head->home, size, &ended);
        const int64_t reached = isf_extent(s, job, head->at, ahead, head->home, size, &ended);
        if (ended && is_visit) {
            to = reached > to ? reached : to;
            while (next < job->marks.count && marks[next].at <= to) next++;
            /* A level that had begun to follow the step takes the way back for another. */
            for (; next < job->marks.count && isf_is_fitted(s, job->time[marks[next].at]) &&
                   marks[next].at - marks[next].count <= to + 2 * ISF_PATIENCE &&
                   marks[next].repeats == 0 &&
                   fabs(isf_offset(s, job, marks[next].at, head->home)) <
                       ISF_GATE * head->deviation; next++)
                isf_excuse(job->surprise + job->rows[marks[next].at]);
        } else if (!ended) {
            undone = isf_way_back(s, job, head, size, &next);
        }
        if (kind != ISF_MISSED_PEAK &&
            (!ended || to - from >= ISF_PATIENCE || kinds[ISF_STEP] == n_marks))
            kind = ISF_STEP;
    }

    isf_event *event = isf_append(&job->events, sizeof *event);
    if (!event) return -1;
    *event = (isf_event){.column = job->column, .kind = kind, .lasting = !ended && undone < 0,
                         .entity = job->entity, .start = isf_min(job->time[from], tail->since),
                         .end = job->time[undone > to ? undone : to], .step = s->rhythm->step};
    const int astray = fabs(size) > c->band[size > 0] * head->deviation;
    double sums[4] = {0}, summed = 0;
    for (int64_t at = from, m = first; at <= to; at++) {
        if (!isfinite(job->value[at])) continue;
        while (m + 1 < next && marks[m].at < at) m++;
        const int64_t row = job->rows[at];
        float *surprise = job->surprise + row;
        const int fitted = isf_is_fitted(s, job->time[at]);
        const int stretch = kind == ISF_STUCK || kind == ISF_STEP;
        const int early = ended || event->readings < ISF_PATIENCE;
        isf_verdict verdict = {*surprise, job->expected[row], job->low[row], job->high[row]};
        if (kind == ISF_STEP || (kind == ISF_STUCK && astray)) {
            double loudness;
            const double shape = isf_shape(s, job->time[at], &loudness);
            isf_expect(c, shape + head->home, head->deviation, &verdict);
        }
        if (fitted && stretch && early) {
            const float least = (float)(ISF_JUST_FLAGGED + 0.01 * *surprise);
            verdict.surprise = *surprise > ISF_FLAGGED ? *surprise : least;
            isf_write(job, at, verdict);
        } else if (fitted && !early && marks[m].at == at && marks[m].kind == ISF_STEP) {
            isf_excuse(surprise);
        }
        event->readings++;
        if (*surprise > ISF_FLAGGED) job->event[row] = (int32_t)(job->events.count - 1);
        const int peak = *surprise > event->surprise;
        if (peak) event->surprise = *surprise, event->row = row;
        if (kind == ISF_STEP || peak) { /* a step is told by its means, and others by their peak */
            const double keep = kind == ISF_STEP;
            const double parts[4] = {job->value[at], verdict.expected, verdict.low, verdict.high};
            for (int k = 0; k < 4; k++) sums[k] = keep * sums[k] + parts[k];
            summed = keep * summed + 1;
        }
    }
    event->value = sums[0] / summed, event->expected = sums[1] / summed;
    event->low = sums[2] / summed, event->high = sums[3] / summed;
    if (tail->count > event->readings) event->readings = (int64_t)tail->count;
    *done = to;
    return next;
}

/* Judge a job's rows. Those within the fitted span go on from `tracks[0]`, and those after it from
 * `tracks[1]`, so that they never depend on the others. Return 0 if there is no memory. */
static int isf_judge(const isf_series *s, isf_track *tracks, isf_job *job) {
    job->marks.count = 0;
    isf_mark mark = {0};
    for (int64_t at = 0; at < job->n; at++) {
        const double time = job->time[at], value = job->value[at];
        if (at + 4 < job->n) { /* an entity's rows may lie far apart */
            const int64_t row = job->rows[at + 4];
            ISF_PREFETCH(job->surprise + row), ISF_PREFETCH(job->expected + row);
            ISF_PREFETCH(job->low + row), ISF_PREFETCH(job->high + row);
        }
        if (!isfinite(value)) continue;
        isf_track *track = tracks + (s->course->count > 0 && time > s->rhythm->last);
        /* Twins get one answer, or it would depend on which came first. */
        if (!track->started || time != track->filter.time || value != track->run.value) {
            isf_judge_reading(s, track, time, value, &mark);
        } else if (job->marks.count) {
            mark.count += 1;
        } else {
            mark = (isf_mark){.since = track->odd_since, .count = track->odd_count,
                              .home = track->filter.level};
        }
        isf_write(job, at, track->last);
        if (track->last.surprise > ISF_FLAGGED) {
            isf_mark *kept = isf_append(&job->marks, sizeof mark);
            if (!kept) return 0;
            mark.at = at, *kept = mark;
        }
    }
    for (int64_t next = 0, done = -1; next < job->marks.count;)
        if ((next = isf_gather(s, job, next, &done)) < 0) return 0;
    return 1;
}

/* If the gap between two times is a silence, blame row `at` for it, unless its own value is odder.
 * Return 0 if there is no memory. */
static int isf_judge_gap(const isf_rhythm *rhythm, const double *open, isf_job *job, int64_t at,
                         double from, double to, int lasting) {
    if (to - from <= rhythm->silence * rhythm->step) return 1;
    const double gap = isf_gap(rhythm, open, from, to);
    if (!(gap > rhythm->silence)) return 1;
    const int64_t row = job->rows[at];
    const float surprise = isf_surprise(sqrt(gap / rhythm->silence), 0);
    isf_event *event = isf_append(&job->events, sizeof *event);
    if (!event) return 0;
    *event = (isf_event){row, job->column, ISF_SILENCE, (int64_t)isf_min(gap - 0.5, 1e15), lasting,
                         job->entity, from, to, NAN, NAN, NAN, NAN, surprise, rhythm->step};
    if (surprise > job->surprise[row])
        job->surprise[row] = surprise, job->event[row] = (int32_t)(job->events.count - 1);
    return 1;
}

#endif
