import io
import json
import pickle
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_equal

import isoforest
from isoforest.model import file
from isoforest.model.file import read_file, write_file
from tests.model.fitted import fitted

STATE = {
    "text": "größe \ud800",
    "deep": [{"cut": np.arange(6.0).reshape(2, 3).T}, None, 0.1, 2**70],
}


@pytest.fixture
def path(tmp_path):
    fitted("plain").save(tmp_path / "model.isf")
    return tmp_path / "model.isf"


def repack(path, changes, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | changes
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def change_document(path, **changes):
    with np.load(path) as archive:
        content = json.loads(archive["model.json"])
    repack(path, {"model.json": json.dumps(content | changes)})


def assert_refused(path, message):
    for open_model in isoforest.load, isoforest.Scorer:
        with pytest.raises(ValueError, match=f"cannot load the model .*model.isf: .*{message}"):
            open_model(path)


def test_a_state_comes_back_and_numpy_can_read_it(path):
    write_file(path, "Kind", STATE)
    assert_equal(read_file(path), ("Kind", STATE))
    with np.load(path, allow_pickle=False) as archive:
        assert_equal(archive["deep/0/cut"], STATE["deep"][0]["cut"])


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", pickle.dumps({"trees": []})])
def test_another_kind_of_file(path, content):
    path.write_bytes(content)
    assert_refused(path, "not a file that `save` wrote")


def test_another_archive(path):
    with path.open("wb") as archive:
        np.savez(archive, X=np.ones(3))
    assert_refused(path, "without model.json")


def test_a_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError):
        isoforest.load(tmp_path / "absent.isf")


def test_a_file_cut_short(path):
    path.write_bytes(path.read_bytes()[:-1])
    assert_refused(path, "cut short")


def test_one_changed_bit(path):
    data = bytearray(path.read_bytes())
    data[data.index(fitted("plain").model_.cut.tobytes())] ^= 1
    path.write_bytes(data)
    assert_refused(path, "Bad CRC")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "version 3.*upgrade"),
        ({"kind": "detect"}, "'detect'.*upgrade"),
        ({"format": "other"}, "not an isoforest model"),
        ({"state": [{"$array": "model/cut.npy"}] * 2}, "damaged"),
    ],
)
def test_a_document_that_is_not_for_this_release(path, change, message):
    change_document(path, **change)
    assert_refused(path, message)


def test_a_document_nested_without_end(path):
    repack(path, {"model.json": "[" * 100_000})
    assert_refused(path, "damaged")


def test_compressed_members_are_not_unpacked(path):
    repack(path, {}, zipfile.ZIP_DEFLATED)
    assert_refused(path, "compressed")


def test_an_array_of_objects_is_not_unpickled(path):
    np.save(stream := io.BytesIO(), np.array([{}]))
    repack(path, {"model/cut.npy": stream.getvalue()})
    assert_refused(path, "plain numbers")


def test_an_array_that_claims_to_be_huge(path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (2**50,)}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
    repack(path, {"model/cut.npy": stream.getvalue()})
    assert_refused(path, "size 0")


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_DOCUMENT_BYTES"])
def test_a_model_past_a_limit_is_neither_read_nor_written(path, monkeypatch, limit):
    before = path.read_bytes()
    monkeypatch.setattr(file, limit, 500)
    assert_refused(path, "too large")
    with pytest.raises(ValueError, match="too large"):
        fitted("oblique").save(path)
    assert [each.read_bytes() for each in path.parent.iterdir()] == [before]
