"""Writing users' text to a terminal, which must show it and never obey it."""

import sys

from isoforest.columns import wording


def printable(text: str) -> str:
    """Spell out control characters as Python would, and what the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    return wording.printable(text).encode(encoding, "backslashreplace").decode(encoding)


def complain(kind: str, message: str) -> None:
    """Write an error or a note on standard error, as one line."""
    print(f"{kind}: {printable(message.strip().replace(chr(10), ' '))}", file=sys.stderr)
