"""No output replaces a file of another kind."""

import pytest

import isoforest
from tests.model.fitted import fitted

WRITERS = {
    "model": ("kept.isf", lambda path: fitted("plain").save(path)),
    "onnx": ("kept.onnx", lambda path: isoforest.export_onnx(fitted("plain"), path)),
    "c": ("kept.c", lambda path: isoforest.export_c(fitted("plain"), path.parent, name=path.stem)),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_it_replaces_its_own_kind_but_not_a_table_behind_a_link(writer, tmp_path):
    name, write = WRITERS[writer]
    write(path := tmp_path / name)
    write(path)
    path.unlink()
    (table := tmp_path / "april.csv").write_text("a\n1\n")
    path.symlink_to(table)
    with pytest.raises(ValueError, match="will not write over"):
        write(path)
    assert table.read_text() == "a\n1\n"


@pytest.mark.parametrize(
    ("writer", "name"), [("model", "xgboost.model"), ("onnx", "april.csv"), ("c", "main.c")]
)
def test_another_programs_file_is_kept(writer, name, tmp_path):
    (path := tmp_path / name).write_text("theirs")
    with pytest.raises(ValueError, match="will not write over"):
        WRITERS[writer][1](path)
    assert path.read_text() == "theirs"
