"""Timing and printing, shared by the benchmarks."""

import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

SHARED = Path(__file__).parents[2] / "shared"


def best_time(call: Callable[[], object], seconds: float = 1.0, repeats: int = 3) -> float:
    """Return the least wall time of `call`, run at least `repeats` times and for `seconds`."""
    times: list[float] = []
    with threadpool_limits(1):
        while len(times) < repeats or sum(times) < seconds:
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return min(times)


def in_turns(
    calls: Iterable[Callable[[], object]], seconds: float = 0.2, rounds: int = 5
) -> list[float]:
    """Return each call's least time. They take turns, so that a slow spell falls on all alike."""
    calls = list(calls)
    times = [[best_time(call, seconds, 1) for call in calls] for _ in range(rounds)]
    return [*map(min, zip(*times, strict=True))]


def run_measured(*arguments: str) -> tuple[float, float]:
    """Run Python with `arguments`, and return its wall seconds and peak resident megabytes."""
    # A child's peak starts at its parent's size, so a small parent stands in between.
    parent = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    report = subprocess.check_output([sys.executable, "-c", parent, *arguments], text=True)
    seconds, peak = map(float, report.split())
    return seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def duration(seconds: float) -> str:
    """Write a time to three figures in the unit that suits it."""
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def ratio(theirs: float, ours: float) -> str:
    """Write how many times faster we are."""
    times = theirs / ours
    return f"{times:,.0f}x" if times >= 10 else f"{times:.1f}x"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def print_machine() -> None:
    """Print what the figures were measured on."""
    from isoforest._native._cpu import KERNELS, kernel_level

    cpu = Path("/proc/cpuinfo")
    facts = (
        re.findall(r"^(?:model name|cpu family)\s*: (.*)", cpu.read_text(), re.M)
        if cpu.exists()
        else []
    )
    processor = "{1} (family {0})".format(*facts) if facts else platform.machine()
    print(f"{processor}, {os.cpu_count()} cores, {KERNELS[kernel_level()]} kernels")
