from datetime import date, datetime

import openpyxl
import pytest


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
        ["007", "2024-01-02 03:04:05", "1.234e-12"],
        ["008", "2024-01-03", "#DIV/0!"],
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
    book.active["B2"].number_format = "00000"
    book.save(tmp_path / "book.xlsx")
    table = read(tmp_path / "book.xlsx")
    assert table.rows[0] == ["North", "00501", "2024-01-02 00:00:00"]
    assert [row[0] for row in table.rows] == ["North", "North", None, "South"]
