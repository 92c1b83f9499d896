"""`isoforest.detect`."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from isoforest.detection.fitting import fit_source
from isoforest.detection.options import Options
from isoforest.detection.result import Result
from isoforest.detection.scan import Scan
from isoforest.detection.verdicts import VerdictsFile
from isoforest.io.source import open_table


def detect(
    table: Any,
    *,
    method: str = "auto",
    contamination: float | str = "auto",
    ignore: str | Iterable[str] = (),
    label: str | None = None,
    seed: int = 0,
    n_jobs: int | None = -1,
    day_first: bool | None = None,
    decimal: str | None = None,
    kinds: Mapping[str, str] | None = None,
    by: str | None = None,
    time: str | Literal[False] | None = None,
    entity: str | None = None,
    every: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    encoding: str = "utf-8",
    query: str | None = None,
    verdicts: str | os.PathLike[str] | None = None,
    truth: str | None = None,
) -> Result:
    """Find the wrong cells and strange rows of a table, and say why.

    Numbers, dates, categories and blanks are taken as they are written. Ids and free text are
    checked only for their format and for repeats: see `Result.columns`.

    Parameters
    ----------
    table : data frame, array or path
        A pandas, Polars or Arrow table, rows of numbers, or a file or folder to read in batches.
    method : str
        "auto", "forest", "three-sigma", "gaussian", "multivariate-gaussian", "mahalanobis",
        "chi-square", "pca", "lof", "dbscan", "missing-important" or "proximity".
    contamination : "auto" or float
        The share of rows to flag, from 0 to 0.5. By default, those that stand out.
    ignore : str or sequence of str
        Columns to leave out.
    label : str, optional
        The column of classes for "proximity", which it selects in place of "auto", or the target
        for "missing-important".
    seed : int
        The same seed gives the same result.
    n_jobs : int or None
        How many threads to use; -1 for every core.
    day_first : bool, optional
        How to read 03/04/2024 where no other cell settles it.
    decimal : {".", ","}, optional
        The decimal mark, where no cell settles whether 1.234 has one.
    kinds : dict, optional
        For some columns, what they hold: "number", "category", "time", "id" or "text".
    by : str, optional
        The column of groups within which to judge numbers. By default one is sought for each.
    time, entity : str, optional
        The columns that say when, and of what, each reading is. A series is found without them,
        unless `time` is False.
    every : str, optional
        With `time`: the rows are events, to be judged in windows of this length, such as "5m".
    sheet : str, optional
        The sheet of a workbook. By default, the first that holds a table.
    header_row : int, optional
        The row of a CSV file or sheet that names the columns, from 1, or 0 if none does.
    encoding : str
        The encoding of a text file.
    query : str, optional
        The SELECT statement to read from a database.
    verdicts : path, optional
        A verdicts file to learn from, as `isoforest review` and the report write it.
    truth : str, optional
        A column of known answers. It is left out, and `Result.evaluation` holds the scores to it.

    Returns
    -------
    Result
    """
    fitting = method, contamination, ignore, label, seed, n_jobs, day_first, decimal, kinds, by
    options = Options(*fitting, time, entity, every, truth)
    file = None if verdicts is None else VerdictsFile.read(Path(verdicts))
    source = open_table(table, sheet=sheet, header_row=header_row, encoding=encoding, query=query)
    source, (model, spelled, followed) = fit_source(source, options)
    scan = Scan(
        model, source, spelled, followed, all_rows=True, n_jobs=n_jobs, verdicts=file, truth=truth
    )
    return Result(table, scan)
