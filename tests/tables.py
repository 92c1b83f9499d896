"""A table with nothing wrong in it, for tests to spoil."""

import numpy as np
import pandas as pd

TOWNS = {
    "Manchester": "North West",
    "Liverpool": "North West",
    "Sheffield": "Yorkshire",
    "Bristol": "South",
}


def invoices(n=2000, seed=0):
    rng = np.random.default_rng(seed)
    product, town = rng.choice(["tea", "mug", "kettle"], n), rng.choice(list(TOWNS), n)
    price = pd.Series(product).map({"tea": 4, "mug": 12, "kettle": 60}) * rng.uniform(0.9, 1.1, n)
    units, postage = rng.integers(1, 6, n), rng.uniform(2, 9, n).round(2)
    net = (price.round(2) * units).round(2)
    return pd.DataFrame(
        {
            "invoice": [f"INV-{i:06}" for i in rng.choice(900_000, n, replace=False)],
            "placed": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 90, n), "D"),
            "email": [f"user.{i}@mail{i % 7}.example.org" for i in rng.permutation(n)],
            "town": town,
            "region": pd.Series(town).map(TOWNS),
            "product": product,
            "price": price.round(2),
            "units": units,
            "net": net,
            "postage": postage,
            "total": (net + postage).round(2),
        }
    )


def spoiled(table, rows, **cells):
    """Return a copy with other cells in some rows."""
    table = table.astype(dict.fromkeys(cells, object))
    for name, values in cells.items():
        table.loc[rows, name] = values
    return table


def found(result, check=None):
    """Return the rows and columns that one check objects to, or any but the detector."""
    findings = result.findings()
    kept = findings["check"] == check if check else findings["check"] != "whole_row"
    return set(zip(findings["row"][kept], findings["column"][kept], strict=True))
