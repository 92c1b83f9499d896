"""Settles the spellings that a column's own cells leave open: 1.234, and 03/04/2024."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest.columns.buffers import Array
from isoforest.columns.column import DAY, Column, NumberColumn, TimeColumn
from isoforest.columns.notation import Reading


@dataclass
class Notation:
    """What is known of how a table is written, and the notes on what had to be inferred."""

    day_first: bool | None
    decimal: str | None
    doubts: list[str] = field(default_factory=list)

    def follow(self, columns: Iterable[Column]) -> None:
        """Take what is unknown from columns that leave no doubt: one table is written one way."""
        settled = list(columns)
        if self.decimal is None:
            self.decimal = _agreed({c.decimal for c in settled if isinstance(c, NumberColumn)})
        if self.day_first is None:
            self.day_first = _agreed({c.day_first for c in settled if isinstance(c, TimeColumn)})

    def choose(self, found: list[Reading], array: Array) -> Reading:
        """Pick one of a column's readings, or raise ValueError if nothing speaks for either."""
        if len(found) == 1:
            return found[0]
        (column, ours), (_, theirs) = found
        differ = np.isfinite(ours) & (ours != theirs)
        is_time = column.kind == "time"
        if isinstance(column, TimeColumn) and not differ.any():
            return Reading(replace(column, day_first=self.day_first), ours)
        if is_time and self.day_first is not None:
            return found[self.day_first]
        if not is_time and (self.decimal is not None or not differ.any()):
            return found[self.decimal == ","]
        example = str(array[int(differ.argmax())]).strip()
        infer = self._infer_order if is_time else self._infer_mark
        return found[infer(column.name, example, ours, theirs)]

    def _infer_order(
        self, name: str, example: str, by_month: NDArray[np.float64], by_day: NDArray[np.float64]
    ) -> bool:
        """Return whether the day comes first."""
        if re.match(r"\d+\.", example):  # as it does wherever dates are written with dots
            return True
        doubt = f"no date in {name!r} shows whether {example} has the day or the month first"
        sense = _sense(by_month), _sense(by_day)
        if not any(sense):
            raise ValueError(f"{doubt}: say which with day_first= (--day-first or --month-first)")
        day_first = sense[1] > sense[0]
        self.doubts.append(f"{doubt}: read as {'day' if day_first else 'month'} first")
        return day_first

    def _infer_mark(
        self, name: str, example: str, by_point: NDArray[np.float64], by_comma: NDArray[np.float64]
    ) -> bool:
        """Return whether the decimal mark is a comma. Every mark has three digits after it."""
        has_comma = "," in example
        marked = np.isfinite(by_point) & (by_point != by_comma)
        unmarked = np.abs(
            by_point[(by_point == by_comma) & np.isfinite(by_point) & (by_point != 0)]
        )
        doubt = f"no number in {name!r} shows whether {example} has a decimal or a thousands mark"
        if len(unmarked):  # the reading that puts the two kinds of cell closer together
            thousands = np.median(np.maximum(np.abs(by_point), np.abs(by_comma))[marked])
            groups_digits = bool(thousands < 1000**0.5 * np.median(unmarked))
            if has_comma and not groups_digits:
                raise ValueError(f'{doubt}: say which with decimal= (--decimal "." or ",")')
        elif has_comma:  # the other reading would only change the column's unit
            groups_digits = True
        else:
            return False
        self.doubts.append(f"{doubt}: read as a {'thousands' if groups_digits else 'decimal'} mark")
        return groups_digits != has_comma


def _sense(times: NDArray[np.float64]) -> int:
    """Return 2 for dates that are clearly monthly, 1 for a run of days, and 0 for any others."""
    times = times[np.isfinite(times)]
    days = np.unique(times // DAY).astype(np.int64).astype("M8[D]")
    if _are_monthly(days):
        return 2
    # Stray dates aside. The first days of January may be the first of each month.
    middle = days[len(days) // 2]
    run = days[np.abs(days - middle).astype(int) < 12]
    may_be_months = middle.item().month == 1 and len(days) > 1 and not np.any(times % DAY)
    return int(len(run) > 0.6 * len(days) and not may_be_months)


def _are_monthly(days: NDArray[np.datetime64]) -> bool:
    """Tell months and quarters from the few days of one month that they could be mistaken for."""
    months = days.astype("M8[M]")
    steps, n_years = np.diff(months).astype(int), len(np.unique(days.astype("M8[Y]")))
    is_regular = len(steps) > 1 and steps.min() == steps.max()
    if np.all(days == months):
        return n_years > 1 or (is_regular and (steps[0] > 1 or len(days) == 12))
    return n_years > 1 and is_regular and steps[0] < 12 and len(np.unique(days - months)) == 1


def _agreed(choices: set[Any]) -> Any:
    return choices.pop() if len(choices) == 1 else None
