import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from isoforest import AutoDetector, IsolationForest, StreamingDetector


def scores(path):
    return [*map(float, pd.read_csv(path, dtype=str)["anomaly_score"])]


@pytest.fixture
def expected(run):
    """Saves model.isf, and gives the scores that detect gave."""
    run("detect sales.csv --save model.isf -o detected.csv")
    return scores("detected.csv")


@pytest.fixture
def lines(sales):
    return [json.dumps(row) + "\n" for row in sales.to_dict("records")]


def test_columns_match_by_name(run, sales, expected):
    sales.iloc[:, ::-1].rename(columns={"unit_price": "Unit Price"}).to_csv("new.csv", index=False)
    run("score model.isf new.csv -o scored.csv")
    assert scores("scored.csv") == expected
    assert "Unit Price" in pd.read_csv("scored.csv")
    sales.drop(columns="weight").to_csv("new.csv", index=False)
    assert "weight" in run("score model.isf new.csv", status=1).stderr


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("kind", [IsolationForest, AutoDetector, StreamingDetector])
def test_a_detector_saved_from_python(run, rng, kind, named):
    table = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "c"])
    table.loc[5, "b"], table.loc[6, "a"] = 40, np.nan
    X = table if named else table.to_numpy()
    detector = kind(random_state=0).fit(X)
    detector.save("plain.isf")
    (table[["c", "a", "b"]] if named else table).to_csv("numbers.csv", index=False)
    run("score plain.isf numbers.csv -o scored.csv")
    assert scores("scored.csv") == detector.anomaly_score(X).tolist()
    assert pd.read_csv("scored.csv")["is_outlier"].tolist() == (detector.predict(X) < 0).tolist()
    run("score plain.isf sales.csv", status=1)


def test_a_file_that_is_no_model(run, folder):
    (folder / "model.isf").write_text("hello")
    assert "model.isf" in run("score model.isf sales.csv", status=1).stderr


def test_a_stream_goes_on_after_bad_lines(run, expected, lines):
    bad = [b"{oops\n", b"[1]\n", b'{"shop": "north"}\n', b'"\xff"\n', b"\n"]
    stream = lines[0].encode() + b"".join(bad) + "".join(lines[1:]).rstrip().encode()
    result = run("score model.isf -", status=1, input=stream)
    assert [json.loads(line)["anomaly_score"] for line in result.stdout.splitlines()] == expected
    errors = result.stderr.splitlines()
    assert [error.split(": ")[1] for error in errors[:-1]] == [f"line {n}" for n in (2, 3, 4, 5)]
    assert errors[-1] == "error: 4 lines could not be scored as JSON Lines"


def test_half_a_surrogate_pair_does_not_stop_a_stream(run, expected, lines):
    stream = lines[0].replace('"shop": "', '"shop": "\\ud83d') + lines[1]
    assert len(run("score model.isf -", input=stream).stdout.splitlines()) == 2


def test_a_stream_can_go_to_a_file(run, expected, lines):
    run("score model.isf - -o scored.csv", input="".join(lines))
    assert scores("scored.csv") == expected


@pytest.mark.usefixtures("expected")
def test_each_line_is_answered_before_the_next_is_sent(lines):
    command = [sys.executable, "-m", "isoforest", "score", "model.isf", "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as process:
        for row in (76, 77):
            process.stdin.write(lines[row])
            assert json.loads(process.stdout.readline())["is_outlier"] == (row == 77)
    assert process.returncode == 0


def test_a_model_of_windows_makes_them_as_it_did(run, sales):
    at = pd.to_datetime(sales["at"]).dt.strftime("%d/%m/%Y %H:%M")
    log = sales.assign(at=at)
    log.to_csv("log.csv", index=False)
    run("detect log.csv --entity shop --time at --every 1d --save w.isf -o all.csv")
    # On their own, these two days could as well be the third of January and of February.
    log[:48].rename(columns=str.upper).to_csv("new.csv", index=False)
    for options in "", "--entity shop --time at --every 24h":
        run(f"score w.isf new.csv -o new-windows.csv {options}")
        assert pd.read_csv("new-windows.csv").equals(pd.read_csv("all.csv", nrows=4))
    for options in "--entity shop --time at --every 1h", "--time at --every 1d":
        refusal = run(f"score w.isf new.csv {options}", status=1).stderr
        assert "--entity shop --time at --every 1d" in refusal
    run("score w.isf all.csv -o again.csv")
    assert (
        scores("again.csv")
        == pd.read_csv("again.csv", dtype=str)["anomaly_score_2"].map(float).tolist()
    )


def test_new_rows_may_be_spelled_another_way_than_the_fitted_ones(run, sales, expected):
    typed = sales.astype({"unit_price": float, "weight": float, "at": "M8[s]"})
    typed.to_csv("de.csv", index=False, sep=";", decimal=",", date_format="%d/%m/%Y %H:%M")
    typed.to_csv("us.csv", index=False, date_format="%m/%d/%Y %H:%M")
    run("detect de.csv --save de.isf")
    for model, file in ("model.isf", "de.csv"), ("model.isf", "us.csv"), ("de.isf", "us.csv"):
        assert "unlike the fitted table" in run(f"score {model} {file} -o scored.csv").stderr
        assert scores("scored.csv") == expected
    stream = typed.to_json(orient="records", lines=True, date_format="iso")
    run("score de.isf - -o scored.csv", input=stream)
    assert scores("scored.csv") == expected
    run("detect de.csv --time at --every 1d --save w.isf -o windows.csv")
    run("score w.isf us.csv -o scored.csv")
    assert scores("scored.csv") == scores("windows.csv")


@pytest.mark.usefixtures("expected")
def test_one_cell_with_another_mark_is_a_slip(run, sales):
    sales.assign(weight=["5,5", *["6"] * 599]).to_csv("new.csv", index=False)
    run("score model.isf new.csv -o scored.csv")
    assert 'weight "5,5" (not a number)' in pd.read_csv("scored.csv")["reason"][0]
