import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

import isoforest
from isoforest import detect
from isoforest.detection.verdicts import Verdict, VerdictsFile
from tests.tables import invoices, spoiled

HEADER = "verdict,problem,value,note"


def month(seed, n=1500):
    table = invoices(n, seed).drop(columns=["net", "total", "region"])
    table = spoiled(table, [5, 6], town="Oslo")
    return spoiled(table, [8, 9], postage=[150.0, 140.0])


def with_verdicts(table, folder, *lines, header=HEADER, **options):
    (folder / "v.csv").write_text("\n".join([header, *lines]) + "\n")
    return detect(table, verdicts=folder / "v.csv", **options)


def line(verdict, table, row):
    return f"{verdict},,,," + table.loc[[row]].to_csv(index=False, header=False).strip()


def test_an_accepted_problem_stays_accepted_and_a_new_one_in_its_column_shows(tmp_path):
    assert {it.key for it in detect(month(0)).problems} == {"rare:town", "range:postage:high"}
    accepted = "fine,rare:town,Oslo,", "fine,range:postage:high,150,"
    result = with_verdicts(month(1, 2500)[::-1], tmp_path, *accepted)
    assert result.problems == []
    assert not any("v.csv" in note for note in result.notes)
    later = spoiled(spoiled(month(1), 20, town="Lima"), [21, 22], postage=[-4.0, 8000.0])
    result = with_verdicts(later, tmp_path, *accepted)
    assert sorted(row for it in result.problems for row in it.rows) == [20, 21, 22]

    result.model.save(tmp_path / "m.isf")
    scorer = isoforest.Scorer(tmp_path / "m.isf")
    assert [*map(scorer.score_one, later[:30].to_dict("records"))] == result.scores[:30].tolist()
    assert b"Oslo" not in (tmp_path / "m.isf").read_bytes()


def test_a_verdict_finds_its_row_wherever_that_is(tmp_path):
    table = month(0)
    header = ",".join([HEADER, *table.columns])
    lines = line("fine", table, 8), line("Real", table, 30)
    result = with_verdicts(table[::-1], tmp_path, *lines, header=header)
    flags = pd.Series(result.is_outlier, table.index[::-1])
    assert (flags[8], flags[30]) == (False, True)
    assert result.top(200)["reason"][30].endswith("you judged it real")


def test_a_file_that_a_spreadsheet_saved_again(tmp_path):
    table = month(0)
    judged = pd.concat(
        [
            pd.DataFrame({"verdict": "fine", "problem": "", "value": "", "note": ""}, [8]),
            table.loc[[8]].infer_objects(),
        ],
        axis=1,
    )
    judged.to_csv(
        tmp_path / "v.csv",
        index=False,
        sep=";",
        decimal=",",
        encoding="utf-8-sig",
        lineterminator="\r\n",
    )
    assert not detect(table, verdicts=tmp_path / "v.csv").is_outlier[8]


def test_lines_that_cannot_count_are_reported(tmp_path):
    table = month(0)
    lines = (
        line("fine", table, 8),
        "",
        line("real", table, 8),
        "fine,blank:nothing,,",
        line("maybe", table, 1),
        line("fine", month(3), 1),
    )
    result = with_verdicts(table, tmp_path, *lines, header=",".join([HEADER, *table.columns]))
    assert [note for note in result.notes if "v.csv" in note] == [
        "v.csv: line 6 is neither real nor fine",
        "v.csv: line 4 contradicts line 2, and counts in its place",
        "v.csv: each of lines 5, 7 matches nothing in this table, and still counts",
    ]
    assert result.is_outlier[8]
    with pytest.raises(ValueError, match="no verdicts file"):
        with_verdicts(table, tmp_path, header="a,b")


@pytest.mark.parametrize("method", ["auto", "forest"])
def test_verdicts_carry_over_to_new_rows(method, tmp_path):
    def draw(seed):
        """Rows are far out in one of two columns, and only one of those matters."""
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(3000, 4))
        X[:40, 0], X[40:100, 1] = rng.normal(3.5, 0.6, 40), rng.normal(6, 1.5, 60)
        return pd.DataFrame(X, columns=[*"abcd"]).assign(kind=rng.choice([*"xy"], 3000))

    table, new, is_real = draw(0), draw(1), np.arange(3000) < 40
    model, seen = detect(table, method=method).model, np.r_[:12, 40:65]
    learned = model.learn(table.loc[seen], is_real[seen])
    before, after = (average_precision_score(is_real, it.score(new)) for it in (model, learned))
    assert after > max(1.5 * before, 0.6)
    assert any(
        "your verdicts on similar rows raised it" in it for it in filter(None, learned.reasons(new))
    )

    learned.save(tmp_path / "m.isf")
    loaded = isoforest.load(tmp_path / "m.isf")
    np.testing.assert_array_equal(loaded.score(new), learned.score(new))
    forgetful = loaded.learn([], [])
    np.testing.assert_array_equal(forgetful.score(new), model.score(new))
    assert forgetful.threshold == model.threshold


def test_a_verdict_stays_with_its_row_where_only_ids_or_seconds_tell_rows_apart():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"plan": rng.choice(["free", "pro"], 3000), "seats": rng.choice(5, 3000)})
    named = table.assign(order=[f"ORD-{k:06d}" for k in rng.permutation(3000)])
    named.loc[7, "order"] = "oops !!"
    model = detect(named).model
    twin = named.index[(table == table.loc[7]).all(axis=1)][-1]
    for row, real in (7, True), (twin, False):
        reasons = model.learn(named.loc[[row]], [real]).reasons(named)
        assert "oops" in reasons[7]
        assert sum("you judged" in (it or "") for it in reasons) == real

    timed = table.assign(at=pd.date_range("2024-01-01", periods=3000, freq="s"))
    reasons = detect(timed, time=False).model.learn(timed.loc[[7]], [True]).reasons(timed)
    assert [k for k, it in enumerate(reasons) if "you judged" in (it or "")] == [7]


def test_accepting_blanks_accepts_no_wrong_value():
    rng = np.random.default_rng(0)
    grade = rng.integers(20, size=2000)
    table = pd.DataFrame({"grade": [f"g{k}" for k in grade], "rate": 100.0 + 2 * grade})
    table = table.assign(hours=rng.normal(40, 3, 2000).round(1))
    table.loc[:2, "rate"], table.loc[9, "rate"] = np.nan, table.loc[9, "rate"] + 0.5
    result = detect(table)
    (blanks,) = [it for it in result.problems if 0 in it.rows]
    model = result.model.learn([], [], blanks.keys)
    assert (model.score(table) > model.threshold)[[0, 9]].tolist() == [False, True]


def test_a_cell_stays_text_under_any_separator(tmp_path):
    file = VerdictsFile(tmp_path / "v.csv")
    cells = {"a": "x;=1+1", "b": "y\t=2", "c": "=3", "d": "-4.5"}
    lines = file.lines([Verdict("real", cells=cells)], list(cells))
    assert lines[1] == 'real,,,,"x;=1+1","y\t=2",\'=3,-4.5\n'
    file.path.write_text("".join(lines))
    assert VerdictsFile.read(file.path).verdicts[0].cells == cells
