"""Builds one extension per .pyx file. Everything else about the package is in pyproject.toml."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

PACKAGE = Path("src/isoforest")
INCLUDE = PACKAGE / "include"
C_SOURCES = {"_score": sorted(PACKAGE.glob("_native/sliced/*.c"))}

# ISOFOREST_BUILD chooses among these, for GCC and Clang.
BUILDS = {
    "release": ["-O3", "-g0"],
    "profile": ["-O3", "-g", "-fno-omit-frame-pointer"],
    "sanitize": [
        "-O1",
        "-g1",
        "-fno-omit-frame-pointer",
        "-fno-wrapv",  # Python's own flags would hide signed overflow
        "-fsanitize=address,undefined,float-cast-overflow",
        "-fno-sanitize-recover=all",
    ],
}
BUILD = os.environ.get("ISOFOREST_BUILD") or "release"
if BUILD not in BUILDS:
    sys.exit(f"ISOFOREST_BUILD is {BUILD!r}, but must be one of: {', '.join(BUILDS)}")

# A fused multiply-add rounds once where a multiply and an add round twice, so allowing it would
# make scores differ between processors. Instruction sets are enabled per function, never here.
if sys.platform != "win32":
    # Nothing reads errno or traps, and saying so lets loops with a sqrt or a clamp vectorise.
    MATH = ["-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
    COMPILE_FLAGS, LINK_FLAGS = [*BUILDS[BUILD], *MATH], BUILDS[BUILD]
elif BUILD == "release":
    COMPILE_FLAGS, LINK_FLAGS = ["/O2", "/fp:precise", "/std:c11"], []
else:
    sys.exit(f"ISOFOREST_BUILD={BUILD} needs GCC or Clang")

extensions = [
    Extension(
        ".".join(source.relative_to("src").with_suffix("").parts),
        [path.as_posix() for path in (source, *C_SOURCES.get(source.stem, ()))],
        include_dirs=[INCLUDE.as_posix()],
        depends=sorted(header.as_posix() for header in PACKAGE.rglob("*.h")),
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        extra_compile_args=COMPILE_FLAGS,
        extra_link_args=LINK_FLAGS,
        py_limited_api=True,
    )
    for source in sorted(PACKAGE.rglob("*.pyx"))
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
    options={
        # setuptools does not notice changed flags, so each kind of build has its own folder.
        "build": {"build_base": f"build/{BUILD}"},
        "build_ext": {"parallel": os.cpu_count()},
        "bdist_wheel": {"py_limited_api": "cp311"},
    },
)
