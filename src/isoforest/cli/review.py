"""`isoforest review`: one question at a time, each answered with one key."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from select import select

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from isoforest.cli.process import read_arrived
from isoforest.cli.terminal import printable
from isoforest.columns.wording import counted
from isoforest.detection.review import Question, Review

KEYS = "[r]eal  [f]ine  fine for [a]ll like it  [s]kip  [u]ndo  [q]uit"
MOST_COLUMNS = 14  # that are shown, those at fault first


def ask(review: Review) -> None:
    """Ask until the rows, the keys or the user's patience run out."""
    console = Console(highlight=False)
    with _single_keys() as read_key:
        while question := review.question():
            _show(console, question)
            while (key := read_key().lower()) not in ("r", "f", "a", "s", "u", "q", "\x04", ""):
                pass
            if key in ("r", "f", "a"):
                review.answer(question, key == "r", for_all=key == "a")
            elif key == "s":
                review.skip(question)
            elif key != "u":
                break
            elif not review.undo():
                console.print("There is nothing to undo.")
            n_judged, n_real = review.counts
            console.print(f"{n_real:,} of {n_judged:,} were real.")
    n_verdicts = counted(len(review.file.verdicts), "verdict")
    console.print(Text(printable(f"{review.file.path} holds {n_verdicts}.")))


def _show(console: Console, question: Question) -> None:
    console.print()
    if question.problem and question.problem.size > 1 and question.problem.check != "whole_row":
        console.print(Text(printable(question.problem.description), "bold"))
    console.print(Text(printable(f"Row {question.position + 1}: {question.reason}"), "bold"))
    table = Table("", "this row", "an ordinary row", box=box.SIMPLE_HEAD, show_edge=False)
    shown = set([*dict.fromkeys([*question.causes, *question.cells])][:MOST_COLUMNS])
    for name in filter(shown.__contains__, question.cells):
        texts = (
            Text(printable(it[:60])) for it in (name, question.cells[name], question.ordinary[name])
        )
        table.add_row(*texts, style="bold red" if name in question.causes else None)
    console.print(table)
    console.print(Text(KEYS, "dim"))


@contextmanager
def _single_keys() -> Iterator[Callable[[], str]]:
    """Yield what reads a key without waiting for Enter. Keys typed ahead are kept."""
    if not sys.stdin.isatty():
        yield lambda: read_arrived(sys.stdin.buffer, 1).decode("latin-1")
    elif sys.platform == "win32":
        yield typer.getchar
    else:
        import termios
        import tty

        before = termios.tcgetattr(sys.stdin)
        tty.setcbreak(sys.stdin, termios.TCSANOW)
        try:
            yield _key
        finally:
            termios.tcsetattr(sys.stdin, termios.TCSANOW, before)


def _key() -> str:
    key = read_arrived(sys.stdin.buffer, 1)
    # A key such as an arrow sends several bytes at once, among them letters.
    if key == b"\x1b" and select([sys.stdin], [], [], 0.05)[0]:
        read_arrived(sys.stdin.buffer, 16)
    return key.decode("latin-1")
