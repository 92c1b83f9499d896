"""Answering lines of JSON as they arrive."""

from collections.abc import Callable, Iterator
from io import BufferedIOBase

import narwhals as nw
import pyarrow as pa

from isoforest.cli.columns import match_columns
from isoforest.cli.options import Keep
from isoforest.cli.output import extend_lines
from isoforest.cli.terminal import complain
from isoforest.detection import score_batch
from isoforest.model.table import TableModel
from isoforest.tables.reading.json_lines import Record, parse_record, to_table


def score_stream(
    model: TableModel, stream: BufferedIOBase, write: Callable[[bytes], object], keep: Keep
) -> tuple[int, int]:
    """Write each line with its results added. Return how many were outliers, and how many bad.

    Whatever has arrived is scored together, so a lone line never waits and a flood goes quickly.
    """
    schema = pa.schema((name, pa.string()) for name in model.columns)
    number = n_outliers = n_bad = 0
    for arrived in _arrivals(stream):
        lines, rows, keys = [], [], set[str]()
        for raw in arrived:
            number += 1
            try:
                if line := raw.decode().removeprefix("\ufeff").strip():
                    record = parse_record(line)
                    rows.append(_row(record, model))
                    lines.append(line)
                    keys.update(record)
            except ValueError as error:
                complain("error", f"line {number}: {error}")
                n_bad += 1
        if rows:
            scored = score_batch(model, nw.from_native(to_table(rows, schema)))
            write(extend_lines(lines, keys, scored, keep))
            n_outliers += int(scored.is_outlier.sum())
    return n_outliers, n_bad


def _arrivals(stream: BufferedIOBase) -> Iterator[list[bytes]]:
    """Yield the whole lines that are there to be read, waiting only when there are none."""
    unfinished: list[bytes] = []
    while block := stream.read1(1 << 20):
        *lines, rest = block.split(b"\n")
        if lines:
            yield [b"".join([*unfinished, lines[0]]), *lines[1:]]
            unfinished = []
        unfinished.append(rest)
    yield [b"".join(unfinished)]


def _row(record: Record, model: TableModel) -> Record:
    """Return a record's values under the model's names."""
    matches = match_columns(model.columns, record)
    for name in model.columns:
        if name not in matches and name not in model.optional:
            raise ValueError(f'"{name}" is missing; write null for a blank')
    row = {name: record[key] for name, key in matches.items()}
    for column in model.encoding.columns:
        # Values are read as text, and JSON's point would not be this column's decimal mark.
        if getattr(column, "decimal", ".") == "," and type(row.get(column.name)) is float:
            row[column.name] = repr(row[column.name]).replace(".", ",")
    return row
