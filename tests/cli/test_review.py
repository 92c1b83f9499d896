"""`isoforest review`, through a pseudo-terminal."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pandas as pd
import pytest

from tests.tables import invoices, spoiled

pty = pytest.importorskip("pty")


@pytest.fixture
def table(folder):
    table = spoiled(invoices(1000).drop(columns=["net", "total"]), range(50, 70), price=99_999)
    table = spoiled(table, [3, 4], town=["=1+1", "=1+1"])
    spoiled(table, 9, units=400).to_csv("t.csv", index=False)


@contextmanager
def reviewing():
    """Yield the process, and a function that presses a key and returns the next screen."""
    ours, theirs = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "isoforest",
        "review",
        "t.csv",
        "--verdicts",
        "v.csv",
        "--ignore",
        "email",
    ]
    with subprocess.Popen(
        command,
        stdin=theirs,
        stdout=theirs,
        env=os.environ | {"COLUMNS": "150"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(theirs)

        def press(key):
            os.write(ours, key.encode())
            screen = b""
            while b"uit" not in screen and b"holds" not in screen:
                screen += os.read(ours, 1 << 16)
            return screen.decode()

        try:
            yield process, press
        finally:
            process.kill()
            os.close(ours)


@pytest.mark.usefixtures("table")
def test_each_answer_is_kept_at_once_and_the_next_run_goes_on(run):
    with reviewing() as (process, press):
        first = press("")
        assert "price is 99999 in 20 rows" in first
        assert "an ordinary row" in first
        second = press("r")
        assert "1 of 1 were real" in second
        assert "units 400" in second
        assert "=1+1" in press("f")
        assert "units 400" in press("u")
        assert "=1+1" in press("s")
        press("a")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    saved = pd.read_csv("v.csv", keep_default_na=False)
    assert saved[["verdict", "problem"]].to_numpy().tolist() == [
        ["real", ""],
        ["real", "stand_in:price:99999"],
        ["fine", ""],
        ["fine", "rare:town"],
    ]
    assert "email" not in saved
    assert saved["town"][2] == saved["value"][3] == "'=1+1"

    with reviewing() as (process, press):
        assert "units 400" in press("")
        assert "v.csv holds 4 verdicts" in press("q")
        assert process.wait(60) == 0
    screen = run("detect t.csv --verdicts v.csv --ignore email").stdout
    assert ("99999" in screen, "=1+1" in screen) == (True, False)


@pytest.mark.usefixtures("table")
def test_no_line_is_dropped_and_no_table_replaced(run, folder):
    (folder / "v.csv").write_text("verdict;problem;value;note;mine\nperhaps;;;who knows;kept\n")
    assert "line 2" in run("review t.csv --verdicts v.csv", input="rq").stderr
    saved = pd.read_csv("v.csv", sep=";")
    assert saved.loc[0, ["verdict", "note", "mine"]].tolist() == ["perhaps", "who knows", "kept"]
    before = (folder / "sales.csv").read_bytes()
    assert "no verdicts file" in run("review t.csv --verdicts sales.csv", 1, input="r").stderr
    assert (folder / "sales.csv").read_bytes() == before
