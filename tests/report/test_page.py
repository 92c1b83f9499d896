import re
import subprocess
import sys
from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

from isoforest.report import Rows, pictures, render_notebook, render_page, write_page
from isoforest.report.table import tabulate
from tests.report.examples import HOSTILE, hostile, make_report, orders

pytestmark = pytest.mark.filterwarnings("error")


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.texts.append(data.strip())


def picture_texts(html):
    """Return the texts in each picture, which must be well-formed XML."""
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', html)
    roots = [ElementTree.fromstring(b64decode(image)) for image in images]
    return [[text.text for text in root.findall(".//{*}text")] for root in roots]


def one_column(values, scores, name="x", **more):
    values = {name: np.array(values)}
    return make_report(values, values, np.array(scores, dtype=float), {}, **more)


@pytest.fixture(scope="module")
def page():
    return render_page(orders())


def test_page_tells_everything_in_the_report(page):
    text = " ".join(Parsed(page).texts)
    for fact in ["orders.csv", "flagged (1.7%)", "an identifier", "skipped a title line"]:
        assert fact in text
    assert "30 rows (10.0%) country 日本" in text
    assert re.search(r"30\.00 +amount \$1,450\.00 +00000 ", text)
    assert text.count("(not flagged)") == 15


def test_page_refers_to_nothing_outside_itself(page):
    links = [value for name, value in Parsed(page).attributes if name in ("src", "href")]
    assert links
    assert all(link.startswith(("data:", "#")) for link in links)
    assert not re.search(r"url\(|@import|https?:", page)


def test_pictures_mark_the_rows_that_each_column_made_strange(page):
    overview, scores, amount, placed, hours, country = picture_texts(page)
    assert {"amount", "placed", "country", "1"} <= set(overview)
    assert "5 flagged" in scores
    assert {"1,450", "blank"} <= set(amount)
    assert "1970-01-01" in placed
    assert "placed: hour of day" in hours
    assert {"日本", "Tuvalu"} <= set(country)
    assert [text for text in country if "●" in text] == ["● 1"]


def test_top_rows_outside_the_sample_are_drawn_but_not_counted():
    report = one_column(np.array(["rare", "a", "a", "b", "b"], dtype=object), [9, 0, 0, 0, 0])
    rest = Rows(np.arange(2, 6), np.zeros(4), {"x": report.sample.values["x"][1:]}, [()] * 4)
    report = replace(report, sample=rest, top=replace(report.top, causes=[["x"], *[()] * 4]))
    assert pictures.gather(report).numbers.tolist() == [2, 3, 4, 5, 1]
    html = render_page(report)
    assert "a random sample of 4 rows" in html
    assert picture_texts(html)[-1].count("50.0%") == 2
    assert {"rare", "● 1"} <= set(picture_texts(html)[-1])


@pytest.mark.parametrize(("render", "scripts"), [(render_page, 1), (render_notebook, 0)])
def test_users_text_stays_text(render, scripts):
    parsed = Parsed(render(hostile()))
    assert parsed.tags.count("script") == scripts
    assert "injected" not in parsed.texts
    assert not any(name.startswith("on") for name, _ in parsed.attributes)
    assert all(f"{text} {text}" in parsed.texts for text in HOSTILE)


@pytest.mark.parametrize(
    "report",
    [
        one_column([1.0], [0]),
        one_column([np.nan, np.inf, -1e308, 1e308], [np.inf, 5, 4, 4]),
        one_column([1.0, 2.0], [9, 0], name="\0\x1b\udc80", title="caf\udce9.csv", n_top=0),
    ],
    ids=["one row", "all flagged", "unprintable names and no top rows"],
)
def test_odd_reports_are_written(report, tmp_path):
    write_page(report, tmp_path / "out.html")
    assert len(picture_texts((tmp_path / "out.html").read_text("utf-8"))) == 3


def test_a_failure_leaves_the_old_page(tmp_path):
    path = tmp_path / "out.html"
    path.write_text("old")
    with pytest.raises(ValueError, match="NaN"):
        write_page(one_column([1.0, 2.0], [np.nan, 0]), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_wide_table_keeps_the_columns_that_reasons_name():
    values = {f"c{j}": np.arange(3.0) for j in range(500)}
    table = tabulate(make_report(values, values, np.array([9.0, 0, 0]), {0: ["c499"]}))
    assert table.columns == [*list(values)[:59], "c499"]
    assert [cell.is_cause for cell in table.rows[0].cells] == [False] * 59 + [True]


def test_rendering_neither_reads_nor_changes_matplotlibs_state():
    report, figures = orders(), pyplot.get_fignums()
    with matplotlib.rc_context({"text.usetex": True, "figure.facecolor": "black"}):
        styled = render_notebook(report)
        assert matplotlib.rcParams["text.usetex"]
    assert styled == render_notebook(report)
    assert pyplot.get_fignums() == figures


def test_without_the_extra_the_error_says_what_to_install():
    code = (
        "import sys; sys.modules['matplotlib'] = sys.modules['jinja2'] = None\n"
        "from isoforest.report import render_page; render_page(None)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[plot]"' in result.stderr.splitlines()[-1]
