/* The text of a table's cell, and the number in it. */
#ifndef ISOFOREST_CELL_TEXT_H
#define ISOFOREST_CELL_TEXT_H

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cpu.h"

#define ISF_LONGEST_CELL 120 /* bytes: nothing longer is a number or a time */

typedef struct {
    int size;
    char at[ISF_LONGEST_CELL + 8]; /* eight zeros follow the text, so looking ahead is safe */
} isf_text;

/* A word of a column's own, folded as cells are, and what it stands for. */
typedef struct {
    isf_text text;
    double meaning;
} isf_word;

ISF_INLINE int isf_is_digit(char c) { return c >= '0' && c <= '9'; }

/* The ASCII character that the UTF-8 at `c` is a typographic form of, or 0. */
static inline char isf_plain_form(const unsigned char *c, size_t left, size_t *width) {
    *width = 2;
    if (left >= 2 && c[0] == 0xc2 && c[1] == 0xa0) return ' ';
    *width = 3;
    if (left < 3 || (c[0] & 0xf0) != 0xe0) return 0;
    const int code = (c[0] & 0x0f) << 12 | (c[1] & 0x3f) << 6 | (c[2] & 0x3f);
    if (code >= 0xff01 && code <= 0xff5e) return (char)(code - 0xfee0); /* full-width */
    if (code == 0x2009 || code == 0x202f || code == 0x3000) return ' ';
    if (code == 0x2013 || code == 0x2014 || code == 0x2212) return '-';
    return code == 0x2019 ? '\'' : 0;
}

/* Copies a UTF-8 cell trimmed, in lower case and in plain forms. Returns 0 if it is too long. */
static inline int isf_fold(const char *cell, size_t size, isf_text *text) {
    int n = 0;
    for (size_t i = 0, width; i < size; i += width) {
        char c = cell[i];
        width = 1;
        if (c < '+' || c > ':') {
            size_t wide;
            const char plain =
                c & 0x80 ? isf_plain_form((const unsigned char *)cell + i, size - i, &wide) : 0;
            if (plain) c = plain, width = wide;
            if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
            if ((unsigned char)c < ' ') c = ' ';
            if (c == ' ' && (n == 0 || text->at[n - 1] == ' ')) continue;
        }
        if (n == ISF_LONGEST_CELL) return 0;
        text->at[n++] = c;
    }
    text->size = n - (n && text->at[n - 1] == ' ');
    memset(text->at + text->size, 0, 8);
    return 1;
}

ISF_INLINE int isf_same_text(const isf_text *a, const isf_text *b) {
    return a->size == b->size && !memcmp(a->at, b->at, (size_t)a->size);
}

static inline int isf_is_among(const isf_text *text, const char *const *words) {
    while (*words && strcmp(text->at, *words)) words++;
    return *words != NULL;
}

/* Whether the text is one of the ways to write "no value" in a column of numbers or times. */
static inline int isf_is_blank(const isf_text *text) {
    static const char *const words[] = {"",    "na",   "n/a",  "n.a.", "#n/a", "<na>", "nan",
                                        "nat", "null", "none", "nil",  "\\n",  "-",    "--",
                                        "?",   ".",    "missing", NULL};
    return isf_is_among(text, words);
}

static inline int isf_is_currency(const isf_text *text) {
    /* dollar, pound, yen, euro, rupee */
    static const char *const signs[] = {"$", "\xc2\xa3", "\xc2\xa5", "\xe2\x82\xac", "\xe2\x82\xb9",
                                        NULL};
    return isf_is_among(text, signs);
}

static const double isf_tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                  1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                  1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* A short cut for up to 15 characters like "-12.5". Any other cell gives infinity. */
ISF_INLINE double isf_read_plain_number(const char *cell, size_t size, char decimal) {
    const size_t start = size && *cell == '-';
    size_t mark = size;
    int64_t whole = 0;
    if (size > 15 || size == start || !isf_is_digit(cell[start])) return INFINITY;
    for (size_t i = start; i < size; i++) {
        if (isf_is_digit(cell[i])) whole = 10 * whole + (cell[i] - '0');
        else if (cell[i] == decimal && mark == size) mark = i;
        else return INFINITY;
    }
    const double number = mark < size ? (double)whole / isf_tens[size - 1 - mark] : (double)whole;
    return start ? -number : number;
}

/* The nearest double to `digits` (n of them, with room after) times 10^exponent. */
static inline double isf_scale_digits(char *digits, int n, uint64_t whole, int exponent) {
    /* Both operands are exact here, so the one rounding is the right one. */
    if (n <= 19 && whole <= (uint64_t)1 << 53 && abs(exponent) <= 22)
        return exponent < 0 ? (double)whole / isf_tens[-exponent]
                            : (double)whole * isf_tens[exponent];
    snprintf(digits + n, 16, "e%d", exponent); /* with no decimal mark, the locale has no say */
    return strtod(digits, NULL);
}

/* Whether `c` points at a mark between groups of digits: 1,234,567 or, in India, 12,34,567. */
ISF_INLINE int isf_is_group_mark(const char *c, char decimal) {
    if (*c == decimal || !(*c == ',' || *c == '.' || *c == ' ' || *c == '\'')) return 0;
    if (!isf_is_digit(c[1]) || !isf_is_digit(c[2])) return 0;
    return isf_is_digit(c[3]) ? !isf_is_digit(c[4]) : *c == ',' && c[3] == ',';
}

/* Reads a number, or returns infinity. Whatever stands around it, but for signs, brackets and
 * spaces, goes into `unit`. */
static inline double isf_read_number(const isf_text *text, char decimal, isf_text *unit) {
    char digits[ISF_LONGEST_CELL + 16];
    const char *c = text->at;
    int n = 0, exponent = 0, minuses = 0, open = 0, in_unit = 0;
    uint64_t whole = 0;

    for (; *c && !isf_is_digit(*c) && !(*c == decimal && isf_is_digit(c[1])); c++) {
        if (*c == '-' || *c == '(') minuses++, open += *c == '(';
        else if (*c != '+' && *c != ' ') unit->at[in_unit++] = *c;
    }
    for (int grouped = 0;; c++) {
        if (isf_is_digit(*c)) whole = 10 * whole + (uint64_t)(*c - '0'), digits[n++] = *c;
        else if (whole && (grouped || n <= 3) && isf_is_group_mark(c, decimal)) grouped = 1;
        else break;
    }
    if (*c == decimal)
        for (c++; isf_is_digit(*c); c++, exponent--)
            whole = 10 * whole + (uint64_t)(*c - '0'), digits[n++] = *c;
    if (*c == 'e' && isf_is_digit(c[1 + (c[1] == '-' || c[1] == '+')])) {
        const int sign = c[1] == '-' ? -1 : 1;
        int power = 0;
        for (c += isf_is_digit(c[1]) ? 1 : 2; isf_is_digit(*c); c++)
            power = power < 10000 ? 10 * power + (*c - '0') : power;
        exponent += sign * power;
    }
    for (; *c; c++) {
        if (*c == ')' && open) open--;
        else if (*c == '-' && !c[1]) minuses++;
        else if (*c != ' ') unit->at[in_unit++] = *c;
    }
    unit->size = in_unit;
    unit->at[in_unit] = 0;
    if (n == 0 || open || minuses > 1) return INFINITY;
    const double size = isf_scale_digits(digits, n, whole, exponent);
    return minuses && size < INFINITY ? -size : size;
}

/* A number in another unit, without the rounding error that would part 1.1 kg from 1100 g. */
static inline double isf_convert(double number, double factor) {
    const double product = number * factor, rounded = rint(product * 1e9) / 1e9;
    return fabs(rounded - product) <= 1e-15 * fabs(product) ? rounded : product;
}

#endif
