"""What the user asked for, by the step that it concerns."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from typer import BadParameter

Keep = Literal["all", "normal", "outliers"]


@dataclass(frozen=True)
class Reading:
    """Where the rows come from, and whether they are events to be grouped into windows."""

    file: Path
    sheet: str | None
    header_row: int | None
    encoding: str
    entity: str | None
    time: str | None
    every: str | None

    def __post_init__(self) -> None:
        if (self.entity or self.time or self.every) and not (self.time and self.every):
            raise BadParameter("windows need both --time and --every, as in --time at --every 5m.")

    @property
    def from_stdin(self) -> bool:
        return str(self.file) == "-"

    @property
    def is_stream(self) -> bool:
        """Whether `score` answers each line as it comes."""
        return self.from_stdin and not self.time


@dataclass(frozen=True)
class Fitting:
    """The arguments of `fit_table`."""

    method: str
    contamination: float | str
    ignore: Sequence[str]
    label: str | None
    seed: int
    day_first: bool | None
    decimal: str | None


@dataclass(frozen=True)
class Writing:
    """What to show and what to write."""

    top: int
    output: Path | None
    keep: Keep
    report: Path | None
    save: Path | None = None

    def require_output(self) -> None:
        """Refuse a choice of rows that nothing would receive."""
        if self.keep != "all" and not self.output:
            raise BadParameter("--keep chooses the rows for --output, so give that too.")
