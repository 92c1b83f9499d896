import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from isoforest import proximity
from tests.proximity.reference import R_SETS, make_leaves, proximities, read_r, some_leaves

pytestmark = pytest.mark.native


def check_scaling(leaves, k):
    """Each column must be an eigenvector, scaled by the root of the right eigenvalue."""
    center = np.eye(len(leaves)) - 1 / len(leaves)
    inner = -center @ (1 - proximities(leaves)) ** 2 @ center / 2
    values = np.linalg.eigvalsh(inner)[::-1][:k].clip(0)
    points = proximity.embed(leaves, k)
    size = max(values[0], 1)
    assert_allclose(points.T @ points, np.diag(values), atol=1e-6 * size)
    assert_allclose(inner @ points, points * values, atol=1e-5 * size)


@settings(max_examples=25)
@given(some_leaves)
def test_equals_classical_scaling(leaves):
    check_scaling(leaves, 2)


@pytest.mark.parametrize(
    ("n_trees", "n_leaves", "k"),
    [(20, 30, 2), (35, 3000, 5), (100, 30, 1), (1, 1, 3), (3, 0, 2), (2, 10**9, 2)],
)
def test_iteration_equals_classical_scaling(n_trees, n_leaves, k):
    check_scaling(make_leaves(0, 600, n_trees, n_leaves), k)


def test_leaves_without_structure_converge_too(rng):
    check_scaling(rng.integers(0, 8, (600, 20)), 2)


@pytest.mark.parametrize("depth", [2, None])
def test_a_real_forests_map_is_within_the_tolerance(depth):
    X, y = make_classification(800, 8, n_informative=5, n_classes=3, random_state=0)
    leaves = RandomForestClassifier(30, max_depth=depth, random_state=0).fit(X, y).apply(X)
    center = np.eye(800) - 1 / 800
    inner = -center @ (1 - proximities(leaves)) ** 2 @ center / 2
    points = proximity.embed(leaves)
    axes, values = points / np.linalg.norm(points, axis=0), np.linalg.eigvalsh(inner)[:-3:-1]
    assert np.linalg.norm(inner @ axes - axes * values, axis=0).max() <= 1e-6 * values[0]


def test_kernels_and_threads_give_the_same_bits(kernel, monkeypatch):
    leaves = make_leaves(0, 600, 40, 30)
    points = proximity.embed(leaves, n_jobs=3)
    monkeypatch.setenv("ISOFOREST_KERNEL", "portable")
    assert_array_equal(points, proximity.embed(leaves))


@pytest.mark.parametrize("name", R_SETS)
def test_equals_r(shared, name):
    rows = read_r(shared, name, "rows")
    expected = np.column_stack([rows["mds1"], rows["mds2"]])
    points = proximity.embed(read_r(shared, name, "nodes"))
    assert_allclose(points * np.sign((points * expected).sum(axis=0)), expected, atol=1e-9)


def test_too_many_components_are_refused():
    with pytest.raises(ValueError, match="only 3 rows"):
        proximity.embed(np.ones((3, 2)), 4)
    with pytest.raises(MemoryError, match="lower n_components"):
        proximity.embed(np.zeros((1_000_000, 1), np.uint8), 500_000)
