"""The report's pictures, as SVG images in data URIs. A browser runs nothing inside an image."""

import io
import warnings
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import compress

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from isoforest.plots._comparison import draw_change, draw_curve
from isoforest.plots._data import Column
from isoforest.plots._distributions import (
    MAX_PANELS,
    PANEL_SIZE,
    draw_distribution,
    score_histogram,
)
from isoforest.plots._map import MAP_SIZE, UNKNOWN, draw_map, lay_out
from isoforest.plots._series import SERIES_SIZE, draw_series
from isoforest.report.content import Report, Rows

SETTINGS = {
    "svg.fonttype": "none",  # the browser draws the text, so every script it knows will show
    "svg.hashsalt": "isoforest",  # the same report gives the same bytes
    "font.sans-serif": ["DejaVu Sans", "Verdana"],  # about equally wide
}


@dataclass(frozen=True)
class Spot:
    """Where one of the top rows lies on the map, in percent from the top left corner."""

    number: int
    reason: str
    left: float
    top: float


@dataclass
class Picture:
    name: str
    uri: str = ""
    spots: list[Spot] = field(default_factory=list)


def gather(report: Report) -> Rows:
    """Return the sample, followed by those of the top rows that it lacks."""
    sample, top = report.sample, report.top
    extra = np.flatnonzero(~np.isin(top.numbers, sample.numbers))
    return Rows(
        numbers=np.concatenate([sample.numbers, top.numbers[extra]]),
        scores=np.concatenate([sample.scores, top.scores[extra]]),
        values={
            name: np.concatenate([column, top.values[name][extra]])
            for name, column in sample.values.items()
        },
        causes=[*sample.causes, *(top.causes[i] for i in extra.tolist())],
    )


def draw_overview(report: Report, rows: Rows) -> Picture:
    places = {name: place for place, name in enumerate(rows.values)}
    causes = np.array(
        [places.get(names[0], UNKNOWN) if names else UNKNOWN for names in rows.causes]
    )
    layout = lay_out(dict(rows.values), rows.scores, report.threshold, causes)
    with _drawing("Map of the rows", MAP_SIZE) as (ax, picture):
        ax.set_position((0, 0, 1, 1))  # also takes the axes out of the automatic layout
        draw_map(ax, layout, rows.scores, rows.numbers)
        ax.apply_aspect()
        fractions = (ax.transData - ax.figure.transFigure).transform(layout.points)
    reasons = dict(zip(report.top.numbers, report.reasons, strict=True))
    for row in np.flatnonzero(layout.flags & np.isin(rows.numbers, report.top.numbers)):
        number, (x, y) = rows.numbers[row], fractions[row]
        picture.spots.append(Spot(int(number), reasons[number], 100 * x, 100 * (1 - y)))
    return picture


def draw_scores(report: Report) -> Picture:
    with _drawing("Histogram of the scores", (4.6, 4.4)) as (ax, picture):
        score_histogram(report.sample.scores, report.threshold, ax=ax)
        if len(report.sample.scores) < report.n_rows:
            ax.set_ylabel("rows in the sample")
    return picture


def draw_columns(report: Report, rows: Rows) -> list[Picture]:
    """Draw the columns that reasons name most, marking in each the rows that it made strange."""
    flags = rows.scores > report.threshold
    mentions = Counter(name for causes in compress(rows.causes, flags) for name in causes)
    n_sampled = len(report.sample.scores)
    pictures = []
    for name in sorted(rows.values, key=lambda name: -mentions[name])[:MAX_PANELS]:
        marked = flags & np.array([name in causes for causes in rows.causes])
        shown = marked | (np.arange(len(marked)) < n_sampled)
        for title, column in _views(name, rows.values[name][shown]):
            with _drawing(title, PANEL_SIZE) as (ax, picture):
                draw_distribution(ax, title, column, marked[shown], n_sampled)
            pictures.append(picture)
    return pictures


def draw_changes(report: Report) -> list[Picture | None]:
    """Draw each change that has a before and an after."""
    pictures: list[Picture | None] = []
    for change in (report.changes or ())[:MAX_PANELS]:
        if change.bars:
            with _drawing(change.description, (4.2, 2.6)) as (ax, picture):
                draw_change(ax, change.bars)
        pictures.append(picture if change.bars else None)
    return pictures


def draw_all_series(report: Report) -> list[Picture]:
    pictures = []
    for it in report.series:
        with _drawing(it.title, SERIES_SIZE) as (ax, picture):
            draw_series(ax, it.time, it.values, it.low, it.high, it.flagged, it.title)
        pictures.append(picture)
    return pictures


def draw_evaluation(report: Report) -> Picture | None:
    if (it := report.evaluation) is None:
        return None
    with _drawing("Precision against recall", (5.2, 3.6)) as (ax, picture):
        draw_curve(ax, it.curve, (it.recall, it.precision), it.n_real / it.n_rows)
    return picture


def _views(name: str, column: Column) -> Iterator[tuple[str, Column]]:
    """Yield the column, and for times also the hour, which is often what is odd about them."""
    yield name, column
    if column.dtype.kind == "M":
        hours = np.floor((column - column.astype("datetime64[D]")) / np.timedelta64(1, "h"))
        if (hours > 0).any():
            yield f"{name}: hour of day", hours


@contextmanager
def _drawing(name: str, size: tuple[float, float]) -> Iterator[tuple[Axes, Picture]]:
    """Yield axes to draw on, and a picture that holds the drawing once the block has ended."""
    with matplotlib.style.context(["default", SETTINGS]), warnings.catch_warnings():
        # Matplotlib's font only measures the text here, so a glyph that it lacks does no harm.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure = Figure(figsize=size, layout="constrained")
        picture = Picture(name)
        yield figure.add_subplot(), picture
        image = io.BytesIO()
        figure.savefig(image, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    picture.uri = f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"
