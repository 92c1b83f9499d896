"""Runs the Flink example on a local cluster. ci/flink.sh makes the environment that it needs."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isoforest

pytestmark = pytest.mark.engine

ROOT = Path(__file__).parents[1]
UNREADABLE = ["not JSON", '{"user": "u1", "at": "soon"}', "[1]"]


def requests(rng, extra=()):
    """An hour's log, some seconds out of order, with blanks and events on the windows' edges."""
    seconds = np.r_[rng.uniform(0, 3600, 1500), 0, 299.999999, 300, 300, extra]
    n = len(seconds)
    users = [*rng.choice([f"u{i}" for i in range(25)], 1500), *["edge"] * 4]
    log = pd.DataFrame(
        {
            "user": users + ["robot"] * len(extra),
            "at": pd.Timestamp("2025-03-03", tz="UTC") + pd.to_timedelta(seconds, "s").round("us"),
            "page": rng.choice([*(f"/item/{i}" for i in range(30)), "/ITEM/1", None], n),
            "bytes": np.where(rng.random(n) < 0.05, np.nan, rng.lognormal(9, 0.5, n).round()),
        }
    )
    return log.iloc[np.argsort(seconds + rng.uniform(0, 20, n))]


def windows(log):
    return isoforest.windows(log, entity="user", time="at", every="5m")


def lines_in(folder):
    return [line for part in folder.rglob("part-*") for line in part.read_text().splitlines()]


def run_job(folder):
    """Return what the job prints, and the addresses that it listened on."""
    import psutil

    shim = folder / "loopback.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", shim, ROOT / "ci" / "loopback.c"], check=True)
    python = os.environ.get("FLINK_PYTHON", sys.executable)
    command = [python, ROOT / "examples" / "flink_windows.py", "events.jsonl", "model", "out"]
    # The job's Python must not find this one's packages.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
    addresses, deadline = set(), time.monotonic() + 600
    with (folder / "printed").open("w") as out:
        job = psutil.Popen(command, cwd=folder, stdout=out, env=environment | {"LD_PRELOAD": shim})
    try:
        while job.poll() is None and time.monotonic() < deadline:
            with suppress(psutil.Error):
                for process in job, *job.children(recursive=True):
                    sockets = process.net_connections()
                    addresses |= {c.laddr.ip for c in sockets if c.status == "LISTEN"}
            time.sleep(0.3)
        assert job.poll() == 0
    finally:
        with suppress(psutil.Error):
            for process in *job.children(recursive=True), job:
                process.kill()
    return (folder / "printed").read_text(), addresses


def test_flink_gives_the_same_windows_and_scores(rng, tmp_path):
    model = isoforest.detect(windows(requests(rng)), ignore=["user", "window"]).model
    model.save(tmp_path / "model")
    log = requests(rng, extra=np.arange(600, 900))
    text = log.to_json(orient="records", lines=True, date_format="iso", date_unit="us")
    (tmp_path / "events.jsonl").write_text("\n".join([*UNREADABLE, "", text]))

    summary, addresses = run_job(tmp_path)

    assert {address.removeprefix("::ffff:") for address in addresses} - {"::1"} == {"127.0.0.1"}
    found = pd.DataFrame(map(json.loads, lines_in(tmp_path / "out" / "windows")))
    found = found.sort_values(["window", "user"], ignore_index=True)
    expected = windows(log).query("events > 0")  # the job makes no rows for empty windows
    assert_array_equal(found["user"], expected["user"])
    assert_array_equal(pd.to_datetime(found["window"]), expected["window"])
    for name in expected.columns[2:]:
        assert_allclose(found[name], expected[name], rtol=1e-12, atol=1e-12, err_msg=name)
    assert_array_equal(found["anomaly_score"], model.score(found))
    assert_allclose(found["anomaly_score"], model.score(expected), atol=1e-4)
    strangest = found.loc[found["anomaly_score"].idxmax()]
    assert (strangest["user"], strangest["is_outlier"]) == ("robot", True)
    assert sorted(lines_in(tmp_path / "out" / "unreadable")) == sorted(UNREADABLE)
    assert not lines_in(tmp_path / "out" / "late")
    assert f"{len(expected)} lines in {tmp_path / 'out' / 'windows'}" in summary
