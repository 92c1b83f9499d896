"""Refusing a result that would not fit, since Linux grants memory first and kills later."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path


def free_memory() -> float:
    """Return the bytes that a result may take: what the machine, and its container, can give."""
    limits = [float("inf")]  # Windows has none of these, but refuses an allocation by itself
    if sys.platform != "win32":
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for file, pattern, unit in (
        ("/proc/meminfo", r"MemAvailable: +(\d+)", 1024),
        ("/sys/fs/cgroup/memory.max", r"\d+", 1),
    ):
        with suppress(OSError):
            limits += [int(size) * unit for size in re.findall(pattern, Path(file).read_text())]
    return min(limits)


def require_memory(n_bytes: float, what: str, alternative: str) -> None:
    """Raise MemoryError if `what`, of `n_bytes`, would not fit."""
    free = free_memory()
    if n_bytes > free:
        raise MemoryError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB, but only {free / 1e9:,.1f} GB of memory "
            f"is free: {alternative}"
        )
