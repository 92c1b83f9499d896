/* Steps 2 and 3, and the loop over blocks. The including file has defined:
 *
 * rank_strip(axis, key, low, high): writes the bytes of STRIP keys' ranks, the high ones if n_bits
 *     is 8 or more; returns a bit for each key whose rank is in doubt.
 * add_palettes(forest, first_tree, block): add_leaves for palettes that suit the way PALETTES.
 * carry_digits(block), if CARRIES_DIGITS: moves to `sum` what that left in `digit_sums`.
 */
#include "ranks.h"
#include "rest.h"

/* at_least[k] = the rows whose digit, given by its bit planes, is k or more. */
TARGET ISF_INLINE void count_up(const rowset *planes, int n_bits, rowset *at_least) {
    fill(at_least, 1);
    for (int bit = 0; bit < n_bits; bit++)
        for (int k = 0; k < 1 << bit; k++)
            UNROLL for (int w = 0; w < WORDS; w++) {
                const word plane = planes[bit].w[w], lower_bits = at_least[k].w[w];
                at_least[k + (1 << bit)].w[w] = plane & lower_bits;
                at_least[k].w[w] = plane | lower_bits;
            }
}

/* Returns whether the block has NaN, and so whether the second copy of the sets was made. */
TARGET ISF_NOINLINE int STAGE(make_sets)(const isf_sliced *f, block *b) {
    const isf_axis *end = f->axes + f->n_axes;
    rowset any_nan, none;
    fill(&any_nan, 0), fill(&none, 0);
    for (const isf_axis *a = f->axes; a < end; a++) {
        const rowset *planes = b->planes + a->first_plane;
        const int n_high_bits = a->n_bits - a->n_low_bits;
        rowset *low = b->sets + a->first_set, *high = low + (1 << a->n_low_bits);
        count_up(planes, a->n_low_bits, low);
        count_up(planes + a->n_low_bits, n_high_bits, high);
        fill(high + (1 << n_high_bits), 0);
        for (int w = 0; w < WORDS; w++) any_nan.w[w] |= planes[a->n_bits].w[w];
    }
    if (!memcmp(&any_nan, &none, sizeof none)) return 0;
    for (const isf_axis *a = f->axes; a < end; a++) {
        const rowset *nan = b->planes + a->first_plane + a->n_bits;
        rowset *high = b->sets + a->first_set + (1 << a->n_low_bits);
        for (int k = 0; k <= (a->n_cuts >> a->n_low_bits) + 1; k++)
            for (int w = 0; w < WORDS; w++) high[f->n_sets + k].w[w] = high[k].w[w] | nan->w[w];
    }
    return 1;
}

TARGET ISF_NOINLINE void STAGE(push_rows)(const isf_split *split, int64_t n_splits,
                                          const block *b) {
    const uint64_t *sets = (const uint64_t *)b->sets, offset = (1 << ISF_SET_BITS) - 1;
    rowset *slots = b->slots, *right = slots + 1;
    fill(slots, 1);
    UNROLL_4 for (const isf_split *end = split + n_splits; split < end; split++, right++) {
        const rowset *high = (const rowset *)(sets + (*split & offset));
        const rowset *low = (const rowset *)(sets + (*split >> ISF_SET_BITS & offset));
        rowset *here = (rowset *)((uint64_t *)slots + (*split >> 2 * ISF_SET_BITS));
        UNROLL for (int w = 0; w < WORDS; w++) {
            const word rows = here->w[w], went = rows & (high[1].w[w] | (high[0].w[w] & low->w[w]));
            here->w[w] = rows ^ went;
            right->w[w] = went;
        }
    }
}

/* Takes three bits of each row's slot number from eight slots, and returns their union. */
TARGET ISF_INLINE word merge_eight(const word *s, size_t step, word *plane) {
    const word s23 = s[2 * step] | s[3 * step], s67 = s[6 * step] | s[7 * step];
    const word s4567 = s[4 * step] | s[5 * step] | s67;
    plane[0] |= s[step] | s[3 * step] | s[5 * step] | s[7 * step];
    plane[1] |= s23 | s67;
    plane[2] |= s4567;
    return s[0] | s[step] | s23 | s4567;
}

/* Finds each row's slot, of n. Each round takes three bits of it, and merges slots eight to one. */
TARGET ISF_NOINLINE void STAGE(number_leaves)(int64_t n, int n_bytes, block *b, int tree) {
    const word none = {0};
    const int64_t n_merged = (n + 7) / 8;
    rowset *slots = b->slots, low[3];
    UNROLL for (int i = 0; i < 7; i++) fill(slots + n + i, 0);
    UNROLL for (int i = 0; i < 3; i++) fill(low + i, 0);
    for (int64_t k = 0; k < n_merged; k++)
        UNROLL for (int w = 0; w < WORDS; w++) {
            word plane[3] = {low[0].w[w], low[1].w[w], low[2].w[w]};
            slots[k].w[w] = merge_eight(slots[8 * k].w + w, WORDS, plane);
            UNROLL for (int i = 0; i < 3; i++) low[i].w[w] = plane[i];
        }
    UNROLL for (int i = 0; i < 7; i++) fill(slots + n_merged + i, 0);
    UNROLL for (int w = 0; w < WORDS; w++) {
        word v[8] = {low[0].w[w], low[1].w[w], low[2].w[w], none, none, none, none, none};
        for (int64_t k = 0; 8 * k < n_merged; k++) {
            const word rows = merge_eight(slots[8 * k].w + w, WORDS, v + 3);
            v[6] |= k & 1 ? rows : none, v[7] |= k & 2 ? rows : none;
            slots[k].w[w] = rows;
        }
        store_transposed(v, b->leaf[0][tree].plane, w);
        if (n_bytes == 1) continue;
        word high[8] = {none, none, none, none, none, none, none, none};
        for (int64_t k = 4; 8 * k < n_merged; k++)
            UNROLL for (int bit = 0; bit < 8; bit++)
                high[bit] |= k >> 2 >> bit & 1 ? slots[k].w[w] : none;
        store_transposed(high, b->leaf[1][tree].plane, w);
    }
}

TARGET ISF_INLINE void add_values(const isf_sliced *f, int64_t first_tree, block *b, int n_bytes) {
    const int64_t *value[ISF_TREE_GROUP], n_rows = b->n_rows;
    for (int t = 0; t < ISF_TREE_GROUP; t++)
        value[t] = f->value + f->first_split[first_tree + t] + first_tree + t;
    for (int64_t r = 0; r < n_rows; r++) {
        int64_t sum = b->sum[r];
        UNROLL for (int t = 0; t < ISF_TREE_GROUP; t++) sum += value[t][leaf_of(b, t, r, n_bytes)];
#if defined(__GNUC__)
        __asm__("" : "+r"(sum)); /* keeps the loop scalar: emulated gathers are slower */
#endif
        b->sum[r] = sum;
    }
}

TARGET ISF_NOINLINE void STAGE(add_leaves)(const isf_sliced *f, int64_t first_tree, block *b,
                                           int n_bytes) {
    if (n_bytes == 1) add_values(f, first_tree, b, 1);
    else add_values(f, first_tree, b, 2);
}

TARGET static void sum_trees(const isf_sliced *f, const isf_matrix *x, int has_nan, block *b) {
    const int n_bytes = f->most_leaves > 256 || f->rest ? 2 : 1;
    memset(b->sum, 0, sizeof b->sum);
    for (int64_t first = 0; first < f->n_trees; first += ISF_TREE_GROUP) {
        for (int t = 0; t < ISF_TREE_GROUP; t++) {
            const int64_t *span = f->first_split + first + t, n_splits = span[1] - span[0];
            STAGE(push_rows)(f->splits[has_nan] + span[0], n_splits, b);
            STAGE(number_leaves)(n_splits + 1, n_bytes, b, t);
        }
        if (f->rest) STAGE(walk_rest)(f, first, x, b);
#ifdef PALETTES
        if (f->has_palettes[first / ISF_TREE_GROUP] & PALETTES) STAGE(add_palettes)(f, first, b);
        else
#endif
            STAGE(add_leaves)(f, first, b, n_bytes);
#ifdef CARRIES_DIGITS
        const int64_t n_done = first + ISF_TREE_GROUP;
        if (n_done % DIGIT_TREES == 0 || n_done == f->n_trees) STAGE(carry_digits)(b);
#endif
    }
}

TARGET ISF_NOINLINE void STAGE(write_scores)(const block *b, double typical, double *out) {
    const int64_t n_rows = b->n_rows;
    for (int64_t r = 0; r < n_rows; r++) out[r] = (double)b->sum[r];
    if (typical >= 0)
        for (int64_t r = 0; r < n_rows; r++) out[r] = isf_score_of(out[r], typical);
}

TARGET int STAGE(isf_sliced)(const isf_sliced *f, const isf_matrix *x, int64_t start, int64_t stop,
                             double typical, double *out) {
    const size_t n_planes = (size_t)f->n_planes + 8, n_slots = (size_t)f->most_leaves + 8;
    const size_t header = (sizeof(block) + sizeof(rowset) - 1) / sizeof(rowset);
    char *memory = malloc((1 + header + n_planes + n_slots + 2 * f->n_sets) * sizeof(rowset) +
                          f->n_axes * (2 * sizeof(bytes) + sizeof(strip_keys)));
    if (!memory) return -1;
    block *b = (block *)(memory + (sizeof(rowset) - (uintptr_t)memory % sizeof(rowset)));
    b->planes = (rowset *)b + header;
    b->slots = b->planes + n_planes;
    b->sets = b->slots + n_slots;
    b->ranks = (bytes *)(b->sets + 2 * f->n_sets);
    b->keys = (strip_keys *)(b->ranks + 2 * f->n_axes);
    for (int i = 0; i < HELD_COLUMNS; i++) b->held[i].first = -1;
    memset(b->digit_sums, 0, sizeof b->digit_sums);
    for (b->first = start; b->first < stop; b->first += ISF_BLOCK) {
        b->n_rows = stop - b->first < ISF_BLOCK ? stop - b->first : ISF_BLOCK;
        if (x->indptr) STAGE(rank_sparse)(f, x, b);
        else rank_dense(f, 0, x, b);
        sum_trees(f, x, STAGE(make_sets)(f, b), b);
        STAGE(write_scores)(b, typical, out + (b->first - start));
    }
    free(memory);
    return 0;
}
