"""The checks' kernel, beside the same arithmetic in NumPy."""

import numpy as np
import pandas as pd
import pytest

from isoforest.model.checks import NONE, Lookup, Range, Tail
from isoforest.model.columns import CategoryColumn, NumberColumn, TimeColumn
from isoforest.model.encoding import Encoding

pytestmark = pytest.mark.native
COLUMNS = [NumberColumn("x"), CategoryColumn("kind", ["a", "b"]), TimeColumn("at")]


def grouped_range(group=1):
    return Range(
        column=0,
        since=NONE,
        group=group,
        centres=np.array([1.0, 2.0, np.nan]),
        scales=np.array([0.5, 1.0, 1.0]),
        low=Tail(-2.0, 0.5, 2.0),
        high=Tail(1.5, 0.25, 3.0),
        usual=(-1.0, 1.0),
        knee=2.0,
        negative=4.5,
        blank=3.5,
        unreadable=6.0,
        blank_share=0.01,
        stand_in=-7.0,
    )


@pytest.mark.parametrize("n_rows", [1, 7, 256, 601])
def test_checks_agree_with_numpy(n_rows, kernel, rng):
    x = np.where(
        rng.random(n_rows) < 0.1, rng.choice([np.nan, np.inf], n_rows), rng.normal(9, 9, n_rows)
    )
    kinds, seconds = rng.integers(0, 3, n_rows), rng.integers(-(10**9), 2 * 10**9, n_rows)
    hours = Lookup("time of day", 2, NONE, *rng.uniform(0, 4, (3, 1, 49)))
    days = Lookup("day of week", 2, 1, *rng.uniform(0, 4, (3, 3, 8)))
    check = grouped_range()
    encoding = Encoding(COLUMNS, [check, hours, days], 2, 100)
    found = encoding.encode(np.array([x, kinds, seconds]), surprises=True)

    squashed = np.sign(x) * np.log1p(np.abs(x) / 2)
    z = (squashed - check.centres[kinds]) / check.scales[kinds]
    beyond = np.select([z > 1.5, z < -2], [3 + (z - 1.5) * 4, 2 + (-2 - z) * 2])
    ranged = np.select([np.isnan(x), np.isinf(x)], [3.5, 6], np.maximum(beyond, 4.5 * (x < 0)))
    times = pd.to_datetime(seconds, unit="s")
    slots = 2 * times.hour + times.minute // 30
    surprises = np.c_[ranged, hours.surprises[0, slots], days.surprises[kinds, times.day_of_week]]
    features = np.c_[np.where(np.isfinite(x), np.nan_to_num(z), -7), hours.features[0, slots]]
    np.testing.assert_allclose(found.features, features, atol=1e-12)
    np.testing.assert_allclose(found.surprises, surprises, atol=1e-12)
    np.testing.assert_allclose(found.penalties, np.log(surprises.max(1).clip(3) - 2), atol=1e-12)


@pytest.mark.parametrize("group", [NONE, 0, 3])
def test_a_check_that_does_not_fit_its_columns_is_refused(group):
    with pytest.raises(ValueError, match="column"):
        Encoding(COLUMNS, [grouped_range(group)], 1, 100)
