"""Table models in older files."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from isoforest.checks.blank import Blank
from isoforest.checks.check import Check
from isoforest.checks.cycle import SLOTS, Cycle
from isoforest.checks.date import Date
from isoforest.checks.gap import Gap
from isoforest.checks.group_range import GroupRange
from isoforest.checks.pair import Pair
from isoforest.checks.range import Range
from isoforest.checks.rare import Rare
from isoforest.checks.rules import NONE, Tail
from isoforest.checks.state import checks_to_state
from isoforest.checks.unreadable import Unreadable
from isoforest.columns.cells import Floats
from isoforest.columns.column import Column, column_from_state
from isoforest.model.migrations.auto import auto_from_version_1


def table_from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of a TableModel that scores as this one of format version 1 did."""
    old = state["encoding"]
    columns = [*map(column_from_state, old["columns"])]
    floats = np.array(old["floats"]).astype(np.float64, casting="equiv").ravel()
    pieces = zip(old["checks"], np.split(floats, old["ends"])[:-1], strict=True)
    made = [[*_checks(columns, piece, int(old["n_rows"]), **about)] for about, piece in pieces]
    # A check keeps its place, which is its feature's. What it splits into follows them all.
    checks = [first for first, *_ in made] + [check for _, *more in made for check in more]
    encoding = {name: old[name] for name in ("columns", "n_features", "notable")}
    readings = [[it.name, it.kind, "it was fitted as such"] for it in columns]
    readings += [
        [name, "ignored" if why == "it is ignored" else "unused", why]
        for name, why in state["left_out"]
    ]
    is_auto = state["method"] == "auto"
    return {name: state[name] for name in ("method", "penalty_weight", "threshold", "doubts")} | {
        "has_twins": False,
        "encoding": encoding | checks_to_state(checks),
        "detector": auto_from_version_1(state["detector"]) if is_auto else state["detector"],
        "readings": readings,
        "groups": state["floods"],
        "windows": state.get("windows"),
        **dict.fromkeys(("ordinary", "fitted", "profile", "verdicts", "series")),
    }


def _checks(
    columns: list[Column],
    floats: Floats,
    n_rows: int,
    kind: str,
    column: int,
    since: int,
    group: int,
) -> Iterator[Check]:
    if kind == "range":
        yield from _ranges(columns[column].kind, floats, n_rows, column, since, group)
        return
    categories: Any = columns[column]
    n_codes = SLOTS[kind] + 1 if kind in SLOTS else len(categories.categories) + 1
    about: Any = {"column": column, "tables": floats.reshape(3, -1, n_codes), "n_rows": n_rows}
    if kind in SLOTS:
        yield Cycle(**about, period=kind)
    elif group != NONE:
        yield Pair(**about, group=group)
    else:
        yield Rare(**about)
        if (blank := categories.blank) is not None:
            share = about["tables"].item(2, 0, blank)
            yield Blank(column=column, value=float(blank), score=0.0, share=share, n_rows=n_rows)


def _ranges(
    kind: str, floats: Floats, n_rows: int, column: int, since: int, group: int
) -> Iterator[Check]:
    head, scaling = floats[:14].tolist(), floats[14:].reshape(2, -1)
    knee, negative, blank, unreadable, blank_share, stand_in = head[8:]
    usual = scaling[0] + scaling[1] * np.c_[head[6:8]]
    if knee:
        usual = np.sign(usual) * knee * np.expm1(np.minimum(np.abs(usual), 700))
    about: Any = {"column": column, "low": Tail(*head[:3]), "high": Tail(*head[3:6])}
    about |= {"usual": usual, "knee": knee, "negative": negative, "stand_in": stand_in}
    if group != NONE:
        yield GroupRange(**about, group=group, scaling=scaling)
    elif since != NONE:
        yield Gap(**about, since=since)
    else:
        yield (Date if kind == "time" else Range)(**about)
        yield Blank(column=column, value=np.nan, score=blank, share=blank_share, n_rows=n_rows)
        yield Unreadable(column=column, score=unreadable)
