import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from isoforest import proximity
from isoforest.proximity import _memory, pairwise
from tests.proximity.reference import (
    R_SETS,
    make_inbag,
    make_leaves,
    proximities,
    read_r,
    some_leaves,
)

pytestmark = pytest.mark.native


def split(leaves, new):
    return (leaves[::2], leaves[1::2]) if new else (leaves, None)


def check_matrix(leaves, other, floor, oob, **options):
    inbag = make_inbag(leaves if other is None else other) if oob else None
    expected = proximities(leaves, other, inbag)
    expected = np.where(expected >= floor, expected, 0).astype(np.float32)
    options |= {"min_proximity": floor, "inbag": inbag}
    assert_array_equal(proximity.matrix(leaves, other, **options), expected)
    sparse = proximity.matrix(leaves, other, sparse=True, **options)
    assert_array_equal(sparse.toarray(), expected)
    assert sparse.nnz == np.count_nonzero(expected)
    assert sparse.has_canonical_format


def check_neighbors(leaves, other, k, **options):
    shares = proximities(leaves, other)
    if other is None:
        np.fill_diagonal(shares, -1)
    k = min(k, shares.shape[1] - (other is None))
    expected = np.argsort(-shares, axis=1, kind="stable")[:, :k]
    indices, found = proximity.neighbors(leaves, k, other, **options)
    assert_array_equal(indices, expected)
    assert_array_equal(found, np.take_along_axis(shares, expected, axis=1))


@given(some_leaves, st.booleans(), st.sampled_from([0, 0.3, 1]), st.booleans())
def test_matrix_equals_brute_force(leaves, new, floor, oob):
    check_matrix(*split(leaves, new), floor, oob)


@given(some_leaves, st.booleans(), st.sampled_from([1, 2, 10, 600]))
def test_neighbors_equal_brute_force(leaves, new, k):
    check_neighbors(*split(leaves, new), k)


@pytest.mark.parametrize("new", [False, True])
def test_every_kernel_over_several_tiles(kernel, new):
    leaves, other = split(make_leaves(0, 1100 * (1 + new), 18, 300), new)
    check_matrix(leaves, other, 0.5, oob=new, n_jobs=2)
    check_neighbors(leaves, other, 7, n_jobs=2)


def test_more_tiles_than_one_set_of_bits_holds():
    other = make_leaves(0, 270_000, 3, 2000)
    check_matrix(other[-8:], other, 0.5, oob=False)
    check_neighbors(other[other[:, 0].argsort()[::30_000]], other, 3)


def test_sparse_matrix_with_64_bit_indices(monkeypatch):
    monkeypatch.setattr(pairwise, "_WIDE_ENTRIES", 10)
    check_matrix(make_leaves(0, 50, 5, 30), None, 0.3, oob=False)


def test_70_000_trees():
    leaves = np.zeros((12, 70_000), np.uint8)
    leaves[0, :7000] = 1
    expected = np.ones((12, 12), np.float32)
    expected[0, 1:] = expected[1:, 0] = 0.9
    assert_array_equal(proximity.matrix(leaves), expected)
    indices, shares = proximity.neighbors(leaves, 1)
    assert (indices[:3, 0].tolist(), shares[:3, 0].tolist()) == ([1, 2, 1], [0.9, 1, 1])
    raw = proximity.outlier_scores(leaves, standardize=False)
    assert_allclose(raw[:2], [12 / (1 + 11 * 0.81), 12 / 11.81])


@pytest.mark.parametrize("name", R_SETS)
def test_matrix_equals_r(shared, name):
    leaves, inbag = read_r(shared, name, "nodes"), read_r(shared, name, "inbag")
    assert_allclose(proximity.matrix(leaves), read_r(shared, name, "prox"))
    assert_allclose(proximity.matrix(leaves, inbag=inbag), read_r(shared, name, "prox_oob"))


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda ids: ids + 2**62,
        lambda ids: (ids.astype(np.uint64) << 58) + 1,
        lambda ids: -ids.astype(np.int8),
        lambda ids: ids / 7,
        lambda ids: ids.astype(np.float16),
        lambda ids: ids.astype(">i4"),
        lambda ids: np.where(np.arange(len(ids))[:, None] % 2, -(0.0 - ids), ids),  # 0.0 and -0.0
        np.asfortranarray,
        lambda ids: np.repeat(ids, 2, axis=1)[:, ::-2],
        lambda ids: ids.reshape(-1, 2, 3),
        lambda ids: ids.tolist(),
    ],
)
def test_leaf_ids_of_any_kind(rewrite):
    leaves = make_leaves(0, 40, 6, 30)
    assert_allclose(proximity.matrix(rewrite(leaves)), proximities(leaves))


def test_ids_are_compared_by_value_between_types():
    leaves = make_leaves(0, 40, 6, 30)
    assert_allclose(proximity.matrix(leaves.astype(np.float32), leaves), proximities(leaves))
    with pytest.raises(ValueError, match="one type"):
        proximity.matrix(leaves + 2**60, leaves.astype(float))


def test_a_result_too_large_is_refused_with_its_size_and_an_alternative():
    leaves = np.zeros((3_000_000, 1), np.uint8)
    with pytest.raises(MemoryError, match=r"3,000,000 x 3,000,000.*36,000.0 GB.*sparse=True"):
        proximity.matrix(leaves)
    with pytest.raises(MemoryError, match="lower k"):
        proximity.neighbors(leaves, 1_000_000)


@pytest.mark.parametrize("n", [2000, 50_000])
def test_a_sparse_result_too_large_is_refused(monkeypatch, n):
    monkeypatch.setattr(_memory, "free_memory", lambda: 1e7)
    with pytest.raises(MemoryError, match=f"{n * n:,} entries.*min_proximity"):
        proximity.matrix(np.zeros((n, 1)), sparse=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ids: proximity.matrix(ids[0]), "n_rows, n_trees"),
        (lambda ids: proximity.matrix(ids[:0]), "at least one row"),
        (lambda ids: proximity.matrix(ids * np.nan), "NaN"),
        (lambda ids: proximity.matrix(ids.astype(str)), "integers or floats"),
        (lambda ids: proximity.matrix(ids, ids[:, :2]), "3 trees and the other 2"),
        (lambda ids: proximity.matrix(ids, min_proximity=50), "between 0 and 1"),
        (lambda ids: proximity.matrix(ids, inbag=ids.T), r"shape \(5, 3\)"),
        (lambda ids: proximity.matrix(ids, inbag=-ids), "must count"),
        (lambda ids: proximity.matrix(ids, inbag=ids), "bootstrap=True"),
        (lambda ids: proximity.neighbors(ids, 5), "only 4 others"),
        (lambda ids: proximity.neighbors(ids, 0), "whole number"),
        (lambda ids: proximity.neighbors(ids, 1.5), "whole number"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.ones((5, 3)))


def test_the_functions_do_not_import_scikit_learn():
    code = (
        "import sys; from isoforest import proximity as p; ids = [[1, 2], [1, 3], [2, 3]];"
        "p.matrix(ids); p.neighbors(ids, 1); p.outlier_scores(ids); p.embed(ids);"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
