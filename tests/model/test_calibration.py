import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from isoforest.model.calibration import Calibration
from isoforest.model.threshold import contamination_threshold

pytestmark = pytest.mark.filterwarnings("error")

LAWS = {
    "normal": stats.norm(),
    "exponential": stats.expon(-0.5, 0.8),
    "heavy": stats.lognorm(0.6, -1),
    "a forest's": stats.gumbel_r(0.43, 0.02),
}
ANY_SCORES = st.lists(st.floats(allow_nan=False) | st.sampled_from([0.0, 1.0, 9.0]), min_size=1)


@pytest.mark.parametrize("outliers", [0, 0.02, 0.3])
@pytest.mark.parametrize("law", LAWS)
def test_p_values_are_those_of_the_ordinary_scores(rng, law, outliers):
    law, chances = LAWS[law], np.array([0.9, 0.5, 0.1, 0.01, 0.004])
    far = law.median() + law.std() * rng.uniform(20, 28, int(outliers * 10_000))
    calibration = Calibration.fit(np.r_[law.rvs(10_000, random_state=rng), far])
    assert_allclose(calibration.p_values(law.isf(chances)), chances, rtol=0.4)
    assert (calibration.p_values(far) < 1e-4).all()


def test_p_values_keep_falling_beyond_the_scores_seen_and_threshold_undoes_them(rng):
    calibration = Calibration.fit(rng.normal(size=1000))
    assert (np.diff(calibration.p_values([3, 5, 10, 50, 1000, 1e6])) < 0).all()
    chances = [0.9, 0.3, 0.05, 0.01, 1e-4, 1e-30]
    assert_allclose(calibration.p_values([*map(calibration.threshold, chances)]), chances)


def test_a_tie_counts_for_its_rows():
    calibration = Calibration.fit(np.repeat([0.0, 1, 2], [700, 200, 100]))
    assert_allclose(calibration.p_values([-1, 0, 1, 2]), [1, 1, 0.3, 0.1])
    assert calibration.p_values(2.001) < 0.001
    assert calibration.threshold(0.2) == 1
    assert calibration.default_threshold() > 2


@given(ANY_SCORES, ANY_SCORES)
def test_any_scores_give_falling_chances_that_survive_saving(fitted, scores):
    calibration, scores = Calibration.fit(fitted), np.sort([*fitted, *scores])
    chances = calibration.p_values(scores)
    assert chances[0] == 1
    assert chances[-1] > 0
    assert (np.diff(chances) <= 0).all()
    assert_array_equal(Calibration.from_state(calibration.to_state()).p_values(scores), chances)
    cuts = [*map(calibration.threshold, (1, 0.5, 0.1, 1e-3, 1e-9))]
    assert np.isfinite([*cuts, calibration.default_threshold()]).all()
    assert cuts == sorted(cuts)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=32), st.integers(0, 64))
def test_a_share_flags_the_rows_that_contamination_does(scores, part):
    scores, share = np.array(scores, float), part / 128
    expected = scores > contamination_threshold(scores, share)
    assert_array_equal(scores > Calibration.fit(scores).share_threshold(share), expected)


@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_a_share_of_many_rows_is_all_but_exact(rng, decimals):
    scores = np.r_[rng.normal(size=19_000), rng.uniform(20, 30, 1000)].round(decimals)
    calibration = Calibration.fit(scores)
    assert len(calibration.knots) < 300
    for share in (0.0001, 0.001, 0.02, 0.1, 0.5):
        expected = np.mean(scores > contamination_threshold(scores, share))
        found = np.mean(scores > calibration.share_threshold(share))
        assert found == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("n_outliers", [0, 1, 50, 1000, 4000])
@pytest.mark.parametrize(("law", "most"), [("normal", 0.001), ("exponential", 0.01)])
def test_the_default_threshold_flags_the_outliers_and_no_quota(rng, law, most, n_outliers):
    ordinary, far = LAWS[law].rvs(5000, random_state=rng), rng.uniform(9, 30, n_outliers)
    cut = Calibration.fit(np.r_[ordinary, far]).default_threshold()
    assert np.mean(ordinary > cut) <= most
    assert (far > cut).all()


@pytest.mark.parametrize("scores", [[], [1, np.nan]])
def test_what_are_no_scores_is_refused(scores):
    with pytest.raises(ValueError, match="at least one score"):
        Calibration.fit(scores)


def test_a_damaged_state_is_refused(rng):
    state = Calibration.fit(rng.normal(size=100)).to_state()
    damaged = [None, [], state | {"more": 1}, state | {"tail_scale": 0.0}]
    damaged += [state | {"n_outliers": n} for n in (-1, 100)]
    for name, value in state.items():
        wrong = [value[:-1], value[::-1], value[None]] if np.ndim(value) else []
        damaged += [state | {name: bad} for bad in [None, "text", value * np.nan, *wrong]]
    for bad in damaged:
        with pytest.raises(ValueError, match="calibration is damaged"):
            Calibration.from_state(bad)


def test_a_crowd_in_the_tail_is_flagged_where_a_few_such_scores_are_not(rng):
    skewed = rng.exponential(0.9, 5000) - 0.6
    for n, flagged in (5, False), (300, True):
        scores = np.append(skewed, rng.normal(3.7, 0.05, n))
        assert (scores[5000:] > Calibration.fit(scores).default_threshold()).mean() == flagged
