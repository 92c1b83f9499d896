"""How the files in this folder were made: `python -m tests.model.version_2.make`.

They stand for the files that users keep, so never make them again. If their test fails, fix the
code. A new version of the format gets a new folder.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from isoforest import detect
from tests.model.fitted import fitted, orders, price_list, probe_rows, scores_of
from tests.model.version_1.make import ODD_CELLS

FOLDER = Path(__file__).parent


def ledger(n_rows=600, seed=0):
    """A table with work for every check."""
    rng = np.random.default_rng(seed)
    town = rng.integers(12, size=n_rows)
    sent = pd.Timestamp("2024-01-01 09:00") + pd.to_timedelta(rng.integers(200, size=n_rows), "D")
    net, fee = rng.lognormal(4, 0.7, n_rows).round(2), rng.integers(1, 9, n_rows)
    table = pd.DataFrame(
        {
            "invoice": [f"INV-{k}" for k in 20_000 + 1000 * seed + rng.permutation(n_rows)],
            "town": [f"{'ABCDEFGHIJKL'[k] * 3}chester" for k in town],
            "region": np.array(["north", "south", "west"])[town % 3],
            "sent": sent.astype(str),
            "paid": (sent + pd.to_timedelta(rng.integers(1, 9, n_rows), "D")).astype(str),
            "born": [f"25/06/{k % 100:02}" for k in rng.integers(1940, 2005, n_rows)],
            "net": net,
            "fee": fee,
            "total": (net + fee).round(2),
            "weight": [f"{k} g" for k in rng.integers(200, 900, n_rows) + 500 * (town % 2)],
            "mark": rng.normal(50, 5, n_rows).round(1),
        }
    )
    slips = {"invoice": "oops", "town": "AAAchestr", "region": "east", "paid": "2023-01-01"}
    for row, (name, cell) in enumerate((slips | {"total": 1.5, "weight": "heavy"}).items()):
        table.loc[row, name] = cell
    table.loc[10:15, "mark"] = -999
    return table


def meters(n_rows=1440):
    """A series whose time is in two columns, beside dates in milliseconds from around 1970."""
    rng, at = np.random.default_rng(0), pd.date_range("2024-03-01", periods=n_rows, freq="h")
    return pd.DataFrame(
        {
            "date": at.strftime("%Y-%m-%d"),
            "time": at.strftime("%H:%M"),
            "load": (50 + 9 * np.sin(at.hour / 3.82) + rng.normal(0, 1, n_rows)).round(1),
            "born": rng.integers(-9000, 9000, n_rows) * 86_400_000,
        }
    )


def keep(name, model, rows, scores):
    model.save(FOLDER / f"{name}.isf")
    (FOLDER / f"{name}.json").write_text(json.dumps({"rows": rows, "scores": scores.tolist()}))


def tables():
    """Yield each model's name, the model, and rows for it."""
    rows = orders(12, seed=1).to_dict("records")
    rows += [rows[0] | cells for cells in ODD_CELLS]
    flooded = orders(600)
    flooded.loc[:59, "price"] = np.linspace(900, 901, 60).round(2)
    yield "table_forest", fitted("table forest"), rows
    yield "table_flood", detect(flooded).model, rows

    result, table = detect(ledger()), ledger()
    rows = pd.concat([table[:20], ledger(20, seed=1)]).to_dict("records")
    yield "ledger", result.model, rows
    (accepted,) = [it.keys for it in result.problems if it.check == "stand_in"]
    yield "ledger_learned", result.model.learn(table[16:20], [1, 0, 0, 1], accepted), rows

    later = price_list()[:45].assign(placed=lambda it: it["placed"].str.replace("-01-", "-08-"))
    yield "series", fitted("table series"), later.to_dict("records")
    rows = meters()
    yield "meters", detect(rows[:1400]).model, rows[1400:].to_dict("records") * 2
    model = detect(orders(2000), entity="product", time="placed", every="1w").model
    yield "windows", model, orders(60, seed=1).to_dict("records")


if __name__ == "__main__":
    X = np.vstack([probe_rows()[:800:100], probe_rows()[800::12]])
    for name in "named", "oblique", "learned", "auto", "auto learned", "stream":
        keep(name.replace(" ", "_"), fitted(name), X.tolist(), scores_of(fitted(name), X))
    for name, model, rows in tables():
        keep(name, model, rows, model.score(pd.DataFrame(rows)))
