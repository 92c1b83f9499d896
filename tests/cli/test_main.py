"""The command as a process of its own."""

import subprocess
import sys

import pytest

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def main(before, *arguments):
    code = f"import sys\n{before}\nfrom isoforest.__main__ import main; main()"
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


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


@posix_only
@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 143), ("SIGKILL", -9)])
def test_a_killed_run_leaves_no_output(folder, name, status):
    # The signal comes at the last moment, when every row has been written.
    kill = f"import os, signal; os.fsync = lambda file: signal.raise_signal(signal.{name})"
    done = main(kill, "detect", "sales.csv", "-o", "out.csv")
    assert (done.returncode, done.stderr.strip()) == (status, "")
    left = [file.suffix for file in folder.iterdir() if file.name != "sales.csv"]
    assert left == ([".partial"] if name == "SIGKILL" else [])
