"""The command as a process of its own."""

import os
import subprocess
import sys

import pandas as pd
import pytest

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def main(before, *arguments, **settings):
    code = f"import sys\n{before}\nfrom isoforest.__main__ import main; main()"
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, capture_output=True, text=True, **settings)


def test_help_needs_no_slow_import():
    done = main("sys.modules.update(numpy=None, pyarrow=None, narwhals=None)", "detect", "--help")
    assert (done.returncode, done.stderr) == (0, "")
    assert "--contamination" in done.stdout


@pytest.mark.parametrize("library", ["typer", "rich"])
def test_a_missing_extra_gives_one_line(folder, library):
    done = main(f"sys.modules['{library}'] = None", "detect", "sales.csv")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert library in line
    assert 'pip install ".[cli]"' in line


@posix_only
def test_a_full_disk_leaves_nothing(folder):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))"
    done = main(limit, "detect", "sales.csv", "-o", "out.parquet")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert line.startswith("error: cannot write out.parquet")
    assert [file.name for file in folder.iterdir()] == ["sales.csv"]
    piped = main(limit, "detect", "-", input=(folder / "sales.csv").read_text())
    assert piped.stderr.startswith("error: cannot write a temporary file")


def test_standard_output_may_be_closed(folder):
    assert main("sys.stdout = None", "detect", "sales.csv", "-o", "out.csv").returncode == 0


@posix_only
@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 143), ("SIGHUP", 129), ("SIGKILL", -9)])
def test_a_killed_run_leaves_no_output(folder, name, status):
    # The signal comes at the last moment, when every row has been written.
    kill = f"import os, signal; os.fsync = lambda file: signal.raise_signal(signal.{name})"
    done = main(
        f"{kill}; signal.signal(signal.SIGHUP, signal.SIG_DFL)",
        "detect",
        "sales.csv",
        "-o",
        "out.csv",
    )
    assert (done.returncode, done.stderr.strip()) == (status, "")
    left = [file.suffix for file in folder.iterdir() if file.name != "sales.csv"]
    assert left == ([".partial"] if name == "SIGKILL" else [])


def test_a_run_loads_neither_pandas_nor_scikit_learn(folder):
    check = "import atexit; atexit.register(lambda: print({'pandas', 'sklearn'} & {*sys.modules}))"
    done = main(check, "detect", "sales.csv", "-o", "out.csv")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "set()")


def test_a_file_on_standard_input_is_not_written_over(folder):
    with (folder / "sales.csv").open() as file:
        assert "it is an input" in main("", "detect", "-", "-o", "sales.csv", stdin=file).stderr


def test_a_late_ragged_row_in_another_encoding_gives_one_line(folder):
    (folder / "late.csv").write_bytes(b"a,b\n" + b"1,2\n" * 600_000 + "© us\n".encode("cp1252"))
    (line,) = main("", "detect", "late.csv").stderr.splitlines()
    assert "--encoding" in line


def test_a_period_is_written_by_its_name(folder, sales):
    months = pd.PeriodIndex([None, *["2024-03"] * 599], freq="M")
    sales.assign(month=months).to_parquet("in.parquet")
    # In a process of its own, where pandas has not told Arrow of its types.
    command = [sys.executable, "-m", "isoforest", "detect", "in.parquet", "-o", "out.csv"]
    subprocess.run(command, check=True, capture_output=True)
    assert pd.read_csv("out.csv")["month"].fillna("")[:2].tolist() == ["", "2024-03"]


@posix_only
@pytest.mark.parametrize(
    ("command", "is_terminal"),
    [
        ("review sales.csv --verdicts v.csv", True),
        ("review sales.csv --verdicts v.csv", False),
        ("score m.isf - -o out.jsonl", False),
        ("detect -", False),
    ],
)
def test_a_signal_that_does_not_interrupt_the_wait_for_input_still_ends_it(
    run, command, is_terminal
):
    # A signal that comes just before a read leaves the read waiting. So does one that another
    # thread takes, and that can be arranged: here, once the main thread has come to rest.
    stop = """
import signal, threading, time
def stop():
    while True:
        before = time.process_time()
        time.sleep(0.5)
        if time.process_time() - before < 0.01:
            return signal.raise_signal(signal.SIGTERM)
threading.Thread(target=stop, daemon=True).start()
"""
    run("detect sales.csv --save m.isf")
    theirs, ours = os.openpty()[::-1] if is_terminal else os.pipe()
    with os.fdopen(theirs, "rb") as silent, os.fdopen(ours, "wb"):
        assert main(stop, *command.split(), stdin=silent, timeout=60).returncode == 143
