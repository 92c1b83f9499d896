"""Checks to and from a model file. Their floats share one array, since a table has thousands."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from math import prod
from typing import Any, get_args, get_origin

import numpy as np

from isoforest.checks import check_type
from isoforest.checks.check import Check
from isoforest.columns.cells import Floats


def checks_to_state(checks: Sequence[Check]) -> dict[str, Any]:
    """Return each check's name and fields. In place of floats stands their array's shape."""
    pool: list[Floats] = [np.empty(0)]

    def plain(value: Any) -> Any:
        if isinstance(value, float | np.ndarray):
            pool.append(np.ravel(value))
            return {"floats": list(np.shape(value))}
        return [*map(plain, value)] if isinstance(value, tuple) else value

    listed = [
        {"check": it.name, **{f.name: plain(getattr(it, f.name)) for f in fields(it)}}
        for it in checks
    ]
    return {"checks": listed, "floats": np.concatenate(pool, dtype=np.float64)}


def checks_from_state(state: Mapping[str, Any]) -> list[Check]:
    """Rebuild checks, seeing that each field has the type that its class declares."""
    pool, used = np.asarray(state["floats"]).astype(np.float64, casting="equiv").ravel(), 0

    def typed(value: Any, kind: Any) -> Any:
        nonlocal used
        if kind is float or kind is Floats:
            shape = value["floats"]
            used += prod(shape)
            floats = pool[used - prod(shape) : used].reshape(shape)
            return floats.item() if kind is float else floats
        if get_origin(kind) is tuple:
            return tuple(typed(each, get_args(kind)[0]) for each in value)
        if issubclass(kind, tuple):
            parts = zip(value, kind.__annotations__.values(), strict=True)
            return kind(*(typed(*part) for part in parts))
        if type(value) is not kind:
            raise ValueError(f"a check has {value!r:.40} in place of a {kind.__name__}")
        return value

    checks = []
    for saved in state["checks"]:
        cls: Any = check_type(saved["check"])
        checks.append(cls(**{f.name: typed(saved[f.name], f.type) for f in fields(cls)}))
    return checks
