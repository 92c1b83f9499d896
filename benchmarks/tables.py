"""Errors planted in generated tables, and the time to score one dict, beside scikit-learn."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from harness import best_time, duration, print_machine, print_table, ratio
from orders import order_table
from records import TRADES, spoiled
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import isoforest

SEEDS = range(100, 110)
NARROW = ["ordered_at", "country", "product", "unit_price", "amount", "shipping"]
SHAPES = {
    "500 x 15": {"n_rows": 500},
    "5,000 x 15": {"n_rows": 5_000},
    "5,000 x 6": {"n_rows": 5_000, "columns": NARROW},
    "5,000 x 15, 100 products": {"n_rows": 5_000, "n_products": 100},
    "5,000 x 55, 40 of them noise": {"n_rows": 5_000, "n_noise": 40},
    "100,000 x 15": {"n_rows": 100_000},
}


def shaped_table(
    seed: int, columns: list[str] | None = None, n_noise: int = 0, **shape: int
) -> tuple[pd.DataFrame, dict[int, str]]:
    table, planted = order_table(seed=seed, **shape)
    rng = np.random.default_rng(seed)
    draws = rng.normal, rng.exponential, rng.lognormal, rng.uniform
    noise = {f"noise_{k}": draws[k % 4](size=len(table)) for k in range(n_noise)}
    return table[columns or table.columns].assign(**noise), planted


def time_parts(table: pd.DataFrame) -> np.ndarray:
    times = pd.to_datetime(table.iloc[:, 0]).dt
    return np.c_[times.hour, times.day_of_week, times.year]


def their_pipeline(table: pd.DataFrame) -> Pipeline:
    """What a careful user writes: ids and text dropped, blanks filled, one-hot categories."""
    numbers = [name for name in table.select_dtypes("number") if name != "order_id"]
    kinds = [name for name in ("country", "channel", "product", "payment", "gift") if name in table]
    encode = make_column_transformer(
        (SimpleImputer(strategy="median", add_indicator=True), numbers),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), kinds),
        (FunctionTransformer(time_parts), ["ordered_at"]),
    )
    return make_pipeline(encode, IsolationForest(random_state=0)).fit(table)


def baselines(table: pd.DataFrame) -> list[np.ndarray]:
    """Return the top 20 by scikit-learn's forest, the largest z-score and Mahalanobis distance."""
    pipeline = their_pipeline(table)
    X = pipeline[0].transform(table)
    X = X[:, X.std(0) > 0]
    Z = (X - X.mean(0)) / X.std(0)
    distances = (Z @ np.linalg.pinv(np.cov(Z.T), hermitian=True, rcond=1e-10) * Z).sum(1)
    scores = -pipeline.score_samples(table), np.abs(Z).max(1), distances
    return [np.argsort(-it)[:20] for it in scores]


def planted_row(name: str) -> list[str]:
    ours, theirs = [], []
    for seed in SEEDS:
        table, planted = shaped_table(seed, **SHAPES[name])
        top = isoforest.detect(table).top(20)["reason"]
        ours.append(sum(row in planted and planted[row] in why for row, why in top.items()))
        theirs.append([sum(row in planted for row in top) for top in baselines(table)])
    clean = isoforest.detect(shaped_table(0, n_errors=0, **SHAPES[name])[0])
    found = f"{np.mean(ours):.1f} (least {min(ours)})"
    return [
        name,
        found,
        *map("{:.1f}".format, np.mean(theirs, 0)),
        f"{clean.is_outlier.mean():.1%}",
    ]


def trade_row(trade: Callable, n_rows: int) -> list[str]:
    found = []
    for seed in SEEDS:
        table, planted = spoiled(trade, n_rows, seed, 20)
        top = isoforest.detect(table).top(20)["reason"]
        found.append(sum(row in planted and planted[row][1] in why for row, why in top.items()))
    clean = isoforest.detect(spoiled(trade, n_rows, 0, 0)[0]).is_outlier.mean()
    return [
        trade.__name__,
        f"{n_rows:,}",
        f"{np.mean(found):.1f} (least {min(found)})",
        f"{clean:.1%}",
    ]


def one_row() -> list[str]:
    table = order_table(5_000)[0]
    model, pipeline = isoforest.detect(table).model, their_pipeline(table)
    rows = table.astype({"ordered_at": str})[:1000].to_dict("records")
    ours = best_time(lambda: [model.score_one(row) for row in rows]) / len(rows)
    theirs = best_time(lambda: pipeline.score_samples(pd.DataFrame(rows[:1])))
    return ["15 columns", duration(ours), duration(theirs), ratio(theirs, ours)]


if __name__ == "__main__":
    print_machine()
    print(f"\nOf 20 planted errors, how many are in the top 20: the mean of {len(SEEDS)} tables.")
    print_table(
        [
            "table",
            "detect, with the right column named",
            "scikit-learn",
            "z-score",
            "Mahalanobis",
            "clean rows flagged",
        ],
        map(planted_row, SHAPES),
    )
    print_table(
        ["other tables", "rows", "detect, with the right column named", "clean rows flagged"],
        (trade_row(trade, n_rows) for trade in TRADES for n_rows in (300, 5_000)),
    )
    print_table(["one dict", "isoforest", "scikit-learn pipeline", "faster by"], [one_row()])
