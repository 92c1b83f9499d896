from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from isoforest import proximity
from isoforest.proximity import outliers
from tests.proximity import reference
from tests.proximity.reference import R_SETS, make_inbag, make_leaves, read_r, some_leaves

pytestmark = pytest.mark.native


def using_pairs(choice):
    return mock.patch.object(outliers, "_pairs_are_quicker", return_value=choice)


@given(some_leaves, st.sampled_from([1, 2, 7]), st.booleans(), st.booleans())
def test_scores_equal_brute_force(leaves, n_classes, pairs, oob):
    y = np.arange(len(leaves)) % n_classes
    inbag = make_inbag(leaves) if oob else None
    expected = reference.raw_scores(reference.proximities(leaves, inbag=inbag), y, y)
    with using_pairs(pairs):
        raw = proximity.outlier_scores(leaves, y, standardize=False, inbag=inbag)
        scores = proximity.outlier_scores(leaves, y, inbag=inbag)
    assert_allclose(raw, expected, rtol=1e-12)
    assert_allclose(scores, reference.standardized(raw, y), rtol=1e-12)


@given(some_leaves, st.booleans(), st.booleans())
def test_new_rows_equal_brute_force(leaves, pairs, oob):
    n = len(leaves) // 2
    y = np.arange(len(leaves)) % min(n, 2)
    inbag = make_inbag(leaves[:n]) if oob else None
    shares = reference.proximities(leaves[n:], leaves[:n], inbag)
    shares *= y[n:, None] == y[:n]
    itself = oob | (shares.max(axis=1) < 1)
    with using_pairs(pairs):
        raw = outliers.raw_scores(leaves, y, n, inbag != 0 if oob else None, None)
    assert_allclose(raw, n / ((shares**2).sum(axis=1) + itself), rtol=1e-12)


def test_methods_kernels_and_threads_give_the_same_bits(kernel):
    leaves = make_leaves(0, 1100, 35, 300)
    counts = np.rint(reference.proximities(leaves) * 35)
    expected = 1100 / ((counts**2).sum(axis=1) / 35**2)
    for pairs, n_jobs in (True, 1), (True, 3), (False, 1), (False, 3):
        with using_pairs(pairs):
            raw = proximity.outlier_scores(leaves, standardize=False, n_jobs=n_jobs)
        assert_array_equal(raw, expected)


@pytest.mark.parametrize("n_new", [0, 300])
def test_pairs_of_trees_in_leaves_of_every_size(kernel, n_new, rng):
    sizes = [*range(1, 27), 47, 48, 49, 79, 80, 81]
    column = np.repeat(np.arange(len(sizes)), sizes)
    known = np.column_stack([rng.permutation(column) for _ in range(18)])
    new = rng.integers(0, len(sizes) + 1, (n_new, 18))
    shares = reference.proximities(new, known) if n_new else reference.proximities(known)
    leaves, n = np.vstack([known, new]), len(known)
    with using_pairs(True):
        raw = outliers.raw_scores(leaves, np.zeros(len(leaves), int), n, None, None)
    assert_allclose(raw, n / ((shares**2).sum(axis=1) + bool(n_new)), rtol=1e-12)


def test_more_leaves_in_a_tree_than_16_bits_can_number():
    n = 2**16 + 2
    leaves = np.repeat(np.arange(n, dtype=np.int32)[:, None], 17, axis=1)
    leaves[:, 16] %= 2**16  # so the last two rows share one leaf each with the first two
    with using_pairs(True):
        sums = n / proximity.outlier_scores(leaves, standardize=False)
    assert_allclose(sums, 1 + (np.arange(n) % 2**16 < 2) / 17**2, rtol=1e-12)


@pytest.mark.parametrize("pairs", [True, False])
def test_sums_beyond_32_bits(pairs):
    with using_pairs(pairs):
        raw = proximity.outlier_scores(np.zeros((500, 3000), np.uint8), standardize=False)
    assert_array_equal(raw, 1)


@pytest.mark.parametrize("name", R_SETS)
def test_scores_equal_r(shared, name):
    leaves, inbag, rows = (read_r(shared, name, part) for part in ("nodes", "inbag", "rows"))
    y = rows["class"]
    for column, options in {
        "outlier": {"y": y},
        "outlier_noclass": {},
        "outlier_oob": {"y": y, "inbag": inbag},
    }.items():
        scores = proximity.outlier_scores(leaves, mad_scale=1.4826, **options)
        defined = np.isfinite(rows[column])  # R divides by a MAD of 0
        assert_allclose(scores[defined], rows[column][defined], rtol=1e-9, atol=1e-9)
        assert_array_equal(scores[np.isnan(rows[column])], 0)
        assert np.isfinite(scores).all()


@pytest.mark.parametrize(
    "y",
    [
        ["a", "b", "c"] * 10,
        [0.5, 1.5, np.nan] * 10,
        [1, "1", None] * 10,
        [(0, 1), (1, 0), (1, 1)] * 10,
        [True, False, None, True, False, np.nan] * 5,
        pd.Series(["a", "b", None] * 10, dtype="category"),
        pd.Series([True, False, None] * 10, dtype="boolean"),
        pd.DataFrame({"y": [3, 1, 2] * 10}),
        np.array(["2020", "2021", "NaT"] * 10, "datetime64[D]"),
    ],
)
def test_labels_of_any_type(y):
    leaves = make_leaves(0, 30, 10, 30)
    expected = proximity.outlier_scores(leaves, [0, 1, 2] * 10)
    assert_array_equal(proximity.outlier_scores(leaves, y), expected)


def test_a_class_of_one_row_scores_zero():
    assert proximity.outlier_scores(make_leaves(0, 9, 5, 9), [1] + [0] * 8)[0] == 0
    assert proximity.outlier_scores([[4, 2]]).tolist() == [0]


@given(some_leaves, st.sampled_from([1, 2, 9]))
def test_closest_class_equals_brute_force(leaves, n_classes):
    y = np.arange(len(leaves)) % n_classes
    counts = np.rint(reference.proximities(leaves) * leaves.shape[1])
    np.fill_diagonal(counts, 0.5)  # a tie goes to the row's own class
    expected = (counts @ (y[:, None] == np.arange(n_classes))).argmax(axis=1)
    assert_array_equal(proximity.closest_class(leaves, y.astype(str)), expected.astype(str))


def test_bad_input_names_its_cause():
    with pytest.raises(ValueError, match="one label for each of 3 rows"):
        proximity.outlier_scores(np.ones((3, 2)), [0, 1])
    with pytest.raises(ValueError, match="mad_scale"):
        proximity.outlier_scores(np.ones((3, 2)), mad_scale=0)
