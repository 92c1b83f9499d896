import pickle
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

import isoforest
from isoforest import StreamingDetector
from isoforest.model.file import read_file, write_file

pytestmark = pytest.mark.native

WINDOW = 512


def small(**parameters):
    return StreamingDetector(n_estimators=7, window_size=12, random_state=0, **parameters)


def follow(detector, events):
    """Return each event's score and flag, from just before it was learned."""
    scores, flags = [], []
    for event in events:
        scores.append(detector.score_one(event))
        flags.append(scores[-1] > getattr(detector, "threshold_", 1))
        detector.learn_one(event)
    return np.array(scores), np.array(flags)


def assert_alike(first, second, X):
    assert_array_equal(follow(first, X)[0], follow(second, X)[0])
    assert (first.threshold_, first.n_samples_seen_) == (second.threshold_, second.n_samples_seen_)


def test_estimator_checks():
    # A window that the checks' 300 rows just fill, so that all of them are learned.
    detector = StreamingDetector(n_estimators=20, window_size=300)
    check_estimator(detector, on_skip=None)


@settings(max_examples=25)
@given(st.lists(st.integers(0, 100), max_size=8), st.sampled_from(["auto", 0.1]))
def test_batches_give_what_single_events_do(cuts, contamination):
    X = np.random.default_rng(0).normal(size=(130, 3)).astype(np.float32)
    X[::7, 1], X[::11, 2] = np.nan, np.inf
    batched, single = small(contamination=contamination), small(contamination=contamination)
    for batch in np.split(X[:100], sorted(cuts)):
        batched.partial_fit(batch)
    follow(single, X[:100])
    assert_array_equal(batched.anomaly_score(X), [single.score_one(row) for row in X])
    assert_alike(batched, single, X[100:])


def test_fit_starts_afresh(rng):
    X = rng.normal(size=(80, 2))
    assert_alike(small().fit(rng.normal(size=(50, 4))).fit(X), small().partial_fit(X), X)


@pytest.mark.parametrize("n_seen", [1, 5, 12, 13, 24, 61])
def test_a_saved_or_pickled_detector_carries_on_as_if_unbroken(n_seen, rng, tmp_path):
    events = pd.DataFrame(rng.normal(size=(150, 2)), columns=["a", "b"]).to_dict("records")
    unbroken = small(contamination=0.2).set_params(random_state=None)
    follow(unbroken, events[:n_seen])
    unbroken.save(tmp_path / "model")
    assert isoforest.Scorer(tmp_path / "model").score_one(events[0]) == unbroken.score_one(
        events[0]
    )
    copies = isoforest.load(tmp_path / "model"), pickle.loads(pickle.dumps(unbroken))
    expected = follow(unbroken, events[n_seen:])
    for copy in copies:
        assert_array_equal(follow(copy, events[n_seen:]), expected)


@pytest.mark.parametrize(
    "damage",
    [
        {"n_seen": -1},
        {"n_seen": 2**70},
        {"seed": 0.5},
        {"recent": np.zeros((24, 3))},
        {"recent": np.zeros((23, 2))},
        {"recent": np.zeros((0, 2))},
        {"recent": None},
        {"thresholds": [0.5]},
        {"surveys": np.zeros(5)},
    ],
    ids=lambda damage: next(iter(damage)),
)
def test_a_damaged_file_is_refused(damage, rng, tmp_path):
    small().fit(rng.normal(size=(40, 2))).save(tmp_path / "model")
    kind, state = read_file(tmp_path / "model")
    write_file(tmp_path / "model", kind, state | damage)
    with pytest.raises(ValueError, match=r"record of the stream|recent events"):
        isoforest.load(tmp_path / "model")


def test_a_small_file_cannot_claim_columns_without_end(rng, tmp_path):
    small().fit(rng.normal(size=(40, 2))).save(tmp_path / "model")
    kind, state = read_file(tmp_path / "model")
    state["model"]["n_features"] = 2**24
    write_file(tmp_path / "model", kind, state)
    with pytest.raises(ValueError, match="record of the stream"):
        isoforest.load(tmp_path / "model")


@pytest.mark.parametrize("start", [6 * WINDOW, 6 * WINDOW + 1, 6 * WINDOW + 300, 7 * WINDOW - 1])
def test_a_burst_cannot_hide_itself_or_the_next(start, rng):
    detector = StreamingDetector(contamination=0.02, random_state=0)
    detector.fit(rng.normal(size=(start, 4)))
    undisturbed = pickle.loads(pickle.dumps(detector))
    burst = rng.normal(5, 0.1, (WINDOW, 4))
    for event in burst:
        assert detector.score_one(event) == undisturbed.score_one(event) > detector.threshold_
        detector.learn_one(event)
        undisturbed.learn_one(rng.normal(size=4))
    for _ in range(7):
        ordinary = rng.normal(size=(WINDOW, 4))
        assert np.mean(detector.predict(ordinary) == -1) < 0.1
        assert np.mean(detector.predict(burst) == -1) > 0.9
        detector.partial_fit(ordinary)


def test_a_lasting_change_becomes_normal_and_the_past_is_forgotten(rng):
    before, after = rng.normal(size=(2, 8 * WINDOW, 4))
    after += 6
    detector = StreamingDetector(random_state=0).fit(before)
    _, flags = follow(detector, after)
    assert flags[: 2 * WINDOW].all()
    assert flags[6 * WINDOW :].mean() < 0.05
    assert np.all(detector.predict(before) == -1)
    other_past = StreamingDetector(random_state=0).fit(before * 100).partial_fit(after)
    assert_array_equal(other_past.anomaly_score(after), detector.anomaly_score(after))


def test_outliers_stand_out_from_a_slow_drift_in_bounded_memory(rng):
    X = rng.normal(size=(30_000, 4)) + np.linspace(0, 10, 30_000)[:, None]
    is_outlier = rng.random(len(X)) < 0.01
    X[is_outlier] += rng.choice([-3, 3], (is_outlier.sum(), 4))
    detector = StreamingDetector(random_state=0)
    early, _ = follow(detector, X[:5000])
    size = len(pickle.dumps(detector))
    late, _ = follow(detector, X[5000:])
    assert roc_auc_score(is_outlier, np.r_[early, late]) > 0.98
    assert len(pickle.dumps(detector)) < 1.2 * size


def test_contamination_sets_the_share_flagged(rng):
    detector = StreamingDetector(contamination=0.05, random_state=0)
    _, flags = follow(detector, rng.exponential(size=(20 * WINDOW, 3)))
    assert flags[WINDOW:].mean() == pytest.approx(0.05, abs=0.015)


def test_every_form_of_an_event_scores_alike(rng):
    table = pd.DataFrame(rng.normal(size=(40, 3)), columns=["a", "b", "c"])
    detector = small().fit(table)
    row = pd.DataFrame({"a": [1.0], "b": [np.nan], "c": [0.25]})
    forms = [
        {"a": 1.0, "b": np.nan, "c": 0.25},
        {"c": 0.25, "b": np.nan, "a": 1.0},
        {"a": 1, "b": pd.NA, "c": 0.25},
        {"c": 0.25, "a": 1},
        {"a": True, "b": None, "c": np.float32(0.25)},
        defaultdict(float, a=1, c=0.25),
        row.iloc[0],
        next(row[["c", "b", "a"]].itertuples(index=False)),
        [1, None, 0.25],
        row.to_numpy()[0],
    ]
    assert {detector.score_one(form) for form in forms} == {*detector.anomaly_score(row)}


def test_numbered_keys_are_positions(rng):
    X = rng.normal(size=(40, 2))
    detector = small()
    follow(detector, [{1: b, 0: a} for a, b in X])
    assert_alike(detector, small().fit(X), X)


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ({"a": 1, "b": "2"}, "column 'b' takes numbers, not '2'"),
        ({"a": 10**400}, "column 'a' takes numbers"),
        ({"a": 1.0, "b": 2.0, "id": "k"}, "column 'id' takes numbers"),
        ([1, 2, 3], "2 values, not 3"),
        (np.ones((2, 2)), "column 'a' takes numbers"),
    ],
)
def test_a_bad_event_is_refused_and_changes_nothing(event, message, rng):
    table = pd.DataFrame(rng.normal(size=(23, 2)), columns=["a", "b"])
    detector = small().fit(table)
    for method in (detector.score_one, detector.learn_one):
        with pytest.raises(ValueError, match=message):
            method(event)
    assert_alike(detector, small().fit(table), table.to_numpy())


@pytest.mark.parametrize("event", [{}, {"a": "x"}])
def test_a_bad_first_event_does_not_start_the_stream(event):
    detector = small()
    with pytest.raises(ValueError, match=r"no values|takes numbers"):
        detector.learn_one(event)
    assert detector.score_one([1, 2]) == 0
    detector.learn_one([1, 2])
    assert (detector.n_samples_seen_, detector.n_features_in_) == (1, 2)


def test_explain_names_the_odd_column(rng):
    detector = StreamingDetector(random_state=0).fit(rng.normal(size=(2000, 4)))
    assert detector.explain([[0, 0, 9, 0]]).argmax() == 2


@pytest.mark.parametrize("n_events", [40, 3000])
@pytest.mark.parametrize(("usual", "odd"), [(7.1, 900), (7.1, 7), (0, 1), (1e300, -np.inf)])
@pytest.mark.parametrize("n_noisy", [0, 4])
def test_a_flat_column_that_moves_is_flagged(n_events, usual, odd, n_noisy, rng):
    X = np.c_[np.full(n_events, usual), rng.normal(size=(n_events, n_noisy))]
    events = np.c_[[usual, odd], np.zeros((2, n_noisy))]
    assert_array_equal(StreamingDetector(random_state=0).fit(X).predict(events), [1, -1])


@pytest.mark.parametrize(("width", "spike"), [(1, 20), (8, 50), (8, -1000), (100, 1000)])
def test_a_spike_in_one_column_outranks_every_ordinary_event(width, spike, rng):
    X = np.c_[rng.normal(size=(3000, width)), np.where(rng.random(3000) < 0.5, np.nan, 1)]
    detector = StreamingDetector(random_state=0).fit(X)
    spikes = np.c_[spike * np.eye(width), np.full(width, np.nan)]
    assert detector.anomaly_score(spikes).min() > detector.anomaly_score(X).max()
    assert_array_equal(detector.explain(spikes).argmax(axis=1), range(width))


def test_a_counter_does_not_run_into_the_fences(rng):
    X = np.c_[np.arange(12 * WINDOW), rng.normal(size=(12 * WINDOW, 5))]
    _, flags = follow(StreamingDetector(random_state=0), X)
    assert flags[2 * WINDOW :].mean() < 0.15


def test_p_values_follow_the_stream_and_survive_a_burst_and_a_file(rng, tmp_path):
    detector = StreamingDetector(random_state=0).fit(rng.normal(size=(8 * WINDOW, 3)))
    detector.partial_fit(rng.exponential(size=(14 * WINDOW, 3)))
    new, burst = rng.exponential(size=(5000, 3)), rng.normal(30, 0.1, (WINDOW, 3))
    for share in 0.05, 0.2, 0.5:
        assert np.mean(detector.p_values(new) < share) == pytest.approx(share, rel=0.4)
    detector.save(tmp_path / "model")
    resumed = isoforest.load(tmp_path / "model")
    for batch in burst, *np.split(new[: 4 * WINDOW], 4):
        assert_array_equal(resumed.p_values(new), detector.p_values(new))
        assert detector.p_values(burst).max() < 0.02
        detector.partial_fit(batch)
        resumed.partial_fit(batch)


@pytest.mark.parametrize("keys", [("a", "b", "c"), (0, 1, 2), (7, "b", 3)])
@pytest.mark.parametrize("first", [1, 5, 30])
def test_a_new_key_is_a_column_that_was_blank(keys, first, rng, tmp_path):
    X = rng.normal(size=(200, 3))
    X[:first, 2] = np.nan
    events = [{k: v for k, v in zip(keys, row, strict=True) if v == v} for row in X]
    detector = small()
    follow(detector, events[:first])
    assert detector.score_one(events[first]) == detector.score_one(X[first, :2])
    before = detector.score_one(X[0, :2])
    detector.learn_one(events[first])
    assert first == 1 or detector.score_one(events[0]) == before
    assert detector.feature_names_in_.tolist() == [*map(str, keys)]
    detector.save(tmp_path / "model")
    resumed = isoforest.load(tmp_path / "model")
    follow(resumed, events[first + 1 :])
    assert_array_equal([*map(resumed.score_one, events)], small().fit(X).anomaly_score(X))


def test_keys_without_end_and_names_for_positions_are_refused():
    detector = small().fit(np.ones((3, 2)))
    with pytest.raises(ValueError, match="no names"):
        detector.score_one({"a": 1, "b": 2})
    with pytest.raises(ValueError, match="over 10,000 columns"):
        detector.learn_one(dict.fromkeys(range(10_001), 1.0))
    assert (detector.n_features_in_, detector.n_samples_seen_) == (2, 3)


def test_the_fences_are_exported(rng, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    detector = StreamingDetector(random_state=0).fit(np.c_[rng.normal(size=2000), np.ones(2000)])
    events = np.array([[0, 1], [0, 2], [-90, 1], [9, 1], [np.nan, 5], [np.inf, 1]])
    isoforest.export_onnx(detector, tmp_path / "model.onnx")
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    (scores,) = session.run(["anomaly_score"], {session.get_inputs()[0].name: events})
    assert scores.ravel() == pytest.approx(detector.anomaly_score(events))
