"""Fits a TableModel to a sample of a table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from isoforest.checks.check import Fault
from isoforest.checks.periods import is_period
from isoforest.checks.sample import Sample
from isoforest.columns.buffers import take
from isoforest.columns.cells import Floats
from isoforest.columns.column import Column
from isoforest.columns.names import match_columns
from isoforest.columns.wording import counted
from isoforest.detection.default import cells_of_sample, fit_default
from isoforest.detection.methods import METHODS, fit_plain
from isoforest.detection.options import Options
from isoforest.detection.reading import Understood, read_sample, understand
from isoforest.detection.series import Found, find_keys, fit_series, fit_windows
from isoforest.io.sampling import Drawn, sample_rows, sample_size
from isoforest.io.source import Source, open_table
from isoforest.model.calibration import Calibration
from isoforest.model.profile import Profile
from isoforest.model.scoring import judge
from isoforest.model.table import SAVABLE, TableModel
from isoforest.model.threshold import contamination_threshold
from isoforest.model.verdicts import has_twins
from isoforest.timeseries.check import Course
from isoforest.timeseries.model import NoSeries
from isoforest.timeseries.plan import Plan
from isoforest.timeseries.timeline import Followed
from isoforest.timeseries.windows import Windows, learn_windows

FEWEST_ROWS = 3


class Fit(NamedTuple):
    model: TableModel
    spelled: Sequence[Column]  # the model's columns with the text that it does not keep
    followed: Followed | None  # what its series made of the whole table


def fit_source(source: Source, options: Options) -> tuple[Source, Fit]:
    """Return what is to be scored, which is the table or its windows, and the model for that."""
    if not options.every:
        return source, fit_drawn(draw(source, options), options, source)
    windows, options = make_windows(source, options)
    kept = np.arange(len(windows.table))
    if windows.completed and len(kept) - len(windows.completed.rows) >= FEWEST_ROWS:
        kept = np.delete(kept, windows.completed.rows)
    drawn = draw(open_table(take(windows.table, kept)), options)
    if drawn.n_rows < FEWEST_ROWS:
        raise ValueError(f"the log fills just {counted(drawn.n_rows, 'window')}: shorten every")
    return windows, fit_drawn(drawn._replace(positions=kept[drawn.positions]), options, windows)


def make_windows(log: Source, options: Options) -> tuple[Windows, Options]:
    """Return a log's windows, and those of the options that are about the windows' columns."""
    kinds = options.kinds or {}
    own = match_columns([*options.ignore, *kinds], log.columns)
    windows = learn_windows(
        log,
        str(options.time),
        options.every or "",
        options.entity,
        [own[name] for name in options.ignore if name in own],
        kinds={own[name]: kind for name, kind in kinds.items() if name in own},
        day_first=options.day_first,
        decimal=options.decimal,
    )
    ignore = [name for name in options.ignore if name not in own]
    kinds = {name: kind for name, kind in kinds.items() if name not in own}
    return windows, replace(options, ignore=ignore, kinds=kinds, time=None, entity=None, every=None)


def draw(source: Source, options: Options) -> Drawn:
    options.naming(source.columns)  # A wrong name is told before a long file is read.
    most = METHODS[options.method].most_rows or np.inf
    return sample_rows(source, int(min(sample_size(len(source.columns)), most)), options.seed)


def fit_drawn(drawn: Drawn, options: Options, source: Source | None = None) -> Fit:
    """Fit a model to the rows drawn from a table. Series need all of its `source`."""
    options = options.naming(drawn.rows.column_names)
    if len(drawn.rows) < FEWEST_ROWS:
        raise ValueError(
            f"it takes {FEWEST_ROWS} rows to tell what is usual, not {len(drawn.rows)}"
        )
    plan: Plan | None = getattr(source, "plan", None)
    understood, sample, series = _read(drawn, options, source, plan)
    if not series and (index := getattr(source, "time_index", None)) not in (None, options.time):
        drawn = drawn._replace(rows=drawn.rows.drop_columns(index))
        understood, sample, series = _read(drawn, options, None, plan)
    if options.method == "auto":
        model = fit_default(sample, options.seed, series.timeline if series else None, plan)
    else:
        model = fit_plain(sample, options.method, options.label, options.seed, options.n_jobs)
    cells = cells_of_sample(model.encoding, sample)
    if series:
        cells.details[Course.name] = series.followed[..., drawn.positions]
    scored = judge(model, cells, options.n_jobs)
    scores, found = scored.scores, scored.findings
    is_fault = np.array([isinstance(check, Fault) for check in model.speakers])
    ordinary = np.delete(scores, found.rows[is_fault[found.checks]])
    moving = [k for k in sample.of("number", "category") if is_period(sample, k)]
    moving += [k for k in sample.of("number") if _wanders(sample.head[k])]
    moving += series.moving if series else []
    model = replace(
        model,
        windows=plan,
        has_twins=has_twins(cells),
        readings=tuple(understood.readings),
        doubts=tuple(understood.doubts),
        ordinary=Calibration.fit(ordinary if len(ordinary) >= FEWEST_ROWS else scores),
        fitted=Calibration.fit(scores),
        profile=Profile.fit(scored, drawn.n_rows, moving),
    )
    if not isinstance(options.contamination, str):
        model = replace(model, threshold=contamination_threshold(scores, options.contamination))
    return Fit(model, understood.columns, series.followed if series else None)


def _wanders(values: Floats) -> bool:
    """Tell a running balance, which goes up and down by small steps, from a measure."""
    if len(values := values[np.isfinite(values)]) < 50:
        return False
    steps, (low, high) = np.diff(values.clip(-1e300, 1e300)), np.quantile(values, [0.25, 0.75])
    is_smooth = np.median(np.abs(steps)) < 0.1 * (high - low)
    return bool(is_smooth and np.mean(steps != 0) > 0.9 and 0.02 < np.mean(steps < 0) < 0.98)


def _read(
    drawn: Drawn, options: Options, source: Source | None, plan: Plan | None
) -> tuple[Understood, Sample, Found | None]:
    """Return how to read a table, its sample, and any series."""

    def read(options: Options) -> tuple[Understood, Sample]:
        understood = understand(drawn, options, tuple(plan.keys) if plan else ())
        return understood, read_sample(drawn, understood, options.by, options.method in SAVABLE)

    understood, sample = plain = read(options)
    if source is None or options.method != "auto":
        return understood, sample, None
    try:
        if plan:
            return understood, sample, fit_windows(sample, source, plan)
        if not (keys := find_keys(sample, options)):
            return understood, sample, None
        if any(it.name == keys.entity and it.kind != "category" for it in sample.columns):
            understood, sample = read(replace(options, entity=keys.entity))
            place = [it.column for it in understood.readings].index(str(keys.entity))
            understood.readings[place] = understood.readings[place]._replace(why="it names series")
        found = fit_series(sample, source, drawn, keys, bool(options.time or options.entity))
        return (understood, sample, found) if found else (*plain, None)
    except NoSeries as why:
        noun = "window" if plan else "row"
        plain[0].doubts.append(f"each {noun} is judged alone, and not as part of a series: {why}")
        return *plain, None


def readings_table(model_readings: Sequence[tuple[str, str, str]]) -> pa.Table:
    """Return how each column was read, as a table."""
    columns = [pa.array(it, pa.string()) for it in zip(*model_readings, strict=True)]
    return pa.table(columns, ["column", "kind", "why"])
