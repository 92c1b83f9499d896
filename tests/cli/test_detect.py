import errno
import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import isoforest
from isoforest.cli.app import METHODS
from isoforest.detection import methods
from isoforest.io import files, parquet

ADDED = ["anomaly_score", "is_outlier", "reason"]


def shown_rows(result):
    return [int(row) for row in re.findall(r"(?m)^ *(\d+) +\(?-?\d", result.stdout)]


def test_the_strangest_rows_are_shown_with_reasons(run):
    result = run("detect sales.csv --top 3")
    assert len(shown_rows(result)) == 3
    assert re.search(r"(?m)^ *78 .* 00077 .*unit_price 9,?000", result.stdout)
    assert "in 600 rows" in result.stdout
    assert "left out 'id'" in result.stderr


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.csv", lambda path: pd.read_csv(path, dtype=str)),
        ("out.parquet", pd.read_parquet),
        ("out.jsonl", lambda path: pd.DataFrame(map(json.loads, path.read_text().splitlines()))),
    ],
)
def test_the_output_has_every_row_unchanged(run, folder, sales, name, read):
    run(f"detect sales.csv --output {name}")
    written, expected = read(folder / name), isoforest.detect(sales)
    assert list(written) == [*sales, *ADDED]
    assert written[list(sales)].to_dict() == sales.to_dict()
    assert [*map(float, written["anomaly_score"])] == expected.scores.tolist()
    assert written["reason"].notna().tolist() == expected.is_outlier.tolist()


def test_normal_rows_and_outliers_make_up_the_table(run, sales):
    run("detect sales.csv --contamination 5% -o normal.csv --keep normal")
    run("detect sales.csv --contamination 0.05 -o odd.csv --keep outliers --check", status=3)
    normal, odd = (pd.read_csv(name, dtype=str)["id"] for name in ("normal.csv", "odd.csv"))
    assert len(odd) == 30
    assert sorted([*normal, *odd]) == sales["id"].tolist()


def test_small_batches_and_many_files_change_nothing(run, folder, sales, monkeypatch):
    whole = run("detect sales.csv -o whole.csv")
    (folder / "parts").mkdir()
    for start in range(0, 600, 200):
        sales[start : start + 200].to_parquet(f"parts/{start:03}.parquet", index=False)
    for module in (files, parquet):
        monkeypatch.setattr(module, "batch_rows", lambda n_columns: 64)
    assert shown_rows(run("detect parts -o parts.csv")) == shown_rows(whole)
    assert (folder / "parts.csv").read_text() == (folder / "whole.csv").read_text()


def test_standard_input(run, folder):
    assert shown_rows(run("detect -", input=(folder / "sales.csv").read_bytes()))[0] == 78


def test_lines_of_json_are_copied_exactly(run, folder):
    lines = [f'{{"x": {i % 7}.50, "user": {{"age": {30 + i % 5}}}}}' for i in range(99)]
    lines.append('{"x": "n/a", "reason": [1e3]}')
    (folder / "rows.jsonl").write_text("\n".join(lines))
    run("detect rows.jsonl -o out.jsonl")
    for line, written in zip(lines, (folder / "out.jsonl").read_text().splitlines(), strict=True):
        assert written.startswith(line[:-1] + ',"anomaly_score":')
        assert "reason_2" in json.loads(written)


def test_earlier_results_are_kept_but_not_judged(run):
    run("detect sales.csv -o once.csv")
    run("detect once.csv -o twice.csv")
    twice = pd.read_csv("twice.csv")
    assert twice["anomaly_score_2"].equals(twice["anomaly_score"])


@pytest.mark.parametrize("method", METHODS)
def test_every_method(run, method):
    assert tuple(methods.METHODS) == METHODS
    label = "--label product" if method in ("missing-important", "proximity") else ""
    assert len(shown_rows(run(f"detect sales.csv --method {method} {label} --top 10"))) == 10


def test_a_label_finds_the_mislabelled_row(run, sales):
    wrong = sales.index[sales["product"] == "tea"][5]
    sales.assign(product=sales["product"].mask(sales.index == wrong, "kettle")).to_csv("wrong.csv")
    assert shown_rows(run("detect wrong.csv --label Product"))[0] == wrong + 1


def test_an_ignored_column_plays_no_part(run):
    assert 78 not in shown_rows(run("detect sales.csv --ignore 'Unit Price' --top 3"))


def test_windows_of_events(run, sales):
    burst = sales.iloc[np.full(200, 300)].assign(shop="north")
    pd.concat([sales.drop(77), burst]).to_csv("events.csv", index=False)
    result = run("detect events.csv --entity shop --time at --every 1d --top 1 -o out.csv")
    assert re.search(r"north +2024-03-13", result.stdout)
    assert pd.read_csv("out.csv")["events"].sum() == 799


def test_text_cannot_command_the_terminal_or_the_page(run, folder, sales):
    odd = sales.rename(columns={"id": '[red]"id"'})
    odd.iloc[77, 0] = "\x1b[2J[/b]<script>"
    odd.to_csv("odd.csv", index=False)
    result = run("detect odd.csv --report page.html")
    assert "\x1b" not in result.output
    assert r"\x1b[2J[/b]<script>" in result.stdout
    assert '[red]"id"' in result.stdout
    assert "[/b]&lt;script&gt;" in (folder / "page.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("nothing.csv", 1, "no file or folder nothing.csv"),
        ("sales.csv --ignore wieght", 1, "did you mean 'weight'"),
        ("sales.csv --label colour", 1, "it has 'id', 'at'"),
        ("sales.csv -o ./sales.csv", 1, "it is an input"),
        ("sales.csv --save link.csv", 1, "it is an input"),
        ("sales.csv --report a.csv", 1, "must end in .html"),
        ("sales.csv --sheet Sales", 1, "not a workbook"),
        ("sales.csv --time at --every 100w", 1, "just 1 window"),
        ("sales.csv -o a.csv --save a.csv", 1, "two outputs"),
        (". -o a.csv", 1, "folder that is being read"),
        ("sales.csv -o a.csv --report nowhere/a.html", 1, "does not exist"),
        ("sales.csv -o a.doc --save a.isf", 1, "must end in .csv"),
        ("sales.csv --encoding runes", 1, 'no encoding called "runes"'),
        ("sales.csv --method pca --save a.isf -o a.csv", 1, "cannot be saved"),
        ("sales.csv --time at --every often", 1, "often"),
        ("sales.csv --method magic", 2, "choose from auto"),
        ("sales.csv --contamination 5", 2, "0.01 or 1%"),
        ("sales.csv --every 1d", 2, "needs --time"),
        ("sales.csv --entity shop --no-series", 2, "rows alone"),
        ("sales.csv --keep normal", 2, "--output"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(run, folder, arguments, status, cause):
    (folder / "link.csv").hardlink_to("sales.csv")
    before = {file: file.read_bytes() for file in folder.iterdir()}
    assert cause in run(f"detect {arguments}", status).stderr
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_real_taxi_rides(run, shared):
    result = run(["detect", str(shared / "data/tables/taxis.csv"), "--top", "10"])
    assert "in 6,433 rows" in result.stdout
    assert len(shown_rows(result)) == 10


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_a_file_linked_from_the_folder_being_read_is_an_input(run, folder, link):
    (folder / "parts").mkdir()
    link(folder / "parts" / "1.csv", folder / "sales.csv")
    assert "it is an input" in run("detect parts -o sales.csv", status=1).stderr


def test_a_model_can_be_saved_again_beside_the_files_it_is_of(run):
    for _ in range(2):
        run("detect . --save sales.isf")


def test_a_failed_run_leaves_the_earlier_model(run, folder, monkeypatch):
    def fail(report):
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr("isoforest.report.page.render_page", fail)
    (folder / "a.isf").write_text("earlier")
    result = run("detect sales.csv --save a.isf --report a.html -o a.csv", status=1)
    assert result.stderr.startswith("error: cannot write a.html")
    assert sorted(file.name for file in folder.iterdir()) == ["a.isf", "sales.csv"]
    assert (folder / "a.isf").read_text() == "earlier"


def test_a_time_that_python_cannot_hold_is_found_and_written(run, folder):
    seconds = 1_700_000_000 + 3600 * np.arange(200)
    seconds[50] *= 1000
    pq.write_table(pa.table({"at": pa.array(seconds, pa.timestamp("s"))}), "far.parquet")
    assert shown_rows(run("detect far.parquet -o far.csv"))[0] == 51
    assert len(pd.read_csv("far.csv")) == 200


def test_pandas_gets_back_its_index_and_types(run, sales):
    table = sales.set_index("id").assign(long=pd.array([None, *range(2**60, 2**60 + 599)], "Int64"))
    table.to_parquet("in.parquet")
    run("detect in.parquet -o out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet").drop(columns=ADDED), table)


def test_a_column_of_the_windows_can_be_ignored(run):
    shown = run("detect sales.csv --time at --every 1d --ignore unit_price_max --ignore weight")
    assert "unit_price_mean" in shown.stdout
    assert not re.search("unit_price_max|weight", shown.stdout)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_file_names_that_are_not_utf8(run, folder):
    (folder / "sales.csv").rename("b\udce4r.csv")
    run("detect b\udce4r.csv -o b\udce4r.parquet")
    assert shown_rows(run("detect b\udce4r.parquet"))[0] == 78


@pytest.mark.parametrize("entity", ["", "--entity shop"])
def test_a_window_that_the_log_cuts_short_is_not_at_fault_for_that(run, rng, entity):
    seconds = np.sort(rng.uniform(0.6, 30.2, 30_000)) * 86400
    shops = rng.choice(["big", "small"], 30_000, p=[0.8, 0.2])
    log = pd.DataFrame({"at": seconds.astype("M8[s]"), "shop": shops})
    log["amount"] = rng.uniform(5, 50, len(log)).round(2)

    def flagged_ends(events):
        events.to_csv("log.csv", index=False)
        run(f"detect log.csv {entity} --time at --every 1d -o out.csv")
        table = pd.read_csv("out.csv", parse_dates=["window"])
        assert table["events"].sum() == len(events)
        return {*table["window"][table["is_outlier"]].dt.day} & {1, events["at"].max().day}

    assert not flagged_ends(log)
    assert flagged_ends(log.assign(amount=[*log["amount"][:-1], 9000])) == {31}
    days = log["at"].dt.day
    quiet_to_the_end = (days < 30) | ((days == 30) & (rng.random(len(log)) < 0.3))
    assert flagged_ends(log[quiet_to_the_end]) == {30}
