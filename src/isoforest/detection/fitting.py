"""Fits a TableModel to a sample of a table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from isoforest.checks.check import Fault
from isoforest.checks.periods import is_period
from isoforest.columns.column import Column
from isoforest.columns.names import match_columns
from isoforest.columns.wording import counted
from isoforest.detection.default import cells_of_sample, fit_default
from isoforest.detection.methods import METHODS, fit_plain
from isoforest.detection.options import Options
from isoforest.detection.reading import read_sample, understand
from isoforest.io.sampling import Drawn, sample_rows, sample_size
from isoforest.io.source import Source, open_table
from isoforest.model.calibration import Calibration
from isoforest.model.profile import Profile
from isoforest.model.scoring import judge
from isoforest.model.table import SAVABLE, TableModel
from isoforest.model.threshold import contamination_threshold
from isoforest.timeseries.windows import Windows, learn_windows

FEWEST_ROWS = 3


class Fit(NamedTuple):
    model: TableModel
    spelled: Sequence[Column]  # the model's columns with the text that it does not keep


def fit_source(source: Source, options: Options) -> tuple[Source, Fit]:
    """Return what is to be scored, which is the table or its windows, and the model for that."""
    if not options.every:
        return source, fit_drawn(draw(source, options), options)
    source, options = make_windows(source, options)
    whole: Source = source
    if source.completed and len(source.table) - len(source.completed.rows) >= FEWEST_ROWS:
        kept = np.delete(np.arange(len(source.table)), source.completed.rows)
        whole = open_table(source.table.take(kept))
    drawn = draw(whole, options)
    if drawn.n_rows < FEWEST_ROWS:
        raise ValueError(f"the log fills just {counted(drawn.n_rows, 'window')}: shorten every")
    model, spelled = fit_drawn(drawn, options, source.plan.keys)
    return source, Fit(replace(model, windows=source.plan), spelled)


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


def fit_drawn(drawn: Drawn, options: Options, keys: Sequence[str] = ()) -> Fit:
    """Fit a model to the rows drawn from a table. `keys` tell windows apart."""
    options = options.naming(drawn.rows.column_names)
    if len(drawn.rows) < FEWEST_ROWS:
        raise ValueError(
            f"it takes {FEWEST_ROWS} rows to tell what is usual, not {len(drawn.rows)}"
        )
    understood = understand(drawn, options, keys)
    sample = read_sample(drawn, understood, options.by, hide=options.method in SAVABLE)
    if options.method == "auto":
        model = fit_default(sample, options.seed)
    else:
        model = fit_plain(sample, options.method, options.label, options.seed, options.n_jobs)
    scored = judge(model, cells_of_sample(model.encoding, sample), options.n_jobs)
    scores, found = scored.scores, scored.findings
    is_fault = np.array([isinstance(check, Fault) for check in model.encoding.checks])
    ordinary = np.delete(scores, found.rows[is_fault[found.checks]])
    moving = [k for k in sample.of("number", "category") if is_period(sample, k)]
    model = replace(
        model,
        readings=tuple(understood.readings),
        doubts=tuple(understood.doubts),
        ordinary=Calibration.fit(ordinary if len(ordinary) >= FEWEST_ROWS else scores),
        fitted=Calibration.fit(scores),
        profile=Profile.fit(scored, drawn.n_rows, moving),
    )
    if not isinstance(options.contamination, str):
        model = replace(model, threshold=contamination_threshold(scores, options.contamination))
    return Fit(model, understood.columns)


def readings_table(model_readings: Sequence[tuple[str, str, str]]) -> pa.Table:
    """Return how each column was read, as a table."""
    columns = [pa.array(it, pa.string()) for it in zip(*model_readings, strict=True)]
    return pa.table(columns, ["column", "kind", "why"])
