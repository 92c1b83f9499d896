"""Notices that a table holds series, and fits them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from isoforest.checks.periods import clocks_of, is_period, moments
from isoforest.checks.rules import NONE, Excuse
from isoforest.checks.sample import Sample
from isoforest.checks.stand_in import StandIn
from isoforest.columns.cells import Cells
from isoforest.detection.options import Options
from isoforest.io.sampling import Drawn
from isoforest.io.source import Source
from isoforest.timeseries.judging import FLAGGED
from isoforest.timeseries.model import NoSeries, Series
from isoforest.timeseries.plan import Plan
from isoforest.timeseries.shape import find_shape
from isoforest.timeseries.timeline import Followed, Layout, Timeline

# A table with more is taken for series only on request, since they are fitted in memory.
MOST_UNASKED_CELLS, MOST_UNASKED_COLUMNS = 60_000_000, 50
MOST_CANDIDATES = 3, 12  # columns that are tried as the time, and as the entity
# Where time leaves more of a column's spread than this, its rows are also judged alone.
NOISE = 0.8
LEVEL = 6.0  # the threshold, where series are all there is to judge


class Keys(NamedTuple):
    """The names of the columns that say when, and of what, a reading is."""

    time: str
    entity: str | None
    clock: str | None = None


class Found(NamedTuple):
    timeline: Timeline
    followed: Followed  # of the whole table

    @property
    def moving(self) -> list[int]:
        """The columns that change with time, so that a later table is bound to differ in them."""
        pairs = zip(self.timeline.layout.columns, self.timeline.series.unexplained, strict=True)
        return [column for column, left in pairs if left <= NOISE]


def find_keys(sample: Sample, options: Options) -> Keys | None:
    """Return the keys that the user named, with any others that make series of the table."""
    if options.time is False:
        return None
    names = [column.name for column in sample.columns]
    time, entity = options.time, options.entity or options.by
    times = [names.index(str(time))] if time else sample.of("time")[: MOST_CANDIDATES[0]]
    pairs = [(k, NONE) for k in times]
    pairs += [(k, clock) for k in times for clock in clocks_of(sample, k)[: MOST_CANDIDATES[0]]]
    if entity:
        entities = [names.index(entity)]
    else:
        clocks = {clock for _, clock in pairs}
        entities = [k for k in _candidates(sample) if k not in clocks] if times else []
    for k, clock in pairs:
        when, head = (moments(sample.columns, it, k, clock) for it in (sample.values, sample.head))
        facts = when, sample.values[entities], head, sample.head[entities]
        if shape := find_shape(*facts, sample.total_rows):  # type: ignore[arg-type]
            found = None if shape.entity is None else names[entities[shape.entity]]
            if time or found == entity or not entity:
                return Keys(
                    names[k], options.entity or found, None if clock == NONE else names[clock]
                )
    if not times and options.entity:
        raise ValueError(
            "entity needs a column of times, and the table has none: name it with time"
        )
    return Keys(names[times[0]], options.entity) if time or options.entity else None


def fit_series(
    sample: Sample, source: Source, drawn: Drawn, keys: Keys, is_asked: bool
) -> Found | None:
    """Fit a table's series, or raise NoSeries. Return None if its rows are better judged alone."""
    layout = _layout(sample, keys, [k for k in sample.of("number") if not is_period(sample, k)])
    n_columns = len(layout.columns)
    if not is_asked and not n_columns:
        return None
    if not is_asked and (
        n_columns > MOST_UNASKED_COLUMNS or sample.total_rows * (n_columns + 2) > MOST_UNASKED_CELLS
    ):
        raise NoSeries(f"it is so large that it takes time={keys.time!r} (--time) to ask for that")
    skipped = [
        (it.column, Excuse(it.column, it.value))
        for it in StandIn.fit(sample)
        if it.column in layout.columns
    ]
    layout = replace(layout, skipped=skipped)
    entity, time, values = _inputs(layout, sample, source)
    series = Series.fit(entity, time, values)
    is_noise = series.unexplained > NOISE
    if not is_asked and is_noise.any() and _holds_records(sample, layout):
        if is_noise.all():
            return None
        kept = [k for k, drop in zip(layout.columns, is_noise, strict=True) if not drop]
        layout = replace(layout, columns=kept, skipped=[it for it in skipped if it[0] in kept])
        series = Series.fit(entity, time, values := values[~is_noise])
        is_noise = is_noise[~is_noise]
    # Noise is judged with the rest of its row too, if there is any.
    is_lone = len(set(sample.of("number", "category")) - layout.keys) == 1
    alone = [k for k, both in zip(layout.columns, is_noise, strict=True) if is_lone or not both]
    timeline = Timeline(layout, series, LEVEL, alone)
    followed = timeline.follow((entity, time, values))
    if excuses := _excuses(sample, layout, followed[..., drawn.positions]):
        timeline = replace(timeline, layout=replace(layout, skipped=[*layout.skipped, *excuses]))
        followed = timeline.follow(_inputs(timeline.layout, sample, source))
    return Found(timeline, followed)


def fit_windows(sample: Sample, source: Source, plan: Plan) -> Found:
    """Fit the series of a log's counts and means. Each window is also judged with the others."""
    wanted = {"events", *(f"{column.name}_mean" for column in plan.numbers)}
    measures = [k for k in sample.of("number") if sample.columns[k].name in wanted]
    layout = _layout(sample, Keys(plan.keys[-1], plan.entity), measures)
    inputs = layout.read(source, sample.columns)
    series = Series.fit(*inputs)
    timeline = Timeline(layout, series, LEVEL, ())
    return Found(timeline, timeline.follow(inputs))


def _layout(sample: Sample, keys: Keys, columns: list[int]) -> Layout:
    names = [column.name for column in sample.columns]
    time, entity, clock = (NONE if name is None else names.index(name) for name in keys)
    return Layout(time, entity, columns, clock=clock)


def _inputs(layout: Layout, sample: Sample, source: Source) -> tuple:
    if len(sample) == sample.total_rows:
        return layout.inputs(Cells(sample.columns, sample.values, sample.raw))
    return layout.read(source, sample.columns)


def _candidates(sample: Sample) -> list[int]:
    """Return the columns that may name entities: those whose values come again and again."""
    found = sample.of("category")
    for k in sample.of("id", "text", "number"):
        values = sample.values[k]
        if sample.columns[k].kind == "number" and (sample.sound[k, sample.search] % 1 > 0).any():
            continue
        if len(np.unique(values)) <= 0.9 * len(values):
            found.append(k)
    return [k for k in found if not is_period(sample, k)][: MOST_CANDIDATES[1]]


def _holds_records(sample: Sample, layout: Layout) -> bool:
    """Tell whether a category changes from row to row, as an order's product does."""
    entity = sample.head[layout.entity] if layout.entity != NONE else np.zeros(sample.head.shape[1])
    order = np.lexsort((moments(sample.columns, sample.head, layout.time, layout.clock), entity))
    follows = np.diff(entity[order]) == 0
    return any(
        np.count_nonzero(np.diff(sample.head[k, order])[follows]) > 0.25 * follows.sum()
        for k in sample.of("category")
        if not is_period(sample, k)
    )


def _excuses(sample: Sample, layout: Layout, followed: Followed) -> list[tuple[int, Excuse]]:
    """Find what explains a column's odd readings, as a holiday does a shop's takings."""
    measures = [k for k in sample.of("number") if (np.abs(sample.values[k] - 0.5) > 0.5).any()]
    found = (
        (column, sample.excuse(surprise > FLAGGED, [column, layout.entity, *measures]))
        for column, surprise in zip(layout.columns, followed.judged.surprise, strict=True)
    )
    return [(column, excuse) for column, excuse in found if excuse and excuse.value == excuse.value]
