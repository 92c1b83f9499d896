import re
import zipfile
from datetime import date, datetime, time, timedelta

import numpy as np
import openpyxl
import pytest

import isoforest


def save(path, rows, **formats):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for letter, code in formats.items():
        for cell in book.active[letter]:
            cell.number_format = code
    book.save(path)
    return path


def rewrite(path, *changes):
    """Replaces bytes in the names and contents of a package's parts."""
    with zipfile.ZipFile(path) as old:
        parts = [(name.encode(), old.read(name)) for name in old.namelist()]
    with zipfile.ZipFile(path, "w") as new:
        for name, data in parts:
            for pattern, text in changes:
                name, data = re.sub(pattern, text, name), re.sub(pattern, text, data)
            new.writestr(name.decode(), data)
    return path


@pytest.fixture
def book(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Read me"
    book.active.append(["Made for the spring audit"])
    sheet = book.create_sheet("Orders")
    for row in [
        ["Orders"],
        [],
        ["id", "when", "amount"],
        ["007", datetime(2024, 1, 2, 3, 4, 5), 1.234e-12],
        ["008", date(2024, 1, 3), "#DIV/0!"],
        ["009", None, 3],
        ["Total", None, 3],
    ]:
        sheet.append([None, *row])
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_the_table_is_found_and_its_cells_are_exact(read, book):
    table = read(book)
    assert table.columns == ["id", "when", "amount"]
    assert table.rows == [
        ["007", datetime(2024, 1, 2, 3, 4, 5), "1.234e-12"],
        ["008", datetime(2024, 1, 3), "#DIV/0!"],
        ["009", None, "3"],
    ]
    assert 'sheet "Orders"' in table.notes
    assert "Total" in table.notes


def test_a_sheet_can_be_chosen(read, book):
    assert read(book, sheet="read me").columns == ["Made for the spring audit"]
    with pytest.raises(ValueError, match='no sheet "Sales", only Read me, Orders'):
        read(book, sheet="Sales")


def test_cells_are_read_as_the_sheet_shows_them(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["region", "zip", "at"])
    for region, hour in ("North", 0), (None, 1), (None, 2), ("South", 3):
        book.active.append([region, 501, datetime(2024, 1, 2, hour)])
    book.active.merge_cells("A2:A3")
    for cell in book.active["B"]:
        cell.number_format = "00000"
    book.save(tmp_path / "book.xlsx")
    table = read(tmp_path / "book.xlsx")
    assert table.rows[0] == ["North", "00501", datetime(2024, 1, 2)]
    assert [row[0] for row in table.rows] == ["North", "North", None, "South"]


def test_typed_cells_stay_typed(read, tmp_path):
    row = [2.345, 7, True, date(2024, 1, 2), time(9, 30), timedelta(hours=30), "Oslo_x000D_"]
    table = read(save(tmp_path / "a.xlsx", [list("abcdefg"), row, row]))
    assert table.rows[0] == [*row[:-1], "Oslo\r"]
    assert [*map(type, table.rows[0])] == [*map(type, row)]


def test_numbers_are_not_read_again_in_the_spelling_of_their_neighbours(tmp_path):
    rows = [[f"{50 + k % 9},25", 2 + k % 4 / 8, 1 + k % 4 / 8, 3.125] for k in range(60)]
    rows[5][2:] = "n/a", "3,5"
    model = isoforest.detect(save(tmp_path / "a.xlsx", [list("abcd"), *rows])).model
    assert [column.decimal for column in model.encoding.columns] == [",", ".", ".", ","]
    assert np.isfinite(model.score(tmp_path / "a.xlsx")).all()


def test_hours_past_24_in_any_format(tmp_path):
    hours = [20 + k % 17 / 2 for k in range(99)] + [400]
    for code in "[h]:mm:ss", "h:mm":
        path = save(tmp_path / "a.xlsx", [["a", "b"], *([1, it / 24] for it in hours)], B=code)
        (finding,) = isoforest.detect(path).findings().to_pylist()
        assert (finding["row"], finding["check"]) == (99, "range")


def test_a_sheet_and_the_text_that_it_is_saved_as_suit_one_model(tmp_path, rng):
    rates, weights, sums = rng.normal(
        [[0.055], [12], [1500]], [[0.004], [1], [90]], (3, 200)
    ).round(3)
    formats = {"A": "0.0%", "B": '0.000" kg"', "C": "[$CHF-807]\\ #,##0.000"}
    rows = [*zip(rates.tolist(), weights.tolist(), sums.tolist(), strict=True)]
    book, text = save(tmp_path / "a.xlsx", [list("abc"), *rows], **formats), tmp_path / "a.csv"
    text.write_text("a;b;c\n" + "".join(f"{a:.1%};{b} kg;CHF {c:,.3f}\n" for a, b, c in rows))
    for fitted, scored in (book, text), (text, book):
        result = isoforest.detect(fitted)
        np.testing.assert_allclose(result.model.score(scored), result.scores)


@pytest.mark.parametrize("saved", [b"<v/>", b"<v>0</v>"])
def test_formulas_that_were_never_worked_out_are_named(tmp_path, saved):
    rows = [["a", "b"], *([k % 7, f"=A{k + 2}*2"] for k in range(50))]
    result = isoforest.detect(rewrite(save(tmp_path / "a.xlsx", rows), (rb"<v ?/>|<v></v>", saved)))
    assert "formulas have no saved values" in result.model.left_out["b"]


def test_a_strict_package_with_its_parts_elsewhere(tmp_path):
    rows = [["shipped", "n"], *([date(2024, 1, 1) + timedelta(k), k % 7] for k in range(50))]
    expected = isoforest.detect(path := save(tmp_path / "a.xlsx", rows)).scores
    old, new = b"schemas.openxmlformats.org/", b"purl.oclc.org/ooxml/"
    rewrite(
        path,
        (old + b"spreadsheetml/2006/main", new + b"spreadsheetml/main"),
        (old + b"officeDocument/2006/relationships", new + b"officeDocument/relationships"),
        (rb"styles\.xml", b"looks.xml"),
    )
    np.testing.assert_array_equal(isoforest.detect(path).scores, expected)


def test_a_legend_and_notes_do_not_change_the_types(read, tmp_path):
    rows = [[k, k / 4] for k in range(1, 3000)]
    beside = [[*row, None, "A", "Active"] for row in rows[:3]]
    notes = [[], ["Office of Statistics, 2024"], ["1", "provisional"]]
    table = read(save(tmp_path / "a.xlsx", [["n", "x"], *beside, *rows[3:], *notes]))
    assert (table.columns, table.rows) == (["n", "x"], rows)


def test_an_open_document_sheet(read, tmp_path):
    spaces = " ".join(
        f'xmlns:{it}="urn:oasis:names:tc:opendocument:xmlns:{it}:1.0"'
        for it in ("office", "table", "text")
    )
    cell = '<table:table-cell office:value-type="{0}" office:{1}="{2}"/>'.format
    row = "<table:table-row>{}{}</table:table-row>".format
    rows = row(cell("string", "string-value", "x"), cell("string", "string-value", "day"))
    rows += row(cell("float", "value", 2.345), cell("date", "date-value", "2024-01-02")) * 2
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as package:
        package.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        package.writestr("META-INF/manifest.xml", "<manifest/>")
        package.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="S">{rows}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert read(tmp_path / "a.ods").rows == [[2.345, date(2024, 1, 2)]] * 2


def test_a_damaged_or_empty_workbook_is_named(read, book, tmp_path):
    data = book.read_bytes()
    for damaged in data[:-200], data[:600] + bytes(3000) + data[3600:], b"\xd0\xcf\x11\xe0" * 200:
        with pytest.raises(ValueError, match=r"cannot read .*a\.xlsx"):
            read(damaged, "a.xlsx")
    with pytest.raises(ValueError, match="it is empty"):
        read(save(tmp_path / "empty.xlsx", []))


@pytest.mark.parametrize("stray", ["ZZ3", "ZZ1100"])
def test_a_stray_cell_far_away_is_noted(read, tmp_path, stray):
    rows = [[k, k / 4] for k in range(1, 1200 if stray == "ZZ1100" else 50)]
    book = openpyxl.load_workbook(save(tmp_path / "a.xlsx", [["n", "x"], *rows]))
    book.active[stray] = "check"
    book.save(tmp_path / "a.xlsx")
    table = read(tmp_path / "a.xlsx")
    assert (table.columns, table.rows) == (["n", "x"], rows)
    assert "beside the table" in table.notes
