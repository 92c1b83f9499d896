/* The date and time in a table's cell, as seconds since 1970 in UTC. */
#ifndef ISOFOREST_CELL_TIME_H
#define ISOFOREST_CELL_TIME_H

#include "cell_text.h"

/* How to read 03/04/2024. If the order is unknown, such a date is unreadable. */
typedef enum { ISF_MONTH_FIRST, ISF_DAY_FIRST, ISF_UNKNOWN_ORDER } isf_date_order;

/* What has been found in a cell so far. */
typedef struct {
    int n_fields;
    int field[3], width[3]; /* the date's numbers as they come, and how many digits each has */
    int month;              /* 1 to 12 if it is written as a word, else 0 */
    int hour;               /* -1 until a time of day is found */
    int64_t micros;         /* past the hour, less the zone's offset */
} isf_time_parts;

/* The start of a day in the Gregorian calendar, or infinity if there is no such day. */
static inline double isf_date_seconds(int year, int month, int day) {
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    const int leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0), past = year - 1;
    if (year < 1 || year > 9999 || month < 1 || month > 12 || day < 1) return INFINITY;
    if (day > before[month] - before[month - 1] + (leap && month == 2)) return INFINITY;
    const int in_year = before[month - 1] + (leap && month > 2) + day - 1;
    return 86400.0 * (365 * past + past / 4 - past / 100 + past / 400 + in_year - 719162);
}

/* Reads up to `most` digits and moves `*c` past them. */
ISF_INLINE int isf_take_digits(const char **c, int most) {
    int number = 0;
    for (; most && isf_is_digit(**c); most--, ++*c) number = 10 * number + (**c - '0');
    return number;
}

/* Reads what follows the hour: minutes, seconds, their fraction and the offset from UTC. */
static inline int isf_take_clock(const char **at, isf_time_parts *parts) {
    const char *c = *at + (**at == ':');
    if (!isf_is_digit(c[0]) || !isf_is_digit(c[1])) return 0;
    const int minute = isf_take_digits(&c, 2);
    c += *c == ':';
    const int second = isf_take_digits(&c, 2);
    parts->micros = (int64_t)(60 * minute + second) * 1000000;
    if ((*c == '.' || *c == ',') && isf_is_digit(c[1])) {
        int place = 100000;
        for (c++; isf_is_digit(*c); c++, place /= 10) parts->micros += (*c - '0') * place;
    }
    *at = c;
    return minute < 60 && second <= 60 && !isf_is_digit(*c);
}

static inline int isf_take_offset(const char **c, isf_time_parts *parts) {
    const int sign = *(*c)++ == '-' ? -1 : 1, hours = isf_take_digits(c, 2);
    *c += **c == ':';
    const int minutes = isf_take_digits(c, 2);
    parts->micros -= (int64_t)sign * (60 * hours + minutes) * 60000000;
    return hours <= 14 && minutes < 60;
}

/* The place, from 1, of the first of `names` that starts with the n letters at `word`, or 0. */
static inline int isf_find_name(const char *word, int n, const char *const *names) {
    for (int i = 0; names[i]; i++)
        if (!strncmp(names[i], word, (size_t)n)) return i + 1;
    return 0;
}

/* Takes in a word of n letters. Returns 0 if it has no place in a date. */
static inline int isf_take_word(const char *word, int n, isf_time_parts *parts) {
    static const char *const months[] = {
        "january", "february",  "march",   "april",    "may",      "june", "july",
        "august",  "september", "october", "november", "december", NULL};
    static const char *const fillers[] = {
        "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday",
        "z",      "utc",     "st",        "nd",       "rd",     "of",       "at",     NULL};
    if (parts->hour >= 0 && n <= 2 && (*word == 'a' || *word == 'p') && word[n - 1] != 't') {
        if (parts->hour > 12) return *word == 'p';
        parts->hour = parts->hour % 12 + (*word == 'p' ? 12 : 0);
        return 1;
    }
    if (n >= 3 && !parts->month && (parts->month = isf_find_name(word, n, months))) return 1;
    /* A zone's abbreviation (CET, IST) can stand for several offsets, so the clock is kept. */
    if (parts->hour >= 0 && (n == 3 || n == 4) && word[n - 1] == 't') return 1;
    return isf_find_name(word, n, fillers); /* as beginnings, these cover "t" and "th" */
}

/* Takes in the run of digits at `*c`: a part of the date, or the start of the time of day. */
static inline int isf_take_figure(const char **c, isf_time_parts *parts) {
    int n = 0;
    while (isf_is_digit((*c)[n])) n++;
    const int after_t = parts->n_fields == 3 && (*c)[-1] == 't'; /* 20240131T0930 */
    if (parts->hour < 0 && (after_t || (n <= 2 && (*c)[n] == ':'))) {
        parts->hour = isf_take_digits(c, 2);
        return isf_take_clock(c, parts);
    }
    const int packed = n == 8 && (*c)[8] == 't';
    if (!packed && n > 4) return 0;
    for (int i = 0; i < (packed ? 3 : 1); i++) {
        if (parts->n_fields == 3) return 0;
        const int width = parts->width[parts->n_fields] = !packed ? n : i ? 2 : 4;
        parts->field[parts->n_fields++] = isf_take_digits(c, width);
    }
    return 1;
}

static inline double isf_parts_date(const isf_time_parts *parts, isf_date_order order) {
    const int *field = parts->field, n = parts->n_fields, n_parts = n + (parts->month > 0);
    if (n_parts == 0) return parts->hour < 0 ? INFINITY : 0.0;
    if (n_parts == 1 || n_parts > 3) return INFINITY;
    const int year_first = parts->width[0] == 4, at = year_first ? 0 : n - 1;
    const int *rest = field + year_first;
    int year = field[at];
    if (parts->width[at] == 2 && n_parts == 3) year += year < 69 ? 2000 : 1900;
    else if (parts->width[at] != 4) return INFINITY;
    if (n_parts == 2) return isf_date_seconds(year, parts->month ? parts->month : rest[0], 1);
    if (parts->month) return isf_date_seconds(year, parts->month, rest[0]);
    const double by_month = isf_date_seconds(year, rest[0], rest[1]);
    if (year_first || order == ISF_MONTH_FIRST) return by_month;
    const double by_day = isf_date_seconds(year, rest[1], rest[0]);
    if (order == ISF_DAY_FIRST || by_month == INFINITY || by_month == by_day) return by_day;
    return by_day == INFINITY ? by_month : INFINITY;
}

/* A short cut for the 19 bytes of "2024-01-31 09:30:00". Any other cell gives infinity. */
static inline double isf_read_iso_time(const char *cell, size_t size) {
    static const int starts[] = {0, 2, 5, 8, 11, 14, 17};
    int pair[7];
    if (size != 19 || cell[4] != '-' || cell[7] != '-' || (cell[10] != ' ' && cell[10] != 'T') ||
        cell[13] != ':' || cell[16] != ':')
        return INFINITY;
    for (int i = 0; i < 7; i++) {
        const char *c = cell + starts[i];
        if (!isf_is_digit(c[0]) || !isf_is_digit(c[1])) return INFINITY;
        pair[i] = 10 * (c[0] - '0') + (c[1] - '0');
    }
    if (pair[4] > 23 || pair[5] > 59 || pair[6] > 59) return INFINITY;
    const int seconds = 3600 * pair[4] + 60 * pair[5] + pair[6];
    return isf_date_seconds(100 * pair[0] + pair[1], pair[2], pair[3]) + seconds;
}

/* Reads a date, a time of day or both, or returns infinity. */
static inline double isf_read_time(const isf_text *text, isf_date_order order) {
    isf_time_parts parts = {0, {0}, {0}, 0, -1, 0};
    int after_clock = 0, dots = 0;
    for (const char *c = text->at; *c && *c != '[';) { /* a zone's name may follow in brackets */
        if (isf_is_digit(*c)) {
            const int hour = parts.hour;
            if (!isf_take_figure(&c, &parts)) return INFINITY;
            after_clock = parts.hour != hour;
        } else if (*c >= 'a' && *c <= 'z') {
            const char *word = c;
            while (*c >= 'a' && *c <= 'z') c++;
            if (!isf_take_word(word, (int)(c - word), &parts)) return INFINITY;
        } else if (after_clock && (*c == '+' || *c == '-') && isf_is_digit(c[1])) {
            if (!isf_take_offset(&c, &parts)) return INFINITY;
            after_clock = 0;
        } else if ((*c >= ',' && *c <= '/') || *c == ' ' || *c == ':' || *c & 0x80) {
            dots += *c++ == '.';
        } else {
            return INFINITY;
        }
    }
    if (parts.hour > 24 || (dots && parts.n_fields == 2 && !parts.month)) return INFINITY;
    const double day = isf_parts_date(&parts, order);
    if (day == INFINITY) return day;
    const int64_t hours = parts.hour < 0 ? 0 : parts.hour;
    return (double)(((int64_t)day + 3600 * hours) * 1000000 + parts.micros) / 1e6;
}

#endif
