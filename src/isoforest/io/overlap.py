"""Working on one batch while the caller is busy with another. Both keep the order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def ahead(items: Iterator[T]) -> Iterator[T]:
    """Yield `items`, none of which is None, fetching the next on another thread."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item


def map_two_at_once(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield `work(item)` for each item. While one call needs the GIL, the other often does not."""
    with ThreadPoolExecutor(2) as threads:
        started: deque[Future[R]] = deque()
        for item in items:
            started.append(threads.submit(work, item))
            if len(started) == 2:
                yield started.popleft().result()
        yield from (last.result() for last in started)
