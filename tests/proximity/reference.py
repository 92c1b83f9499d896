"""The definitions, written the slow and obvious way, and leaves to try them on."""

import numpy as np
from hypothesis import strategies as st


def proximities(leaves, other=None, inbag=None):
    reference = leaves if other is None else other
    kept = np.ones(reference.shape, bool) if inbag is None else inbag == 0
    own = kept if other is None else np.ones(leaves.shape, bool)
    same = np.zeros((len(leaves), len(reference)))
    for t in range(leaves.shape[1]):
        same += (leaves[:, t, None] == reference[:, t]) & own[:, t, None] & kept[:, t]
    shares = same / np.maximum(own.astype(float) @ kept.T, 1)
    if other is None:
        np.fill_diagonal(shares, 1)
    return shares


def raw_scores(shares, y, y_reference):
    return shares.shape[1] / (shares**2 * (y[:, None] == y_reference)).sum(axis=1)


def standardized(raw, y):
    scores = np.empty(len(raw))
    for label in set(y):
        deviations = raw[y == label] - np.median(raw[y == label])
        scores[y == label] = deviations / (np.median(abs(deviations)) or 1)
    return scores


def make_leaves(seed, n_rows, n_trees, n_leaves):
    """Leaves of very unequal sizes that cut up a plane, so that some rows are close."""
    rng = np.random.default_rng(seed)
    points, angles = rng.random((n_rows, 2)), rng.random(n_trees) * np.pi / 2
    along = points @ [np.cos(angles), np.sin(angles)] / 1.5
    return (along**4 * n_leaves + rng.random(n_trees)).astype(np.int64)


def make_inbag(leaves):
    counts = np.random.default_rng(1).poisson(1, leaves.shape)
    counts[0], counts[-1] = 1, 0  # one row is never out of bag, and one always
    return counts


def read_r(shared, name, part):
    file = shared / "proximity" / f"{name}_{part}.csv"
    return np.genfromtxt(file, delimiter=",", names=part == "rows" or None)


# The sizes lie on both sides of a tile of rows, a block of trees and a round of bit planes.
some_leaves = st.builds(
    make_leaves,
    st.integers(0, 100),
    st.sampled_from([2, 3, 17, 70, 200]),
    st.sampled_from([1, 2, 15, 16, 17, 40, 241, 300]),
    st.sampled_from([0, 2, 30, 10_000]),
) | st.builds(
    make_leaves,
    st.integers(0, 100),
    st.sampled_from([511, 512, 513]),
    st.sampled_from([1, 20]),
    st.sampled_from([0, 30, 10_000]),
)
R_SETS = ["iris", "fgl", "mad0"]
