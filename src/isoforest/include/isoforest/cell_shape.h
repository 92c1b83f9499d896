/* The hash and the format of a cell's UTF-8 text. Model files hold both, so they never change. */
#ifndef ISOFOREST_CELL_SHAPE_H
#define ISOFOREST_CELL_SHAPE_H

#include "cell_text.h"

/* How much of a text its shape keeps. Here is "Inv-0042 b" at each level. */
typedef enum {
    ISF_SHAPE_WORDS,   /* inv-9 b     the words, in lower case */
    ISF_SHAPE_DIGITS,  /* a-9999 a    the length of each number */
    ISF_SHAPE_LENGTHS, /* xxx-xxxx x  the length of each run of letters and digits */
    ISF_SHAPE_MARKS,   /* a-9 a       the order of words, numbers and marks */
    ISF_SHAPE_EMAIL    /* x x         only spaces, commas, the @ and whether a dot follows it */
} isf_shape_level;

enum { ISF_LONGEST_SHAPE = 96 }; /* a longer one is cut short */

/* Drops the spaces around a cell, and the ".0" that a whole number gains in a column of floats. */
ISF_INLINE void isf_trim(const char **cell, size_t *size) {
    while (*size && (unsigned char)**cell <= ' ') ++*cell, --*size;
    while (*size && (unsigned char)(*cell)[*size - 1] <= ' ') --*size;
    if (*size < 3 || (*cell)[*size - 1] != '0' || (*cell)[*size - 2] != '.') return;
    size_t n = **cell == '-';
    while (isf_is_digit((*cell)[n])) n++;
    if (n == *size - 2) *size = n;
}

ISF_INLINE uint64_t isf_mix(uint64_t x) {
    x = (x ^ x >> 32) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 29) * 0xbf58476d1ce4e5b9;
    return x ^ x >> 32;
}

static inline uint64_t isf_hash_text(const char *cell, size_t size) {
    uint64_t hash = isf_mix(size), word;
    for (; size >= 8; cell += 8, size -= 8) {
        memcpy(&word, cell, 8);
        hash = isf_mix(hash ^ word);
    }
    for (word = 0; size--;) word = word << 8 | (unsigned char)cell[size];
    return isf_mix(hash ^ word);
}

ISF_INLINE int isf_is_letter(char c) { return (c & 0x80) || ((c | 32) >= 'a' && (c | 32) <= 'z'); }

ISF_INLINE size_t isf_shape_at(const char *cell, size_t size, int level, char *out) {
    size_t n = 0;
    char last = ' ';
    int after_at = 0;
    for (size_t i = 0; i < size && n < ISF_LONGEST_SHAPE; i++) {
        char c = cell[i];
        const char next = i + 1 < size ? cell[i + 1] : ' ';
        int repeats = 0; /* whether a run of c keeps its length */
        if (level == ISF_SHAPE_EMAIL) {
            after_at |= c == '@';
            if (c == '.' && after_at && n > 1 && out[n - 2] == '.' && last == 'x' &&
                (isf_is_letter(next) || isf_is_digit(next)))
                continue;
            repeats = c == '@' || c == ' ' || c == ',' || c == ';' || (c == '.' && after_at);
            c = repeats ? c : 'x';
        } else if (isf_is_digit(c)) {
            repeats = level == ISF_SHAPE_DIGITS || level == ISF_SHAPE_LENGTHS;
            c = level == ISF_SHAPE_LENGTHS ? 'x' : '9';
        } else if (isf_is_letter(c)) {
            repeats = level == ISF_SHAPE_WORDS || level == ISF_SHAPE_LENGTHS;
            if (level == ISF_SHAPE_WORDS) c = c & 0x80 ? c : c | 32;
            else c = level == ISF_SHAPE_LENGTHS ? 'x' : 'a';
        } else {
            if (c == '-' && isf_is_digit(next) && (last == ' ' || last == '(' || last == ','))
                continue;
            if (c == ' ' && level == ISF_SHAPE_MARKS && last == 'a' && isf_is_letter(next))
                continue;
            repeats = c != ' ';
        }
        if (repeats || c != last) out[n++] = last = c;
    }
    return n;
}

/* Writes a cell's shape, and returns its length. A minus sign is a part of its number. */
static inline size_t isf_shape(const char *cell, size_t size, int level, char *out) {
    switch (level) { /* so that each level's loop is compiled without the others' branches */
    case ISF_SHAPE_WORDS: return isf_shape_at(cell, size, ISF_SHAPE_WORDS, out);
    case ISF_SHAPE_DIGITS: return isf_shape_at(cell, size, ISF_SHAPE_DIGITS, out);
    case ISF_SHAPE_LENGTHS: return isf_shape_at(cell, size, ISF_SHAPE_LENGTHS, out);
    case ISF_SHAPE_MARKS: return isf_shape_at(cell, size, ISF_SHAPE_MARKS, out);
    default: return isf_shape_at(cell, size, ISF_SHAPE_EMAIL, out);
    }
}

/* Whether a cell holds the replacement character, or UTF-8 that was read as Windows-1252: an
 * A with a tilde or circumflex before a symbol, or an a with a circumflex before a euro sign. */
static inline int isf_is_garbled(const char *cell, size_t size) {
    const unsigned char *c = (const unsigned char *)cell;
    for (size_t i = 0; i + 2 < size; i++) {
        if (c[i] == 0xef && c[i + 1] == 0xbf && c[i + 2] == 0xbd) return 1;
        if (c[i] != 0xc3) continue;
        if ((c[i + 1] == 0x83 || c[i + 1] == 0x82) && c[i + 2] == 0xc2) return 1;
        if (c[i + 1] == 0xa2 && i + 4 < size && !memcmp(c + i + 2, "\xe2\x82\xac", 3)) return 1;
    }
    return 0;
}

#endif
