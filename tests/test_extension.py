"""Builds examples/extension against the installed .pxd files and headers, and calls it."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from isoforest import IsolationForest


def test_another_extension_calls_the_kernel(tmp_path, monkeypatch, rng):
    pytest.importorskip("Cython")
    pytest.importorskip("setuptools")
    folder = shutil.copytree(Path(__file__).parents[1] / "examples" / "extension", tmp_path / "ext")
    build = [sys.executable, "setup.py", "-q", "build_ext", "--inplace"]
    subprocess.run(build, cwd=folder, env=os.environ | {"CFLAGS": "-O0"}, check=True)
    monkeypatch.syspath_prepend(folder)
    first_alarm = importlib.import_module("alarms").first_alarm

    X = rng.normal(size=(3000, 5))
    forest = IsolationForest(threshold=0.7, random_state=0).fit(X)
    assert first_alarm(forest, X) is None
    X[[2500, 2900]] = 9
    assert first_alarm(forest, X) == (2500, forest.anomaly_score(X)[2500])
    with pytest.raises(ValueError, match="5 columns"):
        first_alarm(forest, X[:, :4])
