/* Step 4: walks the rows that go on below the sliced tops of a group of trees.
 *
 * A walker is a row in a tree: its node times 2^32, plus the row. Lists of them are made with no
 * branch, by writing each and counting only some.
 */

TARGET ISF_INLINE int64_t list_walkers(const isf_sliced *f, int64_t first_tree, block *b) {
    const int64_t n_rows = b->n_rows;
    int64_t n = 0;
    for (int t = 0; t < ISF_TREE_GROUP; t++) {
        const uint32_t *rest = f->rest + f->first_split[first_tree + t] + first_tree + t;
        for (int64_t row = 0; row < n_rows; row += 8) {
            uint64_t node[8]; /* loaded first, or each would wait for the store before it */
            UNROLL for (int i = 0; i < 8; i++) node[i] = rest[leaf_of(b, t, row + i, 2)];
            UNROLL for (int i = 0; i < 8; i++) {
                b->walkers[n] = node[i] << 32 | (uint64_t)(row + i);
                n += node[i] != 0;
            }
        }
        while (n && (uint32_t)b->walkers[n - 1] >= n_rows) n--;
    }
    return n;
}

/* Takes all the walkers a step at a time, so that their cache misses overlap. */
TARGET ISF_INLINE void walk_down(const isf_walk *w, const isf_matrix *matrix, block *b, int64_t n,
                                 int is_plain) {
    const isf_walk walk = *w;
    isf_matrix x = *matrix;
    if (is_plain) x.indptr = NULL; /* so that the compiler knows */
    while (n) {
        for (int64_t i = 0; i < n; i++) {
            const isf_step *step = walk.steps + (b->walkers[i] >> 32);
            const int64_t row = (uint32_t)b->walkers[i], feature = walk.axis[step->slot / 2];
            const double value = is_plain ? isf_cell(&x, b->first + row, feature)
                                          : isf_value(&walk.features, &x, b->first + row, feature);
            const uint64_t child = isf_child(step, isf_place(value, step->slot % 2));
            b->walkers[i] = child << 32 | (uint64_t)row;
            ISF_PREFETCH(walk.steps + child);
        }
        for (int64_t i = 0; i < n; i++) {
            const uint64_t node = b->walkers[i] >> 32;
            const int64_t arrived = -(int64_t)(walk.steps[node].left == node);
            b->goes_on[i] = !arrived;
            b->sum[(uint32_t)b->walkers[i]] += walk.value[node & arrived] & arrived;
        }
        const int64_t n_before = n;
        n = 0;
        for (int64_t i = 0; i < n_before; i++) {
            const int goes_on = b->goes_on[i];
            b->walkers[n] = b->walkers[i];
            n += goes_on;
        }
    }
}

TARGET ISF_NOINLINE void STAGE(walk_rest)(const isf_sliced *f, int64_t first_tree,
                                          const isf_matrix *x, block *b) {
    const isf_walk *w = f->walk;
    const int64_t n = list_walkers(f, first_tree, b);
    if (x->indptr || w->axis[w->n_axes - 1] >= x->n_columns) walk_down(w, x, b, n, 0);
    else walk_down(w, x, b, n, 1);
}
