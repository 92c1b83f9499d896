"""The model file's container: a ZIP of one JSON document and .npy arrays.

docs/model-file.md describes it. This module knows nothing of what the state means.
"""

import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from zipfile import ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from isoforest._files import atomic_path, check_kind

FORMAT, VERSION = "isoforest", 2
DOCUMENT = "model.json"
SUFFIXES = (".isf",)  # of a file that may be replaced even if it is no sound model
MAX_FILE_BYTES = 8 * 2**30
MAX_DOCUMENT_BYTES = 64 * 2**20
_ARRAY = "$array"  # the only key of an object that stands for an array
# What code that expects one shape of data raises on another. zipfile's refusals, and JSON nested
# too deeply, are RuntimeErrors.
_MISFITS = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RuntimeError)

PathName = str | os.PathLike[str]


def write_file(path: PathName, kind: str, state: dict[str, Any]) -> None:
    """Write nested dicts and lists of arrays and JSON values, whole or not at all."""
    check_kind(path, "model", SUFFIXES)
    arrays: dict[str, NDArray[Any]] = {}
    content = {"format": FORMAT, "version": VERSION, "kind": kind}
    document = json.dumps(content | {"state": _set_aside(state, "", arrays)}, allow_nan=False)
    with atomic_path(path) as scratch:
        # A bare ZipInfo has a fixed date, so the same model always gives the same bytes.
        with ZipFile(scratch, "w") as archive:
            archive.writestr(ZipInfo(DOCUMENT), document)
            for name, array in arrays.items():
                with archive.open(ZipInfo(name), "w", force_zip64=array.nbytes > 2**30) as member:
                    npy.write_array(member, array, version=(1, 0), allow_pickle=False)
        _check_sizes(scratch.stat().st_size, len(document))


def read_file(path: PathName) -> tuple[str, dict[str, Any]]:
    """Return what `write_file` was given, in today's format. The arrays are read-only."""
    with open(os.fspath(path), "rb") as file, refusing(path):  # noqa: PTH123
        if file.read(4) != b"PK\x03\x04":
            raise ValueError("it is not a file that `save` wrote (a pickle is never opened)")
        try:
            with ZipFile(file) as archive:
                _check_members(archive, os.fstat(file.fileno()).st_size)
                return _read_archive(archive)
        except (BadZipFile, EOFError, OSError) as error:  # a bad offset fails as a seek
            raise ValueError(f"it is cut short or damaged ({error})") from None


@contextmanager
def refusing(path: PathName) -> Iterator[None]:
    """Turn whatever an unsound file makes the block raise into one ValueError that names it."""
    try:
        yield
    except _MISFITS as error:
        cause = error if isinstance(error, ValueError) else f"it is damaged ({error!r})"
        raise ValueError(f"cannot load the model {os.fspath(path)}: {cause}") from None


def _set_aside(value: Any, place: str, arrays: dict[str, NDArray[Any]]) -> Any:
    """Return `value` as plain JSON, with its arrays moved to `arrays`."""
    if isinstance(value, np.ndarray):
        name = f"{place.rstrip('/')}.npy"
        arrays[name] = np.asarray(value, order="C")
        return {_ARRAY: name}
    if isinstance(value, dict):
        return {key: _set_aside(item, f"{place}{key}/", arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_set_aside(item, f"{place}{i}/", arrays) for i, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def _check_sizes(file_bytes: int, document_bytes: int) -> None:
    if file_bytes > MAX_FILE_BYTES or document_bytes > MAX_DOCUMENT_BYTES:
        raise ValueError(
            f"the model is too large: a file holds up to {MAX_FILE_BYTES:,} bytes, "
            f"and {MAX_DOCUMENT_BYTES:,} of them may be text"
        )


def _check_members(archive: ZipFile, file_bytes: int) -> None:
    """Refuse an archive that would take more memory to read than it takes on disk."""
    members = archive.infolist()
    if DOCUMENT not in archive.namelist():
        raise ValueError(f"it is an archive without {DOCUMENT}, so not a file that `save` wrote")
    _check_sizes(file_bytes, archive.getinfo(DOCUMENT).file_size)
    if any(member.compress_type != ZIP_STORED for member in members):
        raise ValueError("its members are compressed, so it was repacked or damaged")
    if sum(max(member.file_size, member.compress_size) for member in members) > file_bytes:
        raise BadZipFile("its members claim more bytes than it has")


def _read_archive(archive: ZipFile) -> tuple[str, dict[str, Any]]:
    # `read` verifies each member's checksum before anything looks at its bytes.
    content = json.loads(archive.read(DOCUMENT))
    if content["format"] != FORMAT:
        raise ValueError("it is not an isoforest model")
    if content["version"] not in range(1, VERSION + 1):
        raise ValueError(
            f"it has format version {content['version']!r}, and this isoforest reads versions up "
            f"to {VERSION}: upgrade isoforest"
        )
    unread = set(archive.namelist())

    def restore(value: Any) -> Any:
        if isinstance(value, list):
            return [restore(item) for item in value]
        if not isinstance(value, dict):
            return value
        if _ARRAY not in value:
            return {key: restore(item) for key, item in value.items()}
        unread.remove(value[_ARRAY])  # so that one array cannot be made to fill the memory
        return _view_array(archive.read(value[_ARRAY]))

    kind, state = content["kind"], restore(content["state"])
    if content["version"] == 1:
        from isoforest.model.migrations import from_version_1

        state = from_version_1(kind, state)
    return kind, state


def _view_array(data: bytes) -> NDArray[Any]:
    """Read .npy bytes in place. NumPy's own reader first allocates whatever the header claims."""
    stream = io.BytesIO(data)
    npy.read_magic(stream)
    try:
        shape, is_fortran, dtype = npy.read_array_header_1_0(stream)
    except Exception:  # NumPy lets the errors of Python's tokenizer and parser through
        raise ValueError("an array has a damaged header") from None
    if is_fortran or dtype.kind not in "iuf":
        raise ValueError("an array does not hold plain numbers in row order")
    return np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape)
