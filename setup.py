"""Builds one extension per .pyx file. Everything else about the package is in pyproject.toml."""

import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

PACKAGE = Path("src/isoforest")
INCLUDE = PACKAGE / "include"
C_SOURCES = {"_score": sorted(PACKAGE.glob("sliced/*.c"))}

# A fused multiply-add rounds once where a multiply and an add round twice, so allowing it would
# make scores differ between processors. Instruction sets are enabled per function, never here.
FLAGS = ["/O2", "/fp:precise"] if sys.platform == "win32" else ["-O3", "-g0", "-ffp-contract=off"]

extensions = [
    Extension(
        f"isoforest.{source.stem}",
        [path.as_posix() for path in (source, *C_SOURCES.get(source.stem, ()))],
        include_dirs=[INCLUDE.as_posix()],
        depends=sorted(header.as_posix() for header in PACKAGE.rglob("*.h")),
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        extra_compile_args=FLAGS,
        py_limited_api=True,
    )
    for source in sorted(PACKAGE.glob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build",
        include_path=["src"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
            "auto_pickle": False,
        },
    ),
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
