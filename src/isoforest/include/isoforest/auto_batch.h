/* AutoDetector over many rows, compiled for each instruction set. */
#ifndef ISOFOREST_AUTO_BATCH_H
#define ISOFOREST_AUTO_BATCH_H

#include "auto_explain.h"
#include "matrix.h"

#if ISF_X86
#include <immintrin.h>
#endif

typedef enum {
    ISF_AUTO_SCORE,     /* one number a row */
    ISF_AUTO_EXPLAIN,   /* n_features numbers a row */
    ISF_AUTO_GROUP,     /* one number a row: its group, or -1 */
    ISF_AUTO_ISOLATION  /* one number a row: its points for that */
} isf_auto_task;

enum {
    ISF_AUTO_FEWEST = 20, /* fewer rows than this are quicker one by one than in a block */
    ISF_AUTO_WORD = 8     /* levels whose gaps one instruction adds up; zeros fill the last word */
};

/* What to do for which rows. */
typedef struct {
    const isf_auto *model;
    const uint8_t *anchor_levels; /* (words, SET_SIZE, n_sets, WORD); NULL if the step is 1 */
    const isf_matrix *x;
    int64_t start, stop;
    isf_auto_task task;
    char *work; /* isf_auto_work_size bytes */
    double *out;
} isf_auto_job;

/* Room for n rows side by side. */
typedef struct {
    float *values;
    uint8_t *levels; /* with whole words of columns */
    uint8_t *words;  /* the same, as (words, n, WORD) */
    double *row;     /* for one row only, as is ... */
    int16_t *grid;   /* ... this */
} isf_auto_room;

ISF_INLINE size_t isf_auto_words(size_t d) { return (d + ISF_AUTO_WORD - 1) / ISF_AUTO_WORD; }

static inline size_t isf_auto_work_size(size_t d, int64_t n_rows) {
    const size_t n = n_rows < ISF_AUTO_FEWEST ? 1 : ISF_AUTO_BLOCK;
    const size_t each = n * (sizeof(float) + 2) + sizeof(double) + sizeof(int16_t);
    return isf_auto_words(d) * ISF_AUTO_WORD * each + 64;
}

ISF_INLINE isf_auto_room isf_auto_make_room(char *work, size_t d, size_t n) {
    const size_t width = isf_auto_words(d) * ISF_AUTO_WORD;
    isf_auto_room room;
    room.values = (float *)(work + -(uintptr_t)work % 64); /* no vector spans two cache lines */
    room.levels = (uint8_t *)(room.values + width * n);
    room.words = room.levels + width * n;
    room.row = (double *)(room.words + width * n);
    room.grid = (int16_t *)(room.row + width);
    memset(room.levels + d * n, 0, (width - d) * n);
    return room;
}

/* isf_auto_sum_of_nearest from bytes, for a row whose words are `stride` bytes apart. */
typedef double isf_auto_byte_kernel(const isf_auto_job *job, const uint8_t *row, size_t stride);

#if ISF_X86
ISF_TARGET_AVX2 static double isf_auto_nearest_u8_avx2(const isf_auto_job *job, const uint8_t *row,
                                                       size_t stride) {
    enum { N = 8 }; /* vectors of four anchors: one member of 32 sets, two of 16 or four of 8 */
    const size_t n_words = isf_auto_words(job->model->n_features);
    const size_t n_vectors = job->model->n_sets * ISF_AUTO_SET_SIZE / 4;
    __m256i least[N], sums[N], word;
    int64_t bits, lanes[4];
    for (int k = 0; k < N; k++) least[k] = _mm256_set1_epi64x(INT32_MAX);
    for (size_t first = 0; first < n_vectors; first += N) {
        const __m256i *anchors = (const __m256i *)job->anchor_levels + first;
        memcpy(&bits, row, sizeof bits), word = _mm256_set1_epi64x(bits);
        for (int k = 0; k < N; k++) sums[k] = _mm256_sad_epu8(word, anchors[k]);
        for (size_t w = 1; w < n_words; w++) {
            anchors += n_vectors;
            memcpy(&bits, row + w * stride, sizeof bits), word = _mm256_set1_epi64x(bits);
            for (int k = 0; k < N; k++)
                sums[k] = _mm256_add_epi64(sums[k], _mm256_sad_epu8(word, anchors[k]));
        }
        for (int k = 0; k < N; k++) least[k] = _mm256_min_epi32(least[k], sums[k]);
    }
    /* Fold the vectors in halves: those that hold the same sets to the least, then to the sum. */
    for (size_t half = N / 2; half > 0; half /= 2)
        for (size_t k = 0; k < half; k++)
            least[k] = 4 * half >= job->model->n_sets ? _mm256_min_epi32(least[k], least[half + k])
                                                      : _mm256_add_epi64(least[k], least[half + k]);
    _mm256_storeu_si256((__m256i *)lanes, least[0]);
    return (double)((lanes[0] + lanes[1] + lanes[2] + lanes[3]) * ISF_AUTO_LEVEL);
}
#else
#define isf_auto_nearest_u8_avx2 NULL
#endif

/* isf_auto_prepare for the `count` rows from `first`, padded to a block. */
ISF_INLINE void isf_auto_prepare_block(const isf_auto_job *job, int64_t first, int64_t count,
                                       isf_auto_room room) {
    enum { N = ISF_AUTO_BLOCK, WORD = ISF_AUTO_WORD };
    const isf_matrix *x = job->x;
    const size_t d = job->model->n_features;
    const int64_t step = x->row_stride;
    double column[N] = {0};
    for (size_t j = 0; j < d; j++) {
        const char *cell = x->data + first * step + (int64_t)j * x->column_stride;
        if (x->indptr)
            for (int64_t r = 0; r < count; r++) column[r] = isf_sparse_cell(x, first + r, j);
        else if (x->is_float32)
            for (int64_t r = 0; r < count; r++) column[r] = isf_load(cell + r * step, 1);
        else if (count == N) /* four to a turn is quicker */
            for (int64_t r = 0; r < N; r += 4)
                for (int k = 0; k < 4; k++) column[r + k] = isf_load(cell + (r + k) * step, 0);
        else
            for (int64_t r = 0; r < count; r++) column[r] = isf_load(cell + r * step, 0);
        isf_auto_squash(column, job->model->centre + j, job->model->spread + j,
                        job->model->skew + j, 0, N, room.values + j * N);
    }
    for (size_t i = 0; i < d * N; i++) room.levels[i] = isf_auto_level(room.values[i]);
    for (size_t first_byte = 0; first_byte < d * N; first_byte += WORD * N) {
        uint8_t words[N * WORD];
        for (size_t r = 0; r < N; r++)
            for (size_t k = 0; k < WORD; k++)
                words[r * WORD + k] = room.levels[first_byte + k * N + r];
        memcpy(room.words + first_byte, words, sizeof words);
    }
}

/* Asks for a row that is read later, since a block is read across the order of its memory. */
ISF_INLINE void isf_auto_prefetch(const isf_matrix *x, int64_t row) {
    if (x->indptr || row >= x->n_rows || x->column_stride > (int64_t)sizeof(double)) return;
    for (int64_t at = 0; at < x->n_columns * x->column_stride; at += 64)
        ISF_PREFETCH(x->data + row * x->row_stride + at);
}

/* Does any task but EXPLAIN for n prepared rows, of which `count` are those from `first`. */
ISF_INLINE void isf_auto_finish(const isf_auto_job *job, isf_auto_byte_kernel *from_bytes,
                                isf_auto_room room, int64_t first, int64_t count, size_t n) {
    const isf_auto *model = job->model;
    double isolation[ISF_AUTO_BLOCK], scores[ISF_AUTO_BLOCK], *out = job->out + first;
    if (job->task == ISF_AUTO_GROUP) {
        int groups[ISF_AUTO_BLOCK];
        isf_auto_groups(model, room.values, n, groups);
        for (int64_t r = 0; r < count; r++) out[r] = groups[r];
        return;
    }
    int32_t rarities[ISF_AUTO_BLOCK];
    isf_auto_rarities(model, room.levels, n, rarities);
    for (size_t r = (size_t)count; r < n; r++) isolation[r] = 0.0;
    for (int64_t r = 0; r < count; r++) {
        isf_auto_prefetch(job->x, first + (int64_t)n + r);
        if (from_bytes && job->anchor_levels) {
            const uint8_t *words = n == 1 ? room.levels : room.words + r * ISF_AUTO_WORD;
            isolation[r] = from_bytes(job, words, n * ISF_AUTO_WORD);
        } else {
            uint32_t distances[ISF_AUTO_MOST_ANCHORS];
            isf_auto_on_grid(model, room.values + r, n, room.grid);
            isf_auto_distances(model, room.grid, distances);
            isolation[r] = isf_auto_sum_of_nearest(model, distances);
        }
    }
    for (size_t r = 0; r < n; r++)
        isolation[r] = isf_auto_isolation_points(model, isolation[r], rarities[r]);
    if (job->task == ISF_AUTO_SCORE) isf_auto_combine(model, room.values, isolation, n, scores);
    memcpy(out, job->task == ISF_AUTO_SCORE ? scores : isolation, (size_t)count * sizeof *out);
}

ISF_INLINE void isf_auto_run(const isf_auto_job *job, isf_auto_byte_kernel *from_bytes) {
    enum { N = ISF_AUTO_BLOCK };
    const size_t d = job->model->n_features;
    int64_t i = job->start;
    for (; job->task != ISF_AUTO_EXPLAIN && job->stop - i >= ISF_AUTO_FEWEST; i += N) {
        const int64_t count = job->stop - i < N ? job->stop - i : N;
        const isf_auto_room block = isf_auto_make_room(job->work, d, N);
        isf_auto_prepare_block(job, i, count, block);
        isf_auto_finish(job, from_bytes, block, i, count, N);
    }
    const isf_auto_room one = isf_auto_make_room(job->work, d, 1);
    for (; i < job->stop; i++) {
        for (size_t j = 0; j < d; j++) one.row[j] = isf_cell(job->x, i, (int64_t)j);
        isf_auto_prepare(job->model, one.row, one.values, one.levels);
        if (job->task == ISF_AUTO_EXPLAIN)
            isf_auto_explain(job->model, one.values, one.levels, one.grid, one.row,
                             job->out + i * d);
        else
            isf_auto_finish(job, from_bytes, one, i, 1, 1);
    }
}

static void isf_auto_run_portable(const isf_auto_job *job) { isf_auto_run(job, NULL); }

ISF_TARGET_AVX2 static void isf_auto_run_avx2(const isf_auto_job *job) {
    isf_auto_run(job, isf_auto_nearest_u8_avx2);
}

ISF_TARGET_AVX512 static void isf_auto_run_avx512(const isf_auto_job *job) {
    isf_auto_run(job, isf_auto_nearest_u8_avx2);
}

/* Indexed by isf_level. */
static void (*const isf_auto_kernels[])(const isf_auto_job *) = {
    isf_auto_run_portable, isf_auto_run_avx2, isf_auto_run_avx512};

#endif
