"""Tables from other trades than orders.py's, each with 20 errors planted in known cells.

Every seed draws another business: its hours, its catalogue and the law of its prices. Errors come
in runs of one kind, often with one value, as a broken form or import leaves them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

Rng = np.random.Generator
# Each kind of error: the column it spoils, and the wrong value for a row.
Errors = dict[str, tuple[str, Callable[[pd.Series], Any]]]
EPOCH = pd.Timestamp(0)


def spoiled(
    make: Callable[[int, Rng], tuple[pd.DataFrame, Errors]], n_rows: int, seed: int, n_errors: int
) -> tuple[pd.DataFrame, dict[int, tuple[str, str]]]:
    """Return a table, and the kind and column of the error in each spoiled row."""
    rng = np.random.default_rng(seed)
    table, errors = make(n_rows, rng)
    kinds = np.resize(rng.permutation([*errors, *rng.choice([*errors], 2)]), n_errors).tolist()
    planted = {}
    for row, kind in zip(rng.choice(n_rows, n_errors, replace=False).tolist(), kinds, strict=True):
        column, wrong = errors[kind]
        table.loc[row, column] = wrong(table.loc[row])
        planted[row] = kind, column
    return table, planted


def sales(n: int, rng: Rng) -> tuple[pd.DataFrame, Errors]:
    n_products = min(int(rng.choice([3, 6, 20, 80, 500])), n // 25)
    laws = rng.lognormal(3, 1.2, n_products), rng.uniform(2, 900, n_products)
    prices = laws[rng.integers(2)].round() + 0.99
    prices[:2] = np.ceil(prices.min() / 2), 2 * prices.max()
    product = _zipf(rng, n_products, n, rng.choice([0, 0.7]))
    price = (prices[product] * rng.normal(1, rng.choice([0, 0.02, 0.1]), n)).round(2)
    units = 1 + rng.poisson(rng.choice([0.4, 2]), n)
    by_day = rng.random() < 0.7
    table = pd.DataFrame(
        {
            "invoice": [f"INV-{i:07}" for i in range(n)],
            "sold": _times(rng, n, int(rng.choice([30, 200, 900])), by_day),
            "item": [f"SKU{k:03}" for k in product],
            "units": units,
            "price": price,
            "total": (price * units).round(2),
            "market": _pick(rng, n, US=50, UK=20, DE=14, FR=9, JP=7),
            "tender": _pick(rng, n, card=70, paypal=22, transfer=8),
            "coupon": np.where(rng.random(n) < 0.8, None, _pick(rng, n, SAVE=3, NEW=1)),
        }
    )

    def wrong_price(row: pd.Series) -> float:
        return rng.choice(prices[np.abs(np.log(prices / row["price"])) > 0.6])

    errors: Errors = {
        "absurd": ("total", lambda row: 999_999.0),
        "negative": ("total", lambda row: -row["total"]),
        "1970": ("sold", lambda row: EPOCH),
        "rare": ("market", lambda row: "Tuvalu"),
        "in context": ("price", wrong_price),
        "blank": ("tender", lambda row: None),
    }
    if by_day:
        errors["3 a.m."] = "sold", lambda row: row["sold"].replace(hour=3)
    return table, errors


def receipts(n: int, rng: Rng) -> tuple[pd.DataFrame, Errors]:
    """Amounts with a long tail, loosely tied to their department, and written as text."""
    department = _zipf(rng, 8, n, 0.5)
    amount = rng.lognormal(2.5 + 0.3 * department, rng.choice([0.4, 0.9]))
    table = pd.DataFrame(
        {
            "receipt": np.arange(n) + 5000,
            "time": _times(rng, n, 120, True).astype(str),
            "department": [f"dept {k}" for k in department],
            "amount": [f"${each:,.2f}" for each in amount],
            "items": rng.geometric(0.3, n).astype(float),
            "store": _pick(rng, n, North=5, South=3, East=3, Airport=1),
            "member": rng.random(n) < 0.3,
            "age": rng.normal(42, 13, n).clip(18, 90).round(),
        }
    )
    return table, {
        "absurd": ("amount", lambda row: f"${rng.uniform(5e4, 5e5):,.2f}"),
        "negative": ("amount", lambda row: f"({row['amount']})"),
        "1970": ("time", lambda row: str(EPOCH)),
        "3 a.m.": ("time", lambda row: f"{row['time'][:11]}03{row['time'][13:]}"),
        "rare": ("store", lambda row: rng.choice(["Test", "Nrth", "HQ"])),
        "blank": ("items", lambda row: np.nan),
    }


def sensors(n: int, rng: Rng) -> tuple[pd.DataFrame, Errors]:
    device = np.arange(n) % 6
    days = np.arange(n) / 144
    celsius = np.array([-18, 4, 5, 21, 22, 65])[device] + np.sin(2 * np.pi * days)
    table = pd.DataFrame(
        {
            "timestamp": pd.Timestamp("2025-03-01") + pd.to_timedelta(10 * np.arange(n), "min"),
            "device": [f"unit-{k}" for k in device],
            "celsius": (celsius + rng.normal(0, 0.5, n)).round(1),
            "humidity": 100 * rng.beta(6, 5, n).round(3),
            "volts": (3.3 - 0.4 * np.arange(n) / n + rng.normal(0, 0.02, n)).round(3),
            "signal": rng.normal(-70, 6, n).round(),
            "firmware": _pick(rng, n, **{"1.2.10": 6, "1.2.11": 3, "2.1.12": 1}),
            "state": _pick(rng, n, ok=93, idle=7),
        }
    )
    return table, {
        "absurd": ("celsius", lambda row: -999.0),
        "negative": ("humidity", lambda row: -1.0),
        "1970": ("timestamp", lambda row: EPOCH),
        "in context": ("celsius", lambda row: 21.0 if row["celsius"] < 10 else 4.0),
        "zero": ("volts", lambda row: 0.0),
        "blank": ("signal", lambda row: np.nan),
    }


def payroll(n: int, rng: Rng) -> tuple[pd.DataFrame, Errors]:
    grade = _zipf(rng, 5, n, 1)
    salary = (30_000 * 1.6**grade * rng.lognormal(0, 0.08, n)).round(-2)
    office = rng.integers(0, 4, n)
    table = pd.DataFrame(
        {
            "employee_id": rng.permutation(10 * n)[:n],
            "hired": pd.Timestamp("2025-01-01")
            - pd.to_timedelta(rng.exponential(1500, n).clip(0, 9000).round(), "D"),
            "role": np.array(["clerk", "analyst", "lead", "manager", "director"])[grade],
            "office": np.array(["Lyon", "Paris", "Leeds", "York"])[office],
            "currency": np.where(office < 2, "EUR", "GBP"),
            "salary": salary,
            "bonus": np.where(rng.random(n) < 0.6, 0, salary * rng.uniform(0.02, 0.2, n)).round(),
            "hours": rng.choice([40.0, 32, 20], n, p=[0.8, 0.12, 0.08]),
        }
    )
    return table, {
        "absurd": ("hours", lambda row: 400.0),
        "negative": ("bonus", lambda row: -500.0),
        "1970": ("hired", lambda row: pd.Timestamp("1900-01-01")),
        "in context": ("salary", lambda row: 31_000.0 if row["salary"] > 60_000 else 190_000.0),
        "pair": ("currency", lambda row: "GBP" if row["currency"] == "EUR" else "EUR"),
        "blank": ("role", lambda row: None),
    }


def requests(n: int, rng: Rng) -> tuple[pd.DataFrame, Errors]:
    page = _zipf(rng, min(40, n // 25), n, 1)
    table = pd.DataFrame(
        {
            "time": _times(rng, n, 7, False),
            "address": [f"10.0.{k // 250}.{k % 250}" for k in _zipf(rng, n // 8, n, 0.9)],
            "verb": np.where(page % 7 == 3, "POST", "GET").astype(object),
            "path": [f"/page/{k}" for k in page],
            "status": rng.choice([200, 304, 404, 500], n, p=[0.85, 0.09, 0.045, 0.015]),
            "bytes": (rng.lognormal(8, 1, 40)[page] * rng.lognormal(0, 0.2, n)).round(),
            "millis": rng.lognormal(4, 0.8, n).round(1),
            "agent": _pick(rng, n, Chrome=60, Safari=25, Firefox=10, Edge=5),
        }
    )
    return table, {
        "absurd": ("bytes", lambda row: 2.0**31),
        "negative": ("millis", lambda row: -1.0),
        "1970": ("time", lambda row: EPOCH),
        "rare": ("verb", lambda row: rng.choice(["TRACE", "PUT"])),
        "slow": ("millis", lambda row: 60_000.0),
        "blank": ("agent", lambda row: None),
    }


def survey(n: int, rng: Rng) -> tuple[pd.DataFrame, Errors]:
    mood = rng.normal(size=n)
    answers = {f"q{k}": (3.4 + mood + rng.normal(0, 0.8, n)).round().clip(1, 5) for k in range(10)}
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n).astype(float),
            "gender": _pick(rng, n, woman=50, man=47, other=3),
            "schooling": _pick(rng, n, school=40, college=35, master=20, doctor=5),
            "income": np.where(rng.random(n) < 0.2, np.nan, rng.lognormal(10.5, 0.6, n).round(-3)),
            **answers,
        }
    )
    return table, {
        "absurd": ("age", lambda row: 999.0),
        "negative": ("income", lambda row: -9.0),
        "off scale": ("q3", lambda row: 9.0),
        "rare": ("gender", lambda row: "asdf"),
        "blank": ("q7", lambda row: np.nan),
    }


TRADES = sales, receipts, sensors, payroll, requests, survey


def _zipf(rng: Rng, n_values: int, n: int, power: float) -> np.ndarray:
    weights = np.arange(1.0, n_values + 1) ** -power
    return rng.choice(n_values, n, p=weights / weights.sum())


def _pick(rng: Rng, n: int, **weights: float) -> np.ndarray:
    shares = np.array([*weights.values()]) / sum(weights.values())
    return rng.choice(np.array([*weights], object), n, p=shares)


def _times(rng: Rng, n: int, n_days: int, by_day: bool) -> pd.DatetimeIndex:
    laws = rng.uniform(9, 18, n), rng.normal(14, 3, n).clip(7, 22.9)
    hours = laws[rng.integers(2)] if by_day else (15 + rng.vonmises(0, 0.7, n) * 12 / np.pi) % 24
    seconds = np.sort(rng.integers(0, n_days, n) * 86400 + (hours * 3600).round())
    return pd.Timestamp("2023-01-02") + pd.to_timedelta(seconds, "s")
