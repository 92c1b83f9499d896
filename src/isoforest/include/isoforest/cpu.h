/* Which instruction sets this processor has, and how to compile a function for one of them. */
#ifndef ISOFOREST_CPU_H
#define ISOFOREST_CPU_H

#include <stdint.h>

/* Each level includes those before it. AVX512 stands for F, DQ, BW, VL, VBMI and VBMI2. */
typedef enum { ISF_PORTABLE, ISF_AVX2, ISF_AVX512 } isf_level;

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define ISF_X86 1
#else
#define ISF_X86 0
#endif

/* ISF_PREFETCH_L1 is for a line that is read very soon. */
#if defined(__GNUC__)
#define ISF_INLINE static inline __attribute__((always_inline))
#define ISF_PREFETCH(address) __builtin_prefetch(address, 0, 2)
#define ISF_PREFETCH_L1(address) __builtin_prefetch(address, 0, 3)
#else
#define ISF_INLINE static __forceinline
#define ISF_PREFETCH(address) ((void)(address))
#define ISF_PREFETCH_L1(address) ((void)(address))
#endif

/* With plain noinline, GCC 12 can take a loop's store for one through NULL, judge the function
 * free of effects, and drop the calls to it. */
#if defined(__clang__)
#define ISF_NOINLINE static __attribute__((noinline, unused))
#elif defined(__GNUC__)
#define ISF_NOINLINE static __attribute__((noipa, unused))
#else
#define ISF_NOINLINE static __declspec(noinline)
#endif

/* MSVC takes any intrinsic in any function, and so has no such attribute. */
#if ISF_X86 && defined(__GNUC__)
#include <cpuid.h>
#define ISF_TARGET_AVX2 __attribute__((target("avx2")))
#define ISF_TARGET_AVX512 __attribute__((target("avx512dq,avx512bw,avx512vl,avx512vbmi,avx512vbmi2")))
#else
#define ISF_TARGET_AVX2
#define ISF_TARGET_AVX512
#endif
#if ISF_X86 && !defined(__GNUC__)
#include <intrin.h>
#endif

/* Asks the processor itself: __builtin_cpu_supports is silently false under some toolchains. */
static inline isf_level isf_cpu_level(void) {
#if ISF_X86
    const uint32_t osxsave = 1u << 27, avx2 = 1u << 5, vbmi = 1u << 1 | 1u << 6;
    const uint32_t avx512 = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31;
    uint32_t basic[4] = {0}, extended[4] = {0}, saved; /* saved: the registers the OS preserves */
#if defined(__GNUC__)
    __get_cpuid(1, basic, basic + 1, basic + 2, basic + 3);
    __get_cpuid_count(7, 0, extended, extended + 1, extended + 2, extended + 3);
    if (!(basic[2] & osxsave)) return ISF_PORTABLE;
    __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
#else
    __cpuid((int *)basic, 1);
    __cpuidex((int *)extended, 7, 0);
    if (!(basic[2] & osxsave)) return ISF_PORTABLE;
    saved = (uint32_t)_xgetbv(0);
#endif
    if ((saved & 0x06) != 0x06 || !(extended[1] & avx2)) return ISF_PORTABLE;
    if ((saved & 0xe0) != 0xe0 || (extended[1] & avx512) != avx512 || (extended[2] & vbmi) != vbmi)
        return ISF_AVX2;
    return ISF_AVX512;
#else
    return ISF_PORTABLE;
#endif
}

#endif
