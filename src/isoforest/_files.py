"""Writing a file whole or not at all."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block succeeds, and is removed otherwise.

    A file that is replaced keeps its permissions, and a symbolic link keeps pointing at it.
    """
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {target.parent} does not exist")
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it exists and is not a regular file")
    scratch = target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.partial")
    try:
        scratch.touch(exist_ok=False)
        with suppress(FileNotFoundError):
            scratch.chmod(target.stat().st_mode)
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        if error.errno and (error.errno in _CANNOT_WRITE or error.filename == str(scratch)):
            raise type(error)(f"cannot write {path}: {os.strerror(error.errno)}") from error
        raise
    finally:
        with suppress(OSError):  # It was renamed, or could not be made.
            scratch.unlink()
