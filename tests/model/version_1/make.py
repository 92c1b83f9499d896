"""How the files in this folder were made: `python -m tests.model.version_1.make`.

They stand for the files that users keep, so never make them again. If their test fails, fix the
code. A new version of the format gets a new folder.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from isoforest import detect, load
from tests.model.fitted import fitted, orders, probe_rows, scores_of

FOLDER = Path(__file__).parent
ESTIMATORS = ["named", "oblique", "weighted", "generator", "warm", "converted", "auto", "stream"]
ODD_CELLS = [
    {"product": "spoon"},
    {"product": None, "gift": "maybe"},
    {"product": " TEA", "price": "$1,200.50"},
    {"price": -3},
    {"price": "n/a"},
    {"price": "ten"},
    {"price": 900.2},
    {"placed": "5 March 2024 3:10 am"},
    {"placed": "1970-01-01"},
]


def keep(name, model, rows, scores):
    model.save(FOLDER / f"{name}.isf")
    cases = zip(rows, scores.tolist(), strict=True)
    lines = (json.dumps({"row": row, "score": score}) + "\n" for row, score in cases)
    (FOLDER / f"{name}.jsonl").write_text("".join(lines))


def keep_estimators():
    X = np.vstack([probe_rows()[:800:100], probe_rows()[800::12]])
    for name in ESTIMATORS:
        keep(name, fitted(name), X.tolist(), scores_of(fitted(name), X))
    resumed = load(FOLDER / "stream.isf").partial_fit(np.tile(X, (4, 1)))
    (FOLDER / "stream_resumed.json").write_text(json.dumps(resumed.anomaly_score(X).tolist()))


def keep_tables():
    rows = orders(12, seed=1).to_dict("records")
    rows += [rows[0] | cells for cells in ODD_CELLS]
    flooded = orders(600)
    flooded.loc[:59, "price"] = np.linspace(900, 901, 60).round(2)
    for name, model in {
        "table_auto": detect(orders()).model,
        "table_forest": detect(orders(12), method="forest").model,
        "table_flood": detect(flooded).model,
    }.items():
        keep(name, model, rows, model.score(pd.DataFrame(rows)))


def keep_windows():
    orders(120).to_csv(FOLDER / "log.csv", index=False)
    command = "detect log.csv --entity product --time placed --every 4w --save windows.isf"
    command += " --output windows_scored.csv"
    subprocess.run([sys.executable, "-m", "isoforest", *command.split()], cwd=FOLDER, check=True)


if __name__ == "__main__":
    keep_estimators()
    keep_tables()
    keep_windows()
