/* Stands in for the compiler's header: x86 vector instructions as plain C, from SIMDe. */
#pragma once
#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

typedef simde__mmask16 __mmask16;
typedef simde__mmask32 __mmask32;
typedef simde__mmask64 __mmask64;

/* SIMDe 0.7 misspells this one, and lacks those below. */
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16

static inline __mmask32 _mm512_cmpeq_epi16_mask(__m512i a, __m512i b) {
    const simde__m512i_private x = simde__m512i_to_private(a), y = simde__m512i_to_private(b);
    __mmask32 equal = 0;
    for (int i = 0; i < 32; i++) equal |= (__mmask32)(x.i16[i] == y.i16[i]) << i;
    return equal;
}

static inline __mmask16 _mm512_testn_epi32_mask(__m512i a, __m512i b) {
    return (__mmask16)~_mm512_test_epi32_mask(a, b);
}

static inline __mmask16 _mm512_fpclass_ps_mask(__m512 a, int classes) {
    __mmask16 found = 0;
    for (int i = 0; i < 16; i++) {
        const float x = simde__m512_to_private(a).f32[i];
        const int its = isnan(x) ? 0x01 : x == INFINITY ? 0x08 : x == -INFINITY ? 0x10 : 0;
        found |= (__mmask16)(!!(its & classes) << i);
    }
    return found;
}

#undef _mm512_shuffle_i64x2
static inline __m512i _mm512_shuffle_i64x2(__m512i a, __m512i b, int picks) {
    simde__m512i_private out;
    for (int i = 0; i < 4; i++)
        out.m128i[i] = simde__m512i_to_private(i < 2 ? a : b).m128i[picks >> 2 * i & 3];
    return simde__m512i_from_private(out);
}

static inline __m512i _mm512_shldi_epi32(__m512i a, __m512i b, unsigned n) {
    return _mm512_or_si512(_mm512_slli_epi32(a, n), _mm512_srli_epi32(b, 32 - n));
}

static inline __m512i _mm512_cvtepu32_epi64(__m256i a) {
    simde__m512i_private out;
    for (int i = 0; i < 8; i++) out.u64[i] = simde__m256i_to_private(a).u32[i];
    return simde__m512i_from_private(out);
}

static inline __m512 _mm512_i32gather_ps(__m512i at, const void *table, int scale) {
    simde__m512_private out;
    for (int i = 0; i < 16; i++) {
        const char *place = (const char *)table + scale * simde__m512i_to_private(at).i32[i];
        out.f32[i] = *(const float *)place;
    }
    return simde__m512_from_private(out);
}
