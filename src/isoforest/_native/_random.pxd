# SplitMix64. Our own generator, so that a seed gives the same forest on every platform and with
# every NumPy, and so that each tree can have a stream of its own at no cost.

from libc.stdint cimport int64_t, uint64_t


cdef inline uint64_t next_bits(uint64_t* state) noexcept nogil:
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t z = state[0]
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline uint64_t open_stream(uint64_t seed, uint64_t purpose, uint64_t tree) noexcept nogil:
    seed = next_bits(&seed) + purpose
    seed = next_bits(&seed) + tree
    return next_bits(&seed)


cdef inline double uniform(uint64_t* state) noexcept nogil:
    """A number in [0, 1)."""
    return <int64_t>(next_bits(state) >> 11) * (1.0 / 9007199254740992.0)


cdef inline int64_t below(uint64_t* state, int64_t n) noexcept nogil:
    """A whole number in [0, n)."""
    return <int64_t>(uniform(state) * n)
