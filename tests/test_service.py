"""Starts examples/service under uvicorn, on a port of this machine's own."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from tests.model.fitted import TABLES, fitted, orders

pytest.importorskip("fastapi")
pytest.importorskip("uvicorn")
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="hands the server a socket")

EVENTS = orders(5, seed=1).to_dict("records")
OLD, NEW = TABLES


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("service") / "model.isf"


@pytest.fixture(scope="module")
def ask(path):
    fitted(OLD).save(path)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        options = ["--fd", str(listener.fileno()), "--log-level", "warning"]
        server = subprocess.Popen(
            [sys.executable, "-m", "uvicorn", "app:app", *options],
            cwd=Path(__file__).parents[1] / "examples" / "service",
            env=os.environ | {"MODEL": str(path)},
            pass_fds=[listener.fileno()],
        )
    opener = build_opener(ProxyHandler({}))

    def send(route, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = Request(address + route, data, {"Content-Type": "application/json"})
        with opener.open(request, timeout=60) as response:
            return json.load(response)

    yield send
    server.terminate()
    server.wait(60)


def answer_of(name):
    scores = fitted(name).score(EVENTS)
    flags = scores > fitted(name).threshold
    return {
        "anomaly_score": scores.tolist(),
        "is_outlier": flags.tolist(),
        "reason": fitted(name).reasons(EVENTS),
    }


def first_of(answer):
    return {key: values[0] for key, values in answer.items()}


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def swap_in(name, path, ask):
    fitted(name).save(path)
    wait_until(lambda: ask("/model")["threshold"] == fitted(name).threshold)


def test_events_and_batches_are_scored_and_a_bad_one_is_explained(ask, path):
    swap_in(OLD, path, ask)
    assert ask("/score/batch", EVENTS) == answer_of(OLD)
    assert ask("/score", EVENTS[0]) == first_of(answer_of(OLD))
    assert ask("/score", EVENTS[0] | {"price": 40_000})["reason"].startswith("price 40000")
    with pytest.raises(HTTPError, match="422") as refusal:
        ask("/score", {"price": 4})
    assert "missing columns 'product'" in json.load(refusal.value)["detail"]


def test_models_are_swapped_under_load_and_no_request_is_lost(ask, path):
    done = threading.Event()

    def keep_asking():
        answers = []
        while not done.is_set():
            answers += [ask("/score/batch", EVENTS), ask("/score", EVENTS[0])]
        return answers

    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(keep_asking) for _ in range(4)]
        try:
            for name in NEW, OLD, NEW:
                swap_in(name, path, ask)
            path.write_bytes(path.read_bytes()[:1000])
            wait_until(lambda: ask("/model")["problem"])
        finally:
            done.set()
    seen = {json.dumps(answer) for client in clients for answer in client.result()}
    batches = [answer_of(OLD), answer_of(NEW)]
    assert seen == {json.dumps(answer) for answer in [*batches, *map(first_of, batches)]}
    assert ask("/score/batch", EVENTS) == answer_of(NEW)
