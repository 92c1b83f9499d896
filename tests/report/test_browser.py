"""The page in a real browser: the system's Chromium, or else Playwright's own."""

import shutil
from datetime import datetime

import pytest

from isoforest import detect
from isoforest.report import render_notebook, write_page
from tests.report.examples import HOSTILE, hostile, orders
from tests.tables import invoices, spoiled

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report. Any request or console message fails the test."""
    page = browser.new_page(offline=True)
    path = tmp_path / "report.html"
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(error.message))

    def visit(report, write=write_page):
        write(report, path)
        page.goto(path.as_uri())
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        return page

    yield visit
    page.close()
    assert events == [path.as_uri()]


def sort_by(page, name):
    """Click a heading, and return the cells under it."""
    button = page.get_by_role("button", name=name)
    button.click()
    place = button.evaluate("(button) => button.parentElement.cellIndex")
    return page.locator(f"tbody tr > :nth-child({place + 1})").all_text_contents()


def test_columns_sort_by_what_they_mean(visit):
    report = orders()
    page = visit(report)
    amounts = [cell for cell in report.cells["amount"] if cell]
    amounts.sort(key=lambda cell: float(cell[1:].replace(",", "")))
    assert sort_by(page, "amount") == [*amounts, ""]
    assert sort_by(page, "amount") == [*amounts[::-1], ""]
    assert page.locator("[aria-sort=descending]").all_text_contents() == ["amount"]

    times = sorted(report.cells["placed"], key=lambda c: datetime.strptime(c, "%d %b %Y %H:%M"))
    assert sort_by(page, "placed") == times
    assert sort_by(page, "country") == sorted(report.cells["country"])
    assert sort_by(page, "Row") == [str(number) for number in sorted(report.top.numbers)]
    assert sort_by(page, "Score")[-5:] == ["4.00", "8.00", "9.00", "12.00", "30.00"]


def test_the_keyboard_sorts(visit):
    page = visit(orders())
    page.get_by_role("button", name="Score").press("Enter")
    assert page.locator("tbody tr").last.get_attribute("id") == "row-1"


def test_a_dot_on_the_map_leads_to_its_row(visit):
    page = visit(orders())
    page.get_by_title("Row 4: placed 01 Jan 1970").click()
    assert page.locator("tr:target .cause").all_text_contents() == ["01 Jan 1970 00:00"]


def test_hostile_cells_are_inert(visit):
    page = visit(hostile())
    assert page.locator("#top tbody .cause").all_text_contents() == HOSTILE
    assert page.locator("#top thead th").all_text_contents()[3:] == HOSTILE
    assert page.title() == f"Strange rows in {' '.join(HOSTILE)}"
    assert page.evaluate("window.hacked") is None


def test_hostile_cells_are_inert_in_a_notebook(visit):
    page = visit(hostile(), lambda report, path: path.write_text(render_notebook(report), "utf-8"))
    assert HOSTILE[0] in page.locator("body").text_content()
    assert page.evaluate("window.hacked") is None


@pytest.mark.parametrize("report", [orders, hostile])
def test_only_the_table_scrolls_sideways_on_a_phone(visit, report):
    page = visit(report())
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_verdicts_are_saved_offline_and_heeded(visit, tmp_path):
    table = spoiled(invoices(600), [5, 6], town='O"slo, <b>')
    table = spoiled(table, 9, postage=400)
    (tmp_path / "old.csv").write_text("verdict,problem,value,note\nreal,blank:town,,from before\n")
    page = visit(detect(table, verdicts=tmp_path / "old.csv"), lambda it, path: it.to_html(path))
    rare = page.locator(".problem", has_text="slo")
    rare.locator("summary").click()
    assert rare.locator("td.cause").all_text_contents() == ['O"slo, <b>'] * 2
    rare.get_by_role("button", name="Fine for all like it").click()
    for name in "Real", "Fine":  # The second answer replaces the first.
        page.locator("#row-10").get_by_role("button", name=name).click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save verdicts").click()
    download.value.save_as(tmp_path / "new.csv")
    assert "from before" in (tmp_path / "new.csv").read_text()
    assert detect(table, verdicts=tmp_path / "new.csv").problems == []
