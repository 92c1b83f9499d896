"""A model as C source: its tables, after the very kernel that the package scores with."""

import math
import re
from pathlib import Path
from textwrap import indent
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoforest._config import get_include
from isoforest._files import atomic_path
from isoforest.model.auto import AutoModel
from isoforest.model.file import PathName
from isoforest.model.forest import Forest
from isoforest.model.kinds import Fitted, fitted_of

MAX_STACK_BYTES = 256 * 1024

_HEADER = """\
/* An anomaly model, written by isoforest. Compile {name}.c as C99 or as C++. */
#ifndef {NAME}_MODEL_H
#define {NAME}_MODEL_H

#define {NAME}_N_FEATURES {n_features}

/* A row that scores above this is an outlier. */
#define {NAME}_THRESHOLD ({threshold})

#ifdef __cplusplus
extern "C" {{
#endif

{names_declared}\
/* The anomaly score of a row: higher is stranger. NaN is a blank. It allocates nothing, takes
 * {stack} bytes of stack beyond a small frame, and may be called from any number of threads. */
double {name}_score(const double *row);

#ifdef __cplusplus
}}
#endif

#endif
"""

_SOURCE = """\
/* An anomaly model, written by isoforest. {name}.h says how to call it. */

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "compile this file without -ffast-math or -ffinite-math-only, which would change its scores"
#endif

/* A fused multiply-add would change the last bits of a score. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#pragma clang diagnostic ignored "-Wunused-function"
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off")
#elif defined(_MSC_VER)
#pragma fp_contract(off)
#endif

#include "{name}.h"

{kernel}
{tables}
static const {struct} {name}_model = {{
{fields}
}};

{names_defined}double {name}_score(const double *row) {{
{work}
    return {struct}_score(&{name}_model, row, {work_names});
}}
"""


class _Kernel(NamedTuple):
    """How to call the function `isf_NAME_score` of the header NAME.h."""

    name: str
    fields: dict[str, Any]  # of the struct `isf_NAME`, in order: numbers, arrays, inner structs
    work: dict[str, NDArray[Any]]  # the scratch arrays that it takes after the row


def export_c(model: Any, folder: PathName, *, name: str = "anomaly") -> None:
    """Write a model as a C99 source file and a header, which need only the standard library.

    They also compile as C++, and give the model's `anomaly_score` to the bit.

    Parameters
    ----------
    model : IsolationForest, AutoDetector or path
        A fitted estimator, or a file that one was saved to.
    folder : path
        Where to write NAME.c and NAME.h. It is made if need be.
    name : str, default="anomaly"
        Names the files and the function, `double NAME_score(const double *row)`. Models with
        different names can share a program.

    Raises
    ------
    ValueError
        For a table model, or one with so many features that a call would take over 256 kB of stack.
    """
    if not re.fullmatch(r"(?!isf)[a-z][a-z0-9]*(_[a-z0-9]+)*", name):
        raise ValueError(f"name must be a lower-case C name that does not start with isf: {name!r}")
    fitted = fitted_of(model)
    if fitted.is_table:
        raise ValueError(
            "a table model reads text and dates, which needs Python: score it with Scorer, or "
            "export an IsolationForest or an AutoDetector fitted on numbers"
        )
    header, source = _write_code(fitted, name)
    folder = Path(folder)
    for path in folder / f"{name}.h", folder / f"{name}.c":
        if path.is_file() and not _HEADER.encode().startswith(path.read_bytes()[:40]):
            raise ValueError(f"will not write over {path}: it is not an exported model")
    folder.mkdir(parents=True, exist_ok=True)
    with atomic_path(folder / f"{name}.h") as h_file, atomic_path(folder / f"{name}.c") as c_file:
        h_file.write_text(header, "utf-8")
        c_file.write_text(source, "utf-8")


def _write_code(fitted: Fitted, name: str) -> tuple[str, str]:
    model = fitted.model
    kernel = _forest_kernel(model) if isinstance(model, Forest) else _auto_kernel(model)
    stack = sum(array.nbytes for array in kernel.work.values())
    if stack > MAX_STACK_BYTES:
        raise ValueError(
            f"the model uses too many features for C: a call would take {stack:,} bytes of "
            f"stack, and the limit is {MAX_STACK_BYTES:,}"
        )
    tables: list[str] = []
    fields = _initializers(kernel.fields, name, tables)
    declared, defined = _column_names(name, fitted.columns) if fitted.columns else ("", "")
    parts = {
        "name": name,
        "NAME": name.upper(),
        "n_features": model.n_features,
        "threshold": _number(fitted.threshold),
        "stack": stack,
        "kernel": _with_includes(f"{kernel.name}.h", set()),
        "tables": "\n".join(tables),
        "struct": f"isf_{kernel.name}",
        "fields": ",\n".join(f"    {field}" for field in fields),
        "names_declared": declared,
        "names_defined": defined,
        "work": "\n".join(
            f"    {_c_type(array)} {each}[{array.size}] = {{0}};"
            for each, array in kernel.work.items()
        ),
        "work_names": ", ".join(kernel.work),
    }
    return _HEADER.format_map(parts), _SOURCE.format_map(parts)


def _column_names(name: str, columns: tuple[str, ...]) -> tuple[str, str]:
    """Return the declaration and the definition of the array of names."""
    array = f"const char *const {name}_features[{name.upper()}_N_FEATURES]"
    lines = ",\n".join(f"    {_string(column)}" for column in columns)
    return (
        f"/* The features' names in UTF-8, in the order of a row. */\nextern {array};\n\n",
        f"{array} = {{\n{lines}\n}};\n\n",
    )


def _forest_kernel(forest: Forest) -> _Kernel:
    walk, projections = forest.kernel.walk, forest.projections
    features = {"n_columns": forest.n_features, "n_terms": projections.column.shape[1]}
    fields = {
        "features": features | vars(projections),
        "n_axes": len(walk.axis),
        "n_groups": len(walk.height),
        "axis": walk.axis,
        "steps": walk.steps,
        "value": forest.nodes.values,
        "root": walk.root,
        "height": walk.height,
        "typical": forest.nodes.typical,
    }
    return _Kernel("walk", fields, {"slots": np.empty(max(2 * len(walk.axis), 1))})


def _auto_kernel(model: AutoModel) -> _Kernel:
    fields = dict(zip(("n_features", "n_sets", "n_ferns", "n_groups"), model.sizes, strict=True))
    fields |= model.arrays
    work = {"values": np.float32, "grid": np.int16, "levels": np.uint8}
    plain = _Kernel("auto", fields, {key: np.empty(model.n_features, work[key]) for key in work})
    if model.verdicts is None:
        return plain
    trees = _forest_kernel(model.verdicts.forest)
    parts = {"plain": plain.fields, "trees": trees.fields, "scale": model.verdicts.scale}
    return _Kernel("auto_learned", parts, plain.work | trees.work)


def _with_includes(header: str, seen: set[str]) -> str:
    """Return one of the package's headers, with the others that it includes written out."""
    if header in seen:
        return ""
    seen.add(header)
    text = Path(get_include(), "isoforest", header).read_text("utf-8")
    return re.sub(r'(?m)^#include "(.+)"\n', lambda line: _with_includes(line[1], seen), text)


def _initializers(fields: dict[str, Any], prefix: str, tables: list[str]) -> list[str]:
    """Return what initialises each field, adding to `tables` the arrays that they point to."""
    values = []
    for field, value in fields.items():
        if isinstance(value, dict):
            values.append("{" + ", ".join(_initializers(value, f"{prefix}_{field}", tables)) + "}")
        elif not isinstance(value, np.ndarray):
            values.append(_number(value))
        elif value.size:
            values.append(f"{prefix}_{field}")
            tables.append(_table(values[-1], value.ravel()))
        else:
            values.append("NULL")  # C has no empty arrays
    return values


def _table(name: str, array: NDArray[Any]) -> str:
    if array.dtype.names:
        items = ["{" + ",".join(map(_number, record)) + "}" for record in array.tolist()]
    elif array.dtype == np.float32:
        items = [f"{value:.8e}f" for value in array.tolist()]
    else:
        items = [*map(_number, array.tolist())]
    step = max(96 // (max(map(len, items)) + 2), 1)
    lines = ",\n".join(", ".join(items[at : at + step]) for at in range(0, len(items), step))
    return f"static const {_c_type(array)} {name}[] = {{\n{indent(lines, '    ')}\n}};\n"


def _c_type(array: NDArray[Any]) -> str:
    if array.dtype.names:
        return "isf_step"
    return {"float64": "double", "float32": "float"}.get(array.dtype.name, f"{array.dtype}_t")


def _number(value: float) -> str:
    """Write a number so that C reads the same bits back."""
    if math.isfinite(value):
        return repr(value)
    return "(double)NAN" if math.isnan(value) else "-" * (value < 0) + "HUGE_VAL"


def _string(text: str) -> str:
    """Write a C string in which nothing can end the string, or start a trigraph or a comment."""
    octets = text.encode(errors="replace")
    escaped = re.sub(rb"[^\w .,()-]", lambda octet: b"\\%03o" % ord(octet[0]), octets)
    return f'"{escaped.decode()}"'
