"""Filling the HTML templates. Matplotlib and Jinja2 are imported only when that happens."""

import hashlib
import os
from base64 import b64encode
from dataclasses import replace
from importlib.resources import files

from isoforest._extras import needs
from isoforest._files import atomic_path, check_kind
from isoforest.report.content import Report
from isoforest.report.table import cell_text, columns_near, tabulate

NOTEBOOK_PROBLEMS = 10
SUFFIXES = ".html", ".htm"


def render_page(report: Report) -> str:
    """Return a whole HTML page, which loads nothing from anywhere else."""
    with needs("plot"):
        from isoforest.report import pictures

    folder = files(__package__) / "templates"
    script = "".join((folder / name).read_text("utf-8") for name in ("sort.js", "verdicts.js"))
    rows = pictures.gather(report)
    return _render(
        "page.html",
        report=report,
        table=tabulate(report),
        map=pictures.draw_overview(report, rows),
        histogram=pictures.draw_scores(report),
        distributions=pictures.draw_columns(report, rows),
        changes=pictures.draw_changes(report),
        series=pictures.draw_all_series(report),
        curve=pictures.draw_evaluation(report),
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def write_page(report: Report, path: str | os.PathLike[str]) -> None:
    """Write the page to a file, whole or not at all."""
    check_kind(path, "report", SUFFIXES)
    with atomic_path(path) as scratch:
        scratch.write_text(render_page(report), encoding="utf-8")


def render_notebook(report: Report) -> str:
    """Return the summary, the first problems and a picture as HTML with no script."""
    with needs("plot"):
        from isoforest.report import pictures

    # A notebook's reader looks rows up by position, which counts from 0.
    sample, top = (replace(rows, numbers=rows.numbers - 1) for rows in (report.sample, report.top))
    report = replace(report, sample=sample, top=top)
    series = pictures.draw_all_series(replace(report, series=report.series[:1]))
    return _render(
        "notebook.html",
        report=report,
        problems=report.problems[:NOTEBOOK_PROBLEMS],
        picture=series[0] if series else pictures.draw_overview(report, pictures.gather(report)),
    )


def _render(template: str, **context: object) -> str:
    with needs("plot"):
        import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("isoforest.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(count="{:,}".format, score=_spell_score, share=_spell_share)
    environment.filters.update(cell=cell_text, near=columns_near)
    page = environment.get_template(template).render(context)
    # File names that are not UTF-8 reach Python as surrogates, which cannot be written.
    return page.encode(errors="replace").decode()


def _spell_score(score: float) -> str:
    return f"{score:,.{3 if abs(score) < 1 else 2}f}" if abs(score) < 1e6 else f"{score:.2e}"


def _spell_share(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"
