"""A Flink job that groups each user's requests into five-minute windows, and scores every window.

    python flink_windows.py EVENTS MODEL OUTPUT

EVENTS stands in for a stream: a file of JSON Lines in about the order of their times, such as

    {"user": "u7", "at": "2025-03-03T09:00:01.250Z", "page": "/item/3", "bytes": 5120}

MODEL was fitted on `isoforest.windows` of earlier events:

    isoforest detect history.jsonl --entity user --time at --every 5m --save MODEL

Scored windows go to OUTPUT/windows. Unreadable lines go to OUTPUT/unreadable, and events that came
after their window had closed to OUTPUT/late. Flink's local cluster listens on every interface, so
see docs/clusters.md for how to keep it off the network.
"""

import json
import sys
from datetime import UTC, datetime, timedelta
from math import isfinite
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pyflink.common import Configuration, Duration, Encoder, Time, Types, WatermarkStrategy
from pyflink.common.watermark_strategy import TimestampAssigner
from pyflink.datastream import (
    OutputTag,
    ProcessFunction,
    ProcessWindowFunction,
    StreamExecutionEnvironment,
)
from pyflink.datastream.connectors.file_system import FileSink, FileSource, StreamFormat
from pyflink.datastream.window import TumblingEventTimeWindows

import isoforest
from isoforest.columns.column import category_key

WINDOW = Time.minutes(5)
PATIENCE = Duration.of_seconds(30)  # how far out of order events may come
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
UNREADABLE, LATE = OutputTag("unreadable", Types.STRING()), OutputTag("late")


class Event(NamedTuple):
    user: str
    microseconds: int
    page: str  # "" if blank
    size: float  # NaN if blank
    line: str


class Parse(ProcessFunction):
    def process_element(self, line, context):
        try:
            fields = json.loads(line)
            at, size = datetime.fromisoformat(fields["at"]), fields.get("bytes")
            yield Event(
                fields["user"].strip(),
                (at.replace(tzinfo=at.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1),
                category_key(fields.get("page")),
                np.nan if size is None else float(size),
                line,
            )
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
            if line.strip():
                yield UNREADABLE, line


class EventTime(TimestampAssigner):
    def extract_timestamp(self, event, previous):
        return event.microseconds // 1000


def summarise(events):
    """Return the columns that `isoforest.windows` gives for one user's window."""
    gaps = np.diff(sorted(event.microseconds for event in events)) / 1e6
    sizes = [event.size for event in events if isfinite(event.size)]
    return {
        "events": len(events),
        "gap_mean": gaps.mean() if len(gaps) else None,
        "gap_std": gaps.std() if len(gaps) else None,
        "bytes_mean": np.mean(sizes) if sizes else None,
        "bytes_min": min(sizes, default=None),
        "bytes_max": max(sizes, default=None),
        "page_distinct": len({event.page for event in events} - {""}),
    }


class ScoreWindow(ProcessWindowFunction):
    def __init__(self, scorer):
        self.scorer = scorer  # travels with the job, so the workers need no model file

    def process(self, user, context, events):
        start = EPOCH + timedelta(milliseconds=context.window().start)
        row = {"user": user, "window": start.isoformat(), **summarise(list(events))}
        score = self.scorer.score_one(row)
        yield json.dumps(
            row | {"anomaly_score": score, "is_outlier": score > self.scorer.threshold}
        )


def write(lines, folder):
    lines.sink_to(FileSink.for_row_format(str(folder), Encoder.simple_string_encoder()).build())


def main(events, model, output):
    if not events.is_file():  # Flink reads a folder's files in any order, so most would be late
        sys.exit(f"{events} is not a file")
    settings = Configuration()
    for role in ("jobmanager.bind-host", "taskmanager.bind-host", "rest.bind-address"):
        settings.set_string(role, "127.0.0.1")
    flink = StreamExecutionEnvironment.get_execution_environment(settings)
    flink.set_python_executable(sys.executable)

    source = FileSource.for_record_stream_format(StreamFormat.text_line_format(), str(events))
    lines = flink.from_source(source.build(), WatermarkStrategy.no_watermarks(), "events")
    parsed = lines.process(Parse())
    clock = WatermarkStrategy.for_bounded_out_of_orderness(PATIENCE)
    scored = (
        parsed.assign_timestamps_and_watermarks(clock.with_timestamp_assigner(EventTime()))
        .key_by(lambda event: event.user, Types.STRING())
        .window(TumblingEventTimeWindows.of(WINDOW))
        .side_output_late_data(LATE)
        .process(ScoreWindow(isoforest.Scorer(model)), Types.STRING())
    )
    write(scored, output / "windows")
    write(parsed.get_side_output(UNREADABLE), output / "unreadable")
    write(scored.get_side_output(LATE).map(lambda e: e.line, Types.STRING()), output / "late")
    flink.execute("score windows")
    for folder in (output / name for name in ("windows", "unreadable", "late")):
        n_lines = sum(part.read_bytes().count(b"\n") for part in folder.rglob("part-*"))
        print(f"{n_lines:,} lines in {folder}")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
