import copy
import json
import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.orders import order_table
from isoforest import detect
from isoforest.model.table import TableModel

pytestmark = pytest.mark.native


@pytest.fixture(scope="module")
def orders():
    return order_table(600, n_errors=7)[0]


@pytest.fixture(scope="module", params=["auto", "forest"])
def result(orders, request):
    return detect(orders, method=request.param)


def test_every_way_to_give_rows_has_the_same_bits(orders, result, kernel):
    model, backwards = result.model, orders[orders.columns[::-1]]
    rows = backwards.to_dict("records")
    as_text = [{name: str(cell) for name, cell in row.items()} for row in rows]
    tables = backwards, pl.from_pandas(orders), pa.table(orders), orders.to_dict("list"), as_text
    for table in tables:
        np.testing.assert_array_equal(model.score(table), result.scores)
    assert [model.score_one(row) for row in rows] == result.scores.tolist()
    assert model.score([]).shape == (0,)


@given(data=st.data())
def test_any_cell_gets_a_finite_score(orders, result, data):
    cells = st.none() | st.floats() | st.integers() | st.text() | st.dates() | st.booleans()
    row = orders.iloc[0].to_dict() | data.draw(
        st.dictionaries(st.sampled_from(result.model.columns), cells, min_size=1)
    )
    score = result.model.score_one(row)
    assert np.isfinite(score)
    assert score == result.model.score([row] * 9)[0]


def test_a_missing_column_is_named(orders, result):
    lacking = orders.drop(columns="amount")
    with pytest.raises(ValueError, match="missing column 'amount'"):
        result.model.score(lacking)
    with pytest.raises(ValueError, match="missing column 'amount'"):
        result.model.score_one(lacking.iloc[0].to_dict())
    with pytest.raises(ValueError, match="by name"):
        result.model.score_one([1, 2])


def test_the_state_is_plain_data_and_restores_the_model(orders, result):
    state = result.model.to_state()
    json.dumps(state, allow_nan=False, default=lambda array: array.dtype.name)
    restored = TableModel.from_state(state)
    np.testing.assert_array_equal(restored.score(orders), result.scores)
    assert (restored.threshold, restored.notes) == (result.model.threshold, result.model.notes)


def test_other_methods_cannot_be_saved(orders):
    with pytest.raises(ValueError, match="'pca' cannot be saved"):
        detect(orders, method="pca").model.to_state()


@given(data=st.data())
def test_a_damaged_state_is_refused_or_harmless(orders, result, data):
    state = result.model.to_state()
    encoding = state["encoding"] = copy.deepcopy(state["encoding"])
    part = data.draw(st.sampled_from([state, encoding, *encoding["columns"], *encoding["checks"]]))
    junk = [None, -2, 0, 5, 2**40, 1.5, "category", "range", [], [1], np.arange(3), np.ones(20)]
    part[data.draw(st.sampled_from(sorted(part)))] = data.draw(st.sampled_from(junk))
    try:
        scores = TableModel.from_state(state).score(orders[:3])
    except ValueError:
        return
    assert scores.shape == (3,)


def test_scoring_a_row_imports_no_heavy_library(orders, result):
    row = {name: str(cell) for name, cell in orders.iloc[0].items()}
    script = (
        "import pickle, sys; model, row = pickle.load(sys.stdin.buffer);"
        "print(model.score_one(row), *{'sklearn', 'scipy', 'pyarrow', 'pandas'} & {*sys.modules})"
    )
    command = [sys.executable, "-c", script]
    printed = subprocess.check_output(command, input=pickle.dumps((result.model, row)))
    assert printed.decode().split() == [str(result.scores[0])]
