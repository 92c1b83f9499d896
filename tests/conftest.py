import os
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from isoforest._native._cpu import AVAILABLE

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
os.environ["MPLBACKEND"] = "agg"


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data beside the checkout, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the outside data in ../shared")
    return folder


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=AVAILABLE)
def kernel(request, monkeypatch):
    """Runs a test once for each instruction set that this processor has."""
    monkeypatch.setenv("ISOFOREST_KERNEL", request.param)
    return request.param


@pytest.fixture
def ctrl_c():
    """A timer that presses Ctrl-C a moment after it is started."""
    if os.name == "nt":
        pytest.skip("sends a POSIX signal")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    yield timer
    timer.cancel()
    signal.signal(signal.SIGINT, before)
