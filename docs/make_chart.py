"""Draws images/speed.png from the first table of performance.md: `python docs/make_chart.py`."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent
SECONDS = {"s": 1, "ms": 1e-3, "µs": 1e-6}
STYLES = [("o", "#d9480f"), ("s", "#2b6a9f"), ("^", "#2f9e6e"), ("D", "#8a63b8"), ("v", "#6b7785")]


def read_table() -> tuple[list[str], dict[str, list[str]]]:
    """Return the libraries, and each one's cell for each job."""
    page = (DOCS / "performance.md").read_text(encoding="utf-8")
    table = page[page.index("| job | isoforest |") :].split("\n\n")[0]
    header, _, *rows = (line.strip("| ").split(" | ") for line in table.splitlines())
    return header[1:], {job: cells for job, *cells in rows}


def seconds(cell: str) -> float:
    """Return NaN for a cell with no figure."""
    found = re.match(r"([\d.]+) (\w+)", cell)
    return float(found[1]) * SECONDS[found[2]] if found else float("nan")


if __name__ == "__main__":
    libraries, times = read_table()
    peer = libraries.index("scikit-learn")
    figure, ax = plt.subplots(figsize=(9, 4), layout="constrained")
    for i, (library, (marker, colour)) in enumerate(zip(libraries, STYLES, strict=False)):
        speeds = [seconds(row[peer]) / seconds(row[i]) for row in times.values()]
        ax.plot(speeds, list(times), marker, color=colour, label=library, ms=6 if i else 9)
        for job, speed in zip(times, speeds, strict=True) if i == 0 else ():
            label = times[job][peer].split()[-1].strip("()")
            ax.annotate(label, (speed, job), (9, -3), textcoords="offset points", color=colour)
    ax.set(xscale="log", xlabel="speed, as a multiple of scikit-learn's")
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.margins(x=0.12)
    ax.invert_yaxis()
    ax.grid(axis="y", color="#e4e8ec")
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.tick_params(left=False)
    figure.legend(loc="outside upper right", ncols=len(libraries), frameon=False)
    figure.savefig(DOCS / "images" / "speed.png", dpi=120)
