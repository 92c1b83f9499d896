"""Runs each example as a user would, in an empty folder."""

import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
EXAMPLES = TESTS.parent / "examples"
OTHER_TESTS = "".join(
    test.read_text(encoding="utf-8") for test in TESTS.rglob("*.py") if test != Path(__file__)
)
# An example that needs an engine or a client has a test of its own, which names its file.
SCRIPTS = [script for script in sorted(EXAMPLES.glob("*.py")) if script.name not in OTHER_TESTS]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_example_runs(script, tmp_path):
    result = subprocess.run(
        [sys.executable, script], cwd=tmp_path, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout
