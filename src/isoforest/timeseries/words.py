"""What a series was expected to do, and what it did, in the user's words.

An `event` is one record of `Judged.events`. A reading's text goes in brackets after its column and
value, and an event's after its column.
"""

from datetime import datetime
from typing import TYPE_CHECKING, Any

from isoforest.columns.column import DAY, HOUR, WEEK, YEAR
from isoforest.columns.wording import as_datetime, duration, span
from isoforest.timeseries.judging import Kind

if TYPE_CHECKING:
    from isoforest.timeseries.model import Series

STEPS = {1.0: "second", 60.0: "minute", HOUR: "hour", DAY: "day", WEEK: "week"}
STEPS |= {YEAR / 12: "month", YEAR / 4: "quarter", YEAR / 2: "half year", YEAR: "year"}
# Not strftime's, which follow the locale.
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = ["January", "February", "March", "April", "May", "June"]
MONTHS += ["July", "August", "September", "October", "November", "December"]


def describe_rhythm(step: float, seasons: list[str]) -> str:
    """Such as "a reading every hour, with daily and weekly seasons"."""
    rhythm = f"a reading every {STEPS.get(step) or duration(step)}"
    if len(seasons) < 2:
        return rhythm + "".join(f", with a{'n' * (s == 'hourly')} {s} season" for s in seasons)
    return f"{rhythm}, with {', '.join(seasons[:-1])} and {seasons[-1]} seasons"


def describe_expected(
    series: "Series", column: int, entity: float | None, time: float, low: float, high: float
) -> str:
    """Such as "expected -1 to 5 in mid January". It names the seasons that this series has."""
    seasons, at = series.seasons(column, entity), _moment(time)
    words = [f"expected {_band(low, high)}"]
    if "daily" in seasons or ("weekly" in seasons and series.step < DAY):
        words.append(f"at {at:%H:%M}")
    elif "hourly" in seasons:
        words.append(f"at {at.minute} min past the hour")
    if "monthly" in seasons:
        suffix = "th" if 3 < at.day < 21 else {1: "st", 2: "nd", 3: "rd"}.get(at.day % 10, "th")
        words.append(f"on the {at.day}{suffix}")
    elif "weekly" in seasons:
        words.append(f"on a {WEEKDAYS[at.weekday()]}")
    if "yearly" in seasons:
        part = ("early ", "mid ", "late ")[min((at.day - 1) // 10, 2)]
        whole = series.step > 2 * WEEK or "monthly" in seasons
        words.append(f"in {'' if whole else part}{MONTHS[at.month - 1]}")
    return " ".join(words)


def describe_reading(
    series: "Series", event: Any, time: float, value: float, low: float, high: float
) -> str:
    """Say why one flagged reading of `event` is odd, such as "stuck for 40 readings"."""
    kind, readings = event["kind"], f"{event['readings']:,} readings"
    if kind == Kind.SILENCE:
        silence = f"{duration(event['end'] - event['start'])} of silence"
        return f"followed by {silence}" if event["lasting"] else f"after {silence}"
    if low <= value <= high:  # so only its neighbours make it odd
        return f"stuck for {readings}" if kind == Kind.STUCK else f"part of {_what(event)}"
    expected = describe_expected(series, event["column"], event["entity"], time, low, high)
    return f"{expected}; stuck for {readings}" if kind == Kind.STUCK else expected


def describe_event(event: Any) -> str:
    """Such as "a spike to 80 (expected 45 to 55) at 2024-03-02 10:00"."""
    start, end = (_instant(event[name], event["step"]) for name in ("start", "end"))
    if event["kind"] == Kind.SILENCE:
        length = duration(event["end"] - event["start"])
        if event["lasting"]:
            return f"silent since {start}, while the others went on for {length}"
        return f"silent for {length}, between {start} and {end}"
    if event["lasting"]:
        return f"{_what(event)} from {start} on"
    if start != end:
        return f"{_what(event)} from {start} to {end}"
    return f"{_what(event)} {'at' if ' ' in start else 'in' if len(start) < 10 else 'on'} {start}"


def name_event(event: Any) -> str:
    """Such as "spike 2024-03-02 10:00"."""
    return f"{Kind(event['kind']).name.lower()} {_instant(event['start'], event['step'])}"


def _what(event: Any) -> str:
    kind = event["kind"]
    value, expected, low, high = (float(event[k]) for k in ("value", "expected", "low", "high"))
    shown = f"{value:.6g}" if abs(value) < 1e5 else f"{round(value):.15g}"
    is_inside, usual = low <= value <= high, _band(low, high)
    if kind == Kind.STUCK:
        instead = "" if is_inside else f" (expected {usual})"
        return f"stuck at {shown}{instead} for {event['readings']:,} readings"
    if is_inside:
        about, usual = _rounded(value, expected)
        usual = f"about {usual}"
    else:
        about = _rounded(value, value + (high - low))[0]
    what = {
        Kind.SPIKE: f"a spike to {shown}",
        Kind.DIP: f"a dip to {shown}",
        Kind.STEP: f"a step {'up' if value > expected else 'down'} to about {about}",
        Kind.MISSED_PEAK: f"a missed peak, with only {shown}",
    }
    return f"{what[kind]} (expected {usual})"


def _band(low: float, high: float) -> str:
    return span(*_rounded(float(low), float(high)))


def _rounded(one: float, other: float) -> tuple[str, str]:
    """Write two numbers just precisely enough to show how far apart they are."""
    one, other = round(one, 25), round(other, 25)  # a constant 0 has a band of 1e-30
    size, width = max(abs(one), abs(other)), abs(other - one)
    if width > 1e-6 * size:  # more than a float32's error
        places = -int(f"{width / 4:e}".partition("e")[2])
        one, other = round(one, places), round(other, places)
    one, other = (float(f"{end:.7g}") + 0.0 for end in (one, other))
    return f"{one:.15g}", f"{other:.15g}"


def _moment(time: float) -> datetime:
    return as_datetime(time + 0.5)


def _instant(time: float, step: float) -> str:
    """Write a time as finely as the readings come."""
    text = _moment(time).isoformat(" ")
    return text[: 7 if step > 2 * WEEK else 10 if step >= DAY else 16 if step >= 60 else 19]
