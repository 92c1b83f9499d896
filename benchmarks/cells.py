"""Wrong cells in tables with known errors, silence on sound ones, comparing, and growth.

Usage: python benchmarks/cells.py [FOLDER]

FOLDER holds pairs of NAME.dirty.csv.gz and NAME.clean.csv.gz. A cell is wrong where the two differ.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SHARED, best_time, duration, print_machine, print_table
from records import TRADES, spoiled

import isoforest


def found_cells(path: Path, table: pd.DataFrame) -> np.ndarray:
    findings = isoforest.detect(path).findings().to_pandas()
    cells = np.zeros(table.shape, bool)
    cells[findings["row"], table.columns.get_indexer(findings["column"])] = True
    return cells


def dirty_tables(folder: Path) -> Iterator[list[str]]:
    figures = []
    for path in sorted(folder.glob("*.dirty.csv.gz")):
        paths = path, path.with_name(path.name.replace("dirty", "clean"))
        dirty, clean = (pd.read_csv(it, dtype=str, keep_default_na=False) for it in paths)
        wrong, found = (dirty != clean).to_numpy(), found_cells(path, dirty)
        hits, noise = (wrong & found).sum(), found_cells(paths[1], clean).any(1).mean()
        figures.append([hits / max(found.sum(), 1), 2 * hits / (found.sum() + wrong.sum()), noise])
        yield [path.name.split(".")[0], *"{:.2f} {:.2f} {:.1%}".format(*figures[-1]).split()]
    if figures:
        yield ["mean", *"{:.2f} {:.2f} {:.1%}".format(*np.mean(figures, 0)).split()]


def sound_tables() -> Iterator[list[str]]:
    """Each business is drawn once, and its rows dealt at random to the fit and to later files."""
    for trade in TRADES:
        flagged, problems, low, passed = [], [], [], []
        for seed in range(200, 205):
            rows = spoiled(trade, 60_000, seed, 0)[0].sample(frac=1, random_state=seed)
            result = isoforest.detect(rows[:5000], seed=seed, time=False)
            flagged.append(result.is_outlier.mean())
            problems.append(len(result.problems))
            low.append(np.mean(result.model.p_values(rows[5000:25_000]) < 0.01))
            ends = 5000 + np.cumsum([0, 200, 1000, 5000, 45_000])
            passed += [result.model.compare(rows[a:b]).passed for a, b in pairwise(ends)]
        counts = f"{np.mean(problems):.1f}", f"{min(low):.1%} to {max(low):.1%}"
        yield [trade.__name__, f"{max(flagged):.1%}", *counts, f"{sum(passed)} of {len(passed)}"]


def largest_files() -> list[str]:
    model = isoforest.detect(shop(20_000, 0)).model
    passed = [model.compare(shop(300_000, seed)).passed for seed in range(1, 6)]
    return ["300,000 rows", f"{sum(passed)} of {len(passed)}"]


def shop(n_rows: int, seed: int, n_towns: int = 30, n_numbers: int = 4) -> pd.DataFrame:
    rng, names = np.random.default_rng(seed), np.random.default_rng(0)
    towns = np.array(["".join(names.choice([*"aeioubdklmnrst"], 9)) for _ in range(n_towns)])
    town = rng.integers(0, n_towns, n_rows)
    table = {f"x{k}": rng.lognormal(3, 0.5, n_rows).round(2) for k in range(n_numbers)}
    table |= {f"kind{k}": rng.choice([*"abc"], n_rows) for k in range(n_numbers // 4)}
    ids = "N-" + pd.Series(10**7 + rng.permutation(n_rows)).astype(str)
    more = {
        "id": ids,
        "town": towns[town],
        "region": towns[town % 5],
        "sum": table["x0"] + table["x1"],
    }
    return pd.DataFrame(table | more)


def growth() -> Iterator[list[str]]:
    sizes: dict[str, Callable[[int], pd.DataFrame]] = {
        "100,000 rows": lambda times: shop(100_000 * times, 0),
        "100 columns of numbers": lambda times: shop(4000, 0, n_numbers=100 * times),
        "900 distinct values": lambda times: shop(50_000, 0, n_towns=900 * times),
    }
    for name, make in sizes.items():
        jobs = (partial(isoforest.detect, make(times), n_jobs=1) for times in (1, 10))
        small, large = (best_time(job, 0, 2) for job in jobs)
        yield [name, duration(small), duration(large), f"{large / small:.1f}"]


if __name__ == "__main__":
    print_machine()
    folder = Path(sys.argv[1]) if sys.argv[1:] else SHARED / "data/dirty"
    print_table(
        ["table", "precision", "F1", "clean twin's rows with a finding"], dirty_tables(folder)
    )
    header = [
        "sound table",
        "most flagged",
        "problems",
        "new rows with p < 0.01",
        "later files that pass",
    ]
    print_table(header, sound_tables())
    print_table(["later files", "that pass"], [largest_files()])
    print_table(["detect on", "time", "ten times as many", "ratio"], growth())
