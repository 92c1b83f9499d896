import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.metrics import average_precision_score

from isoforest import AutoDetector, Scorer, load

pytestmark = [pytest.mark.native, pytest.mark.filterwarnings("error::RuntimeWarning")]


def two_kinds(rng):
    """Rows 0 to 39 are mildly odd in column 0 and real; 40 to 79 are wild in column 1 and fine."""
    X = rng.normal(size=(2000, 5))
    X[:40, 0], X[40:80, 1] = rng.uniform(3, 4.5, 40), rng.uniform(7, 12, 40)
    return X, np.arange(2000) < 40


SEEN = np.r_[:10, 40:50]


@pytest.fixture
def taught(rng):
    X, real = two_kinds(rng)
    return AutoDetector(random_state=0).fit(X).learn(X[SEEN], real[SEEN]), X, real


def test_verdicts_carry_over_to_new_rows_like_them(taught, rng):
    detector, X, _ = taught
    plain = AutoDetector(random_state=0).fit(X)
    new, real = two_kinds(rng)
    assert average_precision_score(real, plain.anomaly_score(new)) < 0.4
    assert average_precision_score(real, detector.anomaly_score(new)) > 0.85
    flags = detector.predict(new) == -1
    assert flags[:40].mean() > 0.8
    assert flags[40:80].mean() < 0.2 < 0.9 < np.mean(plain.predict(new[40:80]) == -1)
    assert flags[80:].mean() < 0.03
    assert_array_equal(
        plain.anomaly_score(new) + detector.model_.verdicts.score(new), detector.anomaly_score(new)
    )


def test_each_call_starts_from_the_fit(taught):
    detector, X, real = taught
    plain = AutoDetector(random_state=0).fit(X)
    expected = detector.decision_function(X)
    detector.learn(X[100:105], [True] * 5).learn(X[SEEN[::-1]], real[SEEN[::-1]])
    assert_array_equal(detector.decision_function(X), expected)
    assert_array_equal(detector.learn([], []).decision_function(X), plain.decision_function(X))
    assert detector.model_.verdicts is None


def test_every_way_in_gives_the_same_scores_and_can_learn_again(taught, tmp_path):
    detector, X, real = taught
    scores = detector.anomaly_score(X)
    detector.save(tmp_path / "model")
    scorer = Scorer(tmp_path / "model")
    assert [scorer.score_one(row) for row in X[:100]] == list(scores[:100])
    for copy in load(tmp_path / "model"), pickle.loads(pickle.dumps(detector)):
        assert_array_equal(copy.anomaly_score(X), scores)
        copy.learn(sparse.coo_array(X[SEEN]), real[SEEN])
        assert_array_equal(copy.decision_function(X), detector.decision_function(X))


def test_reasons_still_add_up_and_name_what_the_verdicts_did(taught):
    detector, X, _ = taught
    reasons = detector.explain(X)
    assert reasons.min() >= 0
    assert_allclose(reasons.sum(axis=1), detector.anomaly_score(X).clip(0), atol=1e-9)
    assert (reasons[:40].argmax(axis=1) == 0).all()
    assert_array_equal(detector.model_.explain_one(X[3]), reasons[3])


@pytest.mark.parametrize("cell", [np.nan, 1.0])
def test_a_blank_or_a_flag_that_no_anchor_has_can_be_called_fine(rng, cell):
    X = np.c_[rng.normal(size=(3000, 3)), np.arange(3000) < 2]
    detector = AutoDetector(random_state=0).fit(X)
    new = np.c_[rng.normal(size=(60, 3)), np.full(60, cell)]
    assert (detector.predict(new) == -1).all()
    detector.learn(new[:20], [False] * 20)
    assert np.mean(detector.predict(new[20:]) == -1) < 0.3
    assert detector.predict([[0, 30, 0, 0]]) == -1


def test_a_caller_may_give_its_own_scores(taught):
    detector, X, _ = taught
    rows, model = X[100:110], detector.model_
    lowered = [model.learned(rows, [False] * 10, 4.0, s)[0] for s in (None, np.full(10, 9.0))]
    assert (lowered[1].verdicts.score(rows) < lowered[0].verdicts.score(rows) - 2).all()


def test_a_model_of_format_1_can_learn():
    detector = load(Path(__file__).parents[2] / "model" / "version_1" / "auto.isf")
    row = detector.model_.arrays["centre"][None]
    before = detector.model_.score(row)
    assert detector.model_.learned(row, [True], detector.threshold_)[0].score(row) > before + 1


def test_bad_verdicts_are_refused_and_change_nothing(taught):
    detector, X, _ = taught
    expected = detector.decision_function(X)
    for rows, real in [(X[:2], [True]), (X[:2], [1, -1]), (X[:2, :3], [0, 1])]:
        with pytest.raises(ValueError, match=r"real|features"):
            detector.learn(rows, real)
    assert_array_equal(detector.decision_function(X), expected)
    with pytest.raises(NotFittedError):
        AutoDetector().learn(X[:1], [True])
