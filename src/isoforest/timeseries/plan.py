"""How a log is cut into windows and summarised. A saved model of windows keeps it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from isoforest.columns.column import Column, column_from_state


class Plan(NamedTuple):
    length: int  # of a window, in microseconds
    entity: str | None
    clock: Column  # reads the time as seconds
    numbers: Sequence[Column]  # summarised by their mean, least and greatest
    others: Sequence[str]  # summarised by how many values they have

    @property
    def columns(self) -> list[str]:
        """The names of the columns that the log needs."""
        return [*self.keys[:-1], self.clock.name, *(it.name for it in self.numbers), *self.others]

    @property
    def keys(self) -> list[str]:
        """The columns that tell windows apart."""
        return ["window"] if self.entity is None else [self.entity, "window"]

    @property
    def options(self) -> str:
        """The command's options that ask for these windows."""
        units = {"d": 86_400e6, "h": 3600e6, "m": 60e6, "s": 1e6}
        unit, size = next((it for it in units.items() if self.length % it[1] == 0), ("ms", 1e3))
        entity = f"--entity {self.entity} " if self.entity else ""
        return f"{entity}--time {self.clock.name} --every {self.length / size:.15g}{unit}"

    def made(self, columns: Collection[Any]) -> bool:
        """Tell whether a table with these columns holds windows, and not events."""
        return "events" in columns and "gap_mean" in columns

    def is_log(self, table: Any) -> bool:
        """Tell whether a dict of columns or a list of dicts holds events."""
        first = table[0] if isinstance(table, list) and table else table
        return isinstance(first, Mapping) and not self.made(first)

    def to_state(self) -> dict[str, Any]:
        clock, *numbers = (column.to_state() for column in (self.clock, *self.numbers))
        return self._asdict() | {"clock": clock, "numbers": numbers, "others": [*self.others]}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Plan":
        clock, *numbers = map(column_from_state, [state["clock"], *state["numbers"]])
        plan = cls(state["length"], state["entity"], clock, numbers, state["others"])
        if {*map(type, plan.columns)} != {str} or type(plan.length) is not int or plan.length < 1:
            raise ValueError("its windows are not valid")
        return plan
