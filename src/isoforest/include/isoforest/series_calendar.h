/* Where a time falls in the hour, day, week, month and year. Times are seconds since 1970, and
 * callers keep them below 1e13 in size. */
#ifndef ISOFOREST_SERIES_CALENDAR_H
#define ISOFOREST_SERIES_CALENDAR_H

#include <math.h>

#include "cpu.h"

#define ISF_HOUR 3600.0
#define ISF_DAY 86400.0
#define ISF_WEEK 604800.0
#define ISF_YEAR 31556952.0
#define ISF_MONTH (ISF_YEAR / 12)
#define ISF_MONDAY (4 * ISF_DAY) /* the first of 1970 */
#define ISF_WEEK_HOURS 168

typedef enum {
    ISF_HOURLY,
    ISF_DAILY,
    ISF_WEEKEND, /* one daily pattern for Monday to Friday, and another for the other two days */
    ISF_WEEKLY,
    ISF_MONTH_DAY,
    ISF_MONTH_DAY_LEFT, /* counted from the end of the month */
    ISF_MONTH_WORKDAY,
    ISF_MONTH_WORKDAY_LEFT,
    ISF_YEARLY,
    ISF_DATE, /* the same day every year */
    ISF_SEASONS
} isf_season;

/* Whose summer time the seasons follow, where the times themselves are in UTC. */
typedef enum { ISF_NO_SUMMER, ISF_EUROPE, ISF_AMERICA, ISF_AUSTRALIA, ISF_CLOCKS } isf_clock;

typedef struct {
    int year, month, day; /* the last two from 0 */
} isf_date;

/* floor(x), without the call that it takes on a processor with only SSE2. */
ISF_INLINE int64_t isf_whole(double x) {
    const int64_t cut = (int64_t)x;
    return cut - ((double)cut > x);
}

ISF_INLINE int isf_modulo(int64_t x, int by) { return (int)((x % by + by) % by); }

ISF_INLINE int isf_weekday(int64_t day) { return isf_modulo(day + 3, 7); /* Monday is 0 */ }

/* The day on which a month starts. Month 12 is the next January. */
ISF_INLINE int64_t isf_month_start(int year, int month) {
    /* Years run from March here, so that a leap day is last, and are moved to be positive. */
    const int64_t y = year - (month < 2) + 400000, m = (month + 10) % 12;
    return 365 * y + y / 4 - y / 100 + y / 400 + (153 * m + 2) / 5 - 146816468;
}

static inline isf_date isf_date_of(int64_t day) {
    int64_t months = isf_whole(((double)day + 4) * (ISF_DAY / ISF_MONTH)); /* right, or one over */
    for (;; months--) {
        const int month = isf_modulo(months, 12), year = 1970 + (int)((months - month) / 12);
        const int64_t into = day - isf_month_start(year, month);
        if (into >= 0) return (isf_date){year, month, (int)into};
    }
}

/* When the first Sunday begins that is at least `days` into a month. */
static inline double isf_sunday(int year, int month, int days) {
    const int64_t day = isf_month_start(year, month) + days;
    return (double)(day + 6 - isf_weekday(day)) * ISF_DAY;
}

static inline double isf_local_time(int clock, double time) {
    if (clock == ISF_NO_SUMMER) return time;
    const int year = 1970 + (int)isf_whole(time / ISF_YEAR);
    int summer;
    if (clock == ISF_EUROPE) {
        const double at = time - ISF_HOUR;
        summer = at >= isf_sunday(year, 2, 24) && at < isf_sunday(year, 9, 24);
    } else if (clock == ISF_AMERICA) {
        const double at = time - 7 * ISF_HOUR;
        summer = at >= isf_sunday(year, 2, 7) && at < isf_sunday(year, 10, 0);
    } else {
        const double at = time + 8 * ISF_HOUR;
        summer = at < isf_sunday(year, 3, 0) || at >= isf_sunday(year, 9, 0);
    }
    return time + summer * ISF_HOUR;
}

/* Could a wall clock have skipped an hour just after `time`? It does on a Sunday in spring. */
static inline int isf_may_skip_hour(double time) {
    const int64_t day = isf_whole((time + ISF_HOUR) / ISF_DAY);
    const int month = isf_date_of(day).month % 6;
    return isf_weekday(day) == 6 && (month == 2 || month == 3) &&
           time - (double)day * ISF_DAY < 3 * ISF_HOUR;
}

ISF_INLINE double isf_period(int season) {
    return season == ISF_HOURLY ? ISF_HOUR
           : season == ISF_DAILY ? ISF_DAY
           : season <= ISF_WEEKLY ? ISF_WEEK
           : season < ISF_YEARLY ? ISF_MONTH
                                 : ISF_YEAR;
}

/* How many of `count` days, the first of which is `weekday`, fall on Monday to Friday. */
ISF_INLINE int isf_workdays(int weekday, int count) {
    const int end = weekday + count;
    return end / 7 * 5 + (end % 7 < 5 ? end % 7 : 5) - (weekday < 5 ? weekday : 5);
}

/* As isf_place, for the seasons whose slots are days or months of the calendar. */
static inline double isf_date_place(int season, double time, int64_t *cycle) {
    const int64_t day = isf_whole(time / ISF_DAY);
    const isf_date date = isf_date_of(day);
    *cycle = season >= ISF_YEARLY ? date.year : 12 * (int64_t)date.year + date.month;
    if (season == ISF_YEARLY) return (date.month + 0.5) / 12;
    if (season == ISF_DATE) return (31 * date.month + date.day + 0.5) / 372;
    if (season == ISF_MONTH_DAY) return (date.day + 0.5) / 31;
    const int left = (int)(isf_month_start(date.year, date.month + 1) - day) - 1;
    const int weekday = isf_weekday(day);
    const int count = season == ISF_MONTH_DAY_LEFT ? left
                      : weekday > 4                ? 30
                      : season == ISF_MONTH_WORKDAY_LEFT
                          ? isf_workdays(weekday + 1, left)
                          : isf_workdays(isf_weekday(day - date.day), date.day);
    /* Nobody counts far from the end of a month, or its workdays to the end. The other days share
     * one slot, so that a peak on the 15th is not half explained by them. */
    return ((count < (season == ISF_MONTH_WORKDAY ? 15 : 6) ? count : 30) + 0.5) / 31;
}

/* Do a season's slots follow the calendar, for readings `step` apart? */
ISF_INLINE int isf_by_date(int season, double step) {
    return season > ISF_WEEKLY && (season != ISF_YEARLY || step > 27 * ISF_DAY);
}

/* How far through a season's cycle a time is, from 0 to 1, and which cycle that is. */
ISF_INLINE double isf_place(int season, double step, double time, int64_t *cycle) {
    if (isf_by_date(season, step)) return isf_date_place(season, time, cycle);
    const double turns = (time - ISF_MONDAY) / isf_period(season);
    *cycle = isf_whole(turns);
    const double place = turns - (double)*cycle;
    if (season != ISF_WEEKEND) return place;
    const int weekday = (int)(7 * place);
    return (7 * place - weekday + (weekday > 4)) / 2;
}

ISF_INLINE int isf_slot(double place, int slots) {
    const int slot = (int)(place * slots);
    return slot < slots ? slot : slots - 1;
}

/* A season's table at a time. Where slots are not one step long, it runs straight between them. */
ISF_INLINE double isf_season_at(int season, const float *table, int slots, double step,
                                double time) {
    int64_t cycle;
    const double place = isf_place(season, step, time, &cycle);
    const double covered = season == ISF_WEEKEND ? 2 * ISF_DAY : isf_period(season);
    if (isf_by_date(season, step) || fabs(slots * step - covered) < 1e-6 * covered)
        return table[isf_slot(place, slots)];
    const double x = place * slots + 0.5;
    const int next = (int)x;
    const double before = table[next ? next - 1 : slots - 1];
    return before + (x - next) * (table[next < slots ? next : 0] - before);
}

/* The seconds since 1970 in which readings were due. `open[h]` counts the hours of the week
 * before hour h in which they are, and has one more entry for the whole week. */
static inline double isf_open_time(const double *open, double time) {
    int64_t weeks;
    const double place = isf_place(ISF_WEEKLY, 0, time, &weeks);
    const int hour = isf_slot(place, ISF_WEEK_HOURS);
    const double part = (place * ISF_WEEK_HOURS - hour) * (open[hour + 1] - open[hour]);
    return ISF_HOUR * ((double)weeks * open[ISF_WEEK_HOURS] + open[hour] + part);
}

#endif
