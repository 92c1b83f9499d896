/* exp2, log and asinh that give the same bits on every platform, which libm's do not.
 *
 * They use only the operations that IEEE 754 defines exactly, in a fixed order, so compile them
 * with -ffp-contract=off. None branches, so loops over them vectorise. Each is good to a few
 * units in the last place.
 */
#ifndef ISOFOREST_EXACT_MATH_H
#define ISOFOREST_EXACT_MATH_H

#include <math.h>
#include <string.h>

#include "cpu.h"

#define ISF_LN2 0.6931471805599453

ISF_INLINE uint64_t isf_bits(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

ISF_INLINE double isf_from_bits(uint64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* 2^x, with x clamped to [-1000, 1000]. Exact at whole numbers. */
ISF_INLINE double isf_exp2(double x) {
    const double rounder = 6755399441055744.0; /* adding 1.5 * 2^52 leaves round(x) in the low bits */
    x = x > -1000.0 ? x : -1000.0;
    x = x < 1000.0 ? x : 1000.0;
    const double shifted = x + rounder, t = (x - (shifted - rounder)) * ISF_LN2;
    const double t2 = t * t, t4 = t2 * t2;
    /* The Taylor series of (e^t - 1 - t) / t^2, in groups that do not wait for each other. */
    const double a = (1.0 / 2 + t * (1.0 / 6)) + t2 * (1.0 / 24 + t * (1.0 / 120));
    const double b = (1.0 / 720 + t * (1.0 / 5040)) + t2 * (1.0 / 40320 + t * (1.0 / 362880));
    const double c = (1.0 / 3628800 + t * (1.0 / 39916800)) +
                     t2 * (1.0 / 479001600 + t * (1.0 / 6227020800.0));
    const double power = isf_from_bits((isf_bits(shifted) + 1023) << 52);
    return (1.0 + (t + t2 * (a + t4 * (b + t4 * c)))) * power;
}

/* The natural logarithm of a finite x of at least 2^-1022. */
ISF_INLINE double isf_log(double x) {
    /* x = m * 2^e with m in [sqrt(1/2), sqrt(2)), and log(m) = 2 atanh((m - 1) / (m + 1)). */
    const uint64_t one = 0x3ff0000000000000, root_half = 0x3fe6a09e667f3bcd;
    const uint64_t moved = isf_bits(x) + (one - root_half);
    const double e = isf_from_bits(moved >> 52 | 0x4330000000000000) - (4503599627370496.0 + 1023);
    const double m = isf_from_bits((moved & 0x000fffffffffffff) + root_half);
    const double s = (m - 1.0) / (m + 1.0), z = s * s, z2 = z * z, z4 = z2 * z2;
    const double a = (2.0 / 3 + z * (2.0 / 5)) + z2 * (2.0 / 7 + z * (2.0 / 9));
    const double b = (2.0 / 11 + z * (2.0 / 13)) + z2 * (2.0 / 15 + z * (2.0 / 17));
    const double c = 2.0 / 19 + z * (2.0 / 21);
    return e * ISF_LN2 + (2.0 * s + s * z * (a + z4 * (b + z4 * c)));
}

/* asinh of a finite x. Near 0 its error is about 1e-16 in absolute, not relative, terms. */
ISF_INLINE double isf_asinh(double x) {
    const double size = fabs(x), small = size < 1e150 ? size : 1e150;
    const double sum = small + sqrt(small * small + 1.0);
    return copysign(isf_log(size < 1e150 ? sum : size) + (size < 1e150 ? 0.0 : ISF_LN2), x);
}

#endif
