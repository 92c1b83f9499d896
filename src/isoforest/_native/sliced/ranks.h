/* Step 1: from a block of rows to the bit planes of their ranks. */

static int exact_rank(const isf_axis *a, double value) {
    int at = 0;
    if (value != value) return 1 << a->n_bits;
    for (int n = a->n_cuts; n > 1; n -= n / 2) at += value >= a->cuts[at + n / 2] ? n / 2 : 0;
    return at + (value >= a->cuts[at]);
}

/* Keys of dense columns. Takes a few rows at a time, so that each cache line is read once. */
TARGET ISF_INLINE void read_columns(const isf_axis *axes, int n_axes, const isf_matrix *x, block *b,
                                    int64_t stride, int is_float32) {
    const char *rows = x->data + b->first * stride;
    const int64_t whole = b->n_rows - b->n_rows % STRIP;
    for (int64_t first = 0; first < whole; first += STRIP)
        for (int i = 0; i < n_axes; i++) {
            const char *cell = rows + first * stride + axes[i].feature * x->column_stride;
            const double centre = axes[i].centre, scale = axes[i].scale;
            float *key = b->key[i] + first;
            for (int r = 0; r < STRIP; r++)
                key[r] = isf_key(isf_load(cell + r * stride, is_float32), centre, scale);
        }
    for (int i = 0; i < n_axes; i++)
        for (int64_t r = whole; r < b->n_rows; r++)
            b->key[i][r] =
                isf_key(isf_cell(x, b->first + r, axes[i].feature), axes[i].centre, axes[i].scale);
}

TARGET ISF_NOINLINE void STAGE(read_keys)(const isf_axis *axes, int n_axes, const isf_matrix *x,
                                          block *b) {
    /* Each call is compiled for its own constants. */
    if (x->is_float32 && x->row_stride == 4) read_columns(axes, n_axes, x, b, 4, 1);
    else if (x->is_float32) read_columns(axes, n_axes, x, b, x->row_stride, 1);
    else if (x->row_stride == 8) read_columns(axes, n_axes, x, b, 8, 0);
    else read_columns(axes, n_axes, x, b, x->row_stride, 0);
}

/* Keys of projections: isf_value, turned so that the loop over rows is the inner one. */
TARGET ISF_NOINLINE void STAGE(project_keys)(const isf_features *f, const isf_axis *a,
                                             const isf_matrix *matrix, const block *b, float *key) {
    const isf_matrix x = *matrix;
    const int64_t first = (a->feature - f->n_columns) * f->n_terms, n = b->n_rows;
    double cell[ISF_BLOCK], sum[ISF_BLOCK] = {0};
    for (int64_t t = first; t < first + f->n_terms; t++) {
        for (int64_t r = 0; r < n; r++) cell[r] = isf_cell(&x, b->first + r, f->column[t]);
        for (int64_t r = 0; r < n; r++) sum[r] += isf_term(cell[r], f->centre[t], f->weight[t]);
    }
    for (int64_t r = 0; r < n; r++) key[r] = isf_key(sum[r], a->centre, a->scale);
}

/* The cells of a later tile, to fetch a little at a time while this one is ranked. */
typedef struct {
    const char *next;
    int64_t n_runs, run_bytes, stride; /* runs of adjacent bytes, `stride` apart */
} preview;

static preview preview_of(const isf_sliced *f, const isf_matrix *x, int64_t first, int64_t axis) {
    preview p = {NULL, 0, 0, 0};
    const int64_t last = (axis + TILE < f->n_axes ? axis + TILE : f->n_axes) - 1;
    const int64_t from = f->axes[axis].feature, to = f->axes[last].feature;
    if (first >= x->n_rows || to >= x->n_columns || to - from > 8 * TILE) return p;
    const int64_t n_rows = x->n_rows - first < ISF_BLOCK ? x->n_rows - first : ISF_BLOCK;
    /* Columns that run down memory need no help: the processor sees them coming. */
    if (x->column_stride == 4 || x->column_stride == 8) {
        p.next = x->data + first * x->row_stride + from * x->column_stride;
        p.n_runs = n_rows, p.run_bytes = (to - from) * x->column_stride, p.stride = x->row_stride;
    }
    return p;
}

ISF_INLINE void fetch(preview *p, int64_t n_runs) {
    for (; n_runs > 0 && p->n_runs > 0; n_runs--, p->n_runs--, p->next += p->stride) {
        for (int64_t at = 0; at < p->run_bytes; at += 64) ISF_PREFETCH(p->next + at);
        ISF_PREFETCH(p->next + p->run_bytes);
    }
}

TARGET ISF_NOINLINE void STAGE(rank_keys)(const isf_sliced *f, const isf_axis *a,
                                          const isf_matrix *x, block *b, float *key, preview *p,
                                          int64_t runs_per_strip) {
    const float *reached = a->pivots + ((size_t)1 << a->n_bits);
    const int rank_mask = (1 << a->n_bits) - 1;
    for (int64_t r = b->n_rows; r % STRIP; r++) key[r] = key[0];
    for (int64_t first = 0; first < b->n_rows; first += STRIP) {
        fetch(p, runs_per_strip);
        if (!rank_strip(a, key + first, b->rank + first)) continue;
        for (int64_t r = first; r < first + STRIP && r < b->n_rows; r++)
            if (key[r] == reached[b->rank[r] & rank_mask])
                b->rank[r] =
                    (uint16_t)exact_rank(a, isf_value(&f->features, x, b->first + r, a->feature));
    }
}

TARGET ISF_NOINLINE void STAGE(slice_ranks)(const isf_axis *a, block *b) {
    for (int bit = 0; bit <= a->n_bits; bit += 8) {
        bytes digit;
        for (int r = 0; r < ISF_BLOCK; r++) digit.byte[r] = (uint8_t)(b->rank[r] >> bit);
        transpose(&digit);
        /* All eight, which is quicker than counting: the next axis overwrites the spare ones. */
        UNROLL for (int i = 0; i < 8; i++)
            for (int w = 0; w < WORDS; w++)
                b->planes[a->first_plane + bit + i].w[w] = digit.plane[i].w[w];
    }
}

TARGET static void rank_dense(const isf_sliced *f, const isf_matrix *x, block *b) {
    for (int64_t axis = 0; axis < f->n_axes; axis += TILE) {
        const isf_axis *tile = f->axes + axis;
        const int n = (int)(f->n_axes - axis < TILE ? f->n_axes - axis : TILE);
        preview p = axis + n < f->n_axes ? preview_of(f, x, b->first, axis + n)
                                         : preview_of(f, x, b->first + ISF_BLOCK, 0);
        int n_columns = 0;
        while (n_columns < n && tile[n_columns].feature < x->n_columns) n_columns++;
        STAGE(read_keys)(tile, n_columns, x, b);
        for (int i = 0; i < n; i++) {
            if (i >= n_columns) STAGE(project_keys)(&f->features, tile + i, x, b, b->key[i]);
            STAGE(rank_keys)(f, tile + i, x, b, b->key[i], &p, (STRIP + n - 1) / n);
            STAGE(slice_ranks)(tile + i, b);
        }
    }
}

/* Starts every row at the rank of zero, and corrects the bits of the stored values alone. */
TARGET ISF_NOINLINE void STAGE(rank_sparse)(const isf_sliced *f, const isf_matrix *matrix,
                                            block *b) {
    const isf_matrix x = *matrix;
    preview nothing = {NULL, 0, 0, 0};
    for (const isf_axis *a = f->axes; a < f->axes + f->n_axes; a++) {
        if (a->feature >= x.n_columns) {
            STAGE(project_keys)(&f->features, a, &x, b, b->key[0]);
            STAGE(rank_keys)(f, a, &x, b, b->key[0], &nothing, 0);
            STAGE(slice_ranks)(a, b);
            continue;
        }
        for (int bit = 0; bit <= a->n_bits; bit++)
            fill(b->planes + a->first_plane + bit, a->zero_rank >> bit & 1);
    }
    for (int64_t r = 0; r < b->n_rows; r++) {
        const int64_t stop = isf_index(&x, x.indptr, b->first + r + 1);
        for (int64_t i = isf_index(&x, x.indptr, b->first + r); i < stop; i++) {
            const int32_t axis = f->axis_of_column[isf_index(&x, x.indices, i)];
            if (!axis) continue;
            const isf_axis *a = f->axes + axis - 1;
            const int changed = exact_rank(a, isf_stored(&x, i)) ^ a->zero_rank;
            uint8_t *byte = (uint8_t *)(b->planes + a->first_plane) + r % ISF_SET_BYTES;
            for (int bit = 0; bit <= a->n_bits; bit++)
                byte[bit * ISF_SET_BYTES] ^= (uint8_t)((changed >> bit & 1) << r / ISF_SET_BYTES);
        }
    }
}
