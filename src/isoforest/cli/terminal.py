"""Writing users' text to a terminal, which must show it and never obey it."""

import re
import sys

# Control characters, line separators, and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out control characters as Python would, and what the terminal's encoding lacks."""
    text = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def complain(kind: str, message: str) -> None:
    """Write an error or a note on standard error, as one line."""
    print(f"{kind}: {printable(message.strip().replace(chr(10), ' '))}", file=sys.stderr)
