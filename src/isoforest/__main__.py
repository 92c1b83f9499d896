"""The `isoforest` command."""

import atexit
import gc
import signal
import sys

from isoforest._extras import MissingExtraError, needs


def main() -> None:
    """Run the command line."""
    # Unwinding, where the default is to die on the spot, removes unfinished output.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    # A thread between two kernel calls would otherwise idle for 5 ms while another writes reasons.
    sys.setswitchinterval(2e-4)
    gc.set_threshold(200_000)  # Collecting during imports and at exit finds nothing, slowly.
    atexit.register(gc.freeze)
    sys.unraisablehook = _report_unraisable
    try:
        with needs("cli"):
            from isoforest.cli.app import app

            app(prog_name="isoforest")
    except MissingExtraError as error:
        sys.exit(f"error: {error}")


def _report_unraisable(report: "sys.UnraisableHookArgs") -> None:
    # Arrow prints a traceback for a ragged row that is not UTF-8, and then raises a proper error.
    if not isinstance(report.exc_value, UnicodeDecodeError):
        sys.__unraisablehook__(report)


if __name__ == "__main__":
    main()
