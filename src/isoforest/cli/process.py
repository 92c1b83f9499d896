"""Signals and standard streams, which a command may set up and a library may not."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import UnsupportedOperation
from pathlib import Path
from select import select
from typing import Any, TypeVar

T = TypeVar("T")
STOPS = {signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)}
WAKE_SECONDS = 0.1  # the longest that a signal goes unheeded while input is awaited


def prepare_process() -> None:
    """Make the process stop cleanly."""
    # Unwinding, where the default is to die on the spot, removes unfinished output.
    for stop in STOPS:
        if signal.getsignal(stop) is signal.SIG_DFL:  # and not ignored, as under nohup
            signal.signal(stop, lambda number, frame: sys.exit(128 + number))
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115


def read_arrived(stream: Any, most: int = 1 << 20) -> bytes:
    """Wait for bytes on a binary stream that nothing else reads. Return none at its end.

    A signal that comes just before a read, or to another thread, does not interrupt the read,
    and Python runs its handler only afterwards. So the wait is cut into short ones.
    """
    with suppress(UnsupportedOperation):  # a stream in memory never waits
        while sys.platform != "win32" and not select([stream], [], [], WAKE_SECONDS)[0]:
            pass
    return bytes(stream.read1(most))


class _StoppedError(Exception):
    pass


@contextmanager
def stopping_gently() -> Iterator[Callable[[Callable[[], T]], T | None]]:
    """Put off a signal's exit until the block has ended, so that its work is kept.

    It yields `wait(call)`, which returns None in place of waiting once a signal has come.
    """
    caught: list[int] = []
    is_waiting = False

    def note(number: int, frame: object) -> None:
        caught.append(number)
        if is_waiting and len(caught) == 1:
            raise _StoppedError

    def wait(call: Callable[[], T]) -> T | None:
        nonlocal is_waiting
        result = None
        try:
            is_waiting = True
            result = None if caught else call()
            is_waiting = False
        except _StoppedError:
            is_waiting = False
        return result

    is_main = threading.current_thread() is threading.main_thread()
    heeded = [it for it in STOPS if is_main and signal.getsignal(it) is not signal.SIG_IGN]
    before = {stop: signal.signal(stop, note) for stop in heeded}
    try:
        yield wait
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)
        if caught:
            sys.exit(128 + caught[0])
