"""AutoDetector's compiled kernels, against NumPy, and its saved state."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from isoforest import AutoDetector, load
from isoforest._native import _auto
from isoforest.model.auto import AutoModel, layout

pytestmark = [pytest.mark.native, pytest.mark.filterwarnings("ignore:.*form a tight group")]


@cache
def example(n_columns):
    """A model with relations and both kinds of group, and rows that are hard to score."""
    rng = np.random.default_rng(n_columns)
    X = rng.normal(size=(600, n_columns)) + rng.normal(size=(600, 1))
    X[:50], X[50:200] = 12 + X[:50] / 50, -12 + X[50:200] / 50
    model = AutoDetector(random_state=0).fit(X).model_
    assert model.n_groups == 2
    odd = rng.choice([np.nan, np.inf, -np.inf, 1e30, -1e8, 5e-324, 9], X.shape)
    return model, np.where(rng.random(X.shape) < 0.3 / n_columns, odd, X)


def reference_score(model, X):
    state = {name: array.astype(float) for name, array in model.to_state().items()}
    values = _auto.squash(X, state["centre"], state["spread"], state["skew"])
    filled = np.nan_to_num(values)
    usual, per_distance, usual_rarity, per_rarity, per_misfit = state["scales"]

    levels = np.floor(filled * 32 + np.float32(127.5)).clip(0, 254)
    fine = np.floor(filled * 256 + np.float32(2047.5)).clip(0, 4094) - 2047
    grid = fine if state["step"] == 1 else 8 * (levels - 127)
    nearest = [np.abs(row[:, None, None] - state["anchors"]).sum(0).min(0) for row in grid]
    distance = (np.mean(nearest, axis=1) / 256 - usual) * per_distance
    if n_ferns := len(state["fern_cuts"]):
        sides = levels[:, state["fern_columns"].astype(int)] > state["fern_cuts"]
        rarities = state["fern_rarities"][np.arange(n_ferns), np.packbits(sides, axis=2)[..., 0]]
        rare = (rarities.sum(axis=1) - usual_rarity) * per_rarity
        distance = np.maximum(rare, 0.2 * rare + 0.8 * distance)

    (low, high), (down, up) = state["limits"], state["slopes"]
    beyond = (low - values).clip(0) * down + (values - high).clip(0) * up
    cells = np.where(np.isnan(X), state["blank_points"], beyond).sum(axis=1)

    sums = (values[:, state["terms"].astype(int)] * state["weights"]).sum(axis=2)
    misses = np.nan_to_num(sums - sums.clip(*state["tolerances"]))
    miss = np.linalg.norm(misses, axis=1)
    misfit = per_misfit * (np.log1p(miss) + miss / 5)

    faults = cells + misfit
    scores = 4 * np.arcsinh((faults + np.maximum(distance, distance / (1 + faults**2))) / 4)
    groups = zip(state["group_centres"], state["group_weights"], state["group_scores"], strict=True)
    for centre, weights, (lowest, highest) in groups:
        inside = np.linalg.norm((filled - centre) * weights, axis=1) <= 1
        bounded = scores.clip(lowest, highest + 4 * np.arcsinh(cells / 4))
        scores = np.where(inside, bounded + (scores - bounded) / 10_000, scores)
    return scores


def test_squashing_is_asinh():
    sizes = np.r_[0, np.geomspace(1e-300, 1e307, 50_000), np.linspace(0, 30, 5000)]
    x = np.sort(np.r_[sizes, -sizes])
    values = _auto.squash(np.c_[[*x, np.inf, np.nan]], np.zeros(1), np.full(1, 0.125), np.zeros(1))[
        :, 0
    ]
    near = np.abs(x) < 2**40
    np.testing.assert_allclose(values[:-2][near], np.arcsinh(x[near]), rtol=2e-7, atol=2e-7)
    np.testing.assert_allclose(values[:-2], np.arcsinh(x), atol=0.07)
    assert (np.diff(values[:-1]) >= 0).all()
    assert np.isfinite(values[-2])
    assert np.isnan(values[-1])


@pytest.mark.parametrize("n_columns", [1, 7, 16, 17, 40, 70])
def test_a_block_of_any_length_scores_as_its_rows_do_alone(kernel, n_columns):
    model, X = example(n_columns)
    scores = [model.score_one(row) for row in X]
    groups = [model.group_of(row[None])[0] for row in X]
    for n in (19, 20, 63, 64, 65, 84, 600):
        assert list(model.score(X[:n])) == scores[:n]
        assert list(model.group_of(X[:n])) == groups[:n]


@pytest.mark.parametrize("n_columns", [1, 7, 16, 17, 40, 70])
def test_scores_match_numpy_and_are_the_same_on_every_kernel(kernel, monkeypatch, n_columns):
    model, X = example(n_columns)
    scores, reasons = model.score(X), model.explain(X)
    np.testing.assert_allclose(scores, reference_score(model, X), rtol=1e-4, atol=2e-3)
    np.testing.assert_allclose(reasons.sum(axis=1), scores.clip(0), atol=1e-12)
    monkeypatch.setenv("ISOFOREST_KERNEL", "portable")
    assert (model.score(X) == scores).all()
    assert (model.explain(X) == reasons).all()


@pytest.mark.parametrize("n_columns", [16, 40])
@pytest.mark.parametrize(("step", "edge"), [(1, -2047), (1, 2047), (8, -1016), (8, 1016)])
def test_distances_do_not_overflow_at_the_edge_of_the_grid(kernel, n_columns, step, edge):
    state = example(n_columns)[0].to_state()
    anchors = np.full_like(state["anchors"], edge)
    model = AutoModel(state | {"anchors": anchors, "step": np.array([step], np.int32)})
    X = np.tile([[1e6], [-1e6]], (65, n_columns))  # two blocks, and two single rows
    np.testing.assert_allclose(model.score(X), reference_score(model, X), rtol=1e-6)


def test_a_model_of_format_1_follows_the_same_formula(kernel, rng):
    model = load(Path(__file__).parent / "version_1" / "auto.isf").model_
    state = model.to_state()
    X = state["centre"] + 9 * state["spread"] * rng.normal(size=(100, model.n_features))
    np.testing.assert_allclose(model.score(X), reference_score(model, X), rtol=1e-4, atol=2e-3)


def test_layout_threads_and_single_rows_change_nothing():
    model, X = example(7)
    X = np.tile(X, (30, 1)).astype(np.float32)
    expected = model.score(X.astype(np.float64))
    unaligned = np.frombuffer(b"." + X.tobytes(), np.float32, offset=1).reshape(X.shape)
    for same in (X, np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], unaligned):
        assert (model.score(same, n_jobs=2) == expected).all()
    assert (model.score(X[::-1]) == expected[::-1]).all()
    assert [model.score_one(row) for row in X[:300]] == list(expected[:300])
    assert model.score_one(X[0].tolist()) == expected[0]
    assert (np.array([*map(model.explain_one, X[:300])]) == model.explain(X[:300])).all()
    assert model.explain(X[:0]).shape == (0, 7)


def test_rows_of_the_wrong_shape_are_refused():
    model, X = example(7)
    with pytest.raises(ValueError, match="6 features, but 7"):
        model.score(X[:, :6])
    with pytest.raises(ValueError, match="a row of 7 values"):
        model.score_one(X[0, :6])
    with pytest.raises(ValueError, match="a row of 7 values"):
        model.score_one(X)


def test_the_state_is_a_copy_that_gives_the_same_scores():
    model, X = example(7)
    state = {name: array.copy() for name, array in model.to_state().items()}
    copy = AutoModel.from_state(state)
    state["terms"][:] = 10**9
    assert (copy.score(X) == model.score(X)).all()


@pytest.mark.parametrize("name", layout(1, 1, 1, 1))
def test_a_damaged_array_is_refused(name):
    state = example(7)[0].to_state()
    array = state[name]
    wild = {"f": [np.nan, np.inf], "i": [-32768, 2048], "u": []}[array.dtype.kind]
    damaged = [None, "text", array[:-1], array[None], array.astype(complex)]
    for bad in damaged + [np.full_like(array, value) for value in wild]:
        with pytest.raises(ValueError, match="the model"):
            AutoModel.from_state({**state, name: bad})


def test_anchors_between_the_levels_are_refused():
    state = example(7)[0].to_state()
    with pytest.raises(ValueError, match="off its grid"):
        AutoModel.from_state(state | {"anchors": np.ones_like(state["anchors"])})


@pytest.mark.parametrize("state", [None, [], {}])
def test_what_is_no_state_is_refused(state):
    with pytest.raises(ValueError, match="the model"):
        AutoModel.from_state(state)
