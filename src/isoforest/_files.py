"""Writing a file whole or not at all, and temporary files."""

import errno
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


def is_model(path: Path) -> bool:
    """Tell whether a file starts as a model file does, whatever its name."""
    with path.open("rb") as file:
        return file.read(40)[30:] == b"model.json"


def check_kind(path: str | os.PathLike[str], kind: str, suffixes: Collection[str]) -> None:
    """Refuse to write a `kind` of file, which has one of these suffixes, over another kind."""
    target = Path(os.path.realpath(path))
    if target.is_file() and target.stat().st_size:
        found = is_model(target)
        if found != (kind == "model") if found else target.suffix.lower() not in suffixes:
            raise ValueError(f"will not write over {path}: it is not a {kind}")


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block succeeds, and is removed otherwise.

    A file that is replaced keeps its permissions, and a symbolic link keeps pointing at it.
    """
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {target.parent} does not exist")
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it exists and is not a regular file")
    scratch = target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.partial")
    try:
        with _naming(path, scratch):
            scratch.touch(exist_ok=False)
            with suppress(FileNotFoundError):
                scratch.chmod(target.stat().st_mode)
            yield scratch
            with scratch.open("r+b") as written:
                os.fsync(written.fileno())
            scratch.replace(target)
    finally:
        with suppress(OSError):  # It was renamed, or could not be made.
            scratch.unlink()


@contextmanager
def temporary_path(name: str) -> Iterator[Path]:
    """Yield a private path for a file that is removed after the block."""
    with TemporaryDirectory() as folder:
        path = Path(folder, name)
        with _naming(f"a temporary file in {gettempdir()} (TMPDIR names another folder)", path):
            yield path


@contextmanager
def _naming(name: object, written: Path) -> Iterator[None]:
    """Say what could not be written. The system's error names nothing, or a scratch file."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.errno in _CANNOT_WRITE or error.filename == str(written)):
            raise type(error)(f"cannot write {name}: {os.strerror(error.errno)}") from error
        raise
