import threading

import pytest

from isoforest._threads import run_chunks, thread_count


@pytest.mark.parametrize("n_jobs", [None, 3])
@pytest.mark.parametrize("n_items", [0, 1, 20, 23])
def test_chunks_cover_the_items_in_order(n_items, n_jobs):
    reports = []
    parts = run_chunks(range, n_items, 5, n_jobs, lambda *report: reports.append(report))
    assert [item for part in parts for item in part] == list(range(n_items))
    assert reports == [(part.stop, n_items) for part in parts]


def test_chunks_run_at_the_same_time():
    meeting = threading.Barrier(3, timeout=20)
    assert sorted(run_chunks(lambda *_: meeting.wait(), 3, 1, n_jobs=3)) == [0, 1, 2]


def test_an_error_cancels_the_rest_and_reaches_the_caller():
    cancelled, started = threading.Event(), []

    def work(start, stop):
        started.append(start)
        if start == 0:
            raise ZeroDivisionError
        cancelled.wait(20)

    with pytest.raises(ZeroDivisionError):
        run_chunks(work, 1000, 1, n_jobs=2, cancel=cancelled.set)
    assert cancelled.is_set()
    assert len(started) <= 2


def test_negative_counts_go_down_from_every_core():
    assert thread_count(-2) == max(thread_count(-1) - 1, 1)
    assert thread_count(-9999) == 1
