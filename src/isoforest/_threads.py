"""Splitting a call's work among threads."""

import os
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Called with how many items are done and how many there are.
Progress = Callable[[int, int], None]


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is 1, -1 is every core, -2 all but one."""
    if n_jobs is None:
        return 1
    if n_jobs == 0:
        raise ValueError("n_jobs=0 has no meaning: use 1 for one thread or -1 for every core")
    if n_jobs > 0:
        return n_jobs
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max((cores or 1) + 1 + n_jobs, 1)


def run_chunks(
    work: Callable[[int, int], T],
    n_items: int,
    chunk: int,
    n_jobs: int | None = None,
    progress: Progress | None = None,
    cancel: Callable[[], None] | None = None,
) -> list[T]:
    """Call `work(start, stop)` on each run of `chunk` items, and return the results in order.

    `work` should release the GIL and take some milliseconds: Ctrl-C is noticed between chunks.
    Work that cannot be cut that small passes `cancel`, which must make running chunks return.
    """
    spans = [(start, min(start + chunk, n_items)) for start in range(0, n_items, chunk)]
    n_threads = min(thread_count(n_jobs), len(spans))
    results = []

    def collect(result: T, stop: int) -> None:
        results.append(result)
        if progress:
            progress(stop, n_items)

    if n_threads <= 1 and cancel is None:
        for start, stop in spans:
            collect(work(start, stop), stop)
        return results

    # Imported here because it pulls in `logging`, which a scorer's start-up has no time for.
    from concurrent.futures import ThreadPoolExecutor

    # The pool lives for this call only: one that outlived it would hang in a forked child.
    pool = ThreadPoolExecutor(max(n_threads, 1))
    try:
        futures = [pool.submit(work, start, stop) for start, stop in spans]
        for future, (_, stop) in zip(futures, spans, strict=True):
            collect(future.result(), stop)
    except BaseException:
        if cancel:
            cancel()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    return results
