"""StreamingDetector among River's own parts."""

import numpy as np
import pytest

from isoforest import StreamingDetector

anomaly = pytest.importorskip("river.anomaly")
compose = pytest.importorskip("river.compose")
preprocessing = pytest.importorskip("river.preprocessing")


def follow(model, events):
    scores = []
    for event in events:
        scores.append(model.score_one(event))
        model.learn_one(event)
    return scores


def normal_events(rng, n):
    return [{"a": a, "b": b} for a, b in rng.normal(size=(n, 2)).tolist()]


def test_it_can_end_a_pipeline(rng):
    events = normal_events(rng, 40)
    pipeline = compose.Discard("id") | StreamingDetector(random_state=0)
    scores = follow(pipeline, [event | {"id": "k"} for event in events])
    assert scores == follow(StreamingDetector(random_state=0), events)
    assert "StreamingDetector" in repr(pipeline)


@pytest.mark.parametrize("q", [0.9, 0.99])
@pytest.mark.parametrize("scaler", [None, "StandardScaler", "MinMaxScaler"])
@pytest.mark.parametrize("n_equal", [0, 10, 100])
def test_a_quantile_filter_learns_and_flags_about_its_share(q, scaler, n_equal, rng):
    detector = StreamingDetector(random_state=0)
    inner = getattr(preprocessing, scaler)() | detector if scaler else detector
    model, flags = anomaly.QuantileFilter(inner, q=q), []
    for event in [{"a": 1.0, "b": 2.0}] * n_equal + normal_events(rng, 4000):
        flags.append(model.classify(model.score_one(event)))
        model.learn_one(event)
    assert detector.n_samples_seen_ > 2500
    assert np.mean(flags[-1500:]) < 3 * (1 - q)


@pytest.mark.parametrize("drop_zeros", [False, True])
def test_categories_may_come_late_and_go_missing(drop_zeros, rng):
    encoder = compose.Select("channel") | preprocessing.OneHotEncoder(drop_zeros=drop_zeros)
    detector = StreamingDetector(window_size=128, random_state=0)
    model = (compose.Select("amount") + encoder) | detector
    channels = [*rng.choice(["pos", "web"], 500), *rng.choice(["pos", "app"], 1500)]
    usual = {"pos": 10, "web": 30, "app": 50}
    follow(model, [{"amount": rng.normal(usual[c]), "channel": str(c)} for c in channels])
    assert detector.n_features_in_ == 4
    wrong, right = (model.score_one({"amount": a, "channel": "app"}) for a in (10.0, 50.0))
    assert right < min(wrong, detector.threshold_)


def test_a_clone_has_learned_nothing(rng):
    events = normal_events(rng, 40)
    pipeline = preprocessing.StandardScaler() | StreamingDetector(n_estimators=9, random_state=0)
    for model in pipeline.clone(), anomaly.QuantileFilter(pipeline, q=0.9), pipeline[-1].clone():
        scores = follow(model, events)
        assert follow(model.clone(), events) == scores
    changed = pipeline.clone({"StreamingDetector": {"window_size": 7}})[-1]
    assert (changed.window_size, changed.n_estimators) == (7, 9)
    copy = pipeline.clone(include_attributes=True)
    assert follow(copy, events) == follow(pipeline, events)
