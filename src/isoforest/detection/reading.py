"""From a table's drawn rows to the sample that checks learn from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from isoforest.checks.rules import NONE
from isoforest.checks.sample import Sample
from isoforest.columns.align import Alignment
from isoforest.columns.cells import Floats
from isoforest.columns.column import CategoryColumn, Column, IdColumn
from isoforest.columns.inference import infer_columns
from isoforest.columns.privacy import hide_rare
from isoforest.columns.wording import listed
from isoforest.detection.options import Options
from isoforest.io.sampling import Drawn
from isoforest.model.table import IGNORED, Reading

RESULT_COLUMNS = ("anomaly_score", "is_outlier", "reason")


class Understood(NamedTuple):
    readings: list[Reading]  # of every column of the table
    columns: list[Column]  # of those that are read, with the text of every category
    doubts: list[str]


def understand(drawn: Drawn, options: Options, keys: tuple[str, ...] = ()) -> Understood:
    """Work out how to read each column. `keys` are those that tell windows apart."""
    names = drawn.rows.column_names
    skipped = dict.fromkeys(options.ignore, (IGNORED, "it is ignored"))
    skipped |= {options.truth: ("unused", "it holds the answers")} if options.truth else {}
    skipped |= dict.fromkeys(keys, ("unused", "it names the window"))
    if set(RESULT_COLUMNS) <= set(names):
        skipped |= dict.fromkeys(RESULT_COLUMNS, ("unused", "it is the result of an earlier run"))
    series = {options.time: "time", options.entity: "category"}
    if clash := [it for it in (options.label, options.by, *series) if it in skipped]:
        raise ValueError(f"{clash[0]!r} cannot be both used and ignored")
    if options.time and options.time == options.entity:
        raise ValueError(f"column {options.time!r} cannot be both the entity and the time")
    named = series | {options.by: "category"}
    kinds = dict(options.kinds or {}) | {str(name): it for name, it in named.items() if name}
    if options.method == "proximity" and options.label:
        kinds[options.label] = "category"
    rows = drawn.rows.select([name for name in names if name not in skipped])
    spelling = {"day_first": options.day_first, "decimal": options.decimal}
    inferred, doubts = vars(infer_columns(rows, drawn.n_rows, kinds, **spelling)).values()  # type: ignore[arg-type]
    skipped |= {name: (it.kind if it else "unused", why) for name, (it, why) in inferred.items()}
    columns = [column for column, _ in inferred.values() if column]
    columns += map(IdColumn, keys * (options.method == "auto"))  # for their series alone
    return Understood([Reading(name, *skipped[name]) for name in names], columns, doubts)


def read_sample(drawn: Drawn, understood: Understood, by: str | None, hide: bool) -> Sample:
    """Read the drawn rows. With `hide`, the sample's columns keep no text that names someone."""
    columns = understood.columns
    if not any(column.is_needed for column in columns):
        whys = listed(f"{name!r} ({why})" for name, _, why in understood.readings)
        raise ValueError(
            "the table has no column of numbers, dates or categories to look at"
            + (f": left out {whys}" if whys else "")
        )
    raw = [drawn.rows[column.name] for column in columns]
    values = _read_parts(columns, raw, drawn.parts)
    texts = {
        k: [*map(str, column.categories)]
        for k, column in enumerate(columns)
        if isinstance(column, CategoryColumn)
    }
    kept = list(columns)
    for k, column in enumerate(columns):
        if hide and isinstance(column, CategoryColumn):
            counts = np.bincount(values[k].astype(np.intp), minlength=len(texts[k]))
            kept[k] = hide_rare(column, counts)
    if texts and hide:  # where two short hashes meet, both categories have the code of one
        values = _read_parts(kept, raw, drawn.parts)
    head = values
    if drawn.n_rows > len(drawn.rows):
        head = Alignment(kept).read([drawn.head[column.name] for column in kept]).values
    sound = np.where(np.isinf(values), np.nan, values)
    names = [column.name for column in columns]
    return Sample(
        kept, values, sound, head, drawn.n_rows, texts, raw, names.index(by) if by else NONE
    )


def _read_parts(columns: Sequence[Column], raw: list, parts: np.ndarray) -> Floats:
    """Read the rows of each file on their own, since each may have its own spelling."""
    alignment, starts = Alignment(columns), np.flatnonzero(np.diff(parts, prepend=-1)).tolist()
    pieces = [
        alignment.read([cells[start:stop] for cells in raw], int(parts[start])).values
        for start, stop in zip(starts, [*starts[1:], len(parts)], strict=True)
    ]
    return np.concatenate(pieces, axis=1)
