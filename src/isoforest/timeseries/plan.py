"""How a log is cut into windows and summarised. A saved model of windows keeps it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from isoforest.columns.column import Column, column_from_state

HOUR = 3_600_000_000  # microseconds
# A length that is a whole number of these is cut by the calendar. A month is taken at its mean.
WEEK, MONTH = 168 * HOUR, 2_629_746_000_000
MOST_CELLS = 400_000_000  # of a table of windows, which then takes about 10 GB to make


class Plan(NamedTuple):
    length: int  # of a window, in microseconds
    entity: str | None
    clock: Column  # reads the time as seconds
    numbers: Sequence[Column]  # summarised by their mean, least and greatest
    others: Sequence[str]  # summarised by how many values they have
    # Both are off in a file of format version 1.
    counts_empty: bool = False  # whether a usually active entity's empty windows have rows
    ties_by_value: bool = False  # whether events at one time are summed in the order of values
    hours: Column | None = None  # the time of day, where `clock` holds only the date

    @property
    def columns(self) -> list[str]:
        """The names of the columns that the log needs."""
        return [*self.keys[:-1], *(it.name for it in (*self.times, *self.numbers)), *self.others]

    @property
    def times(self) -> list[Column]:
        """The columns that say when an event was."""
        return [self.clock, self.hours] if self.hours else [self.clock]

    @property
    def keys(self) -> list[str]:
        """The columns that tell windows apart."""
        return ["window"] if self.entity is None else [self.entity, "window"]

    @property
    def measures(self) -> list[str]:
        """The columns that summarise a window's events."""
        numbers = [f"{it.name}_{what}" for it in self.numbers for what in ("mean", "min", "max")]
        others = [f"{name}_distinct" for name in self.others]
        return ["events", "gap_mean", "gap_std", *numbers, *others]

    @property
    def options(self) -> str:
        """The command's options that ask for these windows."""
        units = {"mo": MONTH, "w": WEEK, "d": 24 * HOUR, "h": HOUR, "m": 60e6, "s": 1e6}
        unit, size = next((it for it in units.items() if self.length % it[1] == 0), ("ms", 1e3))
        entity = f"--entity {self.entity} " if self.entity else ""
        return f"{entity}--time {self.clock.name} --every {self.length / size:.15g}{unit}"

    def check_size(self, n_windows: int) -> None:
        """Refuse more windows than memory can be expected to hold."""
        if n_windows > (most := MOST_CELLS // len(self.keys + self.measures)):
            raise ValueError(
                f"the log makes over {most:,} windows, too many to hold: lengthen every"
            )

    def made(self, columns: Collection[Any]) -> bool:
        """Tell whether a table with these columns holds windows, and not events."""
        return "events" in columns and "gap_mean" in columns

    def is_log(self, table: Any) -> bool:
        """Tell whether a dict of columns or a list of dicts holds events."""
        first = table[0] if isinstance(table, list) and table else table
        return isinstance(first, Mapping) and not self.made(first)

    def to_state(self) -> dict[str, Any]:
        clock, *numbers = (column.to_state() for column in (self.clock, *self.numbers))
        read = {"clock": clock, "numbers": numbers, "hours": self.hours and self.hours.to_state()}
        return self._asdict() | read | {"others": [*self.others]}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Plan":
        clock, *numbers = map(column_from_state, [state["clock"], *state["numbers"]])
        hours = column_from_state(state["hours"]) if state.get("hours") else None
        plan = cls(**{**state, "clock": clock, "numbers": numbers, "hours": hours})
        if {*map(type, plan.columns)} != {str} or type(plan.length) is not int or plan.length < 1:
            raise ValueError("its windows are not valid")
        return plan
