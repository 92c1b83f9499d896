/* Steps 2 and 3, and the loop over blocks. The including file has defined:
 *
 * rank_strip(axis, key, rank): ranks STRIP keys; returns whether any of them equals a pivot.
 * add_palettes(palettes, block), if HAS_PALETTES: add_leaves for trees that have palettes.
 */
#include "ranks.h"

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

TARGET ISF_NOINLINE void STAGE(push_rows)(const isf_split *split, int64_t n_splits, int has_nan,
                                          const block *b) {
    const char *sets = (const char *)b->sets;
    rowset *slots = b->slots, *right = slots + 1;
    fill(slots, 1);
    UNROLL_4 for (const isf_split *end = split + n_splits; split < end; split++, right++) {
        const rowset *high = (const rowset *)(sets + split->high[has_nan]);
        const rowset *low = (const rowset *)(sets + split->low);
        rowset *here = (rowset *)((char *)slots + split->slot);
        UNROLL for (int w = 0; w < WORDS; w++) {
            const word rows = here->w[w], went = rows & (high[1].w[w] | (high[0].w[w] & low->w[w]));
            here->w[w] = rows ^ went;
            right->w[w] = went;
        }
    }
}

/* Finds each row's slot. Each round takes three bits of it, and merges the slots eight to one. */
TARGET ISF_NOINLINE void STAGE(number_leaves)(int64_t n, int n_bytes, block *b, int tree) {
    rowset *slots = b->slots;
    for (int byte = 0; byte < n_bytes; byte++)
        UNROLL for (int bit = 0; bit < 8; bit++) fill(b->leaf[byte][tree].plane + bit, 0);
    for (int bit = 0; n > 1; bit += 3, n = (n + 7) / 8) {
        UNROLL for (int i = 0; i < 7; i++) fill(slots + n + i, 0);
        rowset plane[3];
        UNROLL for (int i = 0; i < 3; i++) fill(plane + i, 0);
        for (int64_t k = 0; k < n; k += 8)
            UNROLL for (int w = 0; w < WORDS; w++) {
                const rowset *s = slots + k;
                const word s23 = s[2].w[w] | s[3].w[w], s67 = s[6].w[w] | s[7].w[w];
                const word s4567 = s[4].w[w] | s[5].w[w] | s67;
                plane[0].w[w] |= s[1].w[w] | s[3].w[w] | s[5].w[w] | s[7].w[w];
                plane[1].w[w] |= s23 | s67;
                plane[2].w[w] |= s4567;
                slots[k / 8].w[w] = s[0].w[w] | s[1].w[w] | s23 | s4567;
            }
        UNROLL for (int i = 0; i < 3; i++)
            UNROLL for (int w = 0; w < WORDS; w++)
                b->leaf[(bit + i) / 8][tree].plane[(bit + i) % 8].w[w] = plane[i].w[w];
    }
    for (int byte = 0; byte < n_bytes; byte++) transpose(&b->leaf[byte][tree]);
}

TARGET ISF_INLINE void add_values(const isf_sliced *f, int64_t first_tree, block *b, int n_bytes) {
    const int64_t *value[ISF_TREE_GROUP], n_rows = b->n_rows;
    for (int t = 0; t < ISF_TREE_GROUP; t++)
        value[t] = f->value + f->first_split[first_tree + t] + first_tree + t;
    for (int64_t r = 0; r < n_rows; r++) {
        int64_t sum = b->sum[r];
        UNROLL for (int t = 0; t < ISF_TREE_GROUP; t++)
            sum += value[t][b->leaf[0][t].byte[r] | (n_bytes > 1 ? b->leaf[1][t].byte[r] << 8 : 0)];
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

TARGET static void sum_trees(const isf_sliced *f, int has_nan, block *b) {
    const int n_bytes = f->most_leaves > 256 ? 2 : 1;
    memset(b->sum, 0, sizeof b->sum);
    for (int64_t first = 0; first < f->n_trees; first += ISF_TREE_GROUP) {
        for (int t = 0; t < ISF_TREE_GROUP; t++) {
            const int64_t *span = f->first_split + first + t;
            STAGE(push_rows)(f->splits + span[0], span[1] - span[0], has_nan, b);
            STAGE(number_leaves)(span[1] - span[0] + 1, n_bytes, b, t);
        }
#ifdef HAS_PALETTES
        if (f->has_palettes[first / ISF_TREE_GROUP]) {
            STAGE(add_palettes)(f->palettes + first, b);
            continue;
        }
#endif
        STAGE(add_leaves)(f, first, b, n_bytes);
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
    char *memory = malloc((1 + header + n_planes + n_slots + 2 * f->n_sets) * sizeof(rowset));
    if (!memory) return -1;
    block *b = (block *)(memory + (sizeof(rowset) - (uintptr_t)memory % sizeof(rowset)));
    b->planes = (rowset *)b + header;
    b->slots = b->planes + n_planes;
    b->sets = b->slots + n_slots;
    memset(b->rank, 0, sizeof b->rank);
    for (b->first = start; b->first < stop; b->first += ISF_BLOCK) {
        b->n_rows = stop - b->first < ISF_BLOCK ? stop - b->first : ISF_BLOCK;
        if (x->indptr) STAGE(rank_sparse)(f, x, b);
        else rank_dense(f, x, b);
        sum_trees(f, STAGE(make_sets)(f, b), b);
        STAGE(write_scores)(b, typical, out + (b->first - start));
    }
    free(memory);
    return 0;
}
