"""Tables of shop orders, with errors planted in known cells."""

import numpy as np
import pandas as pd

COUNTRIES = {"US": 0.4, "GB": 0.17, "DE": 0.14, "FR": 0.11, "CA": 0.08, "NA": 0.05, "AU": 0.05}
RARE_COUNTRIES = ["TV", "KI", "AQ", "NR", "PN", "WF"]
ERRORS = ("absurd", "negative", "1970", "3 a.m.", "country", "price", "blank")


def order_table(
    n_rows: int, seed: int = 0, n_errors: int = 20, n_products: int = 12
) -> tuple[pd.DataFrame, dict[int, str]]:
    """Return orders in 15 columns, and the column of the error in each spoiled row."""
    rng = np.random.default_rng(seed)
    list_prices = np.geomspace(4, 400, n_products) * rng.uniform(0.9, 1.1, n_products)
    popularity = rng.permutation(1 / np.arange(3, n_products + 3))
    product = rng.choice(n_products, n_rows, p=popularity / popularity.sum())
    price = (list_prices[product] * rng.normal(1, 0.04, n_rows)).round(2)
    quantity = rng.geometric(0.55, n_rows)
    discount = rng.choice([0, 5, 10, 20], n_rows, p=[0.7, 0.12, 0.12, 0.06])
    seconds = np.sort(
        rng.integers(0, 365, n_rows) * 86400 + rng.triangular(7, 13, 22, n_rows) * 3600
    )
    ordered = np.datetime64("2024-01-01", "s") + seconds.astype("m8[s]")

    def pick(shares: dict[str, float]) -> np.ndarray:
        return np.array(list(shares), object)[rng.choice(len(shares), n_rows, p=[*shares.values()])]

    def numbered(prefix: str, numbers: np.ndarray) -> pd.Series:
        return prefix + pd.Series(numbers).astype(str)

    table = {
        "order_id": 100_000 + np.arange(n_rows),
        "customer": numbered("C", 10_000 + rng.integers(0, max(n_rows // 3, 1), n_rows)),
        "ordered_at": ordered,
        "country": pick(COUNTRIES),
        "channel": pick({"web": 0.55, "app": 0.35, "phone": 0.1}),
        "product": numbered("product ", product + 1),
        "quantity": quantity,
        "unit_price": price,
        "discount": discount,
        "amount": (price * quantity * (1 - discount / 100)).round(2),
        "shipping": rng.gamma(6, 1.2, n_rows).round(2),
        "payment": pick({"card": 0.65, "wallet": 0.25, "invoice": 0.1}),
        "gift": rng.random(n_rows) < 0.12,
        "rating": np.where(rng.random(n_rows) < 0.4, np.nan, 5 - rng.binomial(4, 0.3, n_rows)),
        "note": numbered("leave at door ", rng.integers(0, 10 * n_rows, n_rows)),
    }
    planted = {}
    for i, row in enumerate(rng.choice(n_rows, n_errors, replace=False).tolist()):
        planted[row] = _spoil(table, row, ERRORS[i % len(ERRORS)], list_prices, rng)
    return pd.DataFrame(table), planted


def _spoil(
    table: dict, row: int, error: str, list_prices: np.ndarray, rng: np.random.Generator
) -> str:
    """Plant one error, and return its column."""
    day = table["ordered_at"][row].astype("M8[D]")
    price = table["unit_price"][row]
    others = list_prices[np.abs(np.log(list_prices / price)) > np.log(2)]
    column, value = {
        "absurd": ("amount", round(table["amount"][row] * 1000, 2)),
        "negative": ("amount", -table["amount"][row]),
        "1970": ("ordered_at", np.datetime64(0, "s") + (table["ordered_at"][row] - day)),
        "3 a.m.": ("ordered_at", day + np.timedelta64(3 * 3600 + rng.integers(3600), "s")),
        "country": ("country", rng.choice(RARE_COUNTRIES)),
        "price": ("unit_price", rng.choice(others).round(2)),
        "blank": ("shipping", np.nan),
    }[error]
    table[column][row] = value
    if error == "price":  # the till multiplied the wrong price faithfully
        table["amount"][row] = round(table["amount"][row] * value / price, 2)
    return column
