/* Steps that the kernels for AVX2 and AVX-512 share. */
#include <immintrin.h>

#define HAS_READ_FOUR

/* A 4 x 4 transpose in each half of four vectors. */
TARGET ISF_INLINE void transpose_fours(__m256 *v) {
    const __m256 low_01 = _mm256_unpacklo_ps(v[0], v[1]), high_01 = _mm256_unpackhi_ps(v[0], v[1]);
    const __m256 low_23 = _mm256_unpacklo_ps(v[2], v[3]), high_23 = _mm256_unpackhi_ps(v[2], v[3]);
    v[0] = _mm256_shuffle_ps(low_01, low_23, 0x44);
    v[1] = _mm256_shuffle_ps(low_01, low_23, 0xee);
    v[2] = _mm256_shuffle_ps(high_01, high_23, 0x44);
    v[3] = _mm256_shuffle_ps(high_01, high_23, 0xee);
}

/* isf_key of four adjacent cells. */
TARGET ISF_INLINE __m128 four_keys(const char *cells, int is_float32, __m256d centre,
                                   __m256d scale) {
    const __m256d values = is_float32 ? _mm256_cvtps_pd(_mm_loadu_ps((const float *)cells))
                                      : _mm256_loadu_pd((const double *)cells);
    return _mm256_cvtpd_ps(_mm256_mul_pd(_mm256_sub_pd(values, centre), scale));
}

/* A band's keys for four axes whose cells are adjacent in each row. */
TARGET ISF_INLINE void read_four(const isf_axis *a, const char *cells, int64_t stride,
                                 int is_float32, strip_keys *keys, int at) {
    const __m256d centre = _mm256_setr_pd(a[0].centre, a[1].centre, a[2].centre, a[3].centre);
    const __m256d scale = _mm256_setr_pd(a[0].scale, a[1].scale, a[2].scale, a[3].scale);
    UNROLL for (int r = at; r < at + BAND; r += 8, cells += 8 * stride) {
        __m256 v[4];
        UNROLL for (int i = 0; i < 4; i++)
            v[i] = _mm256_set_m128(four_keys(cells + (i + 4) * stride, is_float32, centre, scale),
                                      four_keys(cells + i * stride, is_float32, centre, scale));
        if (BAND * stride <= 16384) /* the next band fits the nearest cache beside this one */
            UNROLL for (int i = BAND; i < BAND + 8; i++) ISF_PREFETCH_L1(cells + i * stride);
        transpose_fours(v);
        UNROLL for (int i = 0; i < 4; i++) _mm256_storeu_ps(keys[i] + r, v[i]);
    }
}
