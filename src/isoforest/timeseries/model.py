"""A table's series, fitted: what each number of each entity is expected to be at any time.

    series = Series.fit(entity, time, values)     # or NoSeries, with a reason for the user
    series.description, series.unexplained
    judged = series.start().judge(entity, time, values, whole=True)     # see judging.py
    Series.from_state(series.to_state())

`time` is float64 seconds since 1970, NaN or inf if unknown. `entity` is float64 keys, NaN if
blank, or None for a single series. `values` is float64 of shape (n_columns, n_rows), NaN if blank
and inf if unreadable. Rows come in any order.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest._native._series import COURSE, N_CLOCKS, N_PARTS, N_SEASONS, RHYTHM, Kernel
from isoforest.timeseries.judging import Tracker
from isoforest.timeseries.shape import Floats

# By isf_season, in include/isoforest/series_calendar.h.
SEASONS = ("hourly", "daily", "weekly", "weekly", *["monthly"] * 4, "yearly", "yearly")
LAST_TIME = 1e12  # in either direction; the calendar's arithmetic is safe within it


class NoSeries(ValueError):
    """The rows make no series. The message says why, such as "it is too short"."""


@dataclass(frozen=True, eq=False)
class Series:
    """The arrays have a row for each fitted entity, and then one for all that are unseen.

    include/isoforest/series.h describes a rhythm, a course and the parts of `floats`.
    """

    keys: Floats  # of the fitted entities, ascending
    rhythms: NDArray[np.void]
    courses: NDArray[np.void]  # by entity and column
    sizes: NDArray[np.int32]  # by entity, column and part
    floats: NDArray[np.float32]
    open_hours: Floats  # for each hour of the week from Monday: 1 if readings are due, or else 0
    clock: int  # whose summer time the seasons follow
    earliest: float  # times beyond these two are strays, and are not judged
    latest: float
    unexplained: Floats  # for each column, the share of its spread that time leaves

    @classmethod
    def fit(cls, entity: Floats | None, time: Floats, values: Floats) -> "Series":
        from isoforest.timeseries.fitting import fit_series

        return fit_series(entity, time, values)

    def start(self) -> Tracker:
        """Return a tracker that has seen no row yet. This costs next to nothing."""
        return Tracker(self)

    @property
    def step(self) -> float:
        """The usual seconds between two readings."""
        return float(self.rhythms["step"][-1])

    @property
    def description(self) -> str:
        """Such as "a reading every hour, with daily and weekly seasons"."""
        from isoforest.timeseries.words import describe_rhythm

        has = self.sizes[:-1, :, :N_SEASONS] > 0
        shares = dict.fromkeys(SEASONS, 0.0)
        for name in shares:
            shares[name] = has[..., np.equal(SEASONS, name)].any(axis=2).mean(axis=0).max()
        return describe_rhythm(self.step, [name for name in shares if shares[name] >= 0.1])

    def seasons(self, column: int, entity: float | None = None) -> set[str]:
        """Return the names of the seasons that one series has."""
        rows = np.flatnonzero(self.keys == (entity or 0.0))
        return {SEASONS[k] for k in np.flatnonzero(self.sizes[rows, column, :N_SEASONS])}

    @cached_property
    def kernel(self) -> Kernel:
        hours = np.append(0.0, np.cumsum(self.open_hours))
        return Kernel(
            self.keys, self.rhythms, self.courses, self.sizes, self.floats, hours, self.clock
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Series.from_state, (self.to_state(),)

    def to_state(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        for name in ("rhythms", "courses"):
            state[name] = state[name].view(np.float64).reshape(*state[name].shape, -1)
        return state

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Series":
        """Rebuild a model, with a ValueError for any state that the kernel could not trust."""

        def array(name: str, dtype: type, *shape: int) -> NDArray[Any]:
            found = np.asarray(state[name])
            if found.shape != shape or not np.isfinite(found).all():
                raise ValueError(f"its series' {name} are damaged")
            return np.require(found, dtype, ["C", "A"])

        n, width = len(state["keys"]), len(state["unexplained"])
        sizes = array("sizes", np.int32, n + 1, width, N_PARTS)
        courses = array("courses", np.float64, n + 1, width, COURSE.itemsize // 8)
        series = cls(
            keys=array("keys", np.float64, n),
            rhythms=array("rhythms", np.float64, n + 1, RHYTHM.itemsize // 8).view(RHYTHM)[:, 0],
            courses=courses.view(COURSE)[..., 0],
            sizes=sizes,
            floats=array("floats", np.float32, int(sizes.sum(dtype=np.int64))),
            open_hours=array("open_hours", np.float64, 168),
            clock=int(state["clock"]),
            earliest=float(state["earliest"]),
            latest=float(state["latest"]),
            unexplained=array("unexplained", np.float64, width),
        )
        if not (
            n > 0 < width
            and (np.diff(series.keys) > 0).all()
            and (sizes >= 0).all()
            and (series.rhythms["step"] > 0).all()
            and (np.abs(series.rhythms["shift"]) <= 2 * LAST_TIME).all()
            and series.clock in range(N_CLOCKS)
            and -LAST_TIME <= series.earliest <= series.latest <= LAST_TIME
        ):
            raise ValueError("its series are damaged")
        return series
