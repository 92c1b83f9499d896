/* The top of the search, and the palettes, on 64-bit Arm. Every such processor has NEON. */
#include <arm_neon.h>

typedef int8x16_t vector;
#define ALL(byte) vdupq_n_s8((int8_t)(byte))
#define AND vandq_s8
#define OR vorrq_s8
#define XOR veorq_s8
#define UNLESS(a, b) vbicq_s8(b, a)
#define ADD vaddq_s8
#define SUBTRACT vsubq_s8
#define SAME(a, b) vreinterpretq_s8_u8(vceqq_s8(a, b))
#define ABOVE(a, b) vreinterpretq_s8_u8(vcgtq_s8(a, b))
#define LOOK_UP(table, at) vqtbl1q_s8(table, vreinterpretq_u8_s8(AND(at, ALL(0x8f))))
#define PAIRS vreinterpretq_u16_s8
#define ADD_PAIRS(a, b) vreinterpretq_s8_u16(vaddq_u16(PAIRS(a), PAIRS(b)))
#define ODD_BYTES(pairs) vreinterpretq_s8_u16(vshrq_n_u16(PAIRS(pairs), 8))

ISF_INLINE vector table_of(const void *sixteen_bytes) { return vld1q_s8(sixteen_bytes); }

#include "digits.h"

ISF_INLINE search start_search(const float *key) {
    vector v[4];
    UNROLL for (int i = 0; i < 4; i++)
        v[i] = vreinterpretq_s8_f32(vaddq_f32(vld1q_f32(key + 4 * i), vdupq_n_f32(0)));
    const vector odd[2] = {vuzp2q_s8(v[0], v[1]), vuzp2q_s8(v[2], v[3])};
    const vector middle = vuzp2q_s8(vuzp1q_s8(v[0], v[1]), vuzp1q_s8(v[2], v[3]));
    return search_of(vuzp1q_s8(odd[0], odd[1]), middle, vuzp2q_s8(odd[0], odd[1]));
}

/* As rank_strip, but down the top `n_levels` only. */
ISF_INLINE uint64_t search_top(const isf_axis *a, int n_levels, const float *key, uint8_t *rank) {
    const vector flag = ALL(1 << n_levels);
    uint64_t in_doubt = 0;
    for (int first = 0; first < STRIP; first += 32) {
        search s[2] = {start_search(key + first), start_search(key + first + 16)};
        UNROLL for (int level = 0; level < ISF_DIGIT_LEVELS; level++) {
            if (level >= n_levels) break;
            UNROLL for (int i = 0; i < 2; i++) descend(a->pivot_digits, level, s + i);
        }
        UNROLL for (int i = 0; i < 2; i++) {
            const vector ranks = XOR(UNLESS(s[i].is_nan, s[i].at), flag);
            const vector doubts = UNLESS(s[i].is_nan, s[i].in_doubt);
            vst1q_s8((int8_t *)rank + first + 16 * i, ranks);
            if (!vminvq_s8(doubts)) continue;
            int8_t doubt[16];
            vst1q_s8(doubt, doubts);
            for (int r = 0; r < 16; r++)
                in_doubt |= (uint64_t)(doubt[r] & 1) << (first + 16 * i + r);
        }
    }
    return in_doubt;
}
