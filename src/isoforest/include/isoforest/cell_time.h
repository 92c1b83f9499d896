/* The date and time in a table's cell, as seconds since 1970 in UTC. */
#ifndef ISOFOREST_CELL_TIME_H
#define ISOFOREST_CELL_TIME_H

#include "cell_text.h"

/* How to read 03/04/2024. If the order is unknown, such a date is unreadable. */
typedef enum { ISF_MONTH_FIRST, ISF_DAY_FIRST, ISF_UNKNOWN_ORDER } isf_date_order;

/* How a column writes its times. */
typedef struct {
    isf_date_order order;
    int first_year; /* of the hundred that two digits stand for */
    /* Whether each word must have a meaning in its place, and zones count. If not, as in the first
     * model files, whatever looks like a zone or starts like a weekday is passed over. */
    int strict;
    int n_words;
    const isf_word *words; /* months, 1 to 12, and words to pass over, 0; the shortest first */
} isf_time_style;

/* What has been found in a cell so far. */
typedef struct {
    int n_fields;
    int field[3], width[3]; /* the date's numbers as they come, and how many digits each has */
    int month;              /* 1 to 12 if it is written as a word, else 0 */
    int hour;               /* -1 until a time of day is found */
    int64_t micros;         /* past the hour */
    int offset, has_offset; /* minutes ahead of UTC, and whether figures and not a name said so */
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

/* Reads what follows the hour: minutes, seconds and their fraction, each perhaps after `mark`. */
static inline int isf_take_clock(const char **at, char mark, isf_time_parts *parts) {
    const char *c = *at + (**at == mark);
    if (!isf_is_digit(c[0]) || !isf_is_digit(c[1])) return 0;
    const int minute = isf_take_digits(&c, 2);
    c += *c == mark;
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
    parts->offset = sign * (60 * hours + minutes), parts->has_offset = 1;
    return hours <= 14 && minutes < 60;
}

/* The place, from 1, of the first of `names` that starts with the n letters at `word`, or 0. */
static inline int isf_find_name(const char *word, int n, const char *const *names) {
    for (int i = 0; names[i]; i++)
        if (!strncmp(names[i], word, (size_t)n)) return i + 1;
    return 0;
}

static const char *const isf_months[] = {"january",  "february", "march",  "april",     "may",
                                         "june",     "july",     "august", "september", "october",
                                         "november", "december", NULL};
static const char *const isf_fillers[] = {
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday",
    "z",      "utc",     "st",        "nd",       "rd",     "of",       "at",     NULL};

/* Applies "am" or "pm" to the hour. Returns 0 if that cannot be. */
static inline int isf_take_half(int is_pm, isf_time_parts *parts) {
    if (parts->hour > 12) return is_pm;
    parts->hour = parts->hour % 12 + 12 * is_pm;
    return 1;
}

/* Takes in a word of n letters in a column that is not strict. Returns 0 if it has no place. */
static inline int isf_take_loosely(const char *word, int n, isf_time_parts *parts) {
    if (parts->hour >= 0 && n <= 2 && (*word == 'a' || *word == 'p') && word[n - 1] != 't')
        return isf_take_half(*word == 'p', parts);
    if (n >= 3 && !parts->month && (parts->month = isf_find_name(word, n, isf_months))) return 1;
    if (parts->hour >= 0 && (n == 3 || n == 4) && word[n - 1] == 't') return 1;
    return isf_find_name(word, n, isf_fillers); /* as beginnings, these cover "t" and "th" */
}

/* Whether the n letters at `word` are one of `words`, each of which ends in a space. */
static inline int isf_is_one_of(const char *word, int n, const char *words) {
    for (; *words; words = strchr(words, ' ') + 1)
        if (*words == *word && !strncmp(words, word, (size_t)n) && words[n] == ' ') return 1;
    return 0;
}

/* Takes in the abbreviation of a zone. Of those with several meanings, AST and CST are North
 * America's, BST is Britain's and IST India's. Saved models rely on this table. */
static inline int isf_take_zone(const char *word, int n, isf_time_parts *parts) {
    static const struct {
        int minutes;
        const char *names;
    } zones[] = {
        {0, "z ut utc gmt wet "}, {-300, "est cdt "},        {-240, "edt ast "},
        {-360, "cst mdt "},       {-420, "mst pdt "},        {-480, "pst akdt "},
        {-540, "akst hdt "},      {-600, "hst "},            {-180, "adt brt art "},
        {-210, "nst "},           {-150, "ndt "},            {60, "cet mez bst west wat "},
        {120, "cest mesz eet sast cat "},                    {180, "eest msk eat idt "},
        {300, "pkt "},            {330, "ist "},             {420, "ict wib "},
        {480, "hkt sgt awst "},   {540, "jst kst "},         {570, "acst "},
        {630, "acdt "},           {600, "aest "},            {660, "aedt "},
        {720, "nzst "},           {780, "nzdt "}};
    for (size_t i = 0; i < sizeof zones / sizeof *zones; i++)
        if (isf_is_one_of(word, n, zones[i].names)) {
            parts->offset = parts->has_offset ? parts->offset : zones[i].minutes;
            return 1;
        }
    return 0;
}

/* Takes in a word of n bytes in the text at `start`. Returns 0 if it has no place there. */
static inline int isf_take_word(const char *word, int n, const char *start,
                                const isf_time_style *style, isf_time_parts *parts) {
    const int after_digit = word > start && isf_is_digit(word[-1]);
    if (parts->hour >= 0) {
        if (isf_is_one_of(word, n, "a p am pm ")) return isf_take_half(*word == 'p', parts);
        if ((n == 1 && *word == 'm' && !after_digit) || isf_take_zone(word, n, parts)) return 1;
    } else if (n == 1 && *word == 't') {
        return parts->n_fields == 3 && after_digit && isf_is_digit(word[1]);
    }
    if (after_digit && isf_is_one_of(word, n, "st nd rd th z ")) return n == 2 || !word[1];
    int month = -1;
    for (int i = 0; i < style->n_words && month < 0; i++) {
        const isf_text *own = &style->words[i].text;
        if ((n == own->size || (n >= 3 && n < own->size)) && !memcmp(own->at, word, (size_t)n))
            month = (int)style->words[i].meaning;
    }
    if (month < 0 && !(n >= 3 && (month = isf_find_name(word, n, isf_months))))
        return isf_is_one_of(word, n, "of at utc gmt ") ||
               (n >= 3 - (word == start) && isf_find_name(word, n, isf_fillers));
    /* "mar" is also Tuesday, in French, Italian and Spanish. */
    if (month && parts->month && strncmp(start, "mar", 3)) return 0;
    parts->month = month ? month : parts->month;
    return 1;
}

/* Takes in the run of digits at `*c`: a part of the date, or the start of the time of day. */
static inline int isf_take_figure(const char **c, int strict, isf_time_parts *parts) {
    int n = 0;
    while (isf_is_digit((*c)[n])) n++;
    const char next = (*c)[n], last = parts->n_fields ? (*c)[-1] : 0;
    int is_clock = (parts->n_fields == 3 && last == 't') || (n <= 2 && next == ':');
    char mark = ':';
    if (strict && parts->n_fields + (parts->month > 0) == 3) { /* 9.30, 9h30 and 093000 too */
        is_clock |= (n <= 2 && (next == '.' || next == 'h')) || (last == ' ' && (n == 4 || n == 6));
        mark = n <= 2 ? next : mark;
    } else if (strict && parts->n_fields == 1 && parts->month && last >= 'a') {
        is_clock = 0; /* the year of SAS's 31JAN24:09:30:00 */
    }
    if (parts->hour < 0 && is_clock) {
        parts->hour = isf_take_digits(c, 2);
        return isf_take_clock(c, mark, parts);
    }
    const int packed = n == 8 && (next == 't' || (strict && next == ' '));
    if (!packed && n > 4) return 0;
    for (int i = 0; i < (packed ? 3 : 1); i++) {
        if (parts->n_fields == 3) return 0;
        const int width = parts->width[parts->n_fields] = !packed ? n : i ? 2 : 4;
        parts->field[parts->n_fields++] = isf_take_digits(c, width);
    }
    return 1;
}

static inline double isf_parts_date(const isf_time_parts *parts, const isf_time_style *style) {
    const isf_date_order order = style->order;
    const int *field = parts->field, n = parts->n_fields, n_parts = n + (parts->month > 0);
    if (n_parts == 0) return parts->hour < 0 ? INFINITY : 0.0;
    if (n_parts == 1 || n_parts > 3) return INFINITY;
    const int year_first = parts->width[0] == 4, at = year_first ? 0 : n - 1;
    const int *rest = field + year_first;
    int year = field[at];
    if (parts->width[at] == 2 && n_parts == 3) year += year + 1900 < style->first_year ? 2000 : 1900;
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

/* The length of the word at `c`. In a strict column, letters of two bytes count too. */
ISF_INLINE int isf_word_length(const char *c, int strict) {
    int n = 0;
    for (;;) {
        if (c[n] >= 'a' && c[n] <= 'z') n++;
        else if (strict && (c[n] & 0xe0) == 0xc0) n += 2;
        else return n;
    }
}

/* Whether a time says "pm" (1), "am" (0) or neither (-1) in Chinese, Japanese or Korean. */
static inline int isf_eastern_half(const char *text) {
    static const char *const halves[] = {
        "\xe4\xb8\x8a\xe5\x8d\x88", "\xe4\xb8\x8b\xe5\x8d\x88", "\xe5\x8d\x88\xe5\x89\x8d",
        "\xe5\x8d\x88\xe5\xbe\x8c", "\xec\x98\xa4\xec\xa0\x84", "\xec\x98\xa4\xed\x9b\x84"};
    for (int i = 0; i < 6; i++)
        if (strstr(text, halves[i])) return i % 2;
    return -1;
}

/* Reads a date, a time of day or both, or returns infinity. */
static inline double isf_read_time(const isf_text *text, const isf_time_style *style) {
    isf_time_parts parts = {0, {0}, {0}, 0, -1, 0, 0, 0};
    const int strict = style->strict;
    int after_clock = 0, dots = 0, half = -1, n;
    /* A zone's name may follow in brackets. */
    for (const char *c = text->at; *c && *c != '[' && !(strict && parts.has_offset && *c == '(');) {
        if (isf_is_digit(*c)) {
            const int hour = parts.hour;
            if (!isf_take_figure(&c, strict, &parts)) return INFINITY;
            after_clock = parts.hour != hour;
        } else if ((n = isf_word_length(c, strict))) {
            if (!(strict ? isf_take_word(c, n, text->at, style, &parts)
                         : isf_take_loosely(c, n, &parts)))
                return INFINITY;
            c += n;
        } else if (after_clock && (*c == '+' || *c == '-') && isf_is_digit(c[1])) {
            if (!isf_take_offset(&c, &parts)) return INFINITY;
            after_clock = 0;
        } else if ((*c >= ',' && *c <= '/') || *c == ' ' || *c == ':' || *c & 0x80) {
            if (strict && *c & 0x80 && half < 0) half = isf_eastern_half(c);
            dots += *c++ == '.';
        } else {
            return INFINITY;
        }
    }
    if (half >= 0 && parts.hour >= 0 && !isf_take_half(half, &parts)) return INFINITY;
    if (parts.hour > 24 || (dots && parts.n_fields == 2 && !parts.month)) return INFINITY;
    const double day = isf_parts_date(&parts, style);
    if (day == INFINITY) return day;
    const int64_t minutes = 60 * (parts.hour < 0 ? 0 : parts.hour) - parts.offset;
    return (double)(((int64_t)day + 60 * minutes) * 1000000 + parts.micros) / 1e6;
}

/* Reads digits and any fraction as millionths, and moves `*c` past them. */
static inline int64_t isf_take_millionths(const char **c) {
    int64_t number = (int64_t)isf_take_digits(c, 7) * 1000000;
    if ((**c == '.' || **c == ',') && isf_is_digit((*c)[1]))
        for (int place = (++*c, 100000); isf_is_digit(**c); ++*c, place /= 10)
            number += (**c - '0') * place;
    return number;
}

/* Reads "26:30:00", "1 day, 2:30:00", "1h 30m" or "PT90M" as seconds, or returns infinity.
 * `lead` is the seconds in each of the 26 of "26:30". */
static inline double isf_read_duration(const isf_text *text, int lead) {
    static const char *const names[] = {"d day days ", "h hr hrs hour hours ",
                                        "m min mins minute minutes ", "s sec secs second seconds "};
    static const int lengths[] = {86400, 3600, 60, 1};
    const char *c = text->at;
    const int sign = *c == '-' ? (c++, -1) : 1, is_iso = *c == 'p';
    int unit = 0; /* the longest that may still come */
    int64_t micros = 0;
    for (c += is_iso + (is_iso && c[1] == 't'); *c; unit++) {
        /* After days, as Python and PostgreSQL write them, a clock has a sign of its own. */
        const int own = !unit ? sign : *c == '-' ? -1 : 1;
        c += unit && (*c == '-' || *c == '+');
        if (!isf_is_digit(*c)) return INFINITY;
        int64_t count = isf_take_millionths(&c);
        if (*c == ':' && unit <= 1) {
            int n = 0;
            for (; n < 2 && *c == ':' && isf_is_digit(c[1]) && isf_is_digit(c[2]); n++) {
                const int64_t sixtieths = (c++, isf_take_millionths(&c));
                if (sixtieths >= 60000000) return INFINITY;
                count = 60 * count + sixtieths;
            }
            if (n == 1 && c[-3] == ':') count *= lead / 60; /* 1:23.4 is minutes in any column */
            return *c ? INFINITY : (double)(micros + own * count) / 1e6;
        }
        c += *c == ' ';
        const int n = is_iso ? *c != 0 : isf_word_length(c, 0);
        while (unit < 4 && !isf_is_one_of(c, n, names[unit])) unit++;
        if (unit == 4) return INFINITY;
        micros += sign * count * lengths[unit];
        for (c += n; *c == ' ' || *c == ',' || (is_iso && *c == 't');) c++;
    }
    return unit ? (double)micros / 1e6 : INFINITY;
}

#endif
