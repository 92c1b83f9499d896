"""Splitting a call's work among threads."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from queue import SimpleQueue
from threading import Thread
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
    starts = range(0, n_items, chunk)
    n_threads = min(thread_count(n_jobs), len(starts))
    results: dict[int, T] = {}

    def run(start: int) -> None:
        results[start] = work(start, min(start + chunk, n_items))

    alone = n_threads == 1 and cancel is None
    with nullcontext(map(run, starts)) if alone else _team(run, starts, n_threads, cancel) as done:
        for n_done, _ in enumerate(done, 1):
            if progress:
                progress(min(n_done * chunk, n_items), n_items)
    return [results[start] for start in starts]


@contextmanager
def _team(
    run: Callable[[int], None], jobs: range, n_threads: int, cancel: Callable[[], None] | None
) -> Iterator[Iterator[None]]:
    """Run `jobs` on threads, and give an iterator that steps each time one is done.

    The threads live for this call only, because a lasting pool would hang in a forked child. They
    are not an executor's, whose locks a Ctrl-C can leave held.
    """
    waiting = iter(jobs)
    outcomes: SimpleQueue[BaseException | None] = SimpleQueue()

    def serve() -> None:
        try:
            for job in waiting:
                run(job)
                outcomes.put(None)
        except BaseException as error:
            outcomes.put(error)

    def completions() -> Iterator[None]:
        for _ in jobs:
            if error := outcomes.get():
                raise error
            yield

    threads = [Thread(target=serve) for _ in range(n_threads)]
    try:
        for thread in threads:
            thread.start()
        yield completions()
    except BaseException:
        deque(waiting, maxlen=0)  # takes every job that has not started
        if cancel:
            cancel()
        raise
    finally:
        for thread in filter(Thread.is_alive, threads):
            thread.join()
