"""Nothing is lost and nothing leaks, and --check fails only what it should."""

import json
import signal
import subprocess
import sys

import pandas as pd
import pytest

from tests.tables import invoices, spoiled


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM"])
def test_a_stopped_stream_keeps_what_it_scored(run, sales, folder, name, stop):
    run("detect sales.csv --save m.isf")
    command = [sys.executable, "-m", "isoforest", "score", "m.isf", "-", "-o", name]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    reset = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, preexec_fn=reset, **pipes) as process:
        lines = [json.dumps(row) for row in sales[:50].to_dict("records")]
        for sent in [*lines, "oops"], ["oops"]:  # The second complaint comes after the first batch.
            print(*sent, sep="\n", file=process.stdin, flush=True)
            assert "line" in process.stderr.readline()
        process.send_signal(getattr(signal, stop))
        assert process.wait(60) == 128 + getattr(signal, stop)
    assert len((folder / name).read_text().splitlines()) == 50 + name.endswith("csv")


@pytest.mark.parametrize(
    "options",
    [
        "--save april.csv",
        "--save notes.txt",
        "-o model.csv",
        "--findings model.csv",
        "--report model.html",
    ],
)
def test_no_output_replaces_a_file_of_another_kind(run, folder, options):
    for name in "april.csv", "notes.txt":
        (folder / name).write_text("a,b\n1,2\n")
    for name in "model.csv", "model.html":
        run(f"detect sales.csv --save {name}")
    before = (target := folder / options.split()[1]).read_bytes()
    assert "will not write over" in run(f"detect sales.csv {options}", status=1).stderr
    assert target.read_bytes() == before


def test_an_ignored_column_is_never_shown(run, folder):
    spoiled(invoices(300), 5, price=9000).to_csv("t.csv", index=False)
    screens = run("detect t.csv --ignore Invoice --report a.html --save m.isf").stdout
    screens += run("score m.isf t.csv --report b.html --top 3").stdout
    for text in screens, (folder / "a.html").read_text(), (folder / "b.html").read_text():
        assert "9000" in text
        assert "INV-" not in text


def test_check(run, folder):
    invoices().to_csv("t.csv", index=False)
    run("detect t.csv --check --save m.isf")
    later = spoiled(invoices(seed=1), 4, town="Bristl")
    later.to_csv("later.csv", index=False)
    assert "passes" in run("score m.isf later.csv --check").stdout
    run("score m.isf later.csv --check --max-outliers 0", status=3)
    run("score m.isf later.csv --check --max-outliers 2%")
    spoiled(later, later.index[::4], postage=-999).to_csv("bad.csv", index=False)
    for command in "score m.isf bad.csv --report r.html", "detect bad.csv":
        assert "postage is -999 in 25% of rows" in run(f"{command} --check", status=3).stdout
    assert "Before and after" in (folder / "r.html").read_text()
    lines = pd.read_csv("bad.csv").to_json(orient="records", lines=True)
    assert "postage is -999" in run("score m.isf - --check", status=3, input=lines).stderr


def test_columns_and_kinds(run):
    lines = [
        line.split() for line in run("columns sales.csv --kind weight=text").stdout.splitlines()
    ]
    kinds = {name: kind for name, kind, *_ in lines[2:]}
    assert [kinds[it] for it in ("id", "at", "shop", "weight")] == [
        "id",
        "time",
        "category",
        "text",
    ]
    run("columns sales.csv --kind weight", status=2)


def test_score_takes_another_alert_rate(run):
    run("detect sales.csv --save m.isf")
    run("score m.isf sales.csv --contamination 10% -o out.csv")
    assert pd.read_csv("out.csv")["is_outlier"].mean() == pytest.approx(0.1, abs=0.01)
