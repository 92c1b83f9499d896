"""What is installed, and where."""

import os
import platform
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from isoforest._native._cpu import AVAILABLE, KERNELS, kernel_level

_PACKAGE = Path(__file__).parent


def get_include() -> str:
    """Return the folder of C headers, for building an extension that calls the kernels.

    Returns
    -------
    str
        The folder to put on the compiler's include path. It holds ``isoforest/walk.h`` and the
        other headers that the package's ``.pxd`` files name.
    """
    return str(_PACKAGE / "include")


def show_config() -> None:
    """Print the kernel in use, and the versions that a bug report should give."""
    level = kernel_level()
    forced = os.environ.get("ISOFOREST_KERNEL")
    lines = {
        "isoforest": f"{_version('isoforest')} in {_PACKAGE}",
        "kernel": f"{forced} (set by ISOFOREST_KERNEL)" if forced else KERNELS[level],
        "available": ", ".join(AVAILABLE),
        "platform": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        **{name: _version(name) for name in ("numpy", "scipy", "scikit-learn", "narwhals")},
    }
    for name, value in lines.items():
        print(f"{name:<14}{value}")


def _version(distribution: str) -> str:
    try:
        return version(distribution)
    except PackageNotFoundError:
        return "not installed"
