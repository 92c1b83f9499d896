"""Placing a column along an axis, so that no value is lost and none squashes the rest."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self
from zlib import crc32

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from isoforest.plots._data import Column, as_numbers
from isoforest.plots._style import WASH, characters_along, plain

REACH = 4  # how many times the span of the middle 90% is drawn to scale, on either side of it
BAY = 0.26  # the width of a bay, as a share of the range drawn to scale
MAX_CATEGORIES = 8
MAX_JITTERED = 30  # whole values along an axis


@dataclass(frozen=True)
class Ruler:
    """Where a column's values go on an axis.

    Values from `low` to `high` are drawn to scale. Those far below, those far above and blanks
    each go to a shaded bay beside that range.
    """

    name: str
    positions: NDArray[np.float64]  # one for each value, all finite
    low: float
    high: float
    ticks: dict[float, str] | None = None  # None for round numbers
    bays: dict[float, str] = field(default_factory=dict)
    unit: float = 1.0  # value = position * unit; not 1 where Matplotlib's sums would overflow
    is_whole: bool = False  # the values drawn to scale are integers

    def label(self, width: int) -> str:
        """Return the name in about `width` characters, with the unit if there is one."""
        return plain(self.name, width) + (
            f" (in units of {self.unit:.0e})" if self.unit != 1 else ""
        )

    def jittered(self) -> Self:
        """Return a ruler on which equal rows no longer hide each other, if the values are few."""
        span = self.high - self.low
        if not self.is_whole or span > min(MAX_JITTERED, len(self.positions) / 10):
            return self
        reach = min(0.25, span / 25)
        noise = np.random.default_rng(crc32(self.name.encode(errors="replace")))
        shifts = noise.uniform(-reach, reach, len(self.positions))
        return replace(self, positions=self.positions + shifts)

    def dress(self, ax: Axes, which: Literal["x", "y", "z"]) -> None:
        """Give one axis its label, limits, ticks and bays."""
        margin = BAY / 2 * (self.high - self.low)
        ends = [self.low - margin * 0.4, self.high + margin * 0.4]
        for bay in self.bays:
            ends += [bay - margin, bay + margin]
            if ax.name != "3d":
                shade = ax.axvspan if which == "x" else ax.axhspan
                shade(bay - 0.7 * margin, bay + 0.7 * margin, color=WASH, linewidth=0, zorder=0)
        axis, room = getattr(ax, f"{which}axis"), characters_along(ax, which)
        ticks = self.ticks
        if ticks is None and self.bays:
            ticks = self._ticks_between_bays(room, stacked=which != "x")
        if ticks is None:
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=self.is_whole))
        else:
            labels = [*ticks.values(), *self.bays.values()]
            if which == "x" and self._last_bays_touch(room):
                labels[-1] = f"\n{labels[-1]}"
            axis.set_ticks([*ticks, *self.bays], labels)
            if ax.name == "3d":  # where Matplotlib centres labels, whatever their length
                extra = 2.4 * max(max(map(len, labels)) - 4, 0) * (1 if which == "z" else 0.5)
                axis.set_tick_params(pad=3 + extra)
                axis.labelpad = 4 + 2 * extra
                if which == "z":  # leave room for its label
                    ax.set_box_aspect(None, zoom=0.92 - extra / 130)  # type: ignore[call-arg]
        ax.set(**{f"{which}lim": (min(ends), max(ends)), f"{which}label": self.label(room)})

    def _last_bays_touch(self, characters: int) -> bool:
        """Say whether the labels of the high bay and the blanks' are too long for one line."""
        right = [label for bay, label in self.bays.items() if bay > self.high]
        apart = BAY * characters / (1 + BAY * len(self.bays))
        return len(right) == 2 and len("".join(right)) / 2 + 0.5 > apart

    def _ticks_between_bays(self, characters: int, stacked: bool) -> dict[float, str]:
        """Return round ticks, few enough that their labels touch neither each other nor a bay's."""
        character = (self.high - self.low) * (1 + BAY * len(self.bays)) / characters
        locator = MaxNLocator(8, steps=[1, 2, 5, 10], integer=self.is_whole)
        places = np.asarray(locator.tick_values(self.low, self.high))
        labels = [f"{at:{',' * int(abs(places).max() >= 1e4)}.12g}" for at in places]

        def room(label: str) -> float:
            return (3 if stacked else len(label) - label.count(",") / 2 + 1) * character

        clear = [
            (at, label)
            for at, label in zip(places, labels, strict=True)
            if self.low - character <= at <= self.high + character
            and all(abs(at - bay) > (room(label) + room(far)) / 2 for bay, far in self.bays.items())
        ]
        stride = int(np.ceil(max(map(room, labels)) / (places[1] - places[0])))
        choices = (dict(clear[first::stride]) for first in range(stride))
        return max(choices, key=lambda ticks: (len(ticks) > 1, 0 in ticks, len(ticks)))


def ruler(name: str, column: Column, *, include: Iterable[Any] = ()) -> Ruler:
    """Return a ruler for a column, with the numbers or categories in `include` in plain view."""
    if column.dtype.kind == "O":
        return _category_ruler(name, column, include)
    values = as_numbers(column)
    is_time = column.dtype.kind == "M"
    low, high = _usual_range(values, include if column.dtype.kind == "f" else ())
    below, above, blank = values < low, values > high, np.isnan(values)

    size = max(abs(low), abs(high))
    unit = 1.0 if size == 0 or 1e-100 < size < 1e100 else 10 ** max(np.floor(np.log10(size)), -300)
    positions = np.clip(values, low, high) / unit
    low, high = low / unit, high / unit
    if high - low <= 1e-12 * abs(high):
        pad = 86_400 if is_time else max(1, abs(high) / 10)
        low, high = low - pad, high + pad
    span = high - low
    is_whole = bool(span >= 1 and (positions == np.round(positions))[~blank].all())

    def spell(value: float) -> str:
        if is_time:
            return _spell_time(value, span)
        # Far from 0, three digits would give a bay the label of the range beside it.
        away = abs(float(value) - float(low * unit))
        nearness = size / away if away > 0 else 1
        return spell_number(value, max(int(np.log10(max(nearness, 1))) + 2, 3))

    bays = {}
    for rows, position, sign, nearest in [
        (below, low - BAY * span, "≤", np.max),
        (above, high + BAY * span, "≥", np.min),
        (blank, high + BAY * span * (1 + above.any()), "", np.min),
    ]:
        if rows.any():
            far = values[rows]
            positions[rows] = position
            bays[position] = sign * bool(far.min() < far.max()) + spell(nearest(far))

    ticks = None
    if is_time:
        ticks = {
            t: spell(t) for t in low + span * np.array([0.25, 0.75] if bays else [0.1, 0.5, 0.9])
        }
    return Ruler(name, positions, low, high, ticks, bays, unit, is_whole)


def _usual_range(values: NDArray[np.float64], include: Iterable[float]) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    if finite.size:
        # Python's floats overflow to infinity quietly, which is what is wanted here.
        start = float(np.quantile(finite, 0.05, method="higher"))
        stop = float(np.quantile(finite, 0.95, method="lower"))
        if start < stop:
            reach = REACH * (stop - start)
            finite = finite[(finite >= start - reach) & (finite <= stop + reach)]
    finite = np.append(finite, [value for value in include if np.isfinite(value)])
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def _category_ruler(name: str, column: Column, include: Iterable[Any]) -> Ruler:
    """Number the categories from the commonest, with those that do not fit as one last entry."""
    ranked = [category for category, _ in Counter(column).most_common()]
    shown = ranked
    if len(ranked) > MAX_CATEGORIES:
        wanted = [category for category, _ in Counter(include).most_common(MAX_CATEGORIES // 2)]
        kept = list(dict.fromkeys(wanted + ranked))[: MAX_CATEGORIES - 1]
        shown = [category for category in ranked if category in kept]
    places = {category: place for place, category in enumerate(shown)}
    labels = ["(blank)" if category is None else plain(category, 20) for category in shown]
    if len(shown) < len(ranked):
        labels.append(f"({len(ranked) - len(shown):,} others)")
    positions = np.array([places.get(cell, len(shown)) for cell in column], dtype=np.float64)
    ticks = {float(place): label for place, label in enumerate(labels)}
    return Ruler(name, positions, -0.5, len(labels) - 0.5, ticks, is_whole=True)


def spell_number(value: float, digits: int = 3) -> str:
    """Write a number briefly, with at least that many significant digits."""
    if np.isnan(value):
        return "blank"
    text = (
        f"{value:,.0f}"
        if 10 ** (digits - 1) <= abs(value) < 10 ** (digits + 3)
        else f"{value:.{digits}g}"
    )
    return text.replace("inf", "∞").replace("e+0", "e").replace("e+", "e")


def _spell_time(seconds: float, span: float) -> str:
    if np.isnan(seconds):
        return "blank"
    moment = str(np.datetime64(round(seconds), "s"))
    day, time = moment.split("T")
    return day if span > 3 * 86_400 else f"{day}\n{time[: 5 if span > 600 else 8]}"
