"""Series through plain `detect`: labelled events found, clean rows flagged, and speed beside MSTL.

    python benchmarks/series.py [events] [clean] [speed]

The labelled series are half of the real ones in the Numenta Anomaly Benchmark, from ../shared/.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SHARED, duration, print_machine, print_table, ratio, run_measured
from threadpoolctl import threadpool_limits

import isoforest

PEERS = {"ARTime": "ARTime", "Numenta HTM": "numenta", "Random Cut Forest": "randomCutForest"}
CLEAN = {
    "normal": lambda rng, wave: rng.normal(50, 2, len(wave)),
    "Student's t, 3 degrees": lambda rng, wave: rng.standard_t(3, len(wave)),
    "random walk": lambda rng, wave: rng.normal(size=len(wave)).cumsum(),
    "growing seasons": lambda rng, wave: (
        np.linspace(50, 300, len(wave)) * (1 + 0.7 * wave) * rng.lognormal(0, 0.05, len(wave))
    ),
    "seasonal counts": lambda rng, wave: rng.poisson(10 + 9.5 * wave),
    "mostly zero": lambda rng, wave: rng.binomial(1, 0.08, len(wave)) * rng.poisson(5, len(wave)),
}
OURS = "import isoforest, sys; isoforest.detect(sys.argv[1])"


def events_hit(scores: np.ndarray, event: np.ndarray) -> int:
    """Count the k labelled events under the k highest peaks, each silencing its surroundings."""
    n_events, hit = int(event.max()), set()
    ties = np.random.default_rng(0).uniform(0, 1e-9, len(event))
    scores = np.nan_to_num(np.array(scores, float)) + ties
    reach = np.count_nonzero(event) // n_events
    for _ in range(n_events):
        peak = int(scores.argmax())
        hit.add(event[peak])
        scores[max(peak - reach, 0) : peak + reach] = -np.inf
    return len(hit - {0})


def events() -> None:
    tables = [*map(pd.read_parquet, sorted((SHARED / "data/series").glob("*.parquet")))]
    if not tables:
        print("\nThe labelled series are not in ../shared/data/series.")
        return
    labels = [table["event"].to_numpy() for table in tables]
    scores = {"isoforest": [isoforest.detect(t[["timestamp", "value"]]).scores for t in tables]}
    scores |= {f"{name}, as published": [t[key] for t in tables] for name, key in PEERS.items()}
    print_table(
        ["detector", f"of {sum(event.max() for event in labels)} events in {len(tables)} series"],
        ([name, sum(map(events_hit, each, labels))] for name, each in scores.items()),
    )


def flagged_shares(name: str) -> Iterator[str]:
    rng = np.random.default_rng(0)
    for n_rows, repeats in ((200, 50), (1_000, 20), (10_000, 5)):
        at = pd.date_range("2024-01-01", periods=n_rows, freq="h")
        wave = np.sin(np.arange(n_rows) * np.pi / 12)
        tables = (pd.DataFrame({"at": at, "value": CLEAN[name](rng, wave)}) for _ in range(repeats))
        yield f"{np.mean([isoforest.detect(table).is_outlier for table in tables]):.2%}"


def clean() -> None:
    print_table(
        ["rows flagged in a clean series", "of 200", "of 1,000", "of 10,000"],
        ([name, *flagged_shares(name)] for name in CLEAN),
    )


def speed(n_entities: int = 10_000, n_hours: int = 1_000, n_timed: int = 100) -> None:
    """Time hourly readings with daily and weekly seasons. MSTL's time is scaled up from a few."""
    from statsmodels.tsa.seasonal import MSTL

    rng, hour = np.random.default_rng(0), np.arange(n_hours)[:, None]
    seasons = 0.1 * np.sin(hour * np.pi / 12) - 0.05 * (hour // 24 % 7 > 4)
    values = rng.uniform(20, 200, n_entities) * rng.normal(1 + seasons, 0.01, (n_hours, n_entities))
    table = {
        "at": pd.date_range("2024-01-01", periods=n_hours, freq="h").repeat(n_entities),
        "sensor": np.tile(np.array([f"s{i:05}" for i in range(n_entities)], object), n_hours),
        "value": values.round(2).ravel(),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "readings.parquet"
        pd.DataFrame(table).to_parquet(path)
        ours, peak = run_measured("-c", OURS, str(path))
    with threadpool_limits(1):
        start = time.perf_counter()
        for entity in range(n_timed):
            MSTL(values[:, entity], periods=(24, 168)).fit()
        theirs = (time.perf_counter() - start) * n_entities / n_timed
    sizes = [f"{values.size:,}", f"{n_entities:,}"]
    print_table(
        ["readings", "entities", "isoforest", "MSTL on each", "speed-up", "our peak"],
        [[*sizes, duration(ours), duration(theirs), ratio(theirs, ours), f"{peak:.0f} MB"]],
    )


if __name__ == "__main__":
    print_machine()
    for part in sys.argv[1:] or ["events", "clean", "speed"]:
        {"events": events, "clean": clean, "speed": speed}[part]()
