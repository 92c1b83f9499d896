/* Searching and summing a byte at a time, for AVX2 and NEON, which look 16 bytes up in one step.
 *
 * The including file has defined a `vector` of signed bytes, and these operations on it:
 * ALL(byte), AND, OR, XOR, ADD, SUBTRACT; SAME and ABOVE, which give -1 or 0;
 * UNLESS(a, b): b where a is not set;
 * LOOK_UP(table_of(bytes), at): by the low four bits of `at`, or 0 where it is negative;
 * ADD_PAIRS and ODD_BYTES, which take each two bytes for one 16-bit number.
 */
#define PALETTES ISF_BY_DIGITS
#define CARRIES_DIGITS

enum { BLOCK_VECTORS = ISF_BLOCK / sizeof(vector) };

/* The search of a vector of keys, a byte to each. */
typedef struct {
    vector digit[3]; /* as isf_key_digits gives them */
    vector at;       /* in the search tree */
    vector is_nan, in_doubt;
} search;

/* Starts a search from the keys' first three bytes. No key is -0.0, and NaN is quiet. */
TARGET ISF_INLINE search search_of(vector last, vector middle, vector top) {
    const vector sign = ALL(0x80);
    const vector negative = ABOVE(ALL(0), top), too_low = SAME(middle, negative);
    search s;
    s.digit[0] = XOR(UNLESS(too_low, XOR(last, negative)), sign);
    s.digit[1] = SUBTRACT(XOR(XOR(middle, negative), sign), too_low);
    s.digit[2] = XOR(top, UNLESS(sign, negative));
    s.is_nan = SAME(AND(OR(top, sign), OR(middle, ALL(0x3f))), ALL(0xff));
    s.in_doubt = SAME(s.digit[2], sign); /* it cannot lend */
    s.at = ALL(1);
    return s;
}

/* Goes down a level. A digit that is below the pivot's borrows from the next. */
TARGET ISF_INLINE void descend(const isf_pivot_digits *tree, int level, search *s) {
    const int first = (1 << level) / 16, stop = ((2 << level) + 15) / 16;
    vector is_left = ALL(0), is_same = ALL(-1);
    UNROLL for (int d = 0; d < 3; d++) {
        vector pivot = LOOK_UP(table_of(tree[first][d]), s->at);
        UNROLL for (int run = first + 1; run < stop; run++)
            pivot = XOR(pivot, LOOK_UP(table_of(tree[run][d]), SUBTRACT(s->at, ALL(16 * run))));
        is_left = ABOVE(pivot, ADD(s->digit[d], is_left));
        is_same = AND(is_same, SAME(pivot, s->digit[d]));
    }
    s->in_doubt = OR(s->in_doubt, is_same);
    s->at = ADD(ADD(s->at, SUBTRACT(s->at, ALL(-1))), is_left);
}

/* Turns a tree's leaf numbers into indexes into the first half of its palette, and the second. */
TARGET ISF_INLINE void find_entries(const isf_palette *p, int64_t n_leaves, vector *first_half,
                                    vector *second_half) {
    for (int first = 0; first < BLOCK_VECTORS; first += 8) {
        vector entry[8], start = ALL(0), before = ALL(0);
        UNROLL for (int v = 0; v < 8; v++) entry[v] = ALL(0);
        /* A leaf reads every table up to its own, and each undoes the one before. */
        for (int64_t at = 0; at < n_leaves; at += 16, start = SUBTRACT(start, ALL(16))) {
            const vector table = table_of(p->entry + at), change = XOR(table, before);
            UNROLL for (int v = 0; v < 8; v++)
                entry[v] = XOR(entry[v], LOOK_UP(change, ADD(first_half[first + v], start)));
            before = table;
        }
        UNROLL for (int v = 0; v < 8; v++) {
            first_half[first + v] = ADD(entry[v], ALL(0x70));
            second_half[first + v] = SUBTRACT(entry[v], ALL(16));
        }
    }
}

/* Adds a digit of each tree's values, from one half of its palette, to `digit_sums`. */
TARGET ISF_INLINE void add_digit(const isf_palette *palettes, int digit, int half, block *b) {
    vector table[ISF_TREE_GROUP], *sums = (vector *)b->digit_sums[digit];
    UNROLL for (int t = 0; t < ISF_TREE_GROUP; t++)
        table[t] = table_of(palettes[t].digit[digit] + 16 * half);
    ROLLED for (int v = 0; v < BLOCK_VECTORS; v++) {
        vector pairs = sums[v], odd = sums[BLOCK_VECTORS + v];
        UNROLL for (int t = 0; t < ISF_TREE_GROUP; t++) {
            const vector found = LOOK_UP(table[t], ((vector *)b->leaf[half][t].byte)[v]);
            pairs = ADD_PAIRS(pairs, found);
            odd = ADD_PAIRS(odd, ODD_BYTES(found));
        }
        sums[v] = pairs, sums[BLOCK_VECTORS + v] = odd;
    }
}

TARGET ISF_NOINLINE void STAGE(add_palettes)(const isf_sliced *f, int64_t first_tree, block *b) {
    const isf_palette *palettes = f->palettes + first_tree;
    const int64_t *span = f->first_split + first_tree;
    for (int t = 0; t < ISF_TREE_GROUP; t++)
        find_entries(palettes + t, span[t + 1] - span[t] + 1, (vector *)b->leaf[0][t].byte,
                     (vector *)b->leaf[1][t].byte);
    ROLLED for (int digit = 0; digit < ISF_DIGITS; digit++) add_digit(palettes, digit, 0, b);
    add_digit(palettes, ISF_DIGITS - 1, 1, b);
}

/* Moves the digits' sums to the rows' sums. They hold those of DIGIT_TREES trees at most. */
TARGET ISF_NOINLINE void STAGE(carry_digits)(block *b) {
    for (int pair = 0; pair < ISF_BLOCK / 2; pair++) {
        uint32_t even[2] = {0, 0}, odd[2] = {0, 0};
        UNROLL for (int digit = 0; digit < ISF_DIGITS; digit++) {
            const uint16_t of_odd = b->digit_sums[digit][1][pair];
            const uint16_t of_even = (uint16_t)(b->digit_sums[digit][0][pair] - (of_odd << 8));
            even[digit / 3] += (uint32_t)of_even << 8 * (digit % 3);
            odd[digit / 3] += (uint32_t)of_odd << 8 * (digit % 3);
        }
        b->sum[2 * pair] += even[0] + ((int64_t)even[1] << 24);
        b->sum[2 * pair + 1] += odd[0] + ((int64_t)odd[1] << 24);
    }
    memset(b->digit_sums, 0, sizeof b->digit_sums);
}
