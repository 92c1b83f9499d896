"""The verdicts file: a CSV that people can read, edit in a spreadsheet and keep in git.

After `verdict`, `problem`, `value` and `note` come the table's own columns. A line with a problem's
key is about that problem, and any other is about the row whose cells it holds.
"""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from isoforest._files import atomic_path, check_kind
from isoforest.columns.names import match_columns
from isoforest.columns.wording import listed
from isoforest.detection.problems import Problem
from isoforest.io.lines import FORMULA, csv_cells
from isoforest.model.findings import Scored
from isoforest.model.scoring import Scoring
from isoforest.model.table import IGNORED, TableModel
from isoforest.model.verdicts import row_hashes

FIELDS = ["verdict", "problem", "value", "note"]
WORDS = {"real": True, "fine": False}


class Verdict(NamedTuple):
    verdict: str
    problem: str = ""
    value: str = ""  # of a problem: the one value, or the furthest, that the verdict is about
    note: str = ""
    cells: Mapping[str, str] = {}
    line: int = 0  # in the file

    @property
    def is_real(self) -> bool | None:
        return WORDS.get(self.verdict.strip().lower())


@dataclass
class VerdictsFile:
    path: Path
    verdicts: list[Verdict] = field(default_factory=list)
    separator: str = ","

    @classmethod
    def read(cls, path: Path) -> "VerdictsFile":
        try:
            text = path.read_text("utf-8-sig")
        except UnicodeError:
            raise ValueError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None
        if not text.strip():
            return cls(path)
        if not (start := re.match(r'\s*"?verdict"?([,;\t])"?problem', text, re.IGNORECASE)):
            raise ValueError(f"{path} is no verdicts file, whose columns start {','.join(FIELDS)}")
        lines = csv.reader(io.StringIO(text), delimiter=start[1])
        verdicts, names, number = [], None, 1
        for line in lines:
            cells = [it[1:] if it[:1] == "'" and re.match(FORMULA, it) else it for it in line]
            if any(cells) and names is None:
                names = cells[len(FIELDS) :]
            elif any(cells) and names is not None:
                cells += [""] * (len(FIELDS) + len(names) - len(cells))
                names += [f"column_{k + 1}" for k in range(len(FIELDS) + len(names), len(cells))]
                own = dict(zip(names, cells[len(FIELDS) :], strict=True))
                verdicts.append(
                    Verdict(cells[0], cells[1].strip(), cells[2], cells[3], own, number)
                )
            number = lines.line_num + 1
        return cls(path, verdicts, start[1])

    def columns(self, model: TableModel) -> list[str]:
        """Return the table's columns to write: those it has, and the model's, but none ignored."""
        had = [*dict.fromkeys(name for it in self.verdicts for name in it.cells)]
        ignored = match_columns([it.column for it in model.readings if it.kind == IGNORED], had)
        ours = [column.name for column in model.encoding.columns]
        known = match_columns(ours, had)
        return [it for it in had if it not in ignored.values()] + [
            it for it in ours if it not in known
        ]

    def lines(self, verdicts: Sequence[Verdict], columns: Sequence[str]) -> list[str]:
        """Return the header, and then a line for each verdict."""
        rows = [[*FIELDS, *columns]]
        for it in verdicts:
            names = match_columns(columns, it.cells)
            rows.append([*it[:4], *(it.cells[names[k]] if k in names else "" for k in columns)])
        cells = csv_cells([cell for row in rows for cell in row])
        starts = range(0, len(cells), width := len(rows[0]))
        return [self.separator.join(cells[at : at + width]) + "\n" for at in starts]

    def write(self, model: TableModel) -> None:
        check_kind(self.path, "verdicts file", [self.path.suffix.lower()])
        with atomic_path(self.path) as scratch:
            # With a byte order mark, a spreadsheet knows the encoding.
            text = "".join(self.lines(self.verdicts, self.columns(model)))
            scratch.write_text(text, "utf-8-sig", "backslashreplace", newline="")


def cell_texts(scored: Scored, row: int) -> dict[str, str]:
    """Return a row's cells as text that reads back as the same values."""
    cells, texts = scored.cells, {}
    for k, column in enumerate(cells.columns):
        cell, value = cells.cell(k, row), cells.values.item(k, row)
        if column.kind == "number" and not isinstance(cell, str) and np.isfinite(value):
            cell = repr(value).removesuffix(".0").replace(".", getattr(column, "decimal", "."))
        is_blank = cell is None or (not isinstance(cell, str) and column.is_blank(value))
        texts[column.name] = "" if is_blank else str(cell)
    return texts


class Heeded:
    """A model that heeds a file's verdicts, and what there is to tell about the file."""

    def __init__(self, model: TableModel, file: VerdictsFile) -> None:
        self.file, self._notes = file, list[str]()
        self._unmatched: dict[object, list[int]] = {}  # lines, by their row's hash or problem's key
        known = [it for it in file.verdicts if it.is_real is not None]
        self._note(
            [it.line for it in file.verdicts if it.is_real is None], "is neither real nor fine"
        )
        rows, problems = [it for it in known if not it.problem], [it for it in known if it.problem]
        records = [_record(model, it) for it in rows]
        self._note(
            [it.line for it, record in zip(rows, records, strict=True) if record is None],
            "lacks some of the table's columns",
        )
        rows = [it for it, record in zip(rows, records, strict=True) if record is not None]
        raw = [
            [record[k] for record in filter(None, records)]
            for k in range(len(model.encoding.columns))
        ]
        cells = Scoring(model, all_rows=False).score(raw).cells
        self.hashes = row_hashes(cells, model.has_twins).tolist()
        latest = self._latest(self.hashes, rows)
        self.problems = self._latest([(it.problem, it.value) for it in problems], problems)
        accepted: dict[str, list[str]] = {}
        for (key, value), it in self.problems.items():
            if not problems[it].is_real:
                accepted.setdefault(key, []).append(value)
        for key, it in zip(
            [*self.hashes, *(it.problem for it in problems)], [*rows, *problems], strict=True
        ):
            self._unmatched.setdefault(key, []).append(it.line)
        names = [column.name for column in model.encoding.columns]
        taught = [{name: raw[k][it] for k, name in enumerate(names)} for it in latest.values()]
        real = [rows[it].is_real for it in latest.values()]
        self.model = model.learn(taught, real, accepted)

    def _latest(self, keys: Sequence[object], verdicts: Sequence[Verdict]) -> dict:
        """Return the place of the last verdict on each thing, which is the one that counts."""
        places: dict[object, int] = {}
        for place, (key, it) in enumerate(zip(keys, verdicts, strict=True)):
            if key in places and (other := verdicts[places[key]]).is_real != it.is_real:
                self._note([it.line], f"contradicts line {other.line}, and counts in its place")
            places[key] = place
        return places

    def see(self, scored: Scored) -> None:
        """Take in a batch of the table, to learn which verdicts match it."""
        if self._unmatched:
            hashes = row_hashes(scored.cells, self.model.has_twins)
            keys = [*hashes[np.isin(hashes, self.hashes)].tolist(), *scored.accepted]
            for key in [*keys, *(part.key for part in scored.parts())]:
                self._unmatched.pop(key, None)

    @property
    def notes(self) -> list[str]:
        lines = sorted(line for lines in self._unmatched.values() for line in lines if line)
        return self._notes + self._worded(lines, "matches nothing in this table, and still counts")

    def _note(self, lines: list[int], what: str) -> None:
        self._notes += self._worded(lines, what)

    def _worded(self, lines: list[int], what: str) -> list[str]:
        where = (
            f"line {lines[0]}"
            if len(lines) == 1
            else f"each of lines {listed(map(str, lines), 30)}"
        )
        return [f"{self.file.path.name}: {where} {what}"] if lines else []


def _record(model: TableModel, verdict: Verdict) -> list[str] | None:
    """Return a row's cell for each of the model's columns, or None if it lacks a needed one."""
    columns = model.encoding.columns
    names = match_columns([column.name for column in columns], verdict.cells)
    if any(column.is_needed and column.name not in names for column in columns):
        return None
    return [verdict.cells[names[it.name]] if it.name in names else "" for it in columns]


def on_problem(problem: Problem) -> list[Verdict]:
    """Return the lines for a verdict on a whole problem, with that verdict still blank."""
    pairs = [(key, value) for key, values in problem.keys.items() for value in values or [""]]
    return [
        Verdict("", *pair, note="" if k else problem.description) for k, pair in enumerate(pairs)
    ]
