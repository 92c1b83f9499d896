/* Step 1: from a block of rows to the bit planes of their ranks. */

#define MODEST 1e100 /* a term made of numbers up to this needs no clamp */

static int exact_rank(const isf_axis *a, double value) {
    int at = 0;
    if (value != value) return 1 << a->n_bits;
    for (int n = a->n_cuts; n > 1; n -= n / 2) at += value >= a->cuts[at + n / 2] ? n / 2 : 0;
    return at + (value >= a->cuts[at]);
}

/* Keys of `n` rows of a strip, from its row `at`, on axes that are columns of a dense matrix. */
TARGET ISF_INLINE void read_rows(const isf_axis *axes, int64_t n_axes, const char *rows,
                                 int64_t stride, int64_t column_stride, int is_float32,
                                 strip_keys *keys, int at, int n) {
    for (int64_t i = 0; i < n_axes; i++) {
        const char *cell = rows + at * stride + axes[i].feature * column_stride;
        const double centre = axes[i].centre, scale = axes[i].scale;
#ifdef HAS_READ_FOUR
        if (n == BAND && column_stride == (is_float32 ? 4 : 8) && i + 3 < n_axes &&
            axes[i + 3].feature == axes[i].feature + 3) {
            read_four(axes + i, cell, stride, is_float32, keys + i, at);
            i += 3;
            continue;
        }
#endif
        if (n == STRIP && i + 8 < n_axes) /* a column that runs down memory */
            UNROLL for (int byte = 0; byte < STRIP * stride; byte += 64)
                ISF_PREFETCH(rows + axes[i + 8].feature * column_stride + byte);
        for (int r = 0; r < n; r++)
            keys[i][at + r] = isf_key(isf_load(cell + r * stride, is_float32), centre, scale);
    }
}

TARGET ISF_INLINE void read_strip(const isf_axis *axes, int64_t n_axes, const isf_matrix *x,
                                  int64_t first, strip_keys *keys, int is_float32) {
    const int64_t size = is_float32 ? 4 : 8, stride = x->row_stride, across = x->column_stride;
    const char *rows = x->data + first * stride;
    if (stride == size) read_rows(axes, n_axes, rows, size, across, is_float32, keys, 0, STRIP);
    else
        ROLLED for (int at = 0; at < STRIP; at += BAND)
            read_rows(axes, n_axes, rows, stride, across, is_float32, keys, at, BAND);
}

TARGET ISF_NOINLINE void STAGE(read_keys)(const isf_axis *axes, int64_t n_axes, const isf_matrix *x,
                                          int64_t first, int64_t n_rows, strip_keys *keys) {
    if (n_rows < STRIP) /* its first row fills the strip */
        for (int64_t i = 0; i < n_axes; i++)
            for (int r = 0; r < STRIP; r++) {
                const double cell = isf_cell(x, first + (r < n_rows ? r : 0), axes[i].feature);
                keys[i][r] = isf_key(cell, axes[i].centre, axes[i].scale);
            }
    /* Each call is compiled for its own constants. */
    else if (x->is_float32) read_strip(axes, n_axes, x, first, keys, 1);
    else read_strip(axes, n_axes, x, first, keys, 0);
}

/* Reads a column of a strip. Several projections will want it. */
TARGET ISF_NOINLINE void STAGE(hold_column)(const isf_matrix *matrix, int64_t first, int64_t n_rows,
                                            int64_t column, held_column *held) {
    const isf_matrix x = *matrix;
    uint64_t room = 0; /* its sign is set by any cell that is not modest */
    if (x.indptr || n_rows < STRIP)
        for (int r = 0; r < STRIP; r++)
            held->cell[r] = isf_cell(&x, first + (r < n_rows ? r : 0), column);
    else
        UNROLL for (int r = 0; r < STRIP; r++) held->cell[r] = isf_cell(&x, first + r, column);
    for (int r = 0; r < STRIP; r++) room |= isf_bits(MODEST) - isf_bits(fabs(held->cell[r]));
    held->first = first, held->column = column, held->is_large = (int64_t)(room >> 63);
}

/* A strip's keys for a projection: isf_value, turned so that the loop over rows is innermost. */
TARGET ISF_NOINLINE void STAGE(project_keys)(const isf_features *f, const isf_axis *a,
                                             const isf_matrix *x, int64_t first, int64_t n_rows,
                                             block *b, float *key) {
    const int64_t start = (a->feature - f->n_columns) * f->n_terms;
    const double key_centre = a->centre, key_scale = a->scale;
    double sum[STRIP];
    for (int64_t t = start; t < start + f->n_terms; t++) {
        held_column *held = b->held + (uint32_t)f->column[t] % HELD_COLUMNS;
        if (held->first != first || held->column != f->column[t])
            STAGE(hold_column)(x, first, n_rows, f->column[t], held);
        const double centre = f->centre[t], weight = f->weight[t], *cell = held->cell;
        if (held->is_large || fabs(centre) > MODEST || fabs(weight) > MODEST)
            for (int r = 0; r < STRIP; r++)
                sum[r] = (t > start ? sum[r] : 0) + isf_term(cell[r], centre, weight);
        else if (t == start)
            for (int r = 0; r < STRIP; r++) sum[r] = (cell[r] - centre) * weight;
        else
            for (int r = 0; r < STRIP; r++) sum[r] += (cell[r] - centre) * weight;
    }
    for (int r = 0; r < STRIP; r++) key[r] = isf_key(sum[r], key_centre, key_scale);
}

/* Ranks a strip's keys from `axis` on. Meanwhile it fetches the next strip, a part for each axis:
 * that axis's column, or a share of the rows unless few of their columns are wanted. */
TARGET ISF_NOINLINE void STAGE(rank_keys)(const isf_sliced *f, int64_t axis, const isf_matrix *x,
                                          int64_t first, int64_t n_rows, block *b) {
    const int64_t size = x->is_float32 ? 4 : 8, at = first - b->first, stride = x->row_stride;
    const int by_columns = stride == size;
    const int by_rows = x->column_stride == size && 0 < stride && stride <= 3 * size * f->n_axes;
    int64_t n_bytes = by_columns ? STRIP * size : by_rows ? STRIP * stride / f->n_axes : 0;
    if (first + 2 * STRIP > x->n_rows) n_bytes = 0;
    for (; axis < f->n_axes; axis++) {
        const isf_axis *a = f->axes + axis;
        const int64_t column = a->feature < x->n_columns ? a->feature : axis % x->n_columns;
        const int64_t part = by_columns ? column * x->column_stride : axis * n_bytes;
        UNROLL_4 for (int64_t byte = 0; byte < n_bytes; byte += 64)
            ISF_PREFETCH(x->data + (first + STRIP) * stride + part + byte);
        uint8_t *low = b->ranks[axis].byte + at, *high = b->ranks[f->n_axes + axis].byte + at;
        uint64_t in_doubt = rank_strip(a, b->keys[axis], low, high);
        for (int64_t r = 0; in_doubt && r < n_rows; r++, in_doubt >>= 1)
            if (in_doubt & 1) {
                const int rank = exact_rank(a, isf_value(&f->features, x, first + r, a->feature));
                low[r] = (uint8_t)rank, high[r] = (uint8_t)(rank >> 8);
            }
    }
}

TARGET ISF_NOINLINE void STAGE(slice_ranks)(const isf_sliced *f, int64_t axis, block *b) {
    for (const isf_axis *a = f->axes + axis; axis < f->n_axes; axis++, a++)
        for (int byte = 0; 8 * byte <= a->n_bits; byte++)
            for (int w = 0; w < WORDS; w++) {
                word v[8];
                const rowset *ranks = b->ranks[byte * f->n_axes + axis].plane;
                UNROLL for (int i = 0; i < 8; i++) v[i] = ranks[i].w[w];
                /* All eight, which is quicker than counting: the next axis overwrites the rest. */
                store_transposed(v, b->planes + a->first_plane + 8 * byte, w);
            }
}

/* How many axes are columns. The rest, after them, are projections. */
static int64_t count_plain(const isf_sliced *f) {
    int64_t n = f->n_axes;
    while (n && f->axes[n - 1].feature >= f->features.n_columns) n--;
    return n;
}

/* Ranks the axes from `start` on. A strip at a time, so that rows are read in their order. */
TARGET static void rank_dense(const isf_sliced *f, int64_t start, const isf_matrix *x, block *b) {
    const int64_t stop = b->first + b->n_rows, n_plain = count_plain(f);
    if (start == f->n_axes) return;
    for (int64_t first = b->first; first < stop; first += STRIP) {
        const int64_t n_rows = stop - first < STRIP ? stop - first : STRIP;
        STAGE(read_keys)(f->axes + start, n_plain - start, x, first, n_rows, b->keys + start);
        for (int64_t axis = n_plain; axis < f->n_axes; axis++)
            STAGE(project_keys)(&f->features, f->axes + axis, x, first, n_rows, b, b->keys[axis]);
        STAGE(rank_keys)(f, start, x, first, n_rows, b);
    }
    STAGE(slice_ranks)(f, start, b);
}

/* Starts every row at the rank of zero, and corrects the bits of the stored values alone. */
TARGET ISF_NOINLINE void STAGE(rank_sparse)(const isf_sliced *f, const isf_matrix *matrix,
                                            block *b) {
    const isf_matrix x = *matrix;
    const int64_t n_plain = count_plain(f);
    for (const isf_axis *a = f->axes; a < f->axes + n_plain; a++)
        for (int bit = 0; bit <= a->n_bits; bit++)
            fill(b->planes + a->first_plane + bit, a->zero_rank >> bit & 1);
    rank_dense(f, n_plain, &x, b); /* the projections */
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
