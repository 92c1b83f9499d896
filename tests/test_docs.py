"""Runs the code in the manual, each page in order in a folder of its own."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
BLOCK = re.compile(r"^ *```(python|sh)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def steps(page):
    """Yield each Python block and each `isoforest` command, with its language."""
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        language, code = block[1], dedent(block[2])
        if language == "python":
            # The blank lines make a traceback point at the right line of the page.
            yield language, "\n" * text.count("\n", 0, block.start(2)) + code
        else:
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("isoforest "):
                    yield language, line


PAGES = [page for page in (README, *sorted(ROOT.glob("docs/**/*.md"))) if any(steps(page))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    request.addfinalizer(lambda: plt.close("all"))
    if page == README:  # its reader stands in a clone
        shutil.copytree(ROOT / "examples", "examples")
    namespace = {"__name__": "__main__"}
    for language, code in steps(page):
        if language == "python":
            exec(compile(code, page, "exec"), namespace)
        else:
            command = f'"{sys.executable}" -m {code}'
            subprocess.run(command, shell=True, check=True, stdin=subprocess.DEVNULL, timeout=300)
