"""The progress bar, and the tables of problems, rows and columns."""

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
from isoforest.columns.wording import counted
from isoforest.detection.result import SHOWN_PROBLEMS
from isoforest.detection.scan import Scan, ShownRow
from isoforest.io.source import Source
from isoforest.model.table import Reading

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


def show_result(scan: Scan, top: int | None, keys: Sequence[str]) -> None:
    """Print the counts, the problems or else the `top` rows, and groups. `keys` name a row."""
    console, width = _console()
    noun, problems = "window" if keys else "row", scan.problems()
    percent = np.format_float_positional(100 * scan.n_outliers / scan.n_rows, 2, False, False, "-")
    found = (
        f"{counted(scan.n_outliers, 'outlier')} ({percent}%)" if scan.n_outliers else "no outliers"
    )
    summary = f"{scan.source.name}: {found} in {counted(scan.n_rows, noun)}"
    summary += f"; {counted(len(problems), 'problem')}" if problems else "; no problems"
    summary += ", as chance explains that many" if scan.n_outliers and not problems else ""
    console.print(Text(printable(summary), "bold"))
    if top is None and (shown := problems[:SHOWN_PROBLEMS]):
        examples = scan.shown(np.array([problem.example for problem in shown]))
        rows = [
            row._replace(reason=it.description) for row, it in zip(examples, shown, strict=True)
        ]
        _print(console, _table(rows, keys, width, "problem"))
        if len(problems) > len(shown):
            more = counted(len(problems) - len(shown), "more problem")
            console.print(f"\n{more}: see --report or --findings.", style="dim")
    if rows := scan.top(top or 0):
        _print(console, _table(rows, keys, width, "why"))
        if not rows[-1].is_outlier:
            console.print("\nA score in brackets is below the threshold.", style="dim")
    for group in scan.groups().values():
        text = f"\nA group of {counted(group.size, noun)} stands apart: "
        console.print(Text(text + printable(group.description)))


def show_columns(readings: Sequence[Reading]) -> None:
    """Print how each column is read."""
    table = Table(*Reading._fields, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for reading in readings:
        table.add_row(*(Text(printable(text)) for text in reading))
    _print(_console()[0], table, after_gap=False)


def _console() -> tuple[Console, int]:
    """Return standard output, and the width to fit columns to."""
    console = Console(highlight=False)
    width = console.width
    if not console.is_terminal:
        width, console.width = 140, 100_000  # One line a row, for grep and its like.
    return console, width


def _print(console: Console, table: Table, after_gap: bool = True) -> None:
    with console.capture() as drawn:
        console.print(table)
    print(*[""] * after_gap, *map(str.rstrip, drawn.get().splitlines()), sep="\n")


def _table(rows: Sequence[ShownRow], keys: Sequence[str], width: int, heading: str) -> Table:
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
        title, *cells = map(_cell, [name, *(row.cells[name] for row in rows)])
        room -= _width([title, *cells]) + 2
        if room < 0 and not keys:
            break
        add(title.plain, cells, no_wrap=True, style="cyan")
    add(heading, reasons, overflow="fold")
    for line in zip(*columns, strict=True):
        table.add_row(*line)
    return table


def _scores(rows: Sequence[ShownRow]) -> list[Text]:
    decimals = 3 if abs(rows[0].score) < 1 else 1 if min(it.score for it in rows) > 10 else 2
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
