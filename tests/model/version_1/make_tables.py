"""How `shipments`, `shipments_forest` and `meters` were made, with commit 8768f43 installed.

Between them they hold every check of format version 1. Never make them again.
"""

import numpy as np
import pandas as pd

from isoforest import detect
from tests.model.version_1.make import keep

ODD_SHIPMENTS = [
    {"product": "desk", "price": "40,00 €"},
    {"price": "-3,50 €"},
    {"price": "12 lb"},
    {"weight": "3 g"},
    {"weight": "90000 kg"},
    {"weight": None, "rating": "soon"},
    {"city": "Lyon", "country": "Spain"},
    {"city": "Lyonn", "coupon": "?"},
    {"placed": "05/02/2024 03:10"},
    {"placed": "04/02/2024 10:00 PST"},
    {"placed": "5 März 2024 10:00"},
    {"placed": "01/01/1970 10:00", "shipped": "2031-01-01"},
    {"shipped": "2023-12-01 10:00"},
    {"shipped": "someday"},
    {"paid": "maybe"},
]


def shipments(n, seed):
    rng = np.random.default_rng(seed)
    city, product = rng.choice(["Lyon", "Nice", "Vigo", "Leon"], n), rng.integers(0, 3, n)
    placed = pd.bdate_range("2024-01-01", periods=100)[rng.integers(0, 100, n)]
    placed += pd.to_timedelta(rng.integers(9 * 60, 17 * 60, n), "min")
    price = np.array([2, 40, 300])[product] * rng.uniform(0.9, 1.1, n)
    columns = {
        "id": [f"S{i:05}" for i in range(n)],
        "city": city,
        "country": np.where(np.isin(city, ["Lyon", "Nice"]), "France", "Spain"),
        "product": np.array(["pen", "lamp", "desk"])[product],
        "price": [f"{each:.2f} €".replace(".", ",") for each in price],
        "weight": [f"{each:.0f} kg" for each in rng.lognormal(4, 1, n)],
        "rating": np.where(rng.random(n) < 0.3, None, rng.integers(1, 6, n)),
        "coupon": np.where(rng.random(n) < 0.8, None, "SAVE"),
        "paid": rng.choice(["yes", "no"], n, p=[0.9, 0.1]),
        "placed": placed.strftime("%d/%m/%Y %H:%M"),
        "shipped": (placed + pd.to_timedelta(rng.integers(24, 72, n), "h")).astype(str),
    }
    return pd.DataFrame(columns).astype(object).where(lambda table: table.notna(), None)


def meters(n, seed):
    """Numbers alone, a tenth of them in a tight group."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    X[::10] = rng.normal([9, 7, 0], 0.02, X[::10].shape)
    return pd.DataFrame(X.round(3), columns=["a", "b", "c"])


if __name__ == "__main__":
    rows = shipments(12, 1).to_dict("records")
    rows += [rows[0] | cells for cells in ODD_SHIPMENTS]
    for name, method in ("shipments", "auto"), ("shipments_forest", "forest"):
        model = detect(shipments(1500 if method == "auto" else 40, 0), method=method).model
        keep(name, model, rows, model.score(rows))
    rows = [
        *meters(21, 1).to_dict("records"),
        {"a": 9, "b": 7, "c": 1e6},
        {"a": None, "b": 0, "c": 0},
    ]
    model = detect(meters(600, 0)).model
    keep("meters", model, rows, model.score(rows))
