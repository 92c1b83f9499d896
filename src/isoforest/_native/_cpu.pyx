"""Chooses the instruction set that every kernel runs with."""

import os

cdef extern from "isoforest/cpu.h":
    int isf_cpu_level()

# In the order of the C enum `isf_level`.
KERNELS = ("portable", "avx2", "avx512")
AVAILABLE = KERNELS[: isf_cpu_level() + 1]


def kernel_level():
    """Return the `isf_level` to use: the best available, unless ISOFOREST_KERNEL names another."""
    name = os.environ.get("ISOFOREST_KERNEL") or AVAILABLE[len(AVAILABLE) - 1]
    if name == "walk":  # the portable build, and a forest scores row by row
        return 0
    if name not in AVAILABLE:
        raise ValueError(
            f"ISOFOREST_KERNEL is {name!r}, but this processor can run only: "
            f"walk, {', '.join(AVAILABLE)}"
        )
    return KERNELS.index(name)
