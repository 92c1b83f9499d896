/* Reading a feature's value from the caller's matrix, in place. */
#ifndef ISOFOREST_MATRIX_H
#define ISOFOREST_MATRIX_H

#include <float.h>
#include <stddef.h>
#include <string.h>

#include "cpu.h"

/* A dense matrix in any layout, or a CSR matrix whose rows hold sorted, distinct columns. */
typedef struct {
    const char *data;                  /* dense: the first cell; CSR: the stored values */
    int64_t n_rows, n_columns;
    int64_t row_stride, column_stride; /* dense only, in bytes; may be negative */
    int is_float32;                    /* otherwise float64 */
    const void *indptr, *indices;      /* NULL when dense */
    int has_int64_indices;             /* otherwise int32 */
} isf_matrix;

/* What a tree can split on: feature f is column f, or else projection f - n_columns. */
typedef struct {
    int64_t n_columns, n_terms;    /* every projection is a sum of n_terms terms */
    const int32_t *column;         /* [n_projections][n_terms] */
    const double *centre, *weight; /* likewise: a term is (x[column] - centre) * weight */
} isf_features;

/* A matrix whose one row is `row`. */
ISF_INLINE isf_matrix isf_single_row(const double *row, int64_t n_columns) {
    const isf_matrix x = {(const char *)row, 1, n_columns, 0, sizeof(double), 0, NULL, NULL, 0};
    return x;
}

/* Through memcpy, because NumPy arrays need not be aligned. */
ISF_INLINE double isf_load(const char *address, int is_float32) {
    float narrow;
    double wide;
    if (is_float32) {
        memcpy(&narrow, address, sizeof narrow);
        return narrow;
    }
    memcpy(&wide, address, sizeof wide);
    return wide;
}

/* Entry i of `indptr` or `indices`. */
ISF_INLINE int64_t isf_index(const isf_matrix *x, const void *array, int64_t i) {
    return x->has_int64_indices ? ((const int64_t *)array)[i] : ((const int32_t *)array)[i];
}

/* Stored value i of a CSR matrix. */
ISF_INLINE double isf_stored(const isf_matrix *x, int64_t i) {
    return isf_load(x->data + i * (x->is_float32 ? 4 : 8), x->is_float32);
}

static inline double isf_sparse_cell(const isf_matrix *x, int64_t row, int64_t column) {
    int64_t at = isf_index(x, x->indptr, row), n = isf_index(x, x->indptr, row + 1) - at;
    if (n == 0) return 0.0;
    for (; n > 1; n -= n / 2) at += isf_index(x, x->indices, at + n / 2) <= column ? n / 2 : 0;
    return isf_index(x, x->indices, at) == column ? isf_stored(x, at) : 0.0;
}

ISF_INLINE double isf_cell(const isf_matrix *x, int64_t row, int64_t column) {
    if (x->indptr) return isf_sparse_cell(x, row, column);
    return isf_load(x->data + row * x->row_stride + column * x->column_stride, x->is_float32);
}

/* Keeps NaN. */
ISF_INLINE double isf_clamp(double value, double limit) {
    value = limit < value ? limit : value;
    return -limit > value ? -limit : value;
}

/* Bounded, so that two huge terms of opposite sign cannot add up to NaN. */
ISF_INLINE double isf_term(double value, double centre, double weight) {
    return isf_clamp((isf_clamp(value, DBL_MAX) - centre) * weight, 1e300);
}

ISF_INLINE double isf_value(const isf_features *f, const isf_matrix *x, int64_t row,
                            int64_t feature) {
    if (feature < f->n_columns) return isf_cell(x, row, feature);
    const int64_t first = (feature - f->n_columns) * f->n_terms;
    double sum = 0.0;
    for (int64_t t = first; t < first + f->n_terms; t++)
        sum += isf_term(isf_cell(x, row, f->column[t]), f->centre[t], f->weight[t]);
    return sum;
}

#endif
