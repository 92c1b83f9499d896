"""Settings of the whole process, which a command may make and a library may not."""

import atexit
import gc
import os
import signal
import sys
from pathlib import Path


def prepare_process() -> None:
    """Make the process stop cleanly, and waste no time."""
    # Unwinding, where the default is to die on the spot, removes unfinished output.
    for stop in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(stop) is signal.SIG_DFL:  # and not ignored, as under nohup
            signal.signal(stop, lambda number, frame: sys.exit(128 + number))
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    sys.unraisablehook = _report_unraisable
    # A thread between two kernel calls would otherwise idle for 5 ms while another writes reasons.
    sys.setswitchinterval(2e-4)
    gc.set_threshold(200_000)  # Collecting during imports and at exit finds nothing, slowly.
    atexit.register(gc.freeze)


def _report_unraisable(report: "sys.UnraisableHookArgs") -> None:
    # Arrow prints a traceback for a ragged row that is not UTF-8, and then raises a proper error.
    if not isinstance(report.exc_value, UnicodeDecodeError):
        sys.__unraisablehook__(report)


class _NoPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ImportError(name)


def spare_pandas() -> None:
    """Keep Arrow from importing pandas, which would take a third of a small run's time.

    Arrow looks for it on making its first array, and again only if asked to convert to it.
    """
    import pyarrow

    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pyarrow.array([])
    finally:
        sys.meta_path.remove(finder)
