import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isoforest.model.threshold import contamination_threshold, tail_threshold


def count_flagged(scores, share):
    scores = np.array(scores, dtype=float)
    return np.count_nonzero(scores > contamination_threshold(scores, share))


@pytest.mark.parametrize("share", [0, 0.01, 0.1, 0.5])
def test_distinct_scores_are_cut_at_the_percentile(share, rng):
    scores = rng.normal(size=1000)
    assert contamination_threshold(scores, share) == np.percentile(scores, 100 * (1 - share))
    assert count_flagged(scores, share) == 1000 * share


@pytest.mark.parametrize(
    ("counts", "share", "expected"),
    [
        ([88, 10, 2], 0.1, 12),  # the tie is nearer the share when flagged
        ([60, 38, 2], 0.1, 2),  # and here when let through
        ([60, 40], 0.01, 40),  # but the strangest rows are always flagged
        ([60, 40], 0, 0),
        ([100], 0.1, 0),
    ],
)
def test_ties_go_together(counts, share, expected):
    assert count_flagged(np.repeat(np.arange(len(counts)), counts), share) == expected


@given(st.lists(st.integers(0, 5), min_size=1), st.floats(0.001, 0.5))
def test_some_rows_but_never_all_are_flagged(scores, share):
    if len(set(scores)) == 1:
        assert count_flagged(scores, share) == 0
    else:
        assert 0 < count_flagged(scores, share) < len(scores)


@given(st.lists(st.floats(-1e6, 1e6), min_size=1))
def test_tail_threshold_is_its_formula(scores):
    expected = 2 * np.quantile(scores, 0.9) - np.median(scores)
    assert tail_threshold(np.array(scores)) == pytest.approx(expected, abs=1e-6)
