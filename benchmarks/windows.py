"""From a CSV request log to five-minute windows, beside the pandas script that does the same.

Each runs three times, in turn, and its quickest run counts. The largest log passes through DuckDB.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import duration, print_machine, print_table, ratio, run_measured

SIZES = [1_000_000, 5_000_000, 20_000_000]
OURS = "import isoforest, sys; isoforest.windows(sys.argv[1], entity='ip', time='time', every='5m')"
PANDAS = """
import pandas as pd, sys
log = pd.read_csv(sys.argv[1], parse_dates=["time"]).sort_values("time")
log["window"] = log["time"].dt.floor("5min")
log["gap"] = log.groupby(["window", "ip"])["time"].diff().dt.total_seconds()
log.groupby(["window", "ip"]).agg(
    {"time": "size", "gap": ["mean", "std"], "bytes": ["mean", "min", "max"], "page": "nunique"}
)
"""


def write_log(path: Path, n_events: int) -> None:
    """Write a day of visits, of 20 requests each."""
    rng = np.random.default_rng(0)
    visit = rng.integers(0, n_events // 20, n_events)
    seconds = rng.integers(0, 86_400, n_events // 20)[visit] + rng.integers(0, 300, n_events)
    log = {
        "ip": [f"10.{v >> 16}.{v >> 8 & 255}.{v & 255}" for v in visit.tolist()],
        "time": np.datetime64("2025-03-03") + seconds.astype("m8[s]"),
        "page": [f"/item/{page}" for page in (rng.zipf(1.3, n_events) % 5000).tolist()],
        "bytes": rng.lognormal(9, 1, n_events).astype(int),
    }
    pd.DataFrame(log).sort_values("time").to_csv(path, index=False)


def measure(n_events: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        write_log(path, n_events)
        rounds = [[run_measured("-c", it, str(path)) for it in (OURS, PANDAS)] for _ in range(3)]
    (ours, our_peak), (theirs, their_peak) = map(min, zip(*rounds, strict=True))
    times = [duration(ours), duration(theirs), ratio(theirs, ours)]
    return [f"{n_events:,}", *times, f"{our_peak:.0f} MB", f"{their_peak:.0f} MB"]


if __name__ == "__main__":
    print_machine()
    print_table(
        ["events", "isoforest", "pandas", "speed-up", "our peak", "pandas' peak"],
        map(measure, map(int, sys.argv[1:]) if sys.argv[1:] else SIZES),
    )
