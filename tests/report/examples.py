"""Reports to render."""

import numpy as np

from isoforest.report import Group, Report, ReportedProblem, ReportedRow, Rows

HOSTILE = [
    "<script>window.hacked = 1</script>",
    '"><img src=x onerror="window.hacked = 1">',
    "</td></tr></table></style></title><h1>injected</h1>",
    r"$\notacommand{$ {{ 7 * 7 }} &amp; 'quoted'",
]


def make_report(values, cells, scores, causes, *, threshold=3.0, n_top=20, **more):
    """Return a report on a table that is small enough to be its own sample."""

    def take(rows):
        chosen = {name: column[rows] for name, column in values.items()}
        return Rows(rows + 1, scores[rows], chosen, [causes.get(row, ()) for row in rows])

    top = np.argsort(-scores, kind="stable")[:n_top]
    fields = {
        "title": "orders.csv",
        "method": "auto",
        "n_rows": len(scores),
        "n_outliers": int(np.sum(scores > threshold)),
        "threshold": threshold,
        "sample": take(np.arange(len(scores))),
        "top": take(top),
        "reasons": [
            "; ".join(f"{name} {cells[name][row]}" for name in causes.get(row, ())) for row in top
        ],
        "cells": {name: [column[row] for row in top] for name, column in cells.items()},
    }
    return Report(**fields | more)


def orders():
    """Rows 1 to 5 are flagged, and neither amounts nor dates sort correctly as text."""
    rng = np.random.default_rng(0)
    amount = rng.lognormal(3.5, 0.5, 300).round(2)
    amount[:3] = 1450, -900, np.nan
    placed = np.datetime64("2024-03-01T08:00") + rng.integers(0, 90, 300) * 1440
    placed += rng.integers(0, 720, 300)
    placed[3] = "1970-01-01"
    country = rng.choice(["France", "Spain", "日本"], 300, p=[0.6, 0.3, 0.1]).astype(object)
    country[4] = "Tuvalu"
    scores = rng.normal(0, 0.7, 300)
    scores[:5] = 30, 12, 9, 8, 4
    cells = {
        "id": [f"{row:05d}" for row in range(300)],
        "amount": [None if np.isnan(value) else f"${value:,.2f}" for value in amount],
        "placed": [f"{moment:%d %b %Y %H:%M}" for moment in placed.tolist()],
        "country": country,
    }
    return make_report(
        {"amount": amount, "placed": placed, "country": country},
        cells,
        scores,
        dict(enumerate([["amount"], ["amount"], ["amount"], ["placed"], ["country", "amount"]])),
        groups=[Group(30, "country 日本")],
        left_out={"id": "an identifier"},
        notes=["skipped a title line"],
    )


def hostile():
    """Markup in every place that holds users' text."""
    column = np.array(HOSTILE * 5, dtype=object)
    columns = dict.fromkeys(HOSTILE, column)
    everything = " ".join(HOSTILE)
    return make_report(
        columns,
        columns,
        np.linspace(4, 0, len(column)),
        {row: [name] for row, name in enumerate(HOSTILE)},
        title=everything,
        method=everything,
        problems=[
            ReportedProblem(f"{it} {it}", 2, [it], [ReportedRow(1, it, {it: it}, [it])], [it])
            for it in HOSTILE
        ],
        n_problems=len(HOSTILE),
        verdicts_file=(everything, [everything]),
        groups=[Group(5, everything)],
        left_out={everything: everything},
        notes=[everything],
    )
