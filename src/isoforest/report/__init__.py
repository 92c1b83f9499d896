"""The HTML report, and the shorter view that notebooks show."""

from isoforest.report.content import Group, Report, ReportedProblem, ReportedRow, Rows
from isoforest.report.page import render_notebook, render_page, write_page

__all__ = [
    "Group",
    "Report",
    "ReportedProblem",
    "ReportedRow",
    "Rows",
    "render_notebook",
    "render_page",
    "write_page",
]
