"""The progress bar, and the table of the strangest rows."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import Any

import numpy as np
from rich import box, progress
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from isoforest.cli.terminal import printable
from isoforest.detection import Scan, TopRow
from isoforest.tables.reading.reader import counted
from isoforest.tables.source import Source

_WIDEST_CELL = 28
_LEAST_ROOM_FOR_REASONS = 44
_SECONDS_BETWEEN_LINES = 10


@contextmanager
def showing_progress(step: str, source: Source) -> Iterator[None]:
    """Show on standard error how far the reading of `source` has come inside the block.

    A terminal gets a bar that goes away afterwards, and a log gets a line now and then.
    """
    console = Console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn(step),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_interactive,
    )
    task, last_line = bar.add_task(step, total=None), monotonic()

    def advance(done: int, total: int) -> None:
        nonlocal last_line
        bar.update(task, completed=done, total=total)
        if bar.disable and monotonic() > last_line + _SECONDS_BETWEEN_LINES:
            print(f"{step}: {done / total:.0%}", file=sys.stderr)
            last_line = monotonic()

    source.progress = advance
    with bar:
        yield


def show_result(scan: Scan, name: str, noun: str, keys: Sequence[str]) -> None:
    """Print the counts, the strangest rows and any groups. `keys` identify a row."""
    console = Console(highlight=False)
    width = console.width
    if not console.is_terminal:
        width, console.width = 140, 100_000  # One line a row, for grep and its like.
    percent = np.format_float_positional(100 * scan.n_outliers / scan.n_rows, 2, False, False, "-")
    found = (
        f"{counted(scan.n_outliers, 'outlier')} ({percent}%)" if scan.n_outliers else "no outliers"
    )
    summary = f"{name}: {found} in {counted(scan.n_rows, noun)}"
    console.print(Text(printable(summary), "bold"))
    if rows := scan.top():
        with console.capture() as table:
            console.print(_table(rows, keys, width))
        print("", *map(str.rstrip, table.get().splitlines()), sep="\n")
        if not rows[-1].is_outlier:
            console.print("\nA score in brackets is below the threshold.", style="dim")
    for group in scan.groups():
        text = f"\nA group of {counted(group.size, noun)} stands apart: "
        console.print(Text(text + printable(group.description)))


def _table(rows: Sequence[TopRow], keys: Sequence[str], width: int) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)

    def add(name: str, cells: Sequence[Text], **settings: Any) -> None:
        table.add_column(Text(name), **settings)
        columns.append(cells)

    columns: list[Sequence[Text]] = []
    if not keys:
        add("row", [Text(str(row.position + 1)) for row in rows], justify="right", no_wrap=True)
    add("score", _scores(rows), justify="right", no_wrap=True)
    reasons = [Text(printable(row.reason)) for row in rows]
    room = width - sum(_width(cells) + 3 for cells in columns)
    room -= min(_width(reasons), max(_LEAST_ROOM_FOR_REASONS, width * 3 // 5))
    for name in keys or rows[0].cells:
        heading, *cells = map(_cell, [name, *(row.cells[name] for row in rows)])
        room -= _width([heading, *cells]) + 2
        if room < 0 and not keys:
            break
        add(heading.plain, cells, no_wrap=True, style="cyan")
    add("why", reasons, overflow="fold")
    for line in zip(*columns, strict=True):
        table.add_row(*line)
    return table


def _scores(rows: Sequence[TopRow]) -> list[Text]:
    decimals = 3 if abs(rows[0].score) < 1 else 1 if rows[-1].score > 10 else 2
    texts = [f"{row.score:.{decimals}{'f' if abs(row.score) < 1e6 else 'e'}}" for row in rows]
    return [
        Text(text, "bold red") if row.is_outlier else Text(f"({text})", "dim")
        for text, row in zip(texts, rows, strict=True)
    ]


def _cell(value: object) -> Text:
    text = printable(
        "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    )
    return Text(text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 3] + "...")


def _width(cells: Sequence[Text]) -> int:
    return max(cell_len(cell.plain) for cell in cells)
