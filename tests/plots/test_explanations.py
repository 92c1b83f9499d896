import numpy as np
import pandas as pd
import pytest

from isoforest import IsolationForest, Mahalanobis, ThreeSigma, plots
from tests.plots.reading import ticks


def test_contributions_lead_with_the_odd_feature_and_add_up(rng):
    table = pd.DataFrame(rng.normal(size=(300, 25)), index=np.arange(300)[::-1]).add_prefix("f")
    table.iloc[17, 20] = 12
    detector = ThreeSigma().fit(table)
    ax = plots.contributions(detector, table)
    first, *_, last = ticks(ax.yaxis)
    assert ax.get_title("left").startswith("Row 17 ")
    assert (first, last) == ("f20 = 12", "15 other features")
    total = sum(bar.get_width() for bar in ax.containers[0])
    assert total == pytest.approx(detector.explain(table)[17].sum())


def test_height_limits_follow_the_formula(rng):
    X = rng.normal(size=(400, 3))
    forest = IsolationForest(max_samples=64, random_state=0).fit(X)
    ax = plots.height_limits(forest, X, rows=[7])
    (line,) = (line for line in ax.lines if line.get_label() == "row 7")
    c = 2 * (np.log(63) + np.euler_gamma) - 2 * 63 / 64
    expected = [2 ** (-forest.path_length(X[7:8], height_limit=h)[0] / c) for h in range(1, 7)]
    np.testing.assert_allclose(line.get_xydata(), np.c_[1:7, expected], rtol=1e-5)


@pytest.mark.parametrize("plot", [plots.contributions, plots.height_limits])
def test_an_unsuitable_detector_is_named(rng, plot):
    X = rng.normal(size=(50, 2))
    with pytest.raises(TypeError, match="Mahalanobis has none"):
        plot(Mahalanobis().fit(X), X)


def test_a_row_past_the_end_is_refused(rng):
    X = rng.normal(size=(50, 2))
    with pytest.raises(ValueError, match="no row 50: X has 50 rows"):
        plots.contributions(ThreeSigma().fit(X), X, 50)
