"""The commands and their options. Nothing slow is imported until one runs, so help is quick."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import isoforest

FAILED, FOUND = 1, 3  # Typer exits with 2 for a wrong option and with 130 for Ctrl-C.

METHODS = (
    "auto",
    "forest",
    "three-sigma",
    "gaussian",
    "multivariate-gaussian",
    "mahalanobis",
    "chi-square",
    "pca",
    "lof",
    "dbscan",
    "missing-important",
    "proximity",
)

READING = "sheet", "header_row", "encoding", "query"
FITTING = (
    *("method", "contamination", "ignore", "label", "seed", "by"),
    *("day_first", "decimal", "time", "entity", "every", "truth"),
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _option(metavar: str, help: str, *names: str, **settings: Any) -> Any:
    return Option(*names, metavar=metavar, help=help, **settings)


def _method(name: str) -> str:
    name = name.lower().replace("_", "-")
    if name not in METHODS:
        raise typer.BadParameter(f"choose from {', '.join(METHODS)}.")
    return name


def _share(text: str) -> float | str:
    if text == "auto":
        return text
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = -1
    if not 0 <= share <= 0.5:
        raise typer.BadParameter("give a share from 0 to 0.5, as in 0.01 or 1%, or auto.")
    return share


def _limit(text: str) -> float:
    try:
        limit = float(text.removesuffix("%"))
    except ValueError:
        limit = -1
    if not 0 <= limit < (100 if text.endswith("%") else 1e18):
        raise typer.BadParameter("give a count of rows, or a share such as 0.01 or 1%.")
    return limit / 100 if text.endswith("%") else limit


def _version(asked: bool) -> None:
    if asked:
        print(f"isoforest {isoforest.__version__}")
        raise typer.Exit


def _kinds(pairs: list[str] | None) -> dict[str, str]:
    parts = [pair.rpartition("=") for pair in pairs or ()]
    if not all(name for name, *_ in parts):
        raise typer.BadParameter("give a column and its kind, as in --kind mcc=category.")
    return {name: kind.strip().lower() for name, _, kind in parts}


File = Annotated[
    str,
    Argument(
        metavar="FILE",
        help="A CSV, TSV, Parquet or JSON Lines file, a workbook, a folder of them, a database, "
        "or - for standard input. Text files may be gzipped.",
    ),
]
Top = Annotated[
    int | None,
    _option("N", "Show the N strangest rows instead.", "--top", "-n", min=0),
]
Output = Annotated[
    Path | None,
    _option(
        "OUT",
        "Write the rows, with anomaly_score, is_outlier and reason added, to a .csv, .tsv, "
        ".parquet or .jsonl file.",
        "--output",
        "-o",
    ),
]
Kept = Annotated[
    Literal["all", "normal", "outliers"],
    _option("ROWS", "Which rows --output gets: all, normal or outliers."),
]
Findings = Annotated[Path | None, _option("OUT", "Write a line for each cell that is objected to.")]
Report = Annotated[Path | None, _option("OUT.html", "Write a page of pictures and reasons.")]
Check = Annotated[
    bool, Option("--check", help="Exit with status 3 if something is surely and largely wrong.")
]
MaxOutliers = Annotated[
    Any, _option("N|SHARE", "With --check: allow so many outliers, as in 0 or 1%.", parser=_limit)
]
Verdicts = Annotated[Path | None, _option("FILE", "Learn from the verdicts in this file.")]
Truth = Annotated[str | None, _option("COL", "Hold the scores to this column of known answers.")]
Method = Annotated[str, _option("NAME", f"The detector: {', '.join(METHODS)}.", callback=_method)]
By = Annotated[str | None, _option("COL", "Judge numbers within this column's groups.")]
Entity = Annotated[str | None, _option("COL", "Who or what each reading or event belongs to.")]
Time = Annotated[str | None, _option("COL", "When each reading or event was. Series need not say.")]
NoSeries = Annotated[bool, Option("--no-series", help="Judge each row alone, even in a series.")]
Every = Annotated[
    str | None, _option("SPAN", "With --time: judge windows of this length, such as 5m, 1h or 1d.")
]
Sheet = Annotated[str | None, _option("NAME", "The sheet of a workbook to read.")]
HeaderRow = Annotated[
    int | None,
    _option("N", "The row that names the columns, or 0 for none, if it is not found.", min=0),
]
Encoding = Annotated[str, _option("NAME", "The encoding of a text file, such as cp1252.")]
Query = Annotated[str | None, _option("SQL", "The SELECT statement to read from a database.")]
Contamination = Annotated[
    Any, _option("SHARE", "The share of rows to flag, such as 0.01 or 1%.", parser=_share)
]
Ignore = Annotated[list[str] | None, _option("COL", "Leave a column out. Repeat it for more.")]
Kind = Annotated[
    list[str] | None,
    _option("COL=KIND", "Say what a column holds: number, category, time, id or text."),
]
Seed = Annotated[int, _option("N", "The random seed.", min=0, max=2**32 - 1)]
DayFirst = Annotated[
    bool | None,
    Option(
        "--day-first/--month-first",
        help="How to read 03/04/2024, if no other row settles it.",
        show_default=False,
    ),
]
Decimal = Annotated[
    Literal[".", ","] | None,
    _option("MARK", "The decimal mark in 1.234 or 1,234, if no other row settles it."),
]


@app.callback()
def root(
    version: Annotated[
        bool, Option("--version", help="Show the version and exit.", callback=_version)
    ] = False,
) -> None:
    """Find the strange rows in a table, and say why.

    \b
    isoforest detect orders.csv
    isoforest detect orders.csv --output scored.csv --save orders.isf
    isoforest score orders.isf new-orders.csv
    """


@app.command()
def detect(
    file: File,
    top: Top = None,
    output: Output = None,
    keep: Kept = "all",
    findings: Findings = None,
    report: Report = None,
    save: Annotated[Path | None, _option("MODEL", "Save the model for isoforest score.")] = None,
    check: Check = False,
    max_outliers: MaxOutliers = None,
    verdicts: Verdicts = None,
    truth: Truth = None,
    method: Method = "auto",
    contamination: Contamination = "auto",
    ignore: Ignore = None,
    kind: Kind = None,
    by: By = None,
    label: Annotated[
        str | None, _option("COL", "Each row's class: find the rows that do not fit theirs.")
    ] = None,
    seed: Seed = 0,
    entity: Entity = None,
    time: Time = None,
    every: Every = None,
    no_series: NoSeries = False,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    encoding: Encoding = "utf-8",
    query: Query = None,
    day_first: DayFirst = None,
    decimal: Decimal = None,
) -> None:
    """Find the wrong cells and strange rows in a table.

    Learns what is usual from a sample of FILE, checks every row, and lists the problems, the
    gravest first.

    \b
    isoforest detect orders.csv --top 20 --report orders.html
    isoforest detect orders.csv --output clean.csv --keep normal
    isoforest detect requests.csv --entity ip --time at --every 5m
    """
    reading, fitting = _sorted_options(locals())
    with _reporting_mistakes():
        from isoforest.cli import jobs

        checking = check or max_outliers is not None, max_outliers, verdicts, truth
        writing = jobs.Writing(top, output, keep, findings, report, save, *checking)
        passed = jobs.detect(file, reading, fitting, writing)
    if not passed:
        raise typer.Exit(FOUND)


@app.command()
def score(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="A model saved by detect --save, or from Python.")
    ],
    file: File,
    top: Top = None,
    output: Output = None,
    keep: Kept = "all",
    findings: Findings = None,
    report: Report = None,
    check: Check = False,
    max_outliers: MaxOutliers = None,
    verdicts: Verdicts = None,
    truth: Truth = None,
    contamination: Contamination = "auto",
    entity: Entity = None,
    time: Time = None,
    every: Every = None,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    encoding: Encoding = "utf-8",
    query: Query = None,
) -> None:
    """Score new rows with a saved model.

    Columns are matched by name, in any order, and a model of windows makes them as it did before.
    If FILE is -, each line of JSON on standard input is answered at once on standard output; a bad
    line is reported, and the stream goes on.

    \b
    isoforest score orders.isf new-orders.csv --output scored.csv
    tail -f orders.jsonl | isoforest score orders.isf - --keep outliers
    """
    reading, fitting = _sorted_options(locals(), is_stream=file == "-" and not time)
    with _reporting_mistakes():
        from isoforest.cli import jobs

        checking = check or max_outliers is not None, max_outliers, verdicts, truth
        writing = jobs.Writing(top, output, keep, findings, report, None, *checking)
        passed = jobs.score(model, file, reading, fitting, writing)
    if not passed:
        raise typer.Exit(FOUND)


@app.command()
def review(
    file: File,
    verdicts: Annotated[Path, _option("FILE", "The CSV file that keeps your answers.")],
    method: Method = "auto",
    ignore: Ignore = None,
    kind: Kind = None,
    by: By = None,
    seed: Seed = 0,
    entity: Entity = None,
    time: Time = None,
    every: Every = None,
    no_series: NoSeries = False,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    encoding: Encoding = "utf-8",
    query: Query = None,
    day_first: DayFirst = None,
    decimal: Decimal = None,
) -> None:
    """Judge the problems and strangest rows one at a time.

    Each answer is saved at once, and changes what is shown next. A later run goes on from there,
    and detect --verdicts learns from the same file.
    """
    reading, fitting = _sorted_options(locals())
    with _reporting_mistakes():
        from isoforest.cli import jobs

        jobs.review(file, reading, fitting, verdicts)


@app.command()
def columns(
    file: File,
    kind: Kind = None,
    seed: Seed = 0,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    encoding: Encoding = "utf-8",
    query: Query = None,
    day_first: DayFirst = None,
    decimal: Decimal = None,
) -> None:
    """Show how each column would be read, and why."""
    reading, fitting = _sorted_options(locals())
    with _reporting_mistakes():
        from isoforest.cli import jobs

        jobs.columns(file, reading, fitting)


def _sorted_options(given: dict[str, Any], is_stream: bool = False) -> tuple[dict[str, Any], ...]:
    """Return a command's options for reading and for fitting, under the names that `detect` has."""
    if given.get("keep", "all") != "all" and not (given["output"] or is_stream):
        raise typer.BadParameter("--keep chooses the rows for --output, so give that too.")
    if given.get("every") and not given["time"]:
        raise typer.BadParameter("--every needs --time, as in --time at --every 5m.")
    if given.get("no_series") and (given["time"] or given["entity"]):
        raise typer.BadParameter("--no-series judges rows alone, so leave out --time and --entity.")
    fitting = {name: given[name] for name in FITTING if given.get(name) is not None}
    fitting |= {"time": False} if given.get("no_series") else {}
    return {name: given[name] for name in READING}, fitting | {"kinds": _kinds(given.get("kind"))}


@contextmanager
def _reporting_mistakes() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        raise  # As after `| head`. Typer leaves quietly.
    except (ValueError, OSError, MemoryError) as error:
        from isoforest.cli.terminal import complain

        complain("error", str(error) or "out of memory")
        raise typer.Exit(FAILED) from None
