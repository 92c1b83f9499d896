"""How to fit a table model. `detect` explains each option."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real

from isoforest.columns.names import find_column
from isoforest.detection.methods import METHODS


@dataclass(frozen=True)
class Options:
    method: str = "auto"
    contamination: float | str = "auto"
    ignore: str | Iterable[str] = ()
    label: str | None = None
    seed: int = 0
    n_jobs: int | None = -1
    day_first: bool | None = None
    decimal: str | None = None
    kinds: Mapping[str, str] | None = None
    by: str | None = None
    time: str | bool | None = None
    entity: str | None = None
    every: str | None = None
    truth: str | None = None

    def __post_init__(self) -> None:
        ignore = [self.ignore] if isinstance(self.ignore, str) else self.ignore
        object.__setattr__(self, "ignore", tuple(map(str, ignore)))
        if self.method == "auto" and self.label is not None:
            object.__setattr__(self, "method", "proximity")
        method, share = self.method, self.contamination
        if method not in METHODS:
            raise ValueError(f"there is no method {method!r}: choose from {', '.join(METHODS)}")
        if METHODS[method].needs_label and self.label is None:
            raise ValueError(f"the method {method!r} needs a label column")
        if self.label is not None and not METHODS[method].needs_label:
            raise ValueError(f"the method {method!r} has no use for a label: ignore {self.label!r}")
        if self.by is not None and method != "auto":
            raise ValueError(f"only the method 'auto' judges numbers by group, not {method!r}")
        if share != "auto" and not (isinstance(share, Real) and 0 <= share <= 0.5):
            raise ValueError(f'contamination must be "auto" or from 0 to 0.5, not {share!r}')
        if not isinstance(self.seed, Integral) or not 0 <= self.seed < 2**32:
            raise ValueError(
                f"seed must be a whole number from 0 to {2**32 - 1}, not {self.seed!r}"
            )
        if self.truth is not None and self.every:
            raise ValueError("truth is about rows, and every judges windows of them")
        if self.time is True or (self.every and not self.time):
            raise ValueError("time must be the name of a column of times, which every needs")
        if self.entity and self.time is False:
            raise ValueError("entity is for series, which time=False turns off")
        if (self.time or self.entity) and not self.every and method != "auto":
            raise ValueError(f"only the method 'auto' judges series, not {method!r}")

    def naming(self, columns: Collection[str]) -> "Options":
        """Return the same options with each column's name as the table spells it."""

        def find(name: object) -> str:
            return find_column(str(name), columns)

        named = {key: getattr(self, key) for key in ("label", "by", "time", "entity", "truth")}
        found = {key: find(it) for key, it in named.items() if it is not None and it is not False}
        kinds = {find(name): kind for name, kind in (self.kinds or {}).items()}
        return replace(self, ignore=[*map(find, self.ignore)], kinds=kinds, **found)  # type: ignore[arg-type]
