"""Files of format version 2 must open, whole, and give the same scores in every release."""

import json
from pathlib import Path

import pandas as pd
import pytest

import isoforest

FILES = sorted((Path(__file__).parent / "version_2").glob("*.isf"))


@pytest.mark.native
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_kept_file_gives_its_scores_before_and_after_saving(path, kernel, tmp_path):
    kept = json.loads(path.with_suffix(".json").read_text())
    rows = pd.DataFrame(kept["rows"]) if isinstance(kept["rows"][0], dict) else kept["rows"]
    isoforest.load(path).save(tmp_path / "again.isf")
    for file in path, tmp_path / "again.isf":
        assert isoforest.Scorer(file).score(rows).tolist() == kept["scores"]


def test_the_kept_files_are_all_there():
    assert len(FILES) == 13
