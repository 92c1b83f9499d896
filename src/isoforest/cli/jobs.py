"""What the commands do. Each goes through a table in batches, whatever its size."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from isoforest._files import temporary_path
from isoforest.cli.display import show_columns, show_result, showing_progress
from isoforest.cli.output import Writing, check_paths, findings_writer, scored_writer
from isoforest.cli.process import read_arrived
from isoforest.cli.stream import score_stream
from isoforest.cli.terminal import complain, printable
from isoforest.columns.column import Column
from isoforest.columns.names import find_column
from isoforest.detection.fitting import draw, fit_source, make_windows
from isoforest.detection.options import Options
from isoforest.detection.reading import understand
from isoforest.detection.scan import Scan
from isoforest.detection.verdicts import Heeded, VerdictsFile
from isoforest.io.source import ReadOptions, Source, open_table
from isoforest.model.comparing import Watch
from isoforest.model.kinds import fitted_of
from isoforest.model.table import IGNORED, TableModel
from isoforest.model.wrapping import as_table_model
from isoforest.report import write_page
from isoforest.timeseries.periods import microseconds
from isoforest.timeseries.plan import Plan
from isoforest.timeseries.timeline import Followed


def detect(file: str, reading: dict[str, Any], fitting: dict[str, Any], writing: Writing) -> bool:
    """Learn from a sample, then score every row. Return whether the table passes its check."""
    options = Options(**fitting)
    check_paths([file, *map(str, filter(None, [writing.verdicts]))], writing)
    verdicts = VerdictsFile.read(writing.verdicts) if writing.verdicts else None
    with opened(file, reading) as table:
        with showing_progress("Learning", table):
            source, (model, spelled, followed) = fit_source(table, options)
        if writing.save:
            model.to_state()  # which some methods refuse
        told = [it for it in model.readings if it.kind != IGNORED and it.column not in _keys(model)]
        scan = _scan(model, source, writing, verdicts, spelled, followed)
        if writing.save:
            scan.model.save(writing.save)
        return _tell(scan, writing, replace(model, readings=tuple(told)).notes)


def score(
    path: Path, file: str, reading: dict[str, Any], fitting: dict[str, Any], writing: Writing
) -> bool:
    """Score every row with a saved model. Return whether the table passes its check."""
    options = Options(**fitting)
    check_paths([file, *map(str, filter(None, [path, writing.verdicts]))], writing)
    verdicts = VerdictsFile.read(writing.verdicts) if writing.verdicts else None
    fitted = fitted_of(path)

    def model_for(columns: Sequence[str] | None) -> TableModel:
        model, share = as_table_model(fitted, columns), options.contamination
        return model if isinstance(share, str) else model.with_contamination(share)

    if file == "-" and not options.time:
        if ReadOptions(**reading) != ReadOptions():
            raise ValueError(
                "--sheet, --header-row and --encoding need a file: a stream is UTF-8 JSON"
            )
        model = Heeded(model_for(None), verdicts).model if verdicts else model_for(None)
        return _passes(score_stream(model, writing), writing, sys.stderr)
    with opened(file, reading) as table:
        plan = fitted.model.windows if fitted.is_table else None
        with showing_progress("Grouping", table):
            if plan:
                _check_same_windows(plan, options, table)
                source = fitted.model.rows_of(table)
            else:
                source = make_windows(table, options)[0] if options.every else table
        return _tell(_scan(model_for(source.columns), source, writing, verdicts), writing, ())


def columns(file: str, reading: dict[str, Any], fitting: dict[str, Any]) -> None:
    """Show how each column would be read."""
    with opened(file, reading) as table:
        options = Options(**fitting).naming(table.columns)
        with showing_progress("Reading", table):
            understood = understand(draw(table, options), options)
        for note in [*table.notes, *understood.doubts]:
            complain("note", note)
        show_columns(understood.readings)


def review(file: str, reading: dict[str, Any], fitting: dict[str, Any], path: Path) -> None:
    """Ask for verdicts, and keep them in a file."""
    from isoforest.cli.review import ask
    from isoforest.detection.review import Review

    if file == "-":
        raise ValueError("review reads its answers from standard input, so give the table's name")
    if path.suffix.lower() != ".csv":
        raise ValueError(f"cannot write {path}: a verdicts file's name must end in .csv")
    check_paths([file], Writing(None, path, "all", None, None))
    verdicts = VerdictsFile.read(path) if path.exists() else VerdictsFile(path)
    with opened(file, reading) as table, showing_progress("Learning", table):
        source, (model, spelled, _) = fit_source(table, Options(**fitting))
        questions = Review(model, source, spelled, verdicts)
    for note in [*source.notes, *questions.notes]:
        complain("note", note)
    ask(questions)


@contextmanager
def opened(file: str, reading: dict[str, Any]) -> Iterator[Source]:
    """Open the input. A pipe is copied to a file first, since it can be read only once."""
    with ExitStack() as stack:
        if file == "-" or Path(file).is_fifo():
            pipe = sys.stdin.buffer if file == "-" else stack.enter_context(Path(file).open("rb"))
            file = str(stack.enter_context(temporary_path("stdin")))
            with Path(file).open("wb") as copy:
                while block := read_arrived(pipe):
                    copy.write(block)
                if not copy.tell():
                    raise ValueError("nothing came on standard input")
        yield open_table(file, **reading)


def _scan(
    model: TableModel,
    source: Source,
    writing: Writing,
    verdicts: VerdictsFile | None,
    spelled: Sequence[Column] = (),
    followed: Followed | None = None,
) -> Scan:
    """Score a table, with `spelled` the fitted one. Nothing is written unless all can be."""
    is_watched = writing.check or (writing.report and not spelled)
    scan = Scan(
        model,
        source,
        spelled,
        followed,
        top=writing.top or 0,
        pictures=bool(writing.report),
        verdicts=verdicts,
        truth=writing.truth,
        watch=None if not is_watched else "fitted" if spelled else "new",
    )
    with ExitStack() as stack:
        writers = []
        if writing.output:
            writers.append(stack.enter_context(scored_writer(writing.output, source, writing.keep)))
        if writing.findings:
            writers.append(stack.enter_context(findings_writer(writing.findings, spelled)))
        with showing_progress("Scoring", getattr(source, "log", source)):
            for table, scored in scan:
                for write in writers:
                    write(table, scored)
        if writing.report:
            write_page(scan.report(), writing.report)
    return scan


def _tell(scan: Scan, writing: Writing, notes: Sequence[str]) -> bool:
    for note in [*scan.notes, *notes]:
        complain("note", note)
    plan = getattr(scan.source, "plan", None)
    show_result(scan, writing.top, plan.keys if plan else ())
    if scan.evaluation:
        print(f"\n{scan.evaluation}")
    return _passes(scan.watch, writing, sys.stdout)


def _passes(watch: Watch | None, writing: Writing, screen: TextIO) -> bool:
    if not (watch and writing.check):
        return True
    changes = watch.compare(writing.max_outliers).changes
    lines = [f"  {printable(change.description)}" for change in changes]
    print("\nThe check fails:" if changes else "\nThe check passes.", *lines, sep="\n", file=screen)
    return not changes


def _keys(model: TableModel) -> list[str]:
    return model.windows.keys if model.windows else []


def _check_same_windows(plan: Plan, options: Options, table: Source) -> None:
    if options.every:
        names = (options.entity, options.time), (plan.entity, plan.clock.name)
        asked, planned = (
            [it and find_column(str(it), table.columns) for it in pair] for pair in names
        )
        if asked != planned or microseconds(options.every) != plan.length:
            raise ValueError(f"the model knows only the windows of {plan.options}")
