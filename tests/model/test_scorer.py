import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import ensemble

from isoforest import IsolationForest, Scorer, ThreeSigma, detect
from tests.model.fitted import ESTIMATORS, NAMES, TABLES, fitted, orders, probe_rows, scores_of

X = probe_rows()
NAMED = ["named", "auto named"]


@pytest.mark.native
@pytest.mark.parametrize("name", ESTIMATORS)
def test_scores_are_the_estimators_to_the_bit(tmp_path, kernel, name):
    fitted(name).save(tmp_path / "model.isf")
    scorer, expected = Scorer(tmp_path / "model.isf"), scores_of(fitted(name), X)
    assert_array_equal(scorer.score(X, n_jobs=2), expected)
    assert_array_equal([scorer.score_one(row) for row in np.asfortranarray(X)], expected)
    assert_array_equal(scorer.is_outlier(X), expected > fitted(name).threshold_)


@pytest.mark.parametrize("name", ["plain", "auto"])
@pytest.mark.parametrize(
    "convert",
    [
        lambda rows: rows.tolist(),
        lambda rows: rows.astype(np.float32),
        lambda rows: rows.astype(">f8"),
        lambda rows: np.nan_to_num(rows).astype(np.int64),
        lambda rows: np.where(np.isnan(rows), None, rows).tolist(),
        lambda rows: np.ma.masked_greater(rows, 1),
    ],
)
def test_numbers_in_any_form(name, convert):
    scorer, rows = Scorer(fitted(name)), convert(X[95:115])
    plain = np.ma.array(rows, dtype=float).filled(np.nan)
    assert_array_equal(scorer.score(rows), fitted(name).anomaly_score(plain))
    assert [scorer.score_one(row) for row in rows] == fitted(name).anomaly_score(plain).tolist()


@pytest.mark.parametrize("name", ["plain", "auto"])
def test_a_sparse_batch(name):
    rows, scorer = np.where(X > 0.5, X, 0), Scorer(fitted(name))
    assert_array_equal(scorer.score(sparse.csr_array(rows)), scores_of(fitted(name), rows))


@pytest.mark.parametrize("name", NAMED)
def test_columns_are_matched_by_name_in_any_order(name):
    scorer, expected = Scorer(fitted(name)), scores_of(fitted(name), X[95:115])
    columns = {"id": ["a"] * 20} | dict(zip(NAMES[::-1], X[95:115].T[::-1].tolist(), strict=True))
    frame = pd.DataFrame(columns)
    records = frame.to_dict("records")
    tables = (
        columns,
        records,
        frame,
        frame.convert_dtypes(),
        pl.DataFrame(columns),
        pa.table(columns),
    )
    for table in *tables, pa.record_batch(columns), frame.to_records(), list(frame.itertuples()):
        assert_array_equal(scorer.score(table), expected)
    rows = records[5], frame.iloc[5], frame.convert_dtypes().iloc[5], frame.to_records()[5]
    rows += (list(frame.itertuples())[5],)
    assert {scorer.score_one(row) for row in rows} == {expected[5]}
    assert scorer.columns == tuple(NAMES)


@pytest.mark.parametrize("name", TABLES)
def test_a_table_model_takes_cells_as_they_are_written(tmp_path, name):
    fitted(name).save(tmp_path / "model.isf")
    scorer, table = Scorer(tmp_path / "model.isf"), orders(30, seed=1)
    records, expected = table.to_dict("records"), fitted(name).score(table)
    assert [scorer.score_one(row) for row in records] == expected.tolist()
    assert_array_equal(scorer.score(records), expected)
    assert_array_equal(scorer.score(table.to_dict("list")), expected)
    for form in table.to_records(), list(table.itertuples()), pl.DataFrame(records):
        assert_array_equal(scorer.score(form), expected)
    with pytest.raises(ValueError, match="give a table to `score`"):
        scorer.score_one(table[:1])
    with pytest.raises(ValueError, match="give one row to `score_one`"):
        scorer.score(dict.fromkeys(table, "tea"))
    as_text = {key: f" {value} ".upper() for key, value in records[0].items()}
    assert scorer.score_one(as_text) == expected[0]
    assert scorer.score_one(records[0] | {"price": 4000}) > expected[0]


def test_a_table_model_of_an_array_takes_plain_rows():
    result = detect(X[:400])
    scorer = Scorer(result.model)
    assert scorer.score_one(X[7]) == scorer.score_one(X[7].tolist()) == result.scores[7]
    for rows in X[:400], X[:400].tolist():
        assert_array_equal(scorer.score(rows), result.scores)
    for rows in np.ones((2, 5)), [[1, 2, 3]]:
        with pytest.raises(ValueError, match="rows of 4 values"):
            scorer.score(rows)


def test_text_in_a_row_leaves_its_numbers_as_they_are():
    scorer = Scorer(fitted("auto"))
    row = [np.float32(0.1), True, 3, 1.7e9]
    assert scorer.score_one([*row[:3], "1.7e9"]) == scorer.score_one(row)


@pytest.mark.parametrize("name", ["plain", "auto named", "table auto"])
def test_an_empty_batch(name):
    assert Scorer(fitted(name)).score([]).shape == (0,)


@pytest.mark.parametrize(
    ("name", "row", "message"),
    [
        ("plain", [1, 2, 3], "4 values"),
        ("auto", np.ones(5), "4 (values|features)"),
        ("plain", np.ones((1, 4)), "4 values"),
        ("plain", None, "4 values"),
        ("plain", [1, 2, 3, "four"], "takes numbers.*four"),
        ("plain", [1, 2, 3, 4j], "takes numbers"),
        ("plain", [1, 2, 3, 10**400], "takes numbers"),
        ("plain", {"amount": 1}, "without names"),
        ("named", {"amount": 1, "rate": 2}, "missing columns 'hour', 'größe'"),
        ("table auto", {"price": 1}, "missing columns 'product'"),
        ("table auto", ["tea", 4], "by name: give a dict"),
        ("plain", [1, 2, 3, [4, 5]], "a cell holds a list"),
    ],
)
def test_a_bad_row_is_refused_by_its_cause(name, row, message):
    scorer = Scorer(fitted(name))
    with pytest.raises(ValueError, match=message):
        scorer.score_one(row)
    with pytest.raises(ValueError, match=message):
        scorer.score([row])


def test_what_is_not_a_model_is_refused():
    for other in ensemble.IsolationForest(), ThreeSigma(), None:
        with pytest.raises(TypeError, match="expected a path"):
            Scorer(other)
    with pytest.raises(ValueError, match="not fitted"):
        Scorer(IsolationForest())


def rows_and_scores(name):
    if name in TABLES:
        return orders().to_dict("records"), fitted(name).score(orders()).tolist()
    return X, scores_of(fitted(name), X).tolist()


@pytest.mark.native
@pytest.mark.parametrize("name", ["oblique", "auto", "table auto"])
def test_threads_share_a_scorer(name):
    scorer, (rows, expected) = (
        pickle.loads(pickle.dumps(Scorer(fitted(name)))),
        rows_and_scores(name),
    )

    def score(task):
        return scorer.score(rows).tolist() if task % 2 else [*map(scorer.score_one, rows)]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(score, range(32))) == [expected] * 32


def run_python(code, folder, name):
    fitted(name).save(folder / "model.isf")
    start = f"import isoforest; scorer = isoforest.Scorer({str(folder / 'model.isf')!r})\n"
    return subprocess.check_output([sys.executable, "-c", start + code], text=True, timeout=60)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_while_threads_score_can_score(tmp_path):
    code = """
import os, threading, numpy as np
X = np.random.default_rng(0).normal(size=(200_000, 4))
expected = scorer.score(X, n_jobs=2)
thread = threading.Thread(target=lambda: [scorer.score(X, n_jobs=2) for _ in range(5)])
thread.start()
if not os.fork():
    same = (scorer.score(X, n_jobs=2) == expected).all() and scorer.score_one(X[0]) == expected[0]
    os._exit(7 if same else 1)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run_python(code, tmp_path, "plain") == "7\n"


@pytest.mark.parametrize("name", ["named", "auto named", "table forest"])
def test_no_heavy_library_is_imported(tmp_path, name):
    code = """
import sys
row = dict.fromkeys(scorer.columns, 1)
scorer.score_one(row), scorer.score([row])
print(*{name.partition(".")[0] for name in sys.modules})
"""
    imported = set(run_python(code, tmp_path, name).split())
    assert "numpy" in imported
    assert not imported & {"sklearn", "scipy", "pandas", "narwhals", "pyarrow"}
