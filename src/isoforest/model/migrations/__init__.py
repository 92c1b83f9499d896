"""Turns the state in an older model file into today's, which must give the same scores."""

from typing import Any

from isoforest.model.migrations.auto import auto_from_version_1


def from_version_1(kind: str, state: dict[str, Any]) -> dict[str, Any]:
    """Return the state that a file of format version 2 would hold."""
    if kind == "TableModel":
        from isoforest.model.migrations.table import table_from_version_1

        return table_from_version_1(state)
    if kind == "AutoDetector":
        state = state | {"model": auto_from_version_1(state["model"])}
    return state | {"calibration": None}
