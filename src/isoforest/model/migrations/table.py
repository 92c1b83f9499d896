"""Table models in older files."""

from typing import Any

from isoforest.model.migrations.auto import auto_from_version_1


def table_from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of a TableModel that scores as this one of format version 1 did."""
    if state["method"] == "auto":
        state = state | {"detector": auto_from_version_1(state["detector"])}
    return state
